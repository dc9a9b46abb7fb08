/** Divides the pods of a topology spread among its domains, so that the packing search can take them with all others. */
import type { NodeTemplate } from "../../model/group.ts";
import { labelOf } from "../../model/labels.ts";
import type { Pod } from "../../model/pod.ts";
import { FirstFitIndex } from "../simulation/first-fit.ts";
import { estimatePerHour } from "../state/price.ts";
import type { PodAssignment } from "./assignments.ts";
import type { Estimation } from "./context.ts";
import { hasCrossNodeConstraints, type PodEquivalenceGroup, waitingPerHour } from "./equivalence-groups.ts";
import type { NodeGroupOption } from "./fit-matrix.ts";

/** A domain without nodes is opened when the purchase takes this many nodes for each domain in any case. */
const NODES_TO_OPEN = 2;

/** So many pods of one of the matrix's equivalence groups, for the nodes of the options that it `admits`. */
export interface Share {
  readonly item: number;
  readonly count: number;
  readonly admits?: (option: NodeGroupOption) => boolean;
}

/** The topology key of its spread, if nothing else ties its pods to other pods or to places. */
export function soleSpreadKeyOf({ shape, sample }: PodEquivalenceGroup): string | undefined {
  const [spread, ...others] = shape.spread.filter(({ required }) => required);
  const ties = [
    others,
    shape.affinity,
    shape.antiAffinity,
    shape.hostPorts,
    shape.inlineDisks,
    sample.volumes,
    sample.devices,
  ];
  return hasCrossNodeConstraints(shape) && ties.every(({ length }) => length === 0) ? spread?.topologyKey : undefined;
}

/** Stands for all the new nodes of its domain. */
const boundless = (template: NodeTemplate): NodeTemplate => ({
  ...template,
  allocatable: Object.fromEntries(Object.entries(template.allocatable).map(([name, amount]) => [name, amount * 1e6])),
});

/** An option for each domain that may get new nodes for the item. */
function domainsFor(estimation: Estimation, tier: readonly NodeGroupOption[], item: number, key: string) {
  const { matrix, plannedNodes, oldNodes, newNodes } = estimation;
  const offered = new Map<string | undefined, NodeGroupOption>();
  for (const option of tier) {
    const value = labelOf(option.template.labels, key);
    if (option.maxPodsPerNode[item] && plannedNodes.roomIn(option.group) > 0 && !offered.has(value))
      offered.set(value, option);
  }
  const largest = Math.max(...tier.map(({ template }) => estimatePerHour(template.allocatable)));
  if (waitingPerHour(matrix.demand) >= NODES_TO_OPEN * offered.size * largest) return [...offered];
  const hosts = [...oldNodes.hosts, ...newNodes.hosts];
  const inUse = [...offered].filter(([value]) => hosts.some(({ node }) => labelOf(node.labels, key) === value));
  return inUse.length > 0 ? inUse : [...offered].slice(0, 1);
}

/**
 * A pod in one domain lets the next into another, where a node may have room already. Those places are `assignments`.
 * It leaves the simulation as it was.
 */
export function sharesOf(
  estimation: Estimation,
  tier: readonly NodeGroupOption[],
): { shares: Share[]; assignments: PodAssignment[] } {
  const { projected, matrix, oldNodes, newNodes } = estimation;
  const { simulation } = projected;
  const [shares, assignments]: [Share[], PodAssignment[]] = [[], []];
  const mark = simulation.mark();
  let known: FirstFitIndex | undefined;
  matrix.demand.forEach((alike, item) => {
    const key = alike.waiting.length > 0 && !alike.needsNewNode ? soleSpreadKeyOf(alike) : undefined;
    if (key === undefined)
      return void shares.push({ item, count: hasCrossNodeConstraints(alike.shape) ? 0 : alike.waiting.length });
    known ??= new FirstFitIndex(simulation, [...oldNodes.hosts, ...newNodes.hosts]);
    const domains = domainsFor(estimation, tier, item, key).map(([value, { group, template }]) => ({
      host: projected.open(group, boundless(template)),
      admits: (option: NodeGroupOption): boolean => labelOf(option.template.labels, key) === value,
      count: 0,
    }));
    const place = (pod: Pod): boolean => {
      const host = known?.assume(pod);
      if (host) return assignments.push({ host, demand: [alike], count: 1 }) > 0;
      const domain = domains.find((each) => each.host && simulation.fits(pod, each.host));
      if (!domain?.host) return false;
      simulation.assumePod(pod, domain.host);
      return ++domain.count > 0;
    };
    alike.waiting.toReversed().every(place);
    shares.push(...domains.map(({ admits, count }) => ({ item, count, admits })));
  });
  simulation.rollback(mark);
  return { shares, assignments };
}
