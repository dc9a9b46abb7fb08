import type { MachineType, NodeTemplate } from "../model/group.ts";
import { ARCH_LABEL, INSTANCE_TYPE_LABEL, labelOf } from "../model/labels.ts";
import { amountOf, CPU, gpuCountOf, MEMORY, PODS, type Resources } from "../model/resources.ts";

/** A machine type as a price list has it. */
export interface MachineSize {
  readonly name: string;
  readonly millicores: number;
  readonly memoryBytes: number;
  readonly gpus: number;
  readonly gpuName?: string | undefined;
  readonly arch?: string | undefined;
  /** Those of cpu, memory and pods that are known. */
  readonly allocatable: Resources;
  readonly pricePerHour: number | undefined;
}

/** By the name in lower case. */
export type Catalogue = ReadonlyMap<string, MachineSize>;

export const catalogueOf = (sizes: readonly MachineSize[]): Catalogue =>
  new Map(sizes.map((size) => [size.name.toLowerCase(), size]));

export const typeNameOf = ({ labels }: NodeTemplate): string | undefined => labelOf(labels, INSTANCE_TYPE_LABEL);

/** The catalogue's entry for the type of this node. */
export const listingOf = (catalogue: Catalogue, template: NodeTemplate): MachineSize | undefined =>
  catalogue.get(typeNameOf(template)?.toLowerCase() ?? "");

export function sizeOf({ name, template, pricePerHour }: MachineType, gpuLabel = ""): MachineSize {
  const { capacity, allocatable, labels } = template;
  return {
    name,
    millicores: amountOf(capacity, CPU),
    memoryBytes: amountOf(capacity, MEMORY),
    gpus: gpuCountOf(capacity),
    gpuName: labelOf(labels, gpuLabel),
    arch: labelOf(labels, ARCH_LABEL),
    allocatable: Object.fromEntries(Object.entries(allocatable).filter(([key]) => [CPU, MEMORY, PODS].includes(key))),
    pricePerHour,
  };
}
