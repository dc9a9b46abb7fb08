import type { Cluster } from "../model/cluster.ts";
import { HOUR_MS } from "../model/duration.ts";
import type { Plan } from "../model/plan.ts";
import { podPath } from "../model/pod.ts";
import type { DrainBlock } from "../model/reasons.ts";
import { workloadKeyOf } from "./pods.ts";
import { budgetKeyOf } from "./scenario.ts";

/** A workload or a budget that keeps underused nodes from being drained. */
export interface Holder {
  /** As `Scenario.unblocked` names it. */
  readonly name: string;
  readonly why: DrainBlock["why"];
  /** The price of the nodes that it holds, over the time for which it does. Its pods need part of that anyway. */
  readonly dollars: number;
}

/** The holders in one plan, with what each holds in an hour. One may come several times. */
export function holdersIn({ nodes }: Plan, cluster: Cluster): Holder[] {
  const holders: Holder[] = [];
  for (const [node, { reason, pricePerHour: dollars }] of nodes) {
    if (reason.kind !== "held-by-pod") continue;
    const { block } = reason;
    const pod = [...cluster.loadOf(node).pods].find((each) => podPath(each) === reason.pod);
    if (block.why === "budget") holders.push({ name: budgetKeyOf(block.budget), why: block.why, dollars });
    else if (pod) holders.push({ name: workloadKeyOf(pod), why: block.why, dollars });
  }
  return holders;
}

export class HolderTally {
  readonly #totals = new Map<string, Holder>();

  add(holders: readonly Holder[], forMs: number): void {
    for (const { name, why, dollars } of holders) {
      const before = this.#totals.get(name)?.dollars ?? 0;
      this.#totals.set(name, { name, why, dollars: before + (dollars * forMs) / HOUR_MS });
    }
  }

  /** The dearest first. */
  get holders(): Holder[] {
    return [...this.#totals.values()].sort((a, b) => b.dollars - a.dollars);
  }
}
