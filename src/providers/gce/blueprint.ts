import type { InstanceTemplate } from "./api.ts";
import { type KubeEnv, parseKubeEnv } from "./kube-env.ts";
import { type Accelerator, acceleratorOf, type Machine } from "./machines.ts";
import { lastSegment } from "./names.ts";

/** The part of an instance template that shapes a node. The rest holds credentials, and is not kept. */
export interface Blueprint {
  readonly machineType: string;
  readonly kubeEnv: KubeEnv;
  /** The size is absent when it is left to the image. */
  readonly bootDisk: { readonly gib: number | undefined; readonly type: string };
  readonly localSsdCount: number;
  readonly accelerators: readonly Accelerator[];
  readonly spot: boolean;
  /** It asks for something that only its own machine family may have. */
  readonly tiedToFamily: boolean;
  readonly warnings: readonly string[];
}

export const KUBE_ENV_KEY = "kube-env";
export const LOCAL_SSD_GIB = 375;

/** `kubeEnvOverride` is the group's own value for all its instances, which beats the template's. */
export async function blueprintOf({ properties = {} }: InstanceTemplate, kubeEnvOverride?: string): Promise<Blueprint> {
  const { disks = [], metadata, scheduling } = properties;
  const warnings: string[] = [];
  const text = kubeEnvOverride ?? metadata?.items?.find(({ key }) => key === KUBE_ENV_KEY)?.value ?? "";
  const kubeEnv = await parseKubeEnv(text, warnings);
  const boot = disks.find((disk) => disk.boot)?.initializeParams;
  const bootType = lastSegment(boot?.diskType ?? "pd-standard");
  const localSsdCount = disks.filter(({ type }) => type === "SCRATCH").length;
  const accelerators = (properties.guestAccelerators ?? []).map((each) =>
    acceleratorOf(each.acceleratorType, each.acceleratorCount),
  );
  const specialNeeds = [
    accelerators.length > 0,
    localSsdCount > 0,
    !["pd-standard", "pd-balanced", "pd-ssd"].includes(bootType),
    properties.minCpuPlatform && properties.minCpuPlatform !== "Automatic",
    properties.confidentialInstanceConfig?.enableConfidentialCompute,
    properties.advancedMachineFeatures?.enableNestedVirtualization,
  ];
  return {
    machineType: lastSegment(properties.machineType ?? ""),
    kubeEnv,
    bootDisk: { gib: Number(boot?.diskSizeGb) || undefined, type: bootType },
    localSsdCount,
    accelerators,
    spot: scheduling?.provisioningModel === "SPOT" || scheduling?.preemptible === true,
    tiedToFamily: specialNeeds.some(Boolean),
    warnings,
  };
}

/** A template may repeat the GPUs that come with its machine type, so the two are never added. */
export const gpusOf = (blueprint: Blueprint, machine: Machine): Accelerator[] =>
  (machine.accelerators.length > 0 ? machine : blueprint).accelerators.filter(({ type }) => type.startsWith("nvidia-"));
