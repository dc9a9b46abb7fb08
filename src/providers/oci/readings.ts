import { MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import { messageOf } from "../../model/errors.ts";
import type { Clock } from "../../ports/clock.ts";
import { mapLimited } from "../shared/batch.ts";
import { faultOf } from "./api.ts";
import type { Listing } from "./inventory.ts";
import type { NodeIndex } from "./node-names.ts";
import { kindOf, type PoolKinds, type Scope } from "./pool.ts";
import { type Reading, TrackedPool } from "./tracked-pool.ts";

const PARALLEL_READS = 4;
const ROUND_STEP_MS = 20 * SECOND_MS;
const QUIET_AGE_MS = 5 * MINUTE_MS;
const RETRY_MS = MINUTE_MS;

export interface Entry {
  readonly pool: TrackedPool;
  listing: Listing;
  scope?: Scope;
  /** Or why there is none. */
  reading: Reading | string;
  readMs: number;
  /** When it is read again even if no sign changes. */
  dueMs: number;
  signs: string;
}

const isAtRest = ({ behind, members, size }: Reading): boolean =>
  !behind && members.length === size && members.every(({ state }) => state === "running");

/** What can be seen of a pool without reading it. */
function signsOf({ pool, listing, reading }: Entry, nodes: NodeIndex): string {
  const registered =
    typeof reading === "string" ? [] : reading.members.filter(({ id }) => nodes.nameByInstance.has(id));
  return [listing.fingerprint, nodes.claimsOn(pool.id), registered.length, pool.writes].join();
}

/**
 * The latest reading of each pool. OCI lists machines only pool by pool, so a pool is read while it is changing or
 * when a sign of it changes. The quiet ones take turns, which bounds idle calls however many there are.
 */
export class Readings {
  readonly #kinds: PoolKinds;
  readonly #clock: Clock;
  #entries = new Map<string, Entry>();
  #nextTurnMs = Number.NEGATIVE_INFINITY;

  constructor(kinds: PoolKinds, clock: Clock) {
    this.#kinds = kinds;
    this.#clock = clock;
  }

  get(id: string): Entry | undefined {
    return this.#entries.get(id);
  }

  async refresh(listings: readonly Listing[], nodes: NodeIndex, signal: AbortSignal): Promise<Entry[]> {
    const entries = listings.map((listing) => Object.assign(this.get(listing.id) ?? this.#track(listing), { listing }));
    this.#entries = new Map(entries.map((entry) => [entry.pool.id, entry]));

    const nowMs = this.#clock.now();
    const due = new Set(entries.filter((entry) => nowMs >= entry.dueMs || entry.signs !== signsOf(entry, nodes)));
    const [oldest] = entries.toSorted((a, b) => a.readMs - b.readMs);
    if (oldest && nowMs >= this.#nextTurnMs && nowMs - oldest.readMs >= QUIET_AGE_MS) {
      due.add(oldest);
      this.#nextTurnMs = nowMs + ROUND_STEP_MS;
    }
    await mapLimited([...due], PARALLEL_READS, (entry) => this.#read(entry, nodes, signal));
    return entries;
  }

  #track(listing: Listing): Entry {
    const pool = new TrackedPool(listing.id, this.#kinds[kindOf(listing.id) ?? "nodepool"], this.#clock);
    return {
      pool,
      listing,
      reading: "it has not been read yet",
      readMs: 0,
      dueMs: Number.NEGATIVE_INFINITY,
      signs: "",
    };
  }

  async #read(entry: Entry, nodes: NodeIndex, signal: AbortSignal): Promise<void> {
    entry.readMs = this.#clock.now();
    try {
      entry.reading = await entry.pool.read(signal);
      entry.scope = entry.reading.scope;
      const restMs = entry.reading.warnings.length > 0 ? RETRY_MS : Number.POSITIVE_INFINITY;
      entry.dueMs = entry.readMs + (isAtRest(entry.reading) ? restMs : 0);
    } catch (error) {
      const { status } = faultOf(error);
      entry.reading = messageOf(error);
      entry.dueMs = entry.readMs + (status === 403 || status === 404 ? RETRY_MS : 0);
    }
    entry.signs = signsOf(entry, nodes);
  }
}
