/** Purchases for a gang or a ProvisioningRequest. If it cannot get the rest, the nodes that came go without the usual wait. */

import type { GangPurchase } from "../../model/batch.ts";
import { SECOND_MS } from "../../model/duration.ts";
import type { PlanContext } from "../context.ts";
import { type NodeWithGroup, type StateContext, upcomingOf } from "./cluster-state.ts";

export const extendPurchase = (known: GangPurchase | undefined, groups: string[], nowMs: number): GangPurchase => ({
  sinceMs: known?.sinceMs ?? nowMs,
  groups: [...new Set([...(known?.groups ?? []), ...groups])],
});

export function abandonPurchase(context: StateContext, purchase: GangPurchase | undefined): void {
  for (const { id, stored, options } of context.groups) {
    if (!purchase?.groups.includes(id)) continue;
    // A node's creation time is cut to whole seconds.
    const sinceMs = Math.min(purchase.sinceMs - SECOND_MS, stored.abandonedScaleUp?.sinceMs ?? Infinity);
    stored.abandonedScaleUp = { sinceMs, untilMs: context.nowMs + options.provisionMs };
  }
}

/** Whether the node came of an abandoned purchase, and nothing has been put on it. */
export const isOfAbandonedScaleUp = ({ cluster }: PlanContext, { node, group }: NodeWithGroup): boolean =>
  node.createdMs >= (group?.stored.abandonedScaleUp?.sinceMs ?? Infinity) &&
  cluster.loadOf(node.key).workloadCount === 0;

export function forgetAbandonedScaleUps(context: StateContext): void {
  for (const group of context.groups) {
    const { abandonedScaleUp } = group.stored;
    if (!abandonedScaleUp) continue;
    const remains = (member: NodeWithGroup): boolean =>
      member.state !== "deleting" && isOfAbandonedScaleUp(context, member);
    const lasts = group.busy || upcomingOf(group) > 0 || group.members.some(remains);
    if (!lasts || context.nowMs >= abandonedScaleUp.untilMs) group.stored.abandonedScaleUp = undefined;
  }
}
