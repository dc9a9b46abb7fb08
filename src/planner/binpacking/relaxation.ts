/** The cheapest mix if parts of nodes could be bought: a linear program over patterns, by column generation. */

import { Knapsack } from "./knapsack.ts";
import { cheapestAlone, costOf, type Item, type NodeKind, type Pattern } from "./packing.ts";
import { needsOf, resourceRates, worthAt } from "./rates.ts";
import { type Column, Simplex } from "./simplex.ts";

/** The program is as good as solved when its cost is this close to the bound. */
const CLOSE_ENOUGH = 1.002;
/** How near to the best prices so far patterns are sought; 0 is at the program's own. */
const SMOOTHING = 0.8;

export interface Relaxation {
  /** Their `nodes` are not whole, and may be more than are available. */
  readonly patterns: readonly Pattern[];
  /** No mix costs less, even if the effort ran out. */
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

  // The program's own prices swing wildly, so patterns are sought near those that gave the best bound.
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
    // Scaled until no node is worth more than it costs, any prices value the pods at what every mix must pay.
    const overvalued = Math.max(...loads.map(({ cost, mostWorth }) => mostWorth / cost));
    if (worthAt(prices, demands) / overvalued > worthAt(stabilityCentre, demands))
      stabilityCentre = prices.map((price) => price / overvalued);
    columns = loads;
    left -= loads.reduce((sum, { steps }) => sum + steps, (entered * items.length ** 2) / 8);
  }
  const patterns = simplex.basis.map(({ kind, counts }, i) => ({ kind, counts, nodes: simplex.amounts[i] as number }));
  return { patterns, lowerBound: worthAt(stabilityCentre, demands) };
}
