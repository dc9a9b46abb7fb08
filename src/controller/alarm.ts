import { setMaxListeners } from "node:events";
import type { Clock } from "../ports/clock.ts";

/** A controller that aborts when `parent` does. Aborting it also lets go of the parent. */
export function childOf(parent: AbortSignal): AbortController {
  const child = new AbortController();
  // Many sleeps and calls share a signal, so Node's warning of too many listeners would be a false alarm.
  setMaxListeners(0, child.signal);
  const follow = (): void => child.abort(parent.reason);
  if (parent.aborted) follow();
  parent.addEventListener("abort", follow, { once: true });
  child.signal.addEventListener("abort", () => parent.removeEventListener("abort", follow), { once: true });
  return child;
}

/** Wakes one waiter at the earliest moment that anyone has asked for. */
export class Alarm {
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
    await new Promise((ring, fail) => {
      // A sleep that is overtaken by a shorter one just runs out.
      this.#reconsider = () => {
        const delayMs = Math.max(0, Math.min(longestMs, this.#dueMs - this.#clock.now()));
        this.#clock.sleep(delayMs, signal).then(ring, fail);
      };
      this.#reconsider();
    });
    this.#reconsider = undefined;
    this.clear();
  }

  /** Forgets what was asked for so far. */
  clear(): void {
    this.#dueMs = Infinity;
  }
}
