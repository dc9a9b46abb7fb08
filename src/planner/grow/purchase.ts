import type { Draft } from "../draft.ts";
import { Rooms } from "../rooms.ts";
import type { Stage } from "../stage.ts";
import type { Pool } from "../survey/fleet.ts";
import { type Aim, LOWEST_BILL } from "./aims.ts";
import { buyMix } from "./buy-mix.ts";
import { buySingly } from "./buy-singly.ts";
import type { Cart } from "./cart.ts";
import { buyCoLocated } from "./co-location.ts";
import { type Demand, isEntangled, isWaiting } from "./demand.ts";
import type { Expanders } from "./expanders.ts";
import { Market, type Offer } from "./market.ts";
import { type Seats, seatInRooms } from "./seating.ts";
import { Sellers } from "./sellers.ts";

/** What every purchase of a pass works with. */
export interface Shop {
  readonly draft: Draft;
  readonly stage: Stage;
  /** The groups that may grow. */
  readonly pools: readonly Pool[];
  readonly expanders: Expanders;
  readonly priorityOf: (groupId: string) => number;
}

/** A purchase while it covers one set of demands. */
export interface Deal {
  readonly stage: Stage;
  readonly cart: Cart;
  readonly seats: Seats;
  readonly aim: Aim;
  readonly market: Market;
  readonly sellers: Sellers;
  /** The nodes that exist or were on their way already. */
  readonly oldRooms: Rooms;
  /** The nodes in the cart. */
  readonly newRooms: Rooms;
}

/** Adds nodes to a cart until the pods have places or no group can help. It places them on the stage. */
export class Purchase {
  readonly cart: Cart;
  readonly seats: Seats = new Map();
  readonly #shop: Shop;
  readonly #aim: Aim;
  readonly #oldRooms: Rooms;
  readonly #newRooms: Rooms;

  constructor(shop: Shop, cart: Cart, aim = LOWEST_BILL) {
    const { placement, existing, upcoming } = shop.stage;
    this.cart = cart;
    this.#shop = shop;
    this.#aim = aim;
    this.#oldRooms = new Rooms(placement, [...existing, ...upcoming.keys()]);
    this.#newRooms = new Rooms(placement, cart.hosts.keys());
  }

  /** Brings groups up to their minimum, as far as the limits allow. */
  raiseToMinimums(): void {
    for (const pool of this.#shop.pools) {
      while (this.cart.sizeOf(pool) < pool.group.min && this.cart.roomIn(pool) > 0) {
        const host = this.#shop.stage.open(pool);
        this.cart.add(pool, host);
        if (host) this.#newRooms.add(host);
      }
    }
  }

  /** Buys from the groups that the expanders prefer, and then from the next best for what is left. */
  cover(demands: readonly Demand[]): void {
    for (const demand of demands) seatInRooms(this.#newRooms, demand, this.seats);
    if (!demands.some(isWaiting)) return;

    const deal = this.#dealFor(demands.filter(isWaiting));
    const { market } = deal;
    buyCoLocated(deal, (offers) => this.#shop.expanders.narrow(market, this.cart, offers));
    const tiers: (readonly Offer[])[] = [];
    for (let untried: readonly Offer[] = market.offers; ; ) {
      untried = untried.filter((offer) => this.#canHelp(market, offer));
      const tier = untried.length > 0 ? this.#shop.expanders.narrow(market, this.cart, untried) : [];
      if (tier.length === 0) return;
      tiers.push(tier);
      untried = untried.filter((offer) => !tier.includes(offer));

      buySingly(deal, tiers, ({ shape }) => isEntangled(shape));
      for (const demand of market.demands) seatInRooms(this.#newRooms, demand, this.seats);
      buyMix(deal, tier);
      buySingly(deal, tiers, () => true);
    }
  }

  #dealFor(demands: readonly Demand[]): Deal {
    const { cart, seats } = this;
    const { stage, pools } = this.#shop;
    const open = pools.filter((pool) => cart.roomIn(pool) > 0);
    const market = new Market(stage, open, demands);
    const sellers = new Sellers(this.#shop, cart, market);
    return { stage, cart, seats, market, sellers, aim: this.#aim, oldRooms: this.#oldRooms, newRooms: this.#newRooms };
  }

  #canHelp({ demands }: Market, { pool, mostOf }: Offer): boolean {
    return this.cart.roomIn(pool) > 0 && demands.some((demand, i) => mostOf[i] && isWaiting(demand));
  }
}
