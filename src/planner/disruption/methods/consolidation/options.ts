/** Options that look good by the numbers alone. The search then simulates their drains. */
import type { Pod } from "../../../../model/pod.ts";
import { accumulate, amountOf, PODS } from "../../../../model/resources.ts";
import { getOrCreate } from "../../../../scheduling/memo.ts";
import { greedyPacking } from "../../../binpacking/greedy.ts";
import { equivalenceGroupsOf } from "../../../scaleup/equivalence-groups.ts";
import { FitMatrix, kindOf, type NodeGroupOption, requestsOf } from "../../../scaleup/fit-matrix.ts";
import type { NodeGroupState } from "../../../state/cluster-state.ts";
import { addedPerHour } from "../../../state/prepaid.ts";
import { estimatePerHour } from "../../../state/price.ts";
import { fullestSets, type Load } from "./candidate-sets.ts";
import type { Option, PricedNode, SearchContext } from "./candidates.ts";

/** A node that stays keeps its own pods running, and one new node is surer to fill as planned than several. */
const BIAS = { kept: 0.02, perFurtherNode: 0.02 };
const SETS_PER_NODE = 2;
/** A node that costs this much more than its group's next one is of another kind. */
const LIKE_PRICE = 1.05;

/** A set of nodes' pods may be this much larger than its node, since small pods also fit in the gaps on nodes that stay. */
const OVERFILLS = [1, 1.06, 1.15];

interface NodeLoad extends Load {
  readonly node: PricedNode;
  /** Its pods, by the matrix's equivalence groups. */
  readonly counts: ReadonlyMap<number, number>;
}

export const sum = <Each>(all: readonly Each[], amount: (each: Each) => number): number =>
  all.reduce((total, each) => total + amount(each), 0);

/** Whether an option reaches a higher priority, or keeps its priority and saves enough. */
export function isWorthwhile(context: SearchContext, { nodes, replacements }: Option): boolean {
  const { priorityOf } = context.scaleUp;
  if (nodes.length === 0 || replacements.length === 0) return nodes.length > 0;
  const rise =
    Math.min(...replacements.map(({ id }) => priorityOf(id))) - Math.max(...nodes.map(({ priority }) => priority));
  const [before, after] = [sum(nodes, ({ perHour }) => perHour), addedPerHour(replacements)];
  const saves = after < before - 1e-9 && after <= before * (1 - context.settings.consolidation.minSaving) + 1e-9;
  return rise > 0 || (rise === 0 && saves);
}

/** Rather than retire a node and buy its like, an option keeps it: the fullest, if there are several. */
export function keepingLikeNodes(option: Option): Option {
  const [nodes, replacements, destinations] = [[...option.nodes], [] as NodeGroupState[], [...option.destinations]];
  for (const group of option.replacements) {
    const alike = nodes.filter(
      ({ member, perHour }) => member.group === group && perHour <= (group.price?.perHour ?? 0) * LIKE_PRICE,
    );
    const [kept] = alike.sort((a, b) => b.requestedPerHour - a.requestedPerHour);
    if (kept) destinations.push(...nodes.splice(nodes.indexOf(kept), 1).map(({ host }) => host.name));
    else replacements.push(group);
  }
  return { nodes, replacements, destinations };
}

function countsOf(loads: readonly NodeLoad[]): Map<number, number> {
  const total = new Map<number, number>();
  for (const { counts } of loads) for (const [item, count] of counts) total.set(item, (total.get(item) ?? 0) + count);
  return total;
}

const nodesOf = (loads: readonly NodeLoad[]): PricedNode[] => loads.map(({ node }) => node);

export class Options {
  /** The nodes that a new one could improve on. */
  readonly consolidatable: readonly PricedNode[];
  readonly #context: SearchContext;
  readonly #matrix: FitMatrix;
  /** Highest priority first; then the smallest group, which keeps like groups level. */
  readonly #groupOptions: readonly NodeGroupOption[];
  readonly #itemOf = new Map<Pod, number>();
  readonly #loads: readonly NodeLoad[];

  constructor(context: SearchContext, nodes: readonly PricedNode[]) {
    const { projected, replacementGroups } = context;
    const { priorityOf } = context.scaleUp;
    const demand = equivalenceGroupsOf(
      context.cluster,
      nodes.flatMap(({ drain }) => drain.moved),
    );
    demand.forEach(({ waiting }, item) => waiting.forEach((pod) => this.#itemOf.set(pod, item)));
    this.#context = context;
    this.#matrix = new FitMatrix(projected, replacementGroups, demand);
    this.#groupOptions = this.#matrix.options.toSorted(
      ({ group: a }, { group: b }) => priorityOf(b.id) - priorityOf(a.id) || a.target - b.target,
    );
    this.#loads = nodes.map((node) => this.#loadOf(node)).filter((load) => this.#isConsolidatable(load));
    this.consolidatable = nodesOf(this.#loads);
  }

  /** Highest priority first, and then those that put most on the nodes that they fill, for their price. */
  ranked(): Option[] {
    const { priorityOf } = this.#context.scaleUp;
    const byName = new Map(this.consolidatable.map((node) => [node.host.name, node]));
    const rank = (option: Option) => {
      const kept = option.destinations.flatMap((name) => byName.get(name) ?? []);
      const requestedPerHour = sum([...option.nodes, ...kept], (node) => node.requestedPerHour);
      const price = addedPerHour(option.replacements) + sum(kept, ({ perHour }) => perHour);
      const priority = Math.min(
        ...option.replacements.map(({ id }) => priorityOf(id)),
        ...kept.map((each) => each.priority),
      );
      const bonus = 1 + BIAS.kept * kept.length - BIAS.perFurtherNode * Math.max(0, option.replacements.length - 1);
      return { option, priority, value: (bonus * requestedPerHour) / (price || Number.MIN_VALUE) };
    };
    return [...this.#ontoExisting(), ...this.#ontoOneNew(), ...this.#ontoMixes()]
      .map(keepingLikeNodes)
      .filter((option) => isWorthwhile(this.#context, option))
      .map(rank)
      .sort((a, b) => b.priority - a.priority || b.value - a.value)
      .map(({ option }) => option);
  }

  /** The group of the cheapest node for a pod that an option would leave over. */
  groupFor(pod: Pod, { nodes }: Option): NodeGroupState | undefined {
    const item = this.#itemOf.get(pod);
    const groupOptions = this.#groupOptionsFor(nodes).filter(
      ({ maxPodsPerNode }) => item === undefined || maxPodsPerNode[item],
    );
    return groupOptions.toSorted((a, b) => a.perHour - b.perHour)[0]?.group;
  }

  #loadOf(node: PricedNode): NodeLoad {
    const counts = new Map<number, number>();
    const requested: Record<string, number> = { [PODS]: node.drain.moved.length };
    for (const pod of node.drain.moved) {
      const item = this.#itemOf.get(pod) ?? 0;
      counts.set(item, (counts.get(item) ?? 0) + 1);
      accumulate(requested, requestsOf(this.#context.projected.cluster, pod));
    }
    const size = this.#matrix.resources.map((name) => amountOf(requested, name));
    return { node, counts, size, value: node.requestedPerHour };
  }

  #groupOptionsFor(nodes: readonly PricedNode[]): NodeGroupOption[] {
    const least = Math.max(...nodes.map(({ priority }) => priority));
    return this.#groupOptions.filter(({ group }) => this.#context.scaleUp.priorityOf(group.id) >= least);
  }

  /** Its pods would cost enough less at the best rate on offer, or a group of higher priority would take them. */
  #isConsolidatable({ node, counts }: NodeLoad): boolean {
    const context = this.#context;
    const { priorityOf } = context.scaleUp;
    const groupOptions = this.#groupOptionsFor([node]).filter(({ maxPodsPerNode }) =>
      [...counts.keys()].every((item) => maxPodsPerNode[item]),
    );
    const rates = groupOptions.map(({ group, template }) => addedPerHour([group]) / estimatePerHour(template.capacity));
    const rate = Math.min(node.perHour / estimatePerHour(node.host.node.capacity), ...rates);
    return (
      node.requestedPerHour * rate <= node.perHour * (1 - context.settings.consolidation.minSaving) ||
      groupOptions.some(({ group }) => priorityOf(group.id) > node.priority)
    );
  }

  #sets(
    loads: readonly NodeLoad[],
    room: readonly number[],
    accepts: (set: readonly NodeLoad[]) => boolean,
  ): PricedNode[][] {
    const context = this.#context;
    const limits = { most: context.settings.consolidation.maxNodes, count: SETS_PER_NODE };
    const allowed = (set: readonly NodeLoad[]): boolean =>
      accepts(set) && !context.ledger.minimums.brokenBy(set.map(({ node }) => node.member));
    const sets = OVERFILLS.flatMap((overfill) =>
      fullestSets(
        loads,
        room.map((free) => free * overfill),
        limits,
        allowed,
      ),
    );
    return [...new Map(sets.map(({ value, loads }) => [value, nodesOf(loads)])).values()];
  }

  /** A node that stays takes the pods of others. */
  #ontoExisting(): Option[] {
    const { simulation } = this.#context.projected;
    return this.consolidatable.flatMap(({ host, priority }) => {
      const verdicts = new Map<NodeLoad, boolean>();
      const suits = (load: NodeLoad): boolean =>
        getOrCreate(verdicts, load, () => load.node.drain.moved.every((pod) => simulation.fits(pod, host)));
      const others = this.#loads.filter(({ node }) => node.host !== host && node.priority <= priority);
      const room = this.#matrix.resources.map((name) => simulation.free(host, name));
      const sets = this.#sets(others, room, (set) => set.every(suits));
      return sets.map((nodes) => ({ nodes, replacements: [], destinations: [host.name] }));
    });
  }

  /** With a single new node, the order in which the scheduler takes the pods hardly matters. */
  #ontoOneNew(): Option[] {
    const context = this.#context;
    return this.#groupOptions.flatMap(({ group, capacity, maxPodsPerNode }) => {
      const optionOf = (nodes: PricedNode[]): Option => ({ nodes, replacements: [group], destinations: [] });
      const accepts = (set: readonly NodeLoad[]): boolean =>
        isWorthwhile(context, optionOf(nodesOf(set))) &&
        [...countsOf(set)].every(([item, count]) => count <= (maxPodsPerNode[item] ?? 0));
      const suited = this.#loads.filter(
        ({ counts, node }) => node.member.group !== group && [...counts.keys()].every((item) => maxPodsPerNode[item]),
      );
      return this.#sets(suited, capacity, accepts).map(optionOf);
    });
  }

  /** Each node alone, and runs of them from the least used on, packed anew pod by pod. */
  #ontoMixes(): Option[] {
    const { maxNodes } = this.#context.settings.consolidation;
    const lengths = [...new Set([1, 2, 3, maxNodes])].filter((length) => length <= maxNodes);
    const runs = lengths.flatMap((length) =>
      this.#loads
        .map((_, start) => this.#loads.slice(start, start + length))
        .filter((run, start) => start === 0 || run.length === length),
    );
    const items = this.#matrix.items();
    return runs.flatMap((run) => {
      const [nodes, counts] = [nodesOf(run), [...countsOf(run)]];
      const groupOptions = this.#groupOptionsFor(nodes);
      const takesAll = (tier: readonly NodeGroupOption[]): boolean =>
        counts.every(([item]) => tier.some(({ maxPodsPerNode }) => maxPodsPerNode[item]));
      const tier = this.#tiersOf(groupOptions).find(takesAll) ?? [];
      const held = counts.map(([item]) => item);
      const kinds = tier.map((groupOption) =>
        kindOf(groupOption, this.#context.ledger.surgeRoomIn(groupOption.group), held),
      );
      const patterns = greedyPacking(
        counts.map(([item, count]) => ({ size: items[item]?.size ?? [], count })),
        kinds,
      );
      const replacements = patterns.flatMap(({ kind, nodes }) =>
        Array<NodeGroupState>(nodes).fill((tier[kind] as NodeGroupOption).group),
      );
      return replacements.length > 0 ? [{ nodes, replacements, destinations: [] }] : [];
    });
  }

  /** The options of the highest priority, then those with the next added, and so on. */
  #tiersOf(groupOptions: readonly NodeGroupOption[]): NodeGroupOption[][] {
    const priorityOf = ({ group }: NodeGroupOption): number => this.#context.scaleUp.priorityOf(group.id);
    return [...new Set(groupOptions.map(priorityOf))].map((least) =>
      groupOptions.filter((groupOption) => priorityOf(groupOption) >= least),
    );
  }
}
