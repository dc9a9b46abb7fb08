import type { Clock } from "../../ports/clock.ts";
import { OwnWrites } from "../shared/own-writes.ts";
import { liveMembers, type Pool, type PoolKind, type Shortfall } from "./pool.ts";

export interface Reading extends Pool {
  /** OCI does not show Bellows's last write yet. The size and the members here already do. */
  readonly behind: boolean;
}

/** One pool, read in the light of Bellows's own writes to it, which OCI accepts first and shows later. */
export class TrackedPool {
  readonly id: string;
  /** Counts attempted writes, so that a reading from before one is not reused. */
  writes = 0;
  readonly #kind: PoolKind;
  readonly #ownWrites: OwnWrites;
  /** The size as last read or written. */
  #size = 0;
  #lastFailedRequestId: string | undefined;
  /** A failed work request that is older than the last increase, and so says nothing about it. */
  #outdatedRequestId: string | undefined;

  constructor(id: string, kind: PoolKind, clock: Clock) {
    this.id = id;
    this.#kind = kind;
    this.#ownWrites = new OwnWrites(clock);
  }

  async read(signal: AbortSignal): Promise<Reading> {
    const { id, writes } = this;
    const pool = await this.#kind.read(id, signal);
    if (writes !== this.writes) return this.read(signal);

    const shown = { id, min: 0, max: 0, target: pool.size, instances: pool.members };
    const { target: size, instances: members } = this.#ownWrites.apply(shown);
    const behind = this.#ownWrites.refuseLagging(id) !== undefined;
    this.#size = size;
    const shortfall = liveMembers(members).length < size ? this.#current(pool.shortfall, behind) : undefined;
    return { ...pool, size, members, behind, shortfall };
  }

  async resize(pool: Pool, size: number, signal: AbortSignal): Promise<void> {
    await this.#kind.resize(pool, size, signal).finally(() => this.writes++);
    this.#ownWrites.record(this.id, { from: pool.size, to: size });
    if (size > pool.size) this.#outdatedRequestId = this.#lastFailedRequestId;
  }

  async remove(pool: Pool, instanceId: string, signal: AbortSignal): Promise<void> {
    const from = this.#size;
    await this.#kind.remove(pool, instanceId, signal).finally(() => this.writes++);
    this.#size = from - 1;
    this.#ownWrites.record(this.id, { from, to: from - 1 }, [instanceId]);
  }

  #current(shortfall: Shortfall | undefined, behind: boolean): Shortfall {
    const failedRequestId = shortfall?.failure && shortfall.workRequestId;
    if (failedRequestId) this.#lastFailedRequestId = failedRequestId;
    const outdated = behind || (failedRequestId && failedRequestId === this.#outdatedRequestId);
    return shortfall && !outdated ? shortfall : { launching: true };
  }
}
