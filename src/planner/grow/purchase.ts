import type { Pod } from "../../model/pod.ts";
import { obtain } from "../../scheduling/memo.ts";
import type { Host } from "../../scheduling/placement.ts";
import { preferredNodeScore } from "../../scheduling/scoring.ts";
import type { Draft } from "../draft.ts";
import { Rooms } from "../rooms.ts";
import type { Stage } from "../stage.ts";
import type { Pool } from "../survey/fleet.ts";
import type { Cart } from "./cart.ts";
import { type Demand, isEntangled, isWaiting } from "./demand.ts";
import type { Expanders } from "./expanders.ts";
import { greedyMix } from "./greedy-mix.ts";
import { Market, type Offer } from "./market.ts";
import type { NodeKind } from "./mix.ts";
import { type Booking, type Seats, seatBookings, seatInRooms, whilePlacing } from "./seating.ts";
import { areSimilar } from "./similarity.ts";

/** What every purchase of a pass works with. */
export interface Shop {
  readonly draft: Draft;
  readonly stage: Stage;
  /** The groups that may grow. */
  readonly pools: readonly Pool[];
  readonly expanders: Expanders;
  readonly priorityOf: (groupId: string) => number;
}

/** Groups whose nodes are one and the same to the mix, such as one machine type in three zones. */
interface Family extends NodeKind {
  readonly offers: Offer[];
  available: number;
}

/** Adds nodes to a cart until the pods have places or no group can help. It places them on the stage. */
export class Purchase {
  readonly cart: Cart;
  readonly seats: Seats = new Map();
  readonly #shop: Shop;
  readonly #fewestNodes: boolean;
  readonly #oldRooms: Rooms;
  readonly #newRooms: Rooms;
  readonly #similar = new Map<Offer, Offer[]>();

  /** With `fewestNodes` every node counts as costing the same. */
  constructor(shop: Shop, cart: Cart, fewestNodes = false) {
    const { placement, existing, upcoming } = shop.stage;
    this.cart = cart;
    this.#shop = shop;
    this.#fewestNodes = fewestNodes;
    this.#oldRooms = new Rooms(placement, [...existing, ...upcoming.keys()]);
    this.#newRooms = new Rooms(placement, cart.hosts.keys());
  }

  /** Brings groups up to their minimum, as far as the limits allow. */
  raiseToMinimums(): void {
    for (const pool of this.#shop.pools) {
      while (this.cart.sizeOf(pool) < pool.group.min && this.cart.roomIn(pool) > 0)
        this.#add(pool, this.#shop.stage.open(pool));
    }
  }

  cover(demands: readonly Demand[]): void {
    for (const demand of demands) seatInRooms(this.#newRooms, demand, this.seats);
    if (!demands.some(isWaiting)) return;

    const pools = this.#shop.pools.filter((pool) => this.cart.roomIn(pool) > 0);
    const market = new Market(this.#shop.stage, pools, demands.filter(isWaiting));
    const tiers: (readonly Offer[])[] = [];
    for (let untried: readonly Offer[] = market.offers; ; ) {
      untried = untried.filter((offer) => this.#canHelp(market, offer));
      const tier = untried.length > 0 ? this.#shop.expanders.narrow(market, this.cart, untried) : [];
      if (tier.length === 0) return;
      tiers.push(tier);
      untried = untried.filter((offer) => !tier.includes(offer));

      this.#buyPodByPod(market, tiers, ({ sample }) => isEntangled(sample.shape));
      for (const demand of market.demands) seatInRooms(this.#newRooms, demand, this.seats);
      this.#buyMix(market, tier);
      this.#buyPodByPod(market, tiers, () => true);
    }
  }

  #canHelp({ demands }: Market, { pool, mostOf }: Offer): boolean {
    return this.cart.roomIn(pool) > 0 && demands.some((demand, i) => mostOf[i] && isWaiting(demand));
  }

  #priceOf(offer: Offer): number {
    return this.#fewestNodes ? 1 : offer.perHour;
  }

  #add(pool: Pool, host: Host | undefined): void {
    this.cart.add(pool, host);
    if (host) this.#newRooms.add(host);
  }

  /** Chooses a mix on paper, then replays it through the exact filters and keeps the nodes that got a pod. */
  #buyMix(market: Market, tier: readonly Offer[]): void {
    const { stage } = this.#shop;
    const families = this.#familiesOf(tier);
    const items = market
      .items()
      .map((item, i) => (isEntangled(sampleOf(market, i).shape) ? { ...item, count: 0 } : item));
    const bookings: Booking[] = [];
    for (const { kind, nodes, counts } of greedyMix(items, families)) {
      const offers = this.#byPreference(
        families[kind]?.offers ?? [],
        counts.map(([item]) => sampleOf(market, item)),
      );
      const holdsAll = ({ mostOf }: Offer): boolean => counts.every(([item, count]) => (mostOf[item] ?? 0) >= count);
      for (let i = 0; i < nodes; i++) {
        const offer = offers.find(({ pool }) => this.cart.roomIn(pool) > 0);
        const pool = offer && this.#balanced(market, offer).find(holdsAll)?.pool;
        const host = pool && stage.open(pool);
        if (!pool || !host) break;
        this.cart.add(pool, host);
        for (const [item, count] of counts)
          bookings.push({ host, demands: market.demands.slice(item, item + 1), count });
      }
    }
    seatBookings(stage.placement, bookings, this.seats);

    const used = new Set(this.seats.values());
    for (const host of new Set(bookings.map((booking) => booking.host))) {
      if (used.has(host)) {
        this.#newRooms.add(host);
      } else {
        stage.placement.drop(host);
        this.cart.remove(host);
      }
    }
  }

  #familiesOf(offers: readonly Offer[]): Family[] {
    const alike = new Map<string, Family[]>();
    for (const offer of offers) {
      const { capacity, mostOf, pool } = offer;
      const perHour = this.#priceOf(offer);
      const candidates = obtain(alike, `${perHour} ${capacity.join()}`, () => []);
      const family = candidates.find((known) => mostOf.every((most, i) => most === known.mostOf[i]));
      if (family) {
        family.offers.push(offer);
        family.available += this.cart.roomIn(pool);
      } else {
        candidates.push({ capacity, perHour, mostOf, available: this.cart.roomIn(pool), offers: [offer] });
      }
    }
    return [...alike.values()].flat();
  }

  /** Preferred node affinity breaks ties, and then a group that can be written to at once. */
  #byPreference(offers: readonly Offer[], pods: readonly Pod[]): readonly Offer[] {
    const { stage } = this.#shop;
    const choosy = pods.filter(({ shape }) => shape.preferredNodeAffinity.length > 0);
    const scoreOf = ({ pool }: Offer): number =>
      (choosy.length > 0 &&
        stage.probe(pool, ({ node }) => choosy.reduce((sum, pod) => sum + preferredNodeScore(pod, node), 0))) ||
      0;
    return offers
      .map((offer) => ({ offer, score: scoreOf(offer) }))
      .sort((a, b) => b.score - a.score || Number(a.offer.pool.busy) - Number(b.offer.pool.busy))
      .map(({ offer }) => offer);
  }

  /** The groups that may stand in for this one, smallest first. Balancing never crosses priorities. */
  #balanced(market: Market, offer: Offer): Offer[] {
    const { draft, priorityOf } = this.#shop;
    const { balancing } = draft.settings.grow;
    const isPeer = (other: Offer): boolean =>
      other !== offer &&
      priorityOf(other.pool.id) === priorityOf(offer.pool.id) &&
      areSimilar(offer, other, balancing, draft.snapshot.cloud);
    const peers = balancing.enabled ? obtain(this.#similar, offer, () => market.offers.filter(isPeer)) : [];
    return [offer, ...peers]
      .filter(({ pool }) => this.cart.roomIn(pool) > 0)
      .sort((a, b) => this.cart.sizeOf(a.pool) - this.cart.sizeOf(b.pool));
  }

  /** For pods that no pattern describes: each takes a place that exists, or the best node that the filters pass. */
  #buyPodByPod(market: Market, tiers: readonly (readonly Offer[])[], wanted: (demand: Demand) => boolean): void {
    whilePlacing(this.seats, () => {
      market.demands.forEach((demand, item) => {
        if (!isWaiting(demand) || !wanted(demand)) return;
        const mayFitOldNodes = !demand.needsNewNode && isEntangled(demand.sample.shape);
        do {
          whilePlacing(this.seats, () => {
            if (mayFitOldNodes) seatInRooms(this.#oldRooms, demand, this.seats);
            seatInRooms(this.#newRooms, demand, this.seats, this.#newRooms.hosts.at(-1));
          });
        } while (isWaiting(demand) && tiers.some((tier) => this.#openFor(market, item, tier)));
      });
    });
  }

  #openFor(market: Market, item: number, tier: readonly Offer[]): boolean {
    const { stage } = this.#shop;
    const { waiting, sample } = market.demands[item] as Demand;
    const pod = waiting.at(-1) as Pod;
    const share = expectedShare(sample, waiting.length);
    const held = ({ mostOf }: Offer): number => Math.min(mostOf[item] ?? 0, share);
    const offers = this.#byPreference(tier.filter(held), [pod]).toSorted(
      (a, b) => roughly(this.#priceOf(a) / held(a) - this.#priceOf(b) / held(b)) || held(b) - held(a),
    );
    for (const { pool } of new Set(offers.flatMap((offer) => this.#balanced(market, offer)).filter(held))) {
      const mark = stage.placement.mark();
      const host = stage.open(pool);
      if (host && stage.placement.fits(pod, host)) {
        stage.placement.place(pod, host);
        this.seats.set(pod, host);
        waiting.pop();
        this.#add(pool, host);
        return true;
      }
      stage.placement.rollback(mark);
    }
    return false;
  }
}

const sampleOf = ({ demands }: Market, item: number): Pod => (demands[item] as Demand).sample;

const roughly = (difference: number): number => (Math.abs(difference) < 1e-9 ? 0 : difference);

const USUAL_ZONES = 3;

/** How many of the waiting pods one new node can hope to get. */
function expectedShare({ shape }: Pod, waiting: number): number {
  if (!isEntangled(shape)) return waiting;
  if (shape.antiAffinity.length > 0) return 1;
  return shape.affinity.length > 0 ? waiting : Math.ceil(waiting / USUAL_ZONES);
}
