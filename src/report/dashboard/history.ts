import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../model/duration.ts";

/** It holds until the next one. */
export interface Sample {
  readonly atMs: number;
  readonly nodes: number;
  readonly pending: number;
  readonly perHour: number;
  /** Nothing is known of the time since the sample before it. */
  readonly afterGap?: true;
}

export const DAY_MS = 24 * HOUR_MS;
export const KEPT_MS = 31 * DAY_MS;

const FIELDS = ["nodes", "pending", "perHour"] as const;
const MOST_SHOWN = 720;
const COMPACT_EVERY = 1000;
const SHORTEST_GAP_MS = 3 * MINUTE_MS;

/** The older the samples, the wider the steps of which only the peaks and the last sample are kept. */
const stepAtAge = (ageMs: number): number => (ageMs < 2 * HOUR_MS ? 8 : ageMs < DAY_MS ? 64 : 1024) * SECOND_MS;

const areAlike = (a: Sample, b: Sample): boolean => FIELDS.every((field) => a[field] === b[field]);

/** Of each step, its peaks and its last sample. So every point of a chart is a true reading, and no burst is lost. */
function thinned(samples: readonly Sample[], stepAt: (atMs: number) => number): Sample[] {
  const steps: Sample[][] = [];
  let endMs = -Infinity;
  for (const sample of samples) {
    if (sample.atMs >= endMs || sample.afterGap) {
      const stepMs = stepAt(sample.atMs);
      endMs = (Math.floor(sample.atMs / stepMs) + 1) * stepMs;
      steps.push([]);
    }
    steps.at(-1)?.push(sample);
  }
  return steps.flatMap((step) => {
    const peaks = FIELDS.map((field) => step.reduce((peak, each) => (each[field] > peak[field] ? each : peak)));
    const isEdge = (sample: Sample): boolean => sample.afterGap || sample === samples[0] || sample === step.at(-1);
    return step.filter((sample) => isEdge(sample) || peaks.includes(sample));
  });
}

/** The three figures over a month, in bounded room. */
export class History {
  #samples: Sample[] = [];
  #latestMs = -Infinity;
  #added = 0;

  get oldestMs(): number | undefined {
    return this.#samples[0]?.atMs;
  }

  /** The last day. */
  get samples(): readonly Sample[] {
    return this.between(this.#latestMs - DAY_MS, Infinity);
  }

  add(sample: Sample): void {
    // A clock that is set back must not put the samples out of order.
    this.#latestMs = Math.max(this.#latestMs, sample.atMs);
    const last = this.#samples.at(-1);
    if (last && areAlike(last, sample)) return;
    this.#samples.push({ ...sample, atMs: this.#latestMs });
    if (++this.#added % COMPACT_EVERY === 0) this.#compact();
  }

  /** Takes the samples of earlier processes, which are evenly spaced while those ran. */
  prepend(recorded: readonly Sample[]): void {
    const [first, ...later] = this.#samples;
    const earlier = [...recorded.filter(({ atMs }) => atMs < (first?.atMs ?? Infinity)), ...(first ? [first] : [])];
    const pausesMs = earlier.map(({ atMs }, i) => atMs - (earlier[i - 1]?.atMs ?? atMs));
    const usualMs = pausesMs.toSorted((a, b) => a - b)[(pausesMs.length - 1) >> 1] ?? 0;
    const isAfterGap = (i: number): boolean => (pausesMs[i] ?? 0) > Math.max(SHORTEST_GAP_MS, 3 * usualMs);
    this.#samples = [
      ...earlier.map((each, i): Sample => (isAfterGap(i) ? { ...each, afterGap: true } : each)),
      ...later,
    ];
    this.#latestMs = Math.max(this.#latestMs, this.#samples.at(-1)?.atMs ?? -Infinity);
    this.#compact();
  }

  /** Few enough for a chart. A sample that holds across either end is moved to that end. */
  between(fromMs: number, toMs: number): Sample[] {
    const heldAt = (atMs: number): Sample[] => {
      const index = this.#samples.findLastIndex((sample) => sample.atMs <= atMs);
      const [held, next] = [this.#samples[index], this.#samples[index + 1]];
      if (!held || held.atMs === atMs || next?.afterGap || atMs > this.#latestMs) return [];
      return [{ atMs, nodes: held.nodes, pending: held.pending, perHour: held.perHour }];
    };
    const within = this.#samples.filter(({ atMs }) => atMs >= fromMs && atMs <= toMs);
    const all = [...heldAt(fromMs), ...within, ...heldAt(Math.max(fromMs, Math.min(toMs, this.#latestMs)))];
    const spanMs = (all.at(-1)?.atMs ?? 0) - (all[0]?.atMs ?? 0);
    let shown = all;
    // Steps of a power of two stay the same while the chart moves on.
    for (
      let stepMs = 2 ** Math.ceil(Math.log2(1 + spanMs / MOST_SHOWN));
      shown.length > MOST_SHOWN && stepMs < spanMs;
      stepMs *= 2
    )
      shown = thinned(shown, () => stepMs);
    return shown;
  }

  #compact(): void {
    const oldest = this.#samples.findLastIndex(({ atMs }) => atMs < this.#latestMs - KEPT_MS);
    this.#samples = thinned(this.#samples.slice(Math.max(0, oldest)), (atMs) => stepAtAge(this.#latestMs - atMs));
  }
}
