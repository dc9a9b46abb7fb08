import { isInProgress } from "./command.ts";
import { InputError, messageOf } from "./errors.ts";
import { afterGap, EMPTY_MEMORY, type GroupMemory, type Memory } from "./memory.ts";
import { DISRUPTION_KEYS, DISRUPTION_STATE } from "./stored/disruption.ts";
import { withFirstCommands } from "./stored/first-commands.ts";
import { GROUP_STATE } from "./stored/groups.ts";
import { SCALE_UP_STATE } from "./stored/scale-up.ts";
import type { Stored } from "./stored/values.ts";

/** The key of the status ConfigMap that holds the memory. */
export const MEMORY_KEY = "bellows-memory";

const VERSION = 1;
const MOST_NAMED = 5;

type Field = keyof Memory;
const FIELDS = Object.keys(EMPTY_MEMORY) as Field[];

const SCHEMAS: { readonly [F in Field]: Memory[F] extends ReadonlyMap<string, infer Entry> ? Stored<Entry> : never } = {
  ...GROUP_STATE,
  ...SCALE_UP_STATE,
  ...DISRUPTION_STATE,
};

const STORED_KEYS: Partial<Record<Field, string>> = DISRUPTION_KEYS;
const storedKeyOf = (field: Field): string => STORED_KEYS[field] ?? field;

/** Memory as JSON holds it: each map is a list of entries. */
export type MemoryEntries = Partial<Record<string, [string, unknown][]>>;

export function memoryToEntries(memory: Memory): MemoryEntries {
  const filled = FIELDS.filter((field) => memory[field].size > 0);
  return Object.fromEntries(filled.map((field) => [storedKeyOf(field), [...memory[field]]]));
}

/** `dropped` names each part that was of the wrong form. */
export interface ReadMemory {
  readonly memory: Memory;
  readonly dropped: readonly string[];
}

/** An entry loses only its bad fields, if it can do without them. */
function readEntry(schema: Stored<unknown>, value: unknown, drop: (place: string) => void): unknown {
  const read = schema.safeParse(value);
  if (read.success) return read.data;
  const { issues } = read.error;
  for (const { path } of issues) drop(path.map((step) => `.${String(step)}`).join(""));
  if (typeof value !== "object" || value === null) return undefined;
  const sound = Object.entries(value).filter(([key]) => issues.every(({ path }) => path.length > 0 && path[0] !== key));
  return issues.some(({ path }) => path.length === 0) ? undefined : schema.safeParse(Object.fromEntries(sound)).data;
}

/** A field that an older release did not write is empty. */
export function memoryFromEntries(stored: Readonly<Record<string, unknown>>): ReadMemory {
  const dropped: string[] = [];
  const readField = (field: Field): Map<string, unknown> => {
    const entries = stored[storedKeyOf(field)] ?? [];
    const kept = new Map<string, unknown>();
    for (const entry of Array.isArray(entries) ? (entries as unknown[]) : [entries]) {
      const [key, value] = Array.isArray(entry) ? (entry as unknown[]) : [];
      if (typeof key !== "string") {
        dropped.push(storedKeyOf(field));
        continue;
      }
      const read = readEntry(SCHEMAS[field], value, (place) => dropped.push(`${storedKeyOf(field)}[${key}]${place}`));
      if (read !== undefined) kept.set(key, read);
    }
    return kept;
  };
  const memory = Object.fromEntries(FIELDS.map((field) => [field, readField(field)])) as unknown as Memory;
  return { memory: withFirstCommands(memory, stored), dropped: [...new Set(dropped)] };
}

/** A warning for an operator. `place` is where the memory is kept. */
export const describeDropped = (dropped: readonly string[], place: string): string =>
  `Key ${MEMORY_KEY} of ${place} has parts of the wrong form, which are left out: ${dropped.slice(0, MOST_NAMED).join(", ")}${dropped.length > MOST_NAMED ? ` and ${dropped.length - MOST_NAMED} more` : ""}.`;

export function encodeMemory(memory: Memory, nowMs: number): string {
  return JSON.stringify({ version: VERSION, savedMs: nowMs, memory: memoryToEntries(memory) });
}

/** The memory as it was saved. Throws when none of it can be read. */
export function decodeMemory(text: string): ReadMemory & { readonly savedMs: number } {
  try {
    const { version, savedMs, memory } = JSON.parse(text) as Record<string, unknown>;
    if (version !== VERSION) throw new Error(`its version is ${String(version)}, and this release reads ${VERSION}`);
    if (typeof memory !== "object" || memory === null) throw new Error("it holds no memory");
    // With no time of saving, it is taken to be too old for its timers to count.
    return { ...memoryFromEntries({ ...memory }), savedMs: typeof savedMs === "number" ? savedMs : 0 };
  } catch (error) {
    throw new InputError(`key ${MEMORY_KEY} of the status ConfigMap cannot be read: ${messageOf(error)}`);
  }
}

/** What a new leader may rely on: the drains of the last one have stopped, and its calls have no known outcome. */
export function inheritMemory(text: string, nowMs: number): ReadMemory {
  const { memory, dropped, savedMs } = decodeMemory(text);
  const inherit = (group: GroupMemory): GroupMemory =>
    group.write?.state === "sent"
      ? { ...group, write: { ...group.write, state: "unknown", atMs: nowMs, inherited: true } }
      : group;
  const groups = new Map([...memory.groups].map(([id, group]) => [id, inherit(group)]));
  // A command that bought nothing is undone and proposed again, with its timers run. One that did is carried on.
  const commands = new Map(
    [...memory.commands]
      .filter(([, command]) => command.replacements.length > 0 && isInProgress(command))
      .map(([id, command]) => [id, { ...command, pending: command.nodes }]),
  );
  return { memory: afterGap({ ...memory, groups, commands, removals: new Map() }, nowMs - savedMs), dropped };
}
