import type { Pod } from "../../model/pod.ts";
import type { ClusterSimulation, NodeInfo } from "../../scheduling/cluster-simulation.ts";
import type { FirstFitIndex } from "../simulation/first-fit.ts";
import type { AssumedPods } from "./context.ts";
import { type Demand, isWaiting, type PodEquivalenceGroup } from "./equivalence-groups.ts";

/** So many pods, of this demand, are meant for this host. */
export interface PodAssignment {
  readonly host: NodeInfo;
  readonly demand: Demand;
  count: number;
}

export type Admission = (pod: Pod, host: NodeInfo) => boolean;

/** Repeats a sweep while it places pods, since one pod's place can open a place for another. */
export function whilePlacing(assumed: AssumedPods, sweep: () => void): void {
  for (let before = -1; assumed.size > before; ) {
    before = assumed.size;
    sweep();
  }
}

/** Replays assignments through the exact filters. What does not pass stays waiting. */
export function assumeAssigned(
  simulation: ClusterSimulation,
  assignments: readonly PodAssignment[],
  assumed: AssumedPods,
  admits?: Admission,
): void {
  let open = assignments;
  whilePlacing(assumed, () => {
    for (const assignment of open) {
      for (const { sample, waiting } of assignment.demand) {
        if (admits && !admits(sample, assignment.host)) continue;
        for (
          let pod = waiting.at(-1);
          pod && assignment.count > 0 && simulation.fits(pod, assignment.host);
          pod = waiting.at(-1)
        ) {
          simulation.assumePod(pod, assignment.host);
          assumed.set(pod, assignment.host);
          waiting.pop();
          assignment.count--;
        }
      }
    }
    open = open.filter(({ count, demand }) => count > 0 && demand.some(isWaiting));
  });
}

/** First fit, until a pod finds no room: the rest are like it. */
export function assumeFirstFit(
  firstFit: FirstFitIndex,
  { waiting }: PodEquivalenceGroup,
  assumed: AssumedPods,
  from?: NodeInfo,
): void {
  let host = from;
  for (let pod = waiting.at(-1); pod; pod = waiting.at(-1)) {
    host = firstFit.assume(pod, host);
    if (!host) return;
    assumed.set(pod, host);
    waiting.pop();
  }
}
