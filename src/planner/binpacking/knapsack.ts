import { type Item, type NodeKind, timesFitting } from "./packing.ts";

/** The search for one node's load gives up after looking at items this many times. */
const MOST_STEPS = 400;
const WEIGHT_STEP = 0.2;
const LEAST_WEIGHT = 1e-4;

export interface Load {
  readonly counts: readonly (readonly [item: number, count: number])[];
  /** An upper bound on the value of any load, valid even if the search was cut short. */
  readonly mostWorth: number;
  readonly steps: number;
}

interface Candidate {
  readonly item: number;
  readonly size: readonly number[];
  readonly most: number;
  price: number;
  resourceCost: number;
}

/**
 * The pricing problem: finds the most valuable load for a kind of node, by branch and bound. The bound is a surrogate
 * relaxation, which sums all resources by weights. Each call raises the weights of those that ran out.
 */
export class Knapsack {
  readonly #capacity: readonly number[];
  readonly #candidates: readonly Candidate[];
  #weights: readonly number[];

  constructor(items: readonly Item[], { capacity, maxPodsPerNode }: NodeKind, rates: readonly number[]) {
    this.#capacity = capacity.map((amount) => Math.max(0, amount));
    this.#candidates = items
      .map(({ size, count }, item) => ({
        item,
        size,
        most: Math.min(count, maxPodsPerNode[item] ?? 0),
        price: 0,
        resourceCost: 0,
      }))
      .filter(({ most }) => most > 0);
    this.#weights = capacity.map((amount, r) => (amount > 0 ? Math.max(1e-12, amount * (rates[r] ?? 0)) : 0));
  }

  best(prices: ArrayLike<number>): Load {
    const order = this.#candidates.filter(({ item }) => (prices[item] as number) > 0);
    for (const candidate of order) {
      candidate.price = prices[candidate.item] as number;
      candidate.resourceCost = this.#bulkOf(candidate.size);
    }
    order.sort((a, b) => b.price * a.resourceCost - a.price * b.resourceCost);

    const free = [...this.#capacity];
    const taken: [item: number, count: number][] = [];
    let [counts, bestWorth, steps] = [[...taken], 0, 0];
    const search = (from: number, room: number, worth: number): void => {
      if (worth > bestWorth + 1e-12) [counts, bestWorth] = [[...taken], worth];
      for (let i = from; i < order.length && steps < MOST_STEPS; i++, steps++) {
        const { item, size, most, price, resourceCost } = order[i] as Candidate;
        if (worth + (room * price) / resourceCost <= bestWorth + 1e-12) return;
        for (let count = Math.min(most, timesFitting(size, free)); count > 0 && steps < MOST_STEPS; count--) {
          steps += 2;
          shift(free, size, -count);
          taken.push([item, count]);
          search(i + 1, room - count * resourceCost, worth + count * price);
          taken.pop();
          shift(free, size, count);
        }
      }
    };
    search(0, this.#bulkOf(free), 0);
    const relaxed = this.#relax(order);
    return { counts, mostWorth: steps < MOST_STEPS ? bestWorth + 1e-12 : relaxed, steps: steps + 8 * order.length };
  }

  #bulkOf(size: readonly number[]): number {
    return this.#weights.reduce(
      (sum, weight, r) => sum + (weight && (weight * (size[r] ?? 0)) / (this.#capacity[r] ?? 1)),
      0,
    );
  }

  /** The value of the fractional knapsack under the surrogate constraint. */
  #relax(order: readonly Candidate[]): number {
    const used = this.#capacity.map(() => 0);
    let [room, worth] = [this.#bulkOf(this.#capacity), 0];
    for (const { size, most, price, resourceCost } of order) {
      const count = Math.min(most, room / resourceCost);
      shift(used, size, count);
      worth += count * price;
      room -= count * resourceCost;
      if (count < most) break;
    }
    const top = Math.max(...this.#weights);
    this.#weights = this.#weights.map((weight, r) => {
      const excess = Math.min(1, (used[r] ?? 0) / (this.#capacity[r] ?? 1) - 1);
      return weight && Math.max(LEAST_WEIGHT, (weight / top) * (1 + WEIGHT_STEP * excess));
    });
    return worth;
  }
}

function shift(amounts: number[], size: readonly number[], times: number): void {
  for (let r = 0; r < amounts.length; r++) amounts[r] = (amounts[r] as number) + times * (size[r] as number);
}
