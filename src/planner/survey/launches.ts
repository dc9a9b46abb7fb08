/** Machines that were asked for and have no node: which are still expected, and which have failed. */

import { awaitsNodeOf } from "../../model/command.ts";
import { formatDuration } from "../../model/duration.ts";
import type { Instance, LaunchFailure } from "../../model/group.ts";
import { activeBackoff, failScaleUp } from "../backoff.ts";
import type { Draft } from "../draft.ts";
import { canWrite, sendWrite } from "../writes.ts";
import { machinesOf, type Pool } from "./fleet.ts";

export interface Losses {
  readonly failed: readonly Instance[];
  readonly overdue: readonly Instance[];
  /** The part of the target that has no machine and will get none. */
  readonly unfilled: number;
}

export const instanceKey = (pool: Pool, instance: Instance): string => `${pool.id}/${instance.id}`;

/** Whether the group as a whole has made no headway for too long. It catches machines that keep being replaced. */
function hasStalled(draft: Draft, pool: Pool, count: number): boolean {
  const { memory } = pool;
  if (count === 0) {
    memory.missing = undefined;
    return false;
  }
  if (memory.missing?.count !== count) memory.missing = { count, sinceMs: draft.nowMs };
  return !draft.isBefore(memory.missing.sinceMs + pool.options.provisionMs);
}

function isOverdue(draft: Draft, pool: Pool, instance: Instance): boolean {
  const key = instanceKey(pool, instance);
  const sinceMs = draft.memory.unregisteredSinceMs.get(key) ?? draft.nowMs;
  draft.memory.unregisteredSinceMs.set(key, sinceMs);
  return !draft.isBefore(sinceMs + pool.options.provisionMs);
}

/** Sets how many nodes the pool still expects, and backs it off when some will not come. */
export function reviewLaunches(draft: Draft, pool: Pool): Losses {
  const { group, unregistered } = pool;
  const machines = machinesOf(pool);
  const shortfall = Math.max(0, pool.target - machines);
  const missing = Math.max(0, pool.target - (machines - unregistered.length));
  const stalled = hasStalled(draft, pool, missing);

  const failed = unregistered.filter(({ failure }) => failure);
  const overdue = unregistered.filter(
    (instance) => !instance.failure && (isOverdue(draft, pool, instance) || (stalled && instance.state === "creating")),
  );
  // While an increase has yet to show, the failure that the reading tells of is an earlier one.
  const shortfallFailure = pool.target === group.target ? group.shortfallFailure : undefined;
  const unfilled = shortfallFailure || stalled ? shortfall : 0;
  const lost = failed.length + overdue.length + unfilled;
  pool.expected = Math.max(0, missing - lost);
  pool.longUnregistered = overdue.length;

  // A loss that cannot be dropped, at the group's minimum say, must not close the group for ever.
  const awaited = awaitsNodeOf(draft.memory.commands, pool.id);
  const isNews =
    pool.memory.requestedMs !== undefined || pool.memory.purchase !== undefined || !pool.memory.backoff || awaited;
  if (lost > 0 && isNews && !activeBackoff(draft, pool)) {
    const message = `no node joined within ${formatDuration(pool.options.provisionMs)}`;
    const timeout: LaunchFailure = { kind: "other", code: "timeout", message };
    failScaleUp(draft, pool, lost, failed[0]?.failure ?? (unfilled > 0 ? shortfallFailure : undefined) ?? timeout);
  }
  return { failed, overdue: overdue.filter((instance) => !mayBeRunningPods(draft, pool, instance)), unfilled };
}

/** A node gets its provider id from a cloud controller. While that is down, a busy machine looks unregistered. */
function mayBeRunningPods(draft: Draft, pool: Pool, { id, likelyNodeName = "" }: Instance): boolean {
  const node = draft.cluster.get("nodes", likelyNodeName);
  if (node?.providerId !== "" || draft.cluster.loadOf(node.key).workloadCount === 0) return false;
  const message = `Machine ${id} of ${pool.id} has no node by its provider id, and is kept because node ${node.key}, which runs pods, has none`;
  draft.warn("NodeLacksProviderId", `${message}. Check the cloud controller manager.`);
  return true;
}

/** Gives back what will never be a node, but not below the minimum unless the user forces it. */
export function dropLosses(draft: Draft, pool: Pool, { failed, overdue, unfilled }: Losses): void {
  const refused = pool.memory.cleanupRefused;
  if (refused && failed.length + overdue.length + unfilled > 0 && draft.isBefore(refused.untilMs)) {
    const message = `Group ${pool.id} keeps a machine that will never be a node, as the cloud refuses to take it back`;
    draft.warn("FailedMachineKept", `${message}: ${refused.message}`, pool.id);
    return;
  }
  if (!canWrite(pool)) return;
  const { forceDeleteFailed, forceDeleteUnregistered } = draft.settings.health;
  const [group, from] = [pool.id, pool.target];
  const aboveMin = Math.max(0, from - pool.group.min);

  for (const [why, lost, forced] of [
    ["failed", failed, forceDeleteFailed],
    ["unregistered", overdue, forceDeleteUnregistered],
  ] as const) {
    const instances = lost.slice(0, forced ? from : aboveMin).map(({ id }) => id);
    if (instances.length === 0 || pool.group.removalHold !== undefined) continue;
    sendWrite(draft, pool, { kind: "remove", group, from, why, instances, nodes: [] });
    return;
  }
  const to = from - Math.min(unfilled, aboveMin);
  if (to < from) sendWrite(draft, pool, { kind: "trim", group, from, to });
}
