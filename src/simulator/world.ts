import { Cluster } from "../model/cluster.ts";
import type { Facts, Kind } from "../model/facts.ts";
import { Random } from "../model/random.ts";
import type { Change, StatusDocument } from "../ports/cluster.ts";
import { VirtualClock } from "./clock.ts";
import { Journal } from "./journal.ts";

const differ = (a: unknown, b: unknown): boolean =>
  a !== b && (typeof a !== "object" || JSON.stringify(a) !== JSON.stringify(b));

/** The truth that all parts of a simulation share: the time, and what the API server holds. */
export class World {
  readonly state = new Cluster();
  readonly clock: VirtualClock;
  readonly journal: Journal;
  status: StatusDocument | undefined;
  readonly #seed: number;
  readonly #listeners = new Set<(change: Change) => void>();

  constructor(seed: number, startMs: number) {
    this.#seed = seed;
    this.clock = new VirtualClock(startMs);
    this.journal = new Journal(this.clock);
  }

  random(purpose: string): Random {
    return new Random(this.#seed, purpose);
  }

  put<K extends Kind>(kind: K, fact: Facts[K]): void {
    const before = this.state.get(kind, fact.key);
    this.state.put(kind, fact);
    this.#announce({ kind, before, after: fact } as Change);
  }

  /** Changes some fields of a fact, if it exists and they differ. */
  patch<K extends Kind>(kind: K, key: string, fields: Partial<Facts[K]>): void {
    const before = this.state.get(kind, key);
    if (!before) return;
    const names = Object.keys(fields) as (keyof Facts[K])[];
    if (names.some((name) => differ(before[name], fields[name]))) this.put(kind, { ...before, ...fields });
  }

  delete(kind: Kind, key: string): void {
    const before = this.state.get(kind, key);
    if (!before) return;
    this.state.delete(kind, key);
    this.#announce({ kind, before, after: undefined } as Change);
  }

  /** Returns the function that ends the subscription. A listener must leave changes of its own to a timer. */
  onChange(listener: (change: Change) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  #announce(change: Change): void {
    for (const listener of this.#listeners) listener(change);
  }
}
