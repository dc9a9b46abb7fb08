import type { Cluster } from "../../model/cluster.ts";
import type { Pod } from "../../model/pod.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { controllerKeyOf, isReplica, replicaKindOf, workloadKeyOf } from "../pods.ts";
import type { Step } from "../recording.ts";

interface ReplicaSet {
  /** The latest pod. */
  pod: Pod;
  wanted: number;
  live: number;
  ready: number;
  /** All ReplicaSets of its Deployment, itself included. */
  readonly family: Set<ReplicaSet>;
}

/**
 * Follows how many pods each ReplicaSet wanted. The number rises with the pods that were really created, since a quota
 * may refuse them, and falls only with `replicas`. So the replacement of an evicted pod changes nothing.
 */
export class ReplicaCurves {
  readonly #cluster: Cluster;
  readonly #steps: Step[];
  readonly #sets = new Map<string, ReplicaSet>();
  readonly #families = new Map<string, Set<ReplicaSet>>();

  constructor(cluster: Cluster, steps: Step[]) {
    this.#cluster = cluster;
    this.#steps = steps;
  }

  podChanged(before: Pod | undefined, after: Pod | undefined, atMs: number): void {
    const set = this.#setOf((after ?? before) as Pod);
    set.live += Number(isReplica(after)) - Number(isReplica(before));
    set.ready += Number(isReplica(after) && after.ready) - Number(isReplica(before) && before.ready);
    const isNew = isReplica(after) && !isReplica(before);
    const renews = isNew && after.shape.id !== set.pod.shape.id && set.live <= set.wanted;
    if (isNew) set.pod = after;
    if (renews) this.#steps.push({ kind: "scale", atMs, pod: set.pod, replicas: set.wanted, renews });
    this.#review(set, atMs);
  }

  controllerChanged(kind: string, key: string, atMs: number): void {
    const set = this.#sets.get(`${kind} ${key}`);
    if (set) this.#review(set, atMs);
  }

  #setOf(pod: Pod): ReplicaSet {
    return getOrCreate(this.#sets, `${replicaKindOf(pod)} ${controllerKeyOf(pod)}`, () => {
      const family = getOrCreate(this.#families, workloadKeyOf(pod), () => new Set());
      const set = { pod, wanted: 0, live: 0, ready: 0, family };
      family.add(set);
      return set;
    });
  }

  #review(set: ReplicaSet, atMs: number): void {
    const { pod, live, family } = set;
    const controller = this.#cluster.get(replicaKindOf(pod) ?? "replicasets", controllerKeyOf(pod));
    const replicas = Math.min(controller?.replicas ?? live, Math.max(set.wanted, live));
    if (replicas === set.wanted) return;
    let afterReady = 0;
    if (replicas < set.wanted)
      for (const other of family) if (other !== set) afterReady += Math.min(other.ready, other.wanted);
    set.wanted = replicas;
    this.#steps.push({ kind: "scale", atMs, pod, replicas, afterReady });
  }
}
