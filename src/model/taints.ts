export type TaintEffect = "NoSchedule" | "PreferNoSchedule" | "NoExecute";

export interface Taint {
  readonly key: string;
  readonly value: string;
  readonly effect: TaintEffect;
}

/** An empty key or effect stands for any. */
export interface Toleration {
  readonly key: string;
  readonly operator: "Equal" | "Exists" | "Gt" | "Lt";
  readonly value: string;
  readonly effect: TaintEffect | "";
}

export const DELETION_TAINT = "ToBeDeletedByClusterAutoscaler";
export const CANDIDATE_TAINT = "DeletionCandidateOfClusterAutoscaler";
export const NOT_READY_TAINT = "node.kubernetes.io/not-ready";
export const UNSCHEDULABLE_TAINT = "node.kubernetes.io/unschedulable";

export const hasTaint = (taints: readonly Taint[], key: string): boolean => taints.some((taint) => taint.key === key);

export const isNumeric = ({ operator }: Toleration): boolean => operator === "Gt" || operator === "Lt";

/** Only a plain decimal that fits 64 bits: no plus sign, and no leading zero. */
function int64In(text: string): bigint | undefined {
  const value = /^(0|-?[1-9]\d{0,18})$/.test(text) ? BigInt(text) : undefined;
  return value !== undefined && BigInt.asIntN(64, value) === value ? value : undefined;
}

/** `Gt` matches a taint whose value is greater than the toleration's. */
export function toleratesValue({ operator, value }: Toleration, taintValue: string): boolean {
  if (operator === "Exists") return true;
  if (operator === "Equal") return value === taintValue;
  const [bound, found] = [int64In(value), int64In(taintValue)];
  return bound !== undefined && found !== undefined && (operator === "Gt" ? found > bound : found < bound);
}

export function tolerates(tolerations: readonly Toleration[], taint: Taint): boolean {
  return tolerations.some(
    (toleration) =>
      (toleration.effect === "" || toleration.effect === taint.effect) &&
      (toleration.key === "" || toleration.key === taint.key) &&
      toleratesValue(toleration, taint.value),
  );
}
