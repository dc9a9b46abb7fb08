/** Planning for thousands of different pods takes seconds, so nodes for the most urgent are asked for in a pass of their own. */
import { canGrow } from "../state/writes.ts";
import type { Gang } from "./demand/gangs.ts";
import type { Demand, PodEquivalenceGroup } from "./equivalence-groups.ts";
import type { ScaleUpPlanner } from "./planner.ts";

/** Both count equivalence groups. */
const LARGE_BURST = 2000;
const MOST_URGENT = 500;

/** The highest priorities of a large burst, oldest first, but none that a gang outranks. Empty for any other demand. */
export function mostUrgentOf(singles: Demand, gangs: readonly Gang[]): Set<PodEquivalenceGroup> {
  if (singles.length <= LARGE_BURST) return new Set();
  const urgent = singles
    .filter(({ shape }) => shape.priority >= (gangs[0]?.priority ?? -Infinity))
    .sort((a, b) => b.shape.priority - a.shape.priority || a.sample.createdMs - b.sample.createdMs);
  return new Set(urgent.slice(0, MOST_URGENT));
}

/**
 * Whether this pass can ask for nodes for most of them, and so should end there. Less is not worth a pass: pods that no
 * group takes, or a trickle of urgent ones, would keep the rest waiting for ever.
 */
export function buysForMost({ assumed, plannedNodes }: ScaleUpPlanner, urgent: Demand): boolean {
  const groups = urgent.map(({ sample }) => assumed.get(sample)).map((host) => host && plannedNodes.hosts.get(host));
  return groups.filter((group) => group && canGrow(group)).length > MOST_URGENT / 2;
}
