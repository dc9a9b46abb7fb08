import { isInProgress } from "../command.ts";
import { InputError, messageOf } from "../errors.ts";
import { afterGap, EMPTY_STORED_STATE, type StoredGroupState, type StoredState } from "../stored-state.ts";
import { DISRUPTION_STATE } from "./disruption.ts";
import { withFirstCommands } from "./first-commands.ts";
import { GROUP_STATE } from "./groups.ts";
import { fromStoredNames, STORED_MAP_NAMES, toStoredNames } from "./names.ts";
import { SCALE_UP_STATE } from "./scale-up.ts";
import type { Schema } from "./values.ts";

/** The key of the status ConfigMap that holds the stored state. */
export const STATE_KEY = "bellows-memory";

const VERSION = 1;
const MOST_NAMED = 5;

type Field = keyof StoredState;
const FIELDS = Object.keys(EMPTY_STORED_STATE) as Field[];

const SCHEMAS: {
  readonly [F in Field]: StoredState[F] extends ReadonlyMap<string, infer Entry> ? Schema<Entry> : never;
} = {
  ...GROUP_STATE,
  ...SCALE_UP_STATE,
  ...DISRUPTION_STATE,
};

const storedKeyOf = (field: Field): string => STORED_MAP_NAMES[field] ?? field;

/** The stored state as JSON holds it: each map is a list of entries. */
export type StateEntries = Partial<Record<string, [string, unknown][]>>;

export function stateToEntries(stored: StoredState): StateEntries {
  const filled = FIELDS.filter((field) => stored[field].size > 0);
  const entriesOf = (field: Field): [string, unknown][] =>
    Array.from<[string, unknown], [string, unknown]>(stored[field], ([key, value]) => [
      key,
      toStoredNames(field, value),
    ]);
  return Object.fromEntries(filled.map((field) => [storedKeyOf(field), entriesOf(field)]));
}

/** `dropped` names each part that was of the wrong form. */
export interface ReadState {
  readonly stored: StoredState;
  readonly dropped: readonly string[];
}

/** An entry loses only its bad fields, if it can do without them. */
function readEntry(schema: Schema<unknown>, value: unknown, drop: (place: string) => void): unknown {
  const read = schema.safeParse(value);
  if (read.success) return read.data;
  const { issues } = read.error;
  for (const { path } of issues) drop(path.map((step) => `.${String(step)}`).join(""));
  if (typeof value !== "object" || value === null) return undefined;
  const sound = Object.entries(value).filter(([key]) => issues.every(({ path }) => path.length > 0 && path[0] !== key));
  return issues.some(({ path }) => path.length === 0) ? undefined : schema.safeParse(Object.fromEntries(sound)).data;
}

/** A field that an older release did not write is empty. */
export function stateFromEntries(json: Readonly<Record<string, unknown>>): ReadState {
  const dropped: string[] = [];
  const readField = (field: Field): Map<string, unknown> => {
    const entries = json[storedKeyOf(field)] ?? [];
    const kept = new Map<string, unknown>();
    for (const entry of Array.isArray(entries) ? (entries as unknown[]) : [entries]) {
      const [key, value] = Array.isArray(entry) ? (entry as unknown[]) : [];
      if (typeof key !== "string") {
        dropped.push(storedKeyOf(field));
        continue;
      }
      const read = readEntry(SCHEMAS[field], fromStoredNames(field, value), (place) =>
        dropped.push(`${storedKeyOf(field)}[${key}]${place}`),
      );
      if (read !== undefined) kept.set(key, read);
    }
    return kept;
  };
  const stored = Object.fromEntries(FIELDS.map((field) => [field, readField(field)])) as unknown as StoredState;
  return { stored: withFirstCommands(stored, json), dropped: [...new Set(dropped)] };
}

/** A warning for an operator. `place` is where it is kept. */
export const describeDropped = (dropped: readonly string[], place: string): string =>
  `Key ${STATE_KEY} of ${place} has parts of the wrong form, which are left out: ${dropped.slice(0, MOST_NAMED).join(", ")}${dropped.length > MOST_NAMED ? ` and ${dropped.length - MOST_NAMED} more` : ""}.`;

export function encodeState(stored: StoredState, nowMs: number): string {
  return JSON.stringify({ version: VERSION, savedMs: nowMs, memory: stateToEntries(stored) });
}

/** The state as it was saved. Throws when none of it can be read. */
export function decodeState(text: string): ReadState & { readonly savedMs: number } {
  try {
    const { version, savedMs, memory } = JSON.parse(text) as Record<string, unknown>;
    if (version !== VERSION) throw new Error(`its version is ${String(version)}, and this release reads ${VERSION}`);
    if (typeof memory !== "object" || memory === null) throw new Error("it holds no memory");
    // With no time of saving, it is taken to be too old for its timers to count.
    return { ...stateFromEntries({ ...memory }), savedMs: typeof savedMs === "number" ? savedMs : 0 };
  } catch (error) {
    throw new InputError(`key ${STATE_KEY} of the status ConfigMap cannot be read: ${messageOf(error)}`);
  }
}

/** What a new leader may rely on: the drains of the last one have stopped, and its calls have no known outcome. */
export function inheritState(text: string, nowMs: number): ReadState {
  const { stored, dropped, savedMs } = decodeState(text);
  const inherit = (group: StoredGroupState): StoredGroupState =>
    group.write?.state === "sent"
      ? { ...group, write: { ...group.write, state: "unknown", atMs: nowMs, inherited: true } }
      : group;
  const groups = new Map([...stored.groups].map(([id, group]) => [id, inherit(group)]));
  // A command that bought nothing is undone and proposed again, with its timers run. One that did is carried on.
  const commands = new Map(
    [...stored.commands]
      .filter(([, command]) => command.replacements.length > 0 && isInProgress(command))
      .map(([id, command]) => [id, { ...command, pending: command.nodes }]),
  );
  return {
    stored: afterGap({ ...stored, groups, commands, removals: new Map() }, nowMs - savedMs),
    dropped,
  };
}
