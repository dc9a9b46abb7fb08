/** What a granted proposal waits for before it becomes a command. */
import type { NodeReason } from "../../model/reasons.ts";
import type { Draft } from "../draft.ts";
import type { Pool } from "../survey/fleet.ts";
import type { Proposal } from "./ledger.ts";
import type { DisruptionContext } from "./method.ts";

type Cooldown = Extract<NodeReason, { kind: "cooling-down" }>;

/** The delay, after what happened in these groups, that ends last. A scale-up that failed starts none. */
export function cooldownOf(draft: Draft, pools: readonly Pool[]): Cooldown | undefined {
  const { delayAfterAddMs, delayAfterDeleteMs, delayAfterFailureMs } = draft.settings.shrink;
  let longest: Cooldown | undefined;
  const consider = (after: Cooldown["after"], sinceMs: number | undefined, delayMs: number): void => {
    const untilMs = (sinceMs ?? -Infinity) + delayMs;
    if (delayMs > 0 && untilMs > (longest?.untilMs ?? draft.nowMs)) longest = { kind: "cooling-down", after, untilMs };
  };
  for (const { memory } of pools) {
    consider("add", memory.requestedMs ?? memory.grewMs, delayAfterAddMs);
    consider("delete", memory.shrankMs, delayAfterDeleteMs);
    consider("failure", memory.shrinkFailedMs, delayAfterFailureMs);
  }
  return longest;
}

/** `sinceMs` is when the last of its nodes became unneeded, and `isEmpty` says that it evicts no pod. */
export function delayOf(
  { draft, fleet, ledger }: DisruptionContext,
  proposal: Proposal,
  sinceMs: number,
  isEmpty: boolean,
): NodeReason | undefined {
  const { nodes, waitMs, ignoresCooldown } = proposal;
  const untilMs = sinceMs + waitMs;
  if (waitMs > 0 && draft.isBefore(untilMs))
    return { kind: "unneeded", sinceMs, untilMs, unready: nodes.every(({ state }) => state === "unready") };
  const pools = draft.settings.shrink.delaysPerGroup ? nodes.map(({ pool }) => pool) : fleet.pools;
  const cooldown = ignoresCooldown ? undefined : cooldownOf(draft, pools);
  return cooldown && draft.isBefore(cooldown.untilMs) ? cooldown : ledger.queueReason(proposal, isEmpty);
}
