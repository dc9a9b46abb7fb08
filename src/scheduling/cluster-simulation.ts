import type { Cluster, NodeLoad } from "../model/cluster.ts";
import type { ControlPlane } from "../model/control-plane.ts";
import type { Misfit } from "../model/misfit.ts";
import type { Node } from "../model/node.ts";
import type { Pod } from "../model/pod.ts";
import type { Profile } from "../model/profile.ts";
import type { Taint } from "../model/taints.ts";
import type { Grant } from "./devices/devices.ts";
import type { EffectiveShapes } from "./effective-shapes.ts";
import { Filters } from "./filters.ts";
import {
  type AssumedPod,
  MutableNodeInfo,
  type NodeInfo,
  type PlannedNode,
  type Reservation,
  type Sign,
} from "./node-info.ts";
import { Preferences } from "./preferences.ts";

export type { NodeInfo, PlannedNode } from "./node-info.ts";

const NO_LOAD: NodeLoad = { pods: new Set(), requested: {}, scoringRequested: {}, workloadCount: 0, revision: 0 };

/** Every `NodeInfo` that a simulation hands out is one of these. */
const stateOf = (host: NodeInfo): MutableNodeInfo => host as MutableNodeInfo;

/** A what-if over a cluster. It never changes the cluster, and the cluster must stand still while it is in use. */
export class ClusterSimulation {
  readonly controlPlane: ControlPlane;
  readonly shapes: EffectiveShapes;
  readonly preferences: Preferences;
  readonly #hosts: MutableNodeInfo[] = [];
  readonly #byName = new Map<string, MutableNodeInfo | undefined>();
  readonly #filters: Filters;
  readonly #undo: (() => void)[] = [];
  #checks = 0;

  constructor(cluster: Cluster) {
    for (const node of cluster.sorted("nodes")) {
      const host = new MutableNodeInfo(node, cluster.loadOf(node.key));
      this.#hosts.push(host);
      this.#byName.set(host.name, host);
    }
    for (const pod of cluster.unboundPods) {
      const host = this.#nominatedHost(pod);
      if (host) host.nominees = [...(host.nominees ?? []), pod];
    }
    this.#filters = new Filters(cluster, {
      all: () => this.#live(),
      named: (name) => this.#byName.get(name),
      keeping: (pod) => this.#keeping(pod),
    });
    this.controlPlane = cluster.controlPlane;
    this.shapes = this.#filters.shapes;
    this.preferences = new Preferences(cluster, this.#filters.topologyCounts, this.shapes);
  }

  /** Filter runs so far: a measure of effort that reads no clock. */
  get checks(): number {
    return this.#checks;
  }

  profileOf(pod: Pod): Profile {
    return this.#filters.profileOf(pod);
  }

  hosts(): Iterable<NodeInfo> {
    return this.#live();
  }

  host(name: string): NodeInfo | undefined {
    return this.#byName.get(name);
  }

  podsOn(host: NodeInfo): Iterable<Pod> {
    return stateOf(host).pods();
  }

  free(host: NodeInfo, resource: string): number {
    return this.#filters.devices.free(stateOf(host), resource) ?? stateOf(host).free(resource);
  }

  add(planned: PlannedNode): NodeInfo {
    const host = new MutableNodeInfo(planned.node, NO_LOAD, planned);
    if (this.#byName.get(host.name)) throw new Error(`There is a host named ${host.name} already`);
    this.#hosts.push(host);
    this.#byName.set(host.name, host);
    this.#nodeChanged(undefined, host.node, () => {
      this.#hosts.pop();
      this.#byName.set(host.name, undefined);
    });
    for (const daemon of planned.daemons) this.assumePod(daemon, host);
    return host;
  }

  /** Removes the node and its pods. It no longer counts as a topology domain. */
  drop(host: NodeInfo): void {
    const state = stateOf(host);
    if (state.dropped) return;
    for (const pod of state.pods().reverse()) this.removePod(pod, host);
    state.dropped = true;
    this.#byName.set(host.name, undefined);
    this.#nodeChanged(host.node, undefined, () => {
      state.dropped = false;
      this.#byName.set(host.name, state);
    });
  }

  taint(host: NodeInfo, taint: Taint): void {
    const state = stateOf(host);
    if (state.dropped) return;
    const before = host.node;
    this.#setNode(state, { ...before, taints: [...before.taints, taint] });
    this.#nodeChanged(before, host.node, () => this.#setNode(state, before));
  }

  /** Puts a pending or removed pod on the host, without a check. */
  assumePod(pod: Pod, host: NodeInfo): void {
    const state = stateOf(host);
    if (state.dropped) throw new Error(`Host ${host.name} was dropped`);
    this.#endNomination(pod);
    this.#assumed(pod, state, this.#filters.reserve(pod, state));
  }

  /** Takes a bound or placed pod off the host, if it is there. */
  removePod(pod: Pod, host: NodeInfo): void {
    const state = stateOf(host);
    const index = state.assumedPods.findLastIndex((assumed) => assumed.pod === pod);
    const assumed = state.assumedPods[index];
    if (assumed) {
      this.#moveAssumed(assumed, index, -1);
      this.#undo.push(() => this.#moveAssumed(assumed, index, 1));
    } else if (state.keeps(pod)) {
      (state.removed ??= new Set()).add(pod);
      this.#move(pod, state, -1);
      this.#undo.push(() => {
        state.removed?.delete(pod);
        this.#move(pod, state, 1);
      });
    }
  }

  /** The first rule that keeps the pod off the host. A pod that has a node stands for its replacement. */
  check(pod: Pod, host: NodeInfo): Misfit | undefined {
    return this.#check(pod, stateOf(host), false);
  }

  /** Leaves out what depends on other nodes: skew, pod affinity, and anti-affinity on keys other than the hostname. */
  checkNodeLocal(pod: Pod, host: NodeInfo): Misfit | undefined {
    return this.#check(pod, stateOf(host), true);
  }

  /** Whether `check` would find nothing, at less cost. */
  fits(pod: Pod, host: NodeInfo): boolean {
    const state = stateOf(host);
    this.#checks++;
    return this.#filters.fits(pod, state) && !this.#checkWithNominees(pod, state, false);
  }

  /** The devices that the pod's claims would get on the host; none if they cannot be met there. */
  grantsFor(pod: Pod, host: NodeInfo): readonly Grant[] {
    const grants = this.#filters.devices.grantsFor(pod, stateOf(host));
    return Array.isArray(grants) ? grants : [];
  }

  mark(): number {
    return this.#undo.length;
  }

  /** Undoes all that was done since the mark. */
  rollback(mark: number): void {
    while (this.#undo.length > mark) this.#undo.pop()?.();
  }

  #check(pod: Pod, host: MutableNodeInfo, alone: boolean): Misfit | undefined {
    this.#checks++;
    return this.#filters.check(pod, host, alone) ?? this.#checkWithNominees(pod, host, alone);
  }

  // A nominee may or may not arrive, so a pod has to fit both with those that it cannot preempt and without them.
  #checkWithNominees(pod: Pod, host: MutableNodeInfo, alone: boolean): Misfit | undefined {
    const nominees = host.nominees?.filter(({ key, shape }) => key !== pod.key && shape.priority >= pod.shape.priority);
    if (!nominees?.length) return undefined;
    const mark = this.mark();
    const misfit = this.#filters.checkWithNominatedPods(pod, host, alone, nominees, (nominee) =>
      this.#assumed(nominee, host, []),
    );
    this.rollback(mark);
    return misfit;
  }

  #endNomination(pod: Pod): void {
    const host = this.#nominatedHost(pod);
    const nominees = host?.nominees;
    if (!host || !nominees) return;
    host.nominees = nominees.filter(({ key }) => key !== pod.key);
    this.#undo.push(() => {
      host.nominees = nominees;
    });
  }

  #nominatedHost({ nominatedNodeName }: Pod): MutableNodeInfo | undefined {
    return nominatedNodeName === undefined ? undefined : this.#byName.get(nominatedNodeName);
  }

  *#live(): Generator<MutableNodeInfo> {
    for (const host of this.#hosts) if (!host.dropped) yield host;
  }

  #keeping(pod: Pod): MutableNodeInfo | undefined {
    const host = this.#byName.get(pod.nodeName ?? "");
    return host?.planned || host?.removed?.has(pod) ? undefined : host;
  }

  #assumed(pod: Pod, host: MutableNodeInfo, reservations: readonly Reservation[]): void {
    const assumed = { pod, host, reservations };
    const index = host.assumedPods.length;
    this.#moveAssumed(assumed, index, 1);
    this.#undo.push(() => this.#moveAssumed(assumed, index, -1));
  }

  #moveAssumed(assumed: AssumedPod, index: number, sign: Sign): void {
    if (sign > 0) assumed.host.assumedPods.splice(index, 0, assumed);
    else assumed.host.assumedPods.splice(index, 1);
    for (const reservation of assumed.reservations) reservation(sign);
    this.#filters.topologyCounts.assumedChanged(assumed, sign);
    this.#move(assumed.pod, assumed.host, sign);
  }

  #move(pod: Pod, host: MutableNodeInfo, sign: Sign): void {
    host.charge(pod, sign);
    this.#filters.moved(pod, host, sign);
    this.preferences.moved(pod, host.node, sign);
  }

  // Whether a pod counts towards a spread can depend on its node's taints, so each is counted anew.
  #setNode(host: MutableNodeInfo, node: Node): void {
    const pods = host.pods();
    for (const pod of pods) this.#filters.topologyCounts.moved(pod, host.node, -1);
    host.node = node;
    for (const pod of pods) this.#filters.topologyCounts.moved(pod, node, 1);
  }

  #nodeChanged(before: Node | undefined, after: Node | undefined, undo: () => void): void {
    this.#filters.domains.record(before, after);
    this.#undo.push(() => {
      this.#filters.domains.forgetLatest();
      undo();
    });
  }
}
