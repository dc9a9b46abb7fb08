/** Pods that fit a node by Bellows's rules while the scheduler, through an extender say, keeps refusing it. */
import { MINUTE_MS } from "../../model/duration.ts";
import type { Dispute } from "../../model/memory.ts";
import type { Pod } from "../../model/pod.ts";
import { obtain } from "../../scheduling/memo.ts";
import { type Draft, retain } from "../draft.ts";
import type { Stage } from "../stage.ts";
import type { Seats } from "./seating.ts";

const PATIENCE_MS = 2 * MINUTE_MS;

/** The dispute over such pods, once it has lasted long enough to be believed. */
export function ripeDispute(draft: Draft, { shape }: Pod): Dispute | undefined {
  const dispute = draft.memory.disputes.get(shape.id);
  return dispute && !draft.isBefore(dispute.sinceMs + PATIENCE_MS) ? dispute : undefined;
}

/** One node is bought, for the pod that has waited longest, to see whether the scheduler takes a new one. */
export function needsProbe(draft: Draft, pod: Pod): boolean {
  const dispute = ripeDispute(draft, pod);
  return dispute?.witness === pod.key && dispute.probedAt === undefined;
}

export function followDisputes(draft: Draft, stage: Stage, seats: Seats): void {
  const { disputes } = draft.memory;
  const byShape = new Map<string, { onExisting: Pod[]; onUpcoming: Pod[] }>();
  for (const [pod, host] of seats) {
    if (pod.scheduling !== "unschedulable") continue;
    const pods = obtain(byShape, pod.shape.id, () => ({ onExisting: [], onUpcoming: [] }));
    if (!host.planned) pods.onExisting.push(pod);
    else if (stage.upcoming.has(host)) pods.onUpcoming.push(pod);
  }
  // A probe that failed must be remembered while its pod waits, wherever that seems to fit for the moment.
  const stillWaits = ({ witness }: Dispute): boolean => {
    const pod = draft.cluster.get("pods", witness);
    return pod !== undefined && pod.nodeName === undefined;
  };
  retain(disputes, (shape, dispute) => stillWaits(dispute) && (byShape.has(shape) || dispute.probedAt !== undefined));

  for (const [shape, { onExisting, onUpcoming }] of byShape) {
    const known = disputes.get(shape);
    const count = onExisting.length + onUpcoming.length;
    const oldest = onExisting[0];
    if (known?.probedAt !== undefined) {
      // Other such pods have got a node since, so new nodes do help.
      if (count < known.probedAt) disputes.set(shape, { ...known, probedAt: undefined });
    } else if (known && onUpcoming.some((pod) => needsProbe(draft, pod))) {
      disputes.set(shape, { ...known, probedAt: count });
    } else if (!oldest || (stage.upcoming.size > 0 && waitsForOthers(oldest))) {
      disputes.delete(shape);
    } else if (!known) {
      disputes.set(shape, { witness: oldest.key, sinceMs: draft.nowMs });
      draft.isBefore(draft.nowMs + PATIENCE_MS);
    }
  }
}

/** Its place may hold only once other pods have theirs on upcoming nodes. */
const waitsForOthers = ({ shape }: Pod): boolean =>
  shape.affinity.length > 0 || shape.spread.some(({ required }) => required);
