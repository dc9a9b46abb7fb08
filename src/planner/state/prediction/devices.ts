/** The devices of a group's next node: those that its nodes publish, and else those that are declared for it. */
import type { Cluster } from "../../../model/cluster.ts";
import { type DeclaredDevices, type DeviceTraits, eachDeclared } from "../../../model/devices.ts";
import type { NodeTemplate } from "../../../model/group.ts";
import type { Node } from "../../../model/node.ts";
import { compilePattern } from "../../../model/pattern.ts";
import { amountOf } from "../../../model/resources.ts";
import { classServing } from "../../../scheduling/devices/extended-resources.ts";
import { type DevicePool, localPools } from "../../../scheduling/devices/inventory.ts";
import { Selectors } from "../../../scheduling/devices/selectors.ts";
import { getOrCreate } from "../../../scheduling/memo.ts";
import type { PlanContext } from "../../context.ts";
import type { NodeGroupState } from "../cluster-state.ts";
import { describeDevices } from "./device-kinds.ts";

type Kinds = readonly DeclaredDevices[];

/** By driver. One that is still publishing its slices is left out. */
function publishedBy(cluster: Cluster, nodeName: string): Map<string, DevicePool[]> {
  const byDriver = new Map<string, DevicePool[]>();
  for (const pool of localPools(cluster, nodeName)) {
    const driver = pool.slices.find(({ devices }) => devices.length > 0)?.devices[0]?.driver;
    if (driver !== undefined) getOrCreate(byDriver, driver, () => []).push(pool);
  }
  return new Map([...byDriver].filter(([, pools]) => pools.every(({ complete }) => complete)));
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
export function learnDevices(context: PlanContext, group: NodeGroupState, samples: readonly Node[]): Kinds | undefined {
  const late = samples.findIndex(({ key }) => context.stored.startups.get(key)?.state === "late");
  let kinds: Kinds = [];
  for (const { key } of late < 0 ? samples : samples.slice(0, late + 1)) {
    const known = driversIn(kinds);
    const news = [...publishedBy(context.cluster, key)].filter(([driver]) => !known.has(driver));
    kinds = [...kinds, ...news.flatMap(([, pools]) => describeDevices(pools))];
  }
  if (late < 0) kinds = completed(kinds, group.stored.learned?.template.devices);
  return kinds.length > 0 ? kinds : undefined;
}

/** For each driver, the first that knows it: the group's nodes, the policy file, the provider. */
function expectedOf({ settings }: PlanContext, { id, stored, reading }: NodeGroupState): Kinds {
  const stated = settings.policy.devices.filter((rule) => compilePattern(rule.group)(id)).map(({ kind }) => kind);
  return completed(completed(stored.learned?.template.devices ?? [], stated), reading.template?.devices);
}

function someServe(cluster: Cluster, resource: string, devicesOf: () => readonly DeviceTraits[]): boolean {
  const served = classServing(cluster, resource);
  if (!served) return false;
  const selectors = new Selectors();
  return devicesOf().some((device) => selectors.select(served.selectors, device) === true);
}

/** Whether the node offers an extended resource through its devices. */
export const devicesServe = (cluster: Cluster, node: Node, resource: string): boolean =>
  someServe(cluster, resource, () =>
    localPools(cluster, node.key).flatMap(({ slices }) => slices.flatMap(({ devices }) => devices)),
  );

/**
 * A cloud declares a machine's GPUs as a resource, whatever offers them. Where the devices serve that resource and no
 * node has a plugin for it, it is dropped, or each GPU would count twice.
 */
export function withDevices(context: PlanContext, group: NodeGroupState, template: NodeTemplate): NodeTemplate {
  const devices = expectedOf(context, group);
  if (devices.length === 0) return template;
  const isServed = (resource: string): boolean =>
    someServe(context.cluster, resource, () => devices.flatMap(eachDeclared)) &&
    !group.members.some(({ node }) => amountOf(node.allocatable, resource) > 0);
  const allocatable = Object.fromEntries(Object.entries(template.allocatable).filter(([name]) => !isServed(name)));
  return { ...template, allocatable, devices };
}

/** Whether a driver that the group's nodes should run has yet to publish this node's devices. */
export function lacksDevices(context: PlanContext, group: NodeGroupState, node: Node): boolean {
  const { cluster } = context;
  // With no class, no pod can claim a device, so there is nothing to wait for.
  if (cluster.all("deviceclasses").size === 0 || cluster.unread.has("resourceslices")) return false;
  const published = publishedBy(cluster, node.key);
  return expectedOf(context, group).some(({ driver }) => !published.has(driver));
}
