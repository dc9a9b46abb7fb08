/** The stored form of what scale-up remembers. */
import * as z from "zod/mini";
import type { Creation, GangPurchase, RequestFailure, RequestProgress, Shortage } from "../batch.ts";
import type { GroupMiss } from "../reasons.ts";
import type { SchedulerMismatch } from "../stored-state.ts";
import { maybeFlag, maybeNumber, maybeText, nodeCount, number, type Schema, text, texts } from "./values.ts";

const trial = z.object({ atMs: number, count: number, failed: z.boolean() });

const schedulerMismatch: Schema<SchedulerMismatch> = z.pipe(
  z.object({
    oldestPodUid: text,
    sinceMs: number,
    node: maybeText,
    goneMs: maybeNumber,
    trial: z.optional(trial),
    probedAt: maybeNumber,
  }),
  // The first release recorded a trial only as the number of pods that waited then.
  z.transform(({ probedAt, ...rest }) =>
    probedAt === undefined ? rest : { ...rest, trial: { atMs: rest.sinceMs, count: 1, failed: false } },
  ),
);

// These are only ever put into words.
const miss = z.object({ group: text, obstacle: z.object({ kind: text }) });

const shortage: Schema<Shortage> = z.object({
  pods: number,
  short: number,
  misses: z.optional(z.array(z.custom<GroupMiss>((value) => miss.safeParse(value).success))),
  halted: maybeFlag,
});

const failure: Schema<RequestFailure> = z.discriminatedUnion("why", [
  z.object({ why: z.literal("no-room"), shortage }),
  z.object({ why: z.literal("no-template"), template: text }),
  z.object({ why: z.literal("too-large"), pods: number }),
  z.object({ why: z.literal("expired") }),
]);

const gangPurchase: Schema<GangPurchase> = z.object({ sinceMs: number, groups: texts });

const request: Schema<RequestProgress> = z.object({
  purchase: z.optional(gangPurchase),
  booked: maybeFlag,
  arrived: z.optional(z.array(number)),
  setback: z.optional(z.object({ tries: number, triedMs: number, shortage })),
  failure: z.optional(failure),
});

const creation: Schema<Creation> = z.object({
  shapes: texts,
  deadlineMs: number,
  earlierFailures: number,
  message: maybeText,
});

export const SCALE_UP_STATE = {
  schedulerMismatches: schedulerMismatch,
  requests: request,
  gangPurchases: gangPurchase,
  proactiveBackoffs: z.object({ untilMs: number, failures: number }),
  demand: z.object({ perHour: number, changes: z.array(z.object({ atMs: number, perHour: number })) }),
  creations: creation,
};

/** Of a group's state. */
export const GROUP_SCALE_UP_FIELDS = {
  unused: z.optional(
    z.object({ purchases: number, shapes: texts, firstMs: number, lastMs: number, landedMs: maybeNumber }),
  ),
  idleSinceMs: maybeNumber,
  closedUntilMs: maybeNumber,
  upcomingAssignments: z.optional(
    z.array(z.object({ nodes: nodeCount, name: maybeText, pods: z.array(z.tuple([text, number])) })),
  ),
  opensLast: maybeNumber,
  purchase: z.optional(z.object({ shapes: texts, firstMs: number, lastMs: number })),
};
