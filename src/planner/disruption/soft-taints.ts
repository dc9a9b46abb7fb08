import { MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import { moveOf } from "../../model/move.ts";
import { isMarkedForDeletion, type Node } from "../../model/node.ts";
import { CANDIDATE_TAINT, hasTaint } from "../../model/taints.ts";
import { type Draft, retain } from "../draft.ts";
import type { Fleet } from "../survey/fleet.ts";
import { isBeingGivenBack, isManaged } from "./eligibility.ts";

/** When the node's soft taint says that it became unneeded, if the user trusts one of that age. */
export function markedSinceMs({ settings, nowMs }: Draft, node: Node): number | undefined {
  const sinceMs = Number(node.taints.find(({ key }) => key === CANDIDATE_TAINT)?.value) * SECOND_MS;
  return sinceMs <= nowMs && nowMs - sinceMs < settings.shrink.candidateTtlMs ? sinceMs : undefined;
}

/** The time for the soft taint of a node that is likely to go. */
function markOf({ memory, settings }: Draft, name: string): number | undefined {
  if (settings.shrink.maxSoftTaints === 0) return undefined;
  const wastefulMs = memory.wastefulSinceMs.get(name);
  if (wastefulMs === undefined) return memory.unneededSinceMs.get(name);
  return moveOf(memory)?.receivers.includes(name) ? undefined : wastefulMs;
}

export const hasWrongMark = (draft: Draft, { key, taints }: Node): boolean =>
  hasTaint(taints, CANDIDATE_TAINT) !== (markOf(draft, key) !== undefined);

/** Keeps the soft taint on just the nodes that are likely to go, so that the scheduler prefers those that stay. */
export function markCandidates(draft: Draft, fleet: Fleet): void {
  const { removals } = draft.memory;
  const inUse = draft.settings.shrink.maxSoftTaints > 0;
  // With soft tainting off, marks that were left behind are still lifted.
  let left = inUse ? draft.settings.shrink.maxSoftTaints : Infinity;
  for (const { node, pool, state } of fleet.members.values()) {
    if (!pool || state === "deleting" || removals.has(node.key)) continue;
    if (!hasWrongMark(draft, node)) continue;
    if (left-- <= 0) return;
    draft.actions.push({ kind: "mark-candidate", node: node.key, sinceMs: markOf(draft, node.key) });
  }
}

/** A machine that its group no longer lists is mostly being deleted. One that is Ready this long after was detached. */
const DETACHED_AFTER_MS = 5 * MINUTE_MS;

/** Records which nodes Bellows has tainted, and lifts the taints of those that it no longer manages. */
export function untaintUnmanaged(draft: Draft, fleet: Fleet): void {
  const { taintedNodes } = draft.memory;
  retain(taintedNodes, (name) => fleet.members.has(name));
  for (const member of fleet.members.values()) {
    const { node, state } = member;
    const [hard, soft] = [isMarkedForDeletion(node), hasTaint(node.taints, CANDIDATE_TAINT)];
    const known = taintedNodes.get(node.key);
    if (isManaged(member)) {
      const tainted = hard || soft || draft.memory.removals.has(node.key) || draft.memory.unneededSinceMs.has(node.key);
      if (tainted && state !== "deleting" && !isBeingGivenBack(member))
        taintedNodes.set(node.key, { group: member.pool.id });
      else taintedNodes.delete(node.key);
      continue;
    }
    if (!known) continue;
    const pool = fleet.pools.find(({ id }) => id === known.group);
    if (pool?.group.error !== undefined) continue;
    const leftMs = known.leftMs ?? draft.nowMs;
    taintedNodes.set(node.key, { group: known.group, leftMs });
    const isRecent = draft.isBefore(leftMs + DETACHED_AFTER_MS);
    if (pool && (isRecent || !node.ready)) continue;
    if (hard) draft.actions.push({ kind: "release", node: node.key, why: "it is no longer in a managed group" });
    else if (soft) draft.actions.push({ kind: "mark-candidate", node: node.key });
    // A taint that was on its way may still land.
    else if (!isRecent) taintedNodes.delete(node.key);
  }
}
