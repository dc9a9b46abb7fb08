/** Pods that fit a node by Bellows's rules while their scheduler, through an extender say, keeps refusing it. */
import { MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import type { Dispute } from "../../model/memory.ts";
import { type Pod, type PodShape, podPath } from "../../model/pod.ts";
import type { PodReason } from "../../model/reasons.ts";
import { obtain } from "../../scheduling/memo.ts";
import type { Host } from "../../scheduling/placement.ts";
import { LONGEST_RETEST_MS, retestMs } from "../backoff.ts";
import type { Draft } from "../draft.ts";
import type { Stage } from "../stage.ts";
import { type Fleet, upcomingOf } from "../survey/fleet.ts";
import type { Seats } from "./seating.ts";

const PATIENCE_MS = 2 * MINUTE_MS;
/** A controller replaces a pending pod within this time, and the dispute then goes on. */
const REPLACEMENT_MS = MINUTE_MS;
const SCHEDULING_MS = 30 * SECOND_MS;
const FIRST_RETEST_MS = 30 * MINUTE_MS;

const disputeOf = ({ memory }: Draft, { shape }: Pod): Dispute | undefined => memory.disputes.get(shape.id);

const hasLasted = (draft: Draft, dispute: Dispute): boolean => !draft.isBefore(dispute.sinceMs + PATIENCE_MS);

/** The reason to give for a pod that seems to fit `node`, once the dispute has lasted long enough to be believed. */
export function disagreementOver(draft: Draft, pod: Pod, node: string): PodReason | undefined {
  const dispute = disputeOf(draft, pod);
  if (!dispute || !hasLasted(draft, dispute)) return undefined;
  return { kind: "scheduler-disagrees", node, sinceMs: dispute.sinceMs, scheduler: pod.shape.schedulerName };
}

/** One node is bought, for the pod that has waited longest, to see whether the scheduler takes a new one. */
export function needsTrial(draft: Draft, pod: Pod): boolean {
  const dispute = disputeOf(draft, pod);
  if (dispute?.witness !== pod.key || !hasLasted(draft, dispute)) return false;
  return !dispute.trial || draft.nowMs >= dispute.trial.atMs + LONGEST_RETEST_MS;
}

/** Set for a pod whose scheduler has refused a new node too. For a while it gets no node, and holds none. */
export function refusalOf(draft: Draft, pod: Pod): PodReason | undefined {
  const { trial, node = "" } = disputeOf(draft, pod) ?? {};
  if (!trial?.failed || !draft.isBefore(trial.atMs + retestMs(FIRST_RETEST_MS, trial.count))) return undefined;
  return disagreementOver(draft, pod, node);
}

/** Ends the disputes that the scheduler has settled by binding such a pod, and follows the rest from pod to pod. */
export function reviewDisputes(draft: Draft, { pools }: Fleet): void {
  const { cluster, memory, nowMs } = draft;
  if (memory.disputes.size === 0) return;
  const oldest = new Map<string, Pod>();
  for (const pod of cluster.unboundPods) {
    if (pod.deletionMs !== undefined || !memory.disputes.has(pod.shape.id)) continue;
    if (pod.createdMs < obtain(oldest, pod.shape.id, () => pod).createdMs) oldest.set(pod.shape.id, pod);
  }
  const arrivals = [...memory.arrivals];
  const hasLanded =
    pools.every((pool) => upcomingOf(pool) === 0) &&
    !draft.isBefore(Math.max(0, ...arrivals.map(([, { sinceMs }]) => sinceMs)) + SCHEDULING_MS);

  for (const [shape, dispute] of memory.disputes) {
    const { trial, goneMs = nowMs } = dispute;
    const witness = cluster.get("pods", dispute.witness);
    const isTakenBy = ([node, { sinceMs }]: (typeof arrivals)[number]): boolean =>
      sinceMs > (trial?.atMs ?? Infinity) && [...cluster.loadOf(node).pods].some((pod) => pod.shape.id === shape);
    const next = witness?.deletionMs === undefined && witness ? witness : oldest.get(shape);
    const isOver = !next && !draft.isBefore(goneMs + (trial ? draft.settings.grow.backoff.resetMs : REPLACEMENT_MS));
    if (witness?.nodeName !== undefined || arrivals.some(isTakenBy) || isOver) {
      memory.disputes.delete(shape);
      continue;
    }
    memory.disputes.set(shape, {
      ...dispute,
      witness: next?.key ?? dispute.witness,
      sinceMs: nowMs - goneMs > REPLACEMENT_MS ? nowMs : dispute.sinceMs,
      goneMs: next ? undefined : goneMs,
      trial: trial && { ...trial, failed: trial.failed || hasLanded },
    });
    if (!next || !hasLasted(draft, dispute)) continue;
    const outcome = trial?.failed ? " It refused a new node too, so no more are bought for such pods for now." : "";
    const message = `Scheduler ${next.shape.schedulerName} refuses pod ${podPath(next)}, which fits by the default rules.`;
    draft.warn("SchedulerDisagrees", message + outcome, `${shape} ${outcome}`);
  }
}

/** Its place may hold only once other pods have theirs on upcoming nodes. */
const waitsForOthers = (shape: PodShape): boolean =>
  shape.affinity.length > 0 || shape.spread.some(({ required }) => required);

/** Starts a dispute for each shape that is seated on existing nodes, and records the nodes that are bought to test one. */
export function noteDisputes(
  draft: Draft,
  stage: Stage,
  fleet: Fleet,
  seats: Seats,
  bought: ReadonlyMap<Host, unknown>,
): void {
  const {
    memory: { disputes },
    nowMs,
  } = draft;
  const byShape = new Map<string, [Pod, Host][]>();
  for (const [pod, host] of seats) {
    if (pod.scheduling === "unschedulable") obtain(byShape, pod.shape.id, () => []).push([pod, host]);
  }
  for (const [shape, dispute] of disputes) {
    if (!dispute.trial && dispute.goneMs === undefined && !byShape.has(shape)) disputes.delete(shape);
  }
  for (const [shape, seated] of byShape) {
    const known = disputes.get(shape);
    const [pod, host] = seated.find(([, { planned }]) => !planned) ?? [];
    const isTrial = seated.some(
      ([each, seat]) => bought.has(seat) && (known?.trial?.failed || needsTrial(draft, each)),
    );
    if (known && isTrial) {
      disputes.set(shape, { ...known, trial: { atMs: nowMs, count: (known.trial?.count ?? 0) + 1, failed: false } });
    } else if (known?.trial || (known && seated.some(([each]) => needsTrial(draft, each)))) {
      continue;
    } else if (
      !pod ||
      !host ||
      seated.some(([, seat]) => seat.planned) ||
      (stage.upcoming.size > 0 && waitsForOthers(stage.placement.shapes.of(pod)))
    ) {
      // A scheduler of gangs binds no pod until all have room.
      disputes.delete(shape);
    } else if (!known) {
      // A node that was bought for such pods and stands unused is the trial already.
      const unused = fleet.members.get(host.name)?.pool?.memory.unused;
      const isNew = unused?.shapes.includes(shape) && draft.memory.arrivals.has(host.name);
      const trial = unused && isNew ? { atMs: unused.lastMs, count: 1, failed: false } : undefined;
      disputes.set(shape, { witness: pod.key, sinceMs: nowMs, node: host.name, trial });
      draft.isBefore(nowMs + PATIENCE_MS);
    }
  }
}
