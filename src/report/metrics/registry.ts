/** Prometheus's text format. Its client library would take 14 MiB, an eighth of the whole process's allowance. */

import { HOUR_MS } from "../../model/duration.ts";
import type { Labels } from "../../model/labels.ts";

export type Sample = readonly [value: number, labels?: Labels, suffix?: string];

export interface Metric {
  readonly name: string;
  readonly type: "counter" | "gauge" | "histogram" | "summary";
  readonly help: string;
  samples(): Iterable<Sample>;
}

const numberText = (value: number): string =>
  String(value)
    .replace(/^Infinity/, "+Inf")
    .replace("-Infinity", "-Inf");

const escaped = (text: string): string => text.replace(/[\\"\n]/g, (found) => (found === "\n" ? "\\n" : `\\${found}`));

function labelsText(labels: Labels): string {
  const pairs = Object.entries(labels).map(([name, value]) => `${name}="${escaped(value)}"`);
  return pairs.length > 0 ? `{${pairs.join(",")}}` : "";
}

export function exposition(metrics: readonly Metric[]): string {
  let text = "";
  for (const metric of metrics) {
    const lines = Array.from(
      metric.samples(),
      ([value, labels = {}, suffix = ""]) => `${metric.name}${suffix}${labelsText(labels)} ${numberText(value)}\n`,
    );
    if (lines.length === 0) continue;
    text += `# HELP ${metric.name} ${metric.help}\n# TYPE ${metric.name} ${metric.type}\n${lines.join("")}`;
  }
  return text;
}

/** A value that is worked out when it is scraped, and so costs a pass nothing. */
export const gauge = (name: string, help: string, samples: () => Iterable<Sample>): Metric => ({
  name,
  type: "gauge",
  help,
  samples,
});

// Some label values come from the cloud, such as error codes, and must not grow without end.
const MOST_SERIES = 1000;

const keyOf = (labels: Labels): string => JSON.stringify(Object.entries(labels).sort(([a], [b]) => (a < b ? -1 : 1)));

/** The series that counts what has no room for one of its own, so that a sum over the metric stays true. */
const overflowOf = (labels: Labels): Labels => Object.fromEntries(Object.keys(labels).map((name) => [name, "other"]));

/** A metric that keeps some state for each set of labels. */
abstract class Family<State> implements Metric {
  abstract readonly type: Metric["type"];
  readonly name: string;
  readonly help: string;
  readonly #series = new Map<string, readonly [Labels, State]>();

  constructor(name: string, help: string) {
    this.name = name;
    this.help = help;
  }

  *samples(): Generator<Sample> {
    for (const [labels, state] of this.#series.values()) yield* this.samplesOf(state, labels);
  }

  protected stateOf(wanted: Labels): State {
    const labels = this.#series.size < MOST_SERIES || this.#series.has(keyOf(wanted)) ? wanted : overflowOf(wanted);
    const key = keyOf(labels);
    const series = this.#series.get(key) ?? [labels, this.fresh()];
    this.#series.set(key, series);
    return series[1];
  }

  protected abstract fresh(): State;
  protected abstract samplesOf(state: State, labels: Labels): Iterable<Sample>;
}

export class Counter extends Family<{ total: number }> {
  readonly type = "counter";

  /** The series of `initial` start at zero, so that a rate shows their first increase. */
  constructor(name: string, help: string, initial: readonly Labels[] = []) {
    super(name, help);
    for (const labels of initial) this.stateOf(labels);
  }

  add(labels: Labels = {}, amount = 1): void {
    this.stateOf(labels).total += amount;
  }

  protected fresh(): { total: number } {
    return { total: 0 };
  }

  protected samplesOf({ total }: { total: number }, labels: Labels): Sample[] {
    return [[total, labels]];
  }
}

interface Observations {
  sum: number;
  count: number;
}

const totals = ({ sum, count }: Observations, labels: Labels): Sample[] => [
  [sum, labels, "_sum"],
  [count, labels, "_count"],
];

type Buckets = Observations & { readonly counts: number[] };

export class Histogram extends Family<Buckets> {
  readonly type = "histogram";
  readonly #bounds: readonly number[];

  constructor(name: string, help: string, bounds: readonly number[]) {
    super(name, help);
    this.#bounds = [...bounds, Infinity];
  }

  observe(labels: Labels, value: number): void {
    const state = this.stateOf(labels);
    const bucket = this.#bounds.findIndex((bound) => value <= bound);
    state.counts[bucket] = (state.counts[bucket] ?? 0) + 1;
    state.sum += value;
    state.count++;
  }

  protected fresh(): Buckets {
    return { sum: 0, count: 0, counts: this.#bounds.map(() => 0) };
  }

  protected *samplesOf(state: Buckets, labels: Labels): Generator<Sample> {
    let below = 0;
    for (const [bucket, bound] of this.#bounds.entries()) {
      below += state.counts[bucket] ?? 0;
      yield [below, { ...labels, le: numberText(bound) }, "_bucket"];
    }
    yield* totals(state, labels);
  }
}

export const geometric = (first: number, factor: number, count: number): number[] =>
  Array.from({ length: count }, (_, step) => first * factor ** step);

type Window = Observations & { readonly latest: { value: number; atMs: number }[] };

const QUANTILES = [0.5, 0.9, 0.99];
const MOST_OBSERVATIONS = 1000;

/** Quantiles of the past hour's observations, or of the latest thousand when there were more. */
export class Summary extends Family<Window> {
  readonly type = "summary";
  readonly #now: () => number;

  constructor(name: string, help: string, now: () => number) {
    super(name, help);
    this.#now = now;
  }

  observe(labels: Labels, value: number): void {
    const state = this.stateOf(labels);
    state.latest[state.count++ % MOST_OBSERVATIONS] = { value, atMs: this.#now() };
    state.sum += value;
  }

  protected fresh(): Window {
    return { sum: 0, count: 0, latest: [] };
  }

  protected *samplesOf(state: Window, labels: Labels): Generator<Sample> {
    const sinceMs = this.#now() - HOUR_MS;
    const values = state.latest.flatMap(({ value, atMs }) => (atMs > sinceMs ? [value] : [])).sort((a, b) => a - b);
    for (const quantile of QUANTILES) {
      yield [values[Math.ceil(quantile * values.length) - 1] ?? NaN, { ...labels, quantile: String(quantile) }];
    }
    yield* totals(state, labels);
  }
}
