import { HOUR_MS, SECOND_MS } from "../../model/duration.ts";
import { Recent } from "../recent.ts";

export interface Pace {
  /** How long the same thing is not said again. */
  readonly repeatMs: number;
  readonly burst: number;
  readonly perSecond: number;
}

// The API server drops an event after an hour, and it is then as if never sent.
const EVENT_LIFE_MS = HOUR_MS;

/** Decides which events of one sort are sent: no repeats, and no more than a steady rate after a burst. */
export class EventGate {
  readonly #pace: Pace;
  readonly #sent = new Recent(EVENT_LIFE_MS);
  #tokens: number;
  #filledMs = 0;

  constructor(pace: Pace) {
    this.#pace = pace;
    this.#tokens = pace.burst;
  }

  admits(key: string, nowMs: number): boolean {
    return this.choose([key], (same) => same, nowMs).length > 0;
  }

  /** The candidates to send now. Those never told go before repeats, so that in time all are told. */
  choose<Candidate>(candidates: Iterable<Candidate>, keyOf: (one: Candidate) => string, nowMs: number): Candidate[] {
    const room = this.#refill(nowMs);
    const untold: Candidate[] = [];
    const repeats: Candidate[] = [];
    for (const candidate of candidates) {
      if (untold.length >= room) break;
      const ageMs = this.#sent.ageMs(keyOf(candidate), nowMs);
      if (ageMs === Infinity) untold.push(candidate);
      else if (ageMs >= this.#pace.repeatMs && repeats.length < room) repeats.push(candidate);
    }
    const chosen = [...untold, ...repeats].slice(0, room);
    for (const candidate of chosen) this.#sent.note(keyOf(candidate), nowMs);
    this.#tokens -= chosen.length;
    return chosen;
  }

  #refill(nowMs: number): number {
    const earned = (Math.max(0, nowMs - this.#filledMs) / SECOND_MS) * this.#pace.perSecond;
    this.#tokens = Math.min(this.#pace.burst, this.#tokens + earned);
    this.#filledMs = nowMs;
    return Math.floor(this.#tokens);
  }
}
