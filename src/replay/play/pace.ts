/**
 * Planning takes no time on the simulator's clock, so a large cluster would be planned for every second of its day.
 * Instead its demand changes in steps, and each step has one pass.
 */
import { MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import type { Settings } from "../../model/settings.ts";
import type { Clock } from "../../ports/clock.ts";
import { type Recording, type Timings, totalLengthOf } from "../recording.ts";

const LONGEST_STEP_MS = 2 * MINUTE_MS;
const STEPS_MS = [0, 2, 5, 10, 15, 30, 60].map((seconds) => seconds * SECOND_MS);
/** A pass costs as much as its nodes, and so many more. */
const PASS_OVERHEAD_NODES = 50;
/** Nodes times passes. It gives a day of 1,000 nodes steps of two minutes. */
const EFFORT = 1_200_000;
const REPEATS = 3;
const MOST_NODES_FOR_REPEATS = 200;
/** By then the controllers and the scheduler have reacted to a step, and Bellows has stopped waiting for further pods. */
const SETTLED_MS = 900;

const neededStepMs = (stretches: Recording["stretches"]): number =>
  (totalLengthOf(stretches.flatMap(({ usage }) => usage.rentals)) + PASS_OVERHEAD_NODES * totalLengthOf(stretches)) /
  EFFORT;

/** How much of the history one replay can play, in its longest steps, with the usual work. */
export const affordableMs = ({ stretches }: Recording): number =>
  (totalLengthOf(stretches) * LONGEST_STEP_MS) / neededStepMs(stretches);

export interface Effort {
  /** Zero is no steps at all. */
  readonly stepMs: number;
  readonly runs: number;
}

/**
 * Spends `share` of the usual work. Chance matters most in a small cluster, so that is replayed several times.
 * What the user has chosen stands.
 */
export function effortFor({ stretches }: Recording, chosen: Partial<Effort>, share = 1): Effort {
  const nodes = totalLengthOf(stretches.flatMap(({ usage }) => usage.rentals)) / totalLengthOf(stretches);
  const runs = nodes < MOST_NODES_FOR_REPEATS ? REPEATS : 1;
  const neededMs = (runs * neededStepMs(stretches)) / share;
  // Even without steps there is about one pass a second.
  const stepMs = STEPS_MS.find((each) => Math.max(each, SECOND_MS) >= neededMs) ?? LONGEST_STEP_MS;
  return { stepMs: chosen.stepMs ?? stepMs, runs: chosen.runs ?? runs };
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
