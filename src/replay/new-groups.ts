/** Groups that do not exist yet. */
import { POOL_LABELS } from "../inspect/groups/inferred.ts";
import { InputError } from "../model/errors.ts";
import type { Group, NodeTemplate } from "../model/group.ts";
import { ARCH_LABEL, INSTANCE_TYPE_LABEL, type Labels, OS_LABEL } from "../model/labels.ts";
import type { Price } from "../model/plan.ts";
import { amountOf, CPU, gpuResourceOf, MEMORY, NVIDIA_GPU, PODS, type Resources } from "../model/resources.ts";
import type { Taint } from "../model/taints.ts";
import { inZone } from "../planner/state/prediction/zones.ts";
import { estimatePerHour } from "../planner/state/price.ts";
import { someOf } from "../report/wording/phrases.ts";
import { type Catalogue, listingOf, type MachineSize, sizeOf, typeNameOf } from "./machine-sizes.ts";

const DEFAULT_MAX = 100;

/** A group that exists, with its nodes as they really are. */
export interface Model {
  readonly group: Group;
  readonly template: NodeTemplate;
  readonly price: Price | undefined;
}

/** What is not given comes from the machine type, and else from the group that it is like. */
export interface GroupWish {
  readonly name: string;
  readonly like?: string;
  readonly type?: string;
  readonly millicores?: number;
  readonly memoryBytes?: number;
  readonly gpus?: number;
  readonly pods?: number;
  readonly pricePerHour?: number;
  readonly min?: number;
  readonly max?: number;
  readonly zone?: string;
  readonly labels?: Labels;
  readonly taints?: readonly Taint[];
}

const PLAIN_NODE: NodeTemplate = {
  labels: { [OS_LABEL]: "linux", [ARCH_LABEL]: "amd64" },
  taints: [],
  capacity: { [PODS]: 110 },
  allocatable: { [PODS]: 110 },
};

/** The node on another machine. Where the type does not say what is allocatable, it is the same share as before. */
export function resized(template: NodeTemplate, size: MachineSize): NodeTemplate {
  const gpu = gpuResourceOf(template.capacity) ?? NVIDIA_GPU;
  const withGpus = (resources: Resources): Resources => {
    const { [gpu]: _, ...others } = resources;
    return size.gpus > 0 ? { ...others, [gpu]: size.gpus } : others;
  };
  const sized = { [CPU]: size.millicores, [MEMORY]: size.memoryBytes };
  const usable = Object.entries(sized).map(([name, amount]) => {
    const share = amountOf(template.allocatable, name) / amountOf(template.capacity, name) || 1;
    return [name, Math.floor(amount * share)];
  });
  const oldType = typeNameOf(template);
  const labels = Object.entries(template.labels).map(([key, value]) => [key, value === oldType ? size.name : value]);
  return {
    ...template,
    labels: {
      ...Object.fromEntries(labels),
      [INSTANCE_TYPE_LABEL]: size.name,
      ...(size.arch && { [ARCH_LABEL]: size.arch }),
    },
    capacity: { ...withGpus(template.capacity), ...sized },
    allocatable: { ...withGpus(template.allocatable), ...Object.fromEntries(usable), ...size.allocatable },
  };
}

/**
 * A price that can be compared with the model's. Where the list has the model's type too, the ratio between its two
 * prices carries over, and with it any discount, region or currency. Beside an estimate, only an estimate is fair.
 */
export function priceBeside(
  model: Model | undefined,
  size: MachineSize,
  template: NodeTemplate,
  catalogue: Catalogue,
): number {
  const estimate = estimatePerHour(template.capacity);
  if (!model?.price) return size.pricePerHour ?? estimate;
  const listed = listingOf(catalogue, model.template)?.pricePerHour;
  if (listed && size.pricePerHour) return (size.pricePerHour * model.price.perHour) / listed;
  if (size.pricePerHour && model.price.source !== "estimate" && !model.group.spot) return size.pricePerHour;
  return (estimate * model.price.perHour) / estimatePerHour(model.template.capacity);
}

/** The labels by which a platform names its groups do not pass to a copy. */
export function renamed({ template }: Model, name: string): NodeTemplate {
  const labels = Object.entries(template.labels).map(([key, value]) => [key, POOL_LABELS.includes(key) ? name : value]);
  return { ...template, labels: Object.fromEntries(labels) };
}

function sizeFor(wish: GroupWish, model: Model | undefined, catalogue: Catalogue): MachineSize {
  const listed = catalogue.get(wish.type?.toLowerCase() ?? "");
  const name = wish.type ?? (model && !wish.millicores && !wish.memoryBytes && typeNameOf(model.template));
  const base = listed ?? sizeOf({ name: name || wish.name, template: model?.template ?? PLAIN_NODE });
  const { millicores = base.millicores, memoryBytes = base.memoryBytes, gpus = base.gpus, pods } = wish;
  if (!listed && wish.type && !(wish.millicores && wish.memoryBytes)) {
    const lack = catalogue.size > 0 ? "is not in the catalogue" : "needs --machine-types";
    throw new InputError(`--add-group: the type ${wish.type} ${lack}, or else cpu= and memory=`);
  }
  if (!millicores || !memoryBytes)
    throw new InputError(`--add-group: ${wish.name} has no size. Give like=, type=, or cpu= and memory=`);
  const isResized = millicores !== base.millicores || memoryBytes !== base.memoryBytes || gpus !== base.gpus;
  const allocatable = { ...(!isResized && base.allocatable), ...(pods && { [PODS]: pods }) };
  return { ...base, millicores, memoryBytes, gpus, allocatable, ...(isResized && { pricePerHour: undefined }) };
}

export function newGroup(wish: GroupWish, models: readonly Model[], catalogue: Catalogue): Group {
  const model = models.find(({ group }) => group.id === wish.like);
  if (wish.like !== undefined && !model) {
    const known = someOf(models.map(({ group }) => group.id));
    throw new InputError(`--add-group: there is no group ${wish.like} whose nodes are known; there are ${known}`);
  }
  const size = sizeFor(wish, model, catalogue);
  const sized = resized(model ? renamed(model, wish.name) : PLAIN_NODE, size);
  const { labels, taints, ...rest } = wish.zone ? inZone(sized, wish.zone) : sized;
  const template = { ...rest, labels: { ...labels, ...wish.labels }, taints: [...taints, ...(wish.taints ?? [])] };
  const { min = 0, max = Math.max(min, model?.group.max || DEFAULT_MAX) } = wish;
  if (min > max) throw new InputError(`--add-group: the min of ${wish.name} is above its max`);
  return {
    id: wish.name,
    min,
    max,
    target: min,
    instances: [],
    template,
    zones: wish.zone ? undefined : model?.group.zones,
    spot: model?.group.spot,
    pricePerHour: wish.pricePerHour ?? priceBeside(model, size, template, catalogue),
    options: model?.group.options ?? {},
    warnings: [],
  };
}
