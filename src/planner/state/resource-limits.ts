import { type Labels, labelOf } from "../../model/labels.ts";
import type { LimitName } from "../../model/reasons.ts";
import { amountOf, CPU, gpuCountOf, gpuResourceOf, MEMORY, type Resources } from "../../model/resources.ts";
import type { Range } from "../../model/settings.ts";
import type { PlanContext } from "../context.ts";
import { type StateContext, targetWithoutNodesOf } from "./cluster-state.ts";

/** A node or a template. */
export interface Machine {
  readonly labels: Labels;
  readonly capacity: Resources;
}

interface Limit extends Range {
  readonly limit: LimitName;
  readonly measure: (machine: Machine) => number;
}

/** A virtual kubelet reports thousands of cores, and is no machine. */
const isVirtual = ({ labels }: Machine): boolean => labelOf(labels, "type") === "virtual-kubelet";

const UNKNOWN_MACHINE: Machine = { labels: {}, capacity: {} };

function limitsOf({ settings: { limits }, snapshot }: PlanContext): Limit[] {
  const gpuType = ({ labels, capacity }: Machine): string | undefined =>
    labelOf(labels, snapshot.cloud.gpuLabel ?? "") ?? gpuResourceOf(capacity);
  return [
    { limit: "nodes", min: 0, max: limits.maxNodes, measure: () => 1 },
    { limit: "cores", ...limits.cores, measure: ({ capacity }) => Math.ceil(amountOf(capacity, CPU) / 1000) },
    { limit: "memory", ...limits.memoryBytes, measure: ({ capacity }) => amountOf(capacity, MEMORY) },
    ...limits.gpus.map(
      ({ type, min, max }): Limit => ({
        limit: "gpus",
        min,
        max,
        measure: (machine) => (gpuType(machine) === type ? gpuCountOf(machine.capacity) : 0),
      }),
    ),
  ];
}

/** The cluster's nodes, cores, memory and GPUs, against their limits. */
export class ResourceLimits {
  readonly #limitList: readonly Limit[];
  readonly #amounts: number[];

  private constructor(limitList: readonly Limit[], amounts: number[]) {
    this.#limitList = limitList;
    this.#amounts = amounts;
  }

  /** The nodes that exist and are not being deleted. */
  static registered(context: StateContext): ResourceLimits {
    const limitList = limitsOf(context);
    const limits = new ResourceLimits(
      limitList,
      limitList.map(() => 0),
    );
    for (const { node, state } of context.members.values())
      if (state !== "deleting" && !isVirtual(node)) limits.add(node);
    return limits;
  }

  /** Those, and every machine that a target still calls for. */
  static committed(context: StateContext): ResourceLimits {
    const limits = ResourceLimits.registered(context);
    for (const group of context.groups) limits.add(group.template, targetWithoutNodesOf(group));
    // A tainted node of a group that cannot be read looks like a stray on its way out, and may well stay.
    if (context.groups.some(({ reading }) => reading.error !== undefined)) {
      for (const { node, group, state } of context.members.values())
        if (!group && state === "deleting" && !node.deleting) limits.add(node);
    }
    return limits;
  }

  copy(): ResourceLimits {
    return new ResourceLimits(this.#limitList, [...this.#amounts]);
  }

  add(machine: Machine | undefined, count = 1): void {
    this.#limitList.forEach(({ measure }, i) => {
      this.#amounts[i] = (this.#amounts[i] ?? 0) + count * measure(machine ?? UNKNOWN_MACHINE);
    });
  }

  /** How many more such machines the limits allow, and the limit that allows the fewest. */
  roomFor(machine: Machine | undefined): { readonly count: number; readonly limit: LimitName; readonly max: number } {
    let tightest = { count: Infinity, limit: "nodes" as LimitName, max: Infinity };
    this.#limitList.forEach(({ limit, max, measure }, i) => {
      const each = measure(machine ?? UNKNOWN_MACHINE);
      const count = each > 0 ? Math.max(0, Math.floor((max - (this.#amounts[i] ?? 0)) / each)) : Infinity;
      if (count < tightest.count) tightest = { count, limit, max };
    });
    return tightest;
  }

  /** The minimum that losing this machine would break. */
  floorUnder(machine: Machine): { readonly limit: LimitName; readonly min: number } | undefined {
    return this.#limitList.find(({ min, measure }, i) => {
      const each = measure(machine);
      return min > 0 && each > 0 && (this.#amounts[i] ?? 0) - each < min;
    });
  }
}
