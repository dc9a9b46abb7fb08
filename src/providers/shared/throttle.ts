import { formatDuration, HOUR_MS, MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import type { Clock } from "../../ports/clock.ts";

const FIRST_PAUSE_MS = 2 * SECOND_MS;
const LONGEST_OWN_PAUSE_MS = MINUTE_MS;
const LONGEST_ASKED_PAUSE_MS = HOUR_MS;

/** The cloud asked for a pause, in answer to this call or an earlier one. Nothing was changed. */
export class ThrottledError extends Error {
  override readonly name = "ThrottledError";
  readonly retryAfterMs: number;

  constructor(retryAfterMs: number) {
    super(`the cloud is throttling calls; the next is made in ${formatDuration(retryAfterMs)}`);
    this.retryAfterMs = retryAfterMs;
  }
}

/** Reads a `Retry-After` header: seconds, or a date. */
export function parseRetryAfterMs(header: string | null | undefined, nowMs: number): number | undefined {
  if (!header?.trim()) return undefined;
  const waitMs = Number.isNaN(Number(header)) ? Date.parse(header) - nowMs : Number(header) * SECOND_MS;
  return Number.isNaN(waitMs) ? undefined : Math.max(0, waitMs);
}

/** Undefined for an error that is no throttle. */
export type ThrottleOf = (error: unknown) => { readonly retryAfterMs?: number | undefined } | undefined;

/** Holds back every call for as long as the cloud asked, or for a doubling pause when it named no time. */
export class ThrottleGate {
  readonly #clock: Clock;
  readonly #throttleOf: ThrottleOf;
  #opensMs = Number.NEGATIVE_INFINITY;
  #pauseMs = FIRST_PAUSE_MS;

  constructor(clock: Clock, throttleOf: ThrottleOf) {
    this.#clock = clock;
    this.#throttleOf = throttleOf;
  }

  get remainingMs(): number {
    return Math.max(0, this.#opensMs - this.#clock.now());
  }

  /** Throws `ThrottledError` when the call is throttled, and without calling while a pause lasts. */
  async run<Result>(call: () => Promise<Result>): Promise<Result> {
    if (this.remainingMs > 0) throw new ThrottledError(this.remainingMs);
    try {
      const result = await call();
      this.#pauseMs = FIRST_PAUSE_MS;
      return result;
    } catch (error) {
      const throttle = this.#throttleOf(error);
      if (!throttle) throw error;
      const waitMs = Math.min(throttle.retryAfterMs || this.#pauseMs, LONGEST_ASKED_PAUSE_MS);
      // Calls that were in flight together count as one refusal.
      if (this.remainingMs === 0) this.#pauseMs = Math.min(2 * this.#pauseMs, LONGEST_OWN_PAUSE_MS);
      this.#opensMs = Math.max(this.#opensMs, this.#clock.now() + waitMs);
      throw new ThrottledError(this.remainingMs);
    }
  }
}
