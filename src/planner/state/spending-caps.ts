import { compilePattern } from "../../model/pattern.ts";
import type { SpendingCap } from "../../model/policy.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { isUnknown, type NodeGroupState, type StateContext } from "./cluster-state.ts";
import type { Limit } from "./limit.ts";
import { nodePerHour } from "./price.ts";

/** Sums of prices are inexact: three nodes at 0.1 must fit a cap of 0.3. */
export const PRICE_TOLERANCE = 1e-9;

export function spendingLimitOf({ groups }: StateContext, { name, perHour, group: pattern }: SpendingCap): Limit {
  const matches = new Map<NodeGroupState, boolean>();
  const covers = (group: NodeGroupState): boolean =>
    pattern === undefined || getOrCreate(matches, group, () => compilePattern(pattern)(group.id));
  // The nodes of a group that has never been read look unmanaged.
  const coversUnmanaged = pattern === undefined || groups.some((group) => covers(group) && isUnknown(group));
  return {
    obstacle: { kind: "spending-cap", name, perHour },
    min: 0,
    max: perHour + PRICE_TOLERANCE,
    ofNode: (member) => ((member.group ? covers(member.group) : coversUnmanaged) ? nodePerHour(member) : 0),
    ofNewNode: (group) => (covers(group) ? (group.price?.perHour ?? 0) : 0),
  };
}

export const spendingLimitsOf = (context: StateContext): Limit[] =>
  context.settings.policy.spendingCaps.map((cap) => spendingLimitOf(context, cap));
