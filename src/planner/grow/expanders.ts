/** Expanders narrow the groups that may grow next. Cost chooses among those that are left. */
import { digest } from "../../model/digest.ts";
import type { Action, GrowthOption } from "../../model/plan.ts";
import type { Pod } from "../../model/pod.ts";
import { MIB } from "../../model/quantity.ts";
import { accumulate, amountOf, CPU, gpuCountOf, MEMORY, type Resources } from "../../model/resources.ts";
import type { Expander } from "../../model/settings.ts";
import { obtain } from "../../scheduling/memo.ts";
import type { Draft } from "../draft.ts";
import { estimatePerHour } from "../survey/price.ts";
import type { Cart } from "./cart.ts";
import { greedyMix } from "./greedy-mix.ts";
import { kindOf, type Market, type Offer } from "./market.ts";
import type { Item } from "./mix.ts";

/** What growing one group alone would achieve. */
interface Option extends GrowthOption {
  readonly requested: Resources;
  readonly perNodeHour: number;
}

/** When demands times groups come to more than this, groups are compared on an even sample of the demands. */
const MOST_COMPARED = 50_000;

/** With a `stride` above 1, it is for one in so many of the demands that the group takes, and as much of its room. */
function optionOf(market: Market, items: readonly Item[], room: number, offer: Offer, stride: number): Option {
  const chosen: number[] = [];
  for (let i = 0, seen = 0; i < items.length; i++) {
    if (offer.mostOf[i] && items[i]?.count && seen++ % stride === 0) chosen.push(i);
  }
  const kind = kindOf(offer, Math.ceil(room / stride), chosen);
  const patterns = greedyMix(
    chosen.map((i) => items[i] as Item),
    [kind],
  );
  const taken = new Map<number, number>();
  for (const { nodes, counts } of patterns) {
    for (const [item, count] of counts) taken.set(item, (taken.get(item) ?? 0) + nodes * count);
  }
  const pods: Pod[] = [...taken].flatMap(
    ([item, count]) => market.demands[chosen[item] as number]?.waiting.slice(-count) ?? [],
  );
  const requested: Record<string, number> = {};
  for (const { shape } of pods) accumulate(requested, shape.requests);
  const nodeCount = patterns.reduce((total, { nodes }) => total + nodes, 0);
  return { group: offer.pool.id, template: offer.template, nodeCount, pods, requested, perNodeHour: offer.perHour };
}

/** Idle GPUs count as waste, or a plain pod could buy a GPU node. */
function waste({ template: { capacity }, nodeCount, requested }: Option): number {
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
function priceScore({ template, nodeCount, requested, perNodeHour }: Option, clusterNodes: number): number {
  const preferredCores = 2 ** NODES_BEFORE_DOUBLING.filter((most) => clusterNodes > most).length;
  const cores = amountOf(template.capacity, CPU) / 1000;
  const unfitness = Math.max(cores / preferredCores, preferredCores / cores);
  const penalty =
    gpuCountOf(template.capacity) > 0 ? 1000 : 1 + (unfitness - 1) * (1 - Math.tanh((nodeCount - 1) / 15));
  return ((nodeCount * perNodeHour + SMALL_POD_PER_HOUR) / (estimatePerHour(requested) + SMALL_POD_PER_HOUR)) * penalty;
}

export class Expanders {
  readonly #draft: Draft;
  readonly #priorityOf: (groupId: string) => number;
  /** Set when the remote expander has to be asked before anything is bought. */
  question: Extract<Action, { kind: "ask-expander" }> | undefined;

  constructor(draft: Draft, priorityOf: (groupId: string) => number) {
    this.#draft = draft;
    this.#priorityOf = priorityOf;
  }

  narrow(market: Market, cart: Cart, offers: readonly Offer[]): readonly Offer[] {
    const { expanders } = this.#draft.settings.grow;
    const items = expanders.length > 0 ? market.items() : [];
    // A remote expander is promised every pod.
    const stride = expanders.includes("grpc") ? 1 : Math.ceil((items.length * offers.length) / MOST_COMPARED);
    const options = new Map<Offer, Option>();
    const option = (offer: Offer): Option =>
      obtain(options, offer, () => optionOf(market, items, cart.roomIn(offer.pool), offer, stride));
    let kept = offers;
    for (const expander of expanders) {
      if (expander === "grpc") kept = this.#askRemote(market, kept, option);
      else if (kept.length > 1) kept = lowest(kept, (offer) => this.#score(expander, offer, option));
    }
    return kept;
  }

  #score(expander: Exclude<Expander, "grpc">, offer: Offer, option: (offer: Offer) => Option): number {
    switch (expander) {
      case "priority":
        return -this.#priorityOf(offer.pool.id);
      case "random":
        return Number.parseInt(digest(`${offer.pool.id} ${this.#draft.nowMs}`).slice(7), 36);
      case "most-pods":
        return -option(offer).pods.length;
      case "least-nodes":
        return option(offer).nodeCount;
      case "least-waste":
        return waste(option(offer));
      case "price":
        return priceScore(option(offer), this.#draft.cluster.all("nodes").size);
    }
  }

  /** A question is known by its groups and its longest-waiting pod, which stay the same while more pods come. */
  #askRemote(market: Market, offers: readonly Offer[], option: (offer: Offer) => Option): readonly Offer[] {
    const byGroup = new Map(offers.toReversed().map((offer) => [offer.pool.id, offer]));
    const [oldest] = market.demands
      .map(({ sample }) => sample)
      .sort((a, b) => a.createdMs - b.createdMs || (a.key < b.key ? -1 : 1));
    const question = digest(JSON.stringify([oldest?.shape.id, [...byGroup.keys()].sort()]));
    const answer = this.#draft.snapshot.expanderAnswers?.[question];
    if (!answer)
      this.question ??= { kind: "ask-expander", question, options: [...byGroup.values()].reverse().map(option) };
    return offers.filter(({ pool }) => answer?.includes(pool.id));
  }
}

function lowest(offers: readonly Offer[], score: (offer: Offer) => number): Offer[] {
  const scores = offers.map(score);
  const least = Math.min(...scores);
  return offers.filter((_, i) => (scores[i] as number) <= least + 1e-9);
}
