import { InputError, messageOf } from "./errors.ts";
import { afterGap, EMPTY_MEMORY, type GroupMemory, type Memory } from "./memory.ts";

/** The key of the status ConfigMap that holds the memory. */
export const MEMORY_KEY = "bellows-memory";

const VERSION = 1;

type Field = keyof Memory;
const FIELDS = Object.keys(EMPTY_MEMORY) as Field[];

/** Memory as JSON holds it: each map is a list of entries. */
export type MemoryEntries = Partial<Record<Field, [string, unknown][]>>;

export function memoryToEntries(memory: Memory): MemoryEntries {
  const filled = FIELDS.filter((field) => memory[field].size > 0);
  return Object.fromEntries(filled.map((field) => [field, [...memory[field]]]));
}

/** A field that an older release did not write is empty. */
export function memoryFromEntries(entries: MemoryEntries): Memory {
  const hollow = FIELDS.find((field) => entries[field]?.some(([, value]) => value == null));
  if (hollow) throw new Error(`${hollow} has an entry with no value`);
  return Object.fromEntries(FIELDS.map((field) => [field, new Map(entries[field] ?? [])])) as unknown as Memory;
}

export function encodeMemory(memory: Memory, nowMs: number): string {
  return JSON.stringify({ version: VERSION, savedMs: nowMs, memory: memoryToEntries(memory) });
}

/** The memory exactly as it was saved. */
export function decodeMemory(text: string): { readonly memory: Memory; readonly savedMs: number } {
  try {
    const { version, savedMs, memory } = JSON.parse(text) as {
      version: unknown;
      savedMs: number;
      memory: MemoryEntries;
    };
    if (version !== VERSION) throw new Error(`its version is ${String(version)}, and this release reads ${VERSION}`);
    return { memory: memoryFromEntries(memory), savedMs };
  } catch (error) {
    throw new InputError(`key ${MEMORY_KEY} of the status ConfigMap cannot be read: ${messageOf(error)}`);
  }
}

/** What a new leader may rely on: the drains of the last one have stopped, and its calls have no known outcome. */
export function inheritMemory(text: string, nowMs: number): Memory {
  const { memory, savedMs } = decodeMemory(text);
  const inherit = (group: GroupMemory): GroupMemory =>
    group.write?.state === "sent"
      ? { ...group, write: { ...group.write, state: "unknown", atMs: nowMs, inherited: true } }
      : group;
  const groups = new Map([...memory.groups].map(([id, group]) => [id, inherit(group)]));
  return afterGap({ ...memory, groups, removals: new Map() }, nowMs - savedMs);
}
