import { CLASSIC_SCORING } from "./node-score.ts";
import { costAlone, countNodes, type Item, type NodeCounts, type NodeKind, type Pattern } from "./packing.ts";
import { PackingState } from "./packing-state.ts";

const EMPTIEST_FIRST = { ...CLASSIC_SCORING, spreadWeight: 0 };

/** Packs the pods onto a given set of nodes, most costly first. */
export class Packer {
  readonly #packingState: PackingState;
  readonly #hardestFirst: readonly { readonly item: number; readonly count: number }[];

  constructor(items: readonly Item[], kinds: readonly NodeKind[]) {
    this.#packingState = new PackingState(items, kinds);
    this.#hardestFirst = items
      .map(({ count }, item) => ({ item, count, cost: costAlone(item, kinds) }))
      .sort((a, b) => b.cost - a.cost);
  }

  get effort(): number {
    return this.#packingState.visits;
  }

  /** Whether it found a packing that places every pod and uses every node. */
  holdsAll(nodeCounts: NodeCounts): boolean {
    return [false, true].some((bestFit) => this.#pack(nodeCounts, bestFit, true) && this.#packingState.allInUse);
  }

  /** Places as many pods as it can. */
  fill(nodeCounts: NodeCounts): Pattern[] {
    if (!this.holdsAll(nodeCounts)) this.#pack(nodeCounts, true, false);
    const packingState = this.#packingState;
    const patterns = packingState.kindOf.map((kind, node) => {
      const held = this.#hardestFirst.filter(({ item }) => packingState.held(node, item) > 0);
      return { kind, nodes: 1, counts: held.map(({ item }) => [item, packingState.held(node, item)] as const) };
    });
    return patterns.filter(({ counts }) => counts.length > 0);
  }

  #pack(nodeCounts: NodeCounts, bestFit: boolean, allOrNothing: boolean): boolean {
    const packingState = this.#packingState;
    packingState.reset(countNodes(nodeCounts));
    nodeCounts.forEach((nodes, kind) => {
      for (let i = 0; i < nodes; i++) packingState.add(kind);
    });
    for (const { item, count } of this.#hardestFirst) {
      for (let left = count; left > 0; left--)
        if (packingState.assume(item, bestFit ? "best-fit" : EMPTIEST_FIRST) < 0 && allOrNothing) return false;
    }
    return true;
  }
}
