import { physicalCountOf } from "../../model/devices.ts";
import type { Group, NodeTemplate } from "../../model/group.ts";
import type { Labels } from "../../model/labels.ts";
import { compilePattern } from "../../model/pattern.ts";
import type { Price } from "../../model/plan.ts";
import type { PriceRule } from "../../model/policy.ts";
import { DOLLARS_PER_HOUR, hasSpotLabel, SPOT_DISCOUNT } from "../../model/price.ts";
import { GIB } from "../../model/quantity.ts";
import { amountOf, CPU, gpuCountOf, MEMORY, type Resources } from "../../model/resources.ts";
import type { NodeGroupState, NodeWithGroup } from "./cluster-state.ts";

export function estimatePerHour(resources: Resources): number {
  return (
    (DOLLARS_PER_HOUR.core * amountOf(resources, CPU)) / 1000 +
    (DOLLARS_PER_HOUR.gib * amountOf(resources, MEMORY)) / GIB +
    DOLLARS_PER_HOUR.gpu * gpuCountOf(resources)
  );
}

/** GPUs count alike whether they are a resource or the devices of a driver such as gpu.nvidia.com. */
function estimateOf({ capacity, devices = [] }: NodeTemplate): number {
  const gpus = gpuCountOf(capacity) > 0 ? [] : devices.filter(({ driver }) => driver.startsWith("gpu."));
  return gpus.reduce((total, kind) => total + DOLLARS_PER_HOUR.gpu * physicalCountOf(kind), estimatePerHour(capacity));
}

/** By the cloud's word on the group, or by the labels of the node. */
export const isSpot = (group: Group | undefined, labels: Labels = {}): boolean => group?.spot || hasSpotLabel(labels);

/** The share of the estimate that a machine with these labels is taken to cost. */
const spotFactorOf = (group: Group | undefined, labels: Labels): number =>
  isSpot(group, labels) ? 1 - SPOT_DISCOUNT : 1;

/** The first that exists: the user's override, the provider's price, the estimate. */
export function priceOf(
  { id, reading, template }: Pick<NodeGroupState, "id" | "reading" | "template">,
  rules: readonly PriceRule[],
): Price | undefined {
  const rule = rules.find((candidate) => compilePattern(candidate.group)(id));
  const estimate =
    template && estimateOf(template) * (rule?.discount === undefined ? spotFactorOf(reading, template.labels) : 1);
  const base = rule?.perHour ?? reading.pricePerHour ?? estimate;
  if (base === undefined) return undefined;
  const source = rule ? "override" : reading.pricePerHour === undefined ? "estimate" : "provider";
  return { perHour: base * (1 - (rule?.discount ?? 0)), source };
}

/** A node that differs from its group's next one in size, or by estimate in being spot, is priced in proportion. */
export function nodePerHour({ node, group }: NodeWithGroup): number {
  const weighsSpot = !group?.price || group.price.source === "estimate";
  const weightOf = ({ capacity, labels }: Pick<NodeTemplate, "capacity" | "labels">): number =>
    estimatePerHour(capacity) * (weighsSpot ? spotFactorOf(group?.reading, labels) : 1);
  const predicted = group?.template ? weightOf(group.template) : 0;
  return group?.price && predicted > 0 ? (group.price.perHour * weightOf(node)) / predicted : weightOf(node);
}
