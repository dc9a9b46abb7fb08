/** Which changes are tried, and in what order. */
import type { Holder } from "../replay/holders.ts";
import type { Catalogue } from "../replay/machine-sizes.ts";
import type { Model } from "../replay/new-groups.ts";
import {
  addTypes,
  closestFit,
  consolidation,
  deletionCosts,
  dropType,
  groupNamesOf,
  higherThreshold,
  packingScheduler,
  parallelDrains,
  shorterTimers,
  unblocking,
} from "./changes.ts";
import { type Demand, isMovable, scalesIn } from "./demand.ts";
import { type Addition, chooseTypes, type Offer, type TypeChoice } from "./machine-types.ts";
import { LEAST_SAVING, outcomeIn, Search, type SearchOptions, type Tried } from "./search.ts";
import type { Outcome } from "./trials.ts";

const MOST_DROPS = 3;
/** A type that costs a smaller share of the bill cannot waste much of it. */
const LEAST_SHARE_FOR_DROP = 0.05;
const MOST_UNBLOCKED = 2;
const MOST_HOLDERS = 10;
/** Any budget holds a node for a moment now and then. */
const LEAST_SHARE_HELD = 0.005;
/** With fewer, drains seldom wait for each other. */
const LEAST_EVICTIONS_FOR_PARALLEL_DRAINS = 100;

export interface Question extends SearchOptions {
  readonly demand: Demand;
  readonly models: readonly Model[];
  readonly catalogue: Catalogue;
  /** Absent for a forecast, which cannot price timers. */
  readonly bootMs: number | undefined;
}

export interface Findings {
  readonly unchanged: Outcome;
  readonly tried: readonly Tried[];
  /** With all that was kept. */
  readonly promised: Outcome;
  /** Before any change, with the dollars that each holds in an hour. */
  readonly holders: readonly Holder[];
}

const NO_TYPES: TypeChoice = { additions: [], spareAfter: () => [] };

const typesFor = ({ demand, models, catalogue, skipped }: Question, idleMs: number): TypeChoice =>
  skipped.includes("types") ? NO_TYPES : chooseTypes(demand, models, catalogue, idleMs);

/** A new type may pay only with what `tryMore` tries next. In the end, those of which no node was bought are left out. */
async function tryAdding(
  search: Search,
  additions: readonly Addition[],
  tryMore: (added: readonly Addition[]) => Promise<unknown>,
): Promise<void> {
  const { scenario } = search;
  const [change, names] = [addTypes(additions, scenario), groupNamesOf(additions, scenario)];
  await tryMore((await search.attempt(change, "always")) ? additions : []);
  search.dropCarried();
  const bought = additions.filter((_, i) => names[i]?.some((name) => search.current.spent.get(name)));
  if (change) search.narrow(change, addTypes(bought, scenario));
}

/** Of the types that could be spared, those on which most is spent. */
async function tryDropping(search: Search, spareAfter: (dropped: readonly Offer[]) => Offer[]): Promise<void> {
  const [tried, dropped]: [Offer[], Offer[]] = [[], []];
  while (tried.length < MOST_DROPS) {
    const { spent, perHour } = search.latest;
    const spentOn = ({ models }: Offer): number =>
      models.reduce((sum, { group }) => sum + (spent.get(group.id) ?? 0), 0);
    const [offer] = spareAfter(dropped)
      .filter((each) => !tried.includes(each) && spentOn(each) > LEAST_SHARE_FOR_DROP * perHour)
      .sort((a, b) => spentOn(b) - spentOn(a));
    if (!offer) return;
    tried.push(offer);
    if (await search.attempt(dropType(offer), "if-cheaper")) dropped.push(offer);
  }
}

async function tryDraining(search: Search, { demand }: Question): Promise<void> {
  if (!demand.stays.some(({ pod }) => isMovable(pod))) return;
  await search.attempt(consolidation(search.scenario));
  if (!search.scenario.settings.consolidation.enabled) await search.attempt(higherThreshold(search.scenario));
}

/** Changes that evict nothing come first, so that one that does must pay on top of them. */
async function tryOverTime(search: Search, question: Question, bootMs: number): Promise<void> {
  const { demand } = question;
  await search.attempt(shorterTimers(search.scenario, bootMs), "if-cheaper");
  const { additions, spareAfter } = typesFor(question, bootMs + search.scenario.settings.groupDefaults.unneededMs);
  await tryAdding(search, additions, async (added) => {
    if (demand.stays.some(({ pod }) => !isMovable(pod)))
      await search.attempt(closestFit(search.scenario), "if-cheaper");
    await tryDropping(search, (dropped) => spareAfter(added, dropped));
  });
  if (scalesIn(demand)) await search.attempt(deletionCosts(search.scenario));
  await tryDraining(search, question);
  if (search.current.evictions >= LEAST_EVICTIONS_FOR_PARALLEL_DRAINS)
    await search.attempt(parallelDrains(search.scenario));
}

/** A cluster that stands still moves to a new type only by consolidation. */
async function tryAtRest(search: Search, question: Question): Promise<void> {
  await tryDraining(search, question);
  const { additions } = typesFor(question, 0);
  await tryAdding(
    search,
    additions,
    async (added) => added.length > 0 && search.attempt(consolidation(search.scenario)),
  );
}

export async function advise(question: Question): Promise<Findings> {
  const { price, scenarioOf, bootMs, progress } = question;
  const unchanged = await price(scenarioOf([]), (share) => progress("As it is", share));
  const search = new Search(question, unchanged);
  await (bootMs === undefined ? tryAtRest(search, question) : tryOverTime(search, question, bootMs));
  await search.attempt(packingScheduler(search.scenario));
  const weighty = search.current.holders.filter(({ dollars }) => dollars > LEAST_SAVING * unchanged.perHour);
  for (const change of weighty.flatMap((holder) => unblocking(holder) ?? []).slice(0, MOST_UNBLOCKED))
    await search.attempt(change);

  const isChancy = bootMs !== undefined && search.args.length > 0;
  const promised = isChancy
    ? await price(search.scenario, (share) => progress("All together", share), true)
    : search.current;
  return {
    unchanged: outcomeIn(unchanged),
    tried: search.tried,
    promised: outcomeIn(promised),
    holders: unchanged.holders
      .filter(({ dollars }) => dollars > LEAST_SHARE_HELD * unchanged.perHour)
      .slice(0, MOST_HOLDERS),
  };
}
