import type { Pod } from "../../model/pod.ts";
import { amountOf, PODS } from "../../model/resources.ts";
import type { Host } from "../../scheduling/placement.ts";
import type { Pool } from "../survey/fleet.ts";
import { lowerBoundPerHour } from "./mix.ts";
import type { Shop } from "./purchase.ts";
import type { Seats } from "./seating.ts";

/** The least that new nodes for the pods on the bought ones could cost, in dollars an hour. */
export function boundOfPurchase({ stage, pools }: Shop, bought: ReadonlyMap<Host, Pool>, seats: Seats): number {
  const pods: Pod[] = [...seats].filter(([, host]) => bought.has(host)).map(([pod]) => pod);
  if (pods.length === 0) return 0;
  const resources = [...new Set([PODS, ...pods.flatMap(({ shape }) => Object.keys(shape.requests))])];
  const size = resources.map((name) =>
    pods.reduce((total, { shape }) => total + (name === PODS ? 1 : amountOf(shape.requests, name)), 0),
  );
  const kinds = pools.flatMap((pool) => {
    const capacity = stage.probe(pool, (host) => resources.map((name) => stage.placement.free(host, name)));
    return capacity && pool.price ? [{ capacity, perHour: pool.price.perHour, mostOf: [1], available: Infinity }] : [];
  });
  return lowerBoundPerHour([{ size, count: 1 }], kinds);
}
