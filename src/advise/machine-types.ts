/** Which machine types are worth a trial: a few to add, and those that could be dropped. */
import type { NodeTemplate } from "../model/group.ts";
import { ARCH_LABEL, labelOf } from "../model/labels.ts";
import { amountOf, CPU, gpuCountOf, gpuResourceOf, MEMORY, NVIDIA_GPU } from "../model/resources.ts";
import { zoneOf } from "../planner/state/prediction/zones.ts";
import { estimatePerHour } from "../planner/state/price.ts";
import { type Catalogue, listingOf, type MachineSize } from "../replay/machine-sizes.ts";
import { type Model, priceBeside, renamed, resized } from "../replay/new-groups.ts";
import { getOrCreate } from "../scheduling/memo.ts";
import type { Demand } from "./demand.ts";
import type { NodeKind } from "./rough-bill.ts";
import { Screen } from "./screen.ts";

const MOST_ADDED = 3;
/** After the first round, only so many of the best are tried again. */
const SHORTLIST = 25;
/** The share of the rough bill that a type must save to be tried. */
const LEAST_GAIN = 0.01;
/** The rough bill does not buy as Bellows does, so a type whose loss raises it by less may still be worth dropping. */
const MOST_LOSS = 0.02;
/** Their cores are shared or rationed, so a low price buys less than the size says. */
const BURSTABLE = /^(t\d[a-z]*\.|standard_b\d|e2-(micro|small|medium)|[fg]1-(micro|small))/i;
const OTHER_GPU_MAKERS = /radeon|amd|gaudi|intel/i;

/** One machine, with a group for each zone that has it. */
export interface Offer {
  readonly models: readonly [Model, ...Model[]];
  readonly kind: NodeKind;
}

export interface Addition {
  readonly size: MachineSize;
  readonly like: Offer;
  readonly kind: NodeKind;
}

function offersOf(screen: Screen, models: readonly Model[]): Offer[] {
  const alike = new Map<string, Model[]>();
  for (const model of models) {
    const { capacity, taints, labels } = model.template;
    const size = [amountOf(capacity, CPU), amountOf(capacity, MEMORY).toPrecision(2), gpuCountOf(capacity)];
    const key = JSON.stringify([size, taints, labelOf(labels, ARCH_LABEL), model.group.spot]);
    const sameZone = (other: Model): boolean => zoneOf(other.template) === zoneOf(model.template);
    // Two groups of one size in one zone are there for different pods.
    getOrCreate(alike, alike.get(key)?.some(sameZone) ? model.group.id : key, () => []).push(model);
  }
  return Array.from(alike.values() as Iterable<[Model, ...Model[]]>, (some) => ({
    models: some,
    kind: screen.kindOf(some.map(({ template }) => template) as [NodeTemplate], some[0].price?.perHour ?? Infinity),
  }));
}

/** A type can stand in for a group's own if it has the same processor family and the same GPU. */
function suits(size: MachineSize, { template, price }: Model, catalogue: Catalogue): boolean {
  const own = listingOf(catalogue, template);
  const gpu = gpuResourceOf(template.capacity);
  if (size.pricePerHour === undefined || size === own || !Number.isInteger(size.gpus)) return false;
  if (BURSTABLE.test(size.name) && !BURSTABLE.test(own?.name ?? "")) return false;
  if ((size.arch ?? "amd64") !== (labelOf(template.labels, ARCH_LABEL) ?? "amd64")) return false;
  if (!gpu || size.gpus === 0) return !gpu && size.gpus === 0;
  if (own?.gpuName) return size.gpuName === own.gpuName;
  // A real price for an unknown GPU would be undercut by any weaker one. An estimate prices all GPUs alike.
  return price?.source === "estimate" && gpu === NVIDIA_GPU && !OTHER_GPU_MAKERS.test(size.gpuName ?? "");
}

function additionsLike(screen: Screen, like: Offer, catalogue: Catalogue): Addition[] {
  const [model] = like.models;
  const cheapest = new Map<string, MachineSize>();
  for (const size of catalogue.values()) {
    if (!suits(size, model, catalogue)) continue;
    const key = [size.millicores, Math.round(4 * Math.log2(size.memoryBytes)), size.gpus].join();
    if ((size.pricePerHour ?? 0) < (cheapest.get(key)?.pricePerHour ?? Infinity)) cheapest.set(key, size);
  }
  return Array.from(cheapest.values(), (size) => {
    const templates = like.models.map((each) => resized(renamed(each, size.name), size)) as [NodeTemplate];
    return { size, like, kind: screen.kindOf(templates, priceBeside(model, size, templates[0], catalogue)) };
  });
}

/** Offers that differ only in size would give the same additions. The one that serves most pods stands for them. */
function familiesOf(offers: readonly Offer[], catalogue: Catalogue): Offer[] {
  const keyOf = ({ models }: Offer): string => {
    const [{ template, group }] = models;
    const gpu = gpuResourceOf(template.capacity) && (listingOf(catalogue, template)?.gpuName ?? "any");
    return JSON.stringify([template.taints, labelOf(template.labels, ARCH_LABEL), group.spot ?? false, gpu]);
  };
  const reachOf = ({ kind, models }: Offer): number => models.length * kind.most.filter(Boolean).length;
  const byReach = offers.toSorted((a, b) => reachOf(a) - reachOf(b));
  return [...new Map(byReach.map((offer) => [keyOf(offer), offer])).values()];
}

export interface TypeChoice {
  readonly additions: readonly Addition[];
  /** The offers for which the others can stand in, once these are added and those are dropped. */
  readonly spareAfter: (added: readonly Addition[], dropped: readonly Offer[]) => Offer[];
}

/** Greedy: each round adds the type that lowers the rough bill most. */
export function chooseTypes(
  demand: Demand,
  models: readonly Model[],
  catalogue: Catalogue,
  idleMs: number,
): TypeChoice {
  const growing = models.filter(({ group, template }) => group.max > 0 && estimatePerHour(template.capacity) > 0);
  const screen = new Screen(
    demand,
    growing.map(({ template }) => template),
    idleMs,
  );
  const offers = offersOf(screen, growing);
  const billOf = (some: readonly { readonly kind: NodeKind }[]): number => screen.billOf(some.map(({ kind }) => kind));
  const gainsOver = <Item>(now: number, items: readonly Item[], billWith: (item: Item) => number) =>
    items.map((item) => ({ item, gain: 1 - billWith(item) / now })).sort((a, b) => b.gain - a.gain);

  const additions: Addition[] = [];
  let untried = familiesOf(offers, catalogue).flatMap((like) => additionsLike(screen, like, catalogue));
  while (additions.length < MOST_ADDED) {
    const present = [...offers, ...additions];
    const [best, ...others] = gainsOver(billOf(present), untried, (addition) => billOf([...present, addition]));
    if (!best || !(best.gain >= LEAST_GAIN)) break;
    additions.push(best.item);
    untried = others.slice(0, SHORTLIST).map(({ item }) => item);
  }

  const spareAfter: TypeChoice["spareAfter"] = (added, dropped) => {
    const left = offers.filter((offer) => !dropped.includes(offer));
    const present = [...left, ...added];
    const droppable = left.filter((offer) => offer.models.every(({ group }) => group.min === 0));
    const gains = gainsOver(billOf(present), droppable, (offer) => billOf(present.filter((each) => each !== offer)));
    return gains.flatMap(({ item, gain }) => (gain > -MOST_LOSS ? item : []));
  };
  return { additions, spareAfter };
}
