/** Which pods a ReplicaSet should give up first when it scales in. */
import { byKey } from "../../model/cluster.ts";
import { MINUTE_MS } from "../../model/duration.ts";
import type { Node } from "../../model/node.ts";
import { belongsToNode, type Pod } from "../../model/pod.ts";
import { Random } from "../../model/random.ts";
import { amountOf, CPU, gpuCountOf, MEMORY, type Resources } from "../../model/resources.ts";
import { DELETION_COSTS, hasForeignDeletionCost, type Steering, UNBALANCING_COST } from "../../model/steering.ts";
import { ownerResourceOf } from "../../model/workloads.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { controllerOf } from "../simulation/recreated-pod.ts";
import type { StateContext } from "../state/cluster-state.ts";
import { usageOf } from "../state/usage.ts";

/** So many of a workload's nodes, the best suited, never get a cost. */
const KEPT_NODES = 2;
/** The most annotations that one plan asks for. */
const MOST_COSTS = 200;
/** The pods of so many nodes, the least balanced, are read in a pass. */
const MOST_UNBALANCED = 100;
/** By how much a pod must widen its node's imbalance to get a cost for that, and to keep it. */
const UNBALANCING = { becomes: 0.02, stays: 0.005 };

/** The share of the node's CPU that these requests take, less that of its memory. */
const imbalanceOf = (requests: Resources, { allocatable }: Node): number =>
  amountOf(requests, CPU) / amountOf(allocatable, CPU) - amountOf(requests, MEMORY) / amountOf(allocatable, MEMORY);

/**
 * A node whose CPU runs out strands its memory, and the reverse. This tells the pods that make that worse. Scale-in takes
 * them first, so over time each pod is left on a node of its own shape.
 */
export function unbalancingPodsOf({ cluster }: StateContext, nodes: readonly Node[]): Set<Pod> {
  const ranked = nodes
    .map((node) => ({ node, imbalance: imbalanceOf(cluster.loadOf(node.key).requested, node) }))
    .filter(({ node, imbalance }) => Math.abs(imbalance) > UNBALANCING.stays && gpuCountOf(node.allocatable) === 0)
    .sort((a, b) => Math.abs(b.imbalance) - Math.abs(a.imbalance) || byKey(a.node, b.node));
  const pods = new Set<Pod>();
  for (const { node, imbalance } of ranked.slice(0, MOST_UNBALANCED)) {
    for (const pod of cluster.loadOf(node.key).pods) {
      const widening = Math.abs(imbalance) - Math.abs(imbalance - imbalanceOf(pod.shape.requests, node));
      const wasUnbalancing = (pod.deletionCost ?? 0) <= DELETION_COSTS.plain + UNBALANCING_COST;
      if (widening > UNBALANCING[wasUnbalancing ? "stays" : "becomes"]) pods.add(pod);
    }
  }
  return pods;
}

/**
 * The annotations that differ on the pods of `nodes`. `ofNodes` has the costs that surplus nodes give their pods.
 * Only ReplicaSets read the annotation, and one in which somebody else sets it is left to them.
 */
export function deletionCostsOf(
  context: StateContext,
  nodes: readonly Node[],
  ofNodes: ReadonlyMap<string, number>,
  unbalancing: ReadonlySet<Pod>,
): Steering["deletionCosts"] {
  const { cluster } = context;
  const costOf = (pod: Pod): number =>
    (ofNodes.get(pod.nodeName ?? "") ?? DELETION_COSTS.plain) + (unbalancing.has(pod) ? UNBALANCING_COST : 0);
  const ceilings = new Map<unknown, number>();
  /** Only costs below this are set, so that scale-in cannot gather the workload on fewer than its best nodes. */
  const ceilingOf = (pod: Pod): number => {
    const controller = ownerResourceOf(pod.traits.owner) === "replicasets" ? controllerOf(cluster, pod) : undefined;
    if (!controller?.selector) return -Infinity;
    return getOrCreate(ceilings, controller, () => {
      const byNode = new Map<string | undefined, number>();
      for (const peer of cluster.boundPodsMatching(controller.selector ?? [])) {
        if (peer.shape.namespace !== pod.shape.namespace || peer.deletionMs !== undefined) continue;
        if (hasForeignDeletionCost(peer)) return -Infinity;
        byNode.set(peer.nodeName, Math.max(costOf(peer), byNode.get(peer.nodeName) ?? -Infinity));
      }
      return [...byNode.values()].sort((a, b) => b - a)[KEPT_NODES - 1] ?? -Infinity;
    });
  };
  const wanting = new Set([...ofNodes.keys(), ...Array.from(unbalancing, ({ nodeName }) => nodeName)]);
  const changes: Steering["deletionCosts"][number][] = [];
  // Each minute starts at another node, so that pods whose patches a webhook refuses cannot fill every plan.
  const first = Math.floor(new Random(Math.floor(context.nowMs / MINUTE_MS), "costs").next() * nodes.length);
  for (const { key: name } of [...nodes.slice(first), ...nodes.slice(0, first)]) {
    if (changes.length >= MOST_COSTS) break;
    if (context.stored.removals.has(name) || !(wanting.has(name) || usageOf(context, name).hasOurDeletionCosts))
      continue;
    for (const pod of cluster.loadOf(name).pods) {
      if (hasForeignDeletionCost(pod) || belongsToNode(pod) || pod.deletionMs !== undefined) continue;
      const wanted = costOf(pod);
      const cost = wanted < DELETION_COSTS.plain && wanted < ceilingOf(pod) ? wanted : undefined;
      if (cost !== pod.deletionCost) changes.push({ pod: pod.key, cost });
    }
  }
  return changes.sort((a, b) => (a.pod < b.pod ? -1 : 1));
}
