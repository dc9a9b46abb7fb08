import { SECOND_MS } from "../model/duration.ts";
import { labelOf } from "../model/labels.ts";
import { CORDONED_BEFORE_ANNOTATION, type Node, type NodeEdit } from "../model/node.ts";
import { CANDIDATE_TAINT, DELETION_TAINT, hasTaint } from "../model/taints.ts";

const unixSeconds = (ms: number): string => String(Math.floor(ms / SECOND_MS));

export function markForDeletion(node: Node, cordon: boolean, nowMs: number): NodeEdit | undefined {
  if (hasTaint(node.taints, DELETION_TAINT)) return undefined;
  return {
    addTaints: [{ key: DELETION_TAINT, value: unixSeconds(nowMs), effect: "NoSchedule" }],
    annotations: { [CORDONED_BEFORE_ANNOTATION]: node.unschedulable ? "true" : null },
    ...(cordon && { unschedulable: true }),
  };
}

/** An operator's own cordon stays. */
export function unmarkForDeletion(node: Node, cordon: boolean): NodeEdit | undefined {
  if (!hasTaint(node.taints, DELETION_TAINT)) return undefined;
  const cordonIsOurs = cordon && labelOf(node.annotations, CORDONED_BEFORE_ANNOTATION) === undefined;
  return {
    removeTaints: [DELETION_TAINT],
    annotations: { [CORDONED_BEFORE_ANNOTATION]: null },
    ...(cordonIsOurs && { unschedulable: false }),
  };
}

export function markCandidate(node: Node, sinceMs: number | undefined): NodeEdit | undefined {
  if (hasTaint(node.taints, CANDIDATE_TAINT) === (sinceMs !== undefined)) return undefined;
  if (sinceMs === undefined) return { removeTaints: [CANDIDATE_TAINT] };
  return { addTaints: [{ key: CANDIDATE_TAINT, value: unixSeconds(sinceMs), effect: "PreferNoSchedule" }] };
}
