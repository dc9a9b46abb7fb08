/** A learned fact must not strand pods for good, so one node is bought to see whether it still holds. */

import { HOUR_MS, MINUTE_MS } from "../../model/duration.ts";
import type { NodeTemplate } from "../../model/group.ts";
import type { Pod } from "../../model/pod.ts";
import { taintFact } from "../../model/prediction.ts";
import { groupByConstraints } from "../../scheduling/classes.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { retestMs } from "../state/backoff.ts";
import { type NodeGroupState, upcomingOf } from "../state/cluster-state.ts";
import { alternativesOf } from "../state/prediction/doubts.ts";
import { canGrow } from "../state/writes.ts";
import type { AssumedPods, ScaleUpContext } from "./context.ts";
import { type Demand, type PodEquivalenceGroup, samplesOf } from "./equivalence-groups.ts";
import { mispredictionOf } from "./mispredictions.ts";
import type { PlannedNodes } from "./planned-nodes.ts";

/** Of each kind of stranded pod, this many sizes are tried on each group. */
const MOST_SIZES = 8;
/** How long a pod waits on a fact that several old nodes agree on. */
const PATIENCE_MS = 2 * MINUTE_MS;
const FIRST_RETEST_MS = HOUR_MS;

/** The equivalence groups that no predicted node of the group takes and an alternative would, each with such a template. */
function strandedByBelief(context: ScaleUpContext, group: NodeGroupState, demand: Demand) {
  const { projected } = context;
  const fitting = (template: NodeTemplate): Demand =>
    projected.probe(
      group,
      (host) => [...rest].filter(({ sample }) => projected.simulation.fits(sample, host)),
      template,
    ) ?? [];
  const rest = new Set(demand.filter(({ sample }) => !mispredictionOf(group, sample)));
  for (const variant of group.variants) for (const alike of fitting(variant)) rest.delete(alike);

  const stranded = new Map<PodEquivalenceGroup, NodeTemplate>();
  for (const alternative of rest.size > 0 ? alternativesOf(context, group) : []) {
    for (const alike of fitting(alternative)) {
      stranded.set(alike, alternative);
      rest.delete(alike);
    }
  }
  return stranded;
}

/** Bounds the effort when thousands of different pods are stranded. The smallest are the likeliest to fit. */
function representativesOf(context: ScaleUpContext, demand: Demand): PodEquivalenceGroup[] {
  const constraintGroups = groupByConstraints(context.cluster, samplesOf(demand));
  const byConstraints = new Map<number | undefined, PodEquivalenceGroup[]>();
  demand.forEach((alike, i) => getOrCreate(byConstraints, constraintGroups[i], () => []).push(alike));
  return [...byConstraints.values()].flatMap((largestFirst) => largestFirst.slice(-MOST_SIZES));
}

/** The group was backed off after its latest trial. If no node came, nothing was tested, and the back-off paces the next. */
const hasTrialFailed = ({ stored: { trials, backoff } }: NodeGroupState): boolean =>
  (backoff?.failedMs ?? -Infinity) >= (trials?.lastMs ?? Infinity);

/** Each doubles the wait for the next. */
function completedTrials(group: NodeGroupState): number {
  const { trials, learned } = group.stored;
  if (!trials) return 0;
  const hasCome = (learned?.evidence?.newestMs ?? -Infinity) >= trials.lastMs;
  return hasTrialFailed(group) && !hasCome ? trials.count - 1 : trials.count;
}

/** When a node may next be bought to test the group's learned facts, for pods that wait since `waitingSinceMs`. */
function trialDueMs(group: NodeGroupState, waitingSinceMs: number): number {
  const { trials, learned: { evidence } = {} } = group.stored;
  const gapMs = retestMs(FIRST_RETEST_MS, trials?.count ?? 0);
  const afterTrialMs = trials && !hasTrialFailed(group) ? trials.lastMs + gapMs : -Infinity;
  const restsOnOneNode =
    group.samples.length < 2 &&
    group.template?.taints.some((taint) => evidence?.sources[taintFact(taint)] === "old-nodes");
  if (!evidence || restsOnOneNode) return afterTrialMs;
  const afterBirthMs = (evidence.bornMs ?? -Infinity) + gapMs;
  return Math.max(afterTrialMs, afterBirthMs, Math.max(waitingSinceMs, evidence.sinceMs) + PATIENCE_MS);
}

export interface Trials {
  /** The pod for which each trial node is bought. */
  readonly assumed: AssumedPods;
  /** The equivalence groups that wait to see what a group's new node is like. */
  readonly awaiting: ReadonlyMap<PodEquivalenceGroup, NodeGroupState>;
}

/** Adds at most one node of each group to the planned nodes, and for each equivalence group tries one group at a time. */
export function buyTrialNodes(context: ScaleUpContext, plannedNodes: PlannedNodes, unmet: Demand): Trials {
  const { projected, priorityOf } = context;
  const trials = { assumed: new Map() as AssumedPods, awaiting: new Map<PodEquivalenceGroup, NodeGroupState>() };
  if (unmet.length === 0 || context.expanders.question) return trials;
  const isGrowing = (group: NodeGroupState): boolean =>
    upcomingOf(group) > 0 || plannedNodes.sizeOf(group) > group.target;
  const groups = context.growable
    .filter(({ stored, reading }) => stored.learned ?? reading.instanceTypes)
    .filter((group) => isGrowing(group) || plannedNodes.roomIn(group) > 0)
    .sort((a, b) => priorityOf(b.id) - priorityOf(a.id) || (a.price?.perHour ?? 0) - (b.price?.perHour ?? 0));
  const isOnTrial = (group: NodeGroupState): boolean =>
    isGrowing(group) && context.nowMs < (group.stored.trials?.lastMs ?? -Infinity) + group.options.provisionMs;

  let open = representativesOf(context, unmet);
  for (const group of [...groups.filter(isOnTrial), ...groups.filter((each) => !isGrowing(each))]) {
    const stranded = strandedByBelief(context, group, open);
    const [first] = stranded;
    if (!first) continue;
    if (!isOnTrial(group)) {
      const sinceMs = Math.min(...Array.from(stranded.keys(), ({ sample }) => sample.createdMs));
      context.requeueAt(trialDueMs(group, sinceMs));
      if (context.nowMs < trialDueMs(group, sinceMs) || !canGrow(group) || plannedNodes.roomIn(group) === 0) continue;
      const [{ waiting }, template] = first;
      const host = projected.open(group, template);
      if (!host) continue;
      const pod = waiting.pop() as Pod;
      projected.simulation.assumePod(pod, host);
      trials.assumed.set(pod, host);
      plannedNodes.add(group, host);
      group.stored.trials = { count: completedTrials(group) + 1, lastMs: context.nowMs };
    }
    for (const alike of stranded.keys()) trials.awaiting.set(alike, group);
    open = open.filter((alike) => !stranded.has(alike));
  }
  return trials;
}
