/** Buying for pods that counts on kinds of node can describe. */

import type { Pod } from "../../model/pod.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { MOST_ITEMS } from "../binpacking/optimize.ts";
import type { Item, NodeKind, Pattern } from "../binpacking/packing.ts";
import { PREPAID_SHARE } from "../state/prepaid.ts";
import { poolOf } from "../state/trends.ts";
import { assumeAssigned, type PodAssignment } from "./assignments.ts";
import type { Estimation } from "./context.ts";
import { isWaiting, type PodEquivalenceGroup } from "./equivalence-groups.ts";
import type { NodeGroupOption } from "./fit-matrix.ts";
import { gatedPoolsOf } from "./gates.ts";
import { queuePositionsOf } from "./queue-order.ts";
import { type Share, sharesOf } from "./spread-shares.ts";
import { affinityScoreOf, balanced, byPreference, hasPreferences } from "./tie-breaker.ts";

/** The most preferred nodes count as cheaper by this share, which is enough to break a tie and no more. */
const PREFERENCE_DISCOUNT = 1e-5;

/** Groups whose nodes are one and the same to the packing search, such as one machine type in three zones. */
interface Family extends NodeKind {
  readonly options: NodeGroupOption[];
  available: number;
  readonly isPrepaid: boolean;
}

/** Chooses a packing by the numbers, then replays it through the exact filters and keeps the nodes that got a pod. */
export function buyByPacking(estimation: Estimation, tier: readonly NodeGroupOption[]): void {
  const { projected, plannedNodes, assumed, newNodes, objective } = estimation;
  const { shares, assignments: onKnownNodes } = sharesOf(estimation, tier);
  const families = discountPreferred(estimation, familiesOf(estimation, shares, tier));
  const assignments = objective
    .packing(itemsOf(estimation, shares), families)
    .flatMap((pattern) => planPattern(estimation, shares, pattern, families[pattern.kind] as Family));
  assumeAssigned(projected.simulation, [...assignments, ...onKnownNodes], assumed);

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

const mostOn = (option: NodeGroupOption, { item, admits }: Share): number =>
  admits?.(option) === false ? 0 : (option.maxPodsPerNode[item] ?? 0);

function itemsOf({ matrix }: Estimation, shares: readonly Share[]): Item[] {
  const queuePositions = matrix.demand.filter(isWaiting).length <= MOST_ITEMS ? queuePositionsOf(matrix.demand) : [];
  const items = matrix.items();
  return shares.map(({ item, count }) => {
    const { size, scoring } = items[item] as Item;
    return { size, count, queuePositions: queuePositions[item], scoring };
  });
}

function familiesOf(estimation: Estimation, shares: readonly Share[], options: readonly NodeGroupOption[]): Family[] {
  const { plannedNodes, objective } = estimation;
  // The search does not see that a spread needs room in every domain at once.
  const gated = shares.some(({ admits }) => admits) ? undefined : gatedPoolsOf(estimation);
  const alike = new Map<string, Family[]>();
  const offers = options.flatMap((option) => {
    const [perHour, prepaid] = [objective.priceOf(option), plannedNodes.prepaidRoomIn(option.group)];
    const usual = { option, perHour, available: plannedNodes.roomIn(option.group) - prepaid, isPrepaid: false };
    return prepaid > 0
      ? [{ option, perHour: perHour * PREPAID_SHARE, available: prepaid, isPrepaid: true }, usual]
      : usual;
  });
  for (const { option, perHour, available, isPrepaid } of offers) {
    const { capacity, bareCapacity, group } = option;
    const maxPodsPerNode = new Uint16Array(shares.length);
    shares.forEach((share, i) => (maxPodsPerNode[i] = mostOn(option, share)));
    const candidates = getOrCreate(alike, `${perHour} ${capacity.join()}`, () => []);
    const family = candidates.find((known) => maxPodsPerNode.every((most, i) => most === known.maxPodsPerNode[i]));
    if (family) {
      if (!family.options.some((known) => known.group === group)) family.available += available;
      family.options.push(option);
    } else {
      const gateLimit = gated?.has(poolOf(option.template)) ? estimation.settings.scaleUp.maxGatedNodes : 0;
      candidates.push({
        capacity,
        bareCapacity,
        perHour,
        maxPodsPerNode,
        available,
        gateLimit,
        isPrepaid,
        options: [option],
      });
    }
  }
  return [...alike.values()].flat();
}

function discountPreferred(estimation: Estimation, families: readonly Family[]): readonly Family[] {
  const preferring = estimation.matrix.demand.flatMap(({ sample, waiting }) =>
    hasPreferences(estimation, sample) ? waiting.slice(-1) : [],
  );
  const scores = families.map(({ options }) =>
    Math.max(...options.map((option) => affinityScoreOf(estimation, option, preferring))),
  );
  const most = Math.max(1, ...scores);
  return families.map((family, i) => ({
    ...family,
    perHour: family.perHour * (1 - (PREFERENCE_DISCOUNT * (scores[i] ?? 0)) / most),
  }));
}

/** Plans the nodes of a pattern, as far as the limits allow. */
function planPattern(
  estimation: Estimation,
  shares: readonly Share[],
  pattern: Pattern,
  family: Family,
): PodAssignment[] {
  const { projected, plannedNodes, matrix } = estimation;
  const counts = pattern.counts.map(([i, count]) => [shares[i] as Share, count] as const);
  const options = byPreference(
    estimation,
    family.options,
    counts.map(([{ item }]) => sampleOf(estimation, item)),
  );
  const holdsAll = (option: NodeGroupOption): boolean =>
    counts.every(([share, count]) => mostOn(option, share) >= count);
  const assignments: PodAssignment[] = [];
  for (let i = 0; i < pattern.nodes; i++) {
    const option = options.find(
      ({ group }) => (family.isPrepaid ? plannedNodes.prepaidRoomIn(group) : plannedNodes.roomIn(group)) > 0,
    );
    const { group, template } = (option && balanced(estimation, option).find(holdsAll)) ?? {};
    const host = group && projected.open(group, template);
    if (!group || !host) break;
    plannedNodes.add(group, host);
    if (pattern.opensLast) plannedNodes.openingLast.add(host);
    for (const [{ item }, count] of counts)
      assignments.push({ host, demand: matrix.demand.slice(item, item + 1), count });
  }
  return assignments;
}
