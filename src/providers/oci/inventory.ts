/** Which pools are managed, from one list a compartment. */
import { messageOf } from "../../model/errors.ts";
import type { ProviderContext } from "../context.ts";
import { TtlCache } from "../shared/cache.ts";
import type { Bounds } from "../shared/flags.ts";
import type { OciConfig } from "./config.ts";
import { boundsOf, discovers } from "./discovery.ts";
import type { PoolKinds, PoolSummary, Scope } from "./pool.ts";

export interface Listing {
  readonly id: string;
  /** Or why the pool's tags give none. */
  readonly bounds: Bounds | string;
  /** Changes when the pool may have. */
  readonly fingerprint: string;
}

const keyOf = ({ kind, compartmentId, clusterId = "" }: Scope): string => `${kind} ${compartmentId} ${clusterId}`;

export class Inventory {
  readonly #context: ProviderContext;
  readonly #config: OciConfig;
  readonly #kinds: PoolKinds;
  readonly #lists: TtlCache<PoolSummary[]>;
  readonly #lastDiscovered = new Map<string, PoolSummary[]>();

  constructor(context: ProviderContext, config: OciConfig, kinds: PoolKinds) {
    this.#context = context;
    this.#config = config;
    this.#kinds = kinds;
    this.#lists = new TtlCache(context.clock, { ttlMs: config.refreshMs, retryMs: config.refreshMs });
  }

  /** `scopeOf` says where a named pool was found when it was last read. Throws when no pool is known. */
  async list(scopeOf: (id: string) => Scope | undefined, signal: AbortSignal): Promise<Listing[]> {
    const listings = new Map<string, Listing>();
    // A pool that no list vouches for is read once a refresh interval.
    const unlisted = `interval ${Math.floor(this.#context.clock.now() / this.#config.refreshMs)}`;

    for (const { name: id, min, max } of this.#config.named) {
      const scope = scopeOf(id);
      const pools = scope ? await this.#poolsIn(scope, signal).catch(() => []) : [];
      const fingerprint = pools.find((pool) => pool.id === id)?.fingerprint ?? unlisted;
      listings.set(id, { id, bounds: { min, max }, fingerprint });
    }

    const failures: unknown[] = [];
    for (const discovery of this.#config.discoveries) {
      const key = keyOf(discovery.scope);
      const fresh = await this.#poolsIn(discovery.scope, signal).catch((error) => void failures.push(error));
      if (fresh) this.#lastDiscovered.set(key, fresh);
      for (const pool of this.#lastDiscovered.get(key) ?? []) {
        if (listings.has(pool.id) || !discovers(discovery, pool)) continue;
        const bounds = boundsOf(discovery, pool.freeformTags);
        listings.set(pool.id, { id: pool.id, bounds, fingerprint: fresh ? pool.fingerprint : unlisted });
      }
    }
    if (failures.length > 0 && listings.size === 0) throw failures[0];
    return [...listings.values()];
  }

  #poolsIn(scope: Scope, signal: AbortSignal): Promise<PoolSummary[]> {
    return this.#lists.get(keyOf(scope), () =>
      this.#kinds[scope.kind].list(scope, signal).catch((error: unknown) => {
        this.#context.log.warn(`The pools of ${scope.compartmentId} cannot be listed: ${messageOf(error)}`);
        throw error;
      }),
    );
  }
}
