/**
 * What users declare about a group in tags, annotations and metadata. Nothing here throws: a bad item is left out,
 * and a line that starts with `where`, such as "tag NAME", is added to `warnings`.
 */
import { parseDurationMs } from "../../model/duration.ts";
import type { GroupOptions } from "../../model/group.ts";
import type { Labels } from "../../model/labels.ts";
import { parseAmount } from "../../model/quantity.ts";
import type { Resources } from "../../model/resources.ts";
import type { Taint, TaintEffect } from "../../model/taints.ts";
import { parseBoolean, splitList, splitOnce } from "./syntax.ts";

const EFFECTS: readonly TaintEffect[] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

function ignore(warnings: string[], where: string, text: string, expected: string): undefined {
  warnings.push(`${where}: ${JSON.stringify(text)} is ignored; expected ${expected}`);
  return undefined;
}

/** Reads `NoSchedule` in any letter case, and the clouds' `NO_SCHEDULE`. */
export function parseTaintEffect(text: string): TaintEffect | undefined {
  const plain = text.trim().replaceAll("_", "").toLowerCase();
  return EFFECTS.find((effect) => effect.toLowerCase() === plain);
}

/** Reads `k=v,k=v`. */
export function parseLabelList(text: string, where: string, warnings: string[]): Labels {
  const pairs: [string, string][] = [];
  for (const item of splitList(text)) {
    const [key, value] = splitOnce(item, "=");
    if (key === "" || value === undefined) ignore(warnings, where, item, "KEY=VALUE");
    else pairs.push([key, value]);
  }
  return Object.fromEntries(pairs);
}

/** Reads `k=v:Effect` or `k:Effect`. */
export function parseTaint(text: string, where: string, warnings: string[]): Taint | undefined {
  const at = text.lastIndexOf(":");
  const [key, value = ""] = splitOnce(text.slice(0, Math.max(at, 0)), "=");
  const effect = parseTaintEffect(text.slice(at + 1));
  if (key !== "" && effect) return { key, value, effect };
  return ignore(warnings, where, text, `KEY=VALUE:EFFECT, with one of ${EFFECTS.join(", ")}`);
}

/** Reads the `v:Effect` of a tag whose name holds the key. */
export function parseTaintValue(key: string, text: string, where: string, warnings: string[]): Taint | undefined {
  const at = text.lastIndexOf(":");
  const effect = parseTaintEffect(text.slice(at + 1));
  if (effect) return { key, value: text.slice(0, Math.max(at, 0)).trim(), effect };
  return ignore(warnings, where, text, `VALUE:EFFECT, with one of ${EFFECTS.join(", ")}`);
}

export function parseTaintList(text: string, where: string, warnings: string[]): Taint[] {
  return splitList(text).flatMap((item) => parseTaint(item, where, warnings) ?? []);
}

/** Reads a quantity of `resource` in the unit of `Resources`. */
export function parseQuantity(resource: string, text: string, where: string, warnings: string[]): number | undefined {
  const amount = parseAmount(resource, text.trim());
  if (amount !== undefined && amount >= 0 && Number.isFinite(amount)) return amount;
  return ignore(warnings, where, text, "a quantity of 0 or more, such as 2, 500m or 16Gi");
}

/** Reads `name=quantity,name=quantity`. */
export function parseResourceList(text: string, where: string, warnings: string[]): Resources {
  const amounts = Object.entries(parseLabelList(text, where, warnings)).flatMap(([name, quantity]) => {
    const amount = parseQuantity(name, quantity, `${where} ${name}`, warnings);
    return amount === undefined ? [] : [[name, amount] as const];
  });
  return Object.fromEntries(amounts);
}

interface OptionSyntax {
  readonly expected: string;
  readonly parse: (text: string) => number | boolean | undefined;
}

const FRACTION: OptionSyntax = {
  expected: "a number from 0 to 1",
  parse: (text) => (/^\+?[\d.]/.test(text) && Number(text) <= 1 ? Number(text) : undefined),
};
const DURATION: OptionSyntax = {
  expected: "a duration such as 10m or 1h30m",
  parse: (text) => (text.startsWith("-") ? undefined : parseDurationMs(text)),
};
const SWITCH: OptionSyntax = { expected: "true or false", parse: parseBoolean };

const OPTIONS = new Map<string, [keyof GroupOptions, OptionSyntax]>([
  ["scaledownutilizationthreshold", ["utilizationThreshold", FRACTION]],
  ["scaledowngpuutilizationthreshold", ["gpuUtilizationThreshold", FRACTION]],
  ["scaledownunneededtime", ["unneededMs", DURATION]],
  ["scaledownunreadytime", ["unreadyMs", DURATION]],
  ["maxnodeprovisiontime", ["provisionMs", DURATION]],
  ["maxnodestartuptime", ["startupMs", DURATION]],
  ["ignoredaemonsetsutilization", ["ignoreDaemonSetsUtilization", SWITCH]],
]);

/** Reads the entries whose keys start with `prefix`, followed by an option's name such as `scaledownunneededtime`. */
export function parseGroupOptions(
  entries: Labels,
  prefix: string,
  where: string,
  warnings: string[],
): Partial<GroupOptions> {
  const options: Record<string, number | boolean> = {};
  for (const [key, text] of Object.entries(entries)) {
    if (!key.startsWith(prefix)) continue;
    const name = key.slice(prefix.length);
    const [field, syntax] = OPTIONS.get(name.trim().toLowerCase()) ?? [];
    if (!field || !syntax) {
      ignore(warnings, `${where} ${key}`, name, `one of ${[...OPTIONS.keys()].join(", ")}`);
      continue;
    }
    const value = syntax.parse(text.trim().toLowerCase());
    if (value === undefined) ignore(warnings, `${where} ${key}`, text, syntax.expected);
    else options[field] = value;
  }
  return options;
}
