import type { Cluster } from "../../model/cluster.ts";
import type { NodeTemplate } from "../../model/group.ts";
import { belongsToNode, type Pod } from "../../model/pod.ts";
import { DELETION_TAINT, hasTaint, type Taint } from "../../model/taints.ts";
import { ClusterSimulation, type NodeInfo } from "../../scheduling/cluster-simulation.ts";
import type { NodeGroupState, StateContext } from "../state/cluster-state.ts";
import { zoneOf } from "../state/prediction/zones.ts";
import { reviewTrends, type Trend } from "../state/trends.ts";
import { FutureNodes } from "./future-nodes.ts";

export const DRAINING: Taint = { key: DELETION_TAINT, value: "", effect: "NoSchedule" };

/** The cluster as it will be once what is under way has happened. Scale-up and disruption both try their decisions on it. */
export class ProjectedCluster {
  readonly cluster: Cluster;
  readonly simulation: ClusterSimulation;
  /** The pods to come, by pool. They have no room in the simulation. */
  readonly trends: ReadonlyMap<string, Trend>;
  /** Ready nodes that are staying. */
  readonly existing: NodeInfo[] = [];
  /** Nodes that are on their way, those bought in this pass included. */
  readonly upcoming = new Map<NodeInfo, NodeGroupState>();
  /** What upcoming nodes are called, or probably will be. */
  readonly names = new Map<NodeInfo, string>();
  /** For pods that are placed here and not in the cluster: what their room is kept for. */
  readonly reservedFor = new Map<Pod, string>();
  readonly #futures: FutureNodes;

  constructor(context: StateContext) {
    this.cluster = context.cluster;
    this.simulation = new ClusterSimulation(context.cluster);
    this.#futures = new FutureNodes(context.cluster);
    this.trends = reviewTrends(context);
    for (const { node, state, group } of context.members.values()) {
      const host = this.simulation.host(node.key);
      if (!host) continue;
      const removal = context.stored.removals.get(node.key);
      if (state === "deleting" || removal?.phase === "drained") this.simulation.drop(host);
      else if (removal) this.simulation.taint(host, DRAINING);
      else if (state === "starting" && group) this.#finishStarting(host, group);
      else if (state === "ready" && !hasTaint(node.taints, DELETION_TAINT)) this.existing.push(host);
    }
    for (const group of context.groups) {
      const names = group.unregistered.flatMap(({ likelyNodeName: name, failure }) =>
        name === undefined || failure || context.members.has(name) ? [] : name,
      );
      for (let i = 0; i < group.expected; i++) this.#expect(group, names[i], group.variants[i % group.variants.length]);
    }
  }

  /** Adds a node of the group to the simulation, if its next node can be predicted. */
  open(group: NodeGroupState, template = group.template): NodeInfo | undefined {
    return template && this.simulation.add(this.#futures.next(group, template));
  }

  /** Runs `inspect` on an empty node of the group, and leaves no trace. */
  probe<Result>(
    group: NodeGroupState,
    inspect: (host: NodeInfo) => Result,
    template = group.template,
  ): Result | undefined {
    const mark = this.simulation.mark();
    const host = this.open(group, template);
    const result = host && inspect(host);
    this.simulation.rollback(mark);
    return result;
  }

  /** `probe` for each zone in which the cloud may put the node. */
  probeZones<Result>(group: NodeGroupState, inspect: (host: NodeInfo) => Result): Result[] {
    return group.variants.map((variant) => this.probe(group, inspect, variant) as Result);
  }

  #expect(group: NodeGroupState, name: string | undefined, template: NodeTemplate | undefined): NodeInfo | undefined {
    const host = this.open(group, template);
    if (host) this.upcoming.set(host, group);
    if (host && name !== undefined) this.names.set(host, name);
    return host;
  }

  #finishStarting(host: NodeInfo, group: NodeGroupState): void {
    const early = [...this.simulation.podsOn(host)].filter((pod) => !belongsToNode(pod));
    this.simulation.drop(host);
    const inItsZone = group.variants.find((variant) => zoneOf(variant) === zoneOf(host.node));
    const started = this.#expect(group, host.name, inItsZone);
    if (started) for (const pod of early) this.simulation.assumePod(pod, started);
  }
}
