/** Why each group is no help to a pod, nearest miss first. */

import { labelOf } from "../../model/labels.ts";
import type { Misfit } from "../../model/misfit.ts";
import type { Pod } from "../../model/pod.ts";
import { factBehind } from "../../model/prediction.ts";
import type { GroupMiss, GroupObstacle } from "../../model/reasons.ts";
import { amountOf } from "../../model/resources.ts";
import { groupByConstraints } from "../../scheduling/classes.ts";
import type { NodeInfo } from "../../scheduling/cluster-simulation.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import type { NodeGroupState } from "../state/cluster-state.ts";
import { includesTaint } from "../state/taints.ts";
import type { ScaleUpContext } from "./context.ts";
import { mispredictionOf } from "./mispredictions.ts";
import { type PlannedNodes, scaleUpBlockerOf } from "./planned-nodes.ts";

/**
 * Past this many misses in a pass, each pod keeps only its nearest few. Of pods with the same constraints, only the first
 * is then tried on every group, and the others on the groups that came nearest to taking that one.
 */
const MOST_MISSES = 100_000;
const FEWEST_KEPT = 3;

/** From 0 for a near miss to 4 for a node that was never meant for the pod. */
export function distanceOf(misfit: Misfit): number {
  switch (misfit.rule) {
    case "resource":
      return misfit.free > 0 ? 1 - misfit.free / misfit.needed : 2;
    case "devices":
      return misfit.barren ? 2 : 1.5;
    case "node-feature":
    case "csi-driver":
      return 2;
    case "taint":
    case "cordoned":
      return 3;
    case "node-selector":
      return 4;
    default:
      return 1.5;
  }
}

function rankOf(obstacle: GroupObstacle): number {
  if (obstacle.kind === "misfit") return 1 + distanceOf(obstacle.misfit);
  if (obstacle.kind === "mispredicted") return 0.5;
  return obstacle.kind === "no-template" ? 3.5 : 0;
}

/** Where the fact that keeps the pod off came from, if the group's definition would have let it on. */
function sourceOf({ stored: { learned }, reading: { template } }: NodeGroupState, misfit: Misfit) {
  if (misfit.rule === "resource" && misfit.needed > amountOf(template?.allocatable ?? {}, misfit.resource))
    return undefined;
  const fact = factBehind(misfit);
  if (!learned || fact === undefined) return undefined;
  if (learned.evidence) return learned.evidence.sources[fact];
  return misfit.rule === "taint" && !includesTaint(template?.taints ?? [], misfit.taint) ? "old-nodes" : undefined;
}

function obstaclesOf(
  context: ScaleUpContext,
  plannedNodes: PlannedNodes,
  group: NodeGroupState,
  pods: readonly Pod[],
): GroupObstacle[] {
  const { projected } = context;
  const { resourceHint } = context.snapshot.cloud;
  const blocker = scaleUpBlockerOf(context, group);
  const bound = blocker ?? plannedNodes.boundOf(group) ?? { kind: "not-chosen" };
  const obstacleTo = (pod: Pod, host: NodeInfo): GroupObstacle => {
    const misfit = projected.simulation.check(pod, host);
    if (misfit) {
      const isUndeclared =
        misfit.rule === "resource" && !group.stored.learned && !(misfit.resource in host.node.allocatable);
      const source = sourceOf(group, misfit);
      return { kind: "misfit", misfit, hint: isUndeclared ? resourceHint : undefined, ...(source && { source }) };
    }
    const mistake = mispredictionOf(group, pod);
    return mistake ? { kind: "mispredicted", misfit: mistake } : bound;
  };
  const byZone = projected.probeZones(group, (host) => pods.map((pod) => obstacleTo(pod, host)));
  const nearestOf = (i: number): GroupObstacle | undefined =>
    byZone.flatMap((obstacles) => obstacles[i] ?? []).sort((a, b) => rankOf(a) - rankOf(b))[0];
  return pods.map((_, i) => nearestOf(i) ?? blocker ?? { kind: "no-template", hint: resourceHint });
}

export function missesOf(context: ScaleUpContext, plannedNodes: PlannedNodes, pods: readonly Pod[]): GroupMiss[][] {
  const { groups } = context;
  const kept = Math.max(FEWEST_KEPT, Math.floor(MOST_MISSES / pods.length));
  const labelsOf = new Map(groups.map(({ id, template }) => [id, template?.labels ?? {}]));
  const nearest = (misses: GroupMiss[], i: number): GroupMiss[] => {
    const wanted = Object.entries(pods[i]?.shape.nodeSelector ?? {});
    const wrongLabels = ({ group }: GroupMiss): number =>
      wanted.filter(([key, value]) => labelOf(labelsOf.get(group) ?? {}, key) !== value).length;
    return misses
      .sort((a, b) => rankOf(a.obstacle) - rankOf(b.obstacle) || wrongLabels(a) - wrongLabels(b))
      .slice(0, kept);
  };
  const constraintGroups = kept < groups.length ? groupByConstraints(context.cluster, pods) : pods.map((_, i) => i);
  const all = pods.map((): GroupMiss[] => []);

  const tryOn = (group: NodeGroupState, indexes: readonly number[]): void => {
    const tried = indexes.map((i) => pods[i] as Pod);
    obstaclesOf(context, plannedNodes, group, tried).forEach((obstacle, at) => {
      const i = indexes[at] as number;
      const misses = all[i] as GroupMiss[];
      if (misses.push({ group: group.id, obstacle }) > 4 * kept) all[i] = nearest(misses, i);
    });
  };
  const firsts = [...new Set(constraintGroups)];
  for (const group of pods.length > 0 ? groups : []) tryOn(group, firsts);

  for (const i of firsts) all[i] = nearest(all[i] ?? [], i);
  const followers = new Map<string, number[]>();
  constraintGroups.forEach((first, i) => {
    for (const { group } of (first !== i && all[first]) || []) getOrCreate(followers, group, () => []).push(i);
  });
  for (const group of groups) if (followers.has(group.id)) tryOn(group, followers.get(group.id) ?? []);
  return all.map(nearest);
}
