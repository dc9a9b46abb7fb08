/** The stored form of what scale-down and consolidation remember. */

import * as z from "zod/mini";
import { type Command, type ConsolidationState, DRAIN_WAITS } from "../command.ts";
import { LIFECYCLE_CAUSES } from "../lifecycle.ts";
import { CAUSES_OF_REMOVAL, type NodeReason } from "../reasons.ts";
import type { Refusal, Removal } from "../stored-state.ts";
import { maybeFlag, maybeNumber, maybeText, number, type Schema, text, texts } from "./values.ts";

const cause = z.enum(CAUSES_OF_REMOVAL);

const removal: Schema<Removal> = z.object({
  group: text,
  cause,
  startedMs: number,
  empty: z.boolean(),
  phase: z.enum(["tainting", "evicting", "drained"]),
  waitsFor: z.optional(z.enum(DRAIN_WAITS)),
});

const command: Schema<Command> = z.object({
  method: text,
  cause,
  nodes: texts,
  pending: texts,
  replacements: z.array(z.object({ group: text, afterMs: number, node: maybeText })),
  destinations: texts,
  policy: z.object({
    force: maybeFlag,
    atomic: maybeFlag,
    exclusive: maybeFlag,
    withoutRoom: maybeFlag,
    keepsServing: maybeFlag,
    forceAfterMs: maybeNumber,
  }),
  phase: z.enum(["launching", "tainting", "draining", "deleting"]),
  sinceMs: number,
  deadlineMs: number,
  aborted: maybeFlag,
});

const consolidation: Schema<ConsolidationState> = z.object({
  proposal: z.optional(z.object({ nodes: texts, groups: texts, destinations: texts })),
  search: z.optional(z.object({ digest: text, atMs: number, offset: number, expiresMs: maybeNumber })),
  evicted: z.optional(z.object({ pods: number, atMs: number })),
  setbacks: z.optional(z.object({ weight: number, lastMs: number, why: text })),
});

// Only snapshots hold these, and their checksum shows an edit.
const refusal: Schema<Refusal> = z.object({
  reason: z.custom<NodeReason>((value) => z.object({ kind: text }).safeParse(value).success),
  atMs: number,
});

export const DISRUPTION_STATE = {
  commands: command,
  consolidation,
  unneededSinceMs: number,
  consolidatableSinceMs: number,
  faultySinceMs: number,
  dueNodes: z.object({ cause: z.enum(LIFECYCLE_CAUSES), sinceMs: number, mayGo: z.boolean(), aborts: maybeNumber }),
  removals: removal,
  drainFailures: z.object({ message: text, untilMs: number, count: maybeNumber, calledOff: maybeFlag }),
  claimedReplacements: number,
  taintedNodes: z.object({ group: text, leftMs: maybeNumber }),
  evictions: z.array(z.object({ node: text, atMs: number, repeats: number, untilMs: number })),
  refusals: refusal,
};

/** The fields that are stored under another name. */
export const DISRUPTION_KEYS = { consolidatableSinceMs: "wastefulSinceMs", refusals: "crowded" };

/** Of a group's state. */
export const GROUP_DISRUPTION_FIELDS = {
  reclaimed: z.optional(z.array(z.object({ node: text, atMs: number }))),
  shrankMs: maybeNumber,
  shrinkFailedMs: maybeNumber,
  removalRefused: z.optional(z.object({ message: text, untilMs: number })),
  abandonedScaleUp: z.optional(z.object({ sinceMs: number, untilMs: number })),
};
