import type { Clock } from "../ports/clock.ts";

/** Lets `burst` calls through at once, and `qps` a second after that, in the order in which they came. */
export class TokenBucket {
  readonly #intervalMs: number;
  readonly #burst: number;
  readonly #clock: Clock;
  /** Negative while calls wait. */
  #tokens: number;
  #filledMs: number;

  constructor({ qps, burst }: { readonly qps: number; readonly burst: number }, clock: Clock) {
    this.#intervalMs = 1000 / qps;
    this.#burst = Math.max(1, burst);
    this.#tokens = this.#burst;
    this.#clock = clock;
    this.#filledMs = clock.now();
  }

  async take(signal: AbortSignal): Promise<void> {
    this.#fill();
    if (--this.#tokens >= 0) return;
    try {
      await this.#clock.sleep(-this.#tokens * this.#intervalMs, signal);
    } catch (error) {
      this.#tokens++;
      throw error;
    }
  }

  /** Takes a token only when that leaves half the burst to others. */
  async takeSpare(signal: AbortSignal): Promise<void> {
    while (this.#fill() < Math.floor(this.#burst / 2) + 1) await this.#clock.sleep(this.#intervalMs, signal);
    this.#tokens--;
  }

  #fill(): number {
    const nowMs = this.#clock.now();
    this.#tokens = Math.min(this.#burst, this.#tokens + Math.max(0, nowMs - this.#filledMs) / this.#intervalMs);
    this.#filledMs = nowMs;
    return this.#tokens;
  }
}

/** Lets so many calls run at once, and the others in the order in which they came. */
export class Semaphore {
  readonly #waiting: (() => void)[] = [];
  #free: number;

  constructor(most: number) {
    this.#free = most;
  }

  async pass<Result>(call: () => Promise<Result>): Promise<Result> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      return await call();
    } finally {
      const next = this.#waiting.shift();
      if (next) next();
      else this.#free++;
    }
  }
}
