import { HOUR_MS, SECOND_MS } from "../../model/duration.ts";

export interface Sample {
  readonly atMs: number;
  readonly nodes: number;
  readonly pending: number;
  readonly perHour: number;
}

const KEPT_MS = 24 * HOUR_MS;
const MOST_SAMPLES = 720;
const FINEST_STEP_MS = 2 * SECOND_MS;
const COARSEST_STEP_MS = 128 * SECOND_MS;

/** The last day in bounded room. Its steps widen as it grows, and each keeps its peak, so no burst is lost. */
export class History {
  #samples: Sample[] = [];
  #stepMs = FINEST_STEP_MS;

  get samples(): readonly Sample[] {
    return this.#samples;
  }

  add(sample: Sample): void {
    this.#append(sample);
    while ((this.#samples[0]?.atMs ?? Infinity) < sample.atMs - KEPT_MS) this.#samples.shift();
    if (this.#samples.length <= MOST_SAMPLES || this.#stepMs >= COARSEST_STEP_MS) return;
    const finer = this.#samples;
    this.#samples = [];
    this.#stepMs *= 2;
    for (const each of finer) this.#append(each);
  }

  #append(sample: Sample): void {
    const last = this.#samples.at(-1);
    const stepOf = ({ atMs }: Sample): number => Math.floor(atMs / this.#stepMs);
    if (!last || stepOf(sample) > stepOf(last)) return void this.#samples.push(sample);
    this.#samples[this.#samples.length - 1] = {
      atMs: last.atMs,
      nodes: Math.max(last.nodes, sample.nodes),
      pending: Math.max(last.pending, sample.pending),
      perHour: Math.max(last.perHour, sample.perHour),
    };
  }
}
