import { type ArrivalSample, arrivalSampleOf, arrivalsOf, triesAfter } from "./arrival-samples.ts";
import { CLASSIC_SCORING, type NumericScoring } from "./node-score.ts";
import { cheapestAlone, costAlone, type Item, type NodeCounts, type NodeKind } from "./packing.ts";
import { PackingState } from "./packing-state.ts";
import { needsOf, resourceBound } from "./rates.ts";

/**
 * A second purchase makes pods wait for another boot. To avoid that is worth this share of what all the pods cost, or
 * one more node.
 */
const SECOND_BOOT_SHARE = 0.2;

/** Simulates kube-scheduler on a set of new nodes, to estimate which pods it would leave pending. */
export class SchedulerEstimate {
  readonly #items: readonly Item[];
  readonly #kinds: readonly NodeKind[];
  readonly #packingState: PackingState;
  readonly #samples: ArrivalSample[] = [];
  readonly #scorings: readonly NumericScoring[];
  readonly #podCosts: readonly number[];
  readonly #nodeCosts: readonly number[];
  readonly #secondBootCost: number;
  /** A ring buffer. A pod that finds no node goes to the back. */
  #queue = new Int32Array();
  #head = 0;
  #waiting = 0;
  #tries = 0;

  constructor(items: readonly Item[], kinds: readonly NodeKind[]) {
    this.#items = items;
    this.#kinds = kinds;
    this.#packingState = new PackingState(items, kinds);
    this.#scorings = items.map(({ scoring }) => scoring ?? CLASSIC_SCORING);
    this.#podCosts = items.map((_, item) => costAlone(item, kinds));
    this.#nodeCosts = items.map((_, item) => cheapestAlone(item, 1, kinds).cost);
    this.#secondBootCost = SECOND_BOOT_SHARE * resourceBound(needsOf(items), kinds);
  }

  get effort(): number {
    return this.#packingState.visits + this.#tries;
  }

  /** The approximate cost of the pods left pending in one sample. */
  secondPurchase(nodeCounts: NodeCounts, index: number): number {
    const sample = (this.#samples[index] ??= arrivalSampleOf(this.#items, index));
    this.#simulateArrivals(arrivalsOf(nodeCounts, sample), sample);
    if (this.#waiting === 0) return 0;

    let [pods, oneNode] = [0, 0];
    for (let i = 0; i < this.#waiting; i++) {
      const item = this.#queue[(this.#head + i) % this.#queue.length] as number;
      pods += this.#podCosts[item] as number;
      oneNode = Math.max(oneNode, this.#nodeCosts[item] as number);
    }
    // The last node of that purchase is half empty on average.
    return Math.max(oneNode, pods + oneNode / 2) + Math.max(oneNode, this.#secondBootCost);
  }

  #simulateArrivals(arrivals: readonly number[], sample: ArrivalSample): void {
    const { queue } = sample;
    this.#packingState.reset(arrivals.length);
    if (this.#queue.length !== queue.length) this.#queue = new Int32Array(queue.length);
    this.#queue.set(queue);
    this.#head = 0;
    this.#waiting = queue.length;
    for (const isLast of [false, true]) {
      const together = arrivals.filter((kind) => Boolean(this.#kinds[kind]?.opensLast) === isLast);
      together.forEach((kind, i) => {
        this.#packingState.add(kind);
        this.#schedule(Math.min(this.#waiting, triesAfter(i, together.length, sample)));
      });
    }
  }

  #schedule(tries: number): void {
    const packingState = this.#packingState;
    const queue = this.#queue;
    this.#tries += tries;
    for (let left = tries; left > 0; left--) {
      const item = queue[this.#head] as number;
      const node = packingState.assume(item, this.#scorings[item] as NumericScoring);
      if (node < 0) {
        queue[(this.#head + this.#waiting) % queue.length] = item;
      } else {
        this.#waiting--;
      }
      this.#head = (this.#head + 1) % queue.length;
    }
  }
}
