/** Removals that have begun: each is carried on, called off, or ended by giving the machine back. */
import { HOUR_MS } from "../../model/duration.ts";
import { internShape } from "../../model/intern.ts";
import { labelOf } from "../../model/labels.ts";
import type { Removal } from "../../model/memory.ts";
import { moveOf } from "../../model/move.ts";
import { CORDONED_BEFORE_ANNOTATION, isMarkedForDeletion } from "../../model/node.ts";
import { type Pod, type PodShape, podPath } from "../../model/pod.ts";
import { amountOf, CPU } from "../../model/resources.ts";
import { DELETION_TAINT, hasTaint, type Toleration, UNSCHEDULABLE_TAINT } from "../../model/taints.ts";
import { obtain } from "../../scheduling/memo.ts";
import type { Host } from "../../scheduling/placement.ts";
import { type Draft, retain } from "../draft.ts";
import { type Fleet, machinesOf, type Pool } from "../survey/fleet.ts";
import { usageOf } from "../survey/usage.ts";
import { canWrite, sendWrite } from "../writes.ts";
import { planDrain } from "./drain-plan.ts";
import { isBeingGivenBack, isManaged, type Managed, vetoOf } from "./eligibility.ts";
import { awaitsRestOfGroup, splitsGroup } from "./methods/zero-or-max.ts";
import type { Shrinking } from "./shrinking.ts";

export function release(draft: Draft, node: string, why: string): void {
  draft.memory.removals.delete(node);
  draft.actions.push({ kind: "release", node, why });
}

/** Drops removals that have ended. Call it before the stage is set. */
export function forgetEndedRemovals({ memory }: Draft, fleet: Fleet): void {
  retain(memory.removals, (name) => (fleet.members.get(name)?.state ?? "deleting") !== "deleting");
}

/** The cloud may be deleting this drained node's machine without having said so. */
function mayBeGoing(draft: Draft, { node, pool }: Managed): boolean {
  const { write } = pool.memory;
  const isRemoving = write?.kind === "remove" && write.state !== "seen";
  const mayBeShrinking = isRemoving || pool.group.error !== undefined || machinesOf(pool) > pool.target;
  return mayBeShrinking && (isRemoving || usageOf(draft, node.key).workloadCount === 0);
}

/** Gives the draining node to a pod for which no node can be bought, if one would fit once the drain is undone. */
function takeUnservedPod({ stage, unserved }: Shrinking, host: Host): Pod | undefined {
  const cordonStays = labelOf(host.node.annotations, CORDONED_BEFORE_ANNOTATION) !== undefined;
  const lifted = (cordonStays ? [DELETION_TAINT] : [DELETION_TAINT, UNSCHEDULABLE_TAINT]).map(
    (key): Toleration => ({ key, operator: "Exists", value: "", effect: "" }),
  );
  const tried = new Set<PodShape>();
  for (const pod of unserved) {
    if (tried.has(pod.shape) || amountOf(pod.shape.requests, CPU) > stage.placement.free(host, CPU)) continue;
    tried.add(pod.shape);
    const shape = internShape({ ...pod.shape, tolerations: [...pod.shape.tolerations, ...lifted] });
    if (stage.placement.fits({ ...pod, shape }, host) && unserved.delete(pod)) return pod;
  }
  return undefined;
}

function reasonToCallOff(shrinking: Shrinking, member: Managed, removal: Removal): string | undefined {
  const { draft, floors, context, relocation, stage } = shrinking;
  const { node, pool } = member;
  // Its machine may be going at this moment, and pods must not return to it.
  if (isBeingGivenBack(member)) return undefined;
  if (removal.phase !== "tainting" && !hasTaint(node.taints, DELETION_TAINT)) return "something else lifted its taint";
  if (splitsGroup(draft, pool)) return "another node of its group stays, and they can only go together";
  if (removal.cause === "unready" && member.state === "ready") return "it is Ready again";
  if (vetoOf(draft, member)) return "scale-down was switched off for it";
  const hold = shrinking.holdOf(member);
  if (hold)
    return hold.kind === "reserved" ? `${hold.holder} is about to start on it` : "another node uses its machine";
  if (pool.group.error === undefined && !pool.busy && floors.holding(member)) return "a minimum now needs it";

  const drain = planDrain(context, draft.cluster.loadOf(node.key).pods, true);
  if (drain.kind === "held-by-pod") return `pod ${drain.pod} now holds it`;
  const newcomer = removal.phase === "drained" ? drain.evicted[0] : undefined;
  if (newcomer) return `pod ${podPath(newcomer)} arrived on it`;

  const host = stage.placement.host(node.key);
  const waiting = host && member.state === "ready" && takeUnservedPod(shrinking, host);
  if (waiting) return `pod ${podPath(waiting)} needs it, and no other node can be had`;
  const crowded = host && relocation.vacate(host, drain.moved);
  // Once evictions have begun, stopping would have moved pods for nothing.
  // A move of consolidation was rehearsed, and may be packed more tightly than first fit finds.
  const mayStop = removal.phase === "tainting" && removal.cause !== "consolidated";
  // First fit may fail only because spare room was seated before these pods, so the replay has the last word.
  if (crowded && mayStop && !shrinking.foresight.approves(node.key)) return "its pods no longer fit elsewhere";
  context.budgets.spend(drain.evicted);
  return undefined;
}

function giveBack(draft: Draft, pool: Pool, drained: readonly Managed[]): void {
  if (!canWrite(pool) || pool.group.removalHold !== undefined || awaitsRestOfGroup(pool, drained)) return;
  const instances = drained.map(({ instance }) => instance?.id ?? "");
  const nodes = drained.map(({ node }) => node.key);
  sendWrite(draft, pool, { kind: "remove", group: pool.id, from: pool.target, why: "drained", instances, nodes });
}

export function followRemovals(shrinking: Shrinking): void {
  const { draft, fleet, floors, reasons } = shrinking;
  const drained = new Map<Pool, Managed[]>();
  const move = moveOf(draft.memory);
  // A leader may die between tainting a move's nodes and recording that it has begun to drain.
  const fenced = move?.phase === "draining" || move?.phase === "buying" ? move.retire : [];
  for (const member of fleet.members.values()) {
    const name = member.node.key;
    const removal = draft.memory.removals.get(name);
    if (!isManaged(member) || member.state === "deleting") continue;
    if (!removal) {
      if (!isMarkedForDeletion(member.node) || fenced.includes(name)) continue;
      // The taint is of a drain that failed, or of a leader that died. Its timer still runs, should it be unneeded.
      if (!mayBeGoing(draft, member)) release(draft, name, "no removal of it is under way");
      reasons.set(name, { kind: "deferred" });
      continue;
    }
    const why = reasonToCallOff(shrinking, member, removal);
    if (why) {
      release(draft, name, why);
      draft.memory.unneededSinceMs.delete(name);
      reasons.set(name, { kind: "deferred" });
      continue;
    }
    reasons.set(name, { kind: "removing", cause: removal.cause });
    if (!isBeingGivenBack(member)) floors.giveUp(member);
    if (removal.phase === "drained") obtain(drained, member.pool, () => []).push(member);
  }
  for (const [pool, members] of drained) giveBack(draft, pool, members);
}

/** A failure is remembered beyond its back-off, so that the next one backs off for longer. */
const FAILURE_MEMORY_MS = HOUR_MS;

export function warnOfFailedDrains(draft: Draft): void {
  const { drainFailures } = draft.memory;
  retain(drainFailures, (_, { untilMs }) => draft.nowMs < untilMs + FAILURE_MEMORY_MS);
  for (const [node, { message, untilMs, count = 1 }] of drainFailures) {
    if (!draft.isBefore(untilMs)) continue;
    const times = count > 1 ? ` ${count} times in a row` : "";
    draft.warn("DrainFailing", `The removal of node ${node} failed${times}: ${message}`, node);
  }
}
