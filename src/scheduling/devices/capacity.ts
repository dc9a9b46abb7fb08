/** Consumable capacity: how much of a device a request gets. */
import type { DeviceRequest, DeviceTraits, Quantities, RequestPolicy } from "../../model/devices.ts";
import { parseNanos } from "../../model/quantity.ts";
import { getOrCreate } from "../memo.ts";

/** In nanounits, so that sums are exact. */
export type Amounts = ReadonlyMap<string, bigint>;

const NONE: Quantities = {};
const parsed = new WeakMap<Quantities, Amounts>();

const nanosOf = (text: string): bigint => parseNanos(text) ?? 0n;

export const amountsOf = (quantities: Quantities = NONE): Amounts =>
  getOrCreate(
    parsed,
    quantities,
    () => new Map(Object.entries(quantities).map(([name, text]) => [name, nanosOf(text)])),
  );

export const unitsOf = (nanos: bigint): number => Number(nanos) / 1e9;

export const quantitiesOf = (amounts: Amounts): Quantities =>
  Object.fromEntries([...amounts].map(([name, nanos]) => [name, `${nanos}n`]));

/** The least amount that the policy allows and that is no less than the one asked for. */
function roundedUp(asked: bigint, { validValues, min, max, step }: RequestPolicy): bigint | undefined {
  if (validValues) return validValues.map(nanosOf).find((value) => value >= asked);
  if (min === undefined) return asked;
  const [least, stride] = [nanosOf(min), nanosOf(step ?? "0") || 1n];
  const amount = asked <= least ? least : least + ((asked - least + stride - 1n) / stride) * stride;
  return max !== undefined && amount > nanosOf(max) ? undefined : amount;
}

/** What the request would consume of each capacity. Undefined if even the idle device cannot give that. */
export function consumptionOf(request: DeviceRequest, device: DeviceTraits): Amounts | undefined {
  const [asked, capacity] = [amountsOf(request.capacity), amountsOf(device.capacity)];
  if (asked.size === 0 && !device.requestPolicies) return capacity;
  if ([...asked.keys()].some((name) => !capacity.has(name))) return undefined;
  const consumed = new Map<string, bigint>();
  for (const [name, whole] of capacity) {
    const [wanted, policy = {}] = [asked.get(name), device.requestPolicies?.[name]];
    const unasked = policy.default === undefined ? whole : nanosOf(policy.default);
    const amount = wanted === undefined ? unasked : roundedUp(wanted, policy);
    if (amount === undefined || amount > whole) return undefined;
    consumed.set(name, amount);
  }
  return consumed;
}
