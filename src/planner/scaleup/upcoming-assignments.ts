/** A pod keeps the upcoming node that it was bought for: packing anew in another order could need one more. */

import type { UpcomingAssignment } from "../../model/stored-state.ts";
import type { NodeInfo } from "../../scheduling/cluster-simulation.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import type { Mutable } from "../context.ts";
import type { ProjectedCluster } from "../simulation/projected-cluster.ts";
import type { NodeGroupState } from "../state/cluster-state.ts";
import type { PodAssignment } from "./assignments.ts";
import type { AssumedPods, ScaleUpContext } from "./context.ts";
import { type Demand, type PodEquivalenceGroup, waitingByShape } from "./equivalence-groups.ts";

type Pods = UpcomingAssignment["pods"];

/** What each upcoming node was bought for. */
export type Recalled = ReadonlyMap<NodeInfo, Pods>;

type Names = ReadonlyMap<NodeInfo, string>;

/** Gives each upcoming node the assignment in its name, or another of its group's: those first whose pods still wait. */
export function recallAssignments(projected: ProjectedCluster, demand: Demand, names: Names): Recalled {
  const waiting = waitingByShape(demand);
  const claim = (pods: Pods): boolean => {
    if (pods.some(([shape, count]) => (waiting.get(shape) ?? 0) < count)) return false;
    for (const [shape, count] of pods) waiting.set(shape, (waiting.get(shape) ?? 0) - count);
    return true;
  };

  const recalled = new Map<NodeInfo, Pods>();
  const given = new Set<UpcomingAssignment>();
  for (const [host, name] of names) {
    const assignment = projected.upcoming.get(host)?.stored.upcomingAssignments?.find((each) => each.name === name);
    if (!assignment) continue;
    claim(assignment.pods);
    given.add(assignment);
    recalled.set(host, assignment.pods);
  }

  const queues = new Map<NodeGroupState, Pods[]>();
  const queueOf = ({ stored }: NodeGroupState): Pods[] => {
    const [whole, partial]: [Pods[], Pods[]] = [[], []];
    for (const { nodes, pods } of stored.upcomingAssignments?.filter((assignment) => !given.has(assignment)) ?? []) {
      for (let i = 0; i < nodes; i++) (claim(pods) ? whole : partial).push(pods);
    }
    return [...whole, ...partial].reverse();
  };
  for (const [host, group] of projected.upcoming) {
    if (recalled.has(host)) continue;
    const pods = getOrCreate(queues, group, () => queueOf(group)).pop();
    if (pods) recalled.set(host, pods);
  }
  return recalled;
}

export function assignmentsOf(recalled: Recalled, demand: Demand): PodAssignment[] {
  const byShape = new Map<string, PodEquivalenceGroup[]>();
  for (const alike of demand) getOrCreate(byShape, alike.sample.shape.id, () => []).push(alike);
  return [...recalled].flatMap(([host, pods]) =>
    pods.flatMap(([shape, count]) => {
      const ofShape = byShape.get(shape);
      return ofShape ? [{ host, demand: ofShape, count }] : [];
    }),
  );
}

export function rememberAssignments(
  { groups, projected: { upcoming } }: ScaleUpContext,
  assumed: AssumedPods,
  names: Names,
): void {
  const counts = new Map<NodeInfo, Map<string, number>>();
  for (const [{ shape }, host] of assumed) {
    if (!upcoming.has(host)) continue;
    const byShape = getOrCreate(counts, host, () => new Map());
    byShape.set(shape.id, (byShape.get(shape.id) ?? 0) + 1);
  }
  const upcomingAssignments = new Map<NodeGroupState, Map<string, Mutable<UpcomingAssignment>>>();
  for (const [host, group] of upcoming) {
    const pods = [...(counts.get(host) ?? [])];
    if (pods.length === 0) continue;
    const name = names.get(host);
    const ofGroup = getOrCreate(upcomingAssignments, group, () => new Map());
    getOrCreate(ofGroup, name ?? pods.join(), () => ({ nodes: 0, pods, ...(name && { name }) })).nodes++;
  }
  for (const group of groups) {
    const ofGroup = upcomingAssignments.get(group);
    group.stored.upcomingAssignments = ofGroup && [...ofGroup.values()];
  }
}
