/** Pods of which a node takes only one. */

import type { UpcomingAssignment } from "../../model/stored-state.ts";
import type { NodeGroupState } from "../state/cluster-state.ts";
import { estimatePerHour } from "../state/price.ts";
import {
  type Demand,
  hasCrossNodeConstraints,
  type PodEquivalenceGroup,
  waitingByShape,
} from "./equivalence-groups.ts";

const isOnePerNode = ({ shape }: PodEquivalenceGroup): boolean =>
  (shape.antiAffinity.length > 0 || shape.hostPorts.length > 0) && !hasCrossNodeConstraints(shape);

export const onePerNodeFirst = (demand: Demand): PodEquivalenceGroup[][] => [
  demand.filter(isOnePerNode),
  demand.filter((alike) => !isOnePerNode(alike)),
];

/** Whether nodes are on their way, and more one-per-node pods wait than they were bought for. */
export function hasUnassignedOnePerNode(
  upcomingAssignments: ReadonlyMap<unknown, UpcomingAssignment["pods"]>,
  demand: Demand,
): boolean {
  if (upcomingAssignments.size === 0) return false;
  const unbooked = waitingByShape(demand.filter(isOnePerNode));
  for (const pods of upcomingAssignments.values())
    for (const [shape, booked] of pods) unbooked.set(shape, (unbooked.get(shape) ?? 0) - booked);
  return [...unbooked.values()].some((left) => left > 0);
}

/** About what nodes for the waiting pods would cost: their requests, or a node for each one-per-node pod of a kind. */
export function roughCost(demand: Demand, groups: readonly NodeGroupState[]): number {
  const cheapestNode = Math.min(...groups.map(({ price }) => price?.perHour ?? Infinity));
  let [requests, onePerNode] = [0, 0];
  for (const alike of demand) {
    requests += alike.waiting.length * estimatePerHour(alike.sample.shape.requests);
    if (isOnePerNode(alike)) onePerNode = Math.max(onePerNode, alike.waiting.length);
  }
  return onePerNode > 0 ? Math.max(requests, onePerNode * cheapestNode) : requests;
}
