/** The stored form of what is remembered about groups and their nodes. */

import * as z from "zod/mini";
import type { LearnedTemplate } from "../prediction.ts";
import type { NodeStartup, PendingWrite, StoredGroupState } from "../stored-state.ts";
import { GROUP_DISRUPTION_FIELDS } from "./disruption.ts";
import { GROUP_SCALE_UP_FIELDS } from "./scale-up.ts";
import {
  labels,
  launchFailure,
  maybeFlag,
  maybeNumber,
  misfit,
  nodeCount,
  nodeTemplate,
  number,
  type Schema,
  text,
  texts,
} from "./values.ts";

const write: Schema<PendingWrite> = z.object({
  kind: z.enum(["grow", "trim", "remove"]),
  to: nodeCount,
  instances: texts,
  state: z.enum(["sent", "unknown", "accepted", "seen"]),
  atMs: number,
  inherited: maybeFlag,
});

const learned: Schema<LearnedTemplate> = z.object({
  template: nodeTemplate,
  zones: z.optional(z.record(text, labels)),
  orphanedMs: maybeNumber,
  evidence: z.optional(
    z.object({
      sources: z.record(text, z.enum(["birth", "old-nodes"])),
      sinceMs: number,
      nodes: number,
      newestMs: number,
      bornMs: maybeNumber,
    }),
  ),
});

const group = z.object({
  write: z.optional(write),
  writeRetries: z.optional(z.object({ count: number, untilMs: number })),
  revertedScaleUps: z.optional(z.object({ count: number, lastMs: number })),
  backoff: z.optional(z.object({ failure: launchFailure, failedMs: number, spanMs: number, untilMs: number })),
  removed: z.optional(z.array(z.object({ id: text, atMs: number }))),
  targetWithoutNodes: maybeNumber,
  missing: z.optional(z.object({ count: number, sinceMs: number })),
  requestedMs: maybeNumber,
  grewMs: maybeNumber,
  definition: z.optional(z.object({ digest: text, size: z.optional(text), changedMs: number })),
  learned: z.optional(learned),
  forgottenTaints: z.optional(texts),
  trials: z.optional(z.object({ count: number, lastMs: number })),
  cleanupRefused: z.optional(z.object({ message: text, untilMs: number })),
  mispredictions: z.optional(z.array(z.object({ shape: text, misfit, atMs: number }))),
  ...GROUP_SCALE_UP_FIELDS,
  ...GROUP_DISRUPTION_FIELDS,
  // A field with no schema would be dropped on load without a word.
} satisfies Record<keyof StoredGroupState, unknown>);

const startup: Schema<NodeStartup> = z.object({
  state: z.enum(["starting", "started", "late"]),
  sinceMs: number,
  keptTaints: z.optional(texts),
});

export const GROUP_STATE = { groups: group, unregisteredSinceMs: number, startups: startup };
