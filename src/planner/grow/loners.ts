/** Loners are pods of which a node takes only one. */
import type { Fill } from "../../model/memory.ts";
import type { Pool } from "../survey/fleet.ts";
import { estimatePerHour } from "../survey/price.ts";
import { type Demand, isEntangled, waitingByShape } from "./demand.ts";

const isLoner = ({ shape }: Demand): boolean =>
  (shape.antiAffinity.length > 0 || shape.hostPorts.length > 0) && !isEntangled(shape);

export const lonersFirst = (demands: readonly Demand[]): Demand[][] => [
  demands.filter(isLoner),
  demands.filter((demand) => !isLoner(demand)),
];

/** Whether nodes are on their way, and more loners wait than they were bought for. */
export function hasUnbookedLoners(fills: ReadonlyMap<unknown, Fill["pods"]>, demands: readonly Demand[]): boolean {
  if (fills.size === 0) return false;
  const unbooked = waitingByShape(demands.filter(isLoner));
  for (const pods of fills.values())
    for (const [shape, booked] of pods) unbooked.set(shape, (unbooked.get(shape) ?? 0) - booked);
  return [...unbooked.values()].some((left) => left > 0);
}

/** About what nodes for the waiting pods would cost: their requests, or a node for each loner of one kind. */
export function roughBill(demands: readonly Demand[], pools: readonly Pool[]): number {
  const cheapestNode = Math.min(...pools.map(({ price }) => price?.perHour ?? Infinity));
  let [requests, loners] = [0, 0];
  for (const demand of demands) {
    requests += demand.waiting.length * estimatePerHour(demand.sample.shape.requests);
    if (isLoner(demand)) loners = Math.max(loners, demand.waiting.length);
  }
  return loners > 0 ? Math.max(requests, loners * cheapestNode) : requests;
}
