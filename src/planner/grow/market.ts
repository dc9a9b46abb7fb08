import type { Cluster } from "../../model/cluster.ts";
import type { NodeTemplate } from "../../model/group.ts";
import type { Pod } from "../../model/pod.ts";
import { amountOf, CPU, MEMORY, PODS, type Resources } from "../../model/resources.ts";
import { kinOf } from "../../scheduling/classes.ts";
import { devicesRequested } from "../../scheduling/devices/needs.ts";
import { obtain } from "../../scheduling/memo.ts";
import type { Host, Placement } from "../../scheduling/placement.ts";
import type { Stage } from "../stage.ts";
import type { Pool } from "../survey/fleet.ts";
import { type Demand, isEntangled } from "./demand.ts";
import { mispredictionOf } from "./mispredictions.ts";
import { type Item, type NodeKind, timesFitting } from "./mix.ts";
import { type NumericScoring, numericScoringOf } from "./mixing/node-score.ts";

/** What one more node of a group costs and would hold. A group that spans zones makes an offer in each. */
export interface Offer {
  readonly pool: Pool;
  readonly template: NodeTemplate;
  readonly perHour: number;
  /** What is free of each of the market's resources, after daemons. */
  readonly capacity: readonly number[];
  /** The same before its DaemonSets have their pods there. */
  readonly bareCapacity: readonly number[];
  /** How many pods of each of the market's demands it holds. */
  readonly mostOf: Uint16Array;
}

/** An offer as a mix sees it. With `items`, it is for a problem that has only those of the market's demands. */
export function kindOf(offer: Offer, available: number, items?: readonly number[]): NodeKind {
  const { capacity, bareCapacity, perHour } = offer;
  const mostOf = items ? Uint16Array.from(items, (item) => offer.mostOf[item] ?? 0) : offer.mostOf;
  return { capacity, bareCapacity, perHour, mostOf, available };
}

const MOST_PER_NODE = 0xffff;

/** A pod's requests, with the devices of each class as one more resource, which unlike pods then share. */
export const requestsOf = (cluster: Cluster, pod: Pod, { requests } = pod.shape): Resources =>
  pod.devices.length === 0 ? requests : { ...requests, ...devicesRequested(cluster, pod) };

/** Whether something other than resources can stop a node from taking a second such pod. */
function crowdsItself({ shape, sample: { volumes, devices } }: Demand): boolean {
  const rules = [shape.hostPorts, shape.antiAffinity, shape.inlineDisks, volumes, devices];
  return rules.some(({ length }) => length > 0) || shape.spread.some(({ required }) => required);
}

const passes = (placement: Placement, pod: Pod, host: Host): boolean =>
  isEntangled(placement.shapes.of(pod)) ? !placement.checkAlone(pod, host) : placement.fits(pod, host);

function countFitting(placement: Placement, { waiting }: Demand, host: Host, byResources: number): number {
  const mark = placement.mark();
  let count = 0;
  for (const pod of waiting.slice(-byResources)) {
    if (!passes(placement, pod, host)) break;
    placement.place(pod, host);
    count++;
  }
  placement.rollback(mark);
  return count === waiting.length ? byResources : count;
}

/** The waiting pods and the groups that could take them, measured against each other. */
export class Market {
  readonly demands: readonly Demand[];
  readonly resources: readonly string[];
  readonly offers: Offer[] = [];
  readonly #sizes: readonly (readonly number[])[];
  readonly #scorings: readonly NumericScoring[];
  readonly #kin: readonly number[];
  /** Whether it takes placing a demand's pods to tell how many a node holds. */
  readonly #crowding: readonly boolean[];

  constructor(stage: Stage, pools: readonly Pool[], demands: readonly Demand[]) {
    this.demands = demands;
    const requests = demands.map(({ sample, shape }) => requestsOf(stage.cluster, sample, shape));
    this.resources = [...new Set([CPU, MEMORY, PODS, ...requests.flatMap(Object.keys)])];
    this.#sizes = requests.map((each) => this.resources.map((name) => (name === PODS ? 1 : amountOf(each, name))));
    this.#kin = kinOf(
      stage.cluster,
      demands.map(({ sample }) => sample),
    );
    this.#crowding = demands.map((demand) => demand.waiting.length > 1 && crowdsItself(demand));
    const byScheduler = new Map<string, NumericScoring>();
    const scoringOf = (name: string): NumericScoring => numericScoringOf(stage.cluster.controlPlane, name);
    this.#scorings = demands.map(({ shape }) => obtain(byScheduler, shape.schedulerName, scoringOf));
    for (const pool of pools) {
      for (const template of pool.variants)
        stage.probe(pool, (host) => this.#list(stage.placement, pool, template, host), template);
    }
  }

  /** What still waits, in the order of `demands`. */
  items(): Item[] {
    return this.demands.map(({ waiting }, i) => ({
      size: this.#sizes[i] ?? [],
      count: waiting.length,
      scoring: this.#scorings[i],
    }));
  }

  #list(placement: Placement, pool: Pool, template: NodeTemplate, host: Host): void {
    const capacity = this.resources.map((name) => placement.free(host, name));
    const mostOf = new Uint16Array(this.demands.length);
    const passesByKin = new Map<number, boolean>();
    this.demands.forEach((demand, i) => {
      const byResources = Math.min(MOST_PER_NODE, timesFitting(this.#sizes[i] ?? [], capacity));
      if (byResources === 0 || mispredictionOf(pool, demand.sample)) return;
      if (!obtain(passesByKin, this.#kin[i] ?? i, () => passes(placement, demand.sample, host))) return;
      mostOf[i] = this.#crowding[i] ? countFitting(placement, demand, host, byResources) : byResources;
    });
    const { price } = pool;
    if (!price || !mostOf.some(Boolean)) return;
    const bareCapacity = this.resources.map(
      (name, r) => (template.allocatable[name] ?? capacity[r] ?? 0) - amountOf(template.staticRequests ?? {}, name),
    );
    this.offers.push({ pool, template, perHour: price.perHour, capacity, bareCapacity, mostOf });
  }
}
