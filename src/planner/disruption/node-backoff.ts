import { doubledMs, MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import type { MutableStoredState, StoredContext } from "../context.ts";

const LONGEST_BACKOFF_MS = 30 * MINUTE_MS;

const failuresOf = ({ drainFailures }: MutableStoredState, node: string): number =>
  drainFailures.has(node) ? (drainFailures.get(node)?.count ?? 1) : 0;

export const isBackedOff = ({ stored, nowMs }: StoredContext, node: string): boolean =>
  nowMs < (stored.drainFailures.get(node)?.untilMs ?? 0);

export function abandonRemoval(
  stored: MutableStoredState,
  node: string,
  message: string,
  untilMs: number,
  calledOff?: boolean,
): void {
  stored.removals.delete(node);
  stored.drainFailures.set(node, {
    message,
    untilMs,
    count: failuresOf(stored, node) + 1,
    ...(calledOff && { calledOff }),
  });
}

/** Leaves a node alone after its removal has failed, for twice as long with each failure in a row. */
export function backOffNode(
  { stored, settings, nowMs }: StoredContext,
  node: string,
  message: string,
  calledOff?: boolean,
): void {
  const { recheckMs } = settings.scaleDown;
  const backoffMs = doubledMs(Math.max(recheckMs, SECOND_MS), failuresOf(stored, node), LONGEST_BACKOFF_MS);
  abandonRemoval(stored, node, message, nowMs + Math.max(recheckMs, backoffMs), calledOff);
}
