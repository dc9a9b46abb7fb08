import type { NodeLoad } from "../model/cluster.ts";
import type { DeclaredDevices } from "../model/devices.ts";
import type { Misfit } from "../model/misfit.ts";
import type { Node } from "../model/node.ts";
import type { Pod } from "../model/pod.ts";
import { amountOf, CPU, MEMORY, PODS, type Resources } from "../model/resources.ts";

export interface NodeInfo {
  readonly name: string;
  readonly node: Node;
  /** Not in the cluster yet. */
  readonly planned: boolean;
}

export interface PlannedNode {
  readonly node: Node;
  readonly daemons: readonly Pod[];
  readonly staticRequests?: Resources | undefined;
  readonly attachLimits?: Readonly<Record<string, number>> | undefined;
  /** Of the CSI drivers that a pod's node must have, those that it has. Absent means all. */
  readonly csiDrivers?: readonly string[] | undefined;
  readonly devices?: readonly DeclaredDevices[] | undefined;
}

/** A volume or device that a placed pod holds. Call it with 1 to take it, and with -1 to release it. */
export type Reservation = (sign: Sign) => void;
export type Sign = 1 | -1;

/** A filter for what pods claim apart from the node's resources, such as volumes or devices. */
export interface ClaimRule {
  check(pod: Pod, host: MutableNodeInfo): Misfit | undefined;
  /** Chooses what the pod would take on this host, without taking it. */
  reserve(pod: Pod, host: MutableNodeInfo): Reservation | undefined;
}

/** A pod that the simulation has placed. One pod may be on many nodes, as a DaemonSet's is on planned nodes. */
export interface AssumedPod {
  readonly pod: Pod;
  readonly host: MutableNodeInfo;
  readonly reservations: readonly Reservation[];
}

/** A node's load in the cluster, and what a simulation has changed about it. */
export class MutableNodeInfo implements NodeInfo {
  readonly name: string;
  readonly planned: boolean;
  readonly load: NodeLoad;
  readonly plan: PlannedNode | undefined;
  node: Node;
  dropped = false;
  /** Differs after every change to its pods. */
  revision = 0;
  readonly assumedPods: AssumedPod[] = [];
  /** The pods of `load` that were taken off. */
  removed: Set<Pod> | undefined;
  nominees: readonly Pod[] | undefined;
  scoringCpu: number;
  scoringMemory: number;

  // Nearly every check reads these three, so they are fields.
  #freeCpu: number;
  #freeMemory: number;
  #freePods: number;
  #otherCharges: Map<string, number> | undefined;

  constructor(node: Node, load: NodeLoad, plan?: PlannedNode) {
    this.name = node.key;
    this.planned = plan !== undefined;
    this.node = node;
    this.load = load;
    this.plan = plan;
    this.#freeCpu = (node.allocatable.cpu ?? 0) - (load.requested.cpu ?? 0);
    this.#freeMemory = (node.allocatable.memory ?? 0) - (load.requested.memory ?? 0);
    this.#freePods = (node.allocatable.pods ?? 0) - load.pods.size;
    const scoring = plan?.staticRequests ?? load.scoringRequested;
    this.scoringCpu = scoring.cpu ?? 0;
    this.scoringMemory = scoring.memory ?? 0;
    if (plan?.staticRequests) this.#spend(plan.staticRequests, 1);
  }

  free(resource: string): number {
    if (resource === CPU) return this.#freeCpu;
    if (resource === MEMORY) return this.#freeMemory;
    if (resource === PODS) return this.#freePods;
    const charged = amountOf(this.load.requested, resource) + (this.#otherCharges?.get(resource) ?? 0);
    return amountOf(this.node.allocatable, resource) - charged;
  }

  /** The first resource of which too little is free for one more pod with these requests, and that no device serves. */
  lacks(
    requests: Resources,
    devices: { serves(resource: string, host: MutableNodeInfo): boolean },
  ): string | undefined {
    for (const name in requests)
      if ((requests[name] ?? 0) > this.free(name) && !devices.serves(name, this)) return name;
    return this.#freePods < 1 ? PODS : undefined;
  }

  /** Whether the pod is bound here in the cluster and has not been removed. */
  keeps(pod: Pod): boolean {
    return this.load.pods.has(pod) && !this.removed?.has(pod);
  }

  pods(): Pod[] {
    const pods: Pod[] = [];
    for (const pod of this.load.pods) if (!this.removed?.has(pod)) pods.push(pod);
    for (const { pod } of this.assumedPods) pods.push(pod);
    return pods;
  }

  charge({ shape }: Pod, sign: Sign): void {
    this.revision++;
    this.#freePods -= sign;
    this.scoringCpu += sign * (shape.scoringRequests.cpu ?? 0);
    this.scoringMemory += sign * (shape.scoringRequests.memory ?? 0);
    this.#spend(shape.requests, sign);
  }

  #spend(requests: Resources, sign: Sign): void {
    for (const name in requests) {
      const amount = sign * (requests[name] ?? 0);
      if (name === CPU) this.#freeCpu -= amount;
      else if (name === MEMORY) this.#freeMemory -= amount;
      else if (name === PODS) this.#freePods -= amount;
      else (this.#otherCharges ??= new Map()).set(name, (this.#otherCharges.get(name) ?? 0) + amount);
    }
  }
}

/** Caches `derive` for each node until the node's pods change. */
export function perRevision<Value>(derive: (host: MutableNodeInfo) => Value): (host: MutableNodeInfo) => Value {
  const known = new WeakMap<MutableNodeInfo, { revision: number; value: Value }>();
  return (host) => {
    const entry = known.get(host);
    if (entry?.revision === host.revision) return entry.value;
    const value = derive(host);
    known.set(host, { revision: host.revision, value });
    return value;
  };
}

/** The nodes of a simulation, as its rules see them. */
export interface NodeInfos {
  all(): Iterable<MutableNodeInfo>;
  named(name: string): MutableNodeInfo | undefined;
  /** The node of a pod that is bound in the cluster, unless the simulation has removed the pod. */
  keeping(pod: Pod): MutableNodeInfo | undefined;
}
