import type { Clock } from "../../ports/clock.ts";

export interface CacheRules {
  readonly ttlMs: number;
  /** How long a failed load is remembered, so that a denied call is not repeated on every pass. None by default. */
  readonly retryMs?: number;
  /** Which failures are remembered that long: all by default. */
  readonly isLasting?: (error: unknown) => boolean;
  /** Answers with the expired value when loading it again fails. */
  readonly keepOnError?: boolean;
}

interface Entry<Value> {
  readonly answer: Promise<Value>;
  expiresMs: number;
}

/** Values that are loaded on demand and kept for a time. Concurrent calls for one key share one load. */
export class TtlCache<Value> {
  readonly #clock: Clock;
  readonly #rules: CacheRules;
  readonly #entries = new Map<string, Entry<Value>>();

  constructor(clock: Clock, rules: CacheRules) {
    this.#clock = clock;
    this.#rules = rules;
  }

  /** Whether `get` would answer without loading. */
  has(key: string): boolean {
    return this.#clock.now() < (this.#entries.get(key)?.expiresMs ?? Number.NEGATIVE_INFINITY);
  }

  get(key: string, load: () => Promise<Value>): Promise<Value> {
    const known = this.#entries.get(key);
    if (known && this.has(key)) return known.answer;
    const { ttlMs, retryMs = 0, isLasting = () => true, keepOnError } = this.#rules;
    const entry: Entry<Value> = {
      expiresMs: Number.POSITIVE_INFINITY,
      answer: load().then(
        (value) => {
          entry.expiresMs = this.#clock.now() + ttlMs;
          return value;
        },
        (error: unknown) => {
          entry.expiresMs = this.#clock.now() + (isLasting(error) ? retryMs : 0);
          if (known && keepOnError) return known.answer.catch(() => Promise.reject(error));
          throw error;
        },
      ),
    };
    this.#entries.set(key, entry);
    return entry.answer;
  }

  /** Makes the next `get` load afresh. */
  delete(key: string): void {
    this.#entries.delete(key);
  }

  /** Forgets every other key, such as those of groups that are gone. */
  retain(keys: Iterable<string>): void {
    const kept = new Set(keys);
    for (const key of this.#entries.keys()) if (!kept.has(key)) this.#entries.delete(key);
  }
}
