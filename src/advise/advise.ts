/** Tries changes one after another, each on top of those that were kept, and keeps those that pay. */
import type { Holder } from "../replay/holders.ts";
import type { Catalogue } from "../replay/machine-sizes.ts";
import type { Model } from "../replay/new-groups.ts";
import type { Scenario } from "../replay/scenario.ts";
import {
  addTypes,
  type Change,
  consolidation,
  deletionCosts,
  dropType,
  groupNamesOf,
  higherThreshold,
  packingScheduler,
  parallelDrains,
  shorterTimers,
  type Topic,
  unblocking,
} from "./changes.ts";
import { type Demand, isMovable, scalesIn } from "./demand.ts";
import { chooseTypes } from "./machine-types.ts";
import type { Outcome, Pricer, Trial } from "./trials.ts";

/** A smaller share of the bill is within the play of chance, and not worth a change. */
export const LEAST_SAVING = 0.02;
/** Stuck pods differ by chance too, where there are some. */
const STUCK_MARGIN = 1.1;
const MOST_UNBLOCKED = 2;
const MOST_HOLDERS = 10;
/** With fewer, drains seldom wait for each other. */
const LEAST_EVICTIONS_FOR_PARALLEL_DRAINS = 100;

export interface Question {
  /** The scenario of the present, with these arguments laid over it. */
  readonly scenarioOf: (args: readonly string[]) => Scenario;
  readonly price: Pricer;
  readonly demand: Demand;
  readonly models: readonly Model[];
  readonly catalogue: Catalogue;
  /** Absent for a forecast, which cannot price timers. */
  readonly bootMs: number | undefined;
  readonly skipped: readonly Topic[];
  readonly progress: (title: string, share: number) => void;
}

export interface Tried extends Change {
  /** With the changes that were kept before it, and with it too. */
  readonly before: Outcome;
  readonly after: Outcome;
  readonly verdict: "kept" | "small-saving" | "strands-pods";
}

export interface Findings {
  readonly unchanged: Outcome;
  readonly tried: readonly Tried[];
  /** With all that was kept. */
  readonly promised: Outcome;
  /** Before any change, with the dollars that each holds in an hour. */
  readonly holders: readonly Holder[];
}

const outcomeIn = ({ perHour, evictions, waitMinutes, stuckPods }: Trial): Outcome => ({
  perHour,
  evictions,
  waitMinutes,
  stuckPods,
});

class Search {
  readonly tried: Tried[] = [];
  current: Trial;
  readonly #question: Question;
  readonly #unchanged: Trial;

  constructor(question: Question, unchanged: Trial) {
    this.#question = question;
    this.#unchanged = unchanged;
    this.current = unchanged;
  }

  get args(): string[] {
    return this.tried.flatMap(({ verdict, args }) => (verdict === "kept" ? args : []));
  }

  get scenario(): Scenario {
    return this.#question.scenarioOf(this.args);
  }

  /** `revise` may take out of the change what its trial shows to be idle. Resolves to whether it was kept. */
  async attempt(change: Change | undefined, revise?: (trial: Trial) => Change | undefined): Promise<boolean> {
    const { price, scenarioOf, skipped, progress } = this.#question;
    if (!change || skipped.includes(change.topic)) return false;
    const trial = await price(scenarioOf([...this.args, ...change.args]), (share) => progress(change.title, share));
    const pays = this.current.perHour - trial.perHour > LEAST_SAVING * this.#unchanged.perHour;
    const strands = trial.stuckPods > STUCK_MARGIN * this.#unchanged.stuckPods + 0.5;
    const verdict = strands ? "strands-pods" : pays ? "kept" : "small-saving";
    const [before, after] = [outcomeIn(this.current), outcomeIn(trial)];
    this.tried.push({ ...(revise?.(trial) ?? change), before, after, verdict });
    if (verdict === "kept") this.current = trial;
    return verdict === "kept";
  }
}

async function tryTypes(search: Search, { demand, models, catalogue, bootMs, skipped }: Question): Promise<void> {
  if (skipped.includes("types")) return;
  const { scenario } = search;
  const idleMs = bootMs === undefined ? 0 : bootMs + scenario.settings.groupDefaults.unneededMs;
  const { additions, dropAfter } = chooseTypes(demand, models, catalogue, idleMs);
  const names = groupNamesOf(additions, scenario);
  let bought = additions;
  // A cluster that stands still moves to a new type only by consolidation.
  const needed = bootMs === undefined && !skipped.includes("consolidation") ? consolidation(scenario) : undefined;
  const changeOf = (): Change | undefined => {
    const change = addTypes(bought, scenario);
    return change && needed
      ? { ...change, args: [...change.args, ...needed.args], steps: [...change.steps, ...needed.steps] }
      : change;
  };
  const isKept = await search.attempt(changeOf(), ({ used }) => {
    bought = additions.filter((_, i) => names[i]?.some((name) => used.has(name)));
    return changeOf();
  });
  // Nodes that exist stay, so only a history shows what it saves to buy no more of them.
  if (bootMs !== undefined) await search.attempt(dropType(dropAfter(isKept ? bought : [])));
}

/** Changes that evict nothing come first, so that one that does must pay on top of them. */
export async function advise(question: Question): Promise<Findings> {
  const { price, scenarioOf, demand, bootMs, progress } = question;
  const unchanged = await price(scenarioOf([]), (share) => progress("As it is", share));
  const search = new Search(question, unchanged);
  const canDrain = demand.stays.some(({ pod }) => isMovable(pod));
  if (bootMs !== undefined) {
    await search.attempt(shorterTimers(search.scenario, bootMs));
    await tryTypes(search, question);
    if (scalesIn(demand)) await search.attempt(deletionCosts(search.scenario));
  }
  if (canDrain) await search.attempt(consolidation(search.scenario));
  if (canDrain && !search.scenario.settings.consolidation.enabled)
    await search.attempt(higherThreshold(search.scenario));
  if (bootMs === undefined) await tryTypes(search, question);
  else if (search.current.evictions >= LEAST_EVICTIONS_FOR_PARALLEL_DRAINS)
    await search.attempt(parallelDrains(search.scenario));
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
    holders: unchanged.holders.slice(0, MOST_HOLDERS),
  };
}
