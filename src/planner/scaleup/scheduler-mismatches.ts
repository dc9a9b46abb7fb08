/** Pods that fit a node by Bellows's rules while their scheduler, through an extender say, keeps refusing it. */

import { MINUTE_MS } from "../../model/duration.ts";
import { type Pod, type PodShape, podPath } from "../../model/pod.ts";
import type { PodReason } from "../../model/reasons.ts";
import type { SchedulerMismatch } from "../../model/stored-state.ts";
import type { NodeInfo } from "../../scheduling/cluster-simulation.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import type { PlanContext } from "../context.ts";
import { LONGEST_RETEST_MS, retestMs } from "../state/backoff.ts";
import { type StateContext, upcomingOf } from "../state/cluster-state.ts";
import { runsShape } from "../state/usage.ts";
import type { AssumedPods, BoughtNodes, ScaleUpContext } from "./context.ts";
import { SCHEDULING_MS } from "./unused-nodes.ts";

const PATIENCE_MS = 2 * MINUTE_MS;
/** A controller replaces a pending pod within this time, and the mismatch then goes on. */
const REPLACEMENT_MS = MINUTE_MS;
const FIRST_RETEST_MS = 30 * MINUTE_MS;

const mismatchOf = ({ stored }: PlanContext, { shape }: Pod): SchedulerMismatch | undefined =>
  stored.schedulerMismatches.get(shape.id);

const retestAtMs = ({ atMs, count }: NonNullable<SchedulerMismatch["trial"]>): number =>
  atMs + retestMs(FIRST_RETEST_MS, count);

const hasLasted = (context: PlanContext, mismatch: SchedulerMismatch): boolean =>
  context.nowMs >= mismatch.sinceMs + PATIENCE_MS;

/** The reason to give for a pod that seems to fit `node`, once the mismatch has lasted long enough to be believed. */
export function disagreementOver(context: PlanContext, pod: Pod, node: string): PodReason | undefined {
  const mismatch = mismatchOf(context, pod);
  if (!mismatch || !hasLasted(context, mismatch)) return undefined;
  return { kind: "scheduler-disagrees", node, sinceMs: mismatch.sinceMs, scheduler: pod.shape.schedulerName };
}

/** One node is bought, for the pod that has waited longest, to see whether the scheduler takes a new one. */
export function needsTrial(context: PlanContext, pod: Pod): boolean {
  const mismatch = mismatchOf(context, pod);
  if (mismatch?.oldestPodUid !== pod.key || !hasLasted(context, mismatch)) return false;
  return !mismatch.trial || context.nowMs >= mismatch.trial.atMs + LONGEST_RETEST_MS;
}

/** Set for a pod whose scheduler has refused a new node too. For a while it gets no node, and holds none. */
export function refusalOf(context: PlanContext, pod: Pod): PodReason | undefined {
  const { trial, node = "" } = mismatchOf(context, pod) ?? {};
  if (!trial?.failed || context.nowMs >= retestAtMs(trial)) return undefined;
  return disagreementOver(context, pod, node);
}

/** Ends the mismatches that the scheduler has settled by binding such a pod, and follows the rest from pod to pod. */
export function reviewMismatches(context: StateContext): void {
  const { groups, cluster, stored, nowMs } = context;
  if (stored.schedulerMismatches.size === 0) return;
  const oldest = new Map<string, Pod>();
  for (const pod of cluster.unboundPods) {
    if (pod.deletionMs !== undefined || !stored.schedulerMismatches.has(pod.shape.id)) continue;
    if (pod.createdMs < getOrCreate(oldest, pod.shape.id, () => pod).createdMs) oldest.set(pod.shape.id, pod);
  }
  const startups = [...stored.startups];
  const hasLanded =
    groups.every((group) => upcomingOf(group) === 0) &&
    context.nowMs >= Math.max(0, ...startups.map(([, { sinceMs }]) => sinceMs)) + SCHEDULING_MS;
  // A busy cluster always awaits some node, so there a trial ends once its own node must have come.
  const longestTrialMs = Math.max(0, ...groups.map(({ options }) => options.provisionMs)) + SCHEDULING_MS;

  for (const [shape, mismatch] of stored.schedulerMismatches) {
    const { trial, goneMs = nowMs } = mismatch;
    const oldestPod = cluster.get("pods", mismatch.oldestPodUid);
    const usesNewNode = startups.some(
      ([node, { sinceMs }]) => sinceMs > (trial?.atMs ?? Infinity) && runsShape(context, node, [shape]),
    );
    const next = oldestPod?.deletionMs === undefined && oldestPod ? oldestPod : oldest.get(shape);
    const isOver =
      !next && context.nowMs >= goneMs + (trial ? context.settings.scaleUp.backoff.resetMs : REPLACEMENT_MS);
    if (oldestPod?.nodeName !== undefined || usesNewNode || isOver) {
      stored.schedulerMismatches.delete(shape);
      continue;
    }
    stored.schedulerMismatches.set(shape, {
      ...mismatch,
      oldestPodUid: next?.key ?? mismatch.oldestPodUid,
      sinceMs: nowMs - goneMs > REPLACEMENT_MS ? nowMs : mismatch.sinceMs,
      goneMs: next ? undefined : goneMs,
      trial: trial && { ...trial, failed: trial.failed || hasLanded || nowMs >= trial.atMs + longestTrialMs },
    });
    context.requeueAt(mismatch.sinceMs + PATIENCE_MS);
    if (!next || !hasLasted(context, mismatch)) continue;
    const outcome = trial?.failed
      ? " It refused a new node too, or none could be had, so none is bought for such pods for now."
      : "";
    const message = `Scheduler ${next.shape.schedulerName} refuses pod ${podPath(next)}, which fits by the default rules.`;
    context.warn("SchedulerDisagrees", message + outcome, `${shape} ${outcome}`);
  }
}

/** Its place may hold only once other pods have theirs on upcoming nodes. */
const waitsForOthers = (shape: PodShape): boolean =>
  shape.affinity.length > 0 || shape.spread.some(({ required }) => required);

/** What follows `known`, given the nodes on which the unschedulable pods of its shape are assumed. */
function nextMismatch(
  context: ScaleUpContext,
  known: SchedulerMismatch | undefined,
  pods: readonly [Pod, NodeInfo][],
  bought: BoughtNodes,
): SchedulerMismatch | undefined {
  const { projected, members, stored, nowMs } = context;
  const [pod, host] = pods.find(([, { planned }]) => !planned) ?? [];
  if (known) {
    const { trial } = known;
    const tried = (failed: boolean) => ({ ...known, trial: { atMs: nowMs, count: (trial?.count ?? 0) + 1, failed } });
    if (pods.some(([each, node]) => bought.has(node) && (trial?.failed || needsTrial(context, each))))
      return tried(false);
    // The wait is over, and the scheduler still refuses room that exists. That is as good as another trial.
    if (trial?.failed && pod && nowMs >= retestAtMs(trial) && !needsTrial(context, pod)) return tried(true);
    if (trial || pods.some(([each]) => needsTrial(context, each))) return known;
  }
  // A scheduler of gangs binds no pod until all have room.
  if (!pod || !host || pods.some(([, { planned }]) => planned)) return undefined;
  if (projected.upcoming.size > 0 && waitsForOthers(projected.simulation.shapes.of(pod))) return undefined;
  // A node that was bought for such pods and stands unused is the trial already.
  const unused = members.get(host.name)?.group?.stored.unused;
  const isTrial = unused?.shapes.includes(pod.shape.id) && stored.startups.has(host.name);
  const trial = unused && isTrial ? { atMs: unused.lastMs, count: 1, failed: false } : undefined;
  return known ?? { oldestPodUid: pod.key, sinceMs: nowMs, node: host.name, trial };
}

/** Starts a mismatch for each shape that is assumed on existing nodes, and records the nodes that are bought to test one. */
export function noteMismatches(context: ScaleUpContext, assumed: AssumedPods, bought: BoughtNodes): void {
  const { projected, nowMs } = context;
  const mismatches = context.stored.schedulerMismatches;
  const byShape = new Map<string, [Pod, NodeInfo][]>();
  for (const [pod, host] of assumed) {
    if (pod.scheduling === "unschedulable") getOrCreate(byShape, pod.shape.id, () => []).push([pod, host]);
  }
  for (const [shape, mismatch] of mismatches) {
    if (mismatch.trial || mismatch.goneMs !== undefined) continue;
    const oldest = context.cluster.get("pods", mismatch.oldestPodUid);
    const lacksTrial = oldest !== undefined && needsTrial(context, oldest) && !assumed.get(oldest)?.planned;
    const stillFits =
      byShape.has(shape) || (lacksTrial && projected.existing.some((host) => projected.simulation.fits(oldest, host)));
    if (!stillFits) mismatches.delete(shape);
    // Where no group can supply a node for the trial, the pods would hold the nodes that they seem to fit for ever.
    else if (lacksTrial && nowMs >= mismatch.sinceMs + FIRST_RETEST_MS)
      mismatches.set(shape, { ...mismatch, trial: { atMs: nowMs, count: 1, failed: true } });
  }
  for (const [shape, pods] of byShape) {
    const mismatch = nextMismatch(context, mismatches.get(shape), pods, bought);
    if (mismatch && !mismatches.has(shape)) context.requeueAt(nowMs + PATIENCE_MS);
    if (mismatch) mismatches.set(shape, mismatch);
    else mismatches.delete(shape);
  }
}
