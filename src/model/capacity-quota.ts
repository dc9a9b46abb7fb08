/** CapacityQuota: a limit on the total capacity of the nodes that a label selector picks. */
import type { Conditioned } from "./batch.ts";
import { type Labels, labelOf, type Selector } from "./labels.ts";
import { amountOf, type Resources } from "./resources.ts";

/** In a quota's limits, the name that counts nodes. */
export const NODES = "nodes";

/** It is cluster-scoped: `key` is its name, and `namespace` is empty. */
export interface CapacityQuota extends Conditioned {
  readonly generation: number;
  readonly selector: Selector;
  readonly limits: Resources;
  /** What is wrong with its spec. An invalid quota has no limits. */
  readonly invalid?: string | undefined;
  readonly status: { readonly observedGeneration?: number | undefined; readonly used?: Labels | undefined };
}

/** A virtual kubelet reports thousands of cores and is not a machine, so no limit counts it. */
export const isVirtual = ({ labels }: { readonly labels: Labels }): boolean =>
  labelOf(labels, "type") === "virtual-kubelet";

export const quotaAmountOf = (capacity: Resources, resource: string): number =>
  resource === NODES ? 1 : amountOf(capacity, resource);
