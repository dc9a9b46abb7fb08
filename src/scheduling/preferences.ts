import type { Cluster } from "../model/cluster.ts";
import { HOSTNAME_LABEL, labelOf, ZONE_LABEL } from "../model/labels.ts";
import type { Node } from "../model/node.ts";
import type { Pod, PodAffinityTerm, PodShape, SpreadConstraint, Weighted } from "../model/pod.ts";
import { ownerResourceOf } from "../model/workloads.ts";
import type { Census } from "./census.ts";
import type { Sign } from "./host.ts";
import { obtain } from "./memo.ts";
import { countMatches, HeldTerms } from "./pod-terms.ts";
import { countSpread } from "./spread.ts";

const DEFAULT_SKEWS = [
  [HOSTNAME_LABEL, 3],
  [ZONE_LABEL, 5],
] as const;

const hasAttractions = (shape: PodShape): boolean => shape.preferredAffinity.length + shape.affinity.length > 0;

const attractions = (shape: PodShape): Weighted<PodAffinityTerm>[] => [
  ...shape.preferredAffinity,
  ...shape.affinity.map((term) => ({ term, weight: 1 })),
];

function attractingPods(cluster: Cluster): Map<PodShape, Pod[]> {
  const byShape = new Map<PodShape, Pod[]>();
  for (const name of cluster.all("nodes").keys()) {
    for (const pod of cluster.loadOf(name).pods) {
      if (hasAttractions(pod.shape)) obtain(byShape, pod.shape, () => []).push(pod);
    }
  }
  return byShape;
}

/** The scores that depend on where other pods are. Each gives one value for each node, before any scaling. */
export class Preferences {
  readonly #cluster: Cluster;
  readonly #census: Census;
  readonly #attracting: HeldTerms;

  constructor(cluster: Cluster, census: Census) {
    this.#cluster = cluster;
    this.#census = census;
    this.#attracting = new HeldTerms(cluster, attractions, () => attractingPods(cluster));
  }

  moved(pod: Pod, node: Node, sign: Sign): void {
    if (hasAttractions(pod.shape)) this.#attracting.moved(pod, node, sign);
  }

  /** The weight of the pod's preferred terms, and of other pods' terms towards it. More is better. */
  attraction(pod: Pod, nodes: readonly Node[]): number[] {
    const pulls = [
      ...pod.shape.preferredAffinity.map(({ term, weight }) => ({
        term,
        weight,
        tally: countMatches(this.#cluster, this.#census, term),
      })),
      ...this.#attracting.towards(pod).map(({ term, weights }) => ({ term, weight: 1, tally: weights })),
    ];
    return nodes.map(({ labels }) =>
      pulls.reduce((sum, { term, weight, tally }) => sum + weight * tally.of(labelOf(labels, term.topologyKey)), 0),
    );
  }

  /** How full each node's domains are of the pod's kind. Less is better; a node that lacks a needed label has none. */
  crowding(pod: Pod, nodes: readonly Node[]): (number | undefined)[] {
    const { shape } = pod;
    const stated = shape.spread.filter(({ required }) => !required);
    const keys = stated.map(({ topologyKey }) => topologyKey);
    const labelled = (node: Node): boolean => keys.every((key) => labelOf(node.labels, key) !== undefined);
    const counts = (shape.spread.length > 0 ? stated : this.#defaultSpread(pod)).map((constraint) => {
      const domains = new Set(nodes.filter(labelled).map((node) => labelOf(node.labels, constraint.topologyKey)));
      return { ...countSpread(this.#census, shape, constraint, keys), weight: Math.log(domains.size + 2) };
    });
    return nodes.map((node) => {
      if (!labelled(node)) return undefined;
      let sum = 0;
      for (const { constraint, pods, weight } of counts) {
        const domain = labelOf(node.labels, constraint.topologyKey);
        if (domain !== undefined) sum += pods.of(domain) * weight + constraint.maxSkew - 1;
      }
      return Math.round(sum);
    });
  }

  #defaultSpread({ shape, traits: { owner } }: Pod): SpreadConstraint[] {
    const kind = ownerResourceOf(owner);
    if (!owner || !kind || kind === "jobs" || kind === "daemonsets") return [];
    const selector = this.#cluster.get(kind, `${shape.namespace}/${owner.name}`)?.selector;
    if (!selector?.length) return [];
    const common = { selector, minDomains: 1, required: false, honorsAffinity: true, honorsTaints: false };
    return DEFAULT_SKEWS.map(([topologyKey, maxSkew]) => ({ topologyKey, maxSkew, ...common }));
  }
}
