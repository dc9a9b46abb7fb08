import type { GroupOptions, NodeTemplate } from "../model/group.ts";
import { ARCH_LABEL, INSTANCE_TYPE_LABEL, type Labels, OS_LABEL } from "../model/labels.ts";
import type { Node } from "../model/node.ts";
import type { Taint } from "../model/taints.ts";
import { type MachineSpec, machine } from "./builders.ts";

export const GPU_LABEL = "simulator.kube-bellows/gpu";

interface TemplateSpec extends MachineSpec {
  /** A whole node, as a real cloud describes it. It replaces the size, labels and taints. */
  readonly template?: NodeTemplate | undefined;
}

export interface MachineTypeSpec extends TemplateSpec {
  readonly name: string;
  readonly pricePerHour?: number | undefined;
}

/** How a group's nodes differ from what its definition declares. Labels and taints come on top. */
export interface RealNodeSpec extends TemplateSpec {
  readonly attachLimits?: Readonly<Record<string, number>>;
  /** Labels of each node's own, by its name. */
  readonly labelsOf?: (nodeName: string) => Labels;
  /** The GPUs appear this long after the node is ready. */
  readonly lateGpuMs?: number;
  /** The slices of its devices appear this long after the node is ready: 5 s unless given. */
  readonly lateDevicesMs?: number;
  /** An undeclared taint that lasts this long after the node is ready. */
  readonly passingTaint?: { readonly taint: Taint; readonly ms: number };
}

export interface GroupSpec extends MachineTypeSpec {
  /** 0 unless given. */
  readonly min?: number;
  /** 100 unless given. */
  readonly max?: number;
  /** The ready nodes that it starts with: `min` unless given. They are named `NAME-0`, `NAME-1` and so on. */
  readonly size?: number;
  /** Further nodes that it starts with. They are in the world already. */
  readonly nodes?: readonly Node[];
  /** What the names of its machines start with: `NAME-` unless given. */
  readonly prefix?: string;
  /** From an increase until the machines are launched: 2 s unless given. */
  readonly launchMs?: number;
  /** From a machine's launch until its node is ready: 1 minute unless given. */
  readonly bootMs?: number;
  /** The end of that time, for which the node is registered already: 5 s unless given. */
  readonly unreadyMs?: number;
  /** From a machine's removal until it is gone: 30 s unless given. */
  readonly shutdownMs?: number;
  /** What differs between its machines. */
  readonly each?: (zone: string | undefined) => Pick<GroupSpec, "bootMs" | "unreadyMs" | "real">;
  /** Each machine starts in the one of these that has fewest. The template shows the first. */
  readonly zones?: readonly string[];
  /** Each machine is of one of these, by chance. The template shows the first. */
  readonly instanceTypes?: readonly MachineTypeSpec[];
  /** The provider does not report `zones` and `instanceTypes`. */
  readonly hidesChoices?: boolean;
  readonly spot?: boolean;
  readonly options?: Partial<GroupOptions>;
  readonly real?: RealNodeSpec;
  /** The cloud gives no template for it. */
  readonly undeclared?: boolean;
  readonly autoprovisioned?: boolean;
}

/** The group as it is for a machine of one zone and one type. */
export function variantOf(spec: GroupSpec, zone = spec.zones?.[0], type = spec.instanceTypes?.[0]): GroupSpec {
  const labels = type && { ...spec.labels, ...type.labels, [INSTANCE_TYPE_LABEL]: type.name };
  return { ...spec, ...type, name: spec.name, ...(labels && { labels }), ...(zone !== undefined && { zone }) };
}

export function declaredTemplate(spec: TemplateSpec): NodeTemplate {
  if (spec.template) return spec.template;
  const labels = { [OS_LABEL]: "linux", [ARCH_LABEL]: "amd64", ...(spec.gpu && { [GPU_LABEL]: "gpu" }) };
  const { devices } = spec;
  return { ...machine({ ...spec, labels: { ...labels, ...spec.labels } }), ...(devices && { devices }) };
}

export function realTemplate({ real = {}, ...declared }: GroupSpec, nodeName: string): NodeTemplate {
  return declaredTemplate({
    ...declared,
    ...real,
    resources: { ...declared.resources, ...real.resources },
    labels: { ...declared.labels, ...real.labels, ...real.labelsOf?.(nodeName) },
    taints: [...(declared.taints ?? []), ...(real.taints ?? [])],
  });
}
