import type { Item, NodeKind, Packing, Pattern } from "./packing.ts";

/** A problem without the items that no kind takes and the kinds that take no item. */
export interface Problem {
  readonly items: readonly Item[];
  readonly kinds: readonly NodeKind[];
  /** Translates a packing back to the indexes of the original problem. */
  readonly restore: (packing: Packing) => Pattern[];
}

const indexesOf = <Value>(values: readonly Value[], keep: (value: Value, index: number) => unknown): number[] =>
  values.flatMap((value, index) => (keep(value, index) ? [index] : []));

export function narrowed(items: readonly Item[], kinds: readonly NodeKind[]): Problem {
  const open = kinds.filter(({ available }) => available > 0);
  const itemAt = indexesOf(items, ({ count }, i) => count > 0 && open.some(({ maxPodsPerNode }) => maxPodsPerNode[i]));
  const kindAt = indexesOf(
    kinds,
    ({ available, maxPodsPerNode }) => available > 0 && itemAt.some((i) => maxPodsPerNode[i]),
  );
  return {
    items: itemAt.map((i) => items[i] as Item),
    kinds: kindAt.map((k) => {
      const kind = kinds[k] as NodeKind;
      return { ...kind, maxPodsPerNode: Uint16Array.from(itemAt, (i) => kind.maxPodsPerNode[i] ?? 0) };
    }),
    restore: (packing) =>
      packing.map(({ kind, counts, ...rest }) => ({
        ...rest,
        kind: kindAt[kind] as number,
        counts: counts.map(([item, count]) => [itemAt[item] as number, count]),
      })),
  };
}

/** A systematic sample: one pod in every `stride`. A stride under 1 repeats some. */
export function sampled(items: readonly Item[], stride: number): Item[] {
  let before = 0;
  return items.map((item) => {
    const count = Math.round((before + item.count) / stride) - Math.round(before / stride);
    before += item.count;
    return { ...item, count };
  });
}

const takersOf = (item: number, kinds: readonly NodeKind[]): number =>
  new Set(
    kinds.flatMap(({ maxPodsPerNode, capacity, perHour }) =>
      maxPodsPerNode[item] ? `${perHour} ${capacity.join()}` : [],
    ),
  ).size;

/** Whether any item could go on nodes of more than one size or price. */
export const hasChoice = (items: readonly Item[], kinds: readonly NodeKind[]): boolean =>
  items.some((_, item) => takersOf(item, kinds) > 1);
