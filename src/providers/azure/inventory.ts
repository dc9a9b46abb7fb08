import { messageOf } from "../../model/errors.ts";
import type { Group, Instance } from "../../model/group.ts";
import type { ProviderContext } from "../context.ts";
import { mapLimited } from "../shared/batch.ts";
import { TtlCache } from "../shared/cache.ts";
import { type Reading, unreadGroup } from "../shared/guards.ts";
import { digestNodesByStem, MemberLists, stemOf } from "../shared/members.ts";
import type { FreshReading } from "../shared/writes.ts";
import type { ScaleSet, ScaleSetApi } from "./api.ts";
import type { AzureConfig } from "./config.ts";
import { evictionOf, instancesOf, sparingNodes } from "./instances.ts";
import type { NextNodes } from "./next-nodes.ts";
import type { Operations } from "./operations.ts";
import { isOutdated, revisionOf, rollingItselfOf } from "./revisions.ts";
import { boundsOf, type Selection } from "./selection.ts";
import { isSpot } from "./template.ts";

export interface InventoryParts {
  readonly context: ProviderContext;
  readonly config: AzureConfig;
  readonly selection: Selection;
  readonly api: ScaleSetApi;
  readonly operations: Operations;
  readonly nextNodes: NextNodes;
}

export type SetReading = FreshReading & { readonly set: ScaleSet };

const PARALLEL_READS = 8;
const LIST = "list";

/** What the provider ids of a set's nodes start with. */
function nodeStemOf({ id = "", name, orchestrationMode }: ScaleSet): string {
  const flexible = id.replace(/virtualMachineScaleSets\/.*/i, `virtualMachines/${name}_`);
  return stemOf(`azure://${orchestrationMode === "Flexible" ? flexible : `${id}/virtualMachines/`}`);
}

/** Finds our scale sets and reads them. */
export class Inventory {
  readonly #parts: InventoryParts;
  readonly #listing: TtlCache<readonly ScaleSet[]>;
  readonly #members: MemberLists;
  /** The spelling of each name that serves as the group's id, by that name in lower case. */
  readonly #ids = new Map<string, string>();

  constructor(parts: InventoryParts) {
    const { context, config, selection } = parts;
    this.#parts = parts;
    this.#listing = new TtlCache(context.clock, { ttlMs: config.listMaxAgeMs });
    this.#members = new MemberLists(context.clock, config.membersMaxAgeMs);
    for (const [key, { name }] of selection.named) this.#ids.set(key, name);
  }

  async observe(signal: AbortSignal): Promise<Group[]> {
    const { context, config, selection, api, operations } = this.#parts;
    if (operations.isRunning() || this.#members.changing) this.#listing.delete(LIST);
    await operations.poll(signal);
    const listed = await this.#listing.get(LIST, () => api.list(signal));
    const sets = listed.filter(({ name = "", tags = {} }) => boundsOf(selection, name, tags));
    const ids = sets.map((set) => this.#idOf(set));
    this.#members.beginScan(ids);
    const nodes = digestNodesByStem(context.nodes());
    const groups = await mapLimited(sets, PARALLEL_READS, (set) => this.#groupOf(set, nodes, signal));
    const missing = [...selection.named.values()].filter(({ name }) => !ids.includes(name));
    return [
      ...groups,
      ...missing.map(({ name }) =>
        unreadGroup(name, `resource group ${config.resourceGroup} has no scale set ${name}`),
      ),
    ];
  }

  /** The reading that a write starts from, or undefined when the set is not ours. */
  async readAfresh(id: string, signal: AbortSignal): Promise<SetReading | undefined> {
    this.#listing.delete(LIST);
    this.#members.forget(id);
    const set = await this.#parts.api.get(id, signal);
    const reading = await this.#read(set, () => this.#listInstances(set, signal));
    return reading && this.#parts.operations.ownWrites.correct({ ...reading, set });
  }

  #idOf({ name = "" }: ScaleSet): string {
    const id = this.#ids.get(name.toLowerCase()) ?? name;
    this.#ids.set(name.toLowerCase(), id);
    return id;
  }

  async #listInstances(set: ScaleSet, signal: AbortSignal): Promise<Instance[]> {
    const { api, config } = this.#parts;
    return (await api.machines(set, signal)).flatMap((machine) =>
      instancesOf(set.name ?? "", machine, config).map((instance) => ({
        ...instance,
        outdated: isOutdated(set, machine),
        interruption: isSpot(set) ? evictionOf(machine) : undefined,
      })),
    );
  }

  async #read(set: ScaleSet, members: (target: number) => Promise<readonly Instance[]>): Promise<Reading | undefined> {
    const [id, target] = [this.#idOf(set), set.sku?.capacity];
    const bounds = boundsOf(this.#parts.selection, id, set.tags ?? {});
    if (!bounds) return undefined;
    if ("error" in bounds) return unreadGroup(id, bounds.error);
    if (target === undefined)
      return unreadGroup(id, "the scale set has no capacity to set, as it has no machine profile");
    return { id, ...bounds, target, instances: sparingNodes(await members(target), this.#parts.context.nodes()) };
  }

  async #groupOf(set: ScaleSet, nodes: ReadonlyMap<string, string>, signal: AbortSignal): Promise<Group> {
    const { operations, nextNodes } = this.#parts;
    const group = this.#idOf(set);
    const nodeDigest = nodes.get(nodeStemOf(set));
    const revision = revisionOf(set);
    const members = async (target: number): Promise<readonly Instance[]> => {
      const signature = JSON.stringify([target, set.provisioningState, revision, nodeDigest]);
      const atRest = set.provisioningState === "Succeeded" && !operations.isRunning(group);
      const load = async () => (target === 0 && atRest && !nodeDigest ? [] : this.#listInstances(set, signal));
      return this.#members.read({ group, target, signature, load });
    };
    try {
      const read = await this.#read(set, members);
      if (!read || read.error !== undefined) return unreadGroup(group, read?.error ?? "it is not managed");
      const reading = operations.ownWrites.apply(read);
      const roll = { revision, rollingItself: rollingItselfOf(set, reading.instances) };
      return { ...reading, ...roll, ...operations.followIncrease(reading), ...(await nextNodes.of(set, signal)) };
    } catch (error) {
      return unreadGroup(group, `its machines cannot be listed: ${messageOf(error)}`);
    }
  }
}
