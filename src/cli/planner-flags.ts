import type { PlannerFlags } from "../report/status/setup.ts";
import type { FlagName, Flags } from "./flags/parse.ts";
import { settingsFrom } from "./settings.ts";

/** Just the flags that the settings are made of: no path, address or other flag that could hold a secret. */
export function plannerFlagsOf(flags: Flags): PlannerFlags {
  const values: Record<string, unknown> = {};
  const note = (_: Flags, name: FlagName | "given"): unknown => {
    if (name !== "given") values[name] = flags[name];
    return flags[name];
  };
  settingsFrom(new Proxy(flags, { get: note }));
  return { values, given: [...flags.given].filter((name) => name in values) };
}

/** The flags that were typed, over those that were published or saved, over the defaults. */
export function overlay(saved: PlannerFlags | undefined, typed: Flags): Flags {
  if (!saved) return typed;
  const isOpen = (name: string): name is FlagName => name in typed && !typed.given.has(name as FlagName);
  const values = Object.entries(saved.values).filter(([name]) => isOpen(name));
  return { ...typed, ...Object.fromEntries(values), given: new Set([...saved.given.filter(isOpen), ...typed.given]) };
}
