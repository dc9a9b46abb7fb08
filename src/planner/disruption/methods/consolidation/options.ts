/** Moves that look good on paper. Whether the scheduler would play along is for a rehearsal to say. */
import type { Pod } from "../../../../model/pod.ts";
import { accumulate, amountOf, PODS } from "../../../../model/resources.ts";
import { obtain } from "../../../../scheduling/memo.ts";
import { demandsOf } from "../../../grow/demand.ts";
import { greedyMix } from "../../../grow/greedy-mix.ts";
import { kindOf, Market, type Offer, requestsOf } from "../../../grow/market.ts";
import type { Pool } from "../../../survey/fleet.ts";
import { estimatePerHour } from "../../../survey/price.ts";
import { fullestBundles, type Load } from "./bundles.ts";
import type { Source } from "./candidates.ts";
import type { Consolidation } from "./consolidation.ts";
import type { Option } from "./rehearsal.ts";

/** A node that stays keeps its own pods running, and one new node is surer to fill as planned than several. */
const BIAS = { kept: 0.02, perFurtherNode: 0.02 };
const BUNDLES_PER_NODE = 2;
/** A node that costs this much more than its group's next one is of another kind. */
const LIKE_PRICE = 1.05;

/** A bundle may be this much larger than its node, since small pods also fit in the gaps on nodes that stay. */
const OVERFILLS = [1, 1.06, 1.15];

interface Cargo extends Load {
  readonly source: Source;
  /** Its pods, by the market's demands. */
  readonly counts: ReadonlyMap<number, number>;
}

export const sum = <Each>(all: readonly Each[], amount: (each: Each) => number): number =>
  all.reduce((total, each) => total + amount(each), 0);

export const priceOf = (pools: readonly Pool[]): number => sum(pools, ({ price }) => price?.perHour ?? 0);

/** Whether a move reaches a higher priority, or keeps its priority and saves enough. */
export function isWorthwhile({ draft, priorityOf }: Consolidation, { sources, buy }: Option): boolean {
  if (sources.length === 0 || buy.length === 0) return sources.length > 0;
  const rise = Math.min(...buy.map(({ id }) => priorityOf(id))) - Math.max(...sources.map(({ priority }) => priority));
  const [before, after] = [sum(sources, ({ perHour }) => perHour), priceOf(buy)];
  const saves = after < before - 1e-9 && after <= before * (1 - draft.settings.consolidation.minSaving) + 1e-9;
  return rise > 0 || (rise === 0 && saves);
}

/** Rather than retire a node and buy its like, a move keeps it: the fullest, if there are several. */
export function keepingLikeNodes(option: Option): Option {
  const [sources, buy, receivers] = [[...option.sources], [] as Pool[], [...option.receivers]];
  for (const pool of option.buy) {
    const alike = sources.filter(
      ({ member, perHour }) => member.pool === pool && perHour <= priceOf([pool]) * LIKE_PRICE,
    );
    const [kept] = alike.sort((a, b) => b.worth - a.worth);
    if (kept) receivers.push(...sources.splice(sources.indexOf(kept), 1).map(({ host }) => host));
    else buy.push(pool);
  }
  return { sources, buy, receivers };
}

function countsOf(cargoes: readonly Cargo[]): Map<number, number> {
  const total = new Map<number, number>();
  for (const { counts } of cargoes) for (const [item, count] of counts) total.set(item, (total.get(item) ?? 0) + count);
  return total;
}

const sourcesOf = (cargoes: readonly Cargo[]): Source[] => cargoes.map(({ source }) => source);

export class Options {
  /** The nodes that a new one could improve on. */
  readonly wasteful: readonly Source[];
  readonly #consolidation: Consolidation;
  readonly #market: Market;
  /** Highest priority first; then the smallest group, which keeps like groups level. */
  readonly #offers: readonly Offer[];
  readonly #itemOf = new Map<Pod, number>();
  readonly #cargoes: readonly Cargo[];

  constructor(consolidation: Consolidation, sources: readonly Source[]) {
    const { draft, stage, sellers, priorityOf } = consolidation;
    const demands = demandsOf(
      draft.cluster,
      sources.flatMap(({ drain }) => drain.moved),
    );
    demands.forEach(({ waiting }, item) => waiting.forEach((pod) => this.#itemOf.set(pod, item)));
    this.#consolidation = consolidation;
    this.#market = new Market(stage, sellers, demands);
    this.#offers = this.#market.offers.toSorted(
      ({ pool: a }, { pool: b }) => priorityOf(b.id) - priorityOf(a.id) || a.target - b.target,
    );
    this.#cargoes = sources.map((source) => this.#cargoOf(source)).filter((cargo) => this.#isWasteful(cargo));
    this.wasteful = sourcesOf(this.#cargoes);
  }

  /** Highest priority first, and then those that put most on the nodes that they fill, for their price. */
  ranked(): Option[] {
    const { priorityOf } = this.#consolidation;
    const sourceAt = new Map(this.wasteful.map((source) => [source.host, source]));
    const rank = (option: Option) => {
      const kept = option.receivers.flatMap((host) => sourceAt.get(host) ?? []);
      const worth = sum([...option.sources, ...kept], (source) => source.worth);
      const price = priceOf(option.buy) + sum(kept, ({ perHour }) => perHour);
      const priority = Math.min(...option.buy.map(({ id }) => priorityOf(id)), ...kept.map((each) => each.priority));
      const bonus = 1 + BIAS.kept * kept.length - BIAS.perFurtherNode * Math.max(0, option.buy.length - 1);
      return { option, priority, value: (bonus * worth) / (price || Number.MIN_VALUE) };
    };
    return [...this.#ontoWasteful(), ...this.#ontoOneNew(), ...this.#ontoMixes()]
      .map(keepingLikeNodes)
      .filter((option) => isWorthwhile(this.#consolidation, option))
      .map(rank)
      .sort((a, b) => b.priority - a.priority || b.value - a.value)
      .map(({ option }) => option);
  }

  /** The group of the cheapest node for a pod that a move would leave over. */
  poolFor(pod: Pod, { sources }: Option): Pool | undefined {
    const item = this.#itemOf.get(pod);
    const offers = this.#offersFor(sources).filter(({ mostOf }) => item === undefined || mostOf[item]);
    return offers.toSorted((a, b) => a.perHour - b.perHour)[0]?.pool;
  }

  #cargoOf(source: Source): Cargo {
    const counts = new Map<number, number>();
    const requested: Record<string, number> = { [PODS]: source.drain.moved.length };
    for (const pod of source.drain.moved) {
      const item = this.#itemOf.get(pod) ?? 0;
      counts.set(item, (counts.get(item) ?? 0) + 1);
      accumulate(requested, requestsOf(this.#consolidation.stage.cluster, pod));
    }
    const size = this.#market.resources.map((name) => amountOf(requested, name));
    return { source, counts, size, worth: source.worth };
  }

  #offersFor(sources: readonly Source[]): Offer[] {
    const least = Math.max(...sources.map(({ priority }) => priority));
    return this.#offers.filter(({ pool }) => this.#consolidation.priorityOf(pool.id) >= least);
  }

  /** Its pods would cost enough less at the best rate on offer, or a group of higher priority would take them. */
  #isWasteful({ source, counts }: Cargo): boolean {
    const { priorityOf, draft } = this.#consolidation;
    const offers = this.#offersFor([source]).filter(({ mostOf }) => [...counts.keys()].every((item) => mostOf[item]));
    const rates = offers.map(({ perHour, template }) => perHour / estimatePerHour(template.capacity));
    const rate = Math.min(source.perHour / estimatePerHour(source.host.node.capacity), ...rates);
    return (
      source.worth * rate <= source.perHour * (1 - draft.settings.consolidation.minSaving) ||
      offers.some(({ pool }) => priorityOf(pool.id) > source.priority)
    );
  }

  #bundles(
    cargoes: readonly Cargo[],
    room: readonly number[],
    accepts: (set: readonly Cargo[]) => boolean,
  ): Source[][] {
    const consolidation = this.#consolidation;
    const limits = { most: consolidation.draft.settings.consolidation.maxNodes, count: BUNDLES_PER_NODE };
    const allowed = (set: readonly Cargo[]): boolean =>
      accepts(set) && !consolidation.floorUnder(set.map(({ source }) => source.member));
    const bundles = OVERFILLS.flatMap((overfill) =>
      fullestBundles(
        cargoes,
        room.map((free) => free * overfill),
        limits,
        allowed,
      ),
    );
    return [...new Map(bundles.map(({ worth, loads }) => [worth, sourcesOf(loads)])).values()];
  }

  /** A node that stays takes the pods of others. */
  #ontoWasteful(): Option[] {
    const { placement } = this.#consolidation.stage;
    return this.wasteful.flatMap(({ host, priority }) => {
      const verdicts = new Map<Cargo, boolean>();
      const suits = (cargo: Cargo): boolean =>
        obtain(verdicts, cargo, () => cargo.source.drain.moved.every((pod) => placement.fits(pod, host)));
      const others = this.#cargoes.filter(({ source }) => source.host !== host && source.priority <= priority);
      const room = this.#market.resources.map((name) => placement.free(host, name));
      const bundles = this.#bundles(others, room, (set) => set.every(suits));
      return bundles.map((sources) => ({ sources, buy: [], receivers: [host] }));
    });
  }

  /** With a single new node, the order in which the scheduler takes the pods hardly matters. */
  #ontoOneNew(): Option[] {
    const consolidation = this.#consolidation;
    return this.#offers.flatMap(({ pool, capacity, mostOf }) => {
      const optionOf = (sources: Source[]): Option => ({ sources, buy: [pool], receivers: [] });
      const accepts = (set: readonly Cargo[]): boolean =>
        isWorthwhile(consolidation, optionOf(sourcesOf(set))) &&
        [...countsOf(set)].every(([item, count]) => count <= (mostOf[item] ?? 0));
      const suited = this.#cargoes.filter(
        ({ counts, source }) => source.member.pool !== pool && [...counts.keys()].every((item) => mostOf[item]),
      );
      return this.#bundles(suited, capacity, accepts).map(optionOf);
    });
  }

  /** Each node alone, and runs of them from the most wasteful on, packed anew pod by pod. */
  #ontoMixes(): Option[] {
    const { maxNodes } = this.#consolidation.draft.settings.consolidation;
    const lengths = [...new Set([1, 2, 3, maxNodes])].filter((length) => length <= maxNodes);
    const runs = lengths.flatMap((length) =>
      this.#cargoes
        .map((_, start) => this.#cargoes.slice(start, start + length))
        .filter((run, start) => start === 0 || run.length === length),
    );
    const items = this.#market.items();
    return runs.flatMap((run) => {
      const [sources, counts] = [sourcesOf(run), [...countsOf(run)]];
      const offers = this.#offersFor(sources);
      const takesAll = (tier: readonly Offer[]): boolean =>
        counts.every(([item]) => tier.some(({ mostOf }) => mostOf[item]));
      const tier = this.#tiersOf(offers).find(takesAll) ?? [];
      const held = counts.map(([item]) => item);
      const kinds = tier.map((offer) => kindOf(offer, this.#consolidation.roomIn(offer.pool), held));
      const patterns = greedyMix(
        counts.map(([item, count]) => ({ size: items[item]?.size ?? [], count })),
        kinds,
      );
      const buy = patterns.flatMap(({ kind, nodes }) => Array<Pool>(nodes).fill((tier[kind] as Offer).pool));
      return buy.length > 0 ? [{ sources, buy, receivers: [] }] : [];
    });
  }

  /** The offers of the highest priority, then those with the next added, and so on. */
  #tiersOf(offers: readonly Offer[]): Offer[][] {
    const priorityOf = ({ pool }: Offer): number => this.#consolidation.priorityOf(pool.id);
    return [...new Set(offers.map(priorityOf))].map((least) => offers.filter((offer) => priorityOf(offer) >= least));
  }
}
