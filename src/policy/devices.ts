import * as z from "zod";
import type { DeviceRule } from "../model/policy.ts";
import { parseNanos } from "../model/quantity.ts";
import { Semver } from "../model/semver.ts";
import { pattern, section } from "./fields.ts";

const VERSION = "must be a semantic version, such as 8.0.0";
const QUANTITY = "must be a quantity, such as 80Gi";

const version = section({ version: z.string(VERSION).refine((text) => Semver.parse(text), VERSION) });

const attribute = z.union(
  [z.string().max(64), z.int(), z.boolean(), version],
  "must be text, a whole number, true, false or a version, such as {version: 8.0.0}",
);

const quantity = z
  .union([z.string(), z.number()], QUANTITY)
  .transform((value) => String(value).trim())
  .refine((text) => parseNanos(text) !== undefined, QUANTITY);

export const deviceRule = section({
  group: pattern.describe("An unanchored RE2 pattern on the group's id."),
  driver: z.string().trim().toLowerCase().min(1).max(63).describe("The driver's name, such as gpu.nvidia.com."),
  count: z.int().min(1).max(1024).describe("How many such devices one node has."),
  attributes: z.record(z.string(), attribute).nullish().describe("The attributes of each device."),
  capacity: z.record(z.string(), quantity).nullish().describe("The capacity of each device, such as memory: 80Gi."),
  allowMultipleAllocations: z.boolean().optional().describe("Whether requests get shares of that capacity."),
}).transform(
  ({ group, driver, count, attributes, capacity, ...sharing }): DeviceRule => ({
    group,
    kind: { driver, count, attributes: attributes ?? {}, capacity: capacity ?? {}, ...sharing },
  }),
);
