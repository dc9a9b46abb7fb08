/** The one definition of the policy file. The parser and schema/policy.schema.json both come from it. */

import * as z from "zod";
import { EMPTY_POLICY, type Headroom, type HeadroomAmount, type Policy } from "../model/policy.ts";
import { deviceRule } from "./devices.ts";
import { disruption } from "./disruption.ts";
import { count, list, pattern, refuse, resources, section, timeWindows } from "./fields.ts";
import { minimum, spendingCap } from "./limits.ts";

const linear = section({
  coresPerSlot: z.number().min(0).default(0).describe("One slot for this many cores."),
  nodesPerSlot: z.number().min(0).default(0).describe("One slot for this many nodes."),
  min: count.default(1),
  max: count.default(0).describe("0 sets no limit."),
  preventSinglePointFailure: z.boolean().default(false).describe("At least two slots, given more than one node."),
}).transform((rule, context): HeadroomAmount => {
  if (rule.coresPerSlot + rule.nodesPerSlot === 0) return refuse(context, "needs coresPerSlot or nodesPerSlot above 0");
  if (rule.max > 0 && rule.max < rule.min) return refuse(context, `must be at least min, ${rule.min}`, "max");
  return { kind: "linear", ...rule };
});

const steps = list(z.tuple([count, count], "must be a pair, [threshold, slots]"), 100);

const ladder = section({
  cores: steps.describe("Pairs of [cores, slots]."),
  nodes: steps.describe("Pairs of [nodes, slots]."),
}).transform((rule, context): HeadroomAmount => {
  if (rule.cores.length + rule.nodes.length === 0) return refuse(context, "needs steps under cores or nodes");
  return { kind: "ladder", ...rule };
});

const toleration = section({
  key: z.string().default(""),
  operator: z.enum(["Equal", "Exists"]).default("Equal"),
  value: z.string().default(""),
  effect: z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute", ""]).default(""),
}).refine(({ key, operator }) => key !== "" || operator === "Exists", "needs a key, or operator: Exists");

const headroom = section({
  name: z.string().min(1).max(63),
  slot: resources.describe("The requests of one slot, as in a pod."),
  slots: count.max(10_000).optional().describe("A fixed number of slots."),
  percent: z.number().min(0).max(1000).optional().describe("A share of what the pods on the matching nodes request."),
  linear: linear.optional().describe("A number of slots in proportion to cores or nodes."),
  ladder: ladder.optional().describe("A number of slots that rises in steps with cores or nodes."),
  nodeSelector: z.record(z.string(), z.string()).nullish().describe("The labels of the nodes that hold the slots."),
  tolerations: list(toleration, 50),
  windows: timeWindows.describe("When it applies; none means always."),
}).transform(({ slots, percent, linear, ladder, nodeSelector, ...rest }, context): Headroom => {
  const amounts: (HeadroomAmount | undefined)[] = [
    slots === undefined ? undefined : { kind: "fixed", slots },
    percent === undefined ? undefined : { kind: "percent", percent },
    linear,
    ladder,
  ];
  const [amount, second] = amounts.filter((given) => given !== undefined);
  if (!amount || second) return refuse(context, "needs exactly one of slots, percent, linear and ladder");
  return { ...rest, amount, nodeSelector: nodeSelector ?? {} };
});

const price = section({
  group: pattern.describe("An unanchored RE2 pattern on the group's id."),
  perHour: z.number().positive().optional().describe("The price of one node for an hour."),
  discount: z.number().min(0).lt(1, "must be a share below 1, such as 0.7").optional().describe("The share taken off."),
}).refine(({ perHour, discount }) => perHour !== undefined || discount !== undefined, "needs perHour or discount");

const prepaid = section({
  group: pattern.describe("An unanchored RE2 pattern on the ids of the groups that share it."),
  nodes: z.int().positive().optional().describe("How many nodes are reserved."),
  perHour: z
    .number()
    .positive()
    .optional()
    .describe("How much of their price an hour is covered, at their usual prices."),
}).refine(({ nodes, perHour }) => (nodes === undefined) !== (perHour === undefined), "needs either nodes or perHour");

export const policyFile = section({
  version: z.literal(1, "must be 1, the only version that this Bellows reads"),
  headroom: list(headroom, 100).describe("Spare capacity, kept ahead of demand."),
  prices: list(price, 2000).describe("Prices of node groups. The first rule that matches decides."),
  prepaid: list(prepaid, 500).describe(
    "Reservations and savings plans, which are filled before any other node is bought.",
  ),
  devices: list(deviceRule, 500).describe("The devices that groups' nodes will publish, for scaling from zero."),
  spendingCaps: list(spendingCap, 100).describe("Limits on what nodes cost an hour. They only stop growth."),
  minimums: list(minimum, 500).describe("Sizes that groups are grown to and kept at, on a schedule."),
  disruption: disruption.nullish(),
}).transform(({ version: _version, disruption, ...rules }, context): Policy => {
  for (const key of ["headroom", "spendingCaps", "minimums"] as const) {
    const names = rules[key].map(({ name }) => name);
    const repeat = names.findIndex((name, index) => names.indexOf(name) < index);
    if (repeat >= 0) return refuse(context, "is taken by an earlier rule", key, repeat, "name");
  }
  return { ...rules, disruption: disruption ?? EMPTY_POLICY.disruption };
});

export const policyJsonSchema = (): object => ({
  title: "Bellows policy file",
  ...z.toJSONSchema(policyFile, { io: "input", target: "draft-7" }),
});
