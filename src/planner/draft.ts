import type { Cluster } from "../model/cluster.ts";
import type { GroupMemory, Memory } from "../model/memory.ts";
import type { Action, Notice, Snapshot } from "../model/plan.ts";
import type { Settings } from "../model/settings.ts";

export type Mutable<Value> = { -readonly [Key in keyof Value]: Value[Key] };

type Maps<Value> = {
  [Key in keyof Value]: Value[Key] extends ReadonlyMap<string, infer Entry> ? Map<string, Entry> : never;
};

export type MemoryDraft = Maps<Memory>;

/** A copy that may be changed freely, down to the fields of each group. */
export function copyMemory(memory: Memory): MemoryDraft {
  const fields = Object.entries(memory) as [string, ReadonlyMap<string, unknown>][];
  const copy = Object.fromEntries(fields.map(([field, map]) => [field, new Map(map)])) as MemoryDraft;
  for (const [id, group] of copy.groups) copy.groups.set(id, { ...group });
  return copy;
}

export function groupMemoryOf(memory: MemoryDraft, id: string): Mutable<GroupMemory> {
  const group = memory.groups.get(id) ?? {};
  memory.groups.set(id, group);
  return group;
}

export function retain<Value>(map: Map<string, Value>, keep: (key: string, value: Value) => boolean): void {
  for (const [key, value] of map) if (!keep(key, value)) map.delete(key);
}

/** A plan while it is being made: its inputs, and what the rules have decided so far. */
export class Draft {
  readonly snapshot: Snapshot;
  readonly cluster: Cluster;
  readonly settings: Settings;
  readonly nowMs: number;
  readonly memory: MemoryDraft;
  readonly actions: Action[] = [];
  readonly notices: Notice[] = [];
  wakeAtMs = Infinity;

  constructor(snapshot: Snapshot, memory: Memory, settings: Settings, nowMs: number) {
    this.snapshot = snapshot;
    this.cluster = snapshot.cluster;
    this.settings = settings;
    this.nowMs = nowMs;
    this.memory = copyMemory(memory);
  }

  /** Whether a moment is still to come. If so, the loop wakes for it. */
  isBefore(momentMs: number): boolean {
    if (this.nowMs >= momentMs) return false;
    this.wakeAtMs = Math.min(this.wakeAtMs, momentMs);
    return true;
  }

  warn(reason: string, message: string, subject?: string): void {
    this.notices.push({ kind: "warning", reason, message, ...(subject !== undefined && { subject }) });
  }
}
