/**
 * While pods come and go, the least used nodes can be emptied without an eviction. They get a soft taint, so that the
 * scheduler fills the others first, and their pods a low deletion cost, so that scale-in takes those first.
 */
import { byKey } from "../../model/cluster.ts";
import type { Node } from "../../model/node.ts";
import { belongsToNode, type Pod } from "../../model/pod.ts";
import { DELETION_COSTS, hasForeignDeletionCost, type Steering, SURPLUS_TAINT } from "../../model/steering.ts";
import { hasTaint } from "../../model/taints.ts";
import { ownerResourceOf } from "../../model/workloads.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import type { ProjectedCluster } from "../simulation/projected-cluster.ts";
import { controllerOf } from "../simulation/recreated-pod.ts";
import type { NodeGroupState, StateContext } from "../state/cluster-state.ts";
import { recentSinceMs, type Trend } from "../state/trends.ts";
import { usageOf } from "../state/usage.ts";
import { stayingIn, surplusFinder } from "./surplus-nodes.ts";
import { softTaintedNodes } from "./taints.ts";

/**
 * As multiples of the free room. They are above 1, since pods also leave, and a node empties only by degrees.
 * Between the two a node stays as it is, since every change costs a write for each of its pods.
 */
const REACH = { becomes: 2, stays: 3 };
/** So many of a workload's nodes, the best used, never get a cost. */
const KEPT_NODES = 2;
/** The most annotations that one plan asks for. */
const MOST_COSTS = 200;

/** Only ReplicaSets read the annotation. One in which somebody else sets it is left to them. */
function deletionCostsOf(
  context: StateContext,
  nodes: readonly Node[],
  costs: ReadonlyMap<string, number>,
): Steering["deletionCosts"] {
  const { cluster } = context;
  const ceilings = new Map<unknown, number>();
  /** Only costs below this are set, so that scale-in cannot gather the workload on fewer than its best nodes. */
  const ceilingOf = (pod: Pod): number => {
    const controller = ownerResourceOf(pod.traits.owner) === "replicasets" ? controllerOf(cluster, pod) : undefined;
    if (!controller?.selector) return -Infinity;
    return getOrCreate(ceilings, controller, () => {
      const peers = [...cluster.boundPodsMatching(controller.selector ?? [])].filter(
        (peer) => peer.shape.namespace === pod.shape.namespace && peer.deletionMs === undefined,
      );
      if (peers.some(hasForeignDeletionCost)) return -Infinity;
      const byNode = [...new Set(peers.map(({ nodeName = "" }) => nodeName))].map((name) => costs.get(name) ?? 0);
      return byNode.sort((a, b) => b - a)[KEPT_NODES - 1] ?? -Infinity;
    });
  };
  const changes: Steering["deletionCosts"][number][] = [];
  for (const { key: name } of nodes) {
    if (changes.length >= MOST_COSTS) break;
    if (context.stored.removals.has(name) || (!costs.has(name) && !usageOf(context, name).hasOurDeletionCosts))
      continue;
    for (const pod of cluster.loadOf(name).pods) {
      if (hasForeignDeletionCost(pod) || belongsToNode(pod) || pod.deletionMs !== undefined) continue;
      const wanted = costs.get(name);
      const cost = wanted !== undefined && wanted < ceilingOf(pod) ? wanted : undefined;
      if (cost !== pod.deletionCost) changes.push({ pod: pod.key, cost });
    }
  }
  return changes.sort((a, b) => (a.pod < b.pod ? -1 : 1));
}

/** The trends of the pools in which pods are steered. */
export function steeredTrendsOf(context: StateContext, { trends }: ProjectedCluster): Trend[] {
  const { enabled, steersPods, maxSoftTaints } = context.settings.scaleDown;
  if (!(enabled && steersPods && maxSoftTaints > 0 && context.healthy)) return [];
  const sinceMs = recentSinceMs(context);
  const wouldOverrule = ({ members }: NodeGroupState): boolean =>
    members.some(({ node }) => usageOf(context, node.key).newestOverruledMs > sinceMs);
  return [...trends.values()].filter(({ groups }) => !groups.some(wouldOverrule));
}

export function steer(context: StateContext, projected: ProjectedCluster): Steering {
  const [going, trends] = [softTaintedNodes(context), steeredTrendsOf(context, projected)];
  const isTainted = (name: string): boolean =>
    hasTaint(context.members.get(name)?.node.taints ?? [], SURPLUS_TAINT.key);
  const surplusIn = ({ groups }: Trend): string[] => {
    const within = surplusFinder(context, groups, going);
    const names = [...new Set([...within(REACH.stays).filter(isTainted), ...within(REACH.becomes)])];
    // Pods must have a node to be steered to.
    return names.slice(0, stayingIn(context, groups).length - 1);
  };
  const surplus = new Set(trends.flatMap(surplusIn));
  const costs = new Map<string, number>();
  if (context.settings.scaleDown.setsDeletionCost)
    for (const name of surplus) costs.set(name, DELETION_COSTS[going.has(name) ? "unneeded" : "surplus"]);
  // Another autoscaler in the cluster may steer the nodes of its own groups.
  const own = [...context.members.values()].flatMap(({ node, group }) =>
    group || context.stored.taintedNodes.has(node.key) ? node : [],
  );
  const taints = own
    .filter(({ key }) => isTainted(key) !== surplus.has(key))
    .sort(byKey)
    .map(({ key }) => ({ node: key, isSurplus: surplus.has(key) }));
  return { taints, deletionCosts: deletionCostsOf(context, own, costs) };
}
