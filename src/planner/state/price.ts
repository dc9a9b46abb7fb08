import { physicalCountOf } from "../../model/devices.ts";
import type { NodeTemplate } from "../../model/group.ts";
import { compilePattern } from "../../model/pattern.ts";
import type { Price } from "../../model/plan.ts";
import type { PriceRule } from "../../model/policy.ts";
import { GIB } from "../../model/quantity.ts";
import { amountOf, CPU, gpuCountOf, MEMORY, type Resources } from "../../model/resources.ts";
import type { NodeGroupState, NodeWithGroup } from "./cluster-state.ts";

const DOLLARS_PER_HOUR = { core: 0.033, gib: 0.0045, gpu: 1 };
/** What is taken off the estimate for spot machines: less than is usual, so that a guess seldom beats a real price. */
const SPOT_DISCOUNT = 0.5;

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

/** The first that exists: the user's override, the provider's price, the estimate. */
export function priceOf({ id, reading, template }: NodeGroupState, rules: readonly PriceRule[]): Price | undefined {
  const rule = rules.find((candidate) => compilePattern(candidate.group)(id));
  const guessedDiscount = reading.spot && rule?.discount === undefined ? SPOT_DISCOUNT : 0;
  const estimate = template && estimateOf(template) * (1 - guessedDiscount);
  const base = rule?.perHour ?? reading.pricePerHour ?? estimate;
  if (base === undefined) return undefined;
  const source = rule ? "override" : reading.pricePerHour === undefined ? "estimate" : "provider";
  return { perHour: base * (1 - (rule?.discount ?? 0)), source };
}

/** A node that is larger or smaller than its group's next one is priced in proportion. */
export function nodePerHour({ node, group }: NodeWithGroup): number {
  const estimate = estimatePerHour(node.capacity);
  const predicted = group?.template ? estimatePerHour(group.template.capacity) : 0;
  return group?.price && predicted > 0 ? (group.price.perHour * estimate) / predicted : estimate;
}
