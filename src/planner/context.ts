import type { Cluster } from "../model/cluster.ts";
import type { Action, Notice, Snapshot } from "../model/plan.ts";
import type { Settings } from "../model/settings.ts";
import type { StoredGroupState, StoredState } from "../model/stored-state.ts";
import { getOrCreate } from "../scheduling/memo.ts";

export type Mutable<Value> = { -readonly [Key in keyof Value]: Value[Key] };

export type MutableStoredState = {
  [Key in keyof StoredState]: StoredState[Key] extends ReadonlyMap<string, infer Entry> ? Map<string, Entry> : never;
};

/** A copy that may be changed freely, down to the fields of each group. */
export function copyStoredState(stored: StoredState): MutableStoredState {
  const fields = Object.entries(stored) as [string, ReadonlyMap<string, unknown>][];
  const copy = Object.fromEntries(fields.map(([field, map]) => [field, new Map(map)])) as MutableStoredState;
  for (const [id, group] of copy.groups) copy.groups.set(id, { ...group });
  return copy;
}

export const storedGroupOf = (stored: MutableStoredState, id: string): Mutable<StoredGroupState> =>
  getOrCreate(stored.groups, id, () => ({}));

export function retain<Value>(map: Map<string, Value>, keep: (key: string, value: Value) => boolean): void {
  for (const [key, value] of map) if (!keep(key, value)) map.delete(key);
}

/** What a pass, and the handling of an outcome between passes, both work with. */
export interface StoredContext {
  readonly cluster: Cluster;
  readonly settings: Settings;
  readonly nowMs: number;
  /** A copy, which becomes the next pass's. */
  readonly stored: MutableStoredState;
}

/** The inputs of one pass, and what its rules have decided so far. Later stages extend it. */
export interface PlanContext extends StoredContext {
  readonly snapshot: Snapshot;
  readonly actions: Action[];
  readonly notices: Notice[];
  /** Asks for a pass at this moment, if it is still to come. Without one, an idle plan is kept for a minute. */
  readonly requeueAt: (momentMs: number) => void;
  readonly wakeAtMs: () => number;
  /** A standing fault. `subject` tells it from others where the message varies. */
  readonly warn: (reason: string, message: string, subject?: string) => void;
}

export function planContext(snapshot: Snapshot, stored: StoredState, settings: Settings, nowMs: number): PlanContext {
  const notices: Notice[] = [];
  let wakeAtMs = Infinity;
  return {
    snapshot,
    cluster: snapshot.cluster,
    settings,
    nowMs,
    stored: copyStoredState(stored),
    actions: [],
    notices,
    requeueAt: (momentMs) => {
      if (momentMs > nowMs) wakeAtMs = Math.min(wakeAtMs, momentMs);
    },
    wakeAtMs: () => wakeAtMs,
    warn: (reason, message, subject) => notices.push({ kind: "warning", reason, message, ...(subject && { subject }) }),
  };
}
