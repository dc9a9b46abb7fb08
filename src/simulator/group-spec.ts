import type { GroupOptions, NodeTemplate } from "../model/group.ts";
import { ARCH_LABEL, OS_LABEL } from "../model/labels.ts";
import type { Taint } from "../model/taints.ts";
import { type MachineSpec, machine } from "./builders.ts";

export const GPU_LABEL = "simulator.kube-bellows/gpu";

export interface MachineTypeSpec extends MachineSpec {
  readonly name: string;
  readonly pricePerHour?: number | undefined;
}

/** How a group's nodes differ from what its definition declares. Labels and taints come on top. */
export interface RealNodeSpec extends MachineSpec {
  readonly attachLimits?: Readonly<Record<string, number>>;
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
  /** From a machine's launch until its node is ready: 1 minute unless given. */
  readonly bootMs?: number;
  readonly spot?: boolean;
  readonly options?: Partial<GroupOptions>;
  readonly real?: RealNodeSpec;
  /** The cloud gives no template for it. */
  readonly undeclared?: boolean;
  readonly autoprovisioned?: boolean;
}

export function declaredTemplate(spec: MachineSpec): NodeTemplate {
  const labels = { [OS_LABEL]: "linux", [ARCH_LABEL]: "amd64", ...(spec.gpu && { [GPU_LABEL]: "gpu" }) };
  const { devices } = spec;
  return { ...machine({ ...spec, labels: { ...labels, ...spec.labels } }), ...(devices && { devices }) };
}

export function realTemplate({ real = {}, ...declared }: GroupSpec): NodeTemplate {
  return declaredTemplate({
    ...declared,
    ...real,
    resources: { ...declared.resources, ...real.resources },
    labels: { ...declared.labels, ...real.labels },
    taints: [...(declared.taints ?? []), ...(real.taints ?? [])],
  });
}
