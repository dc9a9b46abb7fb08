import { counted } from "../report/wording/phrases.ts";

const MOST_TOLD = 3;

/** Notes for objects that could not be read. A thousand alike must not bury the answer. */
export function faultNotes(faults: readonly string[]): string[] {
  const told = faults.slice(0, MOST_TOLD).map((fault) => `Cannot read ${fault}.`);
  const more = faults.length - told.length;
  return more > 0 ? [...told, `${counted(more, "more object")} cannot be read.`] : told;
}
