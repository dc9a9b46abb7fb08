import type { DrainWait } from "../model/command.ts";
import { SECOND_MS } from "../model/duration.ts";
import type { Clock } from "../ports/clock.ts";

const POLL_MS = 200;

/** The waits of one drain. Its deadline, if it has one, ends them all. */
export class DrainWaits {
  /** Until a deadline, a drain gives up on no pod. */
  readonly hasDeadline: boolean;
  readonly #clock: Clock;
  readonly #deadlineMs: number;
  readonly #signal: AbortSignal;
  readonly #show: (what: DrainWait | undefined) => void;
  /** Oldest first, which is the one that is shown. */
  readonly #open: DrainWait[] = [];

  constructor(
    clock: Clock,
    forceAfterMs: number | undefined,
    signal: AbortSignal,
    show: (what: DrainWait | undefined) => void,
  ) {
    this.hasDeadline = forceAfterMs !== undefined;
    this.#clock = clock;
    this.#deadlineMs = clock.now() + (forceAfterMs ?? Infinity);
    this.#signal = signal;
    this.#show = show;
  }

  /** Whether no more than this is left until the deadline. */
  isDue(marginMs = 0): boolean {
    return this.#clock.now() + marginMs >= this.#deadlineMs;
  }

  /** False when `longestMs` ran out. */
  async until(isDone: () => boolean, longestMs: number, pollMs = POLL_MS, signal = this.#signal): Promise<boolean> {
    for (let waitedMs = 0; !isDone() && !this.isDue(); waitedMs += pollMs) {
      if (waitedMs >= longestMs) return false;
      await this.#clock.sleep(pollMs, signal);
    }
    return true;
  }

  /** As `until`, for a longer wait that explanations show. */
  async showing(what: DrainWait, isDone: () => boolean, longestMs: number, signal = this.#signal): Promise<boolean> {
    if (isDone()) return true;
    if (this.#open.push(what) === 1) this.#show(what);
    try {
      return await this.until(isDone, longestMs, SECOND_MS, signal);
    } finally {
      this.#open.splice(this.#open.lastIndexOf(what), 1);
      if (this.#open[0] !== what) this.#show(this.#open[0]);
    }
  }
}
