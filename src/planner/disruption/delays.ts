/** What a granted proposal waits for before it becomes a command. */
import type { NodeReason } from "../../model/reasons.ts";
import type { PlanContext } from "../context.ts";
import type { NodeGroupState } from "../state/cluster-state.ts";
import type { Proposal } from "./ledger.ts";
import type { DisruptionContext } from "./method.ts";

type Cooldown = Extract<NodeReason, { kind: "cooling-down" }>;

/** The delay, after what happened in these groups, that ends last. A scale-up that failed starts none. */
export function cooldownOf(context: PlanContext, groups: readonly NodeGroupState[]): Cooldown | undefined {
  const { delayAfterAddMs, delayAfterDeleteMs, delayAfterFailureMs } = context.settings.scaleDown;
  let longest: Cooldown | undefined;
  const consider = (after: Cooldown["after"], sinceMs: number | undefined, delayMs: number): void => {
    const untilMs = (sinceMs ?? -Infinity) + delayMs;
    if (delayMs > 0 && untilMs > (longest?.untilMs ?? context.nowMs))
      longest = { kind: "cooling-down", after, untilMs };
  };
  for (const { stored } of groups) {
    consider("add", stored.requestedMs ?? stored.grewMs, delayAfterAddMs);
    consider("delete", stored.shrankMs, delayAfterDeleteMs);
    consider("failure", stored.shrinkFailedMs, delayAfterFailureMs);
  }
  return longest;
}

/** `sinceMs` is when the last of its nodes became unneeded, and `isEmpty` says that it evicts no pod. */
export function delayOf(
  context: DisruptionContext,
  proposal: Proposal,
  sinceMs: number,
  isEmpty: boolean,
): NodeReason | undefined {
  const { ledger } = context;
  const { nodes, waitMs, ignoresCooldown } = proposal;
  const untilMs = sinceMs + waitMs;
  context.requeueAt(untilMs);
  if (waitMs > 0 && context.nowMs < untilMs)
    return { kind: "unneeded", sinceMs, untilMs, unready: nodes.every(({ state }) => state === "unready") };
  const groups = context.settings.scaleDown.delaysPerGroup ? nodes.map(({ group }) => group) : context.groups;
  const cooldown = ignoresCooldown ? undefined : cooldownOf(context, groups);
  if (cooldown) context.requeueAt(cooldown.untilMs);
  return cooldown && context.nowMs < cooldown.untilMs ? cooldown : ledger.queueReason(proposal, isEmpty);
}
