import type { Group } from "../../model/group.ts";
import type { ProviderContext } from "../context.ts";
import type { ScaleSet } from "./api.ts";
import type { Arm } from "./arm.ts";
import { PriceList } from "./prices.ts";
import type { Size } from "./size-names.ts";
import { Sizes } from "./sizes.ts";
import { isSpot, locationOf, nodeTemplateOf, readTags, zonesOf } from "./template.ts";

type NextNode = Pick<Group, "template" | "instanceTypes" | "zones" | "pricePerHour" | "spot" | "options" | "warnings">;

/** Of a mix of sizes, only the least can be counted on. */
const leastOf = (a: Size, b: Size): Size => ({
  ...a,
  cpus: Math.min(a.cpus, b.cpus),
  memoryGib: Math.min(a.memoryGib, b.memoryGib),
  gpus: Math.min(a.gpus, b.gpus),
});

/** What the next node of a scale set will be, and cost. */
export class NextNodes {
  readonly #predictLabels: boolean;
  readonly #sizes: Sizes;
  readonly #prices: PriceList;

  constructor(context: ProviderContext, arm: Arm) {
    this.#predictLabels = arm.config.predictLabels;
    this.#sizes = new Sizes(context.clock, arm);
    this.#prices = new PriceList(context, arm.config);
  }

  async of(set: ScaleSet, signal: AbortSignal): Promise<NextNode> {
    const warnings = set.overprovision
      ? ["overprovision is on, so Azure starts and kills spare machines; turn it off"]
      : [];
    const declared = readTags(set, warnings);
    const names = (set.skuProfile?.vmSizes ?? [set.sku]).map((size) => size?.name ?? "");
    const sizes = await Promise.all(names.map((name) => this.#sizes.find(locationOf(set), name, warnings, signal)));
    const size = sizes.length > 0 && sizes.every((each) => each !== undefined) ? sizes.reduce(leastOf) : undefined;
    const types = names.map((name, index) => sizes[index]?.name ?? name);
    const [instanceType = ""] = types;
    const zones = zonesOf(set);
    return {
      template: nodeTemplateOf({ set, declared, size, instanceType, predictLabels: this.#predictLabels }, warnings),
      instanceTypes: types.length > 1 ? types : undefined,
      zones: zones.length > 1 ? zones : undefined,
      pricePerHour: this.#prices.perHour(set, instanceType),
      spot: isSpot(set),
      options: declared.options,
      warnings,
    };
  }

  close(): void {
    this.#prices.close();
  }
}
