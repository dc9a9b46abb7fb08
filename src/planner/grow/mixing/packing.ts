import { costAlone, countNodes, type Item, type Lineup, type NodeKind, type Pattern } from "../mix.ts";
import { Berths } from "./berths.ts";

/** Puts the pods on a given lineup of nodes, hardest first. */
export class Packer {
  readonly #berths: Berths;
  readonly #hardestFirst: readonly { readonly item: number; readonly count: number }[];

  constructor(items: readonly Item[], kinds: readonly NodeKind[]) {
    this.#berths = new Berths(items, kinds);
    this.#hardestFirst = items
      .map(({ count }, item) => ({ item, count, cost: costAlone(item, kinds) }))
      .sort((a, b) => b.cost - a.cost);
  }

  get effort(): number {
    return this.#berths.visits;
  }

  /** Whether a way was found to seat every pod and use every node. */
  holdsAll(lineup: Lineup): boolean {
    return [false, true].some((snug) => this.#pack(lineup, snug, true) && this.#berths.allInUse);
  }

  /** Seats as many pods as it can. */
  fill(lineup: Lineup): Pattern[] {
    if (!this.holdsAll(lineup)) this.#pack(lineup, true, false);
    const berths = this.#berths;
    const patterns = berths.kindOf.map((kind, node) => {
      const held = this.#hardestFirst.filter(({ item }) => berths.held(node, item) > 0);
      return { kind, nodes: 1, counts: held.map(({ item }) => [item, berths.held(node, item)] as const) };
    });
    return patterns.filter(({ counts }) => counts.length > 0);
  }

  #pack(lineup: Lineup, snug: boolean, allOrNothing: boolean): boolean {
    const berths = this.#berths;
    berths.reset(countNodes(lineup));
    lineup.forEach((nodes, kind) => {
      for (let i = 0; i < nodes; i++) berths.add(kind);
    });
    for (const { item, count } of this.#hardestFirst) {
      for (let left = count; left > 0; left--) if (berths.seat(item, 0, snug) < 0 && allOrNothing) return false;
    }
    return true;
  }
}
