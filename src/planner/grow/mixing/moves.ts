import { Random } from "../../../model/random.ts";
import { costOf, type Lineup, type NodeKind } from "../mix.ts";

/** Nodes taken out, and nodes put in. */
const TRADES = [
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
const REORDER_CHANCE = 0.4;
const FAVOURITE_CHANCE = 0.5;

/** Proposes lineups near a given one. The same calls give the same lineups. */
export class Moves {
  readonly #random = new Random(0, "moves");
  readonly #costs: readonly number[];
  readonly #onSale: readonly number[];
  readonly #favourites: readonly number[];

  /** The `favourites` are kinds that are put in more often than the others. */
  constructor(kinds: readonly NodeKind[], favourites: readonly number[]) {
    this.#costs = kinds.map(costOf);
    this.#onSale = kindsIn(kinds.map(({ available }) => available));
    this.#favourites = favourites;
  }

  near(lineup: Lineup): Lineup {
    const next = [...lineup];
    if (this.#random.chance(BULK_CHANCE)) this.#convert(next);
    else this.#trade(next);
    return next;
  }

  /** Now and then one kind of the lineup goes to the front or to the back. */
  reordered(order: readonly number[], lineup: Lineup): readonly number[] {
    const random = this.#random;
    const moved = random.chance(REORDER_CHANCE) ? random.pick(kindsIn(lineup)) : undefined;
    return moved === undefined ? order : (random.pick(withKindAtAnEnd(order, moved)) ?? order);
  }

  #trade(lineup: number[]): void {
    const [out, into] = this.#random.pick(TRADES) ?? [0, 0];
    for (let i = 0; i < out; i++) this.#takeOut(lineup, () => 1);
    for (let i = 0; i < into; i++) this.#putIn(lineup, () => 1);
  }

  /** Spends the price of many nodes on other kinds, a leap that no series of single trades would survive. */
  #convert(lineup: number[]): void {
    const random = this.#random;
    let freed = 0;
    for (let i = random.between(1, 2); i > 0; i--)
      freed += this.#takeOut(lineup, (nodes) => (random.chance(0.5) ? nodes : random.between(1, nodes)));
    for (const share of [random.chance(0.5) ? 1 : random.next(), 1])
      freed -= this.#putIn(lineup, (cost) => Math.max(0, Math.floor((freed * share) / cost + random.next())));
  }

  /** Returns the price of what it took. */
  #takeOut(lineup: number[], countOf: (nodes: number) => number): number {
    const kind = this.#random.pick(kindsIn(lineup));
    return kind === undefined ? 0 : -this.#change(lineup, kind, -countOf(lineup[kind] ?? 0));
  }

  #putIn(lineup: number[], countOf: (cost: number) => number): number {
    const random = this.#random;
    const favourite = random.chance(FAVOURITE_CHANCE) ? random.pick(this.#favourites) : undefined;
    const kind = favourite ?? random.pick(this.#onSale) ?? 0;
    return this.#change(lineup, kind, countOf(this.#costs[kind] ?? 1));
  }

  #change(lineup: number[], kind: number, nodes: number): number {
    lineup[kind] = (lineup[kind] ?? 0) + nodes;
    return nodes * (this.#costs[kind] ?? 0);
  }
}

export function withKindAtAnEnd(order: readonly number[], moved: number): number[][] {
  const others = order.filter((kind) => kind !== moved);
  return [
    [moved, ...others],
    [...others, moved],
  ];
}

export function kindsIn(lineup: Lineup): number[] {
  const kinds: number[] = [];
  for (let kind = 0; kind < lineup.length; kind++) if (lineup[kind]) kinds.push(kind);
  return kinds;
}
