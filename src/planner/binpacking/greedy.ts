import { costOf, type Item, type NodeKind, type Pattern, timesFitting } from "./packing.ts";

/** After this many items in a row that do not fit, a fill skips ahead in growing strides. */
const MISSES_BEFORE_SKIPPING = 32;
/** Placed items are dropped from a list once they are this share of it. */
const MOST_PLACED = 1 / 256;
/** When items times kinds come to more than this, each node is chosen from a shortlist of kinds. */
const MOST_TRIALS = 300_000;
const FEWEST_KINDS = 12;
const TIE = 1e-9;

interface RemainingItem {
  readonly index: number;
  readonly size: readonly number[];
  /** `size[0]`, kept apart because it alone rules out most items. */
  readonly cpu: number;
  /** Its least possible cost: its share of the price of the node that suits it best. */
  readonly worth: number;
  /** The same cost, ignoring limits on pods per node. */
  readonly resourceCost: number;
  readonly kindCount: number;
  left: number;
}

interface ItemList {
  /** Most costly first. It may still list items that are all placed. */
  byWorth: readonly RemainingItem[];
  /** For each resource, the smallest request of any item. */
  readonly least: readonly number[];
}

interface Trial {
  readonly kind: number;
  readonly counts: [RemainingItem, number][];
  readonly worth: number;
  readonly worthPerDollar: number;
}

/** How much of a node an item takes, in the resource of which it takes most. */
function shareOf(size: readonly number[], { capacity }: NodeKind): number {
  let largest = 0;
  for (let r = 0; r < size.length; r++) {
    const need = size[r] as number;
    if (need) largest = Math.max(largest, need / (capacity[r] ?? 1));
  }
  return largest;
}

/** The available kinds that can hold the seed item, by index. If there are more than `most`, the cheapest for it. */
function kindsFor(
  seed: RemainingItem,
  kinds: readonly NodeKind[],
  available: readonly number[],
  most: number,
): number[] {
  const open: number[] = [];
  kinds.forEach((kind, index) => {
    if ((available[index] ?? 0) > 0 && kind.maxPodsPerNode[seed.index]) open.push(index);
  });
  if (open.length <= most) return open;
  const costs = kinds.map((kind) => costOf(kind) * shareOf(seed.size, kind));
  const highest = Float64Array.from(open.map((index) => costs[index] as number)).sort()[most - 1] as number;
  return open.filter((index) => (costs[index] as number) <= highest).slice(0, most);
}

function remainingItemOf({ size, count }: Item, index: number, kinds: readonly NodeKind[]): RemainingItem {
  let [worth, resourceCost, kindCount] = [Infinity, Infinity, 0];
  for (const kind of kinds) {
    const most = kind.maxPodsPerNode[index] ?? 0;
    if (most === 0 || kind.available <= 0) continue;
    const share = shareOf(size, kind);
    const capped = most < timesFitting(size, kind.capacity);
    resourceCost = Math.min(resourceCost, costOf(kind) * share);
    worth = Math.min(worth, costOf(kind) * (capped ? 1 / most : share));
    kindCount++;
  }
  return { index, size, cpu: size[0] ?? 0, worth, resourceCost, kindCount, left: count };
}

/** Fills one node with the seed item, then with whatever else fits, most costly first. */
function fill(kind: NodeKind, index: number, seed: RemainingItem, { byWorth, least }: ItemList): Trial {
  const free = [...kind.capacity];
  const counts: [RemainingItem, number][] = [];
  let worth = 0;
  const take = (remaining: RemainingItem): boolean => {
    if (remaining.cpu > (free[0] as number) && remaining.cpu > 0) return false;
    const most = kind.maxPodsPerNode[remaining.index] ?? 0;
    const count = most && Math.min(most, remaining.left, timesFitting(remaining.size, free));
    if (count === 0) return false;
    for (let r = 0; r < free.length; r++) free[r] = (free[r] as number) - count * (remaining.size[r] as number);
    counts.push([remaining, count]);
    worth += count * remaining.resourceCost;
    return true;
  };
  take(seed);
  for (let i = 0, misses = 0; i < byWorth.length; i += 1 + (Math.max(0, misses - MISSES_BEFORE_SKIPPING) >> 1)) {
    const remaining = byWorth[i] as RemainingItem;
    if (remaining === seed || remaining.left === 0) continue;
    if (!take(remaining)) misses++;
    else if (timesFitting(least, free) === 0) break;
  }
  return { kind: index, counts, worth, worthPerDollar: worth / costOf(kind) };
}

// At equal value for money, a larger node loses less to DaemonSets and to unusable remainders.
const isBetter = (a: Trial, b: Trial): boolean =>
  Math.abs(a.worthPerDollar - b.worthPerDollar) > TIE ? a.worthPerDollar > b.worthPerDollar : a.worth > b.worth + TIE;

/** Greedy packing: takes the hardest item, opens the node that packs the most value for its price, and repeats. */
export function greedyPacking(items: readonly Item[], kinds: readonly NodeKind[]): Pattern[] {
  const available = kinds.map((kind) => kind.available);
  const remainingItems = items
    .map((item, i) => remainingItemOf(item, i, kinds))
    .filter(({ left, kindCount }) => left > 0 && kindCount > 0);
  // Among items with a low limit per node, the most numerous goes first, or it would end up on nodes of its own.
  const byWorth = remainingItems.toSorted((a, b) => b.worth - a.worth || b.left - a.left);
  const hardestFirst = byWorth.toSorted((a, b) => a.kindCount - b.kindCount);

  const least = (items[0]?.size ?? []).map((_, r) =>
    remainingItems.reduce((smallest, { size }) => Math.min(smallest, size[r] ?? 0), Infinity),
  );
  const itemList: ItemList = { byWorth, least };
  const mostKinds = Math.max(FEWEST_KINDS, Math.floor(MOST_TRIALS / remainingItems.length));

  const patterns: Pattern[] = [];
  let placed = 0;
  for (const seed of hardestFirst) {
    while (seed.left > 0) {
      let best: Trial | undefined;
      for (const index of kindsFor(seed, kinds, available, mostKinds)) {
        const trial = fill(kinds[index] as NodeKind, index, seed, itemList);
        if (trial.counts[0]?.[0] === seed && (!best || isBetter(trial, best))) best = trial;
      }
      if (!best) break;

      const { kind, counts } = best;
      const nodes = Math.min(
        available[kind] ?? 0,
        ...counts.map(([remaining, count]) => Math.floor(remaining.left / count)),
      );
      available[kind] = (available[kind] ?? 0) - nodes;
      for (const [remaining, count] of counts) {
        remaining.left -= nodes * count;
        if (remaining.left === 0) placed++;
      }
      if (placed > itemList.byWorth.length * MOST_PLACED) {
        itemList.byWorth = itemList.byWorth.filter(({ left }) => left > 0);
        placed = 0;
      }
      patterns.push({ kind, nodes, counts: counts.map(([remaining, count]) => [remaining.index, count]) });
    }
  }
  return patterns;
}
