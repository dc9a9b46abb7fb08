/** Steering empties nodes without evicting: new pods avoid them, and scale-in takes their pods first. */
import { SECOND_MS } from "./duration.ts";
import type { Labels } from "./labels.ts";
import type { Node } from "./node.ts";
import type { Pod } from "./pod.ts";
import { type Taint, tolerates } from "./taints.ts";

/** On a node, its value is the Unix time at which it was set. */
export const SURPLUS_TAINT: Taint = { key: "kube-bellows/surplus", value: "", effect: "PreferNoSchedule" };

/** The scheduler weighs a soft taint above a pod's wish to be apart from others. */
export const wouldBeOverruled = ({ shape }: Pod): boolean =>
  (shape.spread.some(({ required }) => !required) || shape.preferredAffinity.some(({ weight }) => weight < 0)) &&
  !tolerates(shape.tolerations, SURPLUS_TAINT);

/** Infinity for a node that is not surplus. */
export const surplusSinceMs = ({ taints }: Node): number =>
  Number(taints.find(({ key }) => key === SURPLUS_TAINT.key)?.value || Infinity) * SECOND_MS;

export const DELETION_COST_ANNOTATION = "controller.kubernetes.io/pod-deletion-cost";

/** What its node makes a pod's cost. A pod that would be left with the plain one gets no annotation. */
export const DELETION_COSTS = { plain: -1000, surplus: -1001, unneeded: -1002 };
/** It is added for a pod that unbalances its node. By these sums Bellows knows its own annotations, and leaves others alone. */
export const UNBALANCING_COST = -3;

type Costed = Pick<Pod, "deletionCost">;

/** As the ReplicaSet controller reads the annotation. */
export function deletionCostIn(annotations: Labels | undefined): number | undefined {
  const text = annotations?.[DELETION_COST_ANNOTATION];
  return text === undefined ? undefined : Number(text) || 0;
}

export const hasOurDeletionCost = ({ deletionCost }: Costed): boolean =>
  deletionCost !== undefined &&
  deletionCost < DELETION_COSTS.plain &&
  deletionCost >= DELETION_COSTS.unneeded + UNBALANCING_COST;

export const hasForeignDeletionCost = (pod: Costed): boolean =>
  pod.deletionCost !== undefined && !hasOurDeletionCost(pod);

/** The writes that steering asks for. */
export interface Steering {
  /** The nodes whose taint differs. */
  readonly taints: readonly { readonly node: string; readonly isSurplus: boolean }[];
  /** The pods whose annotation differs, by key. Without a cost, it is to be removed. */
  readonly deletionCosts: readonly { readonly pod: string; readonly cost?: number | undefined }[];
}
