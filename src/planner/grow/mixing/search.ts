import { costOfLineup, countPods, type Item, type Lineup, lineupOf, type NodeKind, type Pattern } from "../mix.ts";
import { kindsIn, Moves } from "./moves.ts";
import { Packer } from "./packing.ts";
import { needsOf } from "./rates.ts";
import { Rehearsal } from "./rehearsal.ts";

const TAKES = 16;
/** A rival is given up once it has fallen behind by this share of the bill of one take. */
const LAG = 0.03;
const MOVES_PER_POD = 20;
const MOST_MOVES = 4000;
/** A rival must win by more than rounding. */
const MARGIN = 1e-9;

interface Candidate {
  readonly lineup: Lineup;
  /** The kinds, in the order in which they are asked for. */
  readonly order: readonly number[];
  /** One for each take. */
  readonly bills: readonly number[];
  readonly mean: number;
}

/** Local search for the lineup with the lowest bill, among those that hold every pod on paper. */
export class Search {
  readonly #items: readonly Item[];
  readonly #kinds: readonly NodeKind[];
  readonly #needs: readonly number[];
  readonly #packer: Packer;
  readonly #rehearsal: Rehearsal | undefined;
  #best: Candidate;

  /** When `rehearsed`, the bill includes what the scheduler would make it necessary to buy next. */
  constructor(items: readonly Item[], kinds: readonly NodeKind[], rehearsed: boolean) {
    this.#items = items;
    this.#kinds = kinds;
    this.#needs = needsOf(items);
    this.#packer = new Packer(items, kinds);
    this.#rehearsal = rehearsed ? new Rehearsal(items, kinds) : undefined;
    this.#best = { lineup: [], order: kinds.map((_, kind) => kind), bills: [], mean: Infinity };
  }

  /** Each of the `starts` must hold every pod. `effort` counts the nodes looked at. */
  improve(starts: readonly (readonly Pattern[])[], effort: number): Pattern[] {
    const lineups = starts.map((mix): Lineup => lineupOf(mix, this.#kinds));
    for (const lineup of lineups) this.#challenge(lineup, this.#best.order);

    const moves = new Moves(this.#kinds, kindsIn(lineups.at(-1) ?? []));
    const seen = new Set(lineups.map(String));
    const mostMoves = Math.min(MOST_MOVES, MOVES_PER_POD * countPods(this.#items));
    for (let move = 0; move < mostMoves && this.#effort < effort; move++) {
      const lineup = moves.near(this.#best.lineup);
      if (!this.#isPromising(lineup) || seen.has(String(lineup))) continue;
      seen.add(String(lineup));
      if (this.#packer.holdsAll(lineup)) this.#challenge(lineup, this.#best.order);
    }
    if (this.#rehearsal && REORDER) this.#reorder();

    const { lineup, order } = this.#best;
    const mix = starts[lineups.indexOf(lineup)] ?? this.#packer.fill(lineup);
    return mix.toSorted((a, b) => order.indexOf(a.kind) - order.indexOf(b.kind));
  }

  get #effort(): number {
    return this.#packer.effort + (this.#rehearsal?.effort ?? 0);
  }

  #isPromising(lineup: Lineup): boolean {
    const kinds = this.#kinds;
    const supplyOf = (r: number): number =>
      kinds.reduce((total, { capacity }, k) => total + Math.max(0, capacity[r] ?? 0) * (lineup[k] ?? 0), 0);
    return (
      costOfLineup(lineup, kinds) < this.#best.mean - MARGIN &&
      this.#needs.every((need, r) => need <= supplyOf(r)) &&
      kinds.every(({ available }, k) => (lineup[k] ?? 0) <= available)
    );
  }

  /** The nodes that come first get the pick of the pods, so each kind is tried at the front. */
  #reorder(): void {
    const { lineup } = this.#best;
    for (const first of kindsIn(lineup))
      this.#challenge(lineup, [first, ...this.#best.order.filter((kind) => kind !== first)]);
  }

  /** Runs a rival through the same takes as the best so far, and lets it take over if it does better. */
  #challenge(lineup: Lineup, order: readonly number[]): void {
    const price = costOfLineup(lineup, this.#kinds);
    const takes = this.#rehearsal ? TAKES : 1;
    const bills: number[] = [];
    for (let take = 0, lag = 0; take < takes; take++) {
      const bill = price + (this.#rehearsal?.secondPurchase(lineup, order, take) ?? 0);
      bills.push(bill);
      lag += bill - (this.#best.bills[take] ?? Infinity);
      if (lag > price * LAG * (1 - take / takes)) return;
    }
    const mean = bills.reduce((total, bill) => total + bill, 0) / takes;
    if (mean < this.#best.mean - MARGIN) this.#best = { lineup, order, bills, mean };
  }
}
const REORDER = true;
