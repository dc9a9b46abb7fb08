import { Random } from "../../model/random.ts";
import { costOf, type NodeCounts, type NodeKind } from "./packing.ts";

/** Nodes taken out, and nodes put in. */
const SWAPS = [
  [1, 0],
  [0, 1],
  [1, 1],
  [1, 1],
  [2, 1],
  [1, 2],
  [2, 2],
  [3, 1],
  [3, 2],
] as const;
const BULK_CHANCE = 0.5;
const PREFERRED_CHANCE = 0.5;

/** Proposes node counts close to the given ones, for local search. It is seeded, so it is repeatable. */
export class NeighbourGenerator {
  readonly #random = new Random(0, "moves");
  readonly #costs: readonly number[];
  readonly #available: readonly number[];
  readonly #preferred: readonly number[];

  /** The `preferred` kinds are put in more often than the others. */
  constructor(kinds: readonly NodeKind[], preferred: readonly number[]) {
    this.#costs = kinds.map(costOf);
    this.#available = kindsIn(kinds.map(({ available }) => available));
    this.#preferred = preferred;
  }

  near(nodeCounts: NodeCounts): NodeCounts {
    const next = [...nodeCounts];
    if (this.#random.chance(BULK_CHANCE)) this.#convert(next);
    else this.#swap(next);
    return next;
  }

  #swap(nodeCounts: number[]): void {
    const [out, into] = this.#random.pick(SWAPS) ?? [0, 0];
    for (let i = 0; i < out; i++) this.#takeOut(nodeCounts, () => 1);
    for (let i = 0; i < into; i++) this.#putIn(nodeCounts, () => 1);
  }

  /** Swaps many nodes at once for others of the same total price, to escape a local minimum of single swaps. */
  #convert(nodeCounts: number[]): void {
    const random = this.#random;
    let freed = 0;
    for (let i = random.between(1, 2); i > 0; i--)
      freed += this.#takeOut(nodeCounts, (nodes) => (random.chance(0.5) ? nodes : random.between(1, nodes)));
    for (const share of [random.chance(0.5) ? 1 : random.next(), 1])
      freed -= this.#putIn(nodeCounts, (cost) => Math.max(0, Math.floor((freed * share) / cost + random.next())));
  }

  /** Returns the price of what it took. */
  #takeOut(nodeCounts: number[], countOf: (nodes: number) => number): number {
    const kind = this.#random.pick(kindsIn(nodeCounts));
    return kind === undefined ? 0 : -this.#change(nodeCounts, kind, -countOf(nodeCounts[kind] ?? 0));
  }

  #putIn(nodeCounts: number[], countOf: (cost: number) => number): number {
    const random = this.#random;
    const preferred = random.chance(PREFERRED_CHANCE) ? random.pick(this.#preferred) : undefined;
    const kind = preferred ?? random.pick(this.#available) ?? 0;
    return this.#change(nodeCounts, kind, countOf(this.#costs[kind] ?? 1));
  }

  #change(nodeCounts: number[], kind: number, nodes: number): number {
    nodeCounts[kind] = (nodeCounts[kind] ?? 0) + nodes;
    return nodes * (this.#costs[kind] ?? 0);
  }
}

export function kindsIn(nodeCounts: NodeCounts): number[] {
  const kinds: number[] = [];
  for (let kind = 0; kind < nodeCounts.length; kind++) if (nodeCounts[kind]) kinds.push(kind);
  return kinds;
}
