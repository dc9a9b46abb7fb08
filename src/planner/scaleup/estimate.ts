/** Which nodes to buy for a set of pods, within the groups' maximums and the cluster's limits. */

import { NODES } from "../../model/capacity-quota.ts";
import type { GroupObstacle } from "../../model/reasons.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { FirstFitIndex } from "../simulation/first-fit.ts";
import { enforcedSizeOf } from "../state/scheduled-minimums.ts";
import { assumeFirstFit } from "./assignments.ts";
import { buyByPacking } from "./by-packing.ts";
import { buyCoLocated } from "./co-location.ts";
import type { Attempt, Estimation, ScaleUpContext } from "./context.ts";
import { copyDemand, countWaiting, type Demand, hasCrossNodeConstraints, isWaiting } from "./equivalence-groups.ts";
import { ExpectedPods } from "./expected-pods.ts";
import { FitMatrix, type NodeGroupOption } from "./fit-matrix.ts";
import { FEWEST_NODES, GREEDY, type Objective } from "./objectives.ts";
import { buyOneByOne } from "./one-by-one.ts";
import type { PlannedNodes } from "./planned-nodes.ts";
import { soleSpreadKeyOf } from "./spread-shares.ts";

function raiseToMinimums(attempt: Attempt): void {
  const { growable, plannedNodes, projected, newNodes } = attempt;
  for (const group of growable) {
    while (plannedNodes.sizeOf(group) < enforcedSizeOf(attempt, group) && plannedNodes.roomIn(group) > 0) {
      const host = projected.open(group);
      plannedNodes.add(group, host);
      if (host) newNodes.add(host);
    }
  }
}

/** Buys from the groups that the expanders prefer, and then from the next best for what is left. */
function cover(attempt: Attempt, demand: Demand): void {
  const { plannedNodes, newNodes, assumed, expanders } = attempt;
  for (const alike of demand) assumeFirstFit(newNodes, alike, assumed);
  if (!demand.some(isWaiting)) return;

  const open = attempt.growable.filter((group) => plannedNodes.roomIn(group) > 0);
  const matrix = new FitMatrix(attempt.projected, open, demand.filter(isWaiting));
  const estimation: Estimation = { ...attempt, matrix, similar: new Map() };
  const canHelp = ({ group, maxPodsPerNode }: NodeGroupOption): boolean =>
    plannedNodes.roomIn(group) > 0 && matrix.demand.some((alike, i) => maxPodsPerNode[i] && isWaiting(alike));

  buyCoLocated(estimation);
  const expected = ExpectedPods.of(estimation);
  const tiers: (readonly NodeGroupOption[])[] = [];
  for (let untried = matrix.options.filter(canHelp); untried.length > 0; ) {
    const tier = expanders.narrow(matrix, plannedNodes, untried);
    if (tier.length === 0) return;
    tiers.push(tier);
    if (expected) buyOneByOne(estimation, tiers, () => true, expected);
    buyOneByOne(estimation, tiers, (alike) => hasCrossNodeConstraints(alike.shape) && !soleSpreadKeyOf(alike));
    for (const alike of matrix.demand) assumeFirstFit(newNodes, alike, assumed);
    buyByPacking(estimation, tier);
    buyOneByOne(estimation, tiers, () => true);
    untried = untried.filter((option) => !tier.includes(option) && canHelp(option));
  }
}

const limitsNodeCount = (bound: GroupObstacle): boolean =>
  (bound.kind === "limit" && bound.limit === "nodes") || (bound.kind === "capacity-quota" && bound.resource === NODES);

function byPriority(demand: Demand): Demand[] {
  const bands = new Map<number, Demand[number][]>();
  for (const alike of demand) getOrCreate(bands, alike.sample.shape.priority, () => []).push(alike);
  return [...bands].sort(([a], [b]) => b - a).map(([, band]) => band);
}

/**
 * Buys for all pods together, which is cheapest. Where a limit then leaves some `unmet`, it starts again so that
 * what there is goes to the highest priorities first, and to enforced minimums last.
 */
export function estimateWithinLimits(
  context: ScaleUpContext,
  before: PlannedNodes,
  demand: Demand,
  preferred: Objective,
): Attempt & { readonly unmet: Demand } {
  const { simulation, existing, upcoming } = context.projected;
  const mark = simulation.mark();

  const tryWith = (objective: Objective, rationed: boolean) => {
    simulation.rollback(mark);
    const [left, plannedNodes] = [copyDemand(demand), before.copy()];
    const oldNodes = new FirstFitIndex(simulation, [...existing, ...upcoming.keys()]);
    const newNodes = new FirstFitIndex(simulation, plannedNodes.hosts.keys());
    const attempt: Attempt = { ...context, plannedNodes, assumed: new Map(), objective, oldNodes, newNodes };
    if (!rationed) raiseToMinimums(attempt);
    for (const band of rationed ? byPriority(left) : [left]) cover(attempt, band);
    if (rationed) raiseToMinimums(attempt);
    return { ...attempt, unmet: left.filter(isWaiting) };
  };

  const together = tryWith(preferred, false);
  const open = context.growable.filter((group) => before.roomIn(group) > 0);
  const bounds = open.flatMap((group) => together.plannedNodes.boundOf(group) ?? []);
  if (together.unmet.length === 0 || bounds.length === 0) return together;

  // A packing that leaves slack for the scheduler may have run into a limit that a tight one stays within.
  const tight = tryWith(GREEDY, false);
  if (tight.unmet.length === 0) return tight;

  const fewNodes = bounds.some(limitsNodeCount);
  const leftByLargeNodes = fewNodes ? countWaiting(tryWith(FEWEST_NODES, true).unmet) : Infinity;
  const rationed = tryWith(GREEDY, true);
  return leftByLargeNodes < countWaiting(rationed.unmet) ? tryWith(FEWEST_NODES, true) : rationed;
}
