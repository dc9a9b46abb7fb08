import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import { messageOf } from "../../model/errors.ts";
import type { Clock } from "../../ports/clock.ts";
import { isLasting } from "./errors.ts";

const RENEWAL_PACE_MS = 15 * SECOND_MS;
const RETRY_PASSING_MS = 10 * SECOND_MS;
const RETRY_LASTING_MS = 10 * MINUTE_MS;
const FORGET_UNUSED_MS = 2 * HOUR_MS;

export interface Found<Value> {
  readonly value?: Value | undefined;
  /** Why there is no value. */
  readonly error?: string | undefined;
  /** When the read that gave the value began. */
  readonly readMs?: number;
}

interface Entry {
  readonly load: () => Promise<unknown>;
  readonly ttlMs: number;
  found: Found<unknown>;
  awaitedLoad?: Promise<void>;
  triedMs: number;
  /** A caller has asked for a value that is no older than this. */
  sinceMs: number;
  /** It has no such value, for a cause that may pass. */
  urgent: boolean;
  dueMs: number;
  usedMs: number;
}

/**
 * Descriptions that seldom change. Only the first load of each is waited for. Later ones are made by `renew`, the most
 * overdue first and four a minute, so that the call rate of an idle cluster does not grow with its groups.
 */
export class Lookups {
  readonly #clock: Clock;
  readonly #entries = new Map<string, Entry>();
  #nextRenewalMs = 0;
  #renewing = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** A value from before `sinceMs` is loaded again and waited for. It is still the answer if that fails. */
  async get<Value>(
    key: string,
    ttlMs: number,
    load: () => Promise<Value | undefined>,
    sinceMs = 0,
  ): Promise<Found<Value>> {
    const times = { triedMs: -Infinity, sinceMs, dueMs: Infinity, usedMs: 0 };
    const entry: Entry = this.#entries.get(key) ?? { load, ttlMs, found: {}, urgent: false, ...times };
    this.#entries.set(key, entry);
    entry.usedMs = this.#clock.now();
    entry.sinceMs = Math.max(entry.sinceMs, sinceMs);
    if (entry.triedMs < sinceMs) entry.awaitedLoad = this.#load(entry);
    await entry.awaitedLoad;
    return entry.found as Found<Value>;
  }

  /** Never throws, and returns at once while an earlier call is still at work. */
  async renew(): Promise<void> {
    if (this.#renewing) return;
    const nowMs = this.#clock.now();
    for (const [key, { usedMs }] of this.#entries) if (nowMs - usedMs > FORGET_UNUSED_MS) this.#entries.delete(key);
    const due = [...this.#entries.values()].filter(({ dueMs }) => dueMs <= nowMs).sort((a, b) => a.dueMs - b.dueMs);
    const chosen = due.filter(({ urgent }) => urgent);
    const routine = due.find(({ urgent }) => !urgent);
    if (routine && nowMs >= this.#nextRenewalMs) {
      this.#nextRenewalMs = nowMs + RENEWAL_PACE_MS;
      chosen.push(routine);
    }
    this.#renewing = true;
    for (const entry of chosen) await this.#load(entry);
    this.#renewing = false;
  }

  async #load(entry: Entry): Promise<void> {
    const readMs = this.#clock.now();
    entry.triedMs = readMs;
    try {
      const value = await entry.load();
      entry.found = value === undefined ? { error: "AWS does not list it" } : { value, readMs };
      entry.urgent = false;
      entry.dueMs = this.#clock.now() + (value === undefined ? RETRY_LASTING_MS : entry.ttlMs);
    } catch (error) {
      const known = entry.found.value !== undefined;
      if (!known) entry.found = { error: messageOf(error) };
      entry.urgent = (entry.found.readMs ?? -Infinity) < entry.sinceMs && !isLasting(error);
      entry.dueMs = this.#clock.now() + (entry.urgent ? RETRY_PASSING_MS : RETRY_LASTING_MS);
    }
  }
}
