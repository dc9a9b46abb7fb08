import type { Pod } from "../model/pod.ts";

/** The controller compares ages on a logarithmic scale, in nanoseconds, so that pods of about one age tie. */
const ageRank = ({ createdMs }: Pod, nowMs: number): number =>
  nowMs > createdMs ? Math.floor(Math.log2((nowMs - createdMs) * 1e6)) : -1;

/**
 * A ReplicaSet's pods in the order in which its controller gives them up: unbound, then pending, then unready, then by
 * deletion cost, then those with most `related` pods on their node, then the youngest. `related` are the live pods of
 * all ReplicaSets of its Deployment. The real controller breaks ties by UID, so pass `pods` shuffled.
 */
export function inScaleInOrder(pods: readonly Pod[], related: Iterable<Pod>, nowMs: number): Pod[] {
  const counts = new Map<string | undefined, number>();
  for (const { nodeName } of related) counts.set(nodeName, (counts.get(nodeName) ?? 0) + 1);
  const progressOf = ({ nodeName, phase, ready }: Pod): number =>
    Number(nodeName !== undefined) + Number(phase === "running") + Number(ready);
  return pods.toSorted(
    (a, b) =>
      progressOf(a) - progressOf(b) ||
      (a.deletionCost ?? 0) - (b.deletionCost ?? 0) ||
      (counts.get(b.nodeName) ?? 0) - (counts.get(a.nodeName) ?? 0) ||
      ageRank(a, nowMs) - ageRank(b, nowMs),
  );
}
