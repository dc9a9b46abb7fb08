/** Reads the priority expander's ConfigMap. */
import { parseAllDocuments } from "yaml";
import { messageOf } from "./errors.ts";
import { labelOf } from "./labels.ts";
import { compilePattern, type Pattern } from "./pattern.ts";
import type { ConfigMap } from "./workloads.ts";

type Tiers = readonly { readonly priority: number; readonly patterns: readonly Pattern[] }[];

const parsed = new WeakMap<ConfigMap, Tiers | string>();

const NUMBER = /^(?:0x[\da-f]+|0o[0-7]+|0b[01]+|(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)$/i;

/** A key as Cluster Autoscaler's YAML library reads it: `1_000`, `0x10`, `010` in octal, and `1.5` as 1. */
function priorityOf(key: unknown): number {
  const text = String(key);
  const digits = text.replace(/^[+-]/, "").replaceAll("_", "");
  if (text.startsWith("_") || !NUMBER.test(digits)) throw new Error(`priority "${text}" is not an integer`);
  const size = Math.trunc(Number(digits.replace(/^0(?=[0-7]+$)/, "0o")));
  return text.startsWith("-") ? -size : size;
}

/** As in Cluster Autoscaler, only the first document counts, and of two equal priorities the later. */
function parseTiers(text: string | undefined): Tiers {
  if (text === undefined) throw new Error("it has no key `priorities`");
  // With the failsafe schema a pattern such as `1.10` or `yes` stays the text that was written.
  const [document] = parseAllDocuments(text, {
    schema: "failsafe",
    customTags: ["null"],
    merge: true,
    uniqueKeys: false,
  });
  if (document?.errors[0]) throw document.errors[0];
  const lists: unknown = document?.toJS({ mapAsMap: true });
  if (!(lists instanceof Map)) throw new Error("`priorities` must map integers to lists of patterns");
  const tiers = new Map<number, Pattern[]>();
  for (const [key, list] of lists as Map<unknown, unknown>) {
    const priority = priorityOf(key);
    const sources: unknown = list || [];
    if (!Array.isArray(sources) || sources.some((source) => typeof (source ?? "") !== "string")) {
      throw new Error(`priority ${priority} must have a list of patterns`);
    }
    tiers.set(
      priority,
      sources.map((source: string | null) => compilePattern(source ?? "")),
    );
  }
  return Array.from(tiers, ([priority, patterns]) => ({ priority, patterns })).sort((a, b) => b.priority - a.priority);
}

/** Highest priority first, or why the ConfigMap cannot be used. */
export function tiersOf(configMap: ConfigMap | undefined): Tiers | string {
  if (!configMap) return "it does not exist";
  if (!parsed.has(configMap)) {
    try {
      parsed.set(configMap, parseTiers(labelOf(configMap.data, "priorities")));
    } catch (error) {
      parsed.set(configMap, messageOf(error));
    }
  }
  return parsed.get(configMap) ?? [];
}
