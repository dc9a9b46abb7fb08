import { isDeepStrictEqual } from "node:util";
import type { Labels } from "../../model/labels.ts";
import type { Pod } from "../../model/pod.ts";
import type { Budget } from "../../model/workloads.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { budgetStatusOf, countHealthy, covers, isHealthy } from "../../simulator/budgets.ts";
import { CONTROLLER_DELAY_MS } from "../../simulator/workloads.ts";
import type { World } from "../../simulator/world.ts";

/** Each budget asks for as many healthy pods as it did in the history, and counts those of the replay. */
export class RecordedBudgets {
  readonly #world: World;
  /** By the budget's key, ahead of its status. */
  readonly #healthy = new Map<string, number>();
  readonly #stale = new Set<string>();
  readonly #updateSoon: () => void;
  /** The keys of the budgets that cover a pod, by its namespace and its labels. */
  readonly #covering = new Map<string, WeakMap<Labels, string[]>>();

  constructor(world: World) {
    this.#world = world;
    this.#updateSoon = world.clock.gathered(CONTROLLER_DELAY_MS, () => this.#update());
  }

  put(budget: Budget): void {
    const { state } = this.#world;
    if (!isDeepStrictEqual(state.get("poddisruptionbudgets", budget.key)?.selector, budget.selector)) {
      this.#covering.delete(budget.namespace);
      this.#healthy.set(budget.key, countHealthy(state, budget));
    }
    this.#publish(budget);
  }

  podChanged(before: Pod | undefined, after: Pod | undefined): void {
    if (before?.labels === after?.labels && isHealthy(before) === isHealthy(after)) return;
    this.#count(before, -1);
    this.#count(after, 1);
  }

  #count(pod: Pod | undefined, sign: number): void {
    if (!pod || !isHealthy(pod)) return;
    const budgets = this.#world.state.all("poddisruptionbudgets");
    const byLabels = getOrCreate(this.#covering, pod.shape.namespace, () => new WeakMap());
    const keys = getOrCreate(byLabels, pod.labels, () =>
      [...budgets.values()].filter((budget) => covers(budget, pod)).map(({ key }) => key),
    );
    for (const key of keys) {
      this.#healthy.set(key, (this.#healthy.get(key) ?? 0) + sign);
      this.#stale.add(key);
      this.#updateSoon();
    }
  }

  #update(): void {
    for (const key of this.#stale) {
      const budget = this.#world.state.get("poddisruptionbudgets", key);
      if (budget) this.#publish(budget);
    }
    this.#stale.clear();
  }

  #publish(budget: Budget): void {
    const status = budgetStatusOf(this.#healthy.get(budget.key) ?? 0, budget.desiredHealthy);
    this.#world.put("poddisruptionbudgets", { ...budget, current: true, ...status });
  }
}
