import { MINUTE_MS } from "../../model/duration.ts";
import type { Clock } from "../../ports/clock.ts";
import { liveInstances } from "../shared/guards.ts";
import { OwnWrites, READ_LAG_MS } from "../shared/own-writes.ts";
import type { Pool, PoolKind, Shortfall, WorkRequestMark } from "./pool.ts";

/** The most that OCI lets a caller's clock differ from its own. */
const CLOCK_SKEW_MS = 5 * MINUTE_MS;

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
  readonly #clock: Clock;
  readonly #ownWrites: OwnWrites;
  /** The size as last read or written. */
  #size = 0;
  #lastFailedRequestId: string | undefined;
  #increase: { readonly atMs: number; readonly failedRequestId: string | undefined } | undefined;

  constructor(id: string, kind: PoolKind, clock: Clock) {
    this.id = id;
    this.#kind = kind;
    this.#clock = clock;
    this.#ownWrites = new OwnWrites(clock);
  }

  async read(signal: AbortSignal): Promise<Reading> {
    const { id, writes } = this;
    const pool = await this.#kind.read(id, signal);
    if (writes !== this.writes) return this.read(signal);

    const shown = { id, target: pool.size, instances: pool.members };
    const { target: size, instances: members, lagging: behind } = this.#ownWrites.correct(shown);
    this.#size = size;
    const shortfall = liveInstances(members).length < size ? this.#current(pool.shortfall, behind) : undefined;
    return { ...pool, size, members, behind, shortfall };
  }

  async resize(pool: Pool, size: number, signal: AbortSignal): Promise<void> {
    const atMs = this.#clock.now();
    await this.#kind.resize(pool, size, signal).finally(() => this.writes++);
    this.#ownWrites.record(this.id, { from: pool.size, to: size });
    if (size > pool.size) this.#increase = { atMs, failedRequestId: this.#lastFailedRequestId };
  }

  async remove(pool: Pool, instanceId: string, signal: AbortSignal): Promise<void> {
    const from = this.#size;
    await this.#kind.remove(pool, instanceId, signal).finally(() => this.writes++);
    this.#size = from - 1;
    this.#ownWrites.record(this.id, { from, to: from - 1, removed: [instanceId] });
  }

  #current(shortfall: Shortfall | undefined, behind: boolean): Shortfall {
    const failed = shortfall?.failure && shortfall.workRequest;
    if (failed) this.#lastFailedRequestId = failed.id;
    return shortfall && !behind && !(failed && this.#predatesIncrease(failed)) ? shortfall : { launching: true };
  }

  /** Until OCI lists the request of the last increase, an older one is the latest, perhaps from before a restart. */
  #predatesIncrease({ id, acceptedMs }: WorkRequestMark): boolean {
    if (!this.#increase) return false;
    const { atMs, failedRequestId } = this.#increase;
    const allowanceMs = this.#clock.now() - atMs < READ_LAG_MS ? 0 : CLOCK_SKEW_MS;
    return id === failedRequestId || acceptedMs < atMs - allowanceMs;
  }
}
