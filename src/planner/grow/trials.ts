/** A learned fact must not strand pods for good, so one node is bought to see whether it still holds. */
import type { NodeTemplate } from "../../model/group.ts";
import type { Pod } from "../../model/pod.ts";
import { kinOf } from "../../scheduling/classes.ts";
import { obtain } from "../../scheduling/memo.ts";
import { type Pool, upcomingOf } from "../survey/fleet.ts";
import { alternativesOf, trialDueMs } from "../survey/prediction/doubts.ts";
import { canWrite } from "../writes.ts";
import type { Cart } from "./cart.ts";
import type { Demand } from "./demand.ts";
import { mispredictionOf } from "./mispredictions.ts";
import type { Shop } from "./purchase.ts";
import type { Seats } from "./seating.ts";

/** Of each kind of stranded pod, this many sizes are tried on each group. */
const MOST_SIZES = 8;

/** The demands that no predicted node of the pool takes and an alternative would, each with such a template. */
function strandedByBelief({ draft, stage }: Shop, pool: Pool, demands: readonly Demand[]): Map<Demand, NodeTemplate> {
  const fitting = (template: NodeTemplate, among: readonly Demand[]): Demand[] =>
    stage.probe(pool, (host) => among.filter(({ sample }) => stage.placement.fits(sample, host)), template) ?? [];
  const rest = new Set(demands.filter(({ sample }) => !mispredictionOf(pool, sample)));
  for (const variant of pool.variants) for (const demand of fitting(variant, [...rest])) rest.delete(demand);

  const stranded = new Map<Demand, NodeTemplate>();
  for (const alternative of rest.size > 0 ? alternativesOf(draft, pool) : []) {
    for (const demand of fitting(alternative, [...rest])) {
      stranded.set(demand, alternative);
      rest.delete(demand);
    }
  }
  return stranded;
}

/** Bounds the effort when thousands of different pods are stranded. The smallest are the likeliest to fit. */
function representativesOf({ draft }: Shop, demands: readonly Demand[]): Demand[] {
  const kin = kinOf(
    draft.cluster,
    demands.map(({ sample }) => sample),
  );
  const byKin = new Map<number | undefined, Demand[]>();
  demands.forEach((demand, i) => obtain(byKin, kin[i], () => []).push(demand));
  return [...byKin.values()].flatMap((largestFirst) => largestFirst.slice(-MOST_SIZES));
}

export interface Trials {
  /** The pod for which each trial node is bought. */
  readonly seats: Seats;
  /** The demands that wait to see what a group's new node is like. */
  readonly awaiting: ReadonlyMap<Demand, Pool>;
}

/** Adds at most one node of each group to the cart, and for each demand tries one group at a time. */
export function buyTrialNodes(shop: Shop, cart: Cart, unmet: readonly Demand[]): Trials {
  const { draft, stage, priorityOf } = shop;
  const trials = { seats: new Map() as Seats, awaiting: new Map<Demand, Pool>() };
  if (unmet.length === 0) return trials;
  const isTesting = (pool: Pool): boolean => upcomingOf(pool) > 0 || cart.sizeOf(pool) > pool.target;
  const pools = shop.pools
    .filter((pool) => (pool.memory.learned ?? pool.group.instanceTypes) && (isTesting(pool) || cart.roomIn(pool) > 0))
    .sort((a, b) => priorityOf(b.id) - priorityOf(a.id) || (a.price?.perHour ?? 0) - (b.price?.perHour ?? 0));
  const isOnTrial = (pool: Pool): boolean =>
    isTesting(pool) && draft.nowMs < (pool.memory.trials?.lastMs ?? -Infinity) + pool.options.provisionMs;

  let open = representativesOf(shop, unmet);
  for (const pool of [...pools.filter(isOnTrial), ...pools.filter((each) => !isTesting(each))]) {
    const stranded = strandedByBelief(shop, pool, open);
    const [first] = stranded;
    if (!first) continue;
    if (!isOnTrial(pool)) {
      const sinceMs = Math.min(...Array.from(stranded.keys(), ({ sample }) => sample.createdMs));
      if (draft.isBefore(trialDueMs(pool, sinceMs)) || !canWrite(pool) || cart.roomIn(pool) === 0) continue;
      const [{ waiting }, template] = first;
      const host = stage.open(pool, template);
      if (!host) continue;
      const pod = waiting.pop() as Pod;
      stage.placement.place(pod, host);
      trials.seats.set(pod, host);
      cart.add(pool, host);
      pool.memory.trials = { count: (pool.memory.trials?.count ?? 0) + 1, lastMs: draft.nowMs };
    }
    for (const demand of stranded.keys()) trials.awaiting.set(demand, pool);
    open = open.filter((demand) => !stranded.has(demand));
  }
  return trials;
}
