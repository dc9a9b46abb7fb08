import type { Cluster } from "../model/cluster.ts";
import { labelOf, type Selector, selects } from "../model/labels.ts";
import type { Node } from "../model/node.ts";
import type { Pod } from "../model/pod.ts";
import { getOrCreate } from "./memo.ts";
import type { AssumedPod, NodeInfos, Sign } from "./node-info.ts";
import { leastBy, PodSelectorIndex } from "./selector-index.ts";
import { PodTally } from "./tally.ts";

/** Which pods to count, and by which node label. */
export interface CountQuery {
  readonly selector: Selector | undefined;
  /** Only pods of these namespaces count. Absent means any namespace. */
  readonly namespaces: readonly string[] | undefined;
  readonly topologyKey: string;
  /** A further test for the pods that match the selector. */
  readonly counts: (pod: Pod, node: Node) => boolean;
}

interface CountResult {
  readonly query: CountQuery;
  readonly tally: PodTally;
}

/** For a pod that the query's selector is known to match. */
function countMatching({ query, tally }: CountResult, pod: Pod, node: Node, sign: Sign): void {
  if (query.counts(pod, node)) tally.add(labelOf(node.labels, query.topologyKey), sign);
}

function count(result: CountResult, pod: Pod, node: Node, sign: Sign): void {
  if (selects(result.query.selector, pod.labels)) countMatching(result, pod, node, sign);
}

/** Counts of pods by topology domain. Each is taken when first asked for, and follows every move from then on. */
export class TopologyCounts {
  readonly #cluster: Cluster;
  readonly #hosts: NodeInfos;
  readonly #results = new Map<string, CountResult>();
  readonly #bySelector = new PodSelectorIndex<CountResult>();
  readonly #assumedByLabel = new Map<string, Map<string, Set<AssumedPod>>>();

  constructor(cluster: Cluster, hosts: NodeInfos) {
    this.#cluster = cluster;
    this.#hosts = hosts;
  }

  /** Queries with the same id share one tally, so they must be the same query. */
  tally(id: string, query: CountQuery): PodTally {
    return getOrCreate(this.#results, id, () => this.#result(query)).tally;
  }

  moved(pod: Pod, node: Node, sign: Sign): void {
    if (this.#results.size === 0) return;
    this.#bySelector.visit(pod.shape.namespace, pod.labels, (result) => count(result, pod, node, sign));
  }

  assumedChanged(assumed: AssumedPod, sign: Sign): void {
    if (this.#assumedByLabel.size === 0) return;
    for (const key in assumed.pod.labels) {
      const index = this.#assumedByLabel.get(key);
      if (index) file(index, key, assumed, sign);
    }
  }

  #result(query: CountQuery): CountResult {
    const result = { query, tally: new PodTally() };
    const { selector, namespaces } = query;
    if (!selector) return result;
    this.#bySelector.add(selector, namespaces, result);
    for (const pod of this.#cluster.boundPodsMatching(selector)) {
      if (namespaces && !namespaces.includes(pod.shape.namespace)) continue;
      const host = this.#hosts.keeping(pod);
      if (host) countMatching(result, pod, host.node, 1);
    }
    for (const { pod, host } of this.#assumedNear(selector)) count(result, pod, host.node, 1);
    return result;
  }

  #assumedNear(selector: Selector): AssumedPod[] {
    const narrowest = leastBy(selector, (key, value) => this.#assumedBy(key).get(value)?.size ?? 0);
    if (!narrowest) return this.#allAssumed();
    const index = this.#assumedBy(narrowest.key);
    return [...new Set(narrowest.values)].flatMap((value) => [...(index.get(value) ?? [])]);
  }

  #assumedBy(key: string): Map<string, Set<AssumedPod>> {
    return getOrCreate(this.#assumedByLabel, key, () => {
      const index = new Map<string, Set<AssumedPod>>();
      for (const assumed of this.#allAssumed()) file(index, key, assumed, 1);
      return index;
    });
  }

  #allAssumed(): AssumedPod[] {
    return [...this.#hosts.all()].flatMap((host) => host.assumedPods);
  }
}

function file(index: Map<string, Set<AssumedPod>>, key: string, assumed: AssumedPod, sign: Sign): void {
  const value = labelOf(assumed.pod.labels, key);
  if (value === undefined) return;
  if (sign > 0) getOrCreate(index, value, () => new Set()).add(assumed);
  else index.get(value)?.delete(assumed);
}
