/**
 * While the scheduler has cleared a nomination, another pod may take that room on a node that has just become ready.
 * So nominees get few nodes, and some free room for the pods that lose theirs.
 */
import { costOf, type Item, itemsLeftBy, kindsLeftBy, type NodeKind, type Packing, type Pattern } from "./packing.ts";

/** Prices that differ by less are equal. */
const TIE = 1e-9;

type Counts = Pattern["counts"];

const singleNodesOf = (packing: Packing): Pattern[] =>
  packing.flatMap((pattern) => Array.from({ length: pattern.nodes }, () => ({ ...pattern, nodes: 1 })));

/** Takes out the pods that a packing has beyond these items, from its first nodes on. */
export function withoutPadding(packing: Packing, items: readonly Item[]): Pattern[] {
  const padding = itemsLeftBy(packing, items).map(({ count }) => Math.max(0, -count));
  const kept = ([item, count]: Counts[number]): Counts => {
    const dropped = Math.min(count, padding[item] as number);
    (padding[item] as number) -= dropped;
    return count > dropped ? [[item, count - dropped]] : [];
  };
  return singleNodesOf(packing)
    .map((node) => ({ ...node, counts: node.counts.flatMap(kept) }))
    .filter(({ counts }) => counts.length > 0);
}

function together(a: Counts, b: Counts): Counts {
  const counts = new Map(a);
  for (const [item, count] of b) counts.set(item, (counts.get(item) ?? 0) + count);
  return [...counts];
}

const holds = ({ capacity, maxPodsPerNode }: NodeKind, counts: Counts, items: readonly Item[]): boolean =>
  counts.every(([item, count]) => count <= (maxPodsPerNode[item] ?? 0)) &&
  capacity.every(
    (free, r) => counts.reduce((sum, [item, n]) => sum + n * (items[item]?.size[r] ?? 0), 0) <= Math.max(0, free),
  );

/** Replaces two nodes of a kind with one that holds their pods and costs no more, for as long as that is possible. */
export function onFewerNodes(packing: Packing, items: readonly Item[], kinds: readonly NodeKind[]): Pattern[] {
  const available = kindsLeftBy(packing, kinds).map((kind) => kind.available);
  const unpaired = new Map<number, Pattern>();
  const done: Pattern[] = [];
  const open = singleNodesOf(packing);
  for (const node of open) {
    const other = unpaired.get(node.kind);
    const counts = together(node.counts, other?.counts ?? []);
    const mostCost = 2 * costOf(kinds[node.kind] as NodeKind) + TIE;
    const kind = other
      ? kinds.findIndex((each, k) => (available[k] ?? 0) > 0 && costOf(each) <= mostCost && holds(each, counts, items))
      : -1;
    if (kind < 0) {
      if (other) done.push(other);
      unpaired.set(node.kind, node);
    } else {
      unpaired.delete(node.kind);
      (available[kind] as number)--;
      open.push({ kind, nodes: 1, counts });
    }
  }
  return [...done, ...unpaired.values()];
}
