/**
 * Planning takes no time on the simulator's clock, so a large cluster would be planned for every second of its day.
 * Instead its demand changes in steps, and each step has one pass.
 */
import { SECOND_MS } from "../../model/duration.ts";
import type { Settings } from "../../model/settings.ts";
import type { Clock } from "../../ports/clock.ts";
import { type Recording, type Timings, totalLengthOf } from "../recording.ts";

const STEPS_MS = [0, 1, 2, 5, 10, 15, 30, 60].map((seconds) => seconds * SECOND_MS);
/** A pass costs as much as its nodes, and so many more. */
const PASS_OVERHEAD_NODES = 50;
/** Nodes times passes. It gives a day of 1,000 nodes steps of a minute. */
const EFFORT = 2_000_000;
const REPEATS = 3;
const MOST_MACHINES_FOR_REPEATS = 1000;
/** The controllers and the scheduler have reacted to a step by then. */
const SETTLED_MS = 200;

/** The finest step that keeps the work within `share` of what one replay may take. Zero is no steps at all. */
export function stepFor({ stretches }: Pick<Recording, "stretches">, share = 1): number {
  const nodeMs = totalLengthOf(stretches.flatMap(({ usage }) => usage.rentals));
  const neededMs = (nodeMs + PASS_OVERHEAD_NODES * totalLengthOf(stretches)) / (EFFORT * share);
  return STEPS_MS.find((stepMs) => Math.max(stepMs, SECOND_MS / 2) >= neededMs) ?? (STEPS_MS.at(-1) as number);
}

/** Chance matters most in a small cluster, which is also the quickest to replay. */
export function runsFor({ stretches }: Recording): number {
  const launches = stretches.reduce((sum, { usage }) => sum + usage.rentals.length, 0);
  return stepFor({ stretches }) === 0 && launches < MOST_MACHINES_FOR_REPEATS ? REPEATS : 1;
}

/** A pass starts as many drains, and sets as many taints, as the passes that it stands for would have. */
export function inSteps(settings: Settings, stepMs: number, { usualPod }: Timings): Settings {
  if (stepMs === 0) return settings;
  const { scaleDown, drain } = settings;
  // Its pods stop, and then its daemons do.
  const drainMs = drain.delayAfterTaintMs + 2 * usualPod.stopMs + SECOND_MS;
  const turns = (Math.ceil(drainMs / stepMs) * stepMs) / drainMs;
  const [maxDrains, maxRemovals] = [Math.round(scaleDown.maxDrains * turns), Math.round(scaleDown.maxRemovals * turns)];
  const maxSoftTaints = scaleDown.maxSoftTaints * Math.ceil(stepMs / SECOND_MS);
  return { ...settings, scaleDown: { ...scaleDown, maxDrains, maxRemovals, maxSoftTaints } };
}

export class Pace {
  readonly #startMs: number;
  readonly stepMs: number;
  #dueMs = -Infinity;

  constructor(startMs: number, stepMs: number) {
    this.#startMs = startMs;
    this.stepMs = stepMs;
  }

  /** The step in which something of this moment happens. */
  stepOf(atMs: number): number {
    return this.stepMs > 0 ? this.#startMs + Math.ceil((atMs - this.#startMs) / this.stepMs) * this.stepMs : atMs;
  }

  passed(nowMs: number): void {
    if (this.stepMs > 0) this.#dueMs = this.stepOf(nowMs - SETTLED_MS + 1) + SETTLED_MS;
  }

  async untilPass(clock: Clock, signal: AbortSignal): Promise<void> {
    if (clock.now() < this.#dueMs) await clock.sleep(this.#dueMs - clock.now(), signal);
  }
}
