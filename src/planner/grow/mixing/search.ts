import {
  costOfLineup,
  countPods,
  type Item,
  inOrder,
  type Lineup,
  lineupOf,
  type Mix,
  type NodeKind,
  orderOf,
} from "../mix.ts";
import { kindsIn, Moves, withKindAtAnEnd } from "./moves.ts";
import { Packer } from "./packing.ts";
import { needsOf } from "./rates.ts";
import { Rehearsal } from "./rehearsal.ts";

/** A rival is given up once it has fallen behind by this share of the bill of one take. */
const LAG = 0.025;
const REORDERING_SHARE = 0.1;
const MOVES_PER_POD = 40;
const MOST_MOVES = 10_000;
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

const keyOf = (lineup: Lineup, order: readonly number[]): string =>
  order.reduce((key, kind) => (lineup[kind] ? `${key} ${kind}x${lineup[kind]}` : key), "");

/** Local search for the lineup with the lowest bill, among those that hold every pod on paper. */
export class Search {
  readonly #items: readonly Item[];
  readonly #kinds: readonly NodeKind[];
  readonly #needs: readonly number[];
  readonly #packer: Packer;
  readonly #rehearsal: Rehearsal | undefined;
  readonly #takes: number;
  #best: Candidate;

  /** With any `takes` of a rehearsal, the bill includes what the scheduler would make it necessary to buy next. */
  constructor(items: readonly Item[], kinds: readonly NodeKind[], takes: number) {
    this.#items = items;
    this.#kinds = kinds;
    this.#needs = needsOf(items);
    this.#packer = new Packer(items, kinds);
    this.#takes = Math.max(1, takes);
    this.#rehearsal = takes > 0 ? new Rehearsal(items, kinds) : undefined;
    this.#best = { lineup: [], order: [], bills: [], mean: Infinity };
  }

  /** The best of some mixes, each of which holds every pod. */
  choose(mixes: readonly Mix[]): Mix {
    const lineups = mixes.map((mix): Lineup => lineupOf(mix, this.#kinds));
    mixes.forEach((mix, i) => this.#challenge(lineups[i] ?? [], orderOf(mix, this.#kinds)));
    return mixes[lineups.indexOf(this.#best.lineup)] ?? [];
  }

  /** Sets out from the best of the `starts`, and favours the kinds of the last. `effort` counts nodes looked at. */
  improve(starts: readonly Mix[], effort: number): Mix {
    const start = this.choose(starts);
    const first = this.#best.lineup;
    const moves = new Moves(this.#kinds, kindsIn(lineupOf(starts.at(-1) ?? [], this.#kinds)));
    const seen = new Set([keyOf(first, this.#best.order)]);
    const mostMoves = Math.min(MOST_MOVES, MOVES_PER_POD * countPods(this.#items));
    const effortOfMove = this.#kinds.length * this.#needs.length;
    const forMoves = this.#rehearsal ? effort * (1 - REORDERING_SHARE) : effort;
    for (let move = 0; move < mostMoves && this.#effort + move * effortOfMove < forMoves; move++) {
      const lineup = moves.near(this.#best.lineup);
      if (!this.#isPromising(lineup)) continue;
      const order = this.#rehearsal ? moves.reordered(this.#best.order, lineup) : this.#best.order;
      const key = keyOf(lineup, order);
      if (seen.has(key)) continue;
      seen.add(key);
      if (this.#packer.holdsAll(lineup)) this.#challenge(lineup, order);
    }
    if (this.#rehearsal) this.#reorder(this.#effort + effort * REORDERING_SHARE);

    const { lineup, order } = this.#best;
    return inOrder(lineup === first ? start : this.#packer.fill(lineup), order);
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

  /** The first nodes get the pick of the pods and the last get what is left, so each kind is tried at both ends. */
  #reorder(effortEnds: number): void {
    const { lineup } = this.#best;
    for (const kind of kindsIn(lineup)) {
      if (this.#effort >= effortEnds) return;
      for (const order of withKindAtAnEnd(this.#best.order, kind)) this.#challenge(lineup, order);
    }
  }

  /** Runs a rival through the same takes as the best so far, and lets it take over if it does better. */
  #challenge(lineup: Lineup, order: readonly number[]): void {
    const price = costOfLineup(lineup, this.#kinds);
    const takes = this.#takes;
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
