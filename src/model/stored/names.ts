/** Names in the stored form never change. Where the code uses another, it is listed here as `code: "stored"`. */
import { isRecord } from "../json.ts";
import type { StoredState } from "../stored-state.ts";
import { DISRUPTION_KEYS } from "./disruption.ts";

type Field = keyof StoredState;
type Names = Readonly<Record<string, string>>;

export const STORED_MAP_NAMES: Partial<Record<Field, string>> = {
  schedulerMismatches: "disputes",
  startups: "arrivals",
  ...DISRUPTION_KEYS,
};

/** Of the entries of each map. */
const STORED_FIELD_NAMES: Partial<Record<Field, Names>> = {
  groups: {
    writeRetries: "rebuffs",
    revertedScaleUps: "reversals",
    targetWithoutNodes: "nodeless",
    upcomingAssignments: "fills",
    abandonedScaleUp: "surplus",
  },
  schedulerMismatches: { oldestPodUid: "witness" },
};

function renamed(entry: unknown, pairs: readonly (readonly [from: string, to: string])[]): unknown {
  if (pairs.length === 0 || !isRecord(entry)) return entry;
  const names = new Map(pairs);
  return Object.fromEntries(Object.entries(entry).map(([name, value]) => [names.get(name) ?? name, value]));
}

const pairsOf = (field: Field): [string, string][] => Object.entries(STORED_FIELD_NAMES[field] ?? {});

export const toStoredNames = (field: Field, entry: unknown): unknown => renamed(entry, pairsOf(field));

export const fromStoredNames = (field: Field, entry: unknown): unknown =>
  renamed(
    entry,
    pairsOf(field).map(([code, json]) => [json, code]),
  );
