import { kindsIn, NeighbourGenerator } from "./neighbours.ts";
import { Packer } from "./packer.ts";
import {
  costOfNodeCounts,
  countPods,
  type Item,
  type NodeCounts,
  type NodeKind,
  nodeCountsOf,
  type Packing,
} from "./packing.ts";
import { needsOf } from "./rates.ts";
import { SchedulerEstimate } from "./scheduler-estimate.ts";

/** A candidate is dropped early once its summed cost trails the best by this share of its price: about one second boot. */
const LAG = 0.22;
const MOVES_PER_POD = 40;
const MOST_MOVES = 10_000;
/** A candidate must win by more than rounding error. */
const MARGIN = 1e-9;

interface Candidate {
  readonly nodeCounts: NodeCounts;
  /** The cost in each arrival sample. */
  readonly costs: readonly number[];
  readonly mean: number;
}

/** Local search for the node counts with the lowest expected cost, among those that can hold every pod. */
export class Search {
  readonly #items: readonly Item[];
  readonly #kinds: readonly NodeKind[];
  readonly #needs: readonly number[];
  readonly #packer: Packer;
  readonly #estimate: SchedulerEstimate | undefined;
  readonly #samples: number;
  #best: Candidate;

  /** With any arrival samples, the cost includes a second purchase for the pods that the scheduler leaves pending. */
  constructor(items: readonly Item[], kinds: readonly NodeKind[], samples: number) {
    this.#items = items;
    this.#kinds = kinds;
    this.#needs = needsOf(items);
    this.#packer = new Packer(items, kinds);
    this.#samples = Math.max(1, samples);
    this.#estimate = samples > 0 ? new SchedulerEstimate(items, kinds) : undefined;
    this.#best = { nodeCounts: [], costs: [], mean: Infinity };
  }

  /** The best of the given packings, each of which holds every pod. */
  choose(packings: readonly Packing[]): Packing {
    const allNodeCounts = packings.map((packing): NodeCounts => nodeCountsOf(packing, this.#kinds));
    for (const nodeCounts of allNodeCounts) this.#challenge(nodeCounts);
    return packings[allNodeCounts.indexOf(this.#best.nodeCounts)] ?? [];
  }

  /** Starts from the best of `starts`, and prefers the kinds of the last. `effort` counts nodes examined. */
  improve(starts: readonly Packing[], effort: number): Packing {
    const start = this.choose(starts);
    const first = this.#best.nodeCounts;
    const neighbours = new NeighbourGenerator(this.#kinds, kindsIn(nodeCountsOf(starts.at(-1) ?? [], this.#kinds)));
    const seen = new Set([first.join()]);
    const mostMoves = Math.min(MOST_MOVES, MOVES_PER_POD * countPods(this.#items));
    const effortOfMove = this.#kinds.length * this.#needs.length;
    for (let move = 0; move < mostMoves && this.#effort + move * effortOfMove < effort; move++) {
      const nodeCounts = neighbours.near(this.#best.nodeCounts);
      if (!this.#isPromising(nodeCounts)) continue;
      const key = nodeCounts.join();
      if (seen.has(key)) continue;
      seen.add(key);
      if (this.#packer.holdsAll(nodeCounts)) this.#challenge(nodeCounts);
    }

    const { nodeCounts } = this.#best;
    return nodeCounts === first ? start : this.#packer.fill(nodeCounts);
  }

  get #effort(): number {
    return this.#packer.effort + (this.#estimate?.effort ?? 0);
  }

  #isPromising(nodeCounts: NodeCounts): boolean {
    const kinds = this.#kinds;
    const supplyOf = (r: number): number =>
      kinds.reduce((total, { capacity }, k) => total + Math.max(0, capacity[r] ?? 0) * (nodeCounts[k] ?? 0), 0);
    return (
      costOfNodeCounts(nodeCounts, kinds) < this.#best.mean - MARGIN &&
      this.#needs.every((need, r) => need <= supplyOf(r)) &&
      kinds.every(({ available }, k) => (nodeCounts[k] ?? 0) <= available)
    );
  }

  /** Scores a candidate on the same samples as the best so far, and keeps it if it is cheaper. */
  #challenge(nodeCounts: NodeCounts): void {
    const price = costOfNodeCounts(nodeCounts, this.#kinds);
    const samples = this.#samples;
    const costs: number[] = [];
    for (let sample = 0, lag = 0; sample < samples; sample++) {
      const cost = price + (this.#estimate?.secondPurchase(nodeCounts, sample) ?? 0);
      costs.push(cost);
      lag += cost - (this.#best.costs[sample] ?? Infinity);
      if (lag > price * LAG * (1 - sample / samples)) return;
    }
    const mean = costs.reduce((total, cost) => total + cost, 0) / samples;
    if (mean < this.#best.mean - MARGIN) this.#best = { nodeCounts, costs, mean };
  }
}
