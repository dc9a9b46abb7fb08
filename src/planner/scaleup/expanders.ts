/** Expanders narrow the groups that may grow next. Cost chooses among those that are left. */

import { digest } from "../../model/digest.ts";
import type { Action, ExpansionOption } from "../../model/plan.ts";
import type { Pod } from "../../model/pod.ts";
import { MIB } from "../../model/quantity.ts";
import { accumulate, amountOf, CPU, gpuCountOf, MEMORY, type Resources } from "../../model/resources.ts";
import type { Expander } from "../../model/settings.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { greedyPacking } from "../binpacking/greedy.ts";
import type { Item } from "../binpacking/packing.ts";
import type { PlanContext } from "../context.ts";
import { keepsLosingNodes } from "../state/interruptions.ts";
import { estimatePerHour } from "../state/price.ts";
import { type FitMatrix, kindOf, type NodeGroupOption } from "./fit-matrix.ts";
import type { PlannedNodes } from "./planned-nodes.ts";

/** What growing one group alone would achieve. */
interface Expansion extends ExpansionOption {
  readonly requested: Resources;
  readonly perNodeHour: number;
}

/** When equivalence groups times node groups come to more than this, groups are compared on an even sample of the pods. */
const MOST_COMPARED = 50_000;

/** With a `stride` above 1, it is for one in so many of the equivalence groups that the group takes, and as much of its room. */
function expansionOf(
  matrix: FitMatrix,
  items: readonly Item[],
  room: number,
  option: NodeGroupOption,
  stride: number,
): Expansion {
  const chosen: number[] = [];
  for (let i = 0, seen = 0; i < items.length; i++) {
    if (option.maxPodsPerNode[i] && items[i]?.count && seen++ % stride === 0) chosen.push(i);
  }
  const kind = kindOf(option, Math.ceil(room / stride), chosen);
  const patterns = greedyPacking(
    chosen.map((i) => items[i] as Item),
    [kind],
  );
  const taken = new Map<number, number>();
  for (const { nodes, counts } of patterns) {
    for (const [item, count] of counts) taken.set(item, (taken.get(item) ?? 0) + nodes * count);
  }
  const pods: Pod[] = [...taken].flatMap(
    ([item, count]) => matrix.demand[chosen[item] as number]?.waiting.slice(-count) ?? [],
  );
  const requested: Record<string, number> = {};
  for (const { shape } of pods) accumulate(requested, shape.requests);
  const nodeCount = patterns.reduce((total, { nodes }) => total + nodes, 0);
  return {
    group: option.group.id,
    template: option.template,
    nodeCount,
    pods,
    requested,
    perNodeHour: option.perHour,
  };
}

/** Idle GPUs count as waste, or a plain pod could buy a GPU node. */
function waste({ template: { capacity }, nodeCount, requested }: Expansion): number {
  const unused = (asked: number, each: number): number => (each > 0 ? 1 - asked / (each * nodeCount) : 0);
  const gpusIdle = gpuCountOf(capacity) > 0 && gpuCountOf(requested) === 0;
  return (
    unused(amountOf(requested, CPU), amountOf(capacity, CPU)) +
    unused(amountOf(requested, MEMORY), amountOf(capacity, MEMORY)) +
    (gpusIdle ? 2 : 0)
  );
}

const SMALL_POD_PER_HOUR = estimatePerHour({ [CPU]: 500, [MEMORY]: 500 * MIB });
const NODES_BEFORE_DOUBLING = [2, 6, 20, 60, 200];

/** Cluster Autoscaler's score: price over worth, with a penalty for nodes whose size does not suit the cluster's. */
function priceScore({ template, nodeCount, requested, perNodeHour }: Expansion, clusterNodes: number): number {
  const preferredCores = 2 ** NODES_BEFORE_DOUBLING.filter((most) => clusterNodes > most).length;
  const cores = amountOf(template.capacity, CPU) / 1000;
  const unfitness = Math.max(cores / preferredCores, preferredCores / cores);
  const penalty =
    gpuCountOf(template.capacity) > 0 ? 1000 : 1 + (unfitness - 1) * (1 - Math.tanh((nodeCount - 1) / 15));
  return ((nodeCount * perNodeHour + SMALL_POD_PER_HOUR) / (estimatePerHour(requested) + SMALL_POD_PER_HOUR)) * penalty;
}

export class Expanders {
  readonly #context: PlanContext;
  readonly #priorityOf: (groupId: string) => number;
  /** Set when the remote expander has to be asked before anything is bought. */
  question: Extract<Action, { kind: "ask-expander" }> | undefined;

  constructor(context: PlanContext, priorityOf: (groupId: string) => number) {
    this.#context = context;
    this.#priorityOf = priorityOf;
  }

  narrow(
    matrix: FitMatrix,
    plannedNodes: PlannedNodes,
    options: readonly NodeGroupOption[],
  ): readonly NodeGroupOption[] {
    const { expanders } = this.#context.settings.scaleUp;
    const items = expanders.length > 0 ? matrix.items() : [];
    // A remote expander is promised every pod.
    const stride = expanders.includes("grpc") ? 1 : Math.ceil((items.length * options.length) / MOST_COMPARED);
    const expansions = new Map<NodeGroupOption, Expansion>();
    const expansion = (option: NodeGroupOption): Expansion =>
      getOrCreate(expansions, option, () =>
        expansionOf(matrix, items, plannedNodes.roomIn(option.group), option, stride),
      );
    const steady = options.filter(({ group }) => !keepsLosingNodes(group));
    let kept = steady.length > 0 ? steady : options;
    for (const expander of expanders) {
      if (expander === "grpc") kept = this.#askRemote(matrix, kept, expansion);
      else if (kept.length > 1) kept = lowest(kept, (option) => this.#score(expander, option, expansion));
    }
    return kept;
  }

  #score(
    expander: Exclude<Expander, "grpc">,
    option: NodeGroupOption,
    expansion: (option: NodeGroupOption) => Expansion,
  ): number {
    switch (expander) {
      case "priority":
        return -this.#priorityOf(option.group.id);
      case "random":
        return Number.parseInt(digest(`${option.group.id} ${this.#context.nowMs}`).slice(7), 36);
      case "most-pods":
        return -expansion(option).pods.length;
      case "least-nodes":
        return expansion(option).nodeCount;
      case "least-waste":
        return waste(expansion(option));
      case "price":
        return priceScore(expansion(option), this.#context.cluster.all("nodes").size);
    }
  }

  /** A question is known by its groups and its longest-waiting pod, which stay the same while more pods come. */
  #askRemote(
    matrix: FitMatrix,
    options: readonly NodeGroupOption[],
    expansion: (option: NodeGroupOption) => Expansion,
  ): readonly NodeGroupOption[] {
    const byGroup = new Map(options.toReversed().map((option) => [option.group.id, option]));
    const [oldest] = matrix.demand
      .map(({ sample }) => sample)
      .sort((a, b) => a.createdMs - b.createdMs || (a.key < b.key ? -1 : 1));
    const question = digest(JSON.stringify([oldest?.shape.id, [...byGroup.keys()].sort()]));
    const answer = this.#context.snapshot.expanderAnswers?.[question];
    if (!answer)
      this.question ??= { kind: "ask-expander", question, options: [...byGroup.values()].reverse().map(expansion) };
    return options.filter(({ group }) => answer?.includes(group.id));
  }
}

function lowest(options: readonly NodeGroupOption[], score: (option: NodeGroupOption) => number): NodeGroupOption[] {
  const scores = options.map(score);
  const least = Math.min(...scores);
  return options.filter((_, i) => (scores[i] as number) <= least + 1e-9);
}
