/** The few facts that are kept of AWS's descriptions. */
import type { InstanceRequirements } from "@aws-sdk/client-auto-scaling";
import type { Labels } from "../../model/labels.ts";
import type { Resources } from "../../model/resources.ts";
import type { Taint } from "../../model/taints.ts";

export const AMD_GPU = "amd.com/gpu";
export const GAUDI = "habana.ai/gaudi";
export const NEURON = "aws.amazon.com/neuron";

export type Architecture = "amd64" | "arm64";

/** A launch template's version, or a launch configuration. */
export interface LaunchSpec {
  /** A launch template's version, as a number also where `$Latest` or `$Default` was asked for. */
  readonly version?: string | undefined;
  readonly instanceType?: string | undefined;
  readonly requirements?: InstanceRequirements | undefined;
  readonly imageId?: string | undefined;
  readonly spot: boolean;
  /** By device name. */
  readonly volumesGib: Readonly<Record<string, number>>;
}

export interface ImageSpec {
  readonly name: string;
  readonly arch: Architecture;
  readonly windows: boolean;
  readonly rootDevice: string | undefined;
  readonly volumesGib: Readonly<Record<string, number>>;
}

export interface InstanceSpec {
  readonly name: string;
  readonly arch: Architecture;
  /** CPU, memory and accelerators. */
  readonly resources: Resources;
}

/** An EKS managed node group. */
export interface NodegroupSpec {
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  readonly tags: Labels;
  readonly instanceTypes: readonly string[];
  readonly amiType: string;
  readonly diskGib: number | undefined;
  readonly updating: boolean;
  readonly spot: boolean;
}

export const isNumbered = (version: string | undefined): version is string => /^\d+$/.test(version ?? "");

interface Mapping {
  readonly DeviceName?: string | undefined;
  readonly Ebs?: { readonly VolumeSize?: number | undefined } | undefined;
}

export function volumeSizes(mappings: readonly Mapping[] = []): Record<string, number> {
  const sized = mappings.flatMap(({ DeviceName, Ebs }) =>
    DeviceName && Ebs?.VolumeSize ? [[DeviceName, Ebs.VolumeSize] as const] : [],
  );
  return Object.fromEntries(sized);
}

/** `arm64_mac` is Arm too. */
export const architectureOf = (name = ""): Architecture => (name.startsWith("arm64") ? "arm64" : "amd64");
