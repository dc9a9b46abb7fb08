import { KubeError } from "../../kube/client.ts";
import { collectionPath } from "../../kube/discovery.ts";
import { unlessAborted } from "../../kube/exchange.ts";
import type { CloudTraits, Group, Outcome } from "../../model/group.ts";
import type { Provider, Resize } from "../../ports/provider.ts";
import type { ProviderContext } from "../context.ts";
import { unknownGroup } from "../shared/guards.ts";
import { withRepeats } from "../shared/repeat.ts";
import type { ManagementApi } from "./api.ts";
import { Catalog } from "./catalog.ts";
import type { Config } from "./config.ts";
import { discover, type Inventory } from "./inventory.ts";
import { type Machine, type MachineObject, projectMachine } from "./machines.ts";
import { membersOf } from "./members.ts";
import {
  isNodeGroup,
  type NodeGroup,
  PLURALS,
  projectScalable,
  type Scalable,
  type ScalableKind,
  type ScalableObject,
  selectorOf,
} from "./scalables.ts";
import { Scaler } from "./scaler.ts";
import { withNodesSpelling } from "./spelling.ts";
import { CAPACITY_PREFIX } from "./template.ts";
import * as writes from "./writes.ts";

export class ClusterApiProvider implements Provider {
  readonly traits: CloudTraits = {
    name: "clusterapi",
    gpuLabel: "cluster-api/accelerator",
    balancingIgnoredLabels: [],
    resourceHint: `the group's ${CAPACITY_PREFIX} annotations, or status.capacity of its infrastructure template`,
  };

  readonly #api: ManagementApi;
  readonly #config: Config;
  readonly #context: ProviderContext;
  readonly #scaler: Scaler;
  readonly #listeners: (() => void)[] = [];
  #catalog: Catalog | undefined;
  #closed = false;

  constructor(api: ManagementApi, config: Config, context: ProviderContext) {
    this.#api = api;
    this.#config = config;
    this.#context = context;
    this.#scaler = new Scaler(api);
  }

  prepare(signal: AbortSignal): void {
    this.#openCatalog(signal).catch(() => undefined);
  }

  async observe(signal: AbortSignal): Promise<readonly Group[]> {
    await this.#openCatalog(signal);
    if (!this.#catalog) throw new Error("the provider is closed");
    await unlessAborted(this.#catalog.started, signal);
    return withNodesSpelling(this.#catalog.groups(), this.#context.nodes());
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  grow(id: string, size: Resize, signal: AbortSignal): Promise<Outcome> {
    return withRepeats((...call) => this.#growOnce(...call), this.#context.clock)(id, size, signal);
  }

  #growOnce(id: string, size: Resize, signal: AbortSignal): Promise<Outcome> {
    return this.#write(id, (inventory, cached) =>
      writes.grow(async (isFirst) => {
        const group =
          isFirst && cached.replicas === size.from ? cached : await this.#readGroup(inventory, cached, signal);
        return this.#sizeOf(inventory, group, signal);
      }, size),
    );
  }

  trim(id: string, size: Resize, signal: AbortSignal): Promise<Outcome> {
    return this.#write(id, (inventory, cached) => writes.trim(() => this.#readAll(inventory, cached, signal), size));
  }

  remove(id: string, instanceIds: readonly string[], signal: AbortSignal): Promise<Outcome> {
    return this.#write(id, (inventory, cached) => {
      const mark = writes.marker(this.#api, inventory.apiVersion, this.#context.clock.now(), signal);
      const markAndRemember: writes.Marker = async (...change) => {
        const object = await mark(...change);
        if (object) this.#takeMachine(inventory, object);
        return object;
      };
      return writes.remove(() => this.#readAll(inventory, cached, signal), instanceIds, markAndRemember);
    });
  }

  close(): void {
    this.#closed = true;
    this.#catalog?.close();
    void this.#api.client.close();
  }

  async #openCatalog(signal: AbortSignal): Promise<void> {
    const former = this.#catalog;
    if (former && !former.inventory.isObsolete) return;
    const served = await discover(this.#api, this.#config, signal);
    if (this.#catalog !== former || this.#closed) return;
    former?.close();
    const notify = (): void => this.#listeners.forEach((listener) => listener());
    this.#catalog = new Catalog(this.#api, this.#config, served, this.#context, notify);
  }

  async #write(id: string, write: (inventory: Inventory, cached: NodeGroup) => Promise<Outcome>): Promise<Outcome> {
    const inventory = this.#catalog?.inventory;
    const cached = inventory?.scalables.get(id);
    return inventory && isNodeGroup(cached) ? write(inventory, cached) : unknownGroup(id);
  }

  #sizeOf(inventory: Inventory, group: NodeGroup, signal: AbortSignal): writes.SizeReading {
    const { min, max, error } = group.managed;
    const resize = async (replicas: number): Promise<void> => {
      const version = await this.#scaler.resize(inventory.apiVersion, group, replicas, signal);
      inventory.scalables.advance({ ...group, replicas, version }, version);
    };
    return { id: group.id, min, max, error, target: group.replicas, resize };
  }

  // A list of one, because the least role cannot get the object itself.
  async #readGroup(inventory: Inventory, { id, kind, namespace, name }: NodeGroup, signal: AbortSignal) {
    const selection = { fieldSelector: `metadata.name=${name}` };
    const [group] = await this.#listScalables(inventory, kind, namespace, selection, signal);
    if (isNodeGroup(group)) return group;
    throw new KubeError({ status: 404, message: unknownGroup(id).message, retryAfterMs: undefined });
  }

  async #readAll(inventory: Inventory, cached: NodeGroup, signal: AbortSignal): Promise<writes.FullReading> {
    const group = await this.#readGroup(inventory, cached, signal);
    const { id, kind, namespace } = group;
    const selection = { labelSelector: selectorOf(group, this.#config.apiGroup) };
    const path = collectionPath(inventory.apiVersion, "machines", namespace);
    const [allSets, allMachines] = await Promise.all([
      kind === "MachineDeployment" ? this.#listScalables(inventory, "MachineSet", namespace, selection, signal) : [],
      this.#api.list({ path, ...selection }, (object: MachineObject) => this.#takeMachine(inventory, object), signal),
    ]);
    const sets = allSets.filter((set) => set.owner === id);
    const owners = new Set<string | undefined>([id, ...sets.map((set) => set.id)]);
    const machines = allMachines.filter((machine) => owners.has(machine.owner));
    return {
      ...this.#sizeOf(inventory, group, signal),
      ...membersOf(group, sets, machines),
      mayIgnoreMarks: kind === "MachinePool",
    };
  }

  #listScalables(
    inventory: Inventory,
    kind: ScalableKind,
    namespace: string,
    selection: { readonly fieldSelector: string } | { readonly labelSelector: string },
    signal: AbortSignal,
  ): Promise<Scalable[]> {
    const take = (object: ScalableObject): Scalable => {
      const scalable = projectScalable(kind, object, this.#config);
      inventory.scalables.advance(scalable, scalable.version);
      return scalable;
    };
    const path = collectionPath(inventory.apiVersion, PLURALS[kind], namespace);
    return this.#api.list({ path, ...selection }, take, signal);
  }

  #takeMachine(inventory: Inventory, object: MachineObject): Machine {
    const machine = projectMachine(object, this.#config.apiGroup);
    inventory.machines.advance(machine, object.metadata?.resourceVersion ?? "");
    return machine;
  }
}
