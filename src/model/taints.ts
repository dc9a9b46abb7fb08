export type TaintEffect = "NoSchedule" | "PreferNoSchedule" | "NoExecute";

export interface Taint {
  readonly key: string;
  readonly value: string;
  readonly effect: TaintEffect;
}

/** An empty key or effect stands for any. */
export interface Toleration {
  readonly key: string;
  readonly operator: "Equal" | "Exists";
  readonly value: string;
  readonly effect: TaintEffect | "";
}

export const DELETION_TAINT = "ToBeDeletedByClusterAutoscaler";
export const CANDIDATE_TAINT = "DeletionCandidateOfClusterAutoscaler";
export const UNSCHEDULABLE_TAINT = "node.kubernetes.io/unschedulable";

export const hasTaint = (taints: readonly Taint[], key: string): boolean => taints.some((taint) => taint.key === key);

export function tolerates(tolerations: readonly Toleration[], taint: Taint): boolean {
  return tolerations.some(
    ({ key, operator, value, effect }) =>
      (effect === "" || effect === taint.effect) &&
      (key === "" || key === taint.key) &&
      (operator === "Exists" || value === taint.value),
  );
}
