import { internShape } from "../../model/intern.ts";
import type { Pod, PodShape } from "../../model/pod.ts";
import { accumulate, amountOf, PODS } from "../../model/resources.ts";
import { obtain } from "../../scheduling/memo.ts";
import type { Host } from "../../scheduling/placement.ts";
import type { Pool } from "../survey/fleet.ts";
import { lowerBoundPerHour } from "./best-mix.ts";
import { demandsOf } from "./demand.ts";
import { kindOf, Market } from "./market.ts";
import { resourceBound } from "./mixing/rates.ts";
import type { Shop } from "./purchase.ts";
import type { Seats } from "./seating.ts";

/** With more shapes than this, only the sum of their requests is priced. */
const MOST_SHAPES = 40;

/** The least that new nodes for the pods on the bought ones could cost, in dollars an hour. */
export function boundOfPurchase(shop: Shop, bought: ReadonlyMap<Host, Pool>, seats: Seats): number {
  const pods = [...seats].filter(([, host]) => bought.has(host)).map(([pod]) => pod);
  if (pods.length === 0) return 0;
  if (new Set(pods.map(({ shape }) => shape)).size > MOST_SHAPES) return boundByResources(shop, pods);

  const market = new Market(shop.stage, shop.pools, demandsOf(shop.draft.cluster, unfettered(pods)));
  return lowerBoundPerHour(
    market.items(),
    market.offers.map((offer) => kindOf(offer, Infinity)),
  );
}

/** The pods without the rules that depend on where the others went, since another mix would put those elsewhere. */
function unfettered(pods: readonly Pod[]): Pod[] {
  const shapes = new Map<PodShape, PodShape>();
  return pods.map((pod) => {
    const shape = obtain(shapes, pod.shape, () => internShape({ ...pod.shape, spread: [], affinity: [] }));
    return { ...pod, shape, volumes: [], devices: [] };
  });
}

function boundByResources({ stage, pools }: Shop, pods: readonly Pod[]): number {
  const requested: Record<string, number> = { [PODS]: pods.length };
  for (const { shape } of pods) accumulate(requested, shape.requests);
  const resources = Object.keys(requested);
  const kinds = pools.flatMap((pool) => {
    const capacity = stage.probe(pool, (host) => resources.map((name) => stage.placement.free(host, name)));
    return capacity && pool.price ? [{ capacity, perHour: pool.price.perHour, mostOf: [], available: Infinity }] : [];
  });
  return resourceBound(
    resources.map((name) => amountOf(requested, name)),
    kinds,
  );
}
