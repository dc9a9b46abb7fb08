import type { PlanContext } from "../context.ts";

/** Asks for a pass when each stored wait ends. */
export function requeueAtDeadlines({ stored, requeueAt }: PlanContext): void {
  for (const { backoff, writeRetries, removalRefused, cleanupRefused, closedUntilMs = 0 } of stored.groups.values()) {
    for (const wait of [backoff, writeRetries, removalRefused, cleanupRefused]) requeueAt(wait?.untilMs ?? 0);
    requeueAt(closedUntilMs);
  }
  for (const { untilMs } of stored.drainFailures.values()) requeueAt(untilMs);
}
