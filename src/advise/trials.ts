/** The two ways to put a price on a scenario. */
import { settle } from "../inspect/forecast.ts";
import type { Situation } from "../inspect/situation.ts";
import { HOUR_MS } from "../model/duration.ts";
import { meanFiguresOf, pricesOf, recordedUsageOf } from "../replay/comparison.ts";
import { chargesOf, dollarsOf, type Figures, figuresOf } from "../replay/figures.ts";
import { type Holder, HolderTally, holdersIn } from "../replay/holders.ts";
import type { Effort } from "../replay/play/pace.ts";
import { type Recording, totalLengthOf } from "../replay/recording.ts";
import { replayOften } from "../replay/replay.ts";
import { type Scenario, situationUnder } from "../replay/scenario.ts";

export interface Outcome {
  readonly perHour: number;
  /** Over the whole history, or on the way to the settled cluster. */
  readonly evictions: number;
  /** A forecast has no time, and so no waits. */
  readonly waitMinutes: number | undefined;
  readonly stuckPods: number;
}

export interface Trial extends Outcome {
  /** With the dollars that each holds in an hour. */
  readonly holders: readonly Holder[];
  /** The dollars an hour that each group cost. */
  readonly spent: ReadonlyMap<string, number>;
}

/** `fresh` asks for chance to fall anew: the trials that chose the changes flatter them. */
export type Pricer = (scenario: Scenario, progress: (share: number) => void, fresh?: boolean) => Promise<Trial>;

const hoursOf = ({ stretches }: Recording): number => totalLengthOf(stretches) / HOUR_MS;

const outcomeOf = (recording: Recording, { dollars, evictions, waitMinutes, stuckPods }: Figures): Outcome => ({
  perHour: dollars / hoursOf(recording),
  evictions,
  waitMinutes,
  stuckPods,
});

/** `really` prices the history itself as the latest trial was priced. */
export function replayPricer(
  recording: Recording,
  screening: Effort,
  confirming: Effort,
): { readonly price: Pricer; readonly really: () => Outcome } {
  let prices = pricesOf(recording, []);
  const price: Pricer = async (scenario, progress, fresh) => {
    const effort = fresh ? { ...confirming, seed: 1 } : { ...screening, seed: 1 + confirming.runs };
    const replays = await replayOften(recording, scenario, { ...effort, progress });
    prices = pricesOf(recording, replays);
    const tally = new HolderTally();
    for (const { holders } of replays) tally.add(holders, HOUR_MS / hoursOf(recording) / replays.length);
    const charges = replays.flatMap(({ usage }) => chargesOf(recording, usage, prices));
    const spentOn = (id: string): number =>
      dollarsOf(charges.filter(({ group }) => group === id)) / hoursOf(recording) / replays.length;
    return {
      ...outcomeOf(recording, meanFiguresOf(replays.map(({ usage }) => figuresOf(recording, usage, prices)))),
      holders: tally.holders,
      spent: new Map(scenario.groups.map(({ id }) => [id, spentOn(id)])),
    };
  };
  return {
    price,
    really: (): Outcome => outcomeOf(recording, figuresOf(recording, recordedUsageOf(recording), prices)),
  };
}

export function forecastPricer(situation: Situation): Pricer {
  return async (scenario, progress) => {
    const { plan, evictions, cluster } = settle(situationUnder(situation, scenario), () => progress(0));
    const tally = new HolderTally();
    tally.add(holdersIn(plan, cluster), HOUR_MS);
    return {
      perHour: plan.bill.current,
      evictions,
      waitMinutes: undefined,
      stuckPods: cluster.unboundPods.size,
      holders: tally.holders,
      spent: new Map(plan.groups.map(({ group, price }) => [group.id, group.target * (price?.perHour ?? 0)])),
    };
  };
}
