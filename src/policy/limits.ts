import * as z from "zod";
import { count, pattern, section, timeWindows } from "./fields.ts";

const name = z.string().min(1).max(63).describe("What explanations and metrics call it.");

export const spendingCap = section({
  name,
  perHour: z.number().min(0).describe("The most that the nodes may cost in an hour, in the currency of the prices."),
  group: pattern
    .optional()
    .describe("An unanchored RE2 pattern. The groups that match share the cap. Without it, the whole cluster does."),
});

export const minimum = section({
  name,
  group: pattern.min(1).describe("An unanchored RE2 pattern. Each group that matches gets the minimum."),
  nodes: count.max(100_000).describe("The fewest nodes that the group has while the rule applies."),
  windows: timeWindows.describe("When it applies; none means always."),
});
