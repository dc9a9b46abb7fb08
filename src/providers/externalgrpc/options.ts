import type { GroupOptions } from "../../model/group.ts";
import { spanOf, type Timer, type WireOptions } from "./protocol.ts";

const NANOS_PER_MS = 1e6;
const TIMERS = [
  ["Unneeded", "unneededMs"],
  ["Unready", "unreadyMs"],
  ["Provision", "provisionMs"],
] as const;
const SWITCHES = ["zeroOrMax", "ignoreDaemonSetsUtilization"] as const;

export function encodeOptions(defaults: GroupOptions): WireOptions {
  const options: WireOptions = { ...defaults };
  for (const [timer, field] of TIMERS) {
    options[`old${timer}`] = { duration: Math.round(defaults[field] * NANOS_PER_MS) };
    options[`new${timer}`] = spanOf(defaults[field]);
  }
  return options;
}

/** A server echoes the form that it does not know, so the one that differs from the default is its answer. */
function timerMs(wire: WireOptions, timer: Timer, defaultMs: number): number | undefined {
  const [nanos, span] = [wire[`old${timer}`], wire[`new${timer}`]];
  const stated = [
    span && (span.seconds ?? 0) * 1000 + (span.nanos ?? 0) / NANOS_PER_MS,
    nanos && (nanos.duration ?? 0) / NANOS_PER_MS,
  ].filter((ms) => ms !== undefined);
  return stated.find((ms) => ms !== defaultMs) ?? stated[0];
}

/** What the server left out keeps its default. */
export function decodeOptions(wire: WireOptions, defaults: GroupOptions, warnings: string[]): Partial<GroupOptions> {
  const options: { -readonly [Key in keyof GroupOptions]?: GroupOptions[Key] } = {};
  for (const [timer, field] of TIMERS) {
    const ms = timerMs(wire, timer, defaults[field]);
    // No machine boots in no time, so that zero is a field that the server never set.
    if (ms === undefined || (ms === 0 && timer === "Provision")) continue;
    if (ms >= 0) options[field] = ms;
    else warnings.push(`NodeGroupGetOptions: the ${timer.toLowerCase()} time is negative, and is ignored`);
  }
  // A zero is never on the wire. Beside a full set of timers, a missing threshold is taken to be one.
  const missing = options.unneededMs !== undefined && options.unreadyMs !== undefined ? 0 : undefined;
  for (const field of ["utilizationThreshold", "gpuUtilizationThreshold"] as const) {
    const threshold = wire[field] || missing;
    if (threshold === undefined) continue;
    if (threshold >= 0 && threshold <= 1) options[field] = threshold;
    else warnings.push(`NodeGroupGetOptions: ${field} is ${threshold}, and is ignored; expected a number from 0 to 1`);
  }
  // Nor is a false. Servers before 1.33 lack the switches, so a missing one is false only beside a field as new.
  const knowsSwitches = SWITCHES.some((field) => wire[field]) || TIMERS.some(([timer]) => wire[`new${timer}`]);
  for (const field of SWITCHES) {
    if (wire[field]) options[field] = true;
    else if (knowsSwitches && defaults[field]) options[field] = false;
  }
  return options;
}
