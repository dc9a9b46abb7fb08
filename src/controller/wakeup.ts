import type { Clock } from "../ports/clock.ts";
import { childOf } from "../ports/signal.ts";

export { childOf };

const OVERTAKEN = new Error("a shorter sleep has taken over");

/** Wakes one waiter at the earliest moment that anyone has asked for. */
export class Wakeup {
  readonly #clock: Clock;
  #dueMs = Infinity;
  #reconsider: (() => void) | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  ringBy(atMs: number): void {
    if (atMs >= this.#dueMs) return;
    this.#dueMs = atMs;
    this.#reconsider?.();
  }

  /** Waits until it rings, or for `longestMs`. It always yields, and throws when the signal aborts. */
  async wait(longestMs: number, signal: AbortSignal): Promise<void> {
    this.ringBy(this.#clock.now() + longestMs);
    let sleeping: AbortController | undefined;
    try {
      await new Promise((ring, fail) => {
        this.#reconsider = () => {
          const [overtaken, own] = [sleeping, childOf(signal)];
          sleeping = own;
          overtaken?.abort(OVERTAKEN);
          const delayMs = Math.max(0, Math.min(longestMs, this.#dueMs - this.#clock.now()));
          this.#clock.sleep(delayMs, own.signal).then(ring, (error: unknown) => error !== OVERTAKEN && fail(error));
        };
        this.#reconsider();
      });
    } finally {
      sleeping?.abort(OVERTAKEN);
      this.#reconsider = undefined;
    }
    this.clear();
  }

  /** Forgets what was asked for so far. */
  clear(): void {
    this.#dueMs = Infinity;
  }
}
