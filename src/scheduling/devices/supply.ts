/** What a host has free of a class, as amounts that the search for a packing can pack pods into. */
import type { Allocation, DeviceClass } from "../../model/devices.ts";
import { allocate } from "./allocator.ts";
import type { Stock } from "./candidates.ts";
import { unitsOf } from "./capacity.ts";
import { specForCount } from "./extended-resources.ts";
import { Ledger } from "./ledger.ts";
import type { ReachableDevice } from "./node-devices.ts";
import type { Selectors } from "./selectors.ts";

/** Stands for the number of shares of a device, which has no limit. */
const MOST_SHARES = 256;

export function freeDevicesOf(
  { shelf, allocationsOn }: Stock,
  selectors: Selectors,
  of: DeviceClass,
): ReachableDevice[] {
  const ledger = new Ledger(allocationsOn);
  return shelf.devices.filter(
    ({ device, traits }) => !ledger.isTaken(device) && selectors.select(of.selectors, traits) === true,
  );
}

/** No fewer than the devices that requests can get. */
export const mostAllocations = (free: readonly ReachableDevice[]): number =>
  free.reduce((total, { device }) => total + (device.allowMultipleAllocations ? MOST_SHARES : 1), 0);

export function capacityLeft({ allocationsOn }: Stock, free: readonly ReachableDevice[], name: string): number {
  const ledger = new Ledger(allocationsOn);
  return unitsOf(free.reduce((total, { device }) => total + ledger.capacityLeft(device, name), 0n));
}

/** How many requests for one device each can be met, one after the other. */
export function singleAllocations(stock: Stock, free: readonly ReachableDevice[], deviceClass: DeviceClass): number {
  if (!free.some(({ device }) => device.allowMultipleAllocations === true || device.consumesCounters)) {
    return free.filter(({ taints }) => taints.length === 0).length;
  }
  const made: Allocation[] = [];
  const allocationsOn = (id: string): Allocation[] => [
    ...stock.allocationsOn(id),
    ...made.filter(({ devices, shares }) => (devices[0] ?? shares?.[0]?.id) === id),
  ];
  while (made.length < MOST_SHARES) {
    const found = allocate([specForCount(deviceClass, 1)], { ...stock, allocationsOn });
    if (!Array.isArray(found)) break;
    made.push(...found);
  }
  return made.length;
}
