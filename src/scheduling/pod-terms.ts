import type { Cluster } from "../model/cluster.ts";
import { type Labels, labelOf, selects } from "../model/labels.ts";
import type { Node } from "../model/node.ts";
import type { Pod, PodAffinityTerm, PodShape, Weighted } from "../model/pod.ts";
import { getOrCreate, textOf } from "./memo.ts";
import type { Sign } from "./node-info.ts";
import { PodSelectorIndex } from "./selector-index.ts";
import { Tally } from "./tally.ts";
import type { TopologyCounts } from "./topology-counts.ts";

/** The API server gives every namespace this label, so it is known even when namespaces cannot be read. */
const NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name";

export function termMatches(cluster: Cluster, term: PodAffinityTerm, pod: Pod): boolean {
  if (!selects(term.selector, pod.labels)) return false;
  const { namespace } = pod.shape;
  if (term.namespaces.includes(namespace)) return true;
  if (!term.namespaceSelector) return false;
  const labels = cluster.get("namespaces", namespace)?.labels;
  return selects(term.namespaceSelector, { [NAMESPACE_NAME_LABEL]: namespace, ...labels });
}

const namespacesOf = (term: PodAffinityTerm): readonly string[] | undefined =>
  term.namespaceSelector ? undefined : term.namespaces;

/** The pods that match all of `terms`, by the topology key of `term`, which is one of them. */
export function countMatches(
  cluster: Cluster,
  topologyCounts: TopologyCounts,
  term: PodAffinityTerm,
  terms: readonly PodAffinityTerm[] = [term],
): Tally {
  return topologyCounts.tally(`terms|${term.topologyKey}|${terms.map(textOf).join()}`, {
    selector: term.selector,
    namespaces: namespacesOf(term),
    topologyKey: term.topologyKey,
    counts: (pod) => terms.every((each) => termMatches(cluster, each, pod)),
  });
}

/** An affinity term of placed pods, with the sum of their weights in each topology domain. */
export interface HeldTerm {
  readonly term: PodAffinityTerm;
  readonly weights: Tally;
}

interface Entry extends HeldTerm {
  /** Bound pods not yet in `weights`. They are counted when an incoming pod first matches the term. */
  readonly uncounted: { readonly pods: Iterable<Pod>; readonly weight: number }[];
}

type TermsOf = (shape: PodShape) => readonly Weighted<PodAffinityTerm>[];
type Holders = () => Iterable<readonly [PodShape, Iterable<Pod>]>;

const NONE: readonly HeldTerm[] = [];

/** The affinity terms of placed pods, indexed by the incoming pods that they match. */
export class HeldTerms {
  readonly #cluster: Cluster;
  readonly #termsOf: TermsOf;
  readonly #entries = new Map<string, Entry>();
  readonly #bySelector = new PodSelectorIndex<Entry>();
  readonly #byIncomingPod = new Map<Labels, { namespace: string; entriesThen: number; terms: HeldTerm[] }>();
  #unreadHolders: Holders | undefined;

  constructor(cluster: Cluster, termsOf: TermsOf, boundHolders: Holders) {
    this.#cluster = cluster;
    this.#termsOf = termsOf;
    this.#unreadHolders = boundHolders;
  }

  moved(pod: Pod, node: Node, sign: Sign): void {
    for (const { term, weight } of this.#termsOf(pod.shape)) {
      this.#entry(term).weights.add(labelOf(node.labels, term.topologyKey), sign * weight);
    }
  }

  towards(pod: Pod): readonly HeldTerm[] {
    if (this.#unreadHolders) this.#readHolders(this.#unreadHolders);
    if (this.#entries.size === 0) return NONE;
    const known = this.#byIncomingPod.get(pod.labels);
    const current = known?.entriesThen === this.#entries.size && known.namespace === pod.shape.namespace;
    return current ? known.terms : this.#find(pod);
  }

  #find(pod: Pod): HeldTerm[] {
    const terms: HeldTerm[] = [];
    this.#bySelector.visit(pod.shape.namespace, pod.labels, (entry) => {
      if (termMatches(this.#cluster, entry.term, pod)) terms.push(this.#counted(entry));
    });
    // Sorted, so that the reported failure does not depend on the order in which terms were seen.
    terms.sort((a, b) => (a.term.topologyKey < b.term.topologyKey ? -1 : 1));
    this.#byIncomingPod.set(pod.labels, { namespace: pod.shape.namespace, entriesThen: this.#entries.size, terms });
    return terms;
  }

  #readHolders(holders: Holders): void {
    this.#unreadHolders = undefined;
    for (const [shape, pods] of holders()) {
      for (const { term, weight } of this.#termsOf(shape)) this.#entry(term).uncounted.push({ pods, weight });
    }
  }

  // Removed pods are counted here too, since `moved` has already subtracted them.
  #counted(entry: Entry): HeldTerm {
    for (const { pods, weight } of entry.uncounted.splice(0)) {
      for (const { nodeName = "" } of pods) {
        const node = this.#cluster.get("nodes", nodeName);
        if (node) entry.weights.add(labelOf(node.labels, entry.term.topologyKey), weight);
      }
    }
    return entry;
  }

  #entry(term: PodAffinityTerm): Entry {
    return getOrCreate(this.#entries, textOf(term), () => {
      const entry = { term, weights: new Tally(), uncounted: [] };
      if (term.selector) this.#bySelector.add(term.selector, namespacesOf(term), entry);
      return entry;
    });
  }
}
