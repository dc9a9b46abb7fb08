/** What operators are told of quotas, spending caps and scheduled minimums. */
import { compilePattern } from "../../model/pattern.ts";
import type { SpendingStatus } from "../../model/plan.ts";
import type { GroupObstacle } from "../../model/reasons.ts";
import { warnOfUnenforcedQuotas } from "../state/capacity-quotas.ts";
import type { StateContext } from "../state/cluster-state.ts";
import { ResourceLimits } from "../state/resource-limits.ts";
import { spendingLimitOf } from "../state/spending-caps.ts";
import type { PlannedNodes } from "./planned-nodes.ts";

function nameOfBound(bound: GroupObstacle): string {
  if (bound.kind === "spending-cap") return `spending cap ${bound.name}`;
  if (bound.kind === "capacity-quota") return `CapacityQuota/${bound.name}`;
  return bound.kind === "limit" ? `the cluster's limit on ${bound.limit}` : "its maximum";
}

function warnOfUnmetMinimums(context: StateContext, plannedNodes: PlannedNodes): void {
  for (const group of context.groups) {
    const { id, scheduledMinimum: rule, reading } = group;
    const size = plannedNodes.sizeOf(group);
    if (!rule || size >= rule.nodes || reading.error !== undefined) continue;
    const bound = plannedNodes.boundOf(group);
    if (!bound) continue;
    const message = `Minimum ${rule.name} asks for a size of ${rule.nodes}, but group ${id} is held at ${size} by ${nameOfBound(bound)}.`;
    context.warn("ScheduledMinimumShort", message, id);
  }
}

function warnOfUnmatchedRules({ settings: { policy }, groups, warn }: StateContext): void {
  for (const key of ["spendingCaps", "minimums"] as const) {
    for (const { name, group: pattern } of policy[key]) {
      if (pattern === undefined || groups.some(({ id }) => compilePattern(pattern)(id))) continue;
      warn(
        "PolicyRuleUnmatched",
        `Rule ${name} under ${key} in the policy file has no effect: no group matches ${pattern}`,
      );
    }
  }
}

/** Call it before the planned nodes are asked for. */
export function warnOfLimits(context: StateContext, plannedNodes: PlannedNodes): void {
  warnOfUnenforcedQuotas(context);
  warnOfUnmatchedRules(context);
  warnOfUnmetMinimums(context, plannedNodes);
}

/** What counts against each cap once this pass's purchases have joined. */
export function reviewSpending(context: StateContext): SpendingStatus[] {
  const isReplacing = [...context.stored.commands.values()].some(({ replacements }) => replacements.length > 0);
  return context.settings.policy.spendingCaps.map((cap) => {
    const { name, perHour } = cap;
    const limit = spendingLimitOf(context, cap);
    const usedPerHour = ResourceLimits.committed(context, [limit]).usages[0]?.used ?? 0;
    if (usedPerHour > limit.max && !isReplacing) {
      const message = `The nodes under spending cap ${name} cost ${Number(usedPerHour.toFixed(3))} an hour, above its ${perHour}.`;
      context.warn("SpendingCapExceeded", `${message} None is added, and none is removed while it is needed.`, name);
    }
    return { name, perHour, usedPerHour };
  });
}
