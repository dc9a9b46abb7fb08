import type { Cluster } from "../model/cluster.ts";
import { HOSTNAME_LABEL, labelOf } from "../model/labels.ts";
import type { Misfit } from "../model/misfit.ts";
import type { Node } from "../model/node.ts";
import type { Pod, PodAffinityTerm, PodShape, Weighted } from "../model/pod.ts";
import { getOrCreate } from "./memo.ts";
import type { Sign } from "./node-info.ts";
import { countMatches, HeldTerms, termMatches } from "./pod-terms.ts";
import type { Tally } from "./tally.ts";
import type { TopologyCounts } from "./topology-counts.ts";

interface CountedTerm {
  readonly topologyKey: string;
  readonly matches: Tally;
  readonly misfit: Misfit;
}

interface CountedTerms {
  readonly affinity: readonly CountedTerm[];
  readonly antiAffinity: readonly CountedTerm[];
}

const repulsions = (shape: PodShape): Weighted<PodAffinityTerm>[] =>
  shape.antiAffinity.map((term) => ({ term, weight: 1 }));

/** The InterPodAffinity filter. */
export class PodAffinity {
  readonly #cluster: Cluster;
  readonly #topologyCounts: TopologyCounts;
  readonly #withAntiAffinity: HeldTerms;
  readonly #byShape = new Map<PodShape, CountedTerms>();

  constructor(cluster: Cluster, topologyCounts: TopologyCounts) {
    this.#cluster = cluster;
    this.#topologyCounts = topologyCounts;
    this.#withAntiAffinity = new HeldTerms(cluster, repulsions, () => cluster.podsWithAntiAffinity);
  }

  moved(pod: Pod, node: Node, sign: Sign): void {
    if (pod.shape.antiAffinity.length > 0) this.#withAntiAffinity.moved(pod, node, sign);
  }

  /** The scheduler skips this filter for a pod that has no terms and matches no placed pod's anti-affinity. */
  concerns(pod: Pod): boolean {
    const { affinity, antiAffinity } = pod.shape;
    return (
      affinity.length + antiAffinity.length > 0 ||
      this.#withAntiAffinity.towards(pod).some(({ weights }) => weights.size > 0)
    );
  }

  checkAffinity(pod: Pod, node: Node): Misfit | undefined {
    if (pod.shape.affinity.length === 0) return undefined;
    const { affinity } = getOrCreate(this.#byShape, pod.shape, this.#prepare);
    for (const { topologyKey, matches, misfit } of affinity) {
      const domain = labelOf(node.labels, topologyKey);
      if (domain === undefined || (matches.of(domain) === 0 && !this.#isFirst(pod, affinity))) return misfit;
    }
    return undefined;
  }

  checkAntiAffinity(pod: Pod, node: Node, hostnameOnly: boolean): Misfit | undefined {
    if (pod.shape.antiAffinity.length > 0) {
      for (const { topologyKey, matches, misfit } of getOrCreate(this.#byShape, pod.shape, this.#prepare)
        .antiAffinity) {
        if (hostnameOnly && topologyKey !== HOSTNAME_LABEL) continue;
        if (matches.of(labelOf(node.labels, topologyKey)) > 0) return misfit;
      }
    }
    for (const { term, weights } of this.#withAntiAffinity.towards(pod)) {
      const { topologyKey } = term;
      if (hostnameOnly && topologyKey !== HOSTNAME_LABEL) continue;
      if (weights.of(labelOf(node.labels, topologyKey)) > 0) {
        return { rule: "pod-anti-affinity", topologyKey, theirs: true };
      }
    }
    return undefined;
  }

  /** As in kube-scheduler: if no pod matches the terms and this pod matches its own, it may go anywhere. */
  #isFirst(pod: Pod, affinity: readonly CountedTerm[]): boolean {
    return (
      affinity.every(({ matches }) => matches.size === 0) &&
      pod.shape.affinity.every((term) => termMatches(this.#cluster, term, pod))
    );
  }

  readonly #prepare = ({ affinity, antiAffinity }: PodShape): CountedTerms => ({
    affinity: affinity.map((term) => ({
      topologyKey: term.topologyKey,
      matches: countMatches(this.#cluster, this.#topologyCounts, term, affinity),
      misfit: { rule: "pod-affinity", topologyKey: term.topologyKey },
    })),
    antiAffinity: antiAffinity.map((term) => ({
      topologyKey: term.topologyKey,
      matches: countMatches(this.#cluster, this.#topologyCounts, term),
      misfit: { rule: "pod-anti-affinity", topologyKey: term.topologyKey, theirs: false },
    })),
  });
}
