/**
 * Backs off a workload that is evicted again and again to no end, whatever the cause. An eviction is a repeat when
 * the pod is the replacement of an evicted pod, and either the drained node stayed or the replacement needed a new node.
 */
import type { Cluster } from "../../model/cluster.ts";
import { doubledMs, formatDuration, HOUR_MS, MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import { type Pod, podPath } from "../../model/pod.ts";
import type { Settings } from "../../model/settings.ts";
import type { Eviction } from "../../model/stored-state.ts";
import { DELETION_TAINT, hasTaint } from "../../model/taints.ts";
import { ownerResourceOf } from "../../model/workloads.ts";
import { type PlanContext, retain, type StoredContext } from "../context.ts";

const TOLERATED_REPEATS = 1;
const LONGEST_BACKOFF_MS = 24 * HOUR_MS;
/** How far a replacement's creation time may be off: a share of the unneeded time, within bounds. */
const SLACK = { share: 1 / 40, leastMs: 2 * SECOND_MS, mostMs: 15 * SECOND_MS };
/** A ReplicaSet's pod that comes later than this share of the unneeded time is taken for new demand. */
const REPLICA_SET_SHARE = 3 / 40;
/** These bound the stored state. */
const MOST = { workloads: 300, nodesEach: 4 };

/** A pod without an owner may still be made anew under its name. */
export const workloadOf = (pod: Pod): string =>
  pod.traits.owner ? `${pod.traits.owner.kind} ${pod.shape.namespace}/${pod.traits.owner.name}` : `Pod ${podPath(pod)}`;

/** Three times what it takes to buy a node and find it unneeded: an hour by default. */
const firstBackoffMs = ({ groupDefaults, scaleDown }: Settings): number =>
  Math.max(MINUTE_MS, 3 * (groupDefaults.unneededMs + scaleDown.delayAfterAddMs));

function replaces(pod: Pod, earlier: Eviction, { groupDefaults }: Settings): boolean {
  const slackMs = Math.min(SLACK.mostMs, Math.max(SLACK.leastMs, SLACK.share * groupDefaults.unneededMs));
  // A ReplicaSet does not wait for the evicted pod to stop, though a ResourceQuota may make it.
  const isPrompt = ownerResourceOf(pod.traits.owner) === "replicasets";
  const longestMs = isPrompt ? Math.max(slackMs, REPLICA_SET_SHARE * groupDefaults.unneededMs) : Infinity;
  const windowMs = Math.min(pod.traits.graceSeconds * SECOND_MS + slackMs, longestMs);
  return pod.createdMs >= earlier.atMs - slackMs && pod.createdMs <= earlier.atMs + windowMs;
}

function savedNothing(cluster: Cluster, earlier: Eviction, replacement: Pod): boolean {
  const drained = cluster.get("nodes", earlier.node);
  const hasStayed = replacement.nodeName === earlier.node || (drained && !hasTaint(drained.taints, DELETION_TAINT));
  const joinedMs = cluster.get("nodes", replacement.nodeName ?? "")?.createdMs ?? -Infinity;
  return hasStayed || joinedMs > earlier.atMs - SECOND_MS;
}

export function recordEviction({ cluster, stored, settings, nowMs }: StoredContext, pod: Pod): void {
  const [workload, node] = [workloadOf(pod), pod.nodeName ?? ""];
  const startedMs = stored.removals.get(node)?.startedMs ?? nowMs;
  const known = stored.evictions.get(workload) ?? [];
  const replaced = known.filter((earlier) => earlier.atMs < startedMs && replaces(pod, earlier, settings));
  const futile = replaced.filter((earlier) => savedNothing(cluster, earlier, pod));
  const sameDrain = known.filter((earlier) => earlier.node === node && earlier.atMs >= startedMs);
  const repeats = Math.max(0, ...futile.map((each) => each.repeats + 1), ...sameDrain.map((each) => each.repeats));
  const excess = repeats - TOLERATED_REPEATS;
  const backoffMs = excess > 0 ? doubledMs(firstBackoffMs(settings), excess - 1, LONGEST_BACKOFF_MS) : 0;
  // A useful eviction starts no back-off, but keeps the count: a loop may have one useful eviction in each round.
  const count = Math.max(repeats, ...replaced.map((each) => each.repeats));
  const latest = { node, atMs: nowMs, repeats: count, untilMs: nowMs + backoffMs };
  // The latest is always kept, since the next repeat follows from it.
  const kept = [latest, ...known.filter((earlier) => earlier.node !== node).sort((a, b) => b.repeats - a.repeats)];

  const { evictions } = stored;
  evictions.delete(workload);
  evictions.set(workload, kept.slice(0, MOST.nodesEach));
  // The first in the map is the one that was evicted longest ago.
  const oldest =
    evictions.size > MOST.workloads && [...evictions].find(([, all]) => all.every((each) => each.repeats === 0));
  if (oldest) evictions.delete(oldest[0]);
}

/** When each backed-off workload may be evicted again. It warns of those, and forgets old evictions. */
export function reviewEvictions(context: PlanContext): Map<string, number> {
  const { stored, settings, nowMs } = context;
  const keepMs = Math.max(HOUR_MS, firstBackoffMs(settings));
  const backedOff = new Map<string, number>();
  for (const [workload, all] of stored.evictions) {
    const recent = all.filter(({ untilMs }) => nowMs < untilMs + keepMs);
    if (recent.length < all.length) stored.evictions.set(workload, recent);
    const worst = recent.find(({ repeats, untilMs }) => repeats > TOLERATED_REPEATS && context.nowMs < untilMs);
    if (!worst) continue;
    backedOff.set(workload, worst.untilMs);
    context.warn(
      "EvictedRepeatedly",
      `${workload} was evicted ${worst.repeats + 1} times to no end, last from ${worst.node}, and each time its node stayed or its pod needed a new one. It is left alone for ${formatDuration(worst.untilMs - worst.atMs)}. Look for what its new pods get that the old ones lack, as from an admission webhook or another scheduler.`,
      workload,
    );
  }
  retain(stored.evictions, (_, recent) => recent.length > 0);
  return backedOff;
}
