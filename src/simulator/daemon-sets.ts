import { internShape } from "../model/intern.ts";
import type { Node } from "../model/node.ts";
import type { Pod } from "../model/pod.ts";
import { NOT_READY_TAINT, type Toleration, UNSCHEDULABLE_TAINT } from "../model/taints.ts";
import { daemonPodsFor } from "../scheduling/daemons.ts";
import { getOrCreate } from "../scheduling/memo.ts";
import { pod as buildPod, type PodSpec } from "./builders.ts";
import { type Kubelets, type PodTimes, UNREACHABLE_TAINT } from "./kubelets.ts";
import { CONTROLLER_DELAY_MS } from "./workloads.ts";
import type { World } from "./world.ts";

const ADDED_TOLERATIONS: readonly Toleration[] = [
  { key: NOT_READY_TAINT, operator: "Exists", value: "", effect: "NoExecute" },
  { key: UNREACHABLE_TAINT, operator: "Exists", value: "", effect: "NoExecute" },
  { key: UNSCHEDULABLE_TAINT, operator: "Exists", value: "", effect: "NoSchedule" },
];

const daemonSetOf = ({ shape, traits }: Pod): string => `${shape.namespace}/${traits.owner?.name}`;

/** The DaemonSet controller. Its pods go through the scheduler, pinned to their node, and may stay pending. */
export class DaemonSets {
  readonly #world: World;
  readonly #kubelets: Kubelets;
  readonly #templates = new Map<string, Pod>();
  /** The key of the latest pod, by node and DaemonSet. */
  readonly #podKeys = new Map<string, Map<string, string>>();
  readonly #nodesToVisit = new Set<string>();
  #made = 0;

  constructor(world: World, kubelets: Kubelets) {
    this.#world = world;
    this.#kubelets = kubelets;
    const reconcileSoon = world.clock.gathered(CONTROLLER_DELAY_MS, () => this.#reconcile());
    const visit = (name: string | undefined): void => {
      if (name === undefined || world.state.all("daemonsets").size === 0) return;
      this.#nodesToVisit.add(name);
      reconcileSoon();
    };
    world.onChange((change) => {
      if (change.kind === "nodes") visit((change.after ?? change.before)?.key);
      if (change.kind === "pods" && !change.after && change.before?.traits.daemon) visit(change.before.nodeName);
      if (change.kind !== "daemonsets") return;
      for (const name of world.state.all("nodes").keys()) visit(name);
      if (change.before && !change.after) this.#deletePodsSoon(change.before.key);
    });
  }

  add(name: string, spec: PodSpec & PodTimes): void {
    const template = buildPod(name, {
      ...spec,
      labels: { app: name, ...spec.labels },
      tolerations: [...(spec.tolerations ?? []), ...ADDED_TOLERATIONS],
      owner: { kind: "DaemonSet", name },
      daemon: true,
    });
    const { shape, labels, traits } = template;
    const key = `${shape.namespace}/${name}`;
    this.#templates.set(key, template);
    this.#kubelets.times.set(traits, spec);
    this.#world.put("daemonsets", { key, shape, labels });
  }

  /** Takes over a pod that is on its node already. Later pods get its priority, which no template shows. */
  adopt(pod: Pod): void {
    const daemonSet = daemonSetOf(pod);
    this.#templates.set(daemonSet, { ...pod, devices: [] });
    this.#keysOn(pod.nodeName ?? "").set(daemonSet, pod.key);
  }

  #keysOn(nodeName: string): Map<string, string> {
    return getOrCreate(this.#podKeys, nodeName, () => new Map());
  }

  #deletePodsSoon(daemonSet: string): void {
    const keys = [...this.#podKeys.values()].flatMap((onNode) => onNode.get(daemonSet) ?? []);
    this.#world.clock.after(CONTROLLER_DELAY_MS, () => {
      for (const key of keys) this.#world.delete("pods", key);
    });
  }

  #reconcile(): void {
    for (const name of this.#nodesToVisit) {
      this.#nodesToVisit.delete(name);
      const node = this.#world.state.get("nodes", name);
      if (node) {
        this.#fill(node);
      } else {
        for (const key of this.#podKeys.get(name)?.values() ?? []) this.#world.delete("pods", key);
        this.#podKeys.delete(name);
      }
    }
  }

  #fill(node: Node): void {
    const world = this.#world;
    const keys = this.#keysOn(node.key);
    const nodeAffinity = [
      { labels: [], fields: [{ key: "metadata.name", operator: "In", values: [node.key] }] },
    ] as const;
    for (const pod of daemonPodsFor(world.state, node)) {
      const daemonSet = daemonSetOf(pod);
      if (world.state.get("pods", keys.get(daemonSet) ?? "")) continue;
      const key = `${pod.key}#${this.#made++}`;
      keys.set(daemonSet, key);
      const { traits, devices, shape: admitted } = this.#templates.get(daemonSet) ?? pod;
      const shape = internShape({ ...pod.shape, priority: admitted.priority, nodeAffinity });
      world.put("pods", { ...pod, key, shape, traits, devices, createdMs: world.clock.now() });
    }
  }
}
