/** The soft taint of nodes that are likely to go, and taints that no command accounts for. */

import { CONSOLIDATION_KEY } from "../../model/command.ts";
import { MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import { isMarkedForDeletion, type Node } from "../../model/node.ts";
import { SURPLUS_TAINT } from "../../model/steering.ts";
import { CANDIDATE_TAINT, hasTaint } from "../../model/taints.ts";
import { type PlanContext, retain } from "../context.ts";
import { machinesOf, type StateContext } from "../state/cluster-state.ts";
import { usageOf } from "../state/usage.ts";
import { isDeletionSent, isManaged, type ManagedNode } from "./nodes.ts";

/** A machine that its group no longer lists is mostly being deleted. One that is Ready this long after was detached. */
const DETACHED_AFTER_MS = 5 * MINUTE_MS;

/** When the node's soft taint says that it became unneeded, if the user trusts one of that age. */
export function softTaintedSinceMs({ settings, nowMs }: PlanContext, node: Node): number | undefined {
  const sinceMs = Number(node.taints.find(({ key }) => key === CANDIDATE_TAINT)?.value) * SECOND_MS;
  return sinceMs <= nowMs && nowMs - sinceMs < settings.scaleDown.candidateTtlMs ? sinceMs : undefined;
}

/** The nodes that should bear the soft taint, each with the time for it. */
export function softTaintedNodes({ stored, settings }: PlanContext): Map<string, number> {
  if (settings.scaleDown.maxSoftTaints === 0) return new Map();
  const nodes = new Map([...stored.unneededSinceMs, ...stored.consolidatableSinceMs]);
  for (const [name, { mayGo, sinceMs }] of stored.dueNodes) if (mayGo && !nodes.has(name)) nodes.set(name, sinceMs);
  for (const each of [stored.consolidation.get(CONSOLIDATION_KEY)?.proposal, ...stored.commands.values()])
    for (const name of each?.destinations ?? []) nodes.delete(name);
  return nodes;
}

export function updateSoftTaints(context: StateContext): void {
  const wanted = softTaintedNodes(context);
  // With soft tainting off, taints that were left behind are still lifted.
  let left = context.settings.scaleDown.maxSoftTaints || Infinity;
  for (const { node, group, state } of context.members.values()) {
    if (!group || state === "deleting" || context.stored.removals.has(node.key)) continue;
    if (hasTaint(node.taints, CANDIDATE_TAINT) === wanted.has(node.key)) continue;
    if (left-- <= 0) return;
    context.actions.push({ kind: "mark-candidate", node: node.key, sinceMs: wanted.get(node.key) });
  }
}

/** Lifts the deletion taint, and ends the node's drain if it has one. */
export function release(context: PlanContext, node: string, why: string): void {
  context.stored.removals.delete(node);
  context.actions.push({ kind: "release", node, why });
}

/** The cloud may be deleting this drained node's machine without having said so. */
function mayBeGoing(context: PlanContext, { node, group }: ManagedNode): boolean {
  const { write } = group.stored;
  const isRemoving = write?.kind === "remove" && write.state !== "seen";
  const mayBeShrinking = isRemoving || group.reading.error !== undefined || machinesOf(group) > group.target;
  return mayBeShrinking && (isRemoving || usageOf(context, node.key).workloadCount === 0);
}

/** Lifts the deletion taints of aborted commands and of leaders that died, and returns the nodes that had one. */
export function releaseOrphans(context: StateContext, isAccountedFor: (name: string) => boolean): string[] {
  const orphans: string[] = [];
  for (const [name, member] of context.members) {
    if (!isManaged(member) || member.state === "deleting" || !isMarkedForDeletion(member.node)) continue;
    if (isAccountedFor(name)) continue;
    if (!mayBeGoing(context, member)) release(context, name, "no removal of it is under way");
    orphans.push(name);
  }
  return orphans;
}

/** A dead machine may come back under any of its Nodes, so the others bear the deletion taint while one is drained. */
export function taintTwins(context: StateContext): void {
  for (const { node, group, state, twins } of context.members.values()) {
    if (!group || state === "deleting") continue;
    const isDrained = context.stored.removals.has(node.key);
    for (const twin of twins) {
      if (context.members.get(twin.key)?.group || isMarkedForDeletion(twin) === isDrained) continue;
      if (isDrained) context.actions.push({ kind: "fence", node: twin.key });
      else if (!isMarkedForDeletion(node)) release(context, twin.key, "its machine stays");
    }
  }
}

/** Records which nodes Bellows has tainted, and lifts the taints of those that it no longer manages. */
export function releaseUnmanaged(context: StateContext): void {
  const { taintedNodes, removals, unneededSinceMs } = context.stored;
  retain(taintedNodes, (name) => context.members.has(name));
  for (const [name, member] of context.members) {
    const [hard, soft] = [isMarkedForDeletion(member.node), hasTaint(member.node.taints, CANDIDATE_TAINT)];
    const isSteered = hasTaint(member.node.taints, SURPLUS_TAINT.key) || usageOf(context, name).hasOurDeletionCosts;
    if (isManaged(member)) {
      const isTainted = hard || soft || isSteered || removals.has(name) || unneededSinceMs.has(name);
      const isGoing = member.state === "deleting" || isDeletionSent(member);
      if (isTainted && !isGoing) taintedNodes.set(name, { group: member.group.id });
      else taintedNodes.delete(name);
      continue;
    }
    const known = taintedNodes.get(name);
    const group = known && context.groups.find(({ id }) => id === known.group);
    if (!known || group?.reading.error !== undefined) continue;
    const leftMs = known.leftMs ?? context.nowMs;
    taintedNodes.set(name, { group: known.group, leftMs });
    const isRecent = context.nowMs < leftMs + DETACHED_AFTER_MS;
    if (group && (isRecent || !member.node.ready)) continue;
    if (hard) release(context, name, "it is no longer in a managed group");
    else if (soft) context.actions.push({ kind: "mark-candidate", node: name });
    // A taint that was on its way may still land. Steering lifts its own marks for as long as the node is known.
    else if (!isRecent && !isSteered) taintedNodes.delete(name);
  }
}
