/** From usage to the figures that people compare. */
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import { type Charge, unusedPrepaidOf } from "./prepaid.ts";
import { lengthOf, type Recording, type Span, totalLengthOf, type Usage, usualBootMs } from "./recording.ts";

/** No boot explains a wait of so many boots. */
const STUCK_BOOTS = 5;
/** A scheduler that has room binds a pod well within this, or within half a boot if that is shorter. */
const PROMPT_BINDING_MS = 10 * SECOND_MS;

/** Stuck pods differ by chance too, where there are some. */
const STUCK_MARGIN = 1.1;

export const UNUSED_PREPAID = "(prepaid and unused)";

export type Prices = ReadonlyMap<string, number>;

export interface Figures {
  readonly dollars: number;
  readonly meanNodes: number;
  readonly launches: number;
  /** Pods that needed a node, replacements included. */
  readonly pods: number;
  /** Those of them that were not bound promptly. */
  readonly podsThatWaited: number;
  /** Those that waited for longer than five boots. */
  readonly stuckPods: number;
  /** The waits of all pods, summed. */
  readonly waitMinutes: number;
  readonly longestWaitSeconds: number;
  readonly evictions: number;
}

/** A bill is no saving if it is lower because pods did not run. */
export const strandsMore = (after: Pick<Figures, "stuckPods">, before: Pick<Figures, "stuckPods">): boolean =>
  after.stuckPods > STUCK_MARGIN * before.stuckPods + 0.5;

/** Each machine under its group's id, and under `UNUSED_PREPAID` what was paid for besides. */
export function chargesOf(recording: Recording, { rentals }: Usage, prices: Prices): (Charge & { group: string })[] {
  return [
    ...rentals.map((rental) => ({ ...rental, perHour: rental.size * (prices.get(rental.group) ?? 0) })),
    ...unusedPrepaidOf(recording, rentals, prices).map((charge) => ({ ...charge, group: UNUSED_PREPAID })),
  ];
}

export const dollarsOf = (charges: readonly Charge[]): number =>
  charges.reduce((sum, charge) => sum + (charge.perHour * lengthOf(charge)) / HOUR_MS, 0);

export function figuresOf(recording: Recording, usage: Usage, prices: Prices): Figures {
  const { stretches, timings } = recording;
  const { rentals, waits, evictionsMs } = usage;
  const bootMs = usualBootMs(timings);
  const starts = new Set(stretches.map(({ startMs }) => startMs));
  const longerThan = (ms: number): number => waits.filter((wait) => lengthOf(wait) > ms).length;
  return {
    dollars: dollarsOf(chargesOf(recording, usage, prices)),
    meanNodes: totalLengthOf(rentals) / totalLengthOf(stretches),
    launches: rentals.filter(({ startMs }) => !starts.has(startMs)).length,
    pods: waits.length,
    podsThatWaited: longerThan(Math.min(PROMPT_BINDING_MS, bootMs / 2)),
    stuckPods: longerThan(STUCK_BOOTS * bootMs),
    waitMinutes: totalLengthOf(waits) / MINUTE_MS,
    longestWaitSeconds: waits.reduce((most, wait) => Math.max(most, lengthOf(wait)), 0) / SECOND_MS,
    evictions: evictionsMs.length,
  };
}

/** For each of `count` equal parts of `whole`: the time that the spans cover of it, each times its weight. */
export function coverageOf<Item extends Span>(
  spans: readonly Item[],
  whole: Span,
  count: number,
  weightOf: (span: Item) => number = () => 1,
): number[] {
  const partMs = lengthOf(whole) / count;
  const sums = Array.from({ length: count }, () => 0);
  for (const span of spans) {
    const [fromMs, toMs, weight] = [span.startMs - whole.startMs, span.endMs - whole.startMs, weightOf(span)];
    for (let part = Math.floor(fromMs / partMs); part < count && part * partMs < toMs; part++) {
      const coveredMs = Math.min(toMs, (part + 1) * partMs) - Math.max(fromMs, part * partMs);
      sums[part] = (sums[part] ?? 0) + weight * coveredMs;
    }
  }
  return sums;
}
