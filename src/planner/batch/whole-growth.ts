/** Groups that may only be empty or at their maximum are bought whole, apart from the mix. */
import type { Cart } from "../grow/cart.ts";
import { copyDemands, type Demand, isWaiting } from "../grow/demand.ts";
import { mispredictionOf } from "../grow/mispredictions.ts";
import type { Shop } from "../grow/purchase.ts";
import { type Seats, seatInRooms, whilePlacing } from "../grow/seating.ts";
import { Rooms } from "../rooms.ts";
import type { Pool } from "../survey/fleet.ts";

/** Opens all the nodes that the group lacks, and seats on them what fits. */
function fill({ stage }: Shop, cart: Cart, pool: Pool, demands: readonly Demand[]) {
  const hosts = Array.from({ length: pool.group.max - cart.sizeOf(pool) }, () => stage.open(pool));
  const rooms = new Rooms(
    stage.placement,
    hosts.filter((host) => host !== undefined),
  );
  const suited = demands.filter(({ sample }) => !mispredictionOf(pool, sample));
  const seats: Seats = new Map();
  whilePlacing(seats, () => {
    for (const demand of suited) seatInRooms(rooms, demand, seats);
  });
  return { hosts, seats };
}

/** What the group would cost for each pod that it takes. Infinity when it takes none. */
function costPerPod(shop: Shop, cart: Cart, pool: Pool, demands: readonly Demand[]): number {
  const { stage } = shop;
  if (!stage.probe(pool, (host) => demands.some(({ sample }) => !stage.placement.checkAlone(sample, host))))
    return Infinity;
  const mark = stage.placement.mark();
  const { hosts, seats } = fill(shop, cart, pool, copyDemands(demands));
  stage.placement.rollback(mark);
  return seats.size > 0 ? (hosts.length * (pool.price?.perHour ?? 0)) / seats.size : Infinity;
}

/** Adds whole groups to the cart while they take pods, by priority and then by cost. It changes the demands. */
export function buyWhole(shop: Shop, cart: Cart, pools: readonly Pool[], demands: readonly Demand[]): Seats {
  const seats: Seats = new Map();
  const take = (pool: Pool): void => {
    const filled = fill(shop, cart, pool, demands);
    for (const host of filled.hosts) cart.add(pool, host);
    for (const [pod, host] of filled.seats) seats.set(pod, host);
  };
  for (const pool of shop.draft.settings.grow.enforceMinSize ? pools : []) {
    if (cart.sizeOf(pool) < pool.group.min && !cart.boundOf(pool)) take(pool);
  }
  for (let open = pools; ; ) {
    const waiting = demands.filter(isWaiting);
    const ranked = (waiting.length > 0 ? open : [])
      .filter((pool) => !cart.boundOf(pool))
      .map((pool) => ({ pool, priority: shop.priorityOf(pool.id), cost: costPerPod(shop, cart, pool, waiting) }))
      .filter(({ cost }) => cost < Infinity)
      .sort((a, b) => b.priority - a.priority || a.cost - b.cost);
    const [best, ...rest] = ranked.map(({ pool }) => pool);
    if (!best) return seats;
    take(best);
    open = rest;
  }
}
