import type { Cluster } from "../model/cluster.ts";
import { HOSTNAME_LABEL, labelOf } from "../model/labels.ts";
import type { Node } from "../model/node.ts";
import { hasAffinity, type Pod, type PodAffinityTerm, type PodShape, type Weighted } from "../model/pod.ts";
import type { Profile } from "../model/profile.ts";
import type { EffectiveShapes } from "./effective-shapes.ts";
import type { Sign } from "./node-info.ts";
import { countMatches, HeldTerms } from "./pod-terms.ts";
import { countSpread } from "./spread.ts";
import type { TopologyCounts } from "./topology-counts.ts";

const preferredTerms = (shape: PodShape): readonly Weighted<PodAffinityTerm>[] => shape.preferredAffinity;
const requiredTerms = (shape: PodShape): Weighted<PodAffinityTerm>[] =>
  shape.affinity.map((term) => ({ term, weight: 1 }));

/** The scores that depend on where other pods are. Each gives one value for each node, before any scaling. */
export class Preferences {
  readonly #cluster: Cluster;
  readonly #topologyCounts: TopologyCounts;
  readonly #shapes: EffectiveShapes;
  readonly #preferred: HeldTerms;
  readonly #required: HeldTerms;

  constructor(cluster: Cluster, topologyCounts: TopologyCounts, shapes: EffectiveShapes) {
    this.#cluster = cluster;
    this.#topologyCounts = topologyCounts;
    this.#shapes = shapes;
    const holders = () => cluster.podsWithAffinity;
    this.#preferred = new HeldTerms(cluster, preferredTerms, holders);
    this.#required = new HeldTerms(cluster, requiredTerms, holders);
  }

  moved(pod: Pod, node: Node, sign: Sign): void {
    if (!hasAffinity(pod.shape)) return;
    this.#preferred.moved(pod, node, sign);
    this.#required.moved(pod, node, sign);
  }

  /** The weight of the pod's preferred terms, and of other pods' terms towards it. More is better. */
  attraction(pod: Pod, nodes: readonly Node[], profile: Profile): number[] {
    if (profile.ignorePreferredTermsOfExistingPods && pod.shape.preferredAffinity.length === 0) return [];
    const pulls = [
      ...pod.shape.preferredAffinity.map(({ term, weight }) => ({
        term,
        weight,
        tally: countMatches(this.#cluster, this.#topologyCounts, term),
      })),
      ...this.#preferred.towards(pod).map(({ term, weights }) => ({ term, weight: 1, tally: weights })),
      ...this.#required
        .towards(pod)
        .map(({ term, weights }) => ({ term, weight: profile.hardPodAffinityWeight, tally: weights })),
    ];
    if (pulls.length === 0) return [];
    return nodes.map(({ labels }) =>
      pulls.reduce((sum, { term, weight, tally }) => sum + weight * tally.of(labelOf(labels, term.topologyKey)), 0),
    );
  }

  /** The weighted count of matching pods in each node's domains. Less is better; a node without a needed label has none. */
  topologySpreadScore(pod: Pod, nodes: readonly Node[], profile: Profile): (number | undefined)[] {
    const { shape } = pod;
    const all = shape.spread.length > 0 ? shape.spread : this.#shapes.defaultSpreadOf(pod, profile);
    const soft = all.filter(({ required }) => !required);
    if (soft.length === 0) return [];
    // Under the system's default constraints, a node without a zone is still scored by its hostname.
    const isSystemDefault = shape.spread.length === 0 && !profile.defaultConstraints;
    const keys = isSystemDefault ? [] : soft.map(({ topologyKey }) => topologyKey);
    const labelled = (node: Node): boolean => keys.every((key) => labelOf(node.labels, key) !== undefined);
    const sums = nodes.map((node): number | undefined => (labelled(node) ? 0 : undefined));
    for (const constraint of soft) {
      const { topologyKey, maxSkew } = constraint;
      const isByHost = topologyKey === HOSTNAME_LABEL;
      const domains = nodes.map(({ labels }) => labelOf(labels, topologyKey));
      const scored = keys.length === 0 ? domains : domains.filter((_, i) => sums[i] !== undefined);
      const weight = Math.log((isByHost ? scored.length : new Set(scored).size) + 2);
      // Over hostnames, the scheduler counts the node's pods without asking the node policies.
      const counted = isByHost ? { ...constraint, honorsAffinity: false, honorsTaints: false } : constraint;
      const { pods } = countSpread(this.#topologyCounts, shape, counted, keys);
      domains.forEach((domain, i) => {
        const sum = sums[i];
        if (sum !== undefined && domain !== undefined) sums[i] = sum + (pods.of(domain) * weight + maxSkew - 1);
      });
    }
    return sums.map((sum) => sum && Math.round(sum));
  }
}
