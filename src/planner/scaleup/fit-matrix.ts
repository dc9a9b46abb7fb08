import type { Cluster } from "../../model/cluster.ts";
import type { NodeTemplate } from "../../model/group.ts";
import type { Pod } from "../../model/pod.ts";
import { amountOf, CPU, MEMORY, PODS, type Resources } from "../../model/resources.ts";
import { groupByConstraints } from "../../scheduling/classes.ts";
import type { ClusterSimulation, NodeInfo } from "../../scheduling/cluster-simulation.ts";
import { devicesRequested } from "../../scheduling/devices/needs.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { type NumericScoring, numericScoringOf } from "../binpacking/node-score.ts";
import { type Item, type NodeKind, timesFitting } from "../binpacking/packing.ts";
import type { ProjectedCluster } from "../simulation/projected-cluster.ts";
import type { NodeGroupState } from "../state/cluster-state.ts";
import { type Demand, hasCrossNodeConstraints, type PodEquivalenceGroup } from "./equivalence-groups.ts";
import { mispredictionOf } from "./mispredictions.ts";

/** What one more node of a group costs and would hold. A group that spans zones has an option in each. */
export interface NodeGroupOption {
  readonly group: NodeGroupState;
  readonly template: NodeTemplate;
  readonly perHour: number;
  /** What is free of each of the matrix's resources, after daemons. */
  readonly capacity: readonly number[];
  /** The same before its DaemonSets have their pods there. */
  readonly bareCapacity: readonly number[];
  /** How many pods of each of the matrix's equivalence groups it holds. */
  readonly maxPodsPerNode: Uint16Array;
}

/** An option as the packing search sees it. With `items`, it is for a problem that has only those of the matrix's equivalence groups. */
export function kindOf(option: NodeGroupOption, available: number, items?: readonly number[]): NodeKind {
  const { capacity, bareCapacity, perHour } = option;
  const maxPodsPerNode = items
    ? Uint16Array.from(items, (item) => option.maxPodsPerNode[item] ?? 0)
    : option.maxPodsPerNode;
  return { capacity, bareCapacity, perHour, maxPodsPerNode, available };
}

const MOST_PER_NODE = 0xffff;

/** A pod's requests, with the devices of each class as one more resource, which unlike pods then share. */
export const requestsOf = (cluster: Cluster, pod: Pod, { requests } = pod.shape): Resources =>
  pod.devices.length === 0 ? requests : { ...requests, ...devicesRequested(cluster, pod) };

/** Whether something other than resources can stop a node from taking a second such pod. */
function limitsItself({ shape, sample: { volumes, devices } }: PodEquivalenceGroup): boolean {
  const rules = [shape.hostPorts, shape.antiAffinity, shape.inlineDisks, volumes, devices];
  return rules.some(({ length }) => length > 0) || shape.spread.some(({ required }) => required);
}

const passes = (simulation: ClusterSimulation, pod: Pod, host: NodeInfo): boolean =>
  hasCrossNodeConstraints(simulation.shapes.of(pod))
    ? !simulation.checkNodeLocal(pod, host)
    : simulation.fits(pod, host);

function countFitting(
  simulation: ClusterSimulation,
  { waiting }: PodEquivalenceGroup,
  host: NodeInfo,
  byResources: number,
): number {
  const mark = simulation.mark();
  let count = 0;
  for (const pod of waiting.slice(-byResources)) {
    if (!passes(simulation, pod, host)) break;
    simulation.assumePod(pod, host);
    count++;
  }
  simulation.rollback(mark);
  return count === waiting.length ? byResources : count;
}

/** The waiting pods and the groups that could take them, measured against each other. */
export class FitMatrix {
  readonly demand: Demand;
  readonly resources: readonly string[];
  readonly options: NodeGroupOption[] = [];
  readonly #sizes: readonly (readonly number[])[];
  readonly #scorings: readonly NumericScoring[];
  readonly #constraintGroups: readonly number[];
  /** Whether it takes placing an equivalence group's pods to tell how many a node holds. */
  readonly #crowding: readonly boolean[];

  constructor(projected: ProjectedCluster, groups: readonly NodeGroupState[], demand: Demand) {
    this.demand = demand;
    const requests = demand.map(({ sample, shape }) => requestsOf(projected.cluster, sample, shape));
    this.resources = [...new Set([CPU, MEMORY, PODS, ...requests.flatMap(Object.keys)])];
    this.#sizes = requests.map((each) => this.resources.map((name) => (name === PODS ? 1 : amountOf(each, name))));
    this.#constraintGroups = groupByConstraints(
      projected.cluster,
      demand.map(({ sample }) => sample),
    );
    this.#crowding = demand.map((alike) => alike.waiting.length > 1 && limitsItself(alike));
    const byScheduler = new Map<string, NumericScoring>();
    const scoringOf = (name: string): NumericScoring => numericScoringOf(projected.cluster.controlPlane, name);
    this.#scorings = demand.map(({ shape }) => getOrCreate(byScheduler, shape.schedulerName, scoringOf));
    for (const group of groups) {
      for (const template of group.variants)
        projected.probe(group, (host) => this.#list(projected.simulation, group, template, host), template);
    }
  }

  /** What still waits, in the order of `demand`. */
  items(): Item[] {
    return this.demand.map(({ waiting }, i) => ({
      size: this.#sizes[i] ?? [],
      count: waiting.length,
      scoring: this.#scorings[i],
    }));
  }

  #list(simulation: ClusterSimulation, group: NodeGroupState, template: NodeTemplate, host: NodeInfo): void {
    const capacity = this.resources.map((name) => simulation.free(host, name));
    const maxPodsPerNode = new Uint16Array(this.demand.length);
    const passesByConstraints = new Map<number, boolean>();
    this.demand.forEach((alike, i) => {
      const byResources = Math.min(MOST_PER_NODE, timesFitting(this.#sizes[i] ?? [], capacity));
      if (byResources === 0 || mispredictionOf(group, alike.sample)) return;
      if (
        !getOrCreate(passesByConstraints, this.#constraintGroups[i] ?? i, () => passes(simulation, alike.sample, host))
      )
        return;
      maxPodsPerNode[i] = this.#crowding[i] ? countFitting(simulation, alike, host, byResources) : byResources;
    });
    const { price } = group;
    if (!price || !maxPodsPerNode.some(Boolean)) return;
    const bareCapacity = this.resources.map(
      (name, r) => (template.allocatable[name] ?? capacity[r] ?? 0) - amountOf(template.staticRequests ?? {}, name),
    );
    this.options.push({ group, template, perHour: price.perHour, capacity, bareCapacity, maxPodsPerNode });
  }
}
