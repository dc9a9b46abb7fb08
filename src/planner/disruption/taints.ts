/** The soft taint of nodes that are likely to go, and taints that no command accounts for. */
import { CONSOLIDATION_KEY } from "../../model/command.ts";
import { MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import { isMarkedForDeletion, type Node } from "../../model/node.ts";
import { CANDIDATE_TAINT, hasTaint } from "../../model/taints.ts";
import { type Draft, retain } from "../draft.ts";
import { type Fleet, machinesOf } from "../survey/fleet.ts";
import { usageOf } from "../survey/usage.ts";
import { isDeletionSent, isManaged, type ManagedNode } from "./nodes.ts";

/** A machine that its group no longer lists is mostly being deleted. One that is Ready this long after was detached. */
const DETACHED_AFTER_MS = 5 * MINUTE_MS;

/** When the node's soft taint says that it became unneeded, if the user trusts one of that age. */
export function softTaintedSinceMs({ settings, nowMs }: Draft, node: Node): number | undefined {
  const sinceMs = Number(node.taints.find(({ key }) => key === CANDIDATE_TAINT)?.value) * SECOND_MS;
  return sinceMs <= nowMs && nowMs - sinceMs < settings.shrink.candidateTtlMs ? sinceMs : undefined;
}

/** The nodes that should bear the soft taint, each with the time for it. */
export function softTaintedNodes({ memory, settings }: Draft): Map<string, number> {
  if (settings.shrink.maxSoftTaints === 0) return new Map();
  const nodes = new Map([...memory.unneededSinceMs, ...memory.consolidatableSinceMs]);
  for (const each of [memory.consolidation.get(CONSOLIDATION_KEY)?.proposal, ...memory.commands.values()])
    for (const name of each?.destinations ?? []) nodes.delete(name);
  return nodes;
}

export function updateSoftTaints(draft: Draft, fleet: Fleet): void {
  const wanted = softTaintedNodes(draft);
  // With soft tainting off, taints that were left behind are still lifted.
  let left = draft.settings.shrink.maxSoftTaints || Infinity;
  for (const { node, pool, state } of fleet.members.values()) {
    if (!pool || state === "deleting" || draft.memory.removals.has(node.key)) continue;
    if (hasTaint(node.taints, CANDIDATE_TAINT) === wanted.has(node.key)) continue;
    if (left-- <= 0) return;
    draft.actions.push({ kind: "mark-candidate", node: node.key, sinceMs: wanted.get(node.key) });
  }
}

/** Lifts the deletion taint, and ends the node's drain if it has one. */
export function release(draft: Draft, node: string, why: string): void {
  draft.memory.removals.delete(node);
  draft.actions.push({ kind: "release", node, why });
}

/** The cloud may be deleting this drained node's machine without having said so. */
function mayBeGoing(draft: Draft, { node, pool }: ManagedNode): boolean {
  const { write } = pool.memory;
  const isRemoving = write?.kind === "remove" && write.state !== "seen";
  const mayBeShrinking = isRemoving || pool.group.error !== undefined || machinesOf(pool) > pool.target;
  return mayBeShrinking && (isRemoving || usageOf(draft, node.key).workloadCount === 0);
}

/** Lifts the deletion taints of aborted commands and of leaders that died, and returns the nodes that had one. */
export function releaseOrphans(draft: Draft, fleet: Fleet, isAccountedFor: (name: string) => boolean): string[] {
  const orphans: string[] = [];
  for (const [name, member] of fleet.members) {
    if (!isManaged(member) || member.state === "deleting" || !isMarkedForDeletion(member.node)) continue;
    if (isAccountedFor(name)) continue;
    if (!mayBeGoing(draft, member)) release(draft, name, "no removal of it is under way");
    orphans.push(name);
  }
  return orphans;
}

/** Records which nodes Bellows has tainted, and lifts the taints of those that it no longer manages. */
export function releaseUnmanaged(draft: Draft, fleet: Fleet): void {
  const { taintedNodes, removals, unneededSinceMs } = draft.memory;
  retain(taintedNodes, (name) => fleet.members.has(name));
  for (const [name, member] of fleet.members) {
    const [hard, soft] = [isMarkedForDeletion(member.node), hasTaint(member.node.taints, CANDIDATE_TAINT)];
    if (isManaged(member)) {
      const isTainted = hard || soft || removals.has(name) || unneededSinceMs.has(name);
      const isGoing = member.state === "deleting" || isDeletionSent(member);
      if (isTainted && !isGoing) taintedNodes.set(name, { group: member.pool.id });
      else taintedNodes.delete(name);
      continue;
    }
    const known = taintedNodes.get(name);
    const pool = known && fleet.pools.find(({ id }) => id === known.group);
    if (!known || pool?.group.error !== undefined) continue;
    const leftMs = known.leftMs ?? draft.nowMs;
    taintedNodes.set(name, { group: known.group, leftMs });
    const isRecent = draft.isBefore(leftMs + DETACHED_AFTER_MS);
    if (pool && (isRecent || !member.node.ready)) continue;
    if (hard) release(draft, name, "it is no longer in a managed group");
    else if (soft) draft.actions.push({ kind: "mark-candidate", node: name });
    // A taint that was on its way may still land.
    else if (!isRecent) taintedNodes.delete(name);
  }
}
