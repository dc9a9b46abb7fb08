import { type ArrivalSample, arrivalSampleOf, arrivalsOf, triesBefore } from "./arrival-samples.ts";
import { CLASSIC_SCORING, type NumericScoring } from "./node-score.ts";
import { cheapestAlone, costAlone, type Item, type NodeCounts, type NodeKind } from "./packing.ts";
import { PackingState } from "./packing-state.ts";

/** In batches, the second node arrives once the first has refused this many pods. */
const HEAD_START_REFUSALS = 4;

/** Simulates kube-scheduler on a set of new nodes, to estimate which pods it would leave pending. */
export class SchedulerEstimate {
  readonly #items: readonly Item[];
  readonly #packingState: PackingState;
  readonly #samples: ArrivalSample[] = [];
  readonly #scorings: readonly NumericScoring[];
  readonly #podCosts: readonly number[];
  readonly #nodeCosts: readonly number[];
  /** By item: the most that any node holds, which is what the spread score is scaled by. */
  readonly #mostHeld: Uint16Array;
  /** A ring buffer. A pod that finds no node goes to the back. */
  #queue = new Int32Array();
  #head = 0;
  #waiting = 0;
  #tries = 0;

  constructor(items: readonly Item[], kinds: readonly NodeKind[]) {
    this.#items = items;
    this.#packingState = new PackingState(items, kinds);
    this.#mostHeld = new Uint16Array(items.length);
    this.#scorings = items.map(({ scoring }) => scoring ?? CLASSIC_SCORING);
    this.#podCosts = items.map((_, item) => costAlone(item, kinds));
    this.#nodeCosts = items.map((_, item) => cheapestAlone(item, 1, kinds).cost);
  }

  get effort(): number {
    return this.#packingState.visits + this.#tries;
  }

  /** The approximate cost of nodes for the pods left pending in one sample. `order` is the order of purchase. */
  secondPurchase(nodeCounts: NodeCounts, order: readonly number[], index: number): number {
    const take = (this.#samples[index] ??= arrivalSampleOf(this.#items, index));
    this.#simulateArrivals(arrivalsOf(nodeCounts, order, take), take);

    let [pods, oneNode] = [0, 0];
    for (let i = 0; i < this.#waiting; i++) {
      const item = this.#queue[(this.#head + i) % this.#queue.length] as number;
      pods += this.#podCosts[item] as number;
      oneNode = Math.max(oneNode, this.#nodeCosts[item] as number);
    }
    // The last node of that purchase is half empty on average.
    return Math.max(oneNode, pods + oneNode / 2);
  }

  #simulateArrivals(arrivals: readonly number[], take: ArrivalSample): void {
    const { queue, batches } = take;
    this.#packingState.reset(arrivals.length);
    this.#mostHeld.fill(0);
    if (this.#queue.length !== queue.length) this.#queue = new Int32Array(queue.length);
    this.#queue.set(queue);
    this.#head = 0;
    this.#waiting = queue.length;
    for (let i = 0, tried = 0; i < arrivals.length; i++) {
      // A DaemonSet's pod is created only after its node, so pods that are already queued can take its room.
      this.#packingState.add(arrivals[i] as number, batches !== undefined);
      const tries = Math.min(this.#waiting, Math.floor(triesBefore(i + 1, arrivals.length, take)) - tried);
      const isHeadStart = i === 0 && batches !== undefined && arrivals.length > 1;
      this.#schedule(tries, isHeadStart ? HEAD_START_REFUSALS : Infinity);
      tried += tries;
    }
  }

  #schedule(tries: number, mostRefusals: number): void {
    const packingState = this.#packingState;
    const queue = this.#queue;
    this.#tries += tries;
    const perPod = Math.log(packingState.kindOf.length + 2);
    for (let left = tries, refusals = 0; left > 0 && refusals < mostRefusals; left--) {
      const item = queue[this.#head] as number;
      const most = this.#mostHeld[item] as number;
      const scoring = this.#scorings[item] as NumericScoring;
      const spread = (scoring.spreadWeight * perPod) / (most * perPod + (scoring.maxSkew - 1) || 1);
      const node = packingState.assume(item, spread, false, scoring);
      if (node < 0) {
        refusals++;
        queue[(this.#head + this.#waiting) % queue.length] = item;
      } else {
        this.#waiting--;
        this.#mostHeld[item] = Math.max(most, packingState.held(node, item));
      }
      this.#head = (this.#head + 1) % queue.length;
    }
  }
}
