import { MINUTE_MS } from "../../../model/duration.ts";
import { messageOf } from "../../../model/errors.ts";
import type { Group } from "../../../model/group.ts";
import type { ProviderContext } from "../../context.ts";
import { mapLimited } from "../../shared/batch.ts";
import { TtlCache } from "../../shared/cache.ts";
import { unreadGroup } from "../../shared/guards.ts";
import type { AzureConfig } from "../config.ts";
import { faultOf } from "../errors.ts";
import type { NextNodes } from "../next-nodes.ts";
import type { Deployment, PoolApi } from "./api.ts";
import { type ArmTemplate, hasPool, modelOf, type Source } from "./arm-template.ts";
import type { PoolConfig } from "./config.ts";
import { AgentPool, type Listing, type PoolReading } from "./pool.ts";

export interface InventoryParts {
  readonly context: ProviderContext;
  readonly config: AzureConfig;
  readonly poolConfig: PoolConfig;
  readonly api: PoolApi;
  readonly nextNodes: NextNodes;
}

/** All that a write starts from. */
export interface WriteReading extends PoolReading {
  readonly pool: AgentPool;
  readonly source: Source;
  readonly deployments: readonly Deployment[];
}

const ONLY = "only";
const PARALLEL_READS = 8;
const TEMPLATE_MAX_AGE_MS = 60 * MINUTE_MS;

/** Reads the agent pools. One list of machines and one of deployments serve them all. */
export class Inventory {
  readonly #parts: InventoryParts;
  readonly #pools: readonly AgentPool[];
  readonly #listing: TtlCache<Listing>;
  readonly #template: TtlCache<ArmTemplate>;
  #nodeCount = 0;
  #machinesChanging = false;

  constructor(parts: InventoryParts) {
    const { context, config, poolConfig, api } = parts;
    this.#parts = parts;
    this.#pools = poolConfig.pools.map((bounds) => new AgentPool(bounds, context, config, api));
    this.#listing = new TtlCache(context.clock, { ttlMs: config.listMaxAgeMs });
    const isLasting = (error: unknown): boolean => [403, 404].includes(faultOf(error).status ?? 0);
    this.#template = new TtlCache(context.clock, {
      ttlMs: TEMPLATE_MAX_AGE_MS,
      retryMs: MINUTE_MS,
      isLasting,
      keepOnError: true,
    });
  }

  async observe(signal: AbortSignal): Promise<Group[]> {
    const nodeCount = this.#parts.context.nodes().size;
    const changing = this.#machinesChanging || this.#pools.some((pool) => pool.changing);
    if (changing || nodeCount !== this.#nodeCount) this.#listing.delete(ONLY);
    this.#nodeCount = nodeCount;
    // A pool that could not grow again must not shrink, so nothing is scaled without the template.
    const source = await this.#source(signal).catch((error: unknown) => {
      throw new Error(`deployment ${this.#parts.poolConfig.deployment} cannot be repeated: ${messageOf(error)}`);
    });
    const listing = await this.#listing.get(ONLY, () => this.#list(signal));
    const groups = await Promise.all(this.#pools.map((pool) => this.#groupOf(pool, listing, source, signal)));
    this.#machinesChanging = groups.some(({ instances }) =>
      instances.some(({ state, failure }) => state !== "running" && !failure),
    );
    for (const pool of this.#pools) await pool.deleteParts(signal);
    return groups;
  }

  /** Undefined when the pool is not ours. */
  async readAfresh(id: string, signal: AbortSignal): Promise<WriteReading | undefined> {
    const pool = this.#pools.find(({ name }) => name === id);
    if (!pool) return undefined;
    this.#listing.delete(ONLY);
    const source = await this.#source(signal);
    const listing = await this.#list(signal);
    const error = this.#problemOf(pool, source);
    return { ...pool.read(listing, source), error, pool, source, deployments: listing.deployments };
  }

  async #source(signal: AbortSignal): Promise<Source> {
    const { api, poolConfig } = this.#parts;
    const template = await this.#template.get(ONLY, () => api.template(poolConfig.deployment, signal));
    return { template, parameters: await poolConfig.readParameters() };
  }

  async #list(signal: AbortSignal): Promise<Listing> {
    const { api } = this.#parts;
    const deployments = await api.deployments(signal);
    const machines = await mapLimited(await api.machines(signal), PARALLEL_READS, async (machine) => {
      if (machine.provisioningState !== "Failed") return machine;
      // Without the cause it is not given up early, which is no reason to stop every pool.
      return (await api.withInstanceView(machine.name ?? "", signal).catch(() => undefined)) ?? machine;
    });
    return { deployments, machines };
  }

  #problemOf({ name }: AgentPool, source: Source): string | undefined {
    if (hasPool(source, name)) return undefined;
    const { deployment } = this.#parts.poolConfig;
    return `deployment ${deployment} has no availability set pool ${name}; name the pool, not its availability set`;
  }

  async #groupOf(pool: AgentPool, listing: Listing, source: Source, signal: AbortSignal): Promise<Group> {
    const problem = this.#problemOf(pool, source);
    if (problem) return unreadGroup(pool.name, problem);
    const { id, min, max, target, instances, shortfallFailure, members } = pool.read(listing, source);
    const model = modelOf(source, pool.name, (members[0] ?? listing.machines[0])?.location ?? "");
    return { id, min, max, target, instances, shortfallFailure, ...(await this.#parts.nextNodes.of(model, signal)) };
  }
}
