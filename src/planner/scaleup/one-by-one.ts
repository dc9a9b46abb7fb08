/** Buying node by node: for pods that no pattern describes, and for a few pods while more are expected. */

import type { Pod, PodShape } from "../../model/pod.ts";
import { amountOf, CPU } from "../../model/resources.ts";
import { type Item, timesFitting } from "../binpacking/packing.ts";
import { zoneOf } from "../state/prediction/zones.ts";
import { PREPAID_SHARE } from "../state/prepaid.ts";
import { estimatePerHour } from "../state/price.ts";
import { assumeFirstFit, whilePlacing } from "./assignments.ts";
import type { Estimation } from "./context.ts";
import { hasCrossNodeConstraints, isWaiting, type PodEquivalenceGroup } from "./equivalence-groups.ts";
import type { ExpectedPods } from "./expected-pods.ts";
import type { NodeGroupOption } from "./fit-matrix.ts";
import { balanced, byPreference } from "./tie-breaker.ts";

const USUAL_ZONES = 3;

/** Each pod takes a place that exists, or the best node that the filters pass. */
export function buyOneByOne(
  estimation: Estimation,
  tiers: readonly (readonly NodeGroupOption[])[],
  wanted: (alike: PodEquivalenceGroup) => boolean,
  expected?: ExpectedPods,
): void {
  const { matrix, assumed, oldNodes, newNodes } = estimation;
  whilePlacing(assumed, () => {
    matrix.demand.forEach((alike, item) => {
      if (!isWaiting(alike) || !wanted(alike)) return;
      const mayFitOldNodes = !alike.needsNewNode && hasCrossNodeConstraints(alike.shape);
      do {
        whilePlacing(assumed, () => {
          if (mayFitOldNodes) assumeFirstFit(oldNodes, alike, assumed);
          assumeFirstFit(newNodes, alike, assumed, newNodes.hosts.at(-1));
        });
      } while (isWaiting(alike) && tiers.some((tier) => openFor(estimation, item, tier, expected)));
    });
  });
}

function openFor(
  estimation: Estimation,
  item: number,
  tier: readonly NodeGroupOption[],
  expected?: ExpectedPods,
): boolean {
  const { projected, plannedNodes, matrix, assumed, newNodes, objective } = estimation;
  const { waiting, shape } = matrix.demand[item] as PodEquivalenceGroup;
  const pod = waiting.at(-1) as Pod;
  const share = expectedShare(shape, waiting.length);
  const held = ({ maxPodsPerNode }: NodeGroupOption): number => Math.min(maxPodsPerNode[item] ?? 0, share);
  const priceOf = (option: NodeGroupOption): number =>
    objective.priceOf(option) * (plannedNodes.prepaidRoomIn(option.group) > 0 ? PREPAID_SHARE : 1);
  const worthOf = (option: NodeGroupOption): number =>
    expected ? lifetimeWorthOf(estimation, option, item, expected) : held(option);
  const options = byPreference(
    estimation,
    expected ? smallestZoneFirst(estimation, tier.filter(held)) : tier.filter(held),
    [pod],
  )
    .map((option) => ({ option, rate: priceOf(option) / worthOf(option) }))
    .sort((a, b) => roughly(a.rate - b.rate) || held(b.option) - held(a.option))
    .map(({ option }) => option);
  for (const { group, template } of new Set(options.flatMap((option) => balanced(estimation, option)).filter(held))) {
    const mark = projected.simulation.mark();
    const host = projected.open(group, template);
    if (host && projected.simulation.fits(pod, host)) {
      projected.simulation.assumePod(pod, host);
      assumed.set(pod, host);
      waiting.pop();
      plannedNodes.add(group, host);
      newNodes.add(host);
      return true;
    }
    projected.simulation.rollback(mark);
  }
  return false;
}

/** What a node would hold, at the estimated prices: the item's pods, then the others that wait, then those to come. */
function lifetimeWorthOf(
  { matrix }: Estimation,
  option: NodeGroupOption,
  first: number,
  expected: ExpectedPods,
): number {
  const [items, free] = [matrix.items(), [...option.capacity]];
  // Never 0, so that pods without requests get the cheapest node.
  let worth = Number.EPSILON;
  for (const item of new Set([first, ...items.keys()])) {
    const [{ shape, waiting }, { size }] = [matrix.demand[item] as PodEquivalenceGroup, items[item] as Item];
    const most = Math.min(option.maxPodsPerNode[item] ?? 0, waiting.length, expectedShare(shape, waiting.length));
    const count = Math.min(most, timesFitting(size, free));
    size.forEach((need, r) => ((free[r] as number) -= count * need));
    worth += count * estimatePerHour(shape.requests);
  }
  return worth + expected.worthOf(option, free);
}

/** Pods that spread over zones need room in each, so the zone with the fewest cores comes first, but one with none last. */
function smallestZoneFirst({ oldNodes, newNodes }: Estimation, options: readonly NodeGroupOption[]): NodeGroupOption[] {
  const cores = new Map<string | undefined, number>();
  for (const host of [...oldNodes.hosts, ...newNodes.hosts])
    cores.set(zoneOf(host.node), (cores.get(zoneOf(host.node)) ?? 0) + amountOf(host.node.allocatable, CPU));
  const coresFor = ({ template }: NodeGroupOption): number => cores.get(zoneOf(template)) ?? Number.MAX_VALUE;
  return options.toSorted((a, b) => coresFor(a) - coresFor(b));
}

const roughly = (difference: number): number => (Math.abs(difference) < 1e-9 ? 0 : difference);

/** How many of the waiting pods one new node can hope to get. */
function expectedShare(shape: PodShape, waiting: number): number {
  if (!hasCrossNodeConstraints(shape)) return waiting;
  if (shape.antiAffinity.length > 0) return 1;
  return shape.affinity.length > 0 ? waiting : Math.ceil(waiting / USUAL_ZONES);
}
