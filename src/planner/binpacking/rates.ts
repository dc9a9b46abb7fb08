import { costOf, type Item, type NodeKind } from "./packing.ts";
import { type Column, Simplex } from "./simplex.ts";

const MOST_ROUNDS = 50;

/** How much of each resource the items ask for in all. */
export const needsOf = (items: readonly Item[]): number[] =>
  (items[0]?.size ?? []).map((_, r) => items.reduce((total, { size, count }) => total + (size[r] ?? 0) * count, 0));

export const worthAt = (rates: readonly number[], amounts: readonly number[]): number =>
  rates.reduce((total, rate, r) => total + rate * Math.max(0, amounts[r] ?? 0), 0);

/**
 * Dual prices for the resources: the highest valuation of the needs at which no node is worth more than it costs. The
 * pods' value at these prices is a lower bound on the cost of any packing.
 */
export function resourceRates(needs: readonly number[], kinds: readonly NodeKind[]): number[] {
  const rows = needs.flatMap((need, r) =>
    need > 0 && kinds.some(({ capacity }) => (capacity[r] ?? 0) > 0) ? [r] : [],
  );
  // Rows are scaled to shares of the need, since bytes and cores differ too much in size for stable pivots.
  const shareOf = ({ capacity }: NodeKind, r: number): number => Math.max(0, capacity[r] ?? 0) / (needs[r] ?? 1);
  const columns = [
    ...kinds.map((kind): Column => ({ cost: costOf(kind), counts: rows.map((r, row) => [row, shareOf(kind, r)]) })),
    ...rows.map((_, row): Column => ({ cost: 0, counts: [[row, -1]] })),
  ];
  const simplex = new Simplex<Column>(
    rows.map(() => 1),
    rows.map((r, row) => ({
      cost: Math.min(...kinds.map((kind) => costOf(kind) / shareOf(kind, r))),
      counts: [[row, 1]],
    })),
  );
  for (let round = 0; round < MOST_ROUNDS; round++) if (simplex.offerAll(columns) === 0) break;

  const rates = needs.map((need, r) => Math.max(0, simplex.prices[rows.indexOf(r)] ?? 0) / (need || 1));
  const overvalued = Math.max(1, ...kinds.map((kind) => worthAt(rates, kind.capacity) / costOf(kind)));
  return rates.map((rate) => rate / overvalued);
}

/** A lower bound on the cost, as if pods could be split and could run on any kind of node. */
export const resourceBound = (needs: readonly number[], kinds: readonly NodeKind[]): number =>
  kinds.some(({ perHour }) => perHour === 0) ? 0 : worthAt(resourceRates(needs, kinds), needs);
