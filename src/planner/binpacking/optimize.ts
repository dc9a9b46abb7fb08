/**
 * Packings that improve on the greedy one. Effort is counted and never timed, so a problem always gives the same
 * packing.
 */
import { greedyPacking } from "./greedy.ts";
import { onFewerNodes, withoutPadding } from "./nominees.ts";
import { Packer } from "./packer.ts";
import {
  cheapestAlone,
  costOf,
  costOfPacking,
  countNodes,
  countPods,
  type Item,
  itemsLeftBy,
  kindsLeftBy,
  type NodeKind,
  nodeCountsOf,
  type Packing,
  type Pattern,
} from "./packing.ts";
import { hasChoice, narrowed, sampled } from "./problem.ts";
import { needsOf, resourceBound } from "./rates.ts";
import { relax } from "./relaxation.ts";
import { Search } from "./search.ts";

/** A problem above any of these limits gets the greedy packing. */
export const MOST_ITEMS = 250;
const MOST_PODS = 30_000;
const MOST_NODES = 3000;
const MOST_ITEMS_BY_KINDS = 10_000;

/** The linear program needs too many rounds with more items than this. */
const MOST_PROGRAM_ITEMS = 40;
/** With more items, the linear program's packings are too tight to survive the scheduler's placement. */
const MOST_FITTED_ITEMS = 15;
/** A larger problem is searched on a sample that has about so many pods, unless it would have fewer nodes. */
const SAMPLE = { pods: 400, nodes: 24 };
const SAMPLES = { search: 24, atFullSize: 2 };
/** In steps, each of some tens of nanoseconds. */
const EFFORT = { program: 300_000, bound: 100_000, search: 20_000_000, sample: 3_000_000, tight: 300_000 };
/**
 * A search also starts from nodes for so many times the pods. Where every sample leaves pods over, no single step shows
 * the way to a mix that leaves none.
 */
const ROOMY = [1, 1.08, 1.16, 1.24, 1.32];
/** Nodes open last only in a purchase worth so many of the dearest, and if their kind could supply it so many times. */
const OPENING_LAST = { leastNodes: 3, leastSupply: 1.5 };
/** Nominated pods need no estimate of the scheduler, so their packing gets this many times the effort. */
const FOR_NOMINEES = 12;
/** Room is left for this share more pods, unless that costs `mostCost` more than the greedy packing. */
const NOMINEE_SLACK = { pods: 0.03, mostCost: 0.06 };

type Improver = (items: readonly Item[], kinds: readonly NodeKind[], greedy: Packing) => Packing;

/** The packing with the lowest expected cost once kube-scheduler has placed the pods. */
export function bestPacking(items: readonly Item[], kinds: readonly NodeKind[]): Pattern[] {
  return improved(items, kinds, minimizeExpectedCost);
}

/** The cheapest packing, ignoring where the scheduler would put the pods. */
export function tightestPacking(items: readonly Item[], kinds: readonly NodeKind[]): Pattern[] {
  return improved(items, kinds, tighten);
}

/** The same with more effort and a little slack, for pods that will be nominated for their nodes. */
export function packingForNominees(items: readonly Item[], kinds: readonly NodeKind[]): Pattern[] {
  return improved(items, kinds, tightenWithSlack);
}

/** A lower bound on the cost of any packing. Items that no kind can hold are left out. */
export function lowerBoundPerHour(allItems: readonly Item[], allKinds: readonly NodeKind[]): number {
  const free = allKinds.filter(({ perHour }) => perHour === 0);
  const paidFor = allItems.map((item, i) =>
    free.some(({ maxPodsPerNode }) => maxPodsPerNode[i]) ? { ...item, count: 0 } : item,
  );
  const { items, kinds } = narrowed(paidFor, allKinds);
  if (countPods(items) === 1) return cheapestAlone(0, 1, kinds).cost;
  if (items.length <= MOST_PROGRAM_ITEMS) return relax(items, kinds, [], EFFORT.bound).lowerBound;
  return resourceBound(needsOf(items), kinds);
}

function improved(allItems: readonly Item[], allKinds: readonly NodeKind[], improve: Improver): Pattern[] {
  const pods = countPods(allItems);
  if (pods <= 1 || pods > MOST_PODS || allItems.filter(({ count }) => count > 0).length > MOST_ITEMS)
    return greedyPacking(allItems, allKinds);

  const { items, kinds, restore } = narrowed(allItems, allKinds);
  const greedy = greedyPacking(items, kinds);
  const nodes = countNodes(nodeCountsOf(greedy, kinds));
  const tooLarge = nodes > MOST_NODES || items.length * kinds.length > MOST_ITEMS_BY_KINDS;
  const eachToItsOwn = items.length === kinds.length && !hasChoice(items, kinds);
  return restore(!tooLarge && !eachToItsOwn && holdsAll(greedy, items) ? improve(items, kinds, greedy) : greedy);
}

const holdsAll = (packing: Packing, items: readonly Item[]): boolean => countPods(itemsLeftBy(packing, items)) === 0;

const completed = (packing: Packing, items: readonly Item[], kinds: readonly NodeKind[]): Packing => [
  ...packing,
  ...greedyPacking(itemsLeftBy(packing, items), kindsLeftBy(packing, kinds)),
];

/** Rounds the linear program's answer down to whole nodes, and packs the remaining pods greedily. */
function rounded(
  items: readonly Item[],
  kinds: readonly NodeKind[],
  greedy: Packing,
  effort = EFFORT.program,
): Packing {
  if (items.length > MOST_PROGRAM_ITEMS) return greedy;
  const whole: Pattern[] = [];
  const available = kinds.map((kind) => kind.available);
  for (const pattern of relax(items, kinds, greedy, effort).patterns) {
    const nodes = Math.min(Math.floor(pattern.nodes + 1e-6), available[pattern.kind] ?? 0);
    available[pattern.kind] = (available[pattern.kind] ?? 0) - nodes;
    if (nodes > 0) whole.push({ ...pattern, nodes });
  }
  const packing = completed(whole, items, kinds);
  return holdsAll(packing, items) ? packing : greedy;
}

const tightenWith =
  (times: number): Improver =>
  (items, kinds, greedy) => {
    const starts = [greedy, rounded(items, kinds, greedy, times * EFFORT.program)];
    return new Search(items, kinds, 0).improve(starts, times * EFFORT.tight);
  };
const tighten = tightenWith(1);
const tightenForNominees = tightenWith(FOR_NOMINEES);

const tightenWithSlack: Improver = (items, kinds, greedy) => {
  // Pods that are all alike lose nothing by changing places.
  if (items.length === 1) return tightenForNominees(items, kinds, greedy);
  const padded = sampled(items, 1 / (1 + NOMINEE_SLACK.pods));
  const ofPadded = onFewerNodes(improved(padded, kinds, tightenForNominees), items, kinds);
  const packing = withoutPadding(ofPadded, items);
  const mostCost = costOfPacking(greedy, kinds) * (1 + NOMINEE_SLACK.mostCost);
  const isAffordable = holdsAll(packing, items) && costOfPacking(packing, kinds) <= mostCost;
  return isAffordable ? packing : tightenForNominees(items, kinds, greedy);
};

const minimizeExpectedCost: Improver = (items, kinds, greedy) => {
  // Placement does not matter if all pods are alike, and nothing can be chosen if each has only one kind of node.
  if (items.length === 1 || !hasChoice(items, kinds)) return tighten(items, kinds, greedy);
  const copied = kindsToOpenLast(kinds, greedy);
  const copies = copied.map((kind) => ({ ...(kinds[kind] as NodeKind), opensLast: true }));
  return searchOnSample(items, [...kinds, ...copies], greedy).map((pattern) => {
    const kind = copied[pattern.kind - kinds.length];
    return kind === undefined ? pattern : { ...pattern, kind, opensLast: true };
  });
};

/**
 * The scheduler spreads pods over all open nodes, and so leaves no room for a large pod at the end of its queue. Nodes
 * that open last keep theirs whole. A kind and its copy share a limit, so only kinds that are far from theirs get one.
 */
function kindsToOpenLast(kinds: readonly NodeKind[], greedy: Packing): number[] {
  const [nodes, perHour] = [countNodes(nodeCountsOf(greedy, kinds)), costOfPacking(greedy, kinds)];
  if (perHour < OPENING_LAST.leastNodes * Math.max(...kinds.map(costOf))) return [];
  return kinds.flatMap((kind, index) =>
    nodes <= (kind.gateLimit ?? 0) && kind.available * costOf(kind) >= OPENING_LAST.leastSupply * perHour ? index : [],
  );
}

const searchOnSample: Improver = (items, kinds, greedy) => {
  const stride = Math.min(countPods(items) / SAMPLE.pods, countNodes(nodeCountsOf(greedy, kinds)) / SAMPLE.nodes);
  if (stride < 1.5) return searchWith(EFFORT.search)(items, kinds, greedy);

  const share = kinds.map((kind) => ({ ...kind, available: Math.floor(kind.available / stride) }));
  const sampleSolution = improved(sampled(items, stride), share, searchWith(EFFORT.sample));
  const nodeCounts = nodeCountsOf(sampleSolution, kinds).map((nodes) => Math.round(nodes * stride));
  const scaled = completed(new Packer(items, kinds).fill(nodeCounts), items, kinds);
  return holdsAll(scaled, items) ? new Search(items, kinds, SAMPLES.atFullSize).choose([greedy, scaled]) : greedy;
};

/** Searches among large nodes first, since local search cannot reach them from a packing of small ones. */
const searchWith =
  (effort: number): Improver =>
  (items, kinds, greedy) => {
    const starts = items.length <= MOST_FITTED_ITEMS ? [greedy, rounded(items, kinds, greedy)] : [greedy];
    const large = onlyLarge(kinds);
    const ofLarge = ROOMY.map((factor) => {
      const nodeCounts = nodeCountsOf(greedyPacking(sampled(items, 1 / factor), large), kinds);
      return completed(new Packer(items, large).fill(nodeCounts), items, large);
    }).filter((packing) => holdsAll(packing, items));
    if (ofLarge.length > 0) starts.push(new Search(items, large, SAMPLES.search).improve(ofLarge, effort / 3));
    return new Search(items, kinds, SAMPLES.search).improve(starts, (effort * 2) / 3);
  };

/** The scheduler wastes some room on every node, so large nodes are a good start where they cost no more per unit. */
function onlyLarge(kinds: readonly NodeKind[]): NodeKind[] {
  const outgrows = (large: NodeKind, small: NodeKind): boolean => {
    const times = costOf(large) / costOf(small);
    return times > 1.1 && [0, 1].every((r) => (large.capacity[r] ?? 0) >= 0.95 * times * (small.capacity[r] ?? 0));
  };
  return kinds.map((kind) => (kinds.some((other) => outgrows(other, kind)) ? { ...kind, available: 0 } : kind));
}
