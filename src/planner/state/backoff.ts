import { doubledMs, HOUR_MS } from "../../model/duration.ts";
import type { LaunchFailure } from "../../model/group.ts";
import type { Backoff, StoredGroupState } from "../../model/stored-state.ts";
import type { Mutable, PlanContext, StoredContext } from "../context.ts";
import type { NodeGroupState } from "./cluster-state.ts";

export const LONGEST_RETEST_MS = 24 * HOUR_MS;

/** The wait before the next trial node. It doubles with each trial that has confirmed what keeps the pods waiting. */
export const retestMs = (firstMs: number, tests: number): number =>
  doubledMs(firstMs, Math.max(0, tests - 1), LONGEST_RETEST_MS);

/** Closes a group to growth: for twice as long as last time, if that was not long ago. */
export function backOff(context: StoredContext, stored: Mutable<StoredGroupState>, failure: LaunchFailure): Backoff {
  const [{ initialMs, maxMs, resetMs }, nowMs] = [context.settings.scaleUp.backoff, context.nowMs];
  const last = stored.backoff && nowMs < stored.backoff.failedMs + resetMs ? stored.backoff : undefined;
  // Machines of one request fail one after another, and count as one failure.
  const spanMs = !last ? initialMs : nowMs < last.untilMs ? last.spanMs : Math.min(2 * last.spanMs, maxMs);
  stored.backoff = { failure, failedMs: nowMs, spanMs, untilMs: nowMs + spanMs };
  // A scale-up that failed delays no scale-down, and keeps no pod waiting for its nodes.
  stored.requestedMs = undefined;
  stored.purchase = undefined;
  return stored.backoff;
}

export function failScaleUp(context: PlanContext, group: NodeGroupState, nodes: number, failure: LaunchFailure): void {
  const { untilMs } = backOff(context, group.stored, failure);
  context.notices.push({ kind: "scale-up-failed", group: group.id, nodes, failure, untilMs });
}

export function activeBackoff(context: PlanContext, { stored }: NodeGroupState): Backoff | undefined {
  return stored.backoff && context.nowMs < stored.backoff.untilMs ? stored.backoff : undefined;
}
