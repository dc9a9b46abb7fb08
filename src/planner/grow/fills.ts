/** A pod keeps the upcoming node that it was bought for: packing anew in another order could need one more. */
import type { Fill } from "../../model/memory.ts";
import { obtain } from "../../scheduling/memo.ts";
import type { Host } from "../../scheduling/placement.ts";
import type { Mutable } from "../draft.ts";
import type { Stage } from "../stage.ts";
import type { Pool } from "../survey/fleet.ts";
import { type Demand, waitingByShape } from "./demand.ts";
import type { Booking, Seats } from "./seating.ts";

type Pods = Fill["pods"];

type Names = ReadonlyMap<Host, string>;

/** Gives each upcoming node the fill in its name, or another of its group's: those first whose pods still wait. */
export function recallFills(stage: Stage, demands: readonly Demand[], names: Names): Map<Host, Pods> {
  const waiting = waitingByShape(demands);
  const claim = (pods: Pods): boolean => {
    if (pods.some(([shape, count]) => (waiting.get(shape) ?? 0) < count)) return false;
    for (const [shape, count] of pods) waiting.set(shape, (waiting.get(shape) ?? 0) - count);
    return true;
  };

  const recalled = new Map<Host, Pods>();
  const given = new Set<Fill>();
  for (const [host, name] of names) {
    const fill = stage.upcoming.get(host)?.memory.fills?.find((each) => each.name === name);
    if (!fill) continue;
    claim(fill.pods);
    given.add(fill);
    recalled.set(host, fill.pods);
  }

  const queues = new Map<Pool, Pods[]>();
  const queueOf = ({ memory }: Pool): Pods[] => {
    const [whole, partial]: [Pods[], Pods[]] = [[], []];
    for (const { nodes, pods } of memory.fills?.filter((fill) => !given.has(fill)) ?? []) {
      for (let i = 0; i < nodes; i++) (claim(pods) ? whole : partial).push(pods);
    }
    return [...whole, ...partial].reverse();
  };
  for (const [host, pool] of stage.upcoming) {
    if (recalled.has(host)) continue;
    const pods = obtain(queues, pool, () => queueOf(pool)).pop();
    if (pods) recalled.set(host, pods);
  }
  return recalled;
}

export function bookingsOf(fills: ReadonlyMap<Host, Pods>, demands: readonly Demand[]): Booking[] {
  const byShape = new Map<string, Demand[]>();
  for (const demand of demands) obtain(byShape, demand.sample.shape.id, () => []).push(demand);
  return [...fills].flatMap(([host, pods]) =>
    pods.flatMap(([shape, count]) => {
      const alike = byShape.get(shape);
      return alike ? [{ host, demands: alike, count }] : [];
    }),
  );
}

export function rememberFills(
  pools: readonly Pool[],
  upcoming: ReadonlyMap<Host, Pool>,
  seats: Seats,
  names: Names,
): void {
  const counts = new Map<Host, Map<string, number>>();
  for (const [{ shape }, host] of seats) {
    if (!upcoming.has(host)) continue;
    const byShape = obtain(counts, host, () => new Map());
    byShape.set(shape.id, (byShape.get(shape.id) ?? 0) + 1);
  }
  const fills = new Map<Pool, Map<string, Mutable<Fill>>>();
  for (const [host, pool] of upcoming) {
    const pods = [...(counts.get(host) ?? [])];
    if (pods.length === 0) continue;
    const name = names.get(host);
    const ofPool = obtain(fills, pool, () => new Map());
    obtain(ofPool, name ?? pods.join(), () => ({ nodes: 0, pods, ...(name && { name }) })).nodes++;
  }
  for (const pool of pools) {
    const ofPool = fills.get(pool);
    pool.memory.fills = ofPool && [...ofPool.values()];
  }
}
