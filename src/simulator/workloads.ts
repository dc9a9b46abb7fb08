import { internShape } from "../model/intern.ts";
import { type Labels, selectorOf } from "../model/labels.ts";
import { isSurged, type Pod } from "../model/pod.ts";
import { pod as buildPod, shape as buildShape, type PodSpec, type ShapeSpec, type Size } from "./builders.ts";
import type { Kubelets, PodTimes } from "./kubelets.ts";
import type { World } from "./world.ts";

export const CONTROLLER_DELAY_MS = 50;

const FACT_KINDS = { ReplicaSet: "replicasets", StatefulSet: "statefulsets", Job: "jobs" } as const;

export interface WorkloadSpec extends PodSpec, PodTimes {
  readonly replicas?: number;
  /** A StatefulSet waits for a pod to be gone before it makes its namesake. A Job does not replace finished pods. */
  readonly kind?: keyof typeof FACT_KINDS;
  /** It is a Deployment's ReplicaSet, and starts another pod beside one that is surged. */
  readonly maySurge?: boolean;
  /** The API group of a controller that is not Kubernetes' own. No watched kind then shows it. */
  readonly apiGroup?: string;
  /** `nodeName` in its template: each pod is born on this node, with no scheduler asked. */
  readonly pinnedTo?: string;
  /** What admission changes in each pod, so that the template does not show it. */
  readonly injected?: ShapeSpec;
  /** A pod that has had no node for this long is replaced. */
  readonly pendingLimitMs?: number;
  /** What differs between its pods, such as their claims. */
  readonly each?: (ordinal: number) => PodSpec;
}

/** A controller that keeps a number of like pods. They carry the label `app: NAME`. */
export class Workload {
  readonly name: string;
  readonly namespace: string;
  readonly labels: Labels;
  readonly #world: World;
  readonly #kubelets: Kubelets;
  #spec: WorkloadSpec;
  /** The next pod, as admission leaves it. */
  #template: Pod;
  /** The key of the latest pod for each ordinal. */
  readonly #keys: string[] = [];
  #replicas = 0;
  #made = 0;

  constructor(world: World, kubelets: Kubelets, name: string, spec: WorkloadSpec) {
    const { kind = "ReplicaSet", apiGroup } = spec;
    this.name = name;
    this.labels = { app: name, ...spec.labels };
    this.#world = world;
    this.#kubelets = kubelets;
    this.#spec = { ...spec, labels: this.labels, owner: { apiGroup, kind, name } };
    this.#template = buildPod(name, { ...this.#spec, ...spec.injected });
    this.namespace = this.#template.shape.namespace;
    kubelets.times.set(this.#template.traits, spec);
    const reconcileSoon = world.clock.gathered(CONTROLLER_DELAY_MS, () => this.#reconcile());
    world.onChange((change) => {
      if (change.kind !== "pods" || change.before?.traits !== this.#template.traits) return;
      const { before, after } = change;
      const isGivenBack = after && isSurged(before) && !isSurged(after);
      if (isGivenBack && !this.#keys.includes(after.key)) this.#keys.push(after.key);
      if (!after || after.deletionMs !== undefined || isSurged(before) !== isSurged(after)) reconcileSoon();
    });
    this.scale(spec.replicas ?? 1);
  }

  get replicas(): number {
    return this.#replicas;
  }

  /** Those that are neither being deleted nor surged. */
  get pods(): Pod[] {
    return this.#keys
      .flatMap((key) => this.#world.state.get("pods", key) ?? [])
      .filter((pod) => pod.deletionMs === undefined && !isSurged(pod));
  }

  get ready(): number {
    return this.pods.filter((pod) => pod.ready).length;
  }

  get pending(): number {
    return this.pods.filter((pod) => pod.nodeName === undefined).length;
  }

  scale(replicas: number): void {
    this.#replicas = replicas;
    this.#publish();
    this.#reconcile();
  }

  /** Edits the template. Pods that exist stay as they are. */
  revise(changes: ShapeSpec & Pick<WorkloadSpec, "pinnedTo">): void {
    this.#spec = { ...this.#spec, ...changes };
    this.#template = buildPod(this.name, { ...this.#spec, ...this.#spec.injected, traits: this.#template.traits });
    this.#publish();
  }

  /** Resizes the pods that have a node, in place. The template stays as it is. */
  resize(size: Size): void {
    const { requests, scoringRequests } = buildShape({ ...this.#spec, ...size });
    for (const { key, shape, nodeName } of this.pods) {
      if (nodeName !== undefined)
        this.#world.patch("pods", key, { shape: internShape({ ...shape, requests, scoringRequests }) });
    }
  }

  #publish(): void {
    const { kind = "ReplicaSet", apiGroup, pinnedTo, claims, maySurge } = this.#spec;
    if (apiGroup !== undefined) return;
    const template = {
      shape: this.#spec.shape ?? buildShape(this.#spec),
      labels: this.labels,
      nodeName: pinnedTo,
      claims,
    };
    this.#world.put(FACT_KINDS[kind], {
      key: `${this.namespace}/${this.name}`,
      replicas: this.#replicas,
      selector: selectorOf(this.labels),
      ...(maySurge && { maySurge }),
      template: this.#replicas > 0 ? template : undefined,
    });
  }

  #reconcile(): void {
    const stateful = this.#spec.kind === "StatefulSet";
    const pods = this.pods.reverse();
    if (!stateful) pods.sort((a, b) => keepRank(a) - keepRank(b) || (a.deletionCost ?? 0) - (b.deletionCost ?? 0));
    for (const pod of pods.slice(0, Math.max(0, pods.length - this.#replicas))) this.#kubelets.terminate(pod);

    let missing = this.#replicas - pods.length;
    for (let ordinal = 0; missing > 0 && ordinal < this.#replicas; ordinal++) {
      const holder = this.#world.state.get("pods", this.#keys[ordinal] ?? "");
      if (holder && !isSurged(holder) && (stateful || holder.deletionMs === undefined)) continue;
      this.#create(ordinal, stateful ? ordinal : this.#made);
      missing--;
    }
  }

  #create(ordinal: number, suffix: number): void {
    const { each, injected, pinnedTo, pendingLimitMs } = this.#spec;
    const { traits } = this.#template;
    const base = each ? buildPod(this.name, { ...this.#spec, ...each(ordinal), ...injected, traits }) : this.#template;
    // Only the first pods start on a given node. Later ones ask the scheduler.
    const placed = this.#made < (this.#spec.replicas ?? 1) && base.nodeName !== undefined;
    const key = `${this.namespace}/${this.name}#${this.#made++}`;
    this.#keys[ordinal] = key;
    this.#world.put("pods", {
      ...base,
      ...(!placed && UNPLACED),
      ...(pinnedTo !== undefined && { ...UNPLACED, nodeName: pinnedTo, scheduling: "other" }),
      key,
      name: `${this.name}-${suffix}`,
      createdMs: this.#world.clock.now(),
    });
    if (pendingLimitMs === undefined) return;
    this.#world.clock.after(pendingLimitMs, () => {
      if (this.#world.state.get("pods", key)?.nodeName === undefined) this.#world.delete("pods", key);
    });
  }
}

const UNPLACED = { nodeName: undefined, phase: "pending", ready: false, scheduling: "untried" } as const;

/** A ReplicaSet gives up pods without a node first, then those that are not ready. Only then does it read costs. */
const keepRank = (pod: Pod): number => Number(pod.nodeName !== undefined) + Number(pod.ready);
