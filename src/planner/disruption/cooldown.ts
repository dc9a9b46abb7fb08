import type { NodeReason } from "../../model/reasons.ts";
import type { Draft } from "../draft.ts";
import type { Pool } from "../survey/fleet.ts";

export type Cooldown = Extract<NodeReason, { kind: "cooling-down" }>;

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
