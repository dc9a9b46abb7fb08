/** The drain of one node, as the planner sees it. The controller taints and evicts, and reports each step back. */

import type { Command } from "../../model/command.ts";
import { HOUR_MS } from "../../model/duration.ts";
import { internShape } from "../../model/intern.ts";
import { labelOf } from "../../model/labels.ts";
import { isLifecycleCause } from "../../model/lifecycle.ts";
import { CORDONED_BEFORE_ANNOTATION } from "../../model/node.ts";
import { type Pod, type PodShape, podPath } from "../../model/pod.ts";
import type { Removal } from "../../model/stored-state.ts";
import { DELETION_TAINT, hasTaint, type Toleration, UNSCHEDULABLE_TAINT } from "../../model/taints.ts";
import { type PlanContext, retain } from "../context.ts";
import type { StateContext } from "../state/cluster-state.ts";
import { canWrite, sendWrite } from "../state/writes.ts";
import { type DrainPlan, largestFirst } from "./drain-plan.ts";
import type { DisruptionContext } from "./method.ts";
import { type ManagedNode, nameOf } from "./nodes.ts";

/** A failure is remembered beyond its back-off, so that the next one backs off for longer. */
export const FAILURE_MEMORY_MS = HOUR_MS;

/** Call it before the cluster is projected. */
export function forgetEndedDrains(context: StateContext): void {
  const { stored, nowMs } = context;
  retain(stored.drainFailures, (_, { untilMs }) => nowMs < untilMs + FAILURE_MEMORY_MS);
  retain(stored.removals, (name) => (context.members.get(name)?.state ?? "deleting") !== "deleting");
}

export function startDrain(context: PlanContext, command: Command, member: ManagedNode, { evicted }: DrainPlan): void {
  const [node, group, empty] = [nameOf(member), member.group.id, evicted.length === 0];
  const isUnready = member.state === "unready";
  const { policy } = command;
  let { cause } = command;
  if (isUnready && !isLifecycleCause(cause)) cause = "unready";
  else if (empty && cause === "underutilized") cause = "empty";
  context.stored.removals.set(node, { group, cause, startedMs: context.nowMs, empty, phase: "tainting" });
  member.group.stored.shrankMs = context.nowMs;
  const force = isUnready || policy.force === true;
  context.actions.push({ kind: "drain", node, group, cause, force, policy, pods: largestFirst(evicted) });
}

/** The first of the pods that would fit the node once its drain is undone. */
function firstToFit({ projected }: DisruptionContext, member: ManagedNode, pods: Iterable<Pod>): Pod | undefined {
  const { simulation } = projected;
  const host = simulation.host(nameOf(member));
  if (!host || member.state !== "ready") return undefined;
  const cordonStays = labelOf(member.node.annotations, CORDONED_BEFORE_ANNOTATION) !== undefined;
  const lifted = (cordonStays ? [DELETION_TAINT] : [DELETION_TAINT, UNSCHEDULABLE_TAINT]).map(
    (key): Toleration => ({ key, operator: "Exists", value: "", effect: "" }),
  );
  const tried = new Set<PodShape>();
  for (const pod of pods) {
    if (tried.has(pod.shape)) continue;
    tried.add(pod.shape);
    if (Object.entries(pod.shape.requests).some(([name, amount]) => amount > simulation.free(host, name))) continue;
    const shape = internShape({ ...pod.shape, tolerations: [...pod.shape.tolerations, ...lifted] });
    if (simulation.fits({ ...pod, shape }, host)) return pod;
  }
  return undefined;
}

/**
 * Books what a drain under way still needs in the ledger, or returns why it must be called off.
 * A pod of `unserved` for which it is called off is taken out, so that one pod ends only one drain.
 */
export function continueDrain(
  context: DisruptionContext,
  { policy, replacements, destinations }: Command,
  member: ManagedNode,
  { phase, cause, startedMs }: Removal,
  unserved: Set<Pod>,
): string | undefined {
  const { ledger } = context;
  const { node, group, state } = member;
  if (phase !== "tainting" && !hasTaint(node.taints, DELETION_TAINT)) return "something else lifted its taint";
  if (cause === "unready" && state === "ready") return "it is Ready again";
  if (cause !== "interruption" && canWrite(group) && ledger.minimums.brokenBy([member]))
    return "a minimum now needs it";

  const drain = ledger.planDrain(member, true, policy);
  if (drain.kind === "held-by-pod") return `pod ${drain.pod} now holds it`;
  const isForced = context.nowMs >= startedMs + (policy.forceAfterMs ?? Infinity);
  const newcomer = phase === "drained" && !isForced ? drain.evicted[0] : undefined;
  if (newcomer) return `pod ${podPath(newcomer)} arrived on it`;
  const waiting = policy.withoutRoom ? undefined : firstToFit(context, member, unserved);
  if (waiting && unserved.delete(waiting)) return `pod ${podPath(waiting)} needs it, and no other node can be had`;

  const moved = new Map([[node.key, drain.moved]]);
  const result = ledger.simulation.commit({ moved, destinations, softTainted: ledger.softTainted });
  // Lack of room ends a drain only before its first eviction. A command that is exclusive or bought nodes goes on even
  // then, as its work would be lost. A lifecycle cause stops, since it can buy more and try again.
  const isCheapToStop = isLifecycleCause(cause) || (!policy.exclusive && replacements.length === 0);
  const mayStop = phase === "tainting" && !policy.withoutRoom && isCheapToStop;
  if (result.kind === "no-room" && mayStop) return "its pods no longer fit elsewhere";
  ledger.budgets.spend(drain.evicted);
  ledger.minimums.recordRemoval([member]);
  return undefined;
}

/** One write a group. */
export function deleteInstances(context: StateContext, drained: readonly ManagedNode[]): void {
  for (const group of context.groups) {
    // An interrupted node is drained even at the minimum, and its machine is then left to the cloud.
    const members = drained
      .filter((member) => member.group === group)
      .slice(0, Math.max(0, group.target - group.reading.min));
    if (members.length === 0 || !canWrite(group)) continue;
    const [instances, nodes] = [members.map(({ instance }) => instance?.id ?? ""), members.map(nameOf)];
    const from = group.target;
    sendWrite(context, group, { kind: "remove", group: group.id, from, why: "drained", instances, nodes });
  }
}
