import type { Allocation, CounterSets, Device } from "../../model/devices.ts";
import { getOrCreate } from "../memo.ts";
import { type Amounts, amountsOf } from "./capacity.ts";

type Consumer = Pick<Device, "id" | "consumesCounters">;

/** Devices that consume the same counters, on whichever node they are. */
export interface CounterPool {
  readonly counterSets: CounterSets;
  readonly devices: readonly Consumer[];
}

interface Use {
  taken: boolean;
  /** Allocations and picks. A partition consumes its counters once, however many share it. */
  holders: number;
  readonly consumed: Map<string, bigint>;
}

type Totals = Map<string, bigint>;

function add(totals: Totals, amounts: Amounts, sign: 1 | -1): void {
  for (const [name, amount] of amounts) totals.set(name, (totals.get(name) ?? 0n) + BigInt(sign) * amount);
}

function firstLacking(wanted: Amounts, whole: Amounts, used: Amounts | undefined): string | undefined {
  for (const [name, amount] of wanted) if (amount + (used?.get(name) ?? 0n) > (whole.get(name) ?? 0n)) return name;
  return undefined;
}

const largestShare = (whole: Amounts, used: Amounts | undefined): number =>
  Math.max(0, ...[...whole].map(([name, amount]) => Number(used?.get(name) ?? 0n) / (Number(amount) || Infinity)));

/** What is in use of devices, their capacity and their pools' counters: by allocations, and by a search's picks. */
export class Ledger {
  readonly #allocationsOn: (deviceId: string) => readonly Allocation[];
  readonly #uses = new Map<string, Use>();
  readonly #counters = new Map<CounterPool, Map<string, Totals>>();

  constructor(allocationsOn: (deviceId: string) => readonly Allocation[]) {
    this.#allocationsOn = allocationsOn;
  }

  /** Whether an allocation has the whole device. */
  isTaken({ id }: Device): boolean {
    return this.#useOf(id).taken;
  }

  capacityLeft({ id, capacity }: Device, name: string): bigint {
    return (amountsOf(capacity).get(name) ?? 0n) - (this.#useOf(id).consumed.get(name) ?? 0n);
  }

  /** The first capacity of which too little is left for such a share. */
  lackingCapacity({ id, capacity, allowMultipleAllocations }: Device, share: Amounts): string | undefined {
    return allowMultipleAllocations ? firstLacking(share, amountsOf(capacity), this.#useOf(id).consumed) : undefined;
  }

  /** The first counter of which too little is left for this partition. */
  lackingCounter({ id, consumesCounters, allowMultipleAllocations }: Device, pool: CounterPool): string | undefined {
    if (!consumesCounters || (allowMultipleAllocations && this.#useOf(id).holders > 0)) return undefined;
    const used = this.#countersOf(pool);
    for (const [set, wanted] of Object.entries(consumesCounters)) {
      const lacking = firstLacking(amountsOf(wanted), amountsOf(pool.counterSets[set]), used.get(set));
      if (lacking !== undefined) return lacking;
    }
    return undefined;
  }

  /** Records a pick with 1, and undoes it with -1. */
  pick(device: Device, pool: CounterPool, share: Amounts, sign: 1 | -1): void {
    const use = this.#useOf(device.id);
    const othersHold = use.holders > (sign > 0 ? 0 : 1);
    if (device.consumesCounters && !othersHold) this.#consume(this.#countersOf(pool), device, sign);
    if (device.allowMultipleAllocations) add(use.consumed, share, sign);
    use.holders += sign;
  }

  /** From 0 to 1: by its fullest capacity, if it is shared. */
  deviceUtilization({ id, capacity }: Device): number {
    const { taken, holders, consumed } = this.#useOf(id);
    return taken || !capacity ? Math.min(1, holders) : largestShare(amountsOf(capacity), consumed);
  }

  /** From 0 to 1: by its fullest counter. */
  counterUtilization(pool: CounterPool, set: string): number {
    return largestShare(amountsOf(pool.counterSets[set]), this.#countersOf(pool).get(set));
  }

  #useOf(id: string): Use {
    return getOrCreate(this.#uses, id, () => {
      const allocations = this.#allocationsOn(id);
      const consumed: Totals = new Map();
      for (const { shares = [] } of allocations) {
        for (const share of shares) if (share.id === id) add(consumed, amountsOf(share.consumed), 1);
      }
      return { taken: allocations.some(({ devices }) => devices.includes(id)), holders: allocations.length, consumed };
    });
  }

  #countersOf(pool: CounterPool): Map<string, Totals> {
    return getOrCreate(this.#counters, pool, () => {
      const used = new Map<string, Totals>();
      for (const device of pool.devices) if (this.#useOf(device.id).holders > 0) this.#consume(used, device, 1);
      return used;
    });
  }

  #consume(used: Map<string, Totals>, { consumesCounters = {} }: Consumer, sign: 1 | -1): void {
    for (const [set, amounts] of Object.entries(consumesCounters)) {
      const totals = getOrCreate(used, set, () => new Map());
      add(totals, amountsOf(amounts), sign);
    }
  }
}
