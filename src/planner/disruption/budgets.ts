import type { Cluster } from "../../model/cluster.ts";
import { type Labels, selects } from "../../model/labels.ts";
import { isMarkedForDeletion } from "../../model/node.ts";
import type { Pod } from "../../model/pod.ts";
import type { DrainBlock } from "../../model/reasons.ts";
import type { Budget } from "../../model/workloads.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { PodSelectorIndex } from "../../scheduling/selector-index.ts";

/** How the Eviction API treats one pod. */
export type EvictionCost =
  | { readonly kind: "free" }
  | { readonly kind: "spends"; readonly budget: Budget }
  | { readonly kind: "refused"; readonly block: DrainBlock };

function indexOf(cluster: Cluster): PodSelectorIndex<Budget> {
  const index = new PodSelectorIndex<Budget>();
  for (const budget of cluster.sorted("poddisruptionbudgets")) {
    if (budget.selector) index.add(budget.selector, [budget.namespace], budget);
  }
  return index;
}

/** Disruption budgets as the API server applies them, and what one pass has spent of them. */
export class Budgets {
  readonly #cluster: Cluster;
  readonly #spent = new Map<Budget, number>();
  readonly #matches = new Map<string, Map<Labels, Budget[]>>();
  #index: PodSelectorIndex<Budget> | undefined;
  /** The budgets of the pods on nodes that are being drained. */
  #draining: ReadonlySet<Budget> | undefined;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  selecting({ shape: { namespace }, labels }: Pod): readonly Budget[] {
    if (this.#cluster.all("poddisruptionbudgets").size === 0) return [];
    const known = getOrCreate(this.#matches, namespace, () => new Map());
    return getOrCreate(known, labels, () => {
      const budgets: Budget[] = [];
      (this.#index ??= indexOf(this.#cluster)).visit(namespace, labels, (budget) => {
        if (selects(budget.selector, labels)) budgets.push(budget);
      });
      return budgets.sort((a, b) => (a.key < b.key ? -1 : 1));
    });
  }

  costOf(pod: Pod): EvictionCost {
    if (pod.phase !== "running" || pod.deletionMs !== undefined) return { kind: "free" };
    if (this.#cluster.unread.has("poddisruptionbudgets")) return { kind: "refused", block: { why: "budgets-unread" } };
    const budgets = this.selecting(pod);
    const budget = budgets[0];
    if (!budget) return { kind: "free" };
    if (budgets.length > 1)
      return { kind: "refused", block: { why: "several-budgets", budgets: budgets.map(({ key }) => key) } };

    const healthy = budget.currentHealthy >= budget.desiredHealthy && budget.desiredHealthy > 0;
    if (!pod.ready && (budget.alwaysAllowsUnready || healthy)) return { kind: "free" };
    const allows = budget.current && budget.disruptionsAllowed > (this.#spent.get(budget) ?? 0);
    return allows ? { kind: "spends", budget } : { kind: "refused", block: this.#blockBy(budget, 1) };
  }

  /**
   * The pod that would stop a drain of these. One disruption is enough for several pods whose replacements give
   * it back in turn; a pod with no controller gives nothing back.
   */
  obstacleTo(pods: readonly Pod[]): { readonly pod: Pod; readonly block: DrainBlock } | undefined {
    const tallies = new Map<Budget, { all: number; bare: number }>();
    for (const pod of pods) {
      const cost = this.costOf(pod);
      if (cost.kind === "refused") return { pod, block: cost.block };
      if (cost.kind === "free") continue;
      const { budget } = cost;
      const tally = getOrCreate(tallies, budget, () => ({ all: 0, bare: 0 }));
      tally.all++;
      if (!pod.traits.owner) tally.bare++;
      const left = budget.disruptionsAllowed - (this.#spent.get(budget) ?? 0);
      const needed = Math.min(tally.all, tally.bare + 1);
      if (left < needed) return { pod, block: this.#blockBy(budget, needed) };
    }
    return undefined;
  }

  spend(pods: readonly Pod[]): void {
    for (const pod of pods) {
      const cost = this.costOf(pod);
      if (cost.kind === "spends") this.#spent.set(cost.budget, (this.#spent.get(cost.budget) ?? 0) + 1);
    }
  }

  #blockBy(budget: Budget, needed: number): DrainBlock {
    const cluster = this.#cluster;
    this.#draining ??= new Set(
      [...cluster.all("nodes").values()]
        .filter(isMarkedForDeletion)
        .flatMap(({ key }) => [...cluster.loadOf(key).pods].flatMap((pod) => this.selecting(pod))),
    );
    const isInUse = budget.current && (budget.disruptionsAllowed >= needed || this.#draining.has(budget));
    return { why: isInUse ? "budget-in-use" : "budget", budget: budget.key };
  }
}
