import { CONSOLIDATION_KEY, type ConsolidationMemory } from "../../../../model/move.ts";
import type { NodeReason } from "../../../../model/reasons.ts";
import type { Draft, Mutable } from "../../../draft.ts";
import { Cart, closureOf } from "../../../grow/cart.ts";
import type { Stage } from "../../../stage.ts";
import { type Fleet, type Pool, upcomingOf } from "../../../survey/fleet.ts";
import { Totals } from "../../../totals.ts";
import { Floors, isManaged, type Managed } from "../../eligibility.ts";
import type { Shrinking } from "../../shrinking.ts";

/** What the parts of consolidation share in one pass. */
export class Consolidation {
  readonly shrinking: Shrinking;
  readonly draft: Draft;
  readonly fleet: Fleet;
  readonly stage: Stage;
  readonly memory: Mutable<ConsolidationMemory>;
  readonly priorityOf: (groupId: string) => number;
  /** The groups that a move may buy from. One that awaits nodes is left out, so that a move knows its own. */
  readonly sellers: readonly Pool[];
  readonly #cart: Cart;
  readonly #floors: Floors;

  constructor(shrinking: Shrinking, priorityOf: (groupId: string) => number) {
    const { draft, fleet, stage } = shrinking;
    this.shrinking = shrinking;
    this.draft = draft;
    this.fleet = fleet;
    this.stage = stage;
    this.priorityOf = priorityOf;
    this.memory = { ...draft.memory.consolidation.get(CONSOLIDATION_KEY) };
    draft.memory.consolidation.set(CONSOLIDATION_KEY, this.memory);
    this.#floors = shrinking.floors;
    this.#cart = new Cart(Totals.committed(draft, fleet));
    this.sellers = fleet.pools.filter(
      (pool) => !closureOf(draft, pool) && !pool.options.zeroOrMax && upcomingOf(pool) === 0 && this.roomIn(pool) > 0,
    );
  }

  /** The named nodes that are still there. */
  members(names: readonly string[]): Managed[] {
    return names.flatMap((name) => {
      const member = this.fleet.members.get(name);
      return member && isManaged(member) && member.state !== "deleting" ? [member] : [];
    });
  }

  pool(id: string): Pool | undefined {
    return this.fleet.pools.find((pool) => pool.id === id);
  }

  roomIn(pool: Pool): number {
    return this.#cart.roomIn(pool);
  }

  /** Whether the limits allow one node of each, while the nodes that they replace still run. */
  mayBuy(pools: readonly Pool[]): boolean {
    const cart = this.#cart.copy();
    return pools.every((pool) => {
      const allowed = this.sellers.includes(pool) && cart.roomIn(pool) > 0;
      cart.add(pool, undefined);
      return allowed;
    });
  }

  /** The minimum that losing all of these would break. */
  floorUnder(members: readonly Managed[]): NodeReason | undefined {
    const floors = this.#floors.copy();
    for (const member of members) {
      const floor = floors.holding(member);
      if (floor) return floor;
      floors.giveUp(member);
    }
    return undefined;
  }
}
