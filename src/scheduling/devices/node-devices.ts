import type { Cluster } from "../../model/cluster.ts";
import { gateIsTurnedOff, NEWEST_KNOWN_MINOR } from "../../model/control-plane.ts";
import {
  counterSetsOf,
  type DeclaredDevices,
  type Device,
  type DeviceRequest,
  type DeviceTraits,
  eachDeclared,
  onlyNode,
} from "../../model/devices.ts";
import type { NodeSelectorTerm } from "../../model/labels.ts";
import type { Node } from "../../model/node.ts";
import { getOrCreate } from "../memo.ts";
import { type DeviceTaint, taintsOf } from "./device-taints.ts";
import { type DevicePool, poolsInReach, reaches } from "./inventory.ts";
import type { CounterPool } from "./ledger.ts";
import type { Selectors } from "./selectors.ts";

/** A device within a host's reach. */
export interface ReachableDevice {
  readonly device: Device;
  /** The same object for a declared device on every planned node, so that selectors are evaluated once. */
  readonly traits: DeviceTraits;
  readonly pool: CounterPool;
  readonly taints: readonly DeviceTaint[];
  /** The nodes that reach it once it is allocated; absent means all. */
  readonly reach: NodeSelectorTerm | undefined;
}

/** From this release, the scheduler passes over a pool that is incomplete or invalid. */
const SKIPS_FAULTY_POOLS_FROM = 35;

const declaredTraits = new WeakMap<DeclaredDevices, Omit<Device, "id">[]>();

const devicesInReach = ({ slices }: DevicePool): Device[] => slices.flatMap(({ devices }) => devices);

function invalidityOf(pool: DevicePool): string | undefined {
  const ids = new Set<string>();
  const repeated = devicesInReach(pool).find(({ id }) => ids.size === ids.add(id).size);
  if (repeated) return `lists ${repeated.id} twice`;
  const unknown = pool.devices
    .flatMap(({ consumesCounters = {} }) => Object.entries(consumesCounters))
    .find(([set, counters]) => Object.keys(counters).some((name) => pool.counterSets[set]?.[name] === undefined));
  return unknown && `lacks counters of the set ${unknown[0]}`;
}

/** The devices that one host reaches, in the order in which the scheduler tries them, and which each request selects. */
export class NodeDevices {
  readonly devices: ReachableDevice[] = [];
  /** Says which pool is incomplete or invalid. Nobody can tell then what all of the devices are. */
  faultyPool: string | undefined;
  readonly #cluster: Cluster;
  readonly #selectors: Selectors;
  readonly #node: Node;
  readonly #verdicts = new Map<DeviceRequest, Map<ReachableDevice, boolean | string>>();

  constructor(cluster: Cluster, selectors: Selectors, node: Node, declared: readonly DeclaredDevices[] = []) {
    this.#cluster = cluster;
    this.#selectors = selectors;
    this.#node = node;
    for (const driver of new Set(declared.map((kind) => kind.driver))) {
      this.#addDeclared(declared.filter((kind) => kind.driver === driver));
    }
    const isSlow = (pool: DevicePool): number => Number(devicesInReach(pool).some((each) => each.hasBindingConditions));
    for (const pool of poolsInReach(cluster, node).toSorted((a, b) => isSlow(a) - isSlow(b))) this.#addPool(pool);
  }

  /** Text says why there is no answer. The class chooses first, so a request's selectors see only its devices. */
  selects(request: DeviceRequest, classSelectors: readonly string[], device: ReachableDevice): boolean | string {
    const verdicts = getOrCreate(this.#verdicts, request, () => new Map());
    return getOrCreate(verdicts, device, () =>
      this.#selectors.select([...classSelectors, ...request.selectors], device.traits),
    );
  }

  // The names of a planned node's pool and devices are unknown, so they are such that no DeviceTaintRule names them.
  #addDeclared(kinds: readonly DeclaredDevices[]): void {
    const { key } = this.#node;
    const all = kinds.flatMap((kind) => getOrCreate(declaredTraits, kind, eachDeclared));
    const devices = all.map((traits, i) => ({ ...traits, id: `${traits.driver}/${key}/#${i}` }));
    const [pool, here] = [{ counterSets: counterSetsOf(kinds), devices }, onlyNode(key)];
    for (const [i, device] of devices.entries()) this.#add(device, all[i] ?? device, pool, here);
  }

  #addPool(pool: DevicePool): void {
    const { minor = NEWEST_KNOWN_MINOR } = this.#cluster.controlPlane;
    const fault = pool.complete ? invalidityOf(pool) : "is being updated";
    if (fault) this.faultyPool ??= `pool ${pool.id} ${fault}`;
    if (fault && (pool.complete || minor >= SKIPS_FAULTY_POOLS_FROM)) return;
    const here = onlyNode(this.#node.key);
    for (const { nodeName, nodeSelector, devices } of pool.slices) {
      for (const device of devices.filter((each) => reaches(this.#node, each.nodeSelector))) {
        const isLocal = nodeName !== undefined || device.bindsToNode;
        this.#add(device, device, pool, isLocal ? here : (device.nodeSelector ?? nodeSelector)?.[0]);
      }
    }
  }

  #add(device: Device, traits: DeviceTraits, pool: CounterPool, reach: NodeSelectorTerm | undefined): void {
    const { controlPlane } = this.#cluster;
    if (device.consumesCounters && gateIsTurnedOff(controlPlane, "DRAPartitionableDevices")) return;
    if (device.hasBindingConditions && gateIsTurnedOff(controlPlane, "DRADeviceBindingConditions")) return;
    const isExclusive = device.allowMultipleAllocations && gateIsTurnedOff(controlPlane, "DRAConsumableCapacity");
    this.devices.push({
      device: isExclusive ? { ...device, allowMultipleAllocations: false } : device,
      traits,
      pool,
      taints: taintsOf(this.#cluster, this.#selectors, device),
      reach,
    });
  }
}
