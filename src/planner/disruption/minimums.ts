import type { NodeReason } from "../../model/reasons.ts";
import type { Draft } from "../draft.ts";
import { countIn, type Fleet, type Pool } from "../survey/fleet.ts";
import { Totals } from "../totals.ts";
import type { ManagedNode } from "./nodes.ts";

/** The nodes that get no replacement from their own group. */
function netLossOf(nodes: readonly ManagedNode[], replacements: readonly Pool[]): ManagedNode[] {
  const unused = [...replacements];
  return nodes.filter(({ pool }) => {
    const index = unused.indexOf(pool);
    if (index >= 0) unused.splice(index, 1);
    return index < 0;
  });
}

/** The groups' and the cluster's minimums, against what is left after the removals that a pass has recorded. */
export class MinimumSizes {
  readonly #totals: Totals;
  readonly #left = new Map<Pool, { all: number; ready: number }>();

  constructor(draft: Draft, fleet: Fleet) {
    this.#totals = Totals.registered(draft, fleet);
    for (const pool of fleet.pools) this.#left.set(pool, { all: pool.target, ready: countIn(pool.members, "ready") });
  }

  /** The minimum that losing all of these would break. */
  brokenBy(nodes: readonly ManagedNode[], replacements: readonly Pool[] = []): NodeReason | undefined {
    const lost = netLossOf(nodes, replacements);
    let reason: NodeReason | undefined;
    for (const member of lost) {
      reason ??= this.#minimumUnder(member);
      this.#count(member, -1);
    }
    for (const member of lost) this.#count(member, 1);
    return reason;
  }

  recordRemoval(nodes: readonly ManagedNode[], replacements: readonly Pool[] = []): void {
    for (const member of netLossOf(nodes, replacements)) this.#count(member, -1);
  }

  /** A working node never goes so that a dead or absent one can make up the minimum. */
  #minimumUnder({ node, pool, state }: ManagedNode): NodeReason | undefined {
    const { all = 0, ready = 0 } = this.#left.get(pool) ?? {};
    const { min } = pool.group;
    if (all <= min || (state === "ready" && ready <= min)) return { kind: "at-min", min };
    const floor = this.#totals.floorUnder(node);
    return floor && { kind: "cluster-min", limit: floor.limit, min: floor.min };
  }

  #count({ node, pool, state }: ManagedNode, change: number): void {
    const left = this.#left.get(pool);
    if (left) left.all += change;
    if (left && state === "ready") left.ready += change;
    this.#totals.add(node, change);
  }
}
