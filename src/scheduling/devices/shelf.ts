import type { Cluster } from "../../model/cluster.ts";
import { type DeclaredDevices, type DeviceRequest, type DeviceTraits, eachDeclared } from "../../model/devices.ts";
import type { NodeSelectorTerm } from "../../model/labels.ts";
import type { Taint } from "../../model/taints.ts";
import type { HostState } from "../host.ts";
import { obtain } from "../memo.ts";
import { type DevicePool, localPools, remotePools } from "./inventory.ts";
import type { Selectors } from "./selectors.ts";

/** A device within a host's reach. */
export interface Stocked {
  readonly id: string;
  readonly traits: DeviceTraits;
  readonly taints: readonly Taint[];
  /** The nodes that reach it; absent means all. */
  readonly reach: NodeSelectorTerm | undefined;
}

const declaredTraits = new WeakMap<DeclaredDevices, DeviceTraits[]>();

/** The devices that one host reaches, and which of them each request selects. */
export class Shelf {
  readonly devices: Stocked[] = [];
  /** A pool of which some slices are missing. */
  readonly incompletePool: string | undefined;
  /** A device that its pool lists twice, which makes the scheduler give up. */
  readonly repeated: string | undefined;
  readonly #selectors: Selectors;
  readonly #verdicts = new Map<DeviceRequest, Map<Stocked, boolean | string>>();

  constructor(cluster: Cluster, selectors: Selectors, { name, node, plan }: HostState) {
    this.#selectors = selectors;
    const here: NodeSelectorTerm = { labels: [], fields: [{ key: "metadata.name", operator: "In", values: [name] }] };
    const declared = plan?.devices?.flatMap((kind) => obtain(declaredTraits, kind, eachDeclared)) ?? [];
    for (const [i, traits] of declared.entries()) {
      this.devices.push({ id: `${traits.driver}/${name}/${i}`, traits, taints: [], reach: here });
    }
    const pools: DevicePool[] = [...localPools(cluster, name), ...remotePools(cluster, node)];
    for (const { nodeName, nodeSelector, devices } of pools.flatMap(({ slices }) => slices)) {
      const reach = nodeName === undefined ? nodeSelector?.[0] : here;
      for (const traits of devices) this.devices.push({ id: traits.id, traits, taints: traits.taints ?? [], reach });
    }
    const ids = new Set<string>();
    this.repeated = this.devices.find(({ id }) => ids.size === ids.add(id).size)?.id;
    this.incompletePool = pools.find(({ complete }) => !complete)?.id;
  }

  /** Text says why there is no answer. The class chooses first, so a request's selectors see only its devices. */
  selects(request: DeviceRequest, classSelectors: readonly string[], device: Stocked): boolean | string {
    const verdicts = obtain(this.#verdicts, request, () => new Map());
    return obtain(verdicts, device, () =>
      this.#selectors.select([...classSelectors, ...request.selectors], device.traits),
    );
  }
}
