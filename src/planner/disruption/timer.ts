/** The wait between a node's becoming unneeded and its removal, for one node or for a group that goes whole. */
import type { NodeReason, RemovalCause } from "../../model/reasons.ts";
import type { Draft } from "../draft.ts";
import type { Pool } from "../survey/fleet.ts";
import type { Cooldown } from "./cooldown.ts";
import type { DrainPlan } from "./drain-plan.ts";
import type { Managed } from "./eligibility.ts";
import { markedSinceMs } from "./soft-taints.ts";

/** Runs the timers of nodes that go together, and tells what they still wait for. */
export function timeToWait(
  draft: Draft,
  { options }: Pool,
  members: readonly Managed[],
  cooldown: Cooldown | undefined,
): Extract<NodeReason, { kind: "unneeded" }> | Cooldown | undefined {
  const { unneededSinceMs } = draft.memory;
  let sinceMs = -Infinity;
  for (const { node } of members) {
    const own = unneededSinceMs.get(node.key) ?? markedSinceMs(draft, node) ?? draft.nowMs;
    unneededSinceMs.set(node.key, own);
    sinceMs = Math.max(sinceMs, own);
  }
  const unready = members.every(({ state }) => state === "unready");
  const untilMs = sinceMs + (unready ? options.unreadyMs : options.unneededMs);
  if (draft.isBefore(untilMs)) return { kind: "unneeded", sinceMs, untilMs, unready };
  return cooldown && draft.isBefore(cooldown.untilMs) ? cooldown : undefined;
}

export const causeOf = ({ state }: Managed, { evicted }: DrainPlan): RemovalCause =>
  state === "unready" ? "unready" : evicted.length === 0 ? "empty" : "underutilized";
