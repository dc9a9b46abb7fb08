/**
 * While pods come and go, the least used nodes can be emptied without an eviction. They get a soft taint, so that the
 * scheduler fills the others first, and their pods a low deletion cost, so that scale-in takes those first.
 */
import { byKey } from "../../model/cluster.ts";
import { CONSOLIDATION_KEY } from "../../model/command.ts";
import { DELETION_COSTS, type Steering, SURPLUS_TAINT } from "../../model/steering.ts";
import { hasTaint } from "../../model/taints.ts";
import type { ProjectedCluster } from "../simulation/projected-cluster.ts";
import type { NodeGroupState, StateContext } from "../state/cluster-state.ts";
import { recentSinceMs, type Trend } from "../state/trends.ts";
import { usageOf } from "../state/usage.ts";
import { deletionCostsOf, unbalancingPodsOf } from "./deletion-costs.ts";
import { stayingIn, surplusFinder } from "./surplus-nodes.ts";
import { softTaintedNodes } from "./taints.ts";

/**
 * As multiples of the free room. They are above 1, since pods also leave, and a node empties only by degrees.
 * Between the two a node stays as it is, since every change costs a write for each of its pods.
 */
const REACH = { becomes: 2, stays: 3 };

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
  const [going, trends] = [new Set(softTaintedNodes(context).keys()), steeredTrendsOf(context, projected)];
  const proposed = context.stored.consolidation.get(CONSOLIDATION_KEY)?.proposal?.nodes ?? [];
  const isTainted = (name: string): boolean =>
    hasTaint(context.members.get(name)?.node.taints ?? [], SURPLUS_TAINT.key);
  const surplusIn = ({ groups }: Trend): string[] => {
    const staying = stayingIn(context, groups).map(({ node }) => node.key);
    // Consolidation judged its proposal by the taints as they are. If they followed it, the two could flip for ever.
    if (proposed.some((name) => staying.includes(name))) return staying.filter(isTainted);
    const within = surplusFinder(context, groups);
    // For the same reason, a node that has become unneeded takes no other node's taint.
    const kept = within(REACH.stays, new Set()).filter(isTainted);
    const names = [...new Set([...kept, ...within(REACH.becomes, going)])];
    // Pods must have a node to be steered to.
    return names.slice(0, staying.length - 1);
  };
  const surplus = new Set(trends.flatMap(surplusIn));
  const { setsDeletionCost } = context.settings.scaleDown;
  const costs = new Map<string, number>();
  for (const name of setsDeletionCost ? surplus : [])
    costs.set(name, DELETION_COSTS[going.has(name) ? "unneeded" : "surplus"]);
  const steered = setsDeletionCost ? trends.flatMap(({ groups }) => stayingIn(context, groups)) : [];
  const unbalancing = unbalancingPodsOf(
    context,
    steered.map(({ node }) => node),
  );
  // Another autoscaler in the cluster may steer the nodes of its own groups.
  const own = [...context.members.values()].flatMap(({ node, group }) =>
    group || context.stored.taintedNodes.has(node.key) ? node : [],
  );
  const taints = own
    .filter(({ key }) => isTainted(key) !== surplus.has(key))
    .sort(byKey)
    .map(({ key }) => ({ node: key, isSurplus: surplus.has(key) }));
  return { taints, deletionCosts: deletionCostsOf(context, own, costs, unbalancing) };
}
