/** Which machine type, if any, is worth a group of its own. */

import type { MachineType } from "../../../model/group.ts";
import { INSTANCE_TYPE_LABEL, labelOf } from "../../../model/labels.ts";
import { getOrCreate } from "../../../scheduling/memo.ts";
import { greedyPacking } from "../../binpacking/greedy.ts";
import type { PlanContext } from "../../context.ts";
import type { NodeGroupState } from "../../state/cluster-state.ts";
import { declaredTemplate } from "../../state/prediction/definition.ts";
import { priceOf } from "../../state/price.ts";
import { includesTaint } from "../../state/taints.ts";
import type { ScaleUpContext } from "../context.ts";
import type { Demand } from "../equivalence-groups.ts";
import { FitMatrix, kindOf, type NodeGroupOption } from "../fit-matrix.ts";
import type { PlannedNodes } from "../planned-nodes.ts";

/** A new group must take this share off the price of a purchase that existing groups could serve. */
const LEAST_SAVING = 0.2;

export interface Choice {
  readonly machineType: string;
  /** Those that would get nodes of it. */
  readonly demand: Demand;
}

export const machineTypeOf = ({ reading }: NodeGroupState): string | undefined =>
  reading.template && labelOf(reading.template.labels, INSTANCE_TYPE_LABEL);

/** The empty group that a copy of the model would be, under the name of its machine type. */
export function candidateGroupOf(
  context: PlanContext,
  model: NodeGroupState,
  { name, template, pricePerHour }: MachineType,
): NodeGroupState {
  const declared = declaredTemplate(context, template);
  // What the model's nodes turned out to be tainted with, its copy's will be too.
  const learned = model.template?.taints.filter((taint) => !includesTaint(declared.taints, taint)) ?? [];
  const predicted = { ...declared, taints: [...declared.taints, ...learned] };
  const group: NodeGroupState = {
    ...model,
    id: name,
    reading: { ...model.reading, id: name, min: 0, target: 0, instances: [], template, pricePerHour },
    options: { ...model.options, zeroOrMax: false },
    scheduledMinimum: undefined,
    stored: {},
    target: 0,
    members: [],
    samples: [],
    declared,
    template: predicted,
    variants: [predicted],
  };
  // Price rules name groups, and this one has no name yet.
  group.price = priceOf(group, []);
  return group;
}

/** Clouds sell hundreds of types in far fewer sizes. Of those that hold the same pods, only the cheapest matters. */
function cheapestOfEachSize(groupOptions: readonly NodeGroupOption[]): NodeGroupOption[] {
  const bySize = new Map<string, NodeGroupOption>();
  for (const option of groupOptions) {
    const size = `${option.capacity.map((amount) => amount.toPrecision(2)).join()} ${option.maxPodsPerNode.join()}`;
    if (option.perHour < getOrCreate(bySize, size, () => option).perHour) bySize.set(size, option);
  }
  return [...bySize.values()];
}

function quote(matrix: FitMatrix, plannedNodes: PlannedNodes, groupOptions: readonly NodeGroupOption[]) {
  const kinds = groupOptions.map((option) => kindOf(option, plannedNodes.roomIn(option.group)));
  const shares = groupOptions.map((option) => ({ option, perHour: 0, items: new Set<number>() }));
  let [pods, perHour] = [0, 0];
  for (const { kind, nodes, counts } of groupOptions.length > 0 ? greedyPacking(matrix.items(), kinds) : []) {
    const share = shares[kind] as (typeof shares)[number];
    share.perHour += nodes * share.option.perHour;
    perHour += nodes * share.option.perHour;
    for (const [item, count] of counts) {
      share.items.add(item);
      pods += nodes * count;
    }
  }
  return { pods, perHour, shares: shares.filter(({ items }) => items.size > 0) };
}

/**
 * The type that the cheapest packing would spend most on. With `existingGroups`, the groups that could serve these pods
 * already, it must also make the purchase clearly cheaper by itself.
 */
export function chooseMachineType(
  { projected }: ScaleUpContext,
  plannedNodes: PlannedNodes,
  demand: Demand,
  candidateGroups: readonly NodeGroupState[],
  existingGroups: readonly NodeGroupState[] = [],
): Choice | undefined {
  const matrix = new FitMatrix(projected, [...existingGroups, ...candidateGroups], demand);
  const real = matrix.options.filter(({ group }) => existingGroups.includes(group));
  const fresh = cheapestOfEachSize(matrix.options.filter((option) => !real.includes(option)));
  const [best] = quote(matrix, plannedNodes, [...real, ...fresh])
    .shares.filter(({ option }) => fresh.includes(option))
    .sort((a, b) => b.perHour - a.perHour);
  if (!best) return undefined;
  if (existingGroups.length > 0) {
    const [before, after] = [quote(matrix, plannedNodes, real), quote(matrix, plannedNodes, [...real, best.option])];
    if (after.pods < before.pods || after.perHour > before.perHour * (1 - LEAST_SAVING)) return undefined;
  }
  return { machineType: best.option.group.id, demand: matrix.demand.filter((_, item) => best.items.has(item)) };
}
