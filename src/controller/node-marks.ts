import { SECOND_MS } from "../model/duration.ts";
import { labelOf } from "../model/labels.ts";
import {
  CORDONED_ANNOTATION,
  CORDONED_BEFORE_ANNOTATION,
  hasOurLoadBalancerLabel,
  isMarkedForDeletion,
  NO_LOAD_BALANCER_LABEL,
  NO_LOAD_BALANCER_VALUE,
  type Node,
  type NodeEdit,
} from "../model/node.ts";
import type { Action } from "../model/plan.ts";
import { CANDIDATE_TAINT, DELETION_TAINT, hasTaint } from "../model/taints.ts";

export type NodeAction = Extract<Action, { kind: "drain" | "fence" | "release" | "mark-candidate" }>;

export const unixSeconds = (ms: number): string => String(Math.floor(ms / SECOND_MS));

export function markForDeletion(node: Node, cordon: boolean, nowMs: number): NodeEdit | undefined {
  if (hasTaint(node.taints, DELETION_TAINT)) return undefined;
  const cordonedBefore = node.unschedulable && labelOf(node.annotations, CORDONED_ANNOTATION) === undefined;
  return {
    addTaints: [{ key: DELETION_TAINT, value: unixSeconds(nowMs), effect: "NoSchedule" }],
    annotations: {
      [CORDONED_BEFORE_ANNOTATION]: cordonedBefore ? "true" : null,
      ...(cordon && !cordonedBefore && { [CORDONED_ANNOTATION]: "true" }),
    },
    ...(cordon && { unschedulable: true }),
  };
}

/** A label that someone else has set keeps its value, and so is never lifted. */
export function excludeFromLoadBalancers(node: Node): NodeEdit | undefined {
  if (labelOf(node.labels, NO_LOAD_BALANCER_LABEL) !== undefined) return undefined;
  return { labels: { [NO_LOAD_BALANCER_LABEL]: NO_LOAD_BALANCER_VALUE } };
}

/** An operator's own cordon stays. Cluster Autoscaler sets no annotation, so its cordon is known only by the flag. */
export function unmarkForDeletion(node: Node, cordon: boolean): NodeEdit | undefined {
  if (!isMarkedForDeletion(node)) return undefined;
  const has = (annotation: string): boolean => labelOf(node.annotations, annotation) !== undefined;
  const cordonIsOurs = has(CORDONED_ANNOTATION) || (cordon && !has(CORDONED_BEFORE_ANNOTATION));
  return {
    removeTaints: [DELETION_TAINT],
    annotations: { [CORDONED_BEFORE_ANNOTATION]: null, [CORDONED_ANNOTATION]: null },
    ...(hasOurLoadBalancerLabel(node) && { labels: { [NO_LOAD_BALANCER_LABEL]: null } }),
    ...(cordonIsOurs && { unschedulable: false }),
  };
}

export function markCandidate(node: Node, sinceMs: number | undefined): NodeEdit | undefined {
  if (hasTaint(node.taints, CANDIDATE_TAINT) === (sinceMs !== undefined)) return undefined;
  if (sinceMs === undefined) return { removeTaints: [CANDIDATE_TAINT] };
  return { addTaints: [{ key: CANDIDATE_TAINT, value: unixSeconds(sinceMs), effect: "PreferNoSchedule" }] };
}

/** What the action changes on the Node itself, unless that is so already. */
export function editFor(action: NodeAction, node: Node, cordon: boolean, nowMs: number): NodeEdit | undefined {
  switch (action.kind) {
    case "drain":
    case "fence":
      return markForDeletion(node, cordon, nowMs);
    case "release":
      return unmarkForDeletion(node, cordon);
    case "mark-candidate":
      return markCandidate(node, action.sinceMs);
  }
}
