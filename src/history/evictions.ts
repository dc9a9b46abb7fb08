import type { Cluster } from "../model/cluster.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import { belongsToNode, isSurged, type Pod, podPath } from "../model/pod.ts";
import type { Actor, Evictor, HistoryEvent, PodRef } from "./records.ts";

/** By the reason of a pod's DisruptionTarget condition. */
const EVICTORS = new Map<string | undefined, Evictor>([
  ["EvictionByEvictionAPI", "eviction-api"],
  ["PreemptionByScheduler", "preemption"],
  ["PreemptionByKubeScheduler", "preemption"],
  ["DeletionByTaintManager", "taint"],
  ["TerminationByKubelet", "kubelet"],
  ["DeletionByPodGC", "node-lost"],
]);
/** From Kubernetes 1.26 on, every eviction sets that condition. */
const FIRST_MINOR_WITH_CONDITION = 26;
/** How long after a pod has stopped a new pod of its controller still counts as its replacement. */
const REPLACEMENT_WAIT_MS = 2 * MINUTE_MS;
const REMEMBERED_MS = HOUR_MS;

interface Departure {
  readonly pod: PodRef;
  readonly from: string;
  readonly untilMs: number;
}

export const refOf = (pod: Pod): PodRef => ({ key: pod.key, path: podPath(pod) });

/** A StatefulSet's pod is replaced only by its namesake. */
function successionOf({ name, shape, traits: { owner } }: Pod): string | undefined {
  return owner && `${shape.namespace}/${owner.kind}/${owner.kind === "StatefulSet" ? name : owner.name}`;
}

const hasEnded = (pod: Pod | undefined): boolean => !pod || pod.deletionMs !== undefined || pod.phase === "finished";

/** Tells who evicted a pod, which new pod took its place, and where that went. */
export class Evictions {
  readonly #cluster: Cluster;
  readonly #drainerOf: (node: string) => Actor | undefined;
  /** When each pod was found to be evicted, by its key. */
  readonly #evictedMs = new Map<string, number>();
  /** Pods that await a replacement, by what would replace them. */
  readonly #departures = new Map<string, Departure[]>();
  /** By the key of a replacement that has no node yet. */
  readonly #unbound = new Map<string, Departure>();

  constructor(cluster: Cluster, drainerOf: (node: string) => Actor | undefined) {
    this.#cluster = cluster;
    this.#drainerOf = drainerOf;
  }

  /** The events that this change of a pod shows. */
  changed(before: Pod | undefined, after: Pod | undefined, atMs: number): HistoryEvent[] {
    if (before?.nodeName === undefined) return this.#followReplacement(before, after, atMs);
    if (hasEnded(before)) return [];
    // A surged pod is replaced before it is evicted.
    if (after && isSurged(after) && !isSurged(before)) this.#awaitReplacement(after, atMs);
    const by = hasEnded(after) ? this.#evictorOf(after ?? before, before.nodeName) : undefined;
    return by ? this.evicted(before, by, atMs) : [];
  }

  /** Nothing for a pod whose eviction has been told. */
  evicted(pod: Pod, by: Evictor, atMs: number): HistoryEvent[] {
    if (belongsToNode(pod) || this.#evictedMs.has(pod.key)) return [];
    this.#evictedMs.set(pod.key, atMs);
    if (!isSurged(pod)) this.#awaitReplacement(pod, atMs);
    return [{ kind: "evicted", pod: refOf(pod), node: pod.nodeName ?? "", by }];
  }

  forgetOld(atMs: number): void {
    for (const [key, evictedMs] of this.#evictedMs) if (atMs - evictedMs > REMEMBERED_MS) this.#evictedMs.delete(key);
    for (const [succession, departures] of this.#departures) {
      const waiting = departures.filter(({ untilMs }) => atMs <= untilMs);
      if (waiting.length > 0) this.#departures.set(succession, waiting);
      else this.#departures.delete(succession);
    }
  }

  #evictorOf({ disruption, phase }: Pod, node: string): Evictor | undefined {
    const stated = EVICTORS.get(disruption);
    if (stated && stated !== "eviction-api") return stated;
    if (!stated && phase === "finished") return undefined;
    if (!stated && !this.#cluster.get("nodes", node)) return "node-lost";
    if (!stated && (this.#cluster.controlPlane.minor ?? 0) >= FIRST_MINOR_WITH_CONDITION) return undefined;
    const drainer = this.#drainerOf(node);
    if (drainer === "bellows") return drainer;
    return drainer || this.#cluster.get("nodes", node)?.unschedulable ? "drain" : stated;
  }

  #awaitReplacement(pod: Pod, atMs: number): void {
    const succession = successionOf(pod);
    if (succession === undefined) return;
    const untilMs = atMs + pod.traits.graceSeconds * SECOND_MS + REPLACEMENT_WAIT_MS;
    const departures = this.#departures.get(succession) ?? [];
    departures.push({ pod: refOf(pod), from: pod.nodeName ?? "", untilMs });
    this.#departures.set(succession, departures);
  }

  #followReplacement(before: Pod | undefined, after: Pod | undefined, atMs: number): HistoryEvent[] {
    if (!after) this.#unbound.delete(before?.key ?? "");
    if (!after || this.#departures.size + this.#unbound.size === 0) return [];
    const events: HistoryEvent[] = [];
    const replaced = before ? undefined : this.#departures.get(successionOf(after) ?? "")?.shift();
    if (replaced && atMs <= replaced.untilMs) {
      this.#unbound.set(after.key, replaced);
      events.push({ kind: "replaced", pod: replaced.pod, replacement: refOf(after) });
    }
    const departure = this.#unbound.get(after.key);
    if (departure && after.nodeName !== undefined) {
      this.#unbound.delete(after.key);
      const { pod, from } = departure;
      events.push({ kind: "moved", pod, replacement: refOf(after), from, to: after.nodeName });
    }
    return events;
  }
}
