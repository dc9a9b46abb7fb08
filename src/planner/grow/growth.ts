import type { Shortage } from "../../model/batch.ts";
import type { Fill } from "../../model/memory.ts";
import type { GroupWrite } from "../../model/plan.ts";
import type { Pod } from "../../model/pod.ts";
import type { Host } from "../../scheduling/placement.ts";
import { Foundry } from "../batch/foundry.ts";
import { buyWhole } from "../batch/whole-growth.ts";
import type { Draft } from "../draft.ts";
import { freeShareOf, Rooms } from "../rooms.ts";
import type { Stage } from "../stage.ts";
import type { Fleet, Pool } from "../survey/fleet.ts";
import { Totals } from "../totals.ts";
import { canWrite, sendWrite } from "../writes.ts";
import { type Aim, LOWEST_BILL, LOWEST_PRICE, LOWEST_PRICE_FOR_NOMINEES } from "./aims.ts";
import { Cart, closureOf } from "./cart.ts";
import { copyDemands, countWaiting, type Demand, isEntangled, isWaiting } from "./demand.ts";
import { Expanders } from "./expanders.ts";
import { bookingsOf, recallFills } from "./fills.ts";
import { hasUnbookedLoners, lonersFirst, roughBill } from "./loners.ts";
import { missesOf } from "./misses.ts";
import type { Nominations } from "./nominations.ts";
import { priorityReader } from "./priorities.ts";
import type { Shop } from "./purchase.ts";
import { type Seats, seatBookings, seatInRooms, whilePlacing } from "./seating.ts";
import { order } from "./strategy.ts";
import { buyTrialNodes } from "./trials.ts";

export type Motive = Extract<GroupWrite, { kind: "grow" }>["why"];

const MOST_MISSES_TOLD = 5;

function keepFirst<Key>(map: Map<Key, unknown>, count: number): void {
  for (const key of [...map.keys()].slice(count)) map.delete(key);
}

/** One pass's growth: pods are given places, most urgent first, and all new nodes are asked for together at the end. */
export class Growth {
  readonly seats: Seats = new Map();
  readonly shop: Shop;
  readonly foundry: Foundry;
  cart: Cart;
  readonly #fleet: Fleet;
  readonly #fills: ReadonlyMap<Host, Fill["pods"]>;
  readonly #nominations: Nominations;
  readonly #motives = new Map<Pool, Motive>();

  /** `expected` is all that will be seated, which tells which of the remembered fills still hold. */
  constructor(draft: Draft, fleet: Fleet, stage: Stage, expected: readonly Demand[], nominations: Nominations) {
    const priorityOf = priorityReader(draft);
    const mayGrow = fleet.healthy && (draft.settings.grow.withoutReadyNodes || fleet.counts.ready > 0);
    const pools = mayGrow ? fleet.pools.filter((pool) => !closureOf(draft, pool)) : [];
    this.shop = { draft, stage, pools, priorityOf, expanders: new Expanders(draft, priorityOf) };
    this.foundry = new Foundry(draft, fleet, stage, mayGrow);
    this.#fleet = fleet;
    this.cart = new Cart(Totals.committed(draft, fleet));
    this.#fills = recallFills(stage, expected, nominations.names);
    this.#nominations = nominations;
  }

  /** Places what fits on nodes that exist or are on their way. */
  seat(demands: readonly Demand[]): void {
    if (demands.length === 0) return;
    const waves = this.#lonersShouldGoFirst(demands) ? lonersFirst(demands) : [demands];
    for (const wave of waves) this.#seatAsRemembered(wave);
  }

  #seatAsRemembered(demands: readonly Demand[]): void {
    const { placement, upcoming } = this.shop.stage;
    const bookings = bookingsOf(this.#fills, demands);
    for (const admits of this.#nominations.precedence) seatBookings(placement, bookings, this.seats, admits);
    seatBookings(placement, bookings, this.seats);
    this.seatOnExisting(demands, upcoming.keys());
  }

  /** Loners that come late would each buy a node, where they could swap places with pods that pack tightly. */
  #lonersShouldGoFirst(demands: readonly Demand[]): boolean {
    if (!hasUnbookedLoners(this.#fills, demands)) return false;
    const billAfter = (waves: readonly (readonly Demand[])[]): number => {
      const undo = this.savepoint();
      for (const wave of waves) this.#seatAsRemembered(wave);
      undo();
      return roughBill(waves.flat(), this.shop.pools);
    };
    return billAfter(lonersFirst(copyDemands(demands))) < billAfter([copyDemands(demands)]);
  }

  /** Places what fits on nodes that exist, and then on `others`. */
  seatOnExisting(demands: readonly Demand[], others: Iterable<Host> = []): void {
    if (!demands.some(isWaiting)) return;
    const { placement, existing } = this.shop.stage;
    // The fullest nodes come first, so that emptier ones stay free to go.
    const fullestFirst = existing
      .map((host) => ({ host, free: freeShareOf(placement, host) }))
      .sort((a, b) => a.free - b.free)
      .map(({ host }) => host);
    const rooms = new Rooms(placement, [...fullestFirst, ...others]);
    let open = demands.filter(({ needsNewNode }) => !needsNewNode);
    whilePlacing(this.seats, () => {
      for (const demand of open)
        seatInRooms(rooms, demand, this.seats, placement.host(demand.sample.nominatedNodeName ?? ""));
      open = open.filter((demand) => isWaiting(demand) && isEntangled(demand.shape));
    });
  }

  /** Adds nodes for what still waits, and returns what no group can take. */
  buy(demands: readonly Demand[], motive: Motive): readonly Demand[] {
    const { draft, pools } = this.shop;
    const underMin =
      draft.settings.grow.enforceMinSize && pools.some((pool) => this.cart.sizeOf(pool) < pool.group.min);
    if (!underMin && !demands.some(isWaiting)) return [];

    const whole = pools.filter(({ options }) => options.zeroOrMax);
    const unmet = whole.length > 0 ? this.#buyWithWhole(whole, demands, motive) : this.#buyMix(demands, motive);
    this.foundry.noteUnmet(unmet);
    return unmet;
  }

  /** Buys single nodes to test the learned facts that strand these pods. Returns the group that each demand awaits. */
  testBeliefs(unmet: readonly Demand[]): ReadonlyMap<Demand, Pool> {
    const { seats, awaiting } = buyTrialNodes(this.shop, this.cart, this.shop.expanders.question ? [] : unmet);
    this.#record(seats, "pods");
    return awaiting;
  }

  /** Returns the function that undoes all seating and buying from here on. It leaves demands as they are then. */
  savepoint(): () => void {
    const { placement } = this.shop.stage;
    const [mark, cart, seated, motives] = [placement.mark(), this.cart.copy(), this.seats.size, this.#motives.size];
    return () => {
      placement.rollback(mark);
      this.cart = cart;
      keepFirst(this.seats, seated);
      keepFirst(this.#motives, motives);
    };
  }

  /** Tells of `pods` pods, of which `unmet` got no room, as the cart stands. */
  shortageOf(pods: number, unmet: readonly Demand[]): Shortage {
    const { draft, stage } = this.shop;
    const samples = unmet.slice(0, 1).map(({ sample }) => sample);
    const [misses = []] = missesOf(draft, stage, this.#fleet.pools, this.cart, samples);
    const halted = !this.#fleet.healthy;
    return { pods, short: countWaiting(unmet), misses: misses.slice(0, MOST_MISSES_TOLD), halted };
  }

  /** The ids of the groups whose new nodes these pods are seated on. */
  groupsAwaitedBy(pods: readonly Pod[]): string[] {
    const hosts = new Set(pods.flatMap((pod) => this.seats.get(pod) ?? []));
    const ids = [...hosts].flatMap(
      (host) => (this.shop.stage.upcoming.get(host) ?? this.cart.hosts.get(host))?.id ?? [],
    );
    return [...new Set(ids)].sort();
  }

  /** A whole group is a large step, so it is taken when it outranks all others or when they do not suffice. */
  #buyWithWhole(whole: readonly Pool[], demands: readonly Demand[], motive: Motive): readonly Demand[] {
    const { pools, priorityOf, expanders } = this.shop;
    const startWith = (first: readonly Pool[]): readonly Demand[] => {
      const rest = copyDemands(demands);
      this.#record(buyWhole(this.shop, this.cart, first, rest), motive);
      return this.#buyMix(rest, motive);
    };
    const topPriority = Math.max(...pools.filter((pool) => !whole.includes(pool)).map(({ id }) => priorityOf(id)));
    const [before, undo] = [this.cart.copy(), this.savepoint()];
    const unmet = startWith(whole.filter(({ id }) => priorityOf(id) > topPriority));
    if (expanders.question) return unmet;
    this.#record(buyWhole(this.shop, this.cart, whole, unmet), motive);

    // Those that had to be bought anyway may have room for pods that the mix bought for.
    const taken = whole.filter((pool) => this.cart.sizeOf(pool) > before.sizeOf(pool));
    if (taken.length === 0) return unmet;
    undo();
    return startWith(taken);
  }

  #buyMix(demands: readonly Demand[], motive: Motive): readonly Demand[] {
    const { purchase, unmet } = order(this.shop, this.cart, demands, this.#aimOf(motive));
    this.cart = purchase.cart;
    this.#record(purchase.seats, motive);
    return unmet;
  }

  #aimOf(motive: Motive): Aim {
    if (motive === "headroom") return LOWEST_PRICE;
    return motive === "pods" && this.#nominations.coverAll ? LOWEST_PRICE_FOR_NOMINEES : LOWEST_BILL;
  }

  #record(seats: Seats, motive: Motive): void {
    for (const [pod, host] of seats) {
      this.seats.set(pod, host);
      const pool = this.cart.hosts.get(host);
      if (pool && !this.#motives.has(pool)) this.#motives.set(pool, motive);
    }
  }

  /**
   * Asks for the cart's nodes and returns them. A group whose size is in doubt is not written to, and its pods
   * wait the moment that this takes rather than go to a worse group.
   */
  checkOut(): Map<Host, Pool> {
    const { draft, stage, expanders } = this.shop;
    if (expanders.question) draft.actions.push(expanders.question);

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
