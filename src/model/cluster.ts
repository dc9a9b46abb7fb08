import type { ControlPlane } from "./control-plane.ts";
import type { Facts, Kind } from "./facts.ts";
import { type Labels, labelOf, type Selector, selects } from "./labels.ts";
import { belongsToNode, hasAffinity, type Pod, type PodShape } from "./pod.ts";
import { accumulate, type Resources } from "./resources.ts";

/** The pods on one node that hold resources: all but the finished. */
export interface NodeLoad {
  readonly pods: ReadonlySet<Pod>;
  readonly requested: Resources;
  readonly scoringRequested: Resources;
  /** How many of the pods are neither daemon nor static pods. */
  readonly workloadCount: number;
  /** Differs after every change, so that results derived from this load can be kept. */
  readonly revision: number;
}

interface MutableLoad {
  pods: Set<Pod>;
  requested: Record<string, number>;
  scoringRequested: Record<string, number>;
  workloadCount: number;
  revision: number;
  sorted: readonly Pod[] | undefined;
}

const NO_LOAD: NodeLoad = { pods: new Set(), requested: {}, scoringRequested: {}, workloadCount: 0, revision: 0 };
const NO_PODS: ReadonlySet<Pod> = new Set();

export const byKey = (a: { readonly key: string }, b: { readonly key: string }): number =>
  a.key < b.key ? -1 : Number(a.key > b.key);

function file<Key>(index: Map<Key, Set<Pod>>, key: Key, pod: Pod, present: boolean): void {
  const pods = index.get(key);
  if (present) {
    if (pods) pods.add(pod);
    else index.set(key, new Set([pod]));
  } else if (pods?.delete(pod) && pods.size === 0) {
    index.delete(key);
  }
}

/** The cluster's facts, with indexes that follow each change. */
export class Cluster {
  /** Kinds that could not be read. Their absence here proves nothing. */
  readonly unread = new Set<Kind>();
  /** Decides which scheduling rules apply. */
  controlPlane: ControlPlane = {};

  readonly #facts = new Map<Kind, Map<string, Facts[Kind]>>();
  readonly #revisions = new Map<Kind, number>();
  readonly #sorted = new Map<Kind, Facts[Kind][]>();
  readonly #loads = new Map<string, MutableLoad>();
  readonly #unbound = new Set<Pod>();
  readonly #withAntiAffinity = new Map<PodShape, Set<Pod>>();
  readonly #withAffinity = new Map<PodShape, Set<Pod>>();
  readonly #byLabel = new Map<string, Map<string, Set<Pod>>>();
  readonly #byClaim = new Map<string, Set<Pod>>();
  #revision: number;

  /** A copy of another cluster starts from that one's count of updates, so that it ends at the same revision. */
  constructor(revision = 0) {
    this.#revision = revision;
  }

  kinds(): Kind[] {
    return [...this.#facts.keys()];
  }

  all<K extends Kind>(kind: K): ReadonlyMap<string, Facts[K]> {
    return this.#store(kind);
  }

  /** By key, so that a tie is broken alike whatever the order in which the facts came. */
  sorted<K extends Kind>(kind: K): readonly Facts[K][] {
    const facts = this.#sorted.get(kind) ?? [...this.#store(kind).values()].sort(byKey);
    this.#sorted.set(kind, facts);
    return facts as Facts[K][];
  }

  get<K extends Kind>(kind: K, key: string): Facts[K] | undefined {
    return this.#store(kind).get(key);
  }

  put<K extends Kind>(kind: K, fact: Facts[K]): void {
    this.#replace(kind, fact.key, fact);
  }

  delete(kind: Kind, key: string): void {
    this.#replace(kind, key, undefined);
  }

  /** Differs after every change to facts of this kind. */
  revisionOf(kind: Kind): number {
    return this.#revisions.get(kind) ?? 0;
  }

  loadOf(nodeName: string): NodeLoad {
    return this.#loads.get(nodeName) ?? NO_LOAD;
  }

  /** The pods of a node's load, by key. */
  sortedPodsOn(nodeName: string): readonly Pod[] {
    const load = this.#loads.get(nodeName);
    return load ? (load.sorted ??= [...load.pods].sort(byKey)) : [];
  }

  /** Pods that have no node and have not finished. */
  get unboundPods(): ReadonlySet<Pod> {
    return this.#unbound;
  }

  /** Bound pods with required anti-affinity, which bars others too. */
  get podsWithAntiAffinity(): ReadonlyMap<PodShape, ReadonlySet<Pod>> {
    return this.#withAntiAffinity;
  }

  /** Bound pods whose affinity, required or preferred, changes the scores of others. */
  get podsWithAffinity(): ReadonlyMap<PodShape, ReadonlySet<Pod>> {
    return this.#withAffinity;
  }

  /** Bound pods that use the claim `namespace/name`. */
  podsUsingClaim(claimKey: string): ReadonlySet<Pod> {
    return this.#byClaim.get(claimKey) ?? NO_PODS;
  }

  /** Bound, unfinished pods of any namespace that match. The cost follows the matches when the selector has an `In`. */
  *boundPodsMatching(selector: Selector): Generator<Pod> {
    // The pods of one workload share their labels, and mostly come in a row.
    let [labels, matches]: [Labels?, boolean?] = [];
    for (const pods of this.#candidates(selector)) {
      for (const pod of pods) {
        if (pod.labels !== labels) {
          labels = pod.labels;
          matches = selects(selector, labels);
        }
        if (matches) yield pod;
      }
    }
  }

  #candidates(selector: Selector): ReadonlySet<Pod>[] {
    const sizeOf = (sets: ReadonlySet<Pod>[]): number => sets.reduce((total, pods) => total + pods.size, 0);
    let fewest: ReadonlySet<Pod>[] | undefined;
    for (const { key, operator, values } of selector) {
      if (operator !== "In") continue;
      const index = this.#labelIndex(key);
      const sets = [...new Set(values)].map((value) => index.get(value) ?? NO_PODS);
      if (!fewest || sizeOf(sets) < sizeOf(fewest)) fewest = sets;
    }
    return fewest ?? [...this.#loads.values()].map((load) => load.pods);
  }

  // Most labels are read by no selector, so a key is indexed only from its first use on.
  #labelIndex(key: string): Map<string, Set<Pod>> {
    let index = this.#byLabel.get(key);
    if (index) return index;
    index = new Map();
    this.#byLabel.set(key, index);
    for (const load of this.#loads.values()) {
      for (const pod of load.pods) {
        const value = labelOf(pod.labels, key);
        if (value !== undefined) file(index, value, pod, true);
      }
    }
    return index;
  }

  #store<K extends Kind>(kind: K): Map<string, Facts[K]> {
    let store = this.#facts.get(kind);
    if (!store) {
      store = new Map();
      this.#facts.set(kind, store);
    }
    return store as Map<string, Facts[K]>;
  }

  #replace<K extends Kind>(kind: K, key: string, fact: Facts[K] | undefined): void {
    const store = this.#store(kind);
    const previous = store.get(key);
    if (previous === fact) return;
    if (fact) store.set(key, fact);
    else store.delete(key);
    this.#revisions.set(kind, ++this.#revision);
    this.#sorted.delete(kind);
    if (kind !== "pods") return;
    if (previous) this.#index(previous as Pod, false);
    if (fact) this.#index(fact as Pod, true);
  }

  #index(pod: Pod, present: boolean): void {
    if (pod.phase === "finished") return;
    if (pod.nodeName === undefined) {
      if (present) this.#unbound.add(pod);
      else this.#unbound.delete(pod);
      return;
    }
    this.#charge(pod.nodeName, pod, present);
    if (pod.shape.antiAffinity.length > 0) file(this.#withAntiAffinity, pod.shape, pod, present);
    if (hasAffinity(pod.shape)) file(this.#withAffinity, pod.shape, pod, present);
    for (const { claim } of pod.volumes) file(this.#byClaim, `${pod.shape.namespace}/${claim}`, pod, present);
    for (const [key, index] of this.#byLabel) {
      const value = labelOf(pod.labels, key);
      if (value !== undefined) file(index, value, pod, present);
    }
  }

  #charge(nodeName: string, pod: Pod, present: boolean): void {
    let load = this.#loads.get(nodeName);
    if (!load) {
      load = { pods: new Set(), requested: {}, scoringRequested: {}, workloadCount: 0, revision: 0, sorted: undefined };
      this.#loads.set(nodeName, load);
    }
    const sign = present ? 1 : -1;
    if (present) load.pods.add(pod);
    else load.pods.delete(pod);
    accumulate(load.requested, pod.shape.requests, sign);
    accumulate(load.scoringRequested, pod.shape.scoringRequests, sign);
    if (!belongsToNode(pod)) load.workloadCount += sign;
    load.revision = this.#revision;
    load.sorted = undefined;
    if (load.pods.size === 0) this.#loads.delete(nodeName);
  }
}
