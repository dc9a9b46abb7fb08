import { PLAIN_SHAPE } from "../model/intern.ts";
import type { Node } from "../model/node.ts";
import type { Pod } from "../model/pod.ts";
import type { Random } from "../model/random.ts";
import type { Change } from "../ports/cluster.ts";
import { classify } from "../scheduling/classes.ts";
import type { Grant } from "../scheduling/devices/devices.ts";
import { type Host, Placement } from "../scheduling/placement.ts";
import { pickHost } from "../scheduling/scoring.ts";
import type { DeviceClaims } from "./devices.ts";
import type { Kubelets } from "./kubelets.ts";
import { awaitsVictims, findPreemption, type Preemption } from "./preemption.ts";
import { bindClaims } from "./provisioner.ts";
import type { World } from "./world.ts";

const CYCLE_DELAY_MS = 100;

/** Says whether the pod may go on a node that passed the filters. */
export type Extender = (pod: Pod, node: Node) => boolean;

type Decision =
  | { readonly kind: "bind"; readonly host: Host; readonly grants: readonly Grant[] }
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

const isQueued = (pod: Pod): boolean =>
  pod.scheduling !== "gated" &&
  pod.deletionMs === undefined &&
  pod.devices.every(({ claim }) => claim !== undefined) &&
  pod.shape.schedulerName === PLAIN_SHAPE.schedulerName;

/** kube-scheduler: the highest priority first, each pod on the node that scores best. */
export class Scheduler {
  readonly #world: World;
  readonly #kubelets: Kubelets;
  readonly #devices: DeviceClaims;
  readonly #random: Random;
  readonly #cycleSoon: () => void;
  #extender: Extender | undefined;

  constructor(world: World, kubelets: Kubelets, devices: DeviceClaims) {
    this.#devices = devices;
    this.#world = world;
    this.#kubelets = kubelets;
    this.#random = world.random("scheduler");
    this.#cycleSoon = world.clock.gathered(CYCLE_DELAY_MS, () => this.#cycle());
    world.onChange((change) => {
      if (world.state.unboundPods.size > 0 && matters(change)) this.#cycleSoon();
    });
  }

  extend(extender: Extender | undefined): void {
    this.#extender = extender;
    this.#cycleSoon();
  }

  // A placement needs a cluster that stands still, so all is decided before anything is written.
  #cycle(): void {
    const { state } = this.#world;
    // The allocator takes the devices of pods that have ended as free, so they must be.
    this.#devices.reconcile();
    const queue = [...state.unboundPods].filter(isQueued);
    if (queue.length === 0) return;
    queue.sort((a, b) => b.shape.priority - a.shape.priority || a.createdMs - b.createdMs);
    const placement = new Placement(state);
    const hosts = [...placement.hosts()];
    const classOf = new Map(classify(state, queue).flatMap((alike) => alike.map((pod) => [pod, alike] as const)));
    // Any binding starts another cycle, so a class that found no room need not be tried again in this one.
    const refused = new Map<unknown, Decision>();
    const decisions = new Map<Pod, Decision>();
    for (const pod of queue) {
      const decision = refused.get(classOf.get(pod)) ?? this.#decide(placement, pod, hosts);
      decisions.set(pod, decision);
      if (decision.kind === "preempt") break;
      if (decision.kind === "bind") placement.place(pod, decision.host);
      else if (!this.#extender) refused.set(classOf.get(pod), decision);
    }
    for (const [pod, decision] of decisions) this.#carryOut(pod, decision);
  }

  #decide(placement: Placement, pod: Pod, all: readonly Host[]): Decision {
    const extender = this.#extender;
    const hosts = extender ? all.filter(({ node }) => extender(pod, node)) : all;
    const nominated = hosts.find(({ name }) => name === pod.nominatedNodeName);
    const host =
      nominated && placement.fits(pod, nominated) ? nominated : pickHost(placement, pod, hosts, this.#random.next);
    if (host) return { kind: "bind", host, grants: placement.grantsFor(pod, host) };
    if (!pod.shape.preempts || awaitsVictims(placement, pod)) return { kind: "wait", keepsNomination: true };
    const preemption = findPreemption(placement, pod, hosts);
    return preemption ? { kind: "preempt", ...preemption } : { kind: "wait", keepsNomination: false };
  }

  #carryOut(pod: Pod, decision: Decision): void {
    const world = this.#world;
    if (decision.kind === "wait") {
      const nominatedNodeName = decision.keepsNomination ? pod.nominatedNodeName : undefined;
      world.patch("pods", pod.key, { scheduling: "unschedulable", nominatedNodeName });
    } else if (decision.kind === "bind") {
      const { name, node } = decision.host;
      bindClaims(world, pod, node);
      this.#devices.reserve(pod, decision.grants);
      world.patch("pods", pod.key, { nodeName: name, nominatedNodeName: undefined, scheduling: "other" });
      world.journal.record({ kind: "pod-bound", pod, node: name, waitedMs: world.clock.now() - pod.createdMs });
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
}
