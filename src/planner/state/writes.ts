import { MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import type { GroupWrite } from "../../model/plan.ts";
import type { PendingWrite, StoredGroupState, StoredState } from "../../model/stored-state.ts";
import type { Mutable, PlanContext } from "../context.ts";
import { failScaleUp } from "./backoff.ts";
import { isUnknown, type NodeGroupState } from "./cluster-state.ts";

/** How long after a write a cloud may still answer with what was there before. */
const SETTLE_MS = 30 * SECOND_MS;
/** A machine that still runs this long after its removal was accepted is taken to have stayed. */
const REMOVAL_TRUST_MS = 5 * MINUTE_MS;
const MOST_REVERSALS = 2;

export type ScaleUpReason = Extract<GroupWrite, { kind: "grow" }>["why"];

export const canWrite = (group: NodeGroupState): boolean => !group.busy && group.reading.error === undefined;

/** An increase would keep a machine that was just removed, and whose node is drained, instead of making a new one. */
export const canGrow = (group: NodeGroupState): boolean =>
  canWrite(group) && !(group.reading.removalPending && group.stored.removed);

/** Whether a write has yet to show in a reading, so that another reading is worth taking soon. */
export const awaitsReading = (stored: StoredState): boolean =>
  [...stored.groups.values()].some(({ write }) => write?.state === "unknown" || write?.state === "accepted");

/** Puts a write in the plan, and closes the group to others until it has landed. */
export function sendWrite(context: PlanContext, group: NodeGroupState, write: GroupWrite): void {
  const instances = write.kind === "remove" ? write.instances : [];
  const to = write.kind === "remove" ? write.from - instances.length : write.to;
  group.stored.write = { kind: write.kind, to, instances, state: "sent", atMs: context.nowMs };
  group.target = to;
  group.busy = true;
  context.actions.push(write);
}

export function sendScaleUp(context: PlanContext, group: NodeGroupState, nodes: number, why: ScaleUpReason): void {
  sendWrite(context, group, { kind: "grow", group: group.id, from: group.target, to: group.target + nodes, why });
  group.expected += nodes;
}

export function rememberRemoved(stored: Mutable<StoredGroupState>, instances: readonly string[], atMs: number): void {
  const others = (stored.removed ?? []).filter(({ id }) => !instances.includes(id));
  if (instances.length > 0) stored.removed = [...others, ...instances.map((id) => ({ id, atMs }))];
}

/** Compares the latest write with the reading, and sets what the group's size is and whether it is in doubt. */
export function reconcilePendingWrite(context: PlanContext, group: NodeGroupState): void {
  const { stored, reading } = group;
  const removed = stored.removed?.filter(({ atMs }) => context.nowMs < atMs + REMOVAL_TRUST_MS);
  stored.removed = removed?.length ? removed : undefined;
  group.busy = stored.writeRetries !== undefined && context.nowMs < stored.writeRetries.untilMs;

  const { write } = stored;
  if (!write || isUnknown(group)) return;
  const readAtMs = context.snapshot.readAtMs ?? context.nowMs;
  // A reading from the future was taken before the clock was set back, and may be older than the write.
  const isLaterReading = readAtMs >= write.atMs + SETTLE_MS && readAtMs <= context.nowMs;
  const isEvidence = write.state !== "sent" && reading.error === undefined;
  const isShort = write.kind === "grow" && reading.target < write.to;
  // Some clouds lower the target again when an increase fails. After an earlier failure, a stale reading looks the same.
  const failure = isShort ? reading.shortfallFailure : undefined;
  const isFirstFailure = write.state !== "unknown" && !stored.backoff && readAtMs >= write.atMs;
  if (isEvidence && reading.target === write.to) {
    if (write.state === "unknown") rememberRemoved(stored, write.instances, context.nowMs);
    const old = context.nowMs > write.atMs + Math.max(SETTLE_MS, group.options.provisionMs);
    stored.write = old ? undefined : { ...write, instances: [], state: "seen" };
  } else if (isEvidence && failure && (isLaterReading || isFirstFailure)) {
    stored.write = undefined;
    failScaleUp(context, group, write.to - reading.target, failure);
  } else if (isEvidence && isLaterReading) {
    stored.write = undefined;
    if (isShort) handleLostScaleUp(context, group, write);
  } else {
    group.busy = true;
    group.target = write.kind === "grow" ? Math.max(reading.target, write.to) : Math.min(reading.target, write.to);
  }
}

function handleLostScaleUp(context: PlanContext, group: NodeGroupState, write: PendingWrite): void {
  const { stored } = group;
  const nodes = write.to - group.reading.target;
  stored.requestedMs = undefined;
  if (write.state === "unknown") {
    if (write.inherited) return;
    const message = "the call to grow it got no answer and had no effect";
    failScaleUp(context, group, nodes, { kind: "other", code: "apiCallError", message });
    return;
  }
  const last = stored.revertedScaleUps;
  const count = last && context.nowMs < last.lastMs + context.settings.scaleUp.backoff.resetMs ? last.count + 1 : 1;
  stored.revertedScaleUps = { count, lastMs: context.nowMs };
  if (count < MOST_REVERSALS) return;
  const message = `something else sets its size: ${count} increases were taken back, the last from ${write.to} to ${group.reading.target}`;
  failScaleUp(context, group, nodes, { kind: "other", code: "sizeReverted", message });
}
