import type { GroupObstacle } from "../../model/reasons.ts";
import type { Host } from "../../scheduling/placement.ts";
import { activeBackoff } from "../backoff.ts";
import type { Draft } from "../draft.ts";
import type { Pool } from "../survey/fleet.ts";
import type { Totals } from "../totals.ts";
import { awaitsUse } from "./unused-nodes.ts";

/** Why a group may not grow at all, whatever its size. */
export function closureOf(draft: Draft, pool: Pool): GroupObstacle | undefined {
  if (pool.group.error !== undefined) return { kind: "unreadable", error: pool.group.error };
  if (draft.isBefore(pool.memory.closedUntilMs ?? -Infinity)) return { kind: "busy" };
  const backoff = activeBackoff(draft, pool);
  if (backoff) return { kind: "backed-off", untilMs: backoff.untilMs, failure: backoff.failure };
  if (awaitsUse(pool)) return { kind: "busy" };
  return pool.healthy ? undefined : { kind: "unhealthy" };
}

/** The nodes that a pass means to buy. It holds every limit. */
export class Cart {
  /** A node whose group has no template is counted, but has no host: no pod can be planned on it. */
  readonly hosts: Map<Host, Pool>;
  readonly counts: Map<Pool, number>;
  readonly #totals: Totals;

  constructor(totals: Totals, from?: Cart) {
    this.#totals = totals;
    this.hosts = new Map(from?.hosts);
    this.counts = new Map(from?.counts);
  }

  copy(): Cart {
    return new Cart(this.#totals.copy(), this);
  }

  sizeOf(pool: Pool): number {
    return pool.target + (this.counts.get(pool) ?? 0);
  }

  /** How many single nodes may be added. A zero-or-max group sells none. */
  roomIn(pool: Pool): number {
    if (pool.options.zeroOrMax) return 0;
    return Math.max(0, Math.min(pool.group.max - this.sizeOf(pool), this.#totals.roomFor(pool.template).count));
  }

  /** The bound that leaves no room in the group, if one does. */
  boundOf(pool: Pool): GroupObstacle | undefined {
    if (this.sizeOf(pool) >= pool.group.max) return { kind: "at-max", max: pool.group.max };
    const { count, limit, max } = this.#totals.roomFor(pool.template);
    const step = pool.options.zeroOrMax ? pool.group.max - this.sizeOf(pool) : 1;
    return count >= step ? undefined : { kind: "limit", limit, max };
  }

  add(pool: Pool, host: Host | undefined): void {
    if (host) this.hosts.set(host, pool);
    this.#count(pool, 1);
  }

  remove(host: Host): void {
    const pool = this.hosts.get(host);
    if (pool && this.hosts.delete(host)) this.#count(pool, -1);
  }

  #count(pool: Pool, change: number): void {
    this.counts.set(pool, (this.counts.get(pool) ?? 0) + change);
    this.#totals.add(pool.template, change);
  }
}
