/** One driver's devices on one node, in the short form that is remembered for the node's group. */
import {
  type Attribute,
  type CounterSets,
  type DeclaredDevices,
  type Device,
  mapValues,
  type Partitions,
  type Quantities,
} from "../../../model/devices.ts";
import type { DevicePool } from "../../../scheduling/devices/inventory.ts";
import { getOrCreate, textOf } from "../../../scheduling/memo.ts";

/** For each driver of each group. All groups' stored state has to fit in one ConfigMap. */
const MOST_CHARACTERS = 4096;
/** Each way to divide a device is a kind, with counters of its own. */
const MOST_WITH_PARTITIONS = 24_576;
const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/i;
const IDENTITY = /uuid$|guid$|serial(number)?$/i;

/** No other node has a device with this one's identity. Stand-ins keep which values are equal, for constraints. */
function anonymous(): (name: string, value: Attribute) => Attribute {
  const standIns = new Map<string, string>();
  return (name, value) =>
    typeof value === "string" && (IDENTITY.test(name) || UUID.test(value))
      ? getOrCreate(standIns, value, () => `#${standIns.size}`)
      : value;
}

function renamed(sets: CounterSets, nameOf: (set: string) => string): CounterSets {
  return Object.fromEntries(Object.entries(sets).map(([set, counters]) => [nameOf(set), counters]));
}

/** The pools as one. Counter sets are numbered, since their names may be long, or the same in two pools. */
function merged(pools: readonly DevicePool[]): { devices: Device[]; counterSets: CounterSets } {
  const numbers = new Map<string, string>();
  const [devices, counterSets]: [Device[], CounterSets] = [[], {}];
  for (const pool of pools) {
    const numberOf = (set: string): string => getOrCreate(numbers, `${pool.id} ${set}`, () => String(numbers.size));
    Object.assign(counterSets, renamed(pool.counterSets, numberOf));
    for (const device of pool.slices.flatMap((slice) => slice.devices)) {
      const { consumesCounters } = device;
      devices.push(consumesCounters ? { ...device, consumesCounters: renamed(consumesCounters, numberOf) } : device);
    }
  }
  return { devices, counterSets };
}

function partitionsOf(members: readonly Device[]): Partitions {
  const [amounts, indexes] = [[] as Quantities[], new Map<string, number>()];
  const indexOf = (each: Quantities): number => getOrCreate(indexes, textOf(each), () => amounts.push(each) - 1);
  return { amounts, uses: members.map(({ consumesCounters = {} }) => mapValues(consumesCounters, indexOf)) };
}

/** Devices that have the same names of attributes and the same capacity, shared by the same rules, are one kind. */
function kindsOf(devices: readonly Device[]): DeclaredDevices[] {
  const alike = new Map<string, Device[]>();
  for (const device of devices) {
    const { attributes, capacity, allowMultipleAllocations, requestPolicies, consumesCounters, unmodelled } = device;
    const sharing = [allowMultipleAllocations, requestPolicies, !consumesCounters];
    const kind = JSON.stringify([Object.keys(attributes).sort(), capacity, sharing, unmodelled]);
    getOrCreate(alike, kind, () => []).push(device);
  }
  const disguise = anonymous();
  return [...alike.values()].map((members) => {
    const { driver, attributes, capacity, allowMultipleAllocations, requestPolicies, consumesCounters, unmodelled } =
      members[0] as Device;
    const columns = Object.keys(attributes).map((name) => {
      const values = members.map((member) => disguise(name, member.attributes[name] as Attribute));
      return { name, values, varies: new Set(values.map((value) => JSON.stringify(value))).size > 1 };
    });
    const common = columns.filter(({ varies }) => !varies).map(({ name, values }) => [name, values[0] as Attribute]);
    const varying = columns.filter(({ varies }) => varies).map(({ name, values }) => [name, values]);
    return {
      driver,
      count: members.length,
      attributes: Object.fromEntries(common) as Device["attributes"],
      ...(capacity && { capacity }),
      ...(allowMultipleAllocations && { allowMultipleAllocations }),
      ...(requestPolicies && { requestPolicies }),
      ...(consumesCounters && { partitions: partitionsOf(members) }),
      ...(varying.length > 0 && { varying: Object.fromEntries(varying) as DeclaredDevices["varying"] }),
      ...(unmodelled !== undefined && { unmodelled }),
    };
  });
}

const lengthOf = (value: unknown): number => JSON.stringify(value).length;

/** Gives up the longest lists of varying values, and after those the last kinds. */
function shortened(kinds: readonly DeclaredDevices[], mostCharacters: number): DeclaredDevices[] {
  const kept = kinds.map((kind) => (kind.varying ? { ...kind, varying: { ...kind.varying } } : kind));
  const columns = kept
    .flatMap(({ varying = {} }) => Object.keys(varying).map((name) => ({ varying, name })))
    .map((column) => ({ ...column, length: lengthOf(column.varying[column.name]) }))
    .sort((a, b) => b.length - a.length);
  let excess = lengthOf(kept) - mostCharacters;
  for (const { varying, name, length } of columns) {
    if (excess <= 0) break;
    Reflect.deleteProperty(varying, name);
    excess -= length;
  }
  while (excess > 0 && kept.length > 1) excess -= lengthOf(kept.pop());
  return kept;
}

export function describeDevices(pools: readonly DevicePool[]): DeclaredDevices[] {
  const { devices, counterSets } = merged(pools);
  const kinds = kindsOf(devices);
  if (!kinds.some(({ partitions }) => partitions)) return shortened(kinds, MOST_CHARACTERS);
  return shortened(
    kinds.map((kind, i) => (i === 0 ? { ...kind, counterSets } : kind)),
    MOST_WITH_PARTITIONS,
  );
}
