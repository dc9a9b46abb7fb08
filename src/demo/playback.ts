import { setTimeout as sleep } from "node:timers/promises";
import { MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import type { Simulation } from "../simulator/simulation.ts";

const FRAME_MS = 100;
/** Simulated time for each real second. A day takes about two minutes. */
const PACE_MS = { calm: 15 * MINUTE_MS, eventful: 30 * SECOND_MS };
/** A turn in the story is shown slowly until the nodes that it calls for have booted. */
const EVENTFUL_MS = 100 * SECOND_MS;

/** Plays a simulation against the real clock, and slows down where there is something to see. */
export class Playback {
  paused = false;
  readonly #sim: Simulation;
  #slowUntilMs = 0;

  constructor(sim: Simulation) {
    this.#sim = sim;
  }

  slowDown(): void {
    this.#slowUntilMs = this.#sim.clock.now() + EVENTFUL_MS;
  }

  /** Resolves after `ms` of simulated time, or when the signal aborts. */
  async play(ms: number, signal: AbortSignal): Promise<void> {
    const { clock } = this.#sim;
    const endMs = clock.now() + ms;
    while (clock.now() < endMs && !signal.aborted) {
      const frame = sleep(FRAME_MS);
      const slowUntilMs = this.#slowUntilMs;
      const stepMs = ((clock.now() < slowUntilMs ? PACE_MS.eventful : PACE_MS.calm) * FRAME_MS) / SECOND_MS;
      if (!this.paused) await clock.run(Math.min(stepMs, endMs - clock.now()), () => this.#slowUntilMs > slowUntilMs);
      await frame;
    }
  }
}
