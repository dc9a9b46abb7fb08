/** The cutting-stock problem behind a purchase, in numbers alone: counts of pods on kinds of node. */
import type { NumericScoring } from "./node-score.ts";

/** A range of positions in the scheduler's queue, which runs from 0 to 1. */
export interface QueuePosition {
  readonly from: number;
  readonly to: number;
}

export interface Item {
  /** Its request of each resource. CPU and memory come first. */
  readonly size: readonly number[];
  readonly count: number;
  /** Where its pods stand in the scheduler's queue. Absent means anywhere. */
  readonly queuePositions?: readonly QueuePosition[] | undefined;
  /** How its scheduler ranks nodes. Absent means `CLASSIC_SCORING`. */
  readonly scoring?: NumericScoring | undefined;
}

export interface NodeKind {
  /** What is free of each resource on an empty node. */
  readonly capacity: readonly number[];
  /** The same without its DaemonSet pods, if that is more. The scheduler scores by shares of this. */
  readonly bareCapacity?: readonly number[];
  readonly perHour: number;
  /** How many of each item one node can hold; 0 for those that may not run there. */
  readonly maxPodsPerNode: ArrayLike<number>;
  readonly available: number;
  /** In a purchase of up to so many nodes, its nodes can be kept shut until the scheduler has filled the others. */
  readonly gateLimit?: number;
  /** They are. The search makes such a kind as a copy of one that can. */
  readonly opensLast?: boolean;
}

/** So many nodes of one kind, each holding these counts of items. Kinds and items are named by index. */
export interface Pattern {
  readonly kind: number;
  readonly nodes: number;
  readonly counts: readonly (readonly [item: number, count: number])[];
  readonly opensLast?: boolean;
}

export type Packing = readonly Pattern[];

/** How many nodes there are of each kind. */
export type NodeCounts = readonly number[];

/** Never 0, so that free nodes can still be ranked by how much they hold. */
export const costOf = ({ perHour }: NodeKind): number => Math.max(perHour, 1e-6);

export const costOfNodeCounts = (nodeCounts: NodeCounts, kinds: readonly NodeKind[]): number =>
  kinds.reduce((total, kind, k) => total + (nodeCounts[k] ?? 0) * costOf(kind), 0);

export function nodeCountsOf(packing: Packing, kinds: readonly NodeKind[]): number[] {
  const nodeCounts = kinds.map(() => 0);
  for (const { kind, nodes } of packing) nodeCounts[kind] = (nodeCounts[kind] ?? 0) + nodes;
  return nodeCounts;
}

export const costOfPacking = (packing: Packing, kinds: readonly NodeKind[]): number =>
  costOfNodeCounts(nodeCountsOf(packing, kinds), kinds);

export const countNodes = (nodeCounts: NodeCounts): number => nodeCounts.reduce((total, nodes) => total + nodes, 0);

export const countPods = (items: readonly Item[]): number => items.reduce((total, { count }) => total + count, 0);

/** The items that the packing leaves unplaced. */
export function itemsLeftBy(packing: Packing, items: readonly Item[]): Item[] {
  const left = items.map(({ count }) => count);
  for (const { nodes, counts } of packing) for (const [i, count] of counts) left[i] = (left[i] ?? 0) - nodes * count;
  return items.map((item, i) => ({ ...item, count: left[i] ?? 0 }));
}

/** The cheapest way to hold up to `count` of an item with nothing beside them: `most` on a node of `kind`. */
export function cheapestAlone(
  item: number,
  count: number,
  kinds: readonly NodeKind[],
): { kind: number; cost: number; most: number } {
  let best = { kind: -1, cost: Infinity, most: 1 };
  kinds.forEach((candidate, kind) => {
    const [cost, most] = [costOf(candidate), Math.min(count, candidate.maxPodsPerNode[item] ?? 0)];
    if (cost / most < best.cost / best.most) best = { kind, cost, most };
  });
  return best;
}

/** What one of an item costs when it shares its nodes with no other. */
export function costAlone(item: number, kinds: readonly NodeKind[]): number {
  const { cost, most } = cheapestAlone(item, Infinity, kinds);
  return cost / most;
}

/** The kinds, with the packing's nodes subtracted from what is available. */
export function kindsLeftBy(packing: Packing, kinds: readonly NodeKind[]): NodeKind[] {
  const taken = nodeCountsOf(packing, kinds);
  return kinds.map((kind, k) => ({ ...kind, available: kind.available - (taken[k] ?? 0) }));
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
