/** A plan in the terms of Cluster Autoscaler's status, without the times. */

import type { GroupStatus, NodeCounts, Plan } from "../../model/plan.ts";
import { isUnneeded } from "../findings.ts";
import { truncate } from "../wording/phrases.ts";
import type { Mapping } from "./yaml.ts";

export type Condition = Mapping & { readonly status: string };
export type Conditions = Readonly<Record<"health" | "scaleUp" | "scaleDown", Condition>>;

export interface Summary {
  readonly clusterWide: Conditions;
  readonly groups: readonly { readonly name: string; readonly conditions: Conditions }[];
}

const LONGEST_ERROR_BYTES = 500;

function health(healthy: boolean, counts: NodeCounts): Condition {
  const { ready, unready, starting, suspended, deleting, resourceUnready, unregistered, longUnregistered } = counts;
  const registered = {
    total: ready + unready + starting + suspended + deleting,
    ready,
    notStarted: starting,
    suspended,
    beingDeleted: deleting || undefined,
    unready: { total: unready, resourceUnready },
  };
  return { status: healthy ? "Healthy" : "Unhealthy", nodeCounts: { registered, unregistered, longUnregistered } };
}

const scaleDown = (candidates: number | undefined): Condition =>
  candidates ? { status: "CandidatesPresent", candidates } : { status: "NoCandidates" };

function scaleUp({ group, healthy, backoff }: GroupStatus, growing: boolean): Condition {
  const failure = group.error ? { code: "cloudProviderError", message: group.error } : backoff?.failure;
  const backoffInfo = {
    errorCode: failure?.code,
    errorMessage: failure && truncate(failure.message, LONGEST_ERROR_BYTES, "<truncated>"),
  };
  if (growing) return { status: "InProgress", backoffInfo };
  if (!healthy || group.error) return { status: "Unhealthy", backoffInfo };
  return { status: backoff ? "Backoff" : "NoActivity", backoffInfo };
}

export function summarize(plan: Plan): Summary {
  const candidates = new Map<string | undefined, number>();
  let allCandidates = 0;
  for (const { group, reason } of plan.nodes.values()) {
    if (!isUnneeded(reason)) continue;
    candidates.set(group, (candidates.get(group) ?? 0) + 1);
    allCandidates++;
  }
  const growing = new Set([
    ...plan.actions.flatMap((action) => (action.kind === "grow" ? [action.group] : [])),
    ...plan.groups.filter((status) => status.upcoming > 0).map((status) => status.group.id),
  ]);
  const groups = plan.groups.map((status) => {
    const { id, target, min, max, error } = status.group;
    const sizes = { cloudProviderTarget: target, minSize: min, maxSize: max };
    const conditions = {
      health: { ...health(status.healthy && !error, status.counts), ...sizes },
      scaleUp: scaleUp(status, growing.has(id)),
      scaleDown: scaleDown(candidates.get(id)),
    };
    return { name: id, conditions };
  });
  const clusterWide = {
    health: health(plan.healthy, plan.counts),
    scaleUp: { status: growing.size > 0 ? "InProgress" : "NoActivity" },
    scaleDown: scaleDown(allCandidates),
  };
  return { clusterWide, groups };
}
