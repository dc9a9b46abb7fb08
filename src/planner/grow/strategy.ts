import { obtain } from "../../scheduling/memo.ts";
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
export function order(shop: Shop, cart: Cart, demands: readonly Demand[]): Order {
  const { placement } = shop.stage;
  const { enforceMinSize } = shop.draft.settings.grow;
  const mark = placement.mark();

  const attempt = (rationed: boolean, fewestNodes = false): Order => {
    placement.rollback(mark);
    const trial = copyDemands(demands);
    const purchase = new Purchase(shop, cart.copy(), fewestNodes);
    if (enforceMinSize && !rationed) purchase.raiseToMinimums();
    for (const band of rationed ? byPriority(trial) : [trial]) purchase.cover(band);
    if (enforceMinSize && rationed) purchase.raiseToMinimums();
    return { purchase, unmet: trial.filter(isWaiting) };
  };

  const together = attempt(false);
  const { cart: full } = together.purchase;
  const bounds = shop.pools.filter((pool) => cart.roomIn(pool) > 0).flatMap((pool) => full.boundOf(pool) ?? []);
  if (together.unmet.length === 0 || bounds.length === 0) return together;

  const fewNodes = bounds.some((bound) => bound.kind === "limit" && bound.limit === "nodes");
  const leftByLargeNodes = fewNodes ? countWaiting(attempt(true, true).unmet) : Infinity;
  const rationed = attempt(true);
  return leftByLargeNodes < countWaiting(rationed.unmet) ? attempt(true, true) : rationed;
}
