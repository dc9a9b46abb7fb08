// Twelve hours of demand. What counts is the bill over the whole time, beside how long pods waited and how often they moved.
import { dayOf, jobsOf } from "../days/demand.ts";
import { playOnPlane } from "../days/on-plane.ts";
import { playOnSimulator } from "../days/on-simulator.ts";

export const day = (command, seed) => playOnPlane(dayOf(seed), command);
export const jobs = (command, seed) => playOnPlane(jobsOf(seed), command);

/** The simulator runs this clone's source, so of a command it takes only the flags at the end. */
const simulated = (demandOf) => (command, seed) =>
  playOnSimulator(demandOf(seed), command.slice(command.findLastIndex((word) => !word.startsWith("--")) + 1), { seed });

export const simulatedDay = simulated(dayOf);
export const simulatedJobs = simulated(jobsOf);
export const listPricedDay = simulated((seed) => dayOf(seed, { listPrices: true }));
