import type { Cluster } from "../model/cluster.ts";
import { type Labels, selectorOf, selects } from "../model/labels.ts";
import type { Pod } from "../model/pod.ts";
import type { Budget } from "../model/workloads.ts";
import type { WriteOutcome } from "../ports/cluster.ts";
import type { Kubelets } from "./kubelets.ts";
import { CONTROLLER_DELAY_MS, type Workload } from "./workloads.ts";
import type { World } from "./world.ts";

export type BudgetSpec = ({ readonly minAvailable: number } | { readonly maxUnavailable: number }) & {
  readonly name?: string;
  /** The workload's labels unless given. */
  readonly labels?: Labels;
  readonly alwaysAllowsUnready?: boolean;
};

export const covers = (budget: Budget, pod: Pod): boolean =>
  budget.namespace === pod.shape.namespace && selects(budget.selector, pod.labels);

type BudgetStatus = Pick<Budget, "currentHealthy" | "desiredHealthy" | "disruptionsAllowed">;

export const isHealthy = (pod: Pod | undefined): boolean => !!pod?.ready && pod.deletionMs === undefined;

export function countHealthy(
  cluster: Cluster,
  { namespace, selector }: Pick<Budget, "namespace" | "selector">,
): number {
  const pods = selector ? [...cluster.boundPodsMatching(selector)] : [];
  return pods.filter((pod) => pod.shape.namespace === namespace && isHealthy(pod)).length;
}

export const budgetStatusOf = (currentHealthy: number, desiredHealthy: number): BudgetStatus => ({
  currentHealthy,
  desiredHealthy,
  disruptionsAllowed: Math.max(0, currentHealthy - desiredHealthy),
});

function waivedFor(pod: Pod, { alwaysAllowsUnready, currentHealthy, desiredHealthy }: Budget): boolean {
  return !pod.ready && (alwaysAllowsUnready || (desiredHealthy > 0 && currentHealthy >= desiredHealthy));
}

/** The disruption controller and the Eviction API. A budget that is put as a plain fact is spent but never refilled. */
export class Budgets {
  readonly #world: World;
  readonly #kubelets: Kubelets;

  constructor(world: World, kubelets: Kubelets) {
    this.#world = world;
    this.#kubelets = kubelets;
  }

  protect(workload: Workload, spec: BudgetSpec): void {
    const world = this.#world;
    const { namespace } = workload;
    const selector = selectorOf(spec.labels ?? workload.labels);
    const status = (): BudgetStatus => {
      const desiredHealthy =
        "minAvailable" in spec ? spec.minAvailable : Math.max(0, workload.replicas - spec.maxUnavailable);
      return budgetStatusOf(countHealthy(world.state, { namespace, selector }), desiredHealthy);
    };
    const budget: Budget = {
      key: `${namespace}/${spec.name ?? workload.name}`,
      namespace,
      selector,
      alwaysAllowsUnready: spec.alwaysAllowsUnready ?? false,
      current: true,
      ...status(),
    };
    world.put("poddisruptionbudgets", budget);
    const updateSoon = world.clock.gathered(CONTROLLER_DELAY_MS, () =>
      world.patch("poddisruptionbudgets", budget.key, status()),
    );
    world.onChange((change) => {
      const pod = change.kind === "pods" ? (change.after ?? change.before) : undefined;
      if (pod && covers(budget, pod)) updateSoon();
    });
  }

  evict(podKey: string, graceSeconds: number): WriteOutcome {
    const pod = this.#world.state.get("pods", podKey);
    if (!pod) return { kind: "gone" };
    const refusal = pod.phase === "running" && pod.deletionMs === undefined ? this.#spendBudget(pod) : undefined;
    if (refusal) return { kind: "failed", message: refusal };
    this.#kubelets.terminate(pod, graceSeconds);
    return { kind: "done" };
  }

  #spendBudget(pod: Pod): string | undefined {
    const budgets = [...this.#world.state.all("poddisruptionbudgets").values()];
    const [budget, second] = budgets.filter((each) => covers(each, pod));
    if (second) return "the pod has more than one disruption budget";
    if (!budget || waivedFor(pod, budget)) return undefined;
    if (!budget.current || budget.disruptionsAllowed <= 0) return `the disruption budget ${budget.key} allows none`;
    this.#world.patch("poddisruptionbudgets", budget.key, { disruptionsAllowed: budget.disruptionsAllowed - 1 });
    return undefined;
  }
}
