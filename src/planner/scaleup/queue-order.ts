import type { Pod } from "../../model/pod.ts";
import type { QueuePosition } from "../binpacking/packing.ts";
import type { Demand } from "./equivalence-groups.ts";

/** kube-scheduler takes the highest priority first, and then the pod that it tried longest ago. */
const compare = (a: Pod, b: Pod): number =>
  b.shape.priority - a.shape.priority || (a.triedRevision ?? 0) - (b.triedRevision ?? 0) || a.createdMs - b.createdMs;

/** Where the waiting pods of each equivalence group stand in the scheduler's queue. Pods that tie share one range of positions. */
export function queuePositionsOf(demand: Demand): QueuePosition[][] {
  const queue = demand.flatMap(({ waiting }, item) => waiting.map((pod) => ({ pod, item })));
  queue.sort((a, b) => compare(a.pod, b.pod));
  const queuePositions = demand.map((): QueuePosition[] => []);
  let [range, previous]: [{ from: number; to: number }, Pod?] = [{ from: 0, to: 0 }];
  queue.forEach(({ pod, item }, i) => {
    if (previous && compare(previous, pod) !== 0) range = { from: range.to, to: range.to };
    range.to = (i + 1) / queue.length;
    queuePositions[item]?.push(range);
    previous = pod;
  });
  return queuePositions;
}
