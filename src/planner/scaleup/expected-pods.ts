/**
 * A node outlives the pods that it is bought for. While pods keep coming, a small purchase is therefore judged by how
 * well the pods to come would fill the rest of the node.
 */
import { byKey } from "../../model/cluster.ts";
import type { Pod } from "../../model/pod.ts";
import { amountOf, PODS } from "../../model/resources.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { timesFitting } from "../binpacking/packing.ts";
import { estimatePerHour } from "../state/price.ts";
import { poolOf, recentPodsOf, type Trend } from "../state/trends.ts";
import type { Estimation } from "./context.ts";
import { countWaiting, waitingPerHour } from "./equivalence-groups.ts";
import type { NodeGroupOption } from "./fit-matrix.ts";

/** An expected pod counts for this much of a waiting one: it comes later, or not at all. */
const WEIGHT = 0.97;
/** The more room there is for the trend to fill, the longer it stands empty. */
const IDLING = 0.15;
/** Small pods are too few to fill every gap, so a node counts as full once this many did not fit. */
const MOST_MISSES = 3;
/** So many of the recent pods stand for all, and a node is filled from them in so many orders. */
const SAMPLE = { pods: 48, orders: 4 };
/** A larger purchase is worth a search, and leaves little room over. */
const MOST_WAITING = 64;

interface Load {
  readonly size: readonly number[];
  readonly perHour: number;
}

function sampleOf(pods: readonly Pod[]): Pod[] {
  const sorted = pods.toSorted((a, b) => a.createdMs - b.createdMs || byKey(a, b));
  // A prime stride visits all of them in a mixed order, and repeats them if they are few.
  return Array.from({ length: sorted.length && SAMPLE.pods }, (_, i) => sorted[(i * 1_000_003) % sorted.length] as Pod);
}

export class ExpectedPods {
  readonly #estimation: Estimation;
  readonly #trends: ReadonlyMap<string, Trend>;
  readonly #samples = new Map<Trend, Pod[]>();
  readonly #loads = new Map<NodeGroupOption, Load[]>();

  private constructor(estimation: Estimation, trends: ReadonlyMap<string, Trend>) {
    this.#estimation = estimation;
    this.#trends = trends;
  }

  /** Undefined unless more is expected than waits now. */
  static of(estimation: Estimation): ExpectedPods | undefined {
    const { demand, options } = estimation.matrix;
    if (!estimation.objective.expectsPods || countWaiting(demand) > MOST_WAITING) return undefined;
    const trends = estimation.projected.trends;
    const expected = options.map(({ template }) => trends.get(poolOf(template))?.perHour ?? 0);
    return Math.max(0, ...expected) > waitingPerHour(demand) ? new ExpectedPods(estimation, trends) : undefined;
  }

  /** What the `free` room on a node of the option is worth, at the estimated prices. */
  worthOf(option: NodeGroupOption, free: readonly number[]): number {
    const trend = this.#trends.get(poolOf(option.template));
    if (!trend) return 0;
    const loads = getOrCreate(this.#loads, option, () => this.#loadsOn(option, trend));
    const comingPerHour = (trend.perHour * loads.length) / SAMPLE.pods;
    let filled = 0;
    for (let order = 0; order < SAMPLE.orders; order++) {
      const [left, start] = [[...free], Math.floor((order * loads.length) / SAMPLE.orders)];
      let misses = 0;
      for (const { size, perHour } of [...loads.slice(start), ...loads.slice(0, start)]) {
        if (timesFitting(size, left) > 0) {
          size.forEach((need, r) => ((left[r] as number) -= need));
          filled += perHour / SAMPLE.orders;
        } else if (++misses === MOST_MISSES) break;
      }
    }
    return filled && (WEIGHT * filled * comingPerHour) / (comingPerHour + IDLING * filled);
  }

  /** Those of the sample that may run on a node of the option. */
  #loadsOn({ group, template }: NodeGroupOption, trend: Trend): Load[] {
    const { projected, matrix } = this.#estimation;
    const sample = getOrCreate(this.#samples, trend, () => sampleOf(recentPodsOf(this.#estimation, trend)));
    const asked = ({ shape }: Pod): boolean =>
      Object.keys(shape.requests).every((name) => matrix.resources.includes(name));
    const suited = projected.probe(
      group,
      (host) => sample.filter((pod) => asked(pod) && !projected.simulation.checkNodeLocal(pod, host)),
      template,
    );
    return (suited ?? []).map(({ shape: { requests } }) => ({
      size: matrix.resources.map((name) => (name === PODS ? 1 : amountOf(requests, name))),
      perHour: estimatePerHour(requests),
    }));
  }
}
