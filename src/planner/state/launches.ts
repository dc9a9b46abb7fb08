/** Machines that were asked for and have no node: which are still expected, and which have failed. */

import { awaitsNodeOf } from "../../model/command.ts";
import { formatDuration } from "../../model/duration.ts";
import type { Instance, LaunchFailure } from "../../model/group.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import type { PlanContext } from "../context.ts";
import { activeBackoff, failScaleUp } from "./backoff.ts";
import { machinesOf, type NodeGroupState } from "./cluster-state.ts";
import { canWrite, sendWrite } from "./writes.ts";

export interface FailedLaunches {
  readonly failed: readonly Instance[];
  readonly overdue: readonly Instance[];
  /** The part of the target that has no machine and will get none. */
  readonly unfilled: number;
}

export const instanceKey = (group: NodeGroupState, instance: Instance): string => `${group.id}/${instance.id}`;

/** Starts a timer for each machine without a node, and one for the group, which catches machines that keep being replaced. */
function startTimers({ stored, nowMs, requeueAt }: PlanContext, group: NodeGroupState, missing: number): void {
  if (group.stored.missing?.count !== missing)
    group.stored.missing = missing > 0 ? { count: missing, sinceMs: nowMs } : undefined;
  const timers = group.unregistered
    .filter(({ failure }) => !failure)
    .map((instance) => getOrCreate(stored.unregisteredSinceMs, instanceKey(group, instance), () => nowMs));
  for (const sinceMs of [...timers, group.stored.missing?.sinceMs ?? Infinity])
    requeueAt(sinceMs + group.options.provisionMs);
}

/** Sets how many nodes the group still expects, and backs it off when some will not come. */
export function reviewLaunches(context: PlanContext, group: NodeGroupState): FailedLaunches {
  const { reading, unregistered } = group;
  const machines = machinesOf(group);
  const shortfall = Math.max(0, group.target - machines);
  const missing = Math.max(0, group.target - (machines - unregistered.length));
  startTimers(context, group, missing);
  const hasRunOut = (sinceMs = Infinity): boolean => context.nowMs >= sinceMs + group.options.provisionMs;
  const stalled = hasRunOut(group.stored.missing?.sinceMs);
  const isOverdue = (instance: Instance): boolean =>
    hasRunOut(context.stored.unregisteredSinceMs.get(instanceKey(group, instance))) ||
    (stalled && instance.state === "creating");

  const failed = unregistered.filter(({ failure }) => failure);
  const overdue = unregistered.filter((instance) => !instance.failure && isOverdue(instance));
  // While an increase has yet to show, the failure that the reading tells of is an earlier one.
  const shortfallFailure = group.target === reading.target ? reading.shortfallFailure : undefined;
  const unfilled = shortfallFailure || stalled ? shortfall : 0;
  const lost = failed.length + overdue.length + unfilled;
  group.expected = Math.max(0, missing - lost);
  group.longUnregistered = overdue.length;

  // A failed machine that has to stay, as at the minimum, backs the group off once and not again and again.
  const awaited = awaitsNodeOf(context.stored.commands, group.id);
  const isNews =
    group.stored.requestedMs !== undefined || group.stored.purchase !== undefined || !group.stored.backoff || awaited;
  if (lost > 0 && isNews && !activeBackoff(context, group)) {
    const message = `no node joined within ${formatDuration(group.options.provisionMs)}`;
    const timeout: LaunchFailure = { kind: "other", code: "timeout", message };
    failScaleUp(context, group, lost, failed[0]?.failure ?? (unfilled > 0 ? shortfallFailure : undefined) ?? timeout);
  }
  const busy = overdue.filter((instance) => mayBeRunningPods(context, instance));
  for (const { id, likelyNodeName } of busy) {
    const message = `Machine ${id} of ${group.id} has no node by its provider id, and is kept because node ${likelyNodeName}, which runs pods, has none`;
    context.warn("NodeLacksProviderId", `${message}. Check the cloud controller manager.`);
  }
  return { failed, overdue: overdue.filter((instance) => !busy.includes(instance)), unfilled };
}

/** A node gets its provider id from a cloud controller. While that is down, a busy machine looks unregistered. */
const mayBeRunningPods = ({ cluster }: PlanContext, { likelyNodeName: name = "" }: Instance): boolean =>
  cluster.get("nodes", name)?.providerId === "" && cluster.loadOf(name).workloadCount > 0;

/** Gives back what will never be a node, but not below the minimum unless the user forces it. */
export function removeFailedLaunches(
  context: PlanContext,
  group: NodeGroupState,
  { failed, overdue, unfilled }: FailedLaunches,
): void {
  const refused = group.stored.cleanupRefused;
  if (refused && failed.length + overdue.length + unfilled > 0 && context.nowMs < refused.untilMs) {
    const message = `Group ${group.id} keeps a machine that will never be a node, as the cloud refuses to take it back`;
    context.warn("FailedMachineKept", `${message}: ${refused.message}`, group.id);
    return;
  }
  if (!canWrite(group)) return;
  const { forceDeleteFailed, forceDeleteUnregistered } = context.settings.health;
  const from = group.target;
  const aboveMin = Math.max(0, from - group.reading.min);

  for (const [why, lost, forced] of [
    ["failed", failed, forceDeleteFailed],
    ["unregistered", overdue, forceDeleteUnregistered],
  ] as const) {
    const instances = lost
      .filter(({ removalHold }) => removalHold === undefined)
      .slice(0, forced ? from : aboveMin)
      .map(({ id }) => id);
    if (instances.length === 0 || group.reading.removalHold !== undefined) continue;
    sendWrite(context, group, { kind: "remove", group: group.id, from, why, instances, nodes: [] });
    return;
  }
  const to = from - Math.min(unfilled, aboveMin);
  if (to < from) sendWrite(context, group, { kind: "trim", group: group.id, from, to });
}
