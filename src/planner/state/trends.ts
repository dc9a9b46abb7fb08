/**
 * How much demand has lately come and gone. It is read from the sum of the requests, which moving a pod leaves as it
 * is, so Bellows's own evictions make no trend.
 */
import type { NodeTemplate } from "../../model/group.ts";
import { belongsToNode, type Pod } from "../../model/pod.ts";
import { gpuCountOf } from "../../model/resources.ts";
import type { DemandRecord, Eviction } from "../../model/stored-state.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { type PlanContext, retain } from "../context.ts";
import type { NodeGroupState, StateContext } from "./cluster-state.ts";
import { estimatePerHour } from "./price.ts";
import { usageOf } from "./usage.ts";

/** Demand is sampled once in an unneeded time, and a change counts for this many. */
const PERIODS = 12;
/** A pool has a trend when its changes come to this share of all that its pods request. */
const LEAST_SHARE = 0.02;

export const recentSinceMs = ({ nowMs, settings }: PlanContext): number =>
  nowMs - PERIODS * settings.groupDefaults.unneededMs;

/** Names the nodes that stand in for each other: those with the same taints, and either all with GPUs or none. */
export const poolOf = ({ taints, allocatable }: NodeTemplate): string =>
  [gpuCountOf(allocatable) > 0 ? "gpu" : "cpu", ...taints.map(({ key, value }) => `${key}=${value}`).sort()].join();

export interface Trend {
  readonly groups: readonly NodeGroupState[];
  /** The recent changes of demand, up and down alike, at the estimated prices. */
  readonly perHour: number;
}

const nodesOf = (groups: readonly NodeGroupState[]): string[] =>
  groups.flatMap(({ members }) => members.map(({ node }) => node.key));

/** Rounded, since the order in which amounts are summed must change no plan. */
const sum = (amounts: readonly number[]): number => Number(amounts.reduce((total, each) => total + each, 0).toFixed(4));

/** During a drain, a pod and its replacement are both there, or neither is. A StatefulSet's comes only afterwards. */
function isMovingPods({ stored, settings, nowMs }: PlanContext): boolean {
  const isRecent = ({ atMs }: Eviction): boolean => Math.abs(nowMs - atMs) < settings.groupDefaults.unneededMs / 2;
  return (
    [...stored.removals.values()].some(({ phase, empty }) => !empty && phase !== "drained") ||
    [...stored.evictions].some(([workload, all]) => workload.startsWith("StatefulSet ") && all.some(isRecent))
  );
}

function sampled(
  context: StateContext,
  groups: readonly NodeGroupState[],
  before: DemandRecord | undefined,
): DemandRecord {
  const { nowMs, settings } = context;
  const sinceMs = recentSinceMs(context);
  const changes = before?.changes.filter(({ atMs }) => atMs > sinceMs && atMs <= nowMs) ?? [];
  const lastMs = changes.at(-1)?.atMs ?? -Infinity;
  const isDue = nowMs >= lastMs + settings.groupDefaults.unneededMs && !isMovingPods(context);
  if (before && !isDue) return { perHour: before.perHour, changes };
  const perHour = sum(nodesOf(groups).map((name) => estimatePerHour(usageOf(context, name).workload)));
  const change = sum([Math.abs(perHour - (before?.perHour ?? perHour))]);
  return { perHour, changes: change > 0 ? [...changes, { atMs: nowMs, perHour: change }] : changes };
}

/** The running pods that came lately, which show what the next will be like. */
export function recentPodsOf(context: StateContext, { groups }: Trend): Pod[] {
  const sinceMs = recentSinceMs(context);
  const isRecent = (pod: Pod): boolean =>
    pod.createdMs > sinceMs && !belongsToNode(pod) && pod.shape.priority >= context.settings.expendablePriority;
  return nodesOf(groups).flatMap((name) =>
    usageOf(context, name).newestMs > sinceMs ? [...context.cluster.loadOf(name).pods].filter(isRecent) : [],
  );
}

/** Samples the demand of each pool, and returns the trends of those that have one. */
export function reviewTrends(context: StateContext): Map<string, Trend> {
  const { demand } = context.stored;
  const pools = new Map<string, NodeGroupState[]>();
  for (const group of context.groups)
    if (group.template) getOrCreate(pools, poolOf(group.template), () => []).push(group);
  retain(demand, (pool) => pools.has(pool));
  const trends = new Map<string, Trend>();
  for (const [pool, groups] of pools) {
    const record = sampled(context, groups, demand.get(pool));
    demand.set(pool, record);
    // The largest change is left out, since one burst is no trend.
    const perHour = sum(
      record.changes
        .map((change) => change.perHour)
        .sort((a, b) => b - a)
        .slice(1),
    );
    if (perHour > LEAST_SHARE * record.perHour) trends.set(pool, { groups, perHour });
  }
  return trends;
}
