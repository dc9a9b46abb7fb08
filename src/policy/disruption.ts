/** The `disruption` section of the policy file. */
import * as z from "zod";
import { parseDurationMs } from "../model/duration.ts";
import { BUDGETED_CAUSES, type NodeBudget, type OptOut, type RepairRule } from "../model/lifecycle.ts";
import type { Policy } from "../model/policy.ts";
import { list, pattern, refuse, section, timeWindows } from "./fields.ts";

const NODES = "must be a number of nodes or a share, such as 2 or 10%";
const AFTER = "must be a duration, such as 10m, or never";

const group = pattern.describe("An unanchored RE2 pattern on the group's id; none means every group.");

const causes = z
  .array(z.enum(BUDGETED_CAUSES))
  .min(1)
  .default([...BUDGETED_CAUSES])
  .describe("The causes that it binds; none means all.");

const nodes = z.union([z.string(), z.number()], NODES).transform((given, context): NodeBudget["nodes"] => {
  const [, count, percent] = /^(?:(\d+)|(\d+(?:\.\d+)?) ?%)$/.exec(String(given).trim()) ?? [];
  if (count !== undefined) return { count: Number(count) };
  return Number(percent) <= 100 ? { percent: Number(percent) } : refuse(context, NODES);
});

const budget = section({
  group: group.default(""),
  causes,
  nodes: nodes.describe("How many nodes of each group may be disrupted at once: a number, or a share such as 10%."),
  windows: timeWindows.describe("When it applies; none means always."),
});

const optOut = section({
  group: group.optional(),
  namespace: z
    .string()
    .regex(/^[a-z\d]([-a-z\d]*[a-z\d])?$/, "must be the name of one namespace")
    .optional()
    .describe("Nodes that run a pod of this namespace stay."),
  causes,
}).transform(({ group, namespace, causes }, context): OptOut => {
  if (group === undefined && namespace === undefined) return refuse(context, "needs group or namespace");
  return { group: group ?? "", namespace, causes };
});

const repairCondition = section({
  type: z.string().trim().min(1).describe("The type of a node condition."),
  // YAML reads an unquoted True or False as a boolean.
  status: z
    .union([z.enum(["True", "False", "Unknown"]), z.boolean()], "must be True, False or Unknown")
    .describe("The status that tells of a fault."),
  after: z.string(AFTER).describe("How long it is tolerated, such as 10m, or never to switch a default off."),
}).transform(({ type, status, after }, context): RepairRule => {
  const afterMs = parseDurationMs(after.trim());
  if (after.trim().toLowerCase() !== "never" && (afterMs ?? -1) < 0) return refuse(context, AFTER, "after");
  return { type, status: status === true ? "True" : status === false ? "False" : status, afterMs };
});

export const disruption = section({
  paused: z.boolean().default(false).describe("No node is drained or removed."),
  windows: timeWindows.describe("When nodes may be consolidated, or replaced for age or template; none means always."),
  budgets: list(budget, 200).describe("Limits on the nodes that are disrupted at once. Where none applies, 10%."),
  optOuts: list(optOut, 200).describe("Groups and namespaces whose nodes are left alone."),
  repairConditions: list(repairCondition, 200).describe("Node conditions for --repair-nodes, over the defaults."),
  drainFirstAtMaximum: z
    .boolean()
    .default(false)
    .describe("Where a maximum allows no replacement, drain one node at a time, and let its pods wait for the next."),
}) satisfies z.ZodType<Policy["disruption"]>;
