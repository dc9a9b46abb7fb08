/** Nodes that were bought for a gang that then could not get the rest. They go without the usual wait. */
import type { RequestMemory } from "../../model/batch.ts";
import { SECOND_MS } from "../../model/duration.ts";
import type { Draft } from "../draft.ts";
import { type Fleet, type Member, upcomingOf } from "../survey/fleet.ts";

export function abandonPurchase(draft: Draft, { pools }: Fleet, purchase: RequestMemory["purchase"]): void {
  for (const { id, memory, options } of pools) {
    if (!purchase?.groups.includes(id)) continue;
    // A node's creation time is cut to whole seconds.
    const sinceMs = Math.min(purchase.sinceMs - SECOND_MS, memory.surplus?.sinceMs ?? Infinity);
    memory.surplus = { sinceMs, untilMs: draft.nowMs + options.provisionMs };
  }
}

/** Whether the node came of an abandoned purchase, and nothing has been put on it. */
export const isSurplus = ({ cluster }: Draft, { node, pool }: Member): boolean =>
  node.createdMs >= (pool?.memory.surplus?.sinceMs ?? Infinity) && cluster.loadOf(node.key).workloadCount === 0;

export function forgetSurpluses(draft: Draft, { pools }: Fleet): void {
  for (const pool of pools) {
    const { surplus } = pool.memory;
    if (!surplus) continue;
    const remains = (member: Member): boolean => member.state !== "deleting" && isSurplus(draft, member);
    const lasts = pool.busy || upcomingOf(pool) > 0 || pool.members.some(remains);
    if (!lasts || !draft.isBefore(surplus.untilMs)) pool.memory.surplus = undefined;
  }
}
