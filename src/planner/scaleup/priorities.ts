import { parseAllDocuments } from "yaml";
import { messageOf } from "../../model/errors.ts";
import { labelOf } from "../../model/labels.ts";
import { compilePattern, type Pattern } from "../../model/pattern.ts";
import { type ConfigMap, PRIORITY_CONFIG_MAP } from "../../model/workloads.ts";
import type { PlanContext } from "../context.ts";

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

function tiersOf(configMap: ConfigMap | undefined): Tiers | string {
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

/** Each group's priority. Those that match no pattern come last; without a valid ConfigMap all are equal. */
export function priorityReader(context: PlanContext): (groupId: string) => number {
  if (!context.settings.scaleUp.expanders.includes("priority")) return () => 0;
  const warn = (reason: string, message: string): void =>
    void context.notices.push({ kind: "warning", reason, message, about: "priority-config" });

  const tiers = tiersOf(context.cluster.get("configmaps", PRIORITY_CONFIG_MAP));
  if (typeof tiers === "string") {
    warn(
      "PriorityConfigMapInvalid",
      `ConfigMap ${PRIORITY_CONFIG_MAP} is not used, so all groups rank alike: ${tiers}`,
    );
    return () => 0;
  }
  const priorities = new Map<string, number>();
  const unmatched: string[] = [];
  for (const { id } of context.snapshot.groups) {
    const tier = tiers.find(({ patterns }) => patterns.some((matches) => matches(id)));
    if (tier) priorities.set(id, tier.priority);
    else unmatched.push(id);
  }
  if (unmatched.length > 0) {
    const reason = priorities.size > 0 ? "PriorityConfigMapNotMatchedGroup" : "PriorityConfigMapNoGroupMatched";
    warn(
      reason,
      `No pattern of ConfigMap ${PRIORITY_CONFIG_MAP} matches ${unmatched.join(", ")}, which will grow last`,
    );
  }
  return (id) => priorities.get(id) ?? Number.MIN_SAFE_INTEGER;
}
