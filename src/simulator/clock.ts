import { setImmediate as quiescence } from "node:timers/promises";
import type { Clock } from "../ports/clock.ts";

const MOST_STEPS_IN_AN_INSTANT = 10_000;

/**
 * Time that jumps from one timer to the next. Between two instants all promise chains run to their end,
 * so code that waits only on this clock behaves the same on every run.
 */
export class VirtualClock implements Clock {
  #nowMs: number;
  /** The instants that have timers, latest first. */
  readonly #instants: number[] = [];
  readonly #timers = new Map<number, Set<{ readonly fire: () => void }>>();
  readonly #stepListeners: (() => void)[] = [];

  constructor(startMs: number) {
    this.#nowMs = startMs;
  }

  now(): number {
    return this.#nowMs;
  }

  /** Returns the function that cancels the timer. Timers of one instant fire in the order in which they were set. */
  after(ms: number, fire: () => void): () => void {
    const atMs = this.#nowMs + (ms > 0 ? Math.ceil(ms) : 0);
    const timers = this.#timers.get(atMs) ?? this.#addInstant(atMs);
    const timer = { fire };
    timers.add(timer);
    return () => void timers.delete(timer);
  }

  /** A function that has `work` run once, `ms` after the first of any number of calls. */
  gathered(ms: number, work: () => void): () => void {
    let due = false;
    return () => {
      if (due) return;
      due = true;
      this.after(ms, () => {
        due = false;
        work();
      });
    };
  }

  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const abort = (): void => {
        cancel();
        reject(signal?.reason);
      };
      const cancel = this.after(ms, () => {
        signal?.removeEventListener("abort", abort);
        resolve();
      });
      signal?.addEventListener("abort", abort, { once: true });
    });
  }

  /** Calls `listener` whenever an instant has come to rest. What it throws ends the run. */
  onStep(listener: () => void): void {
    this.#stepListeners.push(listener);
  }

  /** Lets `ms` pass, or less if `done` comes true. Resolves to whether it did. */
  async run(ms: number, done: () => unknown = () => false): Promise<boolean> {
    const endMs = this.#nowMs + ms;
    for (let stepsInInstant = 0; stepsInInstant < MOST_STEPS_IN_AN_INSTANT; stepsInInstant++) {
      await quiescence();
      for (const listener of this.#stepListeners) listener();
      if (done()) return true;
      const beforeMs = this.#nowMs;
      if (!this.#fireNext(endMs)) {
        this.#nowMs = endMs;
        return false;
      }
      if (this.#nowMs > beforeMs) stepsInInstant = 0;
    }
    throw new Error(`Time stands still at ${new Date(this.#nowMs).toISOString()}: something sleeps for 0 ms in a loop`);
  }

  /** Lets `ms` pass without yielding, so only timers run and no promise does. */
  advance(ms: number): void {
    const endMs = this.#nowMs + ms;
    while (this.#fireNext(endMs));
    this.#nowMs = endMs;
  }

  #fireNext(endMs: number): boolean {
    for (let atMs = this.#instants.at(-1); atMs !== undefined && atMs <= endMs; atMs = this.#instants.at(-1)) {
      const timers = this.#timers.get(atMs);
      this.#instants.pop();
      this.#timers.delete(atMs);
      if (!timers?.size) continue;
      this.#nowMs = atMs;
      for (const { fire } of timers) fire();
      return true;
    }
    return false;
  }

  #addInstant(atMs: number): Set<{ readonly fire: () => void }> {
    const timers = new Set<{ readonly fire: () => void }>();
    this.#timers.set(atMs, timers);
    let [low, high] = [0, this.#instants.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.#instants[middle] as number) > atMs) low = middle + 1;
      else high = middle;
    }
    this.#instants.splice(low, 0, atMs);
    return timers;
  }
}
