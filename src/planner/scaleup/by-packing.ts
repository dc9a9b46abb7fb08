/** Buying for pods that counts on kinds of node can describe. */

import type { Pod } from "../../model/pod.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { MOST_ITEMS } from "../binpacking/optimize.ts";
import type { Item, NodeKind, Pattern } from "../binpacking/packing.ts";
import { assumeAssigned, type PodAssignment } from "./assignments.ts";
import type { Estimation } from "./context.ts";
import { hasCrossNodeConstraints, isWaiting, type PodEquivalenceGroup } from "./equivalence-groups.ts";
import type { NodeGroupOption } from "./fit-matrix.ts";
import { turnsOf } from "./queue-order.ts";
import { affinityScoreOf, balanced, byPreference, hasPreferences } from "./tie-breaker.ts";

/** The best liked nodes count as cheaper by this share, which is enough to break a tie and no more. */
const FAVOUR = 1e-5;

/** Groups whose nodes are one and the same to the packing search, such as one machine type in three zones. */
interface Family extends NodeKind {
  readonly options: NodeGroupOption[];
  available: number;
}

/** Chooses a packing by the numbers, then replays it through the exact filters and keeps the nodes that got a pod. */
export function buyByPacking(estimation: Estimation, tier: readonly NodeGroupOption[]): void {
  const { projected, plannedNodes, assumed, newNodes, objective } = estimation;
  const families = favoured(estimation, familiesOf(estimation, tier));
  const assignments = objective
    .packing(itemsOf(estimation), families)
    .flatMap((pattern) => planPattern(estimation, pattern, families[pattern.kind]?.options ?? []));
  assumeAssigned(projected.simulation, assignments, assumed);

  const used = new Set(assumed.values());
  for (const host of new Set(assignments.map((assignment) => assignment.host))) {
    if (used.has(host)) {
      newNodes.add(host);
    } else {
      projected.simulation.drop(host);
      plannedNodes.remove(host);
    }
  }
}

const sampleOf = ({ matrix }: Estimation, item: number): Pod => (matrix.demand[item] as PodEquivalenceGroup).sample;

function itemsOf(estimation: Estimation): Item[] {
  const { matrix } = estimation;
  const queuePositions = matrix.demand.filter(isWaiting).length <= MOST_ITEMS ? turnsOf(matrix.demand) : [];
  return matrix.items().map(({ size, count, scoring }, i) => ({
    size,
    count: hasCrossNodeConstraints((matrix.demand[i] as PodEquivalenceGroup).shape) ? 0 : count,
    queuePositions: queuePositions[i],
    scoring,
  }));
}

function familiesOf({ plannedNodes, objective }: Estimation, options: readonly NodeGroupOption[]): Family[] {
  const alike = new Map<string, Family[]>();
  for (const option of options) {
    const { capacity, bareCapacity, maxPodsPerNode, group } = option;
    const [perHour, available] = [objective.priceOf(option), plannedNodes.roomIn(group)];
    const candidates = getOrCreate(alike, `${perHour} ${capacity.join()}`, () => []);
    const family = candidates.find((known) => maxPodsPerNode.every((most, i) => most === known.maxPodsPerNode[i]));
    if (family) {
      if (!family.options.some((known) => known.group === group)) family.available += available;
      family.options.push(option);
    } else {
      candidates.push({ capacity, bareCapacity, perHour, maxPodsPerNode, available, options: [option] });
    }
  }
  return [...alike.values()].flat();
}

function favoured(estimation: Estimation, families: readonly Family[]): readonly Family[] {
  const preferring = estimation.matrix.demand.flatMap(({ sample, waiting }) =>
    hasPreferences(estimation, sample) ? waiting.slice(-1) : [],
  );
  const scores = families.map(({ options }) =>
    Math.max(...options.map((option) => affinityScoreOf(estimation, option, preferring))),
  );
  const most = Math.max(1, ...scores);
  return families.map((family, i) => ({
    ...family,
    perHour: family.perHour * (1 - (FAVOUR * (scores[i] ?? 0)) / most),
  }));
}

/** Plans the nodes of a pattern, as far as the limits allow. */
function planPattern(
  estimation: Estimation,
  { nodes, counts }: Pattern,
  family: readonly NodeGroupOption[],
): PodAssignment[] {
  const { projected, plannedNodes, matrix } = estimation;
  const options = byPreference(
    estimation,
    family,
    counts.map(([item]) => sampleOf(estimation, item)),
  );
  const holdsAll = ({ maxPodsPerNode }: NodeGroupOption): boolean =>
    counts.every(([item, count]) => (maxPodsPerNode[item] ?? 0) >= count);
  const assignments: PodAssignment[] = [];
  for (let i = 0; i < nodes; i++) {
    const option = options.find(({ group }) => plannedNodes.roomIn(group) > 0);
    const { group, template } = (option && balanced(estimation, option).find(holdsAll)) ?? {};
    const host = group && projected.open(group, template);
    if (!group || !host) break;
    plannedNodes.add(group, host);
    for (const [item, count] of counts) assignments.push({ host, demand: matrix.demand.slice(item, item + 1), count });
  }
  return assignments;
}
