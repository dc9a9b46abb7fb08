import { MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import { HOSTNAME_LABEL } from "../model/labels.ts";
import { type Node, type NodeEdit, withEdits } from "../model/node.ts";
import { belongsToNode, type Pod, type PodTraits } from "../model/pod.ts";
import { NOT_READY_TAINT, type Taint, UNSCHEDULABLE_TAINT } from "../model/taints.ts";
import { taint } from "./builders.ts";
import type { MachineEnd } from "./journal.ts";
import type { World } from "./world.ts";

export const UNREACHABLE_TAINT = "node.kubernetes.io/unreachable";
const UNREACHABLE_TOLERATION_MS = 5 * MINUTE_MS;

export interface PodTimes {
  /** From its binding until it is ready: 5 s unless given. */
  readonly startMs?: number | undefined;
  /** How long it takes to stop, within its grace period: 2 s unless given. */
  readonly stopMs?: number | undefined;
  /** From ready until it finishes by itself: never unless given. */
  readonly runMs?: number | undefined;
}

export function edited(node: Node, edit: NodeEdit): Node {
  const { unschedulable = node.unschedulable, removeTaints = [] } = edit;
  // The node controller mirrors a cordon as a taint.
  const mirrored = edit.unschedulable === undefined ? [] : [UNSCHEDULABLE_TAINT];
  const added = [...(edit.addTaints ?? []), ...(edit.unschedulable ? [taint(UNSCHEDULABLE_TAINT)] : [])];
  const dropped = [...removeTaints, ...mirrored, ...added.map(({ key }) => key)];
  return {
    ...node,
    unschedulable,
    taints: [...node.taints.filter(({ key }) => !dropped.includes(key)), ...added],
    labels: edit.labels ? withEdits(node.labels, edit.labels) : node.labels,
    annotations: withEdits(node.annotations, edit.annotations),
  };
}

/** Starts and stops pods, and plays the node controller when a node fails or goes. */
export class Kubelets {
  /** By the traits that the pods of one workload share. */
  readonly times = new WeakMap<PodTraits, PodTimes>();
  /** For pods that have no times of their own. */
  usualTimes: { readonly startMs: number; readonly stopMs: number };
  readonly #world: World;
  /** Each failed node, with the function that calls off the deletion of its pods. */
  readonly #failed = new Map<string, () => void>();

  constructor(world: World, startMs = 5 * SECOND_MS) {
    this.usualTimes = { startMs, stopMs: 2 * SECOND_MS };
    this.#world = world;
    world.onChange((change) => {
      if (change.kind !== "pods" || change.after?.nodeName === undefined) return;
      if (change.before?.nodeName === undefined && change.after.phase === "pending") this.#start(change.after);
    });
  }

  get failedNodes(): string[] {
    return [...this.#failed.keys()];
  }

  /** Deletes a pod gracefully. On a failed node it stays, as nothing confirms that it has stopped. */
  terminate(pod: Pod, graceSeconds = pod.traits.graceSeconds): void {
    const world = this.#world;
    if (pod.nodeName === undefined || pod.phase === "finished" || graceSeconds === 0) {
      world.delete("pods", pod.key);
      return;
    }
    const graceMs = graceSeconds * SECOND_MS;
    world.patch("pods", pod.key, { deletionMs: Math.min(pod.deletionMs ?? Infinity, world.clock.now() + graceMs) });
    const stopMs = this.times.get(pod.traits)?.stopMs ?? this.usualTimes.stopMs;
    this.#whenAlive(pod, Math.min(stopMs, graceMs), () => world.delete("pods", pod.key));
  }

  editNode(name: string, edit: NodeEdit, fields: Partial<Node> = {}): void {
    const node = this.#world.state.get("nodes", name);
    if (node) this.#world.patch("nodes", name, { ...edited(node, edit), ...fields });
  }

  /** Taints a node, as an operator or a termination handler does: for `ms`, or else for the rest of its life. */
  taint(name: string, added: Taint, ms?: number): void {
    this.editNode(name, { addTaints: [added] });
    if (ms !== undefined) this.#world.clock.after(ms, () => this.editNode(name, { removeTaints: [added.key] }));
  }

  /** Adds a dead Node, `NAME-twin`, with the provider id of this one. It is the newer of the two unless told. */
  twin(name: string, createdMs = this.#world.clock.now()): void {
    const node = this.#world.state.get("nodes", name);
    if (!node) return;
    const key = `${name}-twin`;
    const labels = { ...node.labels, [HOSTNAME_LABEL]: key };
    const taints = [taint(UNREACHABLE_TAINT), taint(UNREACHABLE_TAINT, "", "NoExecute")];
    this.#world.put("nodes", {
      ...node,
      key,
      labels,
      taints,
      createdMs,
      annotations: {},
      unschedulable: false,
      ready: false,
    });
    this.#failed.set(key, () => {});
  }

  /** The node has registered and can take pods now, unless it failed meanwhile. */
  becomeReady(name: string): void {
    this.editNode(name, { removeTaints: [NOT_READY_TAINT] }, { ready: !this.#failed.has(name) });
  }

  fail(name: string): void {
    if (this.#failed.has(name) || !this.#world.state.get("nodes", name)) return;
    const evictAll = (): void => {
      for (const pod of this.workloadOn(name)) {
        if (pod.deletionMs !== undefined) continue;
        this.#world.journal.record({ kind: "pod-lost", pod, why: "node-failure" });
        this.terminate(pod);
      }
    };
    this.#failed.set(name, this.#world.clock.after(UNREACHABLE_TOLERATION_MS, evictAll));
    const addTaints = [taint(UNREACHABLE_TAINT), taint(UNREACHABLE_TAINT, "", "NoExecute")];
    this.editNode(name, { addTaints }, { ready: false });
    for (const pod of this.#podsOn(name)) this.#world.patch("pods", pod.key, { ready: false });
  }

  /** A twin has no kubelet of its own, so it never recovers. */
  recover(name: string): void {
    if (name.endsWith("-twin") || !this.#forgetFailure(name)) return;
    this.editNode(name, { removeTaints: [UNREACHABLE_TAINT] }, { ready: true });
    for (const pod of this.#podsOn(name)) {
      if (pod.deletionMs === undefined) this.#start(pod);
      else this.terminate(pod);
    }
  }

  /** The machine is gone, and with it the node and all its pods. */
  leave(name: string, why: MachineEnd): void {
    const world = this.#world;
    const wasDead = this.#forgetFailure(name);
    for (const pod of this.workloadOn(name)) {
      if (wasDead && pod.deletionMs !== undefined) continue;
      world.journal.record({ kind: "pod-lost", pod, why: wasDead ? "node-failure" : why });
    }
    world.delete("nodes", name);
    world.delete("csinodes", name);
    for (const pod of this.#podsOn(name)) world.delete("pods", pod.key);
    if (world.state.get("nodes", `${name}-twin`)) this.leave(`${name}-twin`, why);
  }

  workloadOn(name: string): Pod[] {
    return this.#podsOn(name).filter((pod) => !belongsToNode(pod));
  }

  #podsOn(name: string): Pod[] {
    return [...this.#world.state.loadOf(name).pods];
  }

  #forgetFailure(name: string): boolean {
    this.#failed.get(name)?.();
    return this.#failed.delete(name);
  }

  #start(pod: Pod): void {
    const { startMs = this.usualTimes.startMs, runMs } = this.times.get(pod.traits) ?? {};
    this.#whenAlive(pod, startMs, () => {
      if (this.#world.state.get("pods", pod.key)?.phase === "finished") return;
      this.#world.patch("pods", pod.key, { phase: "running", ready: true });
      if (runMs === undefined) return;
      this.#whenAlive(pod, runMs, () => this.#world.patch("pods", pod.key, { phase: "finished", ready: false }));
    });
  }

  #whenAlive(pod: Pod, ms: number, act: () => void): void {
    this.#world.clock.after(ms, () => {
      if (!this.#failed.has(pod.nodeName ?? "")) act();
    });
  }
}
