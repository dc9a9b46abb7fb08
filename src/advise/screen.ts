/** Puts a demand and some nodes into the numbers of the rough bill. */
import type { NodeTemplate } from "../model/group.ts";
import { HOSTNAME_LABEL, selects } from "../model/labels.ts";
import type { Pod } from "../model/pod.ts";
import { amountOf, CPU, gpuCountOf, MEMORY, PODS, type Resources, sumResources } from "../model/resources.ts";
import { estimatePerHour } from "../planner/state/price.ts";
import { lengthOf } from "../replay/recording.ts";
import { daemonPodsFor } from "../scheduling/daemons.ts";
import { getOrCreate } from "../scheduling/memo.ts";
import { selectsNode } from "../scheduling/node-affinity.ts";
import { barringTaint } from "../scheduling/taints.ts";
import { node as buildNode } from "../simulator/builders.ts";
import { type Demand, isMovable, type Stay } from "./demand.ts";
import { type Arrival, countThatFits, type Episode, type NodeKind, type PodClass, roughBill } from "./rough-bill.ts";

const MOST_CLASSES = 100;
/** Of pods that can move, and of those that cannot. More are sampled. */
const MOST_PODS = 1500;
/** Pods that can move are packed afresh so many times. */
const REPACKINGS = 4;
/** Pods that come within this part of the whole time are bought for together. */
const MOMENTS = 1000;
/** Even a pod that asks for nothing needs a place. */
const LEAST_WORTH = 1e-6;

const amountsOf = (resources: Resources, pods: number): number[] => [
  amountOf(resources, CPU),
  amountOf(resources, MEMORY),
  gpuCountOf(resources),
  pods,
];

const worthOf = ({ shape }: Pod): number => Math.max(LEAST_WORTH, estimatePerHour(shape.requests));

const repelsItself = ({ shape, labels }: Pod): boolean =>
  shape.hostPorts.length > 0 ||
  shape.antiAffinity.some(({ topologyKey, selector }) => topologyKey === HOSTNAME_LABEL && selects(selector, labels));

/** Pods of nearly one size, with the same rules for nodes, are of one class. */
function classKeyOf(pod: Pod): string {
  const { requests, nodeSelector, nodeAffinity, tolerations, id } = pod.shape;
  const sizes = amountsOf(requests, 1).map((amount) => Math.round(8 * Math.log2(amount || 1)) + Math.sign(amount));
  return JSON.stringify([sizes, nodeSelector, nodeAffinity, tolerations, repelsItself(pod) && id]);
}

/** Every so many, and how many each of them stands for. */
function sampled(stays: readonly Stay[]): { readonly stays: Stay[]; readonly weight: number } {
  const weight = Math.max(1, Math.ceil(stays.length / MOST_PODS));
  return { stays: stays.filter((_, i) => i % weight === 0), weight };
}

export class Screen {
  readonly #demand: Demand;
  /** One pod of each class, by falling worth. */
  readonly #pods: Pod[];
  readonly #classes: PodClass[];
  readonly #classOf = new Map<Pod["shape"], number>();
  readonly #episodes: { readonly episode: Episode; readonly weight: number }[];

  /** Pods that fit none of `existing` are left out: they cost nothing now. */
  constructor(demand: Demand, existing: readonly NodeTemplate[], idleMs: number) {
    this.#demand = demand;
    const keys = new Map<Pod["shape"], string>();
    const classes = new Map<string, { pod: Pod; spent: number }>();
    for (const stay of demand.stays) {
      const { pod } = stay;
      const key = getOrCreate(keys, pod.shape, () => classKeyOf(pod));
      getOrCreate(classes, key, () => ({ pod, spent: 0 })).spent += worthOf(pod) * lengthOf(stay);
    }
    const served = [...classes.values()].filter(({ pod }) => existing.some((each) => this.#mostOn(each, [pod])[0]));
    const dearest = served.sort((a, b) => b.spent - a.spent).slice(0, MOST_CLASSES);
    this.#pods = dearest.map(({ pod }) => pod).sort((a, b) => worthOf(b) - worthOf(a));
    this.#classes = this.#pods.map((pod) => ({ requests: amountsOf(pod.shape.requests, 1), worth: worthOf(pod) }));
    const indexes = new Map(this.#pods.map((pod, i) => [keys.get(pod.shape), i]));
    for (const [shape, key] of keys) if (indexes.has(key)) this.#classOf.set(shape, indexes.get(key) as number);
    this.#episodes = this.#episodesOf(idleMs);
  }

  /** The same machine in one zone or several. */
  kindOf(templates: readonly [NodeTemplate, ...NodeTemplate[]], price: number): NodeKind {
    const inZones = templates.map((template) => this.#mostOn(template, this.#pods));
    const most = this.#pods.map((_, i) => Math.max(...inZones.map((each) => each[i] ?? 0)));
    return { price, room: this.#roomOn(templates[0]), most };
  }

  billOf(kinds: readonly NodeKind[]): number {
    return this.#episodes.reduce(
      (sum, { episode, weight }) => sum + weight * roughBill(this.#classes, kinds, episode),
      0,
    );
  }

  #roomOn(template: NodeTemplate): number[] {
    const { allocatable, staticRequests = {} } = template;
    const daemons = daemonPodsFor(this.#demand.cluster, buildNode("next", template));
    const taken = amountsOf(
      sumResources([staticRequests, ...daemons.map(({ shape }) => shape.requests)]),
      daemons.length,
    );
    return amountsOf(allocatable, amountOf(allocatable, PODS)).map((amount, i) => amount - (taken[i] ?? 0));
  }

  #mostOn(template: NodeTemplate, pods: readonly Pod[]): number[] {
    const [node, room] = [buildNode("next", template), this.#roomOn(template)];
    return pods.map((pod) => {
      const { shape } = pod;
      const fits = countThatFits(room, amountsOf(shape.requests, 1)) > 0;
      if (!fits || !selectsNode(shape, node) || barringTaint(shape, node)) return 0;
      return repelsItself(pod) ? 1 : Infinity;
    });
  }

  #arrivalOf(atMs: number, stays: readonly Stay[]): Arrival {
    const ends = new Map<number, number[]>();
    for (const { pod, endMs } of stays) getOrCreate(ends, this.#classOf.get(pod.shape) ?? 0, () => []).push(endMs);
    return { atMs, pods: [...ends].sort(([a], [b]) => a - b) };
  }

  #episodesOf(idleMs: number): { readonly episode: Episode; readonly weight: number }[] {
    const { stays: all, lengthMs } = this.#demand;
    const known = all.filter(({ pod }) => this.#classOf.has(pod.shape));
    const partMs = lengthMs / REPACKINGS;
    const repackings = Array.from({ length: REPACKINGS }, (_, i) => {
      const atMs = (i + 0.5) * partMs;
      const { stays, weight } = sampled(
        known.filter((each) => isMovable(each.pod) && each.startMs <= atMs && atMs < each.endMs),
      );
      const arrival = this.#arrivalOf(
        0,
        stays.map((stay) => ({ ...stay, endMs: partMs })),
      );
      return { episode: { arrivals: [arrival], idleMs: 0, endMs: partMs }, weight };
    });

    const { stays, weight } = sampled(known.filter(({ pod }) => !isMovable(pod)));
    const moments = new Map<number, Stay[]>();
    for (const stay of stays)
      getOrCreate(moments, Math.floor((stay.startMs * MOMENTS) / lengthMs), () => []).push(stay);
    const arrivals = [...moments]
      .sort(([a], [b]) => a - b)
      .map(([i, some]) => this.#arrivalOf((i * lengthMs) / MOMENTS, some));
    return [...repackings, { episode: { arrivals, idleMs, endMs: lengthMs }, weight }];
  }
}
