/**
 * While the nodes of a purchase land, the scheduler fills them in its own order, and for a moment some pods seem
 * to be left over. Buying for them then would buy twice, so they wait until it has settled.
 */
import { SECOND_MS } from "../../model/duration.ts";
import type { Pod } from "../../model/pod.ts";
import { obtain } from "../../scheduling/memo.ts";
import type { Host } from "../../scheduling/placement.ts";
import type { Draft } from "../draft.ts";
import type { Stage } from "../stage.ts";
import { type Pool, upcomingOf } from "../survey/fleet.ts";
import type { Seats } from "./seating.ts";

const SHORTEST_WAIT_MS = SECOND_MS;
const LONGEST_WAIT_MS = 30 * SECOND_MS;

/** The cloud has yet to show in which zones it puts the new nodes. */
const isUndecided = (pool: Pool): boolean => pool.variants.length > 1 && upcomingOf(pool) > 0;

/** Tells for a pod the group whose landing nodes it should wait for. */
export function awaitedPoolOf(
  draft: Draft,
  stage: Stage,
  pools: readonly Pool[],
  seats: Seats,
): (pod: Pod) => Pool | undefined {
  let latestMs = -Infinity;
  for (const { state, sinceMs } of draft.memory.arrivals.values())
    if (state === "started") latestMs = Math.max(latestMs, sinceMs);
  const unsettled = stage.upcoming.size > 0 || [...seats.values()].some(({ planned }) => !planned);

  const buyers = new Map<string, Pool>();
  for (const pool of pools) {
    const { purchase } = pool.memory;
    if (purchase && (purchase.lastMs < latestMs || isUndecided(pool))) {
      for (const shape of purchase.shapes) buyers.set(shape, pool);
    }
  }
  return (pod) => {
    const pool = buyers.get(pod.shape.id);
    const boughtFor = pod.createdMs <= (pool?.memory.purchase?.lastMs ?? -Infinity);
    if (!pool || !boughtFor) return undefined;
    const waitMs = unsettled ? LONGEST_WAIT_MS : SHORTEST_WAIT_MS;
    return isUndecided(pool) || draft.isBefore(latestMs + waitMs) ? pool : undefined;
  };
}

export function shapesBoughtFor(bought: ReadonlyMap<Host, Pool>, seats: Seats): Map<Pool, Set<string>> {
  const shapes = new Map<Pool, Set<string>>();
  for (const [{ shape }, host] of seats) {
    const pool = bought.get(host);
    if (pool) obtain(shapes, pool, () => new Set()).add(shape.id);
  }
  return shapes;
}

/** Keeps, for each group, the shapes that it was grown for while pods of them wait. */
export function rememberPurchases(
  draft: Draft,
  pools: readonly Pool[],
  bought: ReadonlyMap<Host, Pool>,
  seats: Seats,
  waiting: ReadonlySet<string>,
): void {
  const boughtFor = shapesBoughtFor(bought, seats);
  for (const pool of pools) {
    const { purchase } = pool.memory;
    const earlier = purchase?.shapes.filter((shape) => waiting.has(shape)) ?? [];
    const now = boughtFor.get(pool);
    const open = purchase && earlier.length > 0 ? { ...purchase, shapes: earlier } : undefined;
    pool.memory.purchase = now
      ? { shapes: [...new Set([...earlier, ...now])], firstMs: open?.firstMs ?? draft.nowMs, lastMs: draft.nowMs }
      : open;
  }
}
