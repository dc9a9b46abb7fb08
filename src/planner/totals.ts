import { type Labels, labelOf } from "../model/labels.ts";
import type { LimitName } from "../model/reasons.ts";
import { amountOf, CPU, gpuCountOf, gpuResourceOf, MEMORY, type Resources } from "../model/resources.ts";
import type { Range } from "../model/settings.ts";
import type { Draft } from "./draft.ts";
import { type Fleet, nodelessOf } from "./survey/fleet.ts";

/** A node or a template. */
export interface Machine {
  readonly labels: Labels;
  readonly capacity: Resources;
}

interface Gauge extends Range {
  readonly limit: LimitName;
  readonly measure: (machine: Machine) => number;
}

/** A virtual kubelet reports thousands of cores, and is no machine. */
const isVirtual = ({ labels }: Machine): boolean => labelOf(labels, "type") === "virtual-kubelet";

const UNKNOWN_MACHINE: Machine = { labels: {}, capacity: {} };

function gaugesOf({ settings: { limits }, snapshot }: Draft): Gauge[] {
  const gpuType = ({ labels, capacity }: Machine): string | undefined =>
    labelOf(labels, snapshot.cloud.gpuLabel ?? "") ?? gpuResourceOf(capacity);
  return [
    { limit: "nodes", min: 0, max: limits.maxNodes, measure: () => 1 },
    { limit: "cores", ...limits.cores, measure: ({ capacity }) => Math.ceil(amountOf(capacity, CPU) / 1000) },
    { limit: "memory", ...limits.memoryBytes, measure: ({ capacity }) => amountOf(capacity, MEMORY) },
    ...limits.gpus.map(
      ({ type, min, max }): Gauge => ({
        limit: "gpus",
        min,
        max,
        measure: (machine) => (gpuType(machine) === type ? gpuCountOf(machine.capacity) : 0),
      }),
    ),
  ];
}

/** The cluster's nodes, cores, memory and GPUs, against their limits. */
export class Totals {
  readonly #gauges: readonly Gauge[];
  readonly #amounts: number[];

  private constructor(gauges: readonly Gauge[], amounts: number[]) {
    this.#gauges = gauges;
    this.#amounts = amounts;
  }

  /** The nodes that exist and are not being deleted. */
  static registered(draft: Draft, fleet: Fleet): Totals {
    const gauges = gaugesOf(draft);
    const totals = new Totals(
      gauges,
      gauges.map(() => 0),
    );
    for (const { node, state } of fleet.members.values())
      if (state !== "deleting" && !isVirtual(node)) totals.add(node);
    return totals;
  }

  /** Those, and every machine that a target still calls for. */
  static committed(draft: Draft, fleet: Fleet): Totals {
    const totals = Totals.registered(draft, fleet);
    for (const pool of fleet.pools) totals.add(pool.template, nodelessOf(pool));
    // A tainted node of a group that cannot be read looks like a stray on its way out, and may well stay.
    if (fleet.pools.some(({ group }) => group.error !== undefined)) {
      for (const { node, pool, state } of fleet.members.values())
        if (!pool && state === "deleting" && !node.deleting) totals.add(node);
    }
    return totals;
  }

  copy(): Totals {
    return new Totals(this.#gauges, [...this.#amounts]);
  }

  add(machine: Machine | undefined, count = 1): void {
    this.#gauges.forEach(({ measure }, i) => {
      this.#amounts[i] = (this.#amounts[i] ?? 0) + count * measure(machine ?? UNKNOWN_MACHINE);
    });
  }

  /** How many more such machines the limits allow, and the limit that allows the fewest. */
  roomFor(machine: Machine | undefined): { readonly count: number; readonly limit: LimitName; readonly max: number } {
    let tightest = { count: Infinity, limit: "nodes" as LimitName, max: Infinity };
    this.#gauges.forEach(({ limit, max, measure }, i) => {
      const each = measure(machine ?? UNKNOWN_MACHINE);
      const count = each > 0 ? Math.max(0, Math.floor((max - (this.#amounts[i] ?? 0)) / each)) : Infinity;
      if (count < tightest.count) tightest = { count, limit, max };
    });
    return tightest;
  }

  /** The minimum that losing this machine would break. */
  floorUnder(machine: Machine): { readonly limit: LimitName; readonly min: number } | undefined {
    return this.#gauges.find(({ min, measure }, i) => {
      const each = measure(machine);
      return min > 0 && each > 0 && (this.#amounts[i] ?? 0) - each < min;
    });
  }
}
