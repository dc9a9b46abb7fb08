import type { Cluster } from "../model/cluster.ts";
import { labelOf } from "../model/labels.ts";
import type { Pod } from "../model/pod.ts";
import { domainOfPlaced, minCountOf, type WaitingPodGroup } from "../model/pod-group.ts";
import type { ClusterSimulation, NodeInfo } from "../scheduling/cluster-simulation.ts";

/** Places a group's pods in the first topology domain that takes enough of them, or places none. It preempts nothing. */
export function placePodGroup<Placement>(
  cluster: Cluster,
  simulation: ClusterSimulation,
  group: WaitingPodGroup,
  place: (pod: Pod, hosts: NodeInfo[]) => Placement | undefined,
): Map<Pod, Placement> {
  const placed = new Map<Pod, Placement>();
  if (!group.policy) return placed;
  const [key, hosts] = [group.policy.topologyKey, [...simulation.hosts()]];
  const domainOf = ({ node }: NodeInfo): string | undefined => (key === undefined ? "" : labelOf(node.labels, key));
  const fixed = key && domainOfPlaced(cluster, key, group.bound);
  for (const domain of new Set(fixed === undefined ? hosts.map(domainOf) : [fixed])) {
    if (domain === undefined) continue;
    const [mark, within] = [simulation.mark(), hosts.filter((host) => domainOf(host) === domain)];
    for (const pod of group.unbound) {
      const placement = place(pod, within);
      if (placement) placed.set(pod, placement);
    }
    if (placed.size >= Math.max(1, minCountOf(group) - group.bound.length)) break;
    simulation.rollback(mark);
    placed.clear();
  }
  return placed;
}
