import type { Cluster } from "../model/cluster.ts";
import { slicesOf } from "../model/devices.ts";
import { internShape, PLAIN_SHAPE } from "../model/intern.ts";
import { HOSTNAME_LABEL } from "../model/labels.ts";
import { belongsToNode, type Pod } from "../model/pod.ts";
import type { PlannedNode } from "../scheduling/cluster-simulation.ts";
import { pod as buildPod } from "./builders.ts";
import { DeviceClaims } from "./devices.ts";
import { Kubelets } from "./kubelets.ts";
import { Provisioner } from "./provisioner.ts";
import { Scheduler } from "./scheduler.ts";
import { World } from "./world.ts";

/** Another scheduler's pods count once it has turned them down: it is taken to place them as kube-scheduler would. */
const isQueued = ({ scheduling, deletionMs, shape }: Pod): boolean =>
  deletionMs === undefined &&
  scheduling !== "gated" &&
  (scheduling === "unschedulable" || shape.schedulerName === PLAIN_SHAPE.schedulerName);

/** The simulator on a copy of a real cluster. Nothing fails in it, and machines and pods start and stop at once. */
export class SnapshotSimulation {
  readonly world: World;
  readonly kubelets: Kubelets;
  readonly #devices: DeviceClaims;
  readonly #scheduler: Scheduler;
  #made = 0;

  /** Facts are immutable, so the copy shares them. */
  constructor(cluster: Cluster, nowMs: number) {
    const world = new World(1, nowMs);
    const { state } = world;
    state.controlPlane = cluster.controlPlane;
    for (const kind of cluster.kinds()) for (const fact of cluster.all(kind).values()) state.put(kind, fact);
    for (const kind of cluster.unread) state.unread.add(kind);
    // The simulator knows only pods as owners, and would delete a claim that anything else owns.
    for (const { key, ownerUid } of cluster.all("resourceclaims").values())
      if (!state.get("pods", ownerUid ?? "")) world.patch("resourceclaims", key, { ownerUid: undefined });
    this.world = world;
    this.kubelets = new Kubelets(world, 0);
    this.#devices = new DeviceClaims(world);
    this.#scheduler = new Scheduler(world, this.kubelets, this.#devices, new Provisioner(world));
    this.#scheduler.paused = true;
    this.#scheduler.preempts = false;
    this.#scheduler.samples = true;
  }

  /** Binds and starts those of the pods that fit, and marks the rest unschedulable. Returns how many it bound. */
  schedule(pods: Iterable<Pod> = this.world.state.unboundPods): number {
    const { state, clock } = this.world;
    const waiting = state.unboundPods.size;
    this.#devices.reconcile();
    this.#scheduler.schedule([...pods].filter(isQueued));
    clock.advance(0);
    return waiting - state.unboundPods.size;
  }

  /** Adds a ready node of the group, with its daemons and static pods running. Returns its name. */
  boot(group: string, { node, daemons, staticRequests = {}, attachLimits, devices = [] }: PlannedNode): string {
    const { world } = this;
    const [key, createdMs] = [`${group}+${++this.#made}`, world.clock.now()];
    world.put("nodes", { ...node, key, createdMs, labels: { ...node.labels, [HOSTNAME_LABEL]: key } });
    for (const slice of slicesOf(key, devices)) world.put("resourceslices", slice);
    if (attachLimits) world.put("csinodes", { key, attachLimits });
    const shape = internShape({ requests: staticRequests });
    const statics =
      Object.keys(staticRequests).length > 0 ? [buildPod("static", { shape, mirror: true, owner: undefined })] : [];
    for (const pod of [...daemons, ...statics])
      world.put("pods", { ...pod, key: `${pod.key}@${key}`, nodeName: key, phase: "running", ready: true });
    return key;
  }

  deleteNodes(names: readonly string[]): void {
    this.evict(names.flatMap((name) => [...this.world.state.loadOf(name).pods]));
    for (const name of names) this.world.delete("nodes", name);
  }

  /** A pod that has an owner is replaced by a pending one. That keeps its key, by which its claims know it. */
  evict(pods: readonly Pod[]): void {
    const { world } = this;
    const replaced = pods.filter((pod) => pod.traits.owner && !belongsToNode(pod) && pod.deletionMs === undefined);
    const ownClaims = replaced.flatMap(({ key, shape, devices }) =>
      devices
        .flatMap(({ claim }) => world.state.get("resourceclaims", `${shape.namespace}/${claim}`) ?? [])
        .filter(({ ownerUid }) => ownerUid === key),
    );
    for (const { key } of pods) world.delete("pods", key);
    this.#devices.reconcile();
    for (const claim of ownClaims) world.put("resourceclaims", { ...claim, users: [], allocation: undefined });
    const pending = { nodeName: undefined, phase: "pending", ready: false, scheduling: "unschedulable" } as const;
    for (const pod of replaced) world.put("pods", { ...pod, ...pending, createdMs: world.clock.now() });
  }
}
