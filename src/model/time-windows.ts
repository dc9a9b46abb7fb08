import { HOUR_MS, MINUTE_MS } from "./duration.ts";
import type { TimeWindow } from "./policy.ts";

export interface WindowState {
  readonly inside: boolean;
  /** When `inside` flips; a moment to ask again if that is over a week away; Infinity without windows. */
  readonly changesAtMs: number;
}

const DAY_MINUTES = 24 * 60;
const HORIZON_MS = 8 * 24 * HOUR_MS;

// Intl is slow, and the planner asks on every pass.
const formats = new Map<string, Intl.DateTimeFormat>();
const answers = new WeakMap<readonly TimeWindow[], { readonly fromMs: number; readonly state: WindowState }>();

/** Windows follow the wall clock: an hour that daylight saving skips is in none, and one that it repeats counts twice. */
export function withinWindows(windows: readonly TimeWindow[], nowMs: number): WindowState {
  if (windows.length === 0) return { inside: true, changesAtMs: Infinity };
  const known = answers.get(windows);
  if (known && known.fromMs <= nowMs && nowMs < known.state.changesAtMs) return known.state;

  const insideAt = (minute: number): boolean => windows.some((window) => covers(window, minute));
  let minute = Math.floor(nowMs / MINUTE_MS);
  const inside = insideAt(minute);
  do minute = Math.min(...windows.map((window) => nextEdge(window, minute)));
  while (insideAt(minute) === inside && minute * MINUTE_MS < nowMs + HORIZON_MS);

  const state = { inside, changesAtMs: minute * MINUTE_MS };
  answers.set(windows, { fromMs: nowMs, state });
  return state;
}

function covers({ days, startMinute, endMinute, timeZone }: TimeWindow, unixMinute: number): boolean {
  const sinceFirstStart = unixMinute + offsetMinutes(timeZone, unixMinute) - startMinute;
  const startDay = new Date(sinceFirstStart * MINUTE_MS).getUTCDay();
  return days.includes(startDay) && modulo(sinceFirstStart, DAY_MINUTES) < minutesUntil(startMinute, endMinute);
}

/** The next minute at which the zone's clock shows the window's start or end, or jumps. */
function nextEdge({ startMinute, endMinute, timeZone }: TimeWindow, unixMinute: number): number {
  const offset = offsetMinutes(timeZone, unixMinute);
  const local = unixMinute + offset;
  let [before, edge] = [
    unixMinute,
    unixMinute + Math.min(minutesUntil(local, startMinute), minutesUntil(local, endMinute)),
  ];
  if (offsetMinutes(timeZone, edge) === offset) return edge;
  while (edge - before > 1) {
    const middle = Math.floor((before + edge) / 2);
    if (offsetMinutes(timeZone, middle) === offset) before = middle;
    else edge = middle;
  }
  return edge;
}

function offsetMinutes(timeZone: string, unixMinute: number): number {
  const format = formats.get(timeZone) ?? new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  formats.set(timeZone, format);
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(format.format(unixMinute * MINUTE_MS)) ?? [];
  return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
}

/** From one time of day to the next occurrence of another: a whole day if they are equal. */
const minutesUntil = (from: number, to: number): number => modulo(to - from, DAY_MINUTES) || DAY_MINUTES;

const modulo = (value: number, by: number): number => ((value % by) + by) % by;
