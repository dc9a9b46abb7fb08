import { type Labels, labelOf } from "../../model/labels.ts";
import { type Bounds, discoveryError, parseDiscoveryFlag } from "../shared/flags.ts";
import { parseCount, splitList, splitOnce } from "../shared/syntax.ts";
import { type PoolSummary, parseOcid, type Scope } from "./pool.ts";

const KEYS = ["clusterId", "compartmentId", "nodepoolTags", "instancepoolTags", "min", "max"] as const;
type Key = (typeof KEYS)[number];

export interface Discovery extends Bounds {
  readonly scope: Scope;
  readonly tags: readonly (readonly [key: string, value: string])[];
}

/** Reads `clusterId:X,compartmentId:Y,nodepoolTags:k=v&k2=v2,min:1,max:5`, or the same for instance pools. */
export function parseDiscovery(flag: string): Discovery {
  function fail(cause: string): never {
    throw discoveryError(flag, cause);
  }
  const values = new Map<Key, string>();
  for (const [name, value] of parseDiscoveryFlag(flag, { prefix: "", assign: ":" })) {
    const key = KEYS.find((each) => each.toLowerCase() === name.toLowerCase());
    if (!key) fail(`"${name}" is not one of ${KEYS.join(", ")}`);
    if (values.has(key)) fail(`${key} is given twice`);
    values.set(key, value);
  }
  const text = (key: Key): string => values.get(key) || fail(`${key} is missing`);
  const count = (key: Key): number => parseCount(text(key)) ?? fail(`${key} is not a whole number of 0 or more`);
  const ocid = (key: Key): string => (parseOcid(text(key)) ? text(key) : fail(`${key} is not an OCID`));

  if (values.has("nodepoolTags") === values.has("instancepoolTags"))
    fail("give either nodepoolTags or instancepoolTags");
  const kind = values.has("nodepoolTags") ? "nodepool" : "instancepool";
  const tags = splitList(text(`${kind}Tags`), "&").map((item) => {
    const [key, value] = splitOnce(item, "=");
    return key !== "" && value !== undefined ? ([key, value] as const) : fail(`the tag "${item}" is not KEY=VALUE`);
  });
  if (tags.length === 0) fail(`${kind}Tags names no tag`);
  const [min, max] = [count("min"), count("max")];
  if (min > max) fail(`min ${min} is above max ${max}`);
  const clusterId = kind === "nodepool" ? ocid("clusterId") : undefined;
  return { scope: { kind, compartmentId: ocid("compartmentId"), clusterId }, tags, min, max };
}

/** A key with exactly one dot names a defined tag and its namespace. */
export function discovers({ tags }: Discovery, pool: PoolSummary): boolean {
  return tags.every(([key, wanted]) => {
    const [namespace = "", name, ...rest] = key.split(".");
    const value =
      name !== undefined && rest.length === 0 ? pool.definedTags[namespace]?.[name] : pool.freeformTags[key];
    return ["string", "number", "boolean"].includes(typeof value) && String(value).trim() === wanted;
  });
}

/** The bounds of a discovered pool, or why it has none. Falling back on the flag's could undercut a minimum. */
export function boundsOf(discovery: Discovery, tags: Labels): Bounds | string {
  const bounds = { min: discovery.min, max: discovery.max };
  for (const bound of ["min", "max"] as const) {
    const text = labelOf(tags, `${bound}Size`);
    if (text === undefined) continue;
    const count = parseCount(text);
    if (count === undefined) return `tag ${bound}Size: ${JSON.stringify(text)} is not a whole number of 0 or more`;
    bounds[bound] = count;
  }
  if (bounds.min <= bounds.max) return bounds;
  return `tags minSize and maxSize: the minimum ${bounds.min} is above the maximum ${bounds.max}`;
}
