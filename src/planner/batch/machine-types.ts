/** Which machine type, if any, is worth a group of its own. */
import type { MachineType } from "../../model/group.ts";
import { INSTANCE_TYPE_LABEL, labelOf } from "../../model/labels.ts";
import { obtain } from "../../scheduling/memo.ts";
import type { Draft } from "../draft.ts";
import type { Cart } from "../grow/cart.ts";
import type { Demand } from "../grow/demand.ts";
import { greedyMix } from "../grow/greedy-mix.ts";
import { kindOf, Market, type Offer } from "../grow/market.ts";
import type { Stage } from "../stage.ts";
import type { Pool } from "../survey/fleet.ts";
import { withUsualLabels } from "../survey/prediction/usual-labels.ts";
import { priceOf } from "../survey/price.ts";
import { includesTaint, lastingTaints } from "../survey/taints.ts";

/** A new group must take this share off the price of a purchase that existing groups could serve. */
const LEAST_SAVING = 0.2;

export interface Choice {
  readonly machineType: string;
  /** Those that would get nodes of it. */
  readonly demands: readonly Demand[];
}

export const machineTypeOf = ({ group }: Pool): string | undefined =>
  group.template && labelOf(group.template.labels, INSTANCE_TYPE_LABEL);

/** The empty group that a copy of the model would be, under the name of its machine type. */
export function imaginedPool(draft: Draft, model: Pool, { name, template, pricePerHour }: MachineType): Pool {
  const declared = lastingTaints(template.taints, draft.settings.health);
  // What the model's nodes turned out to be tainted with, its copy's will be too.
  const learned = model.template?.taints.filter((taint) => !includesTaint(declared, taint)) ?? [];
  const pool: Pool = {
    ...model,
    id: name,
    group: { ...model.group, id: name, min: 0, target: 0, instances: [], template, pricePerHour },
    options: { ...model.options, zeroOrMax: false },
    memory: {},
    target: 0,
    members: [],
    samples: [],
    template: {
      ...template,
      taints: [...declared, ...learned],
      labels: withUsualLabels(draft.cluster, template.labels),
    },
  };
  pool.variants = pool.template ? [pool.template] : [];
  // Price rules name groups, and this one has no name yet.
  pool.price = priceOf(pool, []);
  return pool;
}

/** Clouds sell hundreds of types in far fewer sizes. Of those that hold the same pods, only the cheapest matters. */
function cheapestOfEachSize(offers: readonly Offer[]): Offer[] {
  const bySize = new Map<string, Offer>();
  for (const offer of offers) {
    const size = `${offer.capacity.map((amount) => amount.toPrecision(2)).join()} ${offer.mostOf.join()}`;
    if (offer.perHour < obtain(bySize, size, () => offer).perHour) bySize.set(size, offer);
  }
  return [...bySize.values()];
}

function quote(market: Market, cart: Cart, offers: readonly Offer[]) {
  const kinds = offers.map((offer) => kindOf(offer, cart.roomIn(offer.pool)));
  const shares = offers.map((offer) => ({ offer, perHour: 0, items: new Set<number>() }));
  let [pods, perHour] = [0, 0];
  for (const { kind, nodes, counts } of offers.length > 0 ? greedyMix(market.items(), kinds) : []) {
    const share = shares[kind] as (typeof shares)[number];
    share.perHour += nodes * share.offer.perHour;
    perHour += nodes * share.offer.perHour;
    for (const [item, count] of counts) {
      share.items.add(item);
      pods += nodes * count;
    }
  }
  return { pods, perHour, shares: shares.filter(({ items }) => items.size > 0) };
}

/**
 * The type that the cheapest mix would spend most on. With `rivals`, the groups that could serve these pods
 * already, it must also make the purchase clearly cheaper by itself.
 */
export function chooseMachineType(
  stage: Stage,
  cart: Cart,
  demands: readonly Demand[],
  imagined: readonly Pool[],
  rivals: readonly Pool[] = [],
): Choice | undefined {
  const market = new Market(stage, [...rivals, ...imagined], demands);
  const real = market.offers.filter(({ pool }) => rivals.includes(pool));
  const fresh = cheapestOfEachSize(market.offers.filter((offer) => !real.includes(offer)));
  const [best] = quote(market, cart, [...real, ...fresh])
    .shares.filter(({ offer }) => fresh.includes(offer))
    .sort((a, b) => b.perHour - a.perHour);
  if (!best) return undefined;
  if (rivals.length > 0) {
    const [before, after] = [quote(market, cart, real), quote(market, cart, [...real, best.offer])];
    if (after.pods < before.pods || after.perHour > before.perHour * (1 - LEAST_SAVING)) return undefined;
  }
  return { machineType: best.offer.pool.id, demands: market.demands.filter((_, item) => best.items.has(item)) };
}
