/**
 * The one answer to "do these pods fit elsewhere?". Bellows binds no pods, so each is placed where kube-scheduler would
 * put it. That spreads pods out, and may leave no room for the last one where first fit would find some.
 */

import { SECOND_MS } from "../../model/duration.ts";
import type { Labels } from "../../model/labels.ts";
import { belongsToNode, type Pod, type PodShape, podPath } from "../../model/pod.ts";
import { Random } from "../../model/random.ts";
import type { NodeReason } from "../../model/reasons.ts";
import { amountOf, CPU, MEMORY } from "../../model/resources.ts";
import type { NodeInfo } from "../../scheduling/cluster-simulation.ts";
import { schedule } from "../../scheduling/schedule.ts";
import type { PlanContext } from "../context.ts";
import { distanceOf } from "../scaleup/misses.ts";
import { FirstFitIndex, freeShareOf } from "../simulation/first-fit.ts";
import { DRAINING, type ProjectedCluster } from "../simulation/projected-cluster.ts";
import type { NodeGroupState } from "../state/cluster-state.ts";
import { usageOf } from "../state/usage.ts";
import { largestFirst } from "./drain-plan.ts";

/** Like kube-scheduler, the simulation stops looking once this many nodes would do. */
const MOST_SCORED = { usual: 50, coarse: 10 };
/** How many nodes are looked at to say which came nearest to taking a pod. */
const MOST_COMPARED = 100;
/** What other work costs, counted in filter runs. */
const EFFORT = { perPod: 1, perScoredNode: 3, perSkippedNode: 0.05 };
/** Pods that the scheduler has not tried yet are expected to take room if they are this young. */
const UNTRIED = { youngerThanMs: 30 * SECOND_MS, most: 100 };
/** Pods are evicted largest first, which is order 0. Their replacements may reach the scheduler in any order. */
export const ARRIVAL_ORDERS = 5;

export interface DrainScenario {
  /** By node, in the order of the drains: the pods that need room. */
  readonly moved: ReadonlyMap<string, readonly Pod[]>;
  /** The group of each node that is bought first. */
  readonly replacements?: readonly NodeGroupState[] | undefined;
  /** Nodes that bear the soft taint by then, so that the scheduler turns to them last. */
  readonly softTainted: ReadonlySet<string>;
  /** Nodes that are meant to take the pods, and so bear no soft taint. */
  readonly destinations?: readonly string[] | undefined;
}

export interface Relocation {
  readonly pod: Pod;
  readonly from: string;
  /** A node's name, or the group of a node that is bought. */
  readonly to: string | NodeGroupState;
  /** Those of the node that it goes to. */
  readonly labels: Labels;
  /** It found room only on a soft-tainted node, or by preemption. */
  readonly isLastResort: boolean;
}

export type DrainResult =
  | { readonly kind: "fits"; readonly relocations: readonly Relocation[] }
  | { readonly kind: "no-room"; readonly pod: Pod; readonly from: string; readonly reason: NodeReason };

/** Drains on the projected cluster. Those that are committed stay, so that no room is promised twice. */
export class DrainSimulation {
  readonly #context: PlanContext;
  readonly #projected: ProjectedCluster;
  /** Ready nodes that are staying, emptiest first. */
  readonly #hosts: Set<NodeInfo>;
  /** Where headroom and its like is kept. The scheduler knows nothing of it, and sees that room as free. */
  readonly #spare = new Map<Pod, NodeInfo>();
  /** The scenario in which no node is drained. */
  readonly #idle: DrainScenario;
  #firstFit: FirstFitIndex | undefined;
  #withExpendables: NodeInfo[] | undefined;
  #effort = 0;

  /** `incoming` are the pods that the scheduler has chosen a node for. */
  constructor(
    context: PlanContext,
    projected: ProjectedCluster,
    incoming: ReadonlyMap<Pod, string>,
    softTainted: ReadonlySet<string>,
  ) {
    const { simulation, existing, reservedFor } = projected;
    const { unboundPods } = context.cluster;
    this.#context = context;
    this.#projected = projected;
    this.#idle = { moved: new Map(), softTainted };
    for (const [pod, name] of incoming) {
      const host = simulation.host(name);
      if (host && !reservedFor.has(pod)) simulation.assumePod(pod, host);
    }
    const ranked = existing.map((host) => ({ host, free: freeShareOf(simulation, host) }));
    this.#hosts = new Set(ranked.sort((a, b) => b.free - a.free).map(({ host }) => host));
    for (const host of reservedFor.size > 0 ? existing : [])
      for (const pod of simulation.podsOn(host))
        if (reservedFor.has(pod) && !unboundPods.has(pod)) this.#spare.set(pod, host);

    const isAboutToBePlaced = (pod: Pod): boolean =>
      pod.scheduling === "untried" &&
      context.nowMs < pod.createdMs + UNTRIED.youngerThanMs &&
      !(belongsToNode(pod) || reservedFor.has(pod) || incoming.has(pod));
    const untried = [...unboundPods].filter(isAboutToBePlaced).slice(0, UNTRIED.most);
    const tiers = untried.length > 0 ? this.#tiersOf(this.#idle, []) : [];
    const random = new Random(0, "untried");
    for (const pod of untried) tiers.some((hosts) => this.#schedule(pod, hosts, random));
  }

  /** The work so far, in filter runs. It reads no clock. */
  get effort(): number {
    return this.#effort + this.#projected.simulation.checks;
  }

  /** Changes nothing. */
  simulateDrain(scenario: DrainScenario, order: number): DrainResult {
    const mark = this.#projected.simulation.mark();
    const result = this.#drain(scenario, order, new Map());
    this.#projected.simulation.rollback(mark);
    return result;
  }

  /** Simulates the drain in each order of arrival, and returns the first fault beyond those that are `tolerated`. */
  findFault<Fault>(
    scenario: DrainScenario,
    faultOf: (result: DrainResult, order: number) => Fault | undefined,
    { orders = ARRIVAL_ORDERS, tolerated = 0 } = {},
  ): Fault | undefined {
    for (let order = 0, faults = 0; faults + orders - order > tolerated; order++) {
      const fault = faultOf(this.simulateDrain(scenario, order), order);
      if (fault !== undefined && ++faults > tolerated) return fault;
    }
    return undefined;
  }

  /** Simulates the drain and, if its pods fit, leaves them where they went. */
  commit(scenario: DrainScenario): DrainResult {
    const mark = this.#projected.simulation.mark();
    const movedSpare = new Map<Pod, NodeInfo>();
    const result = this.#drain(scenario, 0, movedSpare);
    if (result.kind === "no-room") {
      this.#projected.simulation.rollback(mark);
      return result;
    }
    for (const [pod, host] of movedSpare) this.#spare.set(pod, host);
    this.excludeAsDestinations(scenario.moved.keys());
    return result;
  }

  /**
   * As `commit`, but by first fit, which costs far less. A drain that it refuses is given up for now.
   * One that it lets pass is not approved by that, and may not start.
   */
  commitByFirstFit(from: string, moved: readonly Pod[]): DrainResult {
    const { simulation } = this.#projected;
    const host = simulation.host(from);
    if (!host) return { kind: "fits", relocations: [] };
    const scenario = { ...this.#idle, moved: new Map([[from, moved]]) };
    const firstFit = (this.#firstFit ??= new FirstFitIndex(simulation, this.#fullestFirst(this.#idle)));
    const mark = simulation.mark();
    const [homes, spare, latest] = [[] as NodeInfo[], new Map<Pod, NodeInfo>(), new Map<PodShape, NodeInfo>()];
    const evicted = this.#evict(host, moved, undefined, spare);
    simulation.taint(host, DRAINING);
    for (const pod of [...evicted, ...spare.keys()]) {
      const home = firstFit.assume(pod, latest.get(pod.shape)) ?? this.#preempt(pod, scenario);
      if (!home) {
        const result = this.#noRoomFor(pod, from, scenario);
        simulation.rollback(mark);
        for (const each of homes) firstFit.refresh(each);
        return result;
      }
      homes.push(home);
      if (spare.has(pod)) spare.set(pod, home);
      latest.set(pod.shape, home);
    }
    for (const [pod, home] of spare) this.#spare.set(pod, home);
    this.excludeAsDestinations([from]);
    return { kind: "fits", relocations: [] };
  }

  excludeAsDestinations(names: Iterable<string>): void {
    for (const host of [...names].flatMap((name) => this.#projected.simulation.host(name) ?? [])) {
      this.#hosts.delete(host);
      this.#firstFit?.close(host);
    }
  }

  /** A drained node stays a tainted topology domain, as it does for the scheduler until it is deleted. */
  #drain(scenario: DrainScenario, order: number, movedSpare: Map<Pod, NodeInfo>): DrainResult {
    const { simulation } = this.#projected;
    const leaving = [...scenario.moved.keys()].flatMap((name) => simulation.host(name) ?? []);
    for (const host of leaving) simulation.taint(host, DRAINING);
    const bought = new Map<NodeInfo, NodeGroupState>();
    for (const group of scenario.replacements ?? []) {
      const host = this.#projected.open(group);
      if (host) bought.set(host, group);
    }
    // Most nodes that go are empty, and for those nothing is read that grows with the cluster.
    let tiers: NodeInfo[][] | undefined;
    const lifted = new Map<Pod, NodeInfo>();
    const random = new Random(order, "drain");
    const relocations: Relocation[] = [];

    for (const host of leaving) {
      const moved = scenario.moved.get(host.name) ?? [];
      for (const pod of this.#evict(host, moved, order === 0 ? undefined : random, lifted)) {
        if (relocations.length === 0) this.#liftSpare(this.#spare.keys(), lifted);
        const [preferred = [], others = []] = (tiers ??= this.#tiersOf(scenario, [...bought.keys()]));
        const first = this.#schedule(pod, preferred, random);
        const home = first ?? this.#schedule(pod, others, random) ?? this.#preempt(pod, scenario);
        if (!home) return this.#noRoomFor(pod, host.name, scenario);
        const to = bought.get(home) ?? home.name;
        relocations.push({ pod, from: host.name, to, labels: home.node.labels, isLastResort: !first });
      }
    }
    const displaced = [...lifted].filter(([pod, host]) => !this.#placeIfFits(pod, host, scenario));
    const fullestFirst = displaced.length > 0 ? this.#fullestFirst(scenario, [...bought.keys()]) : [];
    for (const [pod] of displaced) {
      const home = fullestFirst.find((host) => this.#placeIfFits(pod, host, scenario));
      if (!home) return this.#noRoomFor(pod, leaving[0]?.name ?? "", scenario);
      movedSpare.set(pod, home);
    }
    return { kind: "fits", relocations };
  }

  /** The nodes that the scheduler prefers, and then the soft-tainted ones. */
  #tiersOf({ moved, softTainted, destinations = [] }: DrainScenario, bought: readonly NodeInfo[]): NodeInfo[][] {
    const meant = new Set(destinations.flatMap((name) => this.#projected.simulation.host(name) ?? []));
    const [preferred, others] = [[...bought, ...[...meant].filter((host) => this.#hosts.has(host))], [] as NodeInfo[]];
    for (const host of this.#hosts)
      if (!moved.has(host.name) && !meant.has(host)) (softTainted.has(host.name) ? others : preferred).push(host);
    this.#effort += EFFORT.perSkippedNode * this.#hosts.size;
    return [preferred, others];
  }

  #fullestFirst(scenario: DrainScenario, bought: readonly NodeInfo[] = []): NodeInfo[] {
    return this.#tiersOf(scenario, bought).flatMap((hosts) => hosts.reverse());
  }

  /** Takes the pods off the node, and returns those that the scheduler must place. */
  #evict(host: NodeInfo, moved: readonly Pod[], shuffle: Random | undefined, lifted: Map<Pod, NodeInfo>): Pod[] {
    const { simulation } = this.#projected;
    const residents = [...simulation.podsOn(host)].filter((pod) => !belongsToNode(pod));
    this.#liftSpare(residents, lifted);
    for (const pod of residents) simulation.removePod(pod, host);
    this.#effort += EFFORT.perPod * residents.length;
    const ranked = largestFirst(moved).map((pod, rank) => ({ pod, rank: shuffle?.next() ?? rank }));
    const placedByPlan = residents.filter((pod) => pod.nodeName !== host.name && !this.#spare.has(pod));
    return [...ranked.sort((a, b) => a.rank - b.rank).map(({ pod }) => pod), ...placedByPlan];
  }

  #liftSpare(pods: Iterable<Pod>, lifted: Map<Pod, NodeInfo>): void {
    for (const pod of pods) {
      const host = this.#spare.get(pod);
      if (!host || lifted.has(pod)) continue;
      this.#projected.simulation.removePod(pod, host);
      lifted.set(pod, host);
    }
  }

  /** Free CPU and memory rule out most nodes without a filter run. */
  #hasRoom({ shape: { requests } }: Pod, host: NodeInfo): boolean {
    const lacks = (name: string): boolean =>
      amountOf(requests, name) > Math.max(0, this.#projected.simulation.free(host, name));
    this.#effort += EFFORT.perSkippedNode;
    return !lacks(CPU) && !lacks(MEMORY);
  }

  #placeIfFits(pod: Pod, host: NodeInfo, { moved }: DrainScenario): boolean {
    if (moved.has(host.name) || !this.#hasRoom(pod, host) || !this.#projected.simulation.fits(pod, host)) return false;
    this.#projected.simulation.assumePod(pod, host);
    return true;
  }

  #schedule(pod: Pod, hosts: readonly NodeInfo[], random: Random): NodeInfo | undefined {
    const prefilter = (host: NodeInfo): boolean => this.#hasRoom(pod, host);
    const before = this.#projected.simulation.checks;
    const mostScored = MOST_SCORED[this.#context.settings.coarse ? "coarse" : "usual"];
    const home = schedule(this.#projected.simulation, pod, hosts, random, { mostScored, prefilter });
    this.#effort += EFFORT.perScoredNode * Math.min(mostScored, this.#projected.simulation.checks - before);
    return home;
  }

  /** Expendable pods hold no node, so they give way where the scheduler would make them. */
  #preempt(pod: Pod, scenario: DrainScenario): NodeInfo | undefined {
    const { simulation } = this.#projected;
    const { cluster, settings } = this.#context;
    const isExpendable = ({ shape }: Pod): boolean => shape.priority < settings.expendablePriority;
    if (!pod.shape.preempts || isExpendable(pod)) return undefined;
    this.#withExpendables ??= [...this.#hosts].filter(
      ({ name }) => cluster.loadOf(name).workloadCount > usageOf(this.#context, name).workloadCount,
    );
    for (const host of this.#withExpendables.filter((each) => this.#hosts.has(each))) {
      const mark = simulation.mark();
      for (const victim of [...simulation.podsOn(host)].filter(isExpendable)) simulation.removePod(victim, host);
      if (this.#placeIfFits(pod, host, scenario)) return host;
      simulation.rollback(mark);
    }
    return undefined;
  }

  #noRoomFor(pod: Pod, from: string, { moved }: DrainScenario): DrainResult {
    const holder =
      this.#projected.reservedFor.get(pod) ?? (pod.nodeName === undefined ? `pod ${podPath(pod)}` : undefined);
    if (holder) return { kind: "no-room", pod, from, reason: { kind: "reserved", holder } };
    let nearest: Extract<NodeReason, { kind: "no-room" }>["nearest"];
    let left = MOST_COMPARED;
    for (const host of this.#hosts) {
      if (left-- === 0) break;
      const misfit = moved.has(host.name) ? undefined : this.#projected.simulation.check(pod, host);
      if (misfit && (!nearest || distanceOf(misfit) < distanceOf(nearest.misfit)))
        nearest = { node: host.name, misfit };
    }
    return { kind: "no-room", pod, from, reason: { kind: "no-room", pod: podPath(pod), nearest } };
  }
}
