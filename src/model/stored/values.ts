/** The stored form of values that several parts of the state hold. */
import * as z from "zod/mini";
import type { LaunchFailure, NodeTemplate } from "../group.ts";
import type { Misfit } from "../misfit.ts";
import type { Taint } from "../taints.ts";

/** Reads the stored form as the type that the code uses. The compiler holds the two together. */
export type Schema<Value> = z.ZodMiniType<Value>;

/** A snapshot can hold Infinity, which `z.number` refuses. */
export const number = z.custom<number>((value) => typeof value === "number", "expected a number");
/** The planner makes room for each node that is on its way, so a count that no cluster has would exhaust its memory. */
export const nodeCount = z.number().check(z.lte(100_000));
export const text = z.string();
export const texts = z.array(text);
export const maybeNumber = z.optional(number);
export const maybeText = z.optional(text);
export const maybeFlag = z.optional(z.boolean());

export const labels = z.record(text, text);
const amounts = z.record(text, number);

export const taint: Schema<Taint> = z.object({
  key: text,
  value: text,
  effect: z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute"]),
});

export const launchFailure: Schema<LaunchFailure> = z.object({
  kind: z.enum(["capacity", "quota", "other"]),
  code: text,
  message: text,
});

const attribute = z.union([text, number, z.boolean(), z.object({ version: text })]);

const requestPolicy = z.object({
  default: maybeText,
  validValues: z.optional(texts),
  min: maybeText,
  max: maybeText,
  step: maybeText,
});

const devices = z.object({
  driver: text,
  count: number,
  attributes: z.record(text, attribute),
  capacity: z.optional(labels),
  varying: z.optional(z.record(text, z.array(attribute))),
  allowMultipleAllocations: maybeFlag,
  requestPolicies: z.optional(z.record(text, requestPolicy)),
  partitions: z.optional(z.object({ amounts: z.array(labels), uses: z.array(amounts) })),
  counterSets: z.optional(z.record(text, labels)),
  unmodelled: maybeText,
});

export const nodeTemplate: Schema<NodeTemplate> = z.object({
  labels,
  varyingLabels: z.optional(texts),
  taints: z.array(taint),
  capacity: amounts,
  allocatable: amounts,
  staticRequests: z.optional(amounts),
  daemonRequests: z.optional(amounts),
  attachLimits: z.optional(amounts),
  csiDrivers: z.optional(texts),
  declaredFeatures: z.optional(texts),
  devices: z.optional(z.array(devices)),
});

export const misfit: Schema<Misfit> = z.discriminatedUnion("rule", [
  z.object({ rule: z.literal("cordoned") }),
  z.object({ rule: z.literal("taint"), taint }),
  z.object({ rule: z.literal("node-selector"), key: text, wanted: text, found: maybeText, profile: maybeText }),
  z.object({ rule: z.literal("node-feature"), feature: text }),
  z.object({ rule: z.literal("csi-driver"), driver: text }),
  z.object({ rule: z.literal("host-port"), port: z.object({ ip: text, protocol: text, port: number }) }),
  z.object({ rule: z.literal("resource"), resource: text, needed: number, free: number }),
  z.object({ rule: z.literal("pod-affinity"), topologyKey: text }),
  z.object({ rule: z.literal("pod-anti-affinity"), topologyKey: text, theirs: z.boolean() }),
  z.object({ rule: z.literal("spread"), topologyKey: text, why: z.enum(["skew", "no-label"]), profile: maybeText }),
  z.object({
    rule: z.literal("volume"),
    claim: text,
    why: z.enum(["missing", "unread", "unbound", "in-use", "elsewhere", "no-provisioner", "no-capacity"]),
  }),
  z.object({ rule: z.literal("attach-limit"), driver: text, limit: number }),
  z.object({ rule: z.literal("disk-conflict"), disk: text }),
  z.object({ rule: z.literal("devices"), claim: text, detail: text, barren: maybeFlag, unread: maybeFlag }),
]);
