import { InputError } from "../../model/errors.ts";
import type { Labels } from "../../model/labels.ts";
import type { ProviderFlags } from "../context.ts";
import { type Bounds, discoveryError, type NamedGroup, parseDiscoveryFlag, parseNodesFlags } from "../shared/flags.ts";
import { parseCount } from "../shared/syntax.ts";

/** Which scale sets are ours. */
export interface Selection {
  /** By name in lower case. */
  readonly named: ReadonlyMap<string, NamedGroup>;
  /** A discovered set has all of these. */
  readonly tags: readonly (readonly [name: string, value: string])[];
  readonly min: number | undefined;
  readonly max: number | undefined;
}

/** Azure does not tell tag names apart by letter case. */
export const tagOf = (tags: Labels, name: string): string | undefined =>
  Object.entries(tags)
    .find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1]
    .trim();

export function parseSelection({ nodes, nodeGroupAutoDiscovery }: ProviderFlags): Selection {
  const named = new Map<string, NamedGroup>();
  for (const group of parseNodesFlags(nodes)) {
    const fault = (cause: string) => new InputError(`--nodes=${group.min}:${group.max}:${group.name}: ${cause}`);
    if (group.name.includes("/"))
      throw fault("expected the name of a scale set; AKS virtual machine pools are not supported");
    if (named.has(group.name.toLowerCase())) throw fault("that scale set is already given in another letter case");
    named.set(group.name.toLowerCase(), group);
  }

  const tags: [string, string][] = [];
  let min: number | undefined;
  let max: number | undefined;
  for (const value of nodeGroupAutoDiscovery) {
    const tagsBefore = tags.length;
    for (const [key, text] of parseDiscoveryFlag(value, { prefix: "label:" })) {
      const count = parseCount(text);
      if (text === "") throw discoveryError(value, `${key} has no value`);
      if (key !== "min" && key !== "max") tags.push([key, text]);
      else if (count === undefined) throw discoveryError(value, `${key} must be a whole number of 0 or more`);
      else if (key === "min") min = Math.max(min ?? count, count);
      else max = Math.min(max ?? count, count);
    }
    if (tags.length === tagsBefore) throw discoveryError(value, "it names no tag");
    if ((min ?? 0) > (max ?? Number.POSITIVE_INFINITY)) throw discoveryError(value, `min ${min} is above max ${max}`);
  }
  return { named, tags, min, max };
}

/** A scale set's bounds, or why it has none. Undefined when it is not ours. */
export function boundsOf(selection: Selection, name: string, tags: Labels): Bounds | { error: string } | undefined {
  const named = selection.named.get(name.toLowerCase());
  if (named) return { min: named.min, max: named.max };
  if (selection.tags.length === 0 || selection.tags.some(([key, value]) => tagOf(tags, key) !== value))
    return undefined;

  function bound(key: "min" | "max"): number | string {
    const text = tagOf(tags, key);
    if (text === undefined)
      return selection[key] ?? `tag ${key} is missing; set it, or add ${key}= to --node-group-auto-discovery`;
    return parseCount(text) ?? `tag ${key}: "${text}" is not a whole number of 0 or more`;
  }
  const [min, max] = [bound("min"), bound("max")];
  if (typeof min === "string") return { error: min };
  if (typeof max === "string") return { error: max };
  return min <= max ? { min, max } : { error: `tag min: ${min} is above the maximum ${max}` };
}
