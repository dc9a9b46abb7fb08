import { labelOf, selects } from "../model/labels.ts";
import type { Misfit } from "../model/misfit.ts";
import type { Node } from "../model/node.ts";
import type { Pod, PodShape, SpreadConstraint } from "../model/pod.ts";
import type { Domains } from "./domains.ts";
import { getOrCreate, textOf } from "./memo.ts";
import { selectsNode } from "./node-affinity.ts";
import { barringTaint } from "./taints.ts";
import type { PodTally } from "./tally.ts";
import type { TopologyCounts } from "./topology-counts.ts";

/** One constraint, with the nodes and the pods that it counts. */
export interface SpreadCount {
  readonly constraint: SpreadConstraint;
  readonly pods: PodTally;
  readonly nodesId: string;
  readonly domainOf: (node: Node) => string | undefined;
}

/** Only nodes that have all of `neededKeys` count. */
export function countSpread(
  topologyCounts: TopologyCounts,
  shape: PodShape,
  constraint: SpreadConstraint,
  neededKeys: readonly string[],
): SpreadCount {
  const { selector, topologyKey, honorsAffinity, honorsTaints } = constraint;
  const { namespace } = shape;
  const counted = (node: Node): boolean => {
    for (const key of neededKeys) if (labelOf(node.labels, key) === undefined) return false;
    return (!honorsAffinity || selectsNode(shape, node)) && !(honorsTaints && barringTaint(shape, node));
  };
  const nodesId = [
    topologyKey,
    neededKeys.join(),
    honorsAffinity ? textOf(shape.nodeSelector) + textOf(shape.nodeAffinity) : "",
    honorsTaints ? textOf(shape.tolerations) : "",
  ].join("|");
  const pods = topologyCounts.tally(`spread|${namespace}|${textOf(selector)}|${nodesId}`, {
    // For topology spread, kube-scheduler treats an empty selector as matching no pod.
    selector: selector?.length ? selector : undefined,
    namespaces: [namespace],
    topologyKey,
    counts: (pod, node) => pod.shape.namespace === namespace && pod.deletionMs === undefined && counted(node),
  });
  return {
    constraint,
    pods,
    nodesId,
    domainOf: (node) => (counted(node) ? labelOf(node.labels, topologyKey) : undefined),
  };
}

/** A node without a constraint's label can never take the pod, whatever the other nodes hold. */
export function spreadLabelMisfit(shape: PodShape, node: Node): Misfit | undefined {
  for (const { required, topologyKey } of shape.spread) {
    if (required && labelOf(node.labels, topologyKey) === undefined) {
      return { rule: "spread", topologyKey, why: "no-label" };
    }
  }
  return undefined;
}

/** The PodTopologySpread filter, for nodes that have the labels. */
export class Spread {
  readonly #topologyCounts: TopologyCounts;
  readonly #domains: Domains;
  readonly #byShape = new Map<PodShape, (SpreadCount & { readonly misfit: Misfit })[]>();

  constructor(topologyCounts: TopologyCounts, domains: Domains) {
    this.#topologyCounts = topologyCounts;
    this.#domains = domains;
  }

  check(pod: Pod, shape: PodShape, node: Node): Misfit | undefined {
    if (shape.spread.length === 0) return undefined;
    for (const count of getOrCreate(this.#byShape, shape, this.#prepare)) {
      const { selector, topologyKey, maxSkew } = count.constraint;
      const there = count.pods.of(labelOf(node.labels, topologyKey));
      if (there < maxSkew) continue;
      const skew = there - this.#minimum(count);
      if (skew > maxSkew || (skew === maxSkew && selects(selector, pod.labels))) return count.misfit;
    }
    return undefined;
  }

  /** kube-scheduler counts no bound pod under an empty selector, but it does count nominated pods. */
  checkEmptySelectors(shape: PodShape, nominees: readonly Pod[]): Misfit | undefined {
    const there = nominees.filter((nominee) => nominee.shape.namespace === shape.namespace).length;
    return getOrCreate(this.#byShape, shape, this.#prepare).find(({ constraint, nodesId, domainOf }) => {
      if (constraint.selector?.length !== 0 || there < constraint.maxSkew) return false;
      return constraint.minDomains > 1 || this.#domains.count(nodesId, domainOf) > 1;
    })?.misfit;
  }

  #minimum({ constraint, pods, nodesId, domainOf }: SpreadCount): number {
    const domains = this.#domains.count(nodesId, domainOf);
    return domains < constraint.minDomains || pods.size < domains ? 0 : pods.lowest;
  }

  readonly #prepare = (shape: PodShape): (SpreadCount & { readonly misfit: Misfit })[] => {
    const required = shape.spread.filter((constraint) => constraint.required);
    const keys = required.map(({ topologyKey }) => topologyKey);
    return required.map((constraint) => ({
      ...countSpread(this.#topologyCounts, shape, constraint, keys),
      misfit: { rule: "spread", topologyKey: constraint.topologyKey, why: "skew" },
    }));
  };
}
