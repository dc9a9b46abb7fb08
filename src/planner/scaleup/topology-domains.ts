/** Where a gang may go: anywhere, or within one value of a node label. */
import type { Cluster } from "../../model/cluster.ts";
import { internShape } from "../../model/intern.ts";
import { HOSTNAME_LABEL, labelOf } from "../../model/labels.ts";
import type { Pod, PodShape } from "../../model/pod.ts";
import { domainOfPlaced, podGroupOf } from "../../model/pod-group.ts";
import type { NodeInfo } from "../../scheduling/cluster-simulation.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import type { NodeGroupState } from "../state/cluster-state.ts";
import type { ScaleUpContext } from "./context.ts";
import { type Demand, equivalenceGroupsOf } from "./equivalence-groups.ts";
import type { ScaleUpPlanner } from "./planner.ts";

export interface TopologyDomain {
  readonly key: string;
  /** Absent for the domain of one new node, whose value cannot be known beforehand. */
  readonly value: string | undefined;
  /** Its nodes that exist, are on their way or are planned. */
  readonly hosts: Set<NodeInfo>;
  /** The groups whose new nodes are sure to be in it. That leaves out one for which the cloud picks the zone. */
  readonly groups: NodeGroupState[];
}

export function topologyDomainsOf({ context, plannedNodes }: ScaleUpPlanner, key: string): TopologyDomain[] {
  const { existing, upcoming } = context.projected;
  const byValue = new Map<string, TopologyDomain>();
  const domainOf = (value: string): TopologyDomain =>
    getOrCreate(byValue, value, () => ({ key, value, hosts: new Set(), groups: [] }));
  for (const host of [...existing, ...upcoming.keys(), ...plannedNodes.hosts.keys()]) {
    const value = labelOf(host.node.labels, key);
    if (value !== undefined) domainOf(value).hosts.add(host);
  }
  const ofOneNode: TopologyDomain[] = [];
  for (const group of context.groups) {
    const [value, ...others] = new Set(group.variants.map(({ labels }) => labelOf(labels, key)));
    if (key === HOSTNAME_LABEL) ofOneNode.push({ key, value: undefined, hosts: new Set(), groups: [group] });
    else if (value !== undefined && others.length === 0) domainOf(value).groups.push(group);
  }
  return [...[...byValue.keys()].sort().map(domainOf), ...ofOneNode];
}

const shapeWithin = (shape: PodShape, key: string, value: string | undefined): PodShape =>
  value === undefined ? shape : internShape({ ...shape, nodeSelector: { [key]: value, ...shape.nodeSelector } });

/** The replacement of a bound pod, which must join the rest of its group if that has a topology constraint. */
export function withinItsDomain(cluster: Cluster, pod: Pod): Pod {
  const key = podGroupOf(cluster, pod)?.policy?.topologyKey;
  // A domain of one node goes with that node.
  if (key === undefined || key === HOSTNAME_LABEL) return pod;
  return { ...pod, shape: shapeWithin(pod.shape, key, domainOfPlaced(cluster, key, [pod])) };
}

/** Copies that the scheduler's filters keep within the domain, each with the pod that it stands for. */
function confined(pods: readonly Pod[], { key, value }: TopologyDomain): Map<Pod, Pod> {
  const shapes = new Map<PodShape, PodShape>();
  const confine = (shape: PodShape): PodShape => getOrCreate(shapes, shape, () => shapeWithin(shape, key, value));
  return new Map(pods.map((pod) => [{ ...pod, shape: confine(pod.shape) }, pod]));
}

const growableIn = ({ growable }: ScaleUpContext, { groups }: TopologyDomain): NodeGroupState[] =>
  growable.filter((group) => groups.includes(group));

/** As `planner.buy`, for nodes within the domain. If the pods would end up in several domains, it buys nothing. */
export function buyWithin(planner: ScaleUpPlanner, domain: TopologyDomain, demand: Demand): Demand {
  const { context, assumed } = planner;
  const { simulation } = context.projected;
  const growable = growableIn(context, domain);
  if (growable.length === 0) return demand;
  const undo = planner.savepoint();
  const copies = confined(
    demand.flatMap(({ waiting }) => waiting),
    domain,
  );
  const unmet = planner.buy(equivalenceGroupsOf(context.cluster, copies.keys()), "pods", growable);
  const values = new Set([domain.value].filter((value) => value !== undefined));
  for (const [copy, pod] of copies) {
    const host = assumed.get(copy);
    if (!host) continue;
    simulation.removePod(copy, host);
    simulation.assumePod(pod, host);
    assumed.delete(copy);
    assumed.set(pod, host);
    values.add(labelOf(host.node.labels, domain.key) ?? "");
  }
  if (values.size <= 1) return unmet;
  undo();
  return demand;
}
