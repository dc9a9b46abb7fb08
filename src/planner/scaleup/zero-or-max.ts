/** A group that may only be empty or at its maximum is bought all at once, apart from the packing search. */
import { FirstFitIndex } from "../simulation/first-fit.ts";
import type { NodeGroupState } from "../state/cluster-state.ts";
import { enforcedSizeOf } from "../state/scheduled-minimums.ts";
import { assumeFirstFit, whilePlacing } from "./assignments.ts";
import type { AssumedPods, ScaleUpContext } from "./context.ts";
import { copyDemand, type Demand, isWaiting } from "./equivalence-groups.ts";
import { mispredictionOf } from "./mispredictions.ts";
import type { PlannedNodes } from "./planned-nodes.ts";

/** Plans such groups while they take pods, by priority and then by cost. It takes those pods out of `demand`. */
export function buyZeroOrMax(
  context: ScaleUpContext,
  plannedNodes: PlannedNodes,
  groups: readonly NodeGroupState[],
  demand: Demand,
): AssumedPods {
  const { projected, priorityOf } = context;
  const { simulation } = projected;
  const all: AssumedPods = new Map();

  /** Opens all the nodes that the group lacks, and assumes on them what fits. */
  const fill = (group: NodeGroupState, waiting: Demand, assumed: AssumedPods) => {
    const hosts = Array.from({ length: group.reading.max - plannedNodes.sizeOf(group) }, () => projected.open(group));
    const firstFit = new FirstFitIndex(
      simulation,
      hosts.flatMap((host) => host ?? []),
    );
    const suited = waiting.filter(({ sample }) => !mispredictionOf(group, sample));
    whilePlacing(assumed, () => suited.forEach((alike) => assumeFirstFit(firstFit, alike, assumed)));
    return hosts;
  };
  const take = (group: NodeGroupState): void =>
    fill(group, demand, all).forEach((host) => plannedNodes.add(group, host));

  const costPerPod = (group: NodeGroupState): number => {
    const waiting = copyDemand(demand);
    const fitsAny = projected.probe(group, (host) =>
      waiting.some(({ sample }) => !simulation.checkNodeLocal(sample, host)),
    );
    if (!fitsAny) return Infinity;
    const [mark, assumed] = [simulation.mark(), new Map()];
    const nodes = fill(group, waiting, assumed).length;
    simulation.rollback(mark);
    return assumed.size > 0 ? (nodes * (group.price?.perHour ?? 0)) / assumed.size : Infinity;
  };

  for (const group of groups) {
    if (plannedNodes.sizeOf(group) < enforcedSizeOf(context, group) && !plannedNodes.boundOf(group)) take(group);
  }
  for (let open = groups; demand.some(isWaiting); ) {
    const [best, ...rest] = open
      .filter((group) => !plannedNodes.boundOf(group))
      .map((group) => ({ group, priority: priorityOf(group.id), cost: costPerPod(group) }))
      .filter(({ cost }) => cost < Infinity)
      .sort((a, b) => b.priority - a.priority || a.cost - b.cost);
    if (!best) break;
    take(best.group);
    open = rest.map(({ group }) => group);
  }
  return all;
}
