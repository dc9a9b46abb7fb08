/** The devices of a group's next node: those that its nodes publish, and else those that are declared for it. */
import type { Cluster } from "../../../model/cluster.ts";
import type { Attribute, DeclaredDevices, Device } from "../../../model/devices.ts";
import type { NodeTemplate } from "../../../model/group.ts";
import type { Node } from "../../../model/node.ts";
import { compilePattern } from "../../../model/pattern.ts";
import { localPools } from "../../../scheduling/devices/inventory.ts";
import { obtain } from "../../../scheduling/memo.ts";
import type { Draft } from "../../draft.ts";
import type { Pool } from "../fleet.ts";

/** For each driver of each group. All groups' memory has to fit in one ConfigMap. */
const MOST_CHARACTERS = 4096;
const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/i;
const IDENTITY = /uuid$|guid$|serial(number)?$/i;

type Kinds = readonly DeclaredDevices[];

/** By driver. One that is still publishing its slices is left out. */
function publishedBy(cluster: Cluster, nodeName: string): Map<string, Device[]> {
  const byDriver = new Map<string, Device[]>();
  const unfinished: string[] = [];
  for (const { slices, complete } of localPools(cluster, nodeName)) {
    for (const device of slices.flatMap(({ devices }) => devices)) {
      obtain(byDriver, device.driver, () => []).push(device);
      if (!complete) unfinished.push(device.driver);
    }
  }
  for (const driver of unfinished) byDriver.delete(driver);
  return byDriver;
}

/** No other node has a device with this one's identity. Stand-ins keep which values are equal, for constraints. */
function anonymous(): (name: string, value: Attribute) => Attribute {
  const standIns = new Map<string, string>();
  return (name, value) =>
    typeof value === "string" && (IDENTITY.test(name) || UUID.test(value))
      ? obtain(standIns, value, () => `#${standIns.size}`)
      : value;
}

/** Devices that have the same names of attributes and the same capacity are one kind. */
function kindsOf(devices: readonly Device[]): DeclaredDevices[] {
  const alike = new Map<string, Device[]>();
  for (const device of devices) {
    const kind = JSON.stringify([Object.keys(device.attributes).sort(), device.capacity, device.unmodelled]);
    obtain(alike, kind, () => []).push(device);
  }
  const disguise = anonymous();
  return [...alike.values()].map((members) => {
    const { driver, attributes, capacity, unmodelled } = members[0] as Device;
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
      ...(varying.length > 0 && { varying: Object.fromEntries(varying) as DeclaredDevices["varying"] }),
      ...(unmodelled !== undefined && { unmodelled }),
    };
  });
}

const lengthOf = (value: unknown): number => JSON.stringify(value).length;

/** Gives up the longest lists of varying values, and after those the last kinds. */
function shortened(kinds: Kinds): DeclaredDevices[] {
  const kept = kinds.map((kind) => (kind.varying ? { ...kind, varying: { ...kind.varying } } : kind));
  const columns = kept
    .flatMap(({ varying = {} }) => Object.keys(varying).map((name) => ({ varying, name })))
    .map((column) => ({ ...column, length: lengthOf(column.varying[column.name]) }))
    .sort((a, b) => b.length - a.length);
  let excess = lengthOf(kept) - MOST_CHARACTERS;
  for (const { varying, name, length } of columns) {
    if (excess <= 0) break;
    Reflect.deleteProperty(varying, name);
    excess -= length;
  }
  while (excess > 0 && kept.length > 1) excess -= lengthOf(kept.pop());
  return kept;
}

const driversIn = (kinds: Kinds): Set<string> => new Set(kinds.map(({ driver }) => driver));

/** The first list, and the second's kinds of the drivers that the first lacks. */
function completed(first: Kinds, second: Kinds = []): Kinds {
  const drivers = driversIn(first);
  return [...first, ...second.filter(({ driver }) => !drivers.has(driver))];
}

/**
 * Each driver's devices, from the newest of the samples that shows any. A driver takes its slices away when it
 * restarts, so what was known stays, until a new node goes through its whole start without it.
 */
export function learnDevices({ cluster, memory }: Draft, pool: Pool, samples: readonly Node[]): Kinds | undefined {
  const late = samples.findIndex(({ key }) => memory.arrivals.get(key)?.state === "late");
  let kinds: Kinds = [];
  for (const { key } of late < 0 ? samples : samples.slice(0, late + 1)) {
    const known = driversIn(kinds);
    const news = [...publishedBy(cluster, key)].filter(([driver]) => !known.has(driver));
    kinds = [...kinds, ...news.flatMap(([, devices]) => shortened(kindsOf(devices)))];
  }
  if (late < 0) kinds = completed(kinds, pool.memory.learned?.template.devices);
  return kinds.length > 0 ? kinds : undefined;
}

/** For each driver, the first that knows it: the group's nodes, the policy file, the provider. */
function expectedOf({ settings }: Draft, { id, memory, group }: Pool): Kinds {
  const stated = settings.policy.devices.filter((rule) => compilePattern(rule.group)(id)).map(({ kind }) => kind);
  return completed(completed(memory.learned?.template.devices ?? [], stated), group.template?.devices);
}

export function withDevices(draft: Draft, pool: Pool, template: NodeTemplate | undefined): NodeTemplate | undefined {
  const devices = expectedOf(draft, pool);
  return template && devices.length > 0 ? { ...template, devices } : template;
}

/** Whether a driver that the group's nodes should run has yet to publish this node's devices. */
export function lacksDevices(draft: Draft, pool: Pool, node: Node): boolean {
  const { cluster } = draft;
  // With no class, no pod can claim a device, so there is nothing to wait for.
  if (cluster.all("deviceclasses").size === 0 || cluster.unread.has("resourceslices")) return false;
  const published = publishedBy(cluster, node.key);
  return expectedOf(draft, pool).some(({ driver }) => !published.has(driver));
}
