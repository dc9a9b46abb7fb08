import { HOUR_MS } from "../model/duration.ts";
import type { LaunchFailure } from "../model/group.ts";
import type { Backoff, GroupMemory } from "../model/memory.ts";
import type { GrowSettings } from "../model/settings.ts";
import type { Draft, Mutable } from "./draft.ts";
import type { Pool } from "./survey/fleet.ts";

export const LONGEST_RETEST_MS = 24 * HOUR_MS;

/** How long a belief that keeps pods waiting is left alone after this many tests have confirmed it. */
export const retestMs = (firstMs: number, tests: number): number =>
  Math.min(LONGEST_RETEST_MS, firstMs * 2 ** Math.max(0, tests - 1));

/** Closes a group to growth: for twice as long as last time, if that was not long ago. */
export function backOff(
  memory: Mutable<GroupMemory>,
  failure: LaunchFailure,
  { initialMs, maxMs, resetMs }: GrowSettings["backoff"],
  nowMs: number,
): Backoff {
  const last = memory.backoff && nowMs < memory.backoff.failedMs + resetMs ? memory.backoff : undefined;
  // Machines of one request fail one after another, and count as one failure.
  const spanMs = !last ? initialMs : nowMs < last.untilMs ? last.spanMs : Math.min(2 * last.spanMs, maxMs);
  memory.backoff = { failure, failedMs: nowMs, spanMs, untilMs: nowMs + spanMs };
  // A scale-up that failed delays no scale-down, and keeps no pod waiting for its nodes.
  memory.requestedMs = undefined;
  memory.purchase = undefined;
  return memory.backoff;
}

export function failScaleUp(draft: Draft, pool: Pool, nodes: number, failure: LaunchFailure): void {
  const { untilMs } = backOff(pool.memory, failure, draft.settings.grow.backoff, draft.nowMs);
  draft.notices.push({ kind: "scale-up-failed", group: pool.id, nodes, failure, untilMs });
}

export function activeBackoff(draft: Draft, { memory }: Pool): Backoff | undefined {
  return memory.backoff && draft.isBefore(memory.backoff.untilMs) ? memory.backoff : undefined;
}
