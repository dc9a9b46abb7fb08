/** Pending pods that must share a host are bought for together: a node for the first alone would strand the rest. */

import type { Cluster } from "../../model/cluster.ts";
import { HOSTNAME_LABEL } from "../../model/labels.ts";
import type { Pod } from "../../model/pod.ts";
import type { NodeInfo } from "../../scheduling/cluster-simulation.ts";
import { termMatches } from "../../scheduling/pod-terms.ts";
import type { ProjectedCluster } from "../simulation/projected-cluster.ts";
import { activeBackoff } from "../state/backoff.ts";
import type { NodeGroupState } from "../state/cluster-state.ts";
import type { Estimation, ScaleUpContext } from "./context.ts";
import { type Demand, isWaiting, type PodEquivalenceGroup } from "./equivalence-groups.ts";
import type { PlannedNodes } from "./planned-nodes.ts";

/** Equivalence groups joined by required affinity on the hostname. */
interface CoLocatedSet {
  readonly members: Demand;
  /** Those that others must join. Each of their pods can found a host, unless it must join its own kind. */
  readonly anchors: Demand;
}

const needs = (cluster: Cluster, { sample }: PodEquivalenceGroup, other: PodEquivalenceGroup): boolean =>
  sample.shape.affinity.some((term) => term.topologyKey === HOSTNAME_LABEL && termMatches(cluster, term, other.sample));

const isFollower = ({ sample }: PodEquivalenceGroup): boolean =>
  sample.shape.affinity.some(({ topologyKey }) => topologyKey === HOSTNAME_LABEL);

function setsOf(cluster: Cluster, demand: Demand): CoLocatedSet[] {
  let sets: CoLocatedSet[] = [];
  for (const follower of demand.filter(isFollower)) {
    const anchors = demand.filter((other) => needs(cluster, follower, other));
    if (anchors.length === 0) continue;
    const own = [...anchors, follower];
    const joined = sets.filter(({ members }) => own.some((alike) => members.includes(alike)));
    const merged = {
      members: [...new Set([...joined.flatMap((set) => set.members), ...own])],
      anchors: [...new Set([...joined.flatMap((set) => set.anchors), ...anchors])],
    };
    sets = [...sets.filter((set) => !joined.includes(set)), merged];
  }
  return sets;
}

/** Places one host's share of the set, and returns the pods that fitted. It leaves the pods waiting as they are. */
function placeShare(
  { simulation }: ProjectedCluster,
  { members, anchors }: CoLocatedSet,
  host: NodeInfo,
): Map<Pod, PodEquivalenceGroup> {
  const hosts = anchors.some(isFollower) ? 1 : Math.min(...anchors.map(({ waiting }) => waiting.length));
  const queues = members.map((alike) => ({
    alike,
    pods: alike.waiting.slice(-Math.ceil(alike.waiting.length / hosts)),
  }));
  const placed = new Map<Pod, PodEquivalenceGroup>();
  // One pod of each equivalence group in turn, since a follower fits only after its anchor.
  for (let before = -1; placed.size > before; ) {
    before = placed.size;
    for (const { alike, pods } of queues) {
      const pod = pods.at(-1);
      if (!pod || !simulation.fits(pod, host)) continue;
      simulation.assumePod(pod, host);
      placed.set(pods.pop() as Pod, alike);
    }
  }
  return placed;
}

/** How many pods of the set the host would take. Anchors alone count for nothing. */
function countShare(projected: ProjectedCluster, set: CoLocatedSet, host: NodeInfo): number {
  const mark = projected.simulation.mark();
  const placed = [...placeShare(projected, set, host).values()];
  projected.simulation.rollback(mark);
  return placed.some(isFollower) ? placed.length : 0;
}

function isInFirstBackoff(context: ScaleUpContext, group: NodeGroupState): boolean {
  const { initialMs, maxMs } = context.settings.scaleUp.backoff;
  // A back-off that never grows cannot be told from a first one.
  return initialMs < maxMs && activeBackoff(context, group)?.spanMs === initialMs;
}

/**
 * The sets that wait for a group that may not grow just now, since no other holds as much of them. A smaller node
 * would strand the rest for good, so it is bought only after that group's provision time and its first back-off.
 */
export function awaitingLargerNode(context: ScaleUpContext, plannedNodes: PlannedNodes, demand: Demand): Demand {
  const { projected, groups, growable } = context;
  if (growable.length === groups.length) return [];
  return setsOf(projected.cluster, demand.filter(isWaiting)).flatMap((set) => {
    const countOn = (host: NodeInfo): number => countShare(projected, set, host);
    const countIn = (group: NodeGroupState): number =>
      plannedNodes.roomIn(group) > 0 ? Math.max(0, ...projected.probeZones(group, countOn)) : 0;
    const most = Math.max(0, ...growable.map(countIn));
    const sinceMs = Math.min(...set.members.map(({ sample }) => sample.createdMs));
    const isWorthWaiting = (group: NodeGroupState): boolean =>
      !growable.includes(group) &&
      countIn(group) > most &&
      (context.nowMs < sinceMs + group.options.provisionMs || isInFirstBackoff(context, group));
    return groups.some(isWorthWaiting) ? set.members : [];
  });
}

/** The expanders choose among the groups that hold most of a set. */
export function buyCoLocated(estimation: Estimation): void {
  const { projected, plannedNodes, matrix, assumed, newNodes, objective } = estimation;
  for (const set of setsOf(projected.cluster, matrix.demand)) {
    const countOn = (host: NodeInfo): number => countShare(projected, set, host);
    let last: NodeInfo | undefined;
    while (set.anchors.every(isWaiting) && set.members.some((alike) => isFollower(alike) && isWaiting(alike))) {
      const options = matrix.options.filter(({ group }) => plannedNodes.roomIn(group) > 0);
      const counts = options.map(({ group, template }) => projected.probe(group, countOn, template) ?? 0);
      const most = Math.max(1, ...counts);
      if (!last || countOn(last) < most) {
        const best = options.filter((_, i) => counts[i] === most);
        const [option] = (best.length > 0 ? estimation.expanders.narrow(matrix, plannedNodes, best) : []).toSorted(
          (a, b) => objective.priceOf(a) - objective.priceOf(b),
        );
        last = option && projected.open(option.group, option.template);
        if (!option || !last) break;
        plannedNodes.add(option.group, last);
        newNodes.add(last);
      }
      for (const [pod, { waiting }] of placeShare(projected, set, last)) {
        assumed.set(pod, last);
        waiting.pop();
      }
    }
  }
}
