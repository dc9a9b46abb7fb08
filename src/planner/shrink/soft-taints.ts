import { SECOND_MS } from "../../model/duration.ts";
import { moveOf } from "../../model/move.ts";
import type { Node } from "../../model/node.ts";
import { CANDIDATE_TAINT, hasTaint } from "../../model/taints.ts";
import type { Draft } from "../draft.ts";
import type { Fleet } from "../survey/fleet.ts";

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
