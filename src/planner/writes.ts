import { MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import type { LaunchFailure } from "../model/group.ts";
import type { GroupMemory, Memory, PendingWrite } from "../model/memory.ts";
import type { GroupWrite } from "../model/plan.ts";
import { failScaleUp } from "./backoff.ts";
import type { Draft, Mutable } from "./draft.ts";
import { isUnknown, type Pool } from "./survey/fleet.ts";

/** How long after a write a cloud may still answer with what was there before. */
const SETTLE_MS = 30 * SECOND_MS;
/** A machine that still runs this long after its removal was accepted is taken to have stayed. */
const REMOVAL_TRUST_MS = 5 * MINUTE_MS;
const MOST_REVERSALS = 2;

export const canWrite = (pool: Pool): boolean => !pool.busy && pool.group.error === undefined;

/** Whether a write has yet to show in a reading, so that another reading is worth taking soon. */
export const awaitsReading = (memory: Memory): boolean =>
  [...memory.groups.values()].some(({ write }) => write?.state === "unknown" || write?.state === "accepted");

/** Puts a write in the plan, and closes the group to others until it has landed. */
export function sendWrite(draft: Draft, pool: Pool, write: GroupWrite): void {
  const instances = write.kind === "remove" ? write.instances : [];
  const to = write.kind === "remove" ? write.from - instances.length : write.to;
  pool.memory.write = { kind: write.kind, to, instances, state: "sent", atMs: draft.nowMs };
  pool.target = to;
  pool.busy = true;
  draft.actions.push(write);
}

export function rememberRemoved(memory: Mutable<GroupMemory>, instances: readonly string[], atMs: number): void {
  const others = (memory.removed ?? []).filter(({ id }) => !instances.includes(id));
  if (instances.length > 0) memory.removed = [...others, ...instances.map((id) => ({ id, atMs }))];
}

/** Compares the latest write with the reading, and sets what the pool's size is and whether it is in doubt. */
export function settleWrite(draft: Draft, pool: Pool): void {
  const { memory, group } = pool;
  const removed = memory.removed?.filter(({ atMs }) => draft.nowMs < atMs + REMOVAL_TRUST_MS);
  memory.removed = removed?.length ? removed : undefined;
  pool.busy = memory.rebuffs !== undefined && draft.isBefore(memory.rebuffs.untilMs);

  const { write } = memory;
  if (!write || isUnknown(pool)) return;
  const readAtMs = draft.snapshot.readAtMs ?? draft.nowMs;
  // A reading from the future was taken before the clock was set back, and may be older than the write.
  const isLaterReading = readAtMs >= write.atMs + SETTLE_MS && readAtMs <= draft.nowMs;
  const isEvidence = write.state !== "sent" && group.error === undefined;
  if (isEvidence && group.target === write.to) {
    if (write.state === "unknown") rememberRemoved(memory, write.instances, draft.nowMs);
    const old = draft.nowMs > write.atMs + Math.max(SETTLE_MS, pool.options.provisionMs);
    memory.write = old ? undefined : { ...write, instances: [], state: "seen" };
  } else if (isEvidence && hasFallenBack(pool, write, readAtMs, isLaterReading)) {
    memory.write = undefined;
    failScaleUp(draft, pool, write.to - group.target, group.shortfallFailure as LaunchFailure);
  } else if (isEvidence && isLaterReading) {
    memory.write = undefined;
    if (write.kind === "grow" && group.target < write.to) mournIncrease(draft, pool, write);
  } else {
    pool.busy = true;
    pool.target = write.kind === "grow" ? Math.max(group.target, write.to) : Math.min(group.target, write.to);
  }
}

/**
 * Whether the cloud has failed an increase and lowered the target again by itself. After an earlier failure, a
 * reading that is merely stale would look the same, so a later one is awaited.
 */
function hasFallenBack({ group, memory }: Pool, write: PendingWrite, readAtMs: number, isLater: boolean): boolean {
  if (write.kind !== "grow" || !group.shortfallFailure || group.target >= write.to) return false;
  return isLater || (write.state !== "unknown" && !memory.backoff && readAtMs >= write.atMs);
}

function mournIncrease(draft: Draft, pool: Pool, write: PendingWrite): void {
  const { memory } = pool;
  const nodes = write.to - pool.group.target;
  if (write.state === "unknown") {
    memory.requestedMs = undefined;
    if (write.inherited) return;
    const message = "the call to grow it got no answer and had no effect";
    failScaleUp(draft, pool, nodes, { kind: "other", code: "apiCallError", message });
    return;
  }
  const recent = memory.reversals && draft.nowMs < memory.reversals.lastMs + draft.settings.grow.backoff.resetMs;
  const count = recent ? (memory.reversals?.count ?? 0) + 1 : 1;
  memory.reversals = { count, lastMs: draft.nowMs };
  memory.requestedMs = undefined;
  if (count < MOST_REVERSALS) return;
  const message = `something else sets its size: ${count} increases were taken back, the last from ${write.to} to ${pool.group.target}`;
  failScaleUp(draft, pool, nodes, { kind: "other", code: "sizeReverted", message });
}
