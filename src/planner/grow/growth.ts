import type { Fill } from "../../model/memory.ts";
import type { GroupWrite } from "../../model/plan.ts";
import type { Host } from "../../scheduling/placement.ts";
import type { Draft } from "../draft.ts";
import { Rooms } from "../rooms.ts";
import type { Stage } from "../stage.ts";
import type { Fleet, Pool } from "../survey/fleet.ts";
import { Totals } from "../totals.ts";
import { canWrite, sendWrite } from "../writes.ts";
import { LOWEST_BILL, LOWEST_PRICE } from "./aims.ts";
import { Cart, closureOf } from "./cart.ts";
import { type Demand, isEntangled, isWaiting } from "./demand.ts";
import { Expanders } from "./expanders.ts";
import { bookingsOf, recallFills } from "./fills.ts";
import { priorityReader } from "./priorities.ts";
import type { Shop } from "./purchase.ts";
import { type Seats, seatBookings, seatInRooms, whilePlacing } from "./seating.ts";
import { order } from "./strategy.ts";

export type Motive = Extract<GroupWrite, { kind: "grow" }>["why"];

/** One pass's growth: pods are given places, most urgent first, and all new nodes are asked for together at the end. */
export class Growth {
  readonly seats: Seats = new Map();
  readonly shop: Shop;
  cart: Cart;
  readonly #fills: ReadonlyMap<Host, Fill["pods"]>;
  readonly #motives = new Map<Pool, Motive>();

  /** `expected` is all that will be seated, which tells which of the remembered fills still hold. */
  constructor(draft: Draft, fleet: Fleet, stage: Stage, expected: readonly Demand[]) {
    const priorityOf = priorityReader(draft);
    const mayGrow = fleet.healthy && (draft.settings.grow.withoutReadyNodes || fleet.counts.ready > 0);
    const pools = mayGrow ? fleet.pools.filter((pool) => !closureOf(draft, pool)) : [];
    this.shop = { draft, stage, pools, priorityOf, expanders: new Expanders(draft, priorityOf) };
    this.cart = new Cart(Totals.committed(draft, fleet));
    this.#fills = recallFills(stage, expected);
  }

  /** Places what fits on nodes that exist or are on their way. */
  seat(demands: readonly Demand[]): void {
    if (demands.length === 0) return;
    const { placement, existing, upcoming } = this.shop.stage;
    seatBookings(placement, bookingsOf(this.#fills, demands), this.seats);

    // The fullest nodes come first, so that emptier ones stay free to go.
    const fullestFirst = existing
      .map((host) => ({ host, free: placement.free(host, "cpu") / (host.node.allocatable.cpu ?? 1) }))
      .sort((a, b) => a.free - b.free)
      .map(({ host }) => host);
    const rooms = new Rooms(placement, [...fullestFirst, ...upcoming.keys()]);
    let open = demands.filter(({ needsNewNode }) => !needsNewNode);
    whilePlacing(this.seats, () => {
      for (const demand of open)
        seatInRooms(rooms, demand, this.seats, placement.host(demand.sample.nominatedNodeName ?? ""));
      open = open.filter((demand) => isWaiting(demand) && isEntangled(demand.sample.shape));
    });
  }

  /** Adds nodes for what still waits, and returns what no group can take. */
  buy(demands: readonly Demand[], motive: Motive): readonly Demand[] {
    const { draft, pools } = this.shop;
    const underMin =
      draft.settings.grow.enforceMinSize && pools.some((pool) => this.cart.sizeOf(pool) < pool.group.min);
    if (!underMin && !demands.some(isWaiting)) return [];

    const { purchase, unmet } = order(this.shop, this.cart, demands, motive === "pods" ? LOWEST_BILL : LOWEST_PRICE);
    for (const [pod, host] of purchase.seats) {
      this.seats.set(pod, host);
      const pool = purchase.cart.hosts.get(host);
      if (pool && !this.#motives.has(pool)) this.#motives.set(pool, motive);
    }
    this.cart = purchase.cart;
    return unmet;
  }

  /**
   * Asks for the cart's nodes and returns them. A group whose size is in doubt is not written to, and its pods
   * wait the moment that this takes rather than go to a worse group.
   */
  checkOut(): Map<Host, Pool> {
    const { draft, stage, expanders } = this.shop;
    if (expanders.question) draft.actions.push({ kind: "ask-expander", options: expanders.question });

    const grown = new Set<Pool>();
    for (const [pool, count] of this.cart.counts) {
      if (count === 0 || !canWrite(pool)) continue;
      const why = this.#motives.get(pool) ?? "min-size";
      sendWrite(draft, pool, { kind: "grow", group: pool.id, from: pool.target, to: pool.target + count, why });
      pool.expected += count;
      pool.memory.requestedMs = draft.nowMs;
      grown.add(pool);
    }
    const bought = new Map([...this.cart.hosts].filter(([, pool]) => grown.has(pool)));
    for (const [host, pool] of bought) stage.upcoming.set(host, pool);
    return bought;
  }
}
