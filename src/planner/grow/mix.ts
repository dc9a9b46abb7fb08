/** The cutting-stock problem behind a purchase, in numbers alone: counts of pods on kinds of node. */

export interface Item {
  /** Its request of each resource. */
  readonly size: readonly number[];
  readonly count: number;
}

export interface NodeKind {
  /** What is free of each resource on an empty node. */
  readonly capacity: readonly number[];
  readonly perHour: number;
  /** How many of each item one node can hold; 0 for those that may not run there. */
  readonly mostOf: ArrayLike<number>;
  readonly available: number;
}

/** So many nodes of one kind, each holding these counts of items. Kinds and items are named by index. */
export interface Pattern {
  readonly kind: number;
  readonly nodes: number;
  readonly counts: readonly (readonly [item: number, count: number])[];
}

/** How many of an item fit in what is free. */
export function timesFitting(size: readonly number[], free: readonly number[]): number {
  let times = Infinity;
  for (let r = 0; r < size.length; r++) {
    const need = size[r] as number;
    if (need > 0) times = Math.min(times, Math.floor((free[r] as number) / need));
  }
  return Math.max(0, times);
}

/** No mix costs less: each resource has to be bought at the best rate that any kind offers. */
export function lowerBoundPerHour(items: readonly Item[], kinds: readonly NodeKind[]): number {
  const bounds = (items[0]?.size ?? []).map((_, r) => {
    const needed = items.reduce((total, { size, count }) => total + (size[r] ?? 0) * count, 0);
    const rates = kinds.map(({ capacity, perHour }) => perHour / Math.max(0, capacity[r] ?? 0));
    return needed > 0 ? needed * Math.min(...rates.filter((rate) => !Number.isNaN(rate))) : 0;
  });
  return Math.max(0, ...bounds.filter(Number.isFinite));
}
