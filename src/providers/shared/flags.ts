import { InputError } from "../../model/errors.ts";
import { parseCount, splitOnce } from "./syntax.ts";

export interface Bounds {
  readonly min: number;
  readonly max: number;
}

export interface NamedGroup extends Bounds {
  readonly name: string;
}

/** Reads each `--nodes=MIN:MAX:NAME`. The name may hold colons. */
export function parseNodesFlags(values: readonly string[]): NamedGroup[] {
  const groups = new Map<string, NamedGroup>();
  for (const value of values) {
    const fault = (cause: string): InputError => new InputError(`--nodes=${value}: ${cause}`);
    const [minText, rest = ""] = splitOnce(value, ":");
    const [maxText, name] = splitOnce(rest, ":");
    if (!name) throw fault("expected MIN:MAX:NAME");
    const [min, max] = [parseCount(minText), parseCount(maxText)];
    if (min === undefined) throw fault(`the minimum "${minText}" is not a whole number of 0 or more`);
    if (max === undefined) throw fault(`the maximum "${maxText}" is not a whole number of 0 or more`);
    if (min > max) throw fault(`the minimum ${min} is above the maximum ${max}`);
    const earlier = groups.get(name);
    if (earlier && (earlier.min !== min || earlier.max !== max)) {
      throw fault(`${name} is already given as ${earlier.min}:${earlier.max}`);
    }
    groups.set(name, { min, max, name });
  }
  return [...groups.values()];
}

/** The error for a bad `--node-group-auto-discovery` value. */
export const discoveryError = (value: string, cause: string): InputError =>
  new InputError(`--node-group-auto-discovery=${value}: ${cause}`);

export interface DiscoverySyntax {
  /** What the value starts with, such as `asg:tag=` or `mig:`. */
  readonly prefix: string;
  /** Stands between a key and its value; `=` by default. */
  readonly assign?: string;
}

/** Reads `PREFIXk=v,k2` in order. A bare key has an empty value. */
export function parseDiscoveryFlag(value: string, { prefix, assign = "=" }: DiscoverySyntax): [string, string][] {
  const text = value.trim();
  if (!text.toLowerCase().startsWith(prefix.toLowerCase())) throw discoveryError(value, `must start with "${prefix}"`);
  const items = text.slice(prefix.length).split(",");
  return items
    .filter((item) => item.trim() !== "")
    .map((item) => {
      const [key, assigned = ""] = splitOnce(item, assign);
      if (key === "") throw discoveryError(value, `"${item}" has no key`);
      return [key, assigned];
    });
}
