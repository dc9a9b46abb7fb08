import { obtain } from "../../scheduling/memo.ts";
import { type Aim, FEWEST_NODES, LOW_PRICE } from "./aims.ts";
import type { Cart } from "./cart.ts";
import { copyDemands, countWaiting, type Demand, isWaiting } from "./demand.ts";
import { Purchase, type Shop } from "./purchase.ts";

export interface Order {
  readonly purchase: Purchase;
  /** What got no node. */
  readonly unmet: readonly Demand[];
}

function byPriority(demands: readonly Demand[]): Demand[][] {
  const bands = new Map<number, Demand[]>();
  for (const demand of demands) obtain(bands, demand.sample.shape.priority, () => []).push(demand);
  return [...bands].sort(([a], [b]) => b - a).map(([, band]) => band);
}

/**
 * Buys for all pods in one mix, which is cheapest. Where a limit then leaves some out, it starts again so that
 * what there is goes to the highest priorities first, and to enforced minimums last.
 */
export function order(shop: Shop, cart: Cart, demands: readonly Demand[], aim: Aim): Order {
  const { placement } = shop.stage;
  const { enforceMinSize } = shop.draft.settings.grow;
  const mark = placement.mark();

  const attempt = (goal: Aim, rationed: boolean): Order => {
    placement.rollback(mark);
    const trial = copyDemands(demands);
    const purchase = new Purchase(shop, cart.copy(), goal);
    if (enforceMinSize && !rationed) purchase.raiseToMinimums();
    for (const band of rationed ? byPriority(trial) : [trial]) purchase.cover(band);
    if (enforceMinSize && rationed) purchase.raiseToMinimums();
    return { purchase, unmet: trial.filter(isWaiting) };
  };

  const together = attempt(aim, false);
  const { cart: full } = together.purchase;
  const bounds = shop.pools.filter((pool) => cart.roomIn(pool) > 0).flatMap((pool) => full.boundOf(pool) ?? []);
  if (together.unmet.length === 0 || bounds.length === 0) return together;

  // A mix that leaves slack for the scheduler may have run into a limit that a tight one stays within.
  const tight = attempt(LOW_PRICE, false);
  if (tight.unmet.length === 0) return tight;

  const fewNodes = bounds.some((bound) => bound.kind === "limit" && bound.limit === "nodes");
  const leftByLargeNodes = fewNodes ? countWaiting(attempt(FEWEST_NODES, true).unmet) : Infinity;
  const rationed = attempt(LOW_PRICE, true);
  return leftByLargeNodes < countWaiting(rationed.unmet) ? attempt(FEWEST_NODES, true) : rationed;
}
