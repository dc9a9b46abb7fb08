/** The stored form of what is remembered about groups and their nodes. */
import * as z from "zod/mini";
import type { Arrival, GroupMemory, PendingWrite } from "../memory.ts";
import { GROUP_DISRUPTION_FIELDS } from "./disruption.ts";
import { GROUP_SCALE_UP_FIELDS } from "./scale-up.ts";
import {
  launchFailure,
  maybeFlag,
  maybeNumber,
  misfit,
  nodeTemplate,
  number,
  type Stored,
  text,
  texts,
} from "./values.ts";

const write: Stored<PendingWrite> = z.object({
  kind: z.enum(["grow", "trim", "remove"]),
  to: number,
  instances: texts,
  state: z.enum(["sent", "unknown", "accepted", "seen"]),
  atMs: number,
  inherited: maybeFlag,
});

const group = z.object({
  write: z.optional(write),
  rebuffs: z.optional(z.object({ count: number, untilMs: number })),
  reversals: z.optional(z.object({ count: number, lastMs: number })),
  backoff: z.optional(z.object({ failure: launchFailure, failedMs: number, spanMs: number, untilMs: number })),
  removed: z.optional(z.array(z.object({ id: text, atMs: number }))),
  nodeless: maybeNumber,
  missing: z.optional(z.object({ count: number, sinceMs: number })),
  requestedMs: maybeNumber,
  grewMs: maybeNumber,
  definition: z.optional(z.object({ digest: text, changedMs: number })),
  learned: z.optional(z.object({ template: nodeTemplate, orphanedMs: maybeNumber })),
  mispredictions: z.optional(z.array(z.object({ shape: text, misfit, atMs: number }))),
  ...GROUP_SCALE_UP_FIELDS,
  ...GROUP_DISRUPTION_FIELDS,
  // A field with no schema would be dropped on load without a word.
} satisfies Record<keyof GroupMemory, unknown>);

const arrival: Stored<Arrival> = z.object({ state: z.enum(["starting", "started", "late"]), sinceMs: number });

export const GROUP_STATE = { groups: group, unregisteredSinceMs: number, arrivals: arrival };
