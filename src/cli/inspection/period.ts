/** The part of a history that a command reads. */
import type { ReadOptions } from "../../history/reader.ts";
import { parseDurationMs } from "../../model/duration.ts";
import { InputError } from "../../model/errors.ts";
import { own } from "../flags/flag.ts";
import type { Parsed } from "../flags/syntax.ts";
import { type FlagType, refuse } from "../flags/types.ts";

/** A time of day needs its zone, since the history may be of another. A date alone is in UTC. */
const TIME = /^(\d{4}-\d\d-\d\d)([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/;

/** `Date.parse` would take 30 February for a day in March. */
const isDate = (date: string): boolean => new Date(date).toJSON()?.startsWith(date) ?? false;

const moment: FlagType<number | undefined> = {
  name: "time",
  read(text) {
    if (text === "") return undefined;
    const atMs = isDate(TIME.exec(text)?.[1] ?? "")
      ? Date.parse(text)
      : Date.now() - (parseDurationMs(text) ?? Number.NaN);
    return Number.isNaN(atMs) ? refuse(text, "is not like 24h, 2026-01-31 or 2026-01-31T08:00Z") : atMs;
  },
};

export const PERIOD_OPTIONS = {
  since: own(
    moment,
    "",
    "Read the history from this time on: so long ago (24h), a date in UTC, or a time with its zone.",
  ),
  until: own(moment, "", "Read the history up to this time."),
};

export function periodOf({ since, until }: Pick<Parsed<typeof PERIOD_OPTIONS>, "since" | "until">): ReadOptions {
  if ((since ?? -Infinity) >= (until ?? Infinity)) throw new InputError("--since must be earlier than --until");
  return { fromMs: since, toMs: until };
}
