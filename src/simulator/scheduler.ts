import { PLAIN_SHAPE } from "../model/intern.ts";
import type { Node } from "../model/node.ts";
import type { Pod } from "../model/pod.ts";
import { podGroupOf, type WaitingPodGroup, waitingPodGroups } from "../model/pod-group.ts";
import type { Random } from "../model/random.ts";
import type { Change } from "../ports/cluster.ts";
import { classify } from "../scheduling/classes.ts";
import { ClusterSimulation, type NodeInfo } from "../scheduling/cluster-simulation.ts";
import type { Grant } from "../scheduling/devices/devices.ts";
import { schedule } from "../scheduling/schedule.ts";
import { barringTaint } from "../scheduling/taints.ts";
import type { DeviceClaims } from "./devices.ts";
import type { Kubelets } from "./kubelets.ts";
import { placePodGroup } from "./pod-groups.ts";
import { awaitsVictims, findPreemption, type Preemption } from "./preemption.ts";
import type { Provisioner } from "./provisioner.ts";
import { shuffle } from "./shuffle.ts";
import type { World } from "./world.ts";

const CYCLE_DELAY_MS = 100;

/** The default of `percentageOfNodesToScore`: half, less 1% for each 125 nodes, but at least 5% and 100 nodes. */
const mostScoredOf = (nodes: number): number =>
  Math.max(100, Math.floor((nodes * Math.max(5, 50 - Math.floor(nodes / 125))) / 100));

/** Says whether the pod may go on a node that passed the filters. */
export type Extender = (pod: Pod, node: Node) => boolean;

type Decision =
  | { readonly kind: "bind"; readonly host: NodeInfo; readonly grants: readonly Grant[] }
  | ({ readonly kind: "preempt" } & Preemption)
  | { readonly kind: "wait"; readonly keepsNomination: boolean };

/** Whether a change could let a pending pod in. The scheduler's own marks on pods cannot. */
function matters(change: Change): boolean {
  if (change.kind !== "pods") return change.kind !== "poddisruptionbudgets";
  const { before, after } = change;
  if (!before || !after) return true;
  const freed = after.phase === "finished" || before.deletionMs !== after.deletionMs;
  const unnominated = before.nominatedNodeName !== undefined && before.nominatedNodeName !== after.nominatedNodeName;
  const claimed = before.devices !== after.devices;
  return freed || unnominated || claimed || before.nodeName !== after.nodeName || before.scheduling === "gated";
}

/** kube-scheduler retries no pod for a change of a node whose taints barred that pod, and still do. */
function staysBarred({ kind, before, after }: Change, waiting: ReadonlySet<Pod>): boolean {
  if (kind !== "nodes" || !before || !after) return false;
  return [...waiting].every(({ shape }) => barringTaint(shape, before) && barringTaint(shape, after));
}

const isNews = ({ kind, after }: Change): boolean =>
  kind === "nodes" || (kind === "pods" && after?.scheduling === "untried");

const isQueued = (pod: Pod): boolean =>
  pod.scheduling !== "gated" && pod.deletionMs === undefined && pod.devices.every(({ claim }) => claim !== undefined);

/** kube-scheduler: the highest priority first, each pod on the node that scores best. */
export class Scheduler {
  /** While this is set, pods are tried only through `schedule`. */
  paused = false;
  preempts = true;
  /** Scores only a share of a large cluster's nodes for each pod, taking them in turn, as kube-scheduler does. */
  samples = false;
  /** Scores so many nodes for each pod, in an order that each cycle draws anew. */
  sampleSize: number | undefined;
  /** Room that a pod frees is offered to waiting pods only this much later, so that many such changes make one cycle. */
  retryMs = 0;
  readonly #world: World;
  readonly #kubelets: Kubelets;
  readonly #devices: DeviceClaims;
  readonly #random: Random;
  readonly #cycleSoon: () => void;
  readonly #provisioner: Provisioner;
  /** The schedulers that run, by name, each with what it asks on top of the filters. */
  readonly #profiles = new Map<string, Extender | undefined>([[PLAIN_SHAPE.schedulerName, undefined]]);
  /** The node that is held for each pod that waits for a volume, by the pod's key. */
  readonly #assumed = new Map<string, string>();
  /** Of all pods so far. A pod at this priority need not search the cluster for victims. */
  #lowestPriority = Infinity;
  /** Stands for the `resourceVersion` that a refusal leaves on a pod, and that shows the order of the queue. */
  #refusals = 0;

  constructor(world: World, kubelets: Kubelets, devices: DeviceClaims, provisioner: Provisioner) {
    this.#provisioner = provisioner;
    this.#devices = devices;
    this.#world = world;
    this.#kubelets = kubelets;
    this.#random = world.random("scheduler");
    this.#cycleSoon = world.clock.gathered(CYCLE_DELAY_MS, () => this.#cycle());
    const notePriority = (pod: Pod): number =>
      (this.#lowestPriority = Math.min(this.#lowestPriority, pod.shape.priority));
    world.state.all("pods").forEach(notePriority);
    let retry: (() => void) | undefined;
    world.onChange((change) => {
      if (change.kind === "pods" && change.after) notePriority(change.after);
      if (world.state.unboundPods.size === 0 || !matters(change) || staysBarred(change, world.state.unboundPods))
        return;
      if (this.retryMs === 0 || isNews(change)) return this.#cycleSoon();
      retry ??= world.clock.gathered(this.retryMs, () => this.#cycle());
      retry();
    });
  }

  /** Gives a scheduler an extender. With a name, it starts that scheduler: until then its pods stay untried. */
  extend(extender: Extender | undefined, schedulerName = PLAIN_SHAPE.schedulerName): void {
    this.#profiles.set(schedulerName, extender);
    this.#cycleSoon();
  }

  /** The node that has been chosen for a pod that still waits for its volume. */
  assumedNodeOf(pod: Pod): string | undefined {
    return this.#assumed.get(pod.key);
  }

  #cycle(): void {
    if (this.paused) return;
    const { state } = this.#world;
    // The allocator takes the devices of pods that have ended as free, so they must be.
    this.#devices.reconcile();
    const queue = [...state.unboundPods].filter(
      (pod) => isQueued(pod) && this.#profiles.has(pod.shape.schedulerName) && !this.#assumed.has(pod.key),
    );
    this.schedule(queue);
  }

  /** Tries each pod once. The simulation needs a cluster that stands still, so all is decided before anything is written. */
  schedule(pods: readonly Pod[]): void {
    if (pods.length === 0) return;
    const { state } = this.#world;
    const queue = pods.toSorted((a, b) => b.shape.priority - a.shape.priority || a.createdMs - b.createdMs);
    const simulation = new ClusterSimulation(state);
    const hosts = [...simulation.hosts()];
    if (this.sampleSize !== undefined && hosts.length > this.sampleSize) shuffle(hosts, this.#random);
    for (const [key, nodeName] of this.#assumed) {
      const [pod, host] = [state.get("pods", key), simulation.host(nodeName)];
      if (pod && host) simulation.assumePod(pod, host);
    }
    const classOf = new Map(classify(state, queue).flatMap((alike) => alike.map((pod) => [pod, alike] as const)));
    // Any binding starts another cycle, so a class that found no room need not be tried again in this one.
    const refused = new Map<unknown, Decision>();
    const decisions = new Map<Pod, Decision>();
    const groups = new Map(waitingPodGroups(state).map((group) => [group.name, group]));
    for (const pod of queue) {
      const group = groups.get(podGroupOf(state, pod)?.name ?? "");
      if (group) {
        if (!decisions.has(pod)) this.#decideTogether(simulation, group, new Set(queue), decisions);
        continue;
      }
      const decision = refused.get(classOf.get(pod)) ?? this.#decide(simulation, pod, hosts);
      decisions.set(pod, decision);
      if (decision.kind === "preempt") break;
      if (decision.kind === "wait" && !this.#profiles.get(pod.shape.schedulerName))
        refused.set(classOf.get(pod), decision);
    }
    for (const [pod, decision] of decisions) this.#carryOut(pod, decision);
  }

  #decideTogether(
    simulation: ClusterSimulation,
    group: WaitingPodGroup,
    queued: ReadonlySet<Pod>,
    decisions: Map<Pod, Decision>,
  ): void {
    const bindings = placePodGroup(this.#world.state, simulation, group, (pod, hosts) => {
      const decision = queued.has(pod) ? this.#decide(simulation, pod, hosts) : undefined;
      return decision?.kind === "bind" ? decision : undefined;
    });
    for (const pod of group.unbound) {
      if (queued.has(pod)) decisions.set(pod, bindings.get(pod) ?? { kind: "wait", keepsNomination: false });
    }
  }

  #decide(simulation: ClusterSimulation, pod: Pod, all: NodeInfo[]): Decision {
    const extender = this.#profiles.get(pod.shape.schedulerName);
    const hosts = extender ? all.filter(({ node }) => extender(pod, node)) : all;
    let grants: readonly Grant[] = [];
    const reserve = (chosen: NodeInfo): void => void (grants = simulation.grantsFor(pod, chosen));
    let examined = 0;
    const mostScored = this.sampleSize ?? (this.samples ? mostScoredOf(hosts.length) : undefined);
    const sampling = mostScored !== undefined && { mostScored, prefilter: () => ++examined > 0 };
    const host = schedule(simulation, pod, hosts, this.#random, { reserve, ...sampling });
    all.push(...all.splice(0, examined));
    if (host) return { kind: "bind", host, grants };
    if (!this.preempts || !pod.shape.preempts || pod.traits.podGroup || awaitsVictims(simulation, pod))
      return { kind: "wait", keepsNomination: true };
    const preemption = pod.shape.priority > this.#lowestPriority && findPreemption(simulation, pod, hosts);
    return preemption ? { kind: "preempt", ...preemption } : { kind: "wait", keepsNomination: false };
  }

  #carryOut(pod: Pod, decision: Decision): void {
    const world = this.#world;
    if (decision.kind === "wait") {
      const triedRevision = pod.scheduling === "unschedulable" ? pod.triedRevision : ++this.#refusals;
      const nominatedNodeName = decision.keepsNomination ? pod.nominatedNodeName : undefined;
      world.patch("pods", pod.key, { scheduling: "unschedulable", nominatedNodeName, triedRevision });
    } else if (decision.kind === "bind") {
      const delayMs = this.#provisioner.delayMs(pod);
      this.#devices.reserve(pod, decision.grants);
      if (delayMs > 0) this.#assume(pod, decision.host.name, delayMs);
      else this.#bind(pod, decision.host.node);
    } else {
      world.patch("pods", pod.key, { scheduling: "unschedulable", nominatedNodeName: decision.host.name });
      for (const victim of decision.victims) {
        if (victim.deletionMs !== undefined) continue;
        world.journal.record({ kind: "pod-preempted", pod: victim, by: pod });
        this.#kubelets.terminate(victim);
      }
      this.#cycleSoon();
    }
  }

  // The filters do not run again after the wait, so the pod lands even on a node that has been tainted meanwhile.
  #assume(pod: Pod, nodeName: string, delayMs: number): void {
    const { state, clock } = this.#world;
    this.#assumed.set(pod.key, nodeName);
    this.#provisioner.select(pod, nodeName);
    clock.after(delayMs, () => {
      this.#assumed.delete(pod.key);
      const node = state.get("nodes", nodeName);
      if (!node) this.#provisioner.select(pod, undefined);
      else if (state.get("pods", pod.key)) this.#bind(pod, node);
      else this.#provisioner.bind(pod, node);
      this.#cycleSoon();
    });
  }

  #bind(pod: Pod, node: Node): void {
    const world = this.#world;
    this.#provisioner.bind(pod, node);
    world.patch("pods", pod.key, { nodeName: node.key, nominatedNodeName: undefined, scheduling: "other" });
    world.journal.record({ kind: "pod-bound", pod, node: node.key, waitedMs: world.clock.now() - pod.createdMs });
  }
}
