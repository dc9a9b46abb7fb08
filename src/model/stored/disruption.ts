/** The stored form of what scale-down and consolidation remember. */
import * as z from "zod/mini";
import type { Crowding, Removal } from "../memory.ts";
import type { ConsolidationMemory, Move } from "../move.ts";
import type { NodeReason } from "../reasons.ts";
import { maybeFlag, maybeNumber, number, type Stored, text, texts } from "./values.ts";

const removal: Stored<Removal> = z.object({
  group: text,
  cause: z.enum(["empty", "underutilized", "unready", "consolidated"]),
  startedMs: number,
  empty: z.boolean(),
  phase: z.enum(["tainting", "evicting", "drained"]),
});

const move: Stored<Move> = z.object({
  retire: texts,
  buy: z.array(z.object({ group: text, count: number, afterMs: maybeNumber })),
  receivers: texts,
  phase: z.enum(["proposed", "buying", "draining"]),
  sinceMs: number,
  deadlineMs: maybeNumber,
});

const consolidation: Stored<ConsolidationMemory> = z.object({
  move: z.optional(move),
  search: z.optional(z.object({ digest: text, atMs: number, offset: number, expiresMs: maybeNumber })),
  setbacks: z.optional(z.object({ weight: number, lastMs: number, why: text })),
});

// Only snapshots hold these, and their checksum shows an edit.
const crowding: Stored<Crowding> = z.object({
  reason: z.custom<NodeReason>((value) => z.object({ kind: text }).safeParse(value).success),
  atMs: number,
  foreseen: maybeFlag,
});

export const DISRUPTION_STATE = {
  consolidation,
  unneededSinceMs: number,
  wastefulSinceMs: number,
  removals: removal,
  drainFailures: z.object({ message: text, untilMs: number, count: maybeNumber }),
  taintedNodes: z.object({ group: text, leftMs: maybeNumber }),
  evictions: z.array(z.object({ node: text, atMs: number, repeats: number, untilMs: number })),
  crowded: crowding,
};

/** Of a group's state. */
export const GROUP_DISRUPTION_FIELDS = {
  shrankMs: maybeNumber,
  shrinkFailedMs: maybeNumber,
  removalRefused: z.optional(z.object({ message: text, untilMs: number })),
  surplus: z.optional(z.object({ sinceMs: number, untilMs: number })),
};
