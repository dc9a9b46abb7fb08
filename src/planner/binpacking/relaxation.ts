/** The linear relaxation of the cutting-stock problem, solved by column generation. */

import { Knapsack } from "./knapsack.ts";
import { cheapestAlone, costOf, type Item, type NodeKind, type Pattern } from "./packing.ts";
import { needsOf, resourceRates, worthAt } from "./rates.ts";
import { type Column, Simplex } from "./simplex.ts";

/** Stop once the cost is within this factor of the lower bound. */
const CLOSE_ENOUGH = 1.002;
/** Dual price smoothing: the weight of the best prices so far against the current ones. */
const SMOOTHING = 0.8;

export interface Relaxation {
  /** Their `nodes` are not whole, and may be more than are available. */
  readonly patterns: readonly Pattern[];
  /** A lower bound on the cost of any packing, valid even if the effort ran out. */
  readonly lowerBound: number;
}

interface PatternColumn extends Column {
  readonly kind: number;
}

/**
 * Every item must have a kind that holds it. `effort` counts the steps of the search for patterns, which starts
 * from those that are `known`.
 */
export function relax(
  items: readonly Item[],
  kinds: readonly NodeKind[],
  known: readonly Pattern[],
  effort: number,
): Relaxation {
  const demands = items.map(({ count }) => count);
  const simplex = new Simplex(
    demands,
    items.map(({ count }, item): PatternColumn => {
      const { kind, cost, most } = cheapestAlone(item, count, kinds);
      return { kind, cost, counts: [[item, most]] };
    }),
  );
  const rates = resourceRates(needsOf(items), kinds);
  const sacks = kinds.map((kind) => ({ cost: costOf(kind), knapsack: new Knapsack(items, kind, rates) }));
  let columns = known.map(({ kind, counts }) => ({ kind, counts, cost: sacks[kind]?.cost ?? 0 }));

  // Dual prices oscillate, so columns are priced near those that gave the best bound (Wentges smoothing).
  let stabilityCentre = items.map(({ size }) => worthAt(rates, size));
  let smoothing = SMOOTHING;
  for (let left = effort; left > 0 && smoothing >= 0; ) {
    const entered = simplex.offerAll(columns);
    if (simplex.cost <= worthAt(stabilityCentre, demands) * CLOSE_ENOUGH) break;
    smoothing = entered > 0 ? SMOOTHING : smoothing - SMOOTHING / 2;
    const prices = stabilityCentre.map((price, i) =>
      Math.max(0, smoothing * price + (1 - smoothing) * (simplex.prices[i] ?? 0)),
    );
    const loads = sacks.map(({ cost, knapsack }, kind) => ({ kind, cost, ...knapsack.best(prices) }));
    // Farley's bound: dual prices, scaled to be feasible, give a lower bound on the cost.
    const overvalued = Math.max(...loads.map(({ cost, mostWorth }) => mostWorth / cost));
    if (worthAt(prices, demands) / overvalued > worthAt(stabilityCentre, demands))
      stabilityCentre = prices.map((price) => price / overvalued);
    columns = loads;
    left -= loads.reduce((sum, { steps }) => sum + steps, (entered * items.length ** 2) / 8);
  }
  const patterns = simplex.basis.map(({ kind, counts }, i) => ({ kind, counts, nodes: simplex.amounts[i] as number }));
  return { patterns, lowerBound: worthAt(stabilityCentre, demands) };
}
