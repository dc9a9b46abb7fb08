/** `bellows replay`: what was really paid, beside what would have been. */
import { SECOND_MS } from "../model/duration.ts";
import { chargesOf, coverageOf, dollarsOf, type Figures, figuresOf, type Prices, UNUSED_PREPAID } from "./figures.ts";
import { joinUsages, type Recording, type Span, totalLengthOf, type Usage } from "./recording.ts";
import type { Replayed } from "./replay.ts";

const POINTS = 144;

export interface Sides<Value> {
  readonly recorded: Value;
  readonly replayed: Value;
}

/** Means over equal parts of the time, and null for a part that lies in a gap. */
export type Curve = readonly (number | null)[];

export interface Period {
  readonly from: string;
  readonly to: string;
  /** The time between them, less the gaps. */
  readonly seconds: number;
}

export interface Comparison extends Period, Sides<Figures> {
  /** Who really scaled the cluster. */
  readonly actor: "bellows" | "other";
  /** The flags in which the replay departs from the recorded ones. */
  readonly changes: readonly string[];
  /** How many replays the figures are the mean of. The curves are of the first. */
  readonly runs: number;
  /** The lowest and the highest of their bills. */
  readonly dollarsRange: readonly [number, number];
  readonly groups: readonly (Sides<number> & { readonly id: string; readonly perHour: number })[];
  readonly curves: Readonly<Record<"perHour" | "nodes" | "waitingPods" | "evictions", Sides<Curve>>>;
  readonly notes: readonly string[];
}

export const recordedUsageOf = ({ stretches }: Recording): Usage => joinUsages(stretches.map(({ usage }) => usage));

/** Both sides are priced alike: by the replay's prices, which follow its policy. */
export const pricesOf = ({ groups }: Recording, replays: readonly Replayed[]): Prices =>
  new Map([
    ...groups.map(({ reading, price }) => [reading.id, price?.perHour ?? 0] as const),
    ...replays.flatMap(({ prices }) => [...prices]),
  ]);

export const meanOf = (values: readonly number[]): number => values.reduce((a, b) => a + b, 0) / values.length;

export function meanFiguresOf(all: readonly Figures[]): Figures {
  const names = Object.keys(all[0] ?? {}) as (keyof Figures)[];
  const means = names.map((name) => [name, meanOf(all.map((figures) => figures[name]))]);
  return Object.fromEntries(means) as Figures;
}

const spanOf = (stretches: readonly Span[]): Span => ({
  startMs: stretches[0]?.startMs ?? 0,
  endMs: stretches.at(-1)?.endMs ?? 0,
});

export function periodIn({ stretches }: Recording): Period {
  const { startMs, endMs } = spanOf(stretches);
  const [from, to] = [new Date(startMs).toISOString(), new Date(endMs).toISOString()];
  return { from, to, seconds: totalLengthOf(stretches) / SECOND_MS };
}

function curvesOf(recording: Recording, usages: Sides<Usage>, prices: Prices): Comparison["curves"] {
  const { stretches } = recording;
  const whole = spanOf(stretches);
  const known = coverageOf(stretches, whole, POINTS);
  const sides = (valuesOf: (usage: Usage) => number[], isMean = true): Sides<Curve> => {
    const curveOf = (usage: Usage): Curve =>
      valuesOf(usage).map((sum, i) => (known[i] ? Number((isMean ? sum / known[i] : sum).toPrecision(5)) : null));
    return { recorded: curveOf(usages.recorded), replayed: curveOf(usages.replayed) };
  };
  const instants = ({ evictionsMs }: Usage): Span[] => evictionsMs.map((atMs) => ({ startMs: atMs, endMs: atMs + 1 }));
  return {
    perHour: sides((usage) => coverageOf(chargesOf(recording, usage, prices), whole, POINTS, ({ perHour }) => perHour)),
    nodes: sides(({ rentals }) => coverageOf(rentals, whole, POINTS)),
    waitingPods: sides(({ waits }) => coverageOf(waits, whole, POINTS)),
    evictions: sides((usage) => coverageOf(instants(usage), whole, POINTS), false),
  };
}

export function compare(
  recording: Recording,
  replays: readonly [Replayed, ...Replayed[]],
  { changes, notes }: Pick<Comparison, "changes" | "notes">,
): Comparison {
  const [recorded, prices] = [recordedUsageOf(recording), pricesOf(recording, replays)];
  const figures = replays.map(({ usage }) => figuresOf(recording, usage, prices));
  const bills = figures.map(({ dollars }) => dollars);
  const paid = chargesOf(recording, recorded, prices);
  const wouldPay = replays.map(({ usage }) => chargesOf(recording, usage, prices));
  const spentOn = (id: string, charges: typeof paid): number => dollarsOf(charges.filter(({ group }) => group === id));
  const lines = recording.policy.prepaid?.length ? new Map(prices).set(UNUSED_PREPAID, 0) : prices;
  const groups = Array.from(lines, ([id, perHour]) => ({
    id,
    perHour,
    recorded: spentOn(id, paid),
    replayed: meanOf(wouldPay.map((charges) => spentOn(id, charges))),
  }));
  return {
    ...periodIn(recording),
    actor: recording.dryRun ? "other" : "bellows",
    changes,
    recorded: figuresOf(recording, recorded, prices),
    replayed: meanFiguresOf(figures),
    runs: replays.length,
    dollarsRange: [Math.min(...bills), Math.max(...bills)],
    groups: groups.sort((a, b) => Math.max(b.recorded, b.replayed) - Math.max(a.recorded, a.replayed)),
    curves: curvesOf(recording, { recorded, replayed: replays[0].usage }, prices),
    notes,
  };
}
