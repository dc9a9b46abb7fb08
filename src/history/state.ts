import { isDeepStrictEqual } from "node:util";
import { Cluster } from "../model/cluster.ts";
import type { Facts, Kind } from "../model/facts.ts";
import {
  type PassFacts,
  type RecordedFact,
  type RecordedFacts,
  type RecordedKind,
  type RecordedSetup,
  SETUP_KEY,
} from "./records.ts";

const PASS_KINDS: readonly (keyof PassFacts)[] = ["setup", "groups", "instances", "verdicts", "waits"];

/** It changes with each try of the scheduler, and means nothing afterwards. */
const UNRECORDED_FIELD = "triedRevision";

/** The fields in which two facts differ. A field that is undefined is as good as absent. */
export function changedFields(before: object | undefined, after: object): string[] {
  const [old, now] = [before ?? {}, after] as [Record<string, unknown>, Record<string, unknown>];
  const fields: string[] = [];
  for (const field in now) {
    if (now[field] === old[field] || field === UNRECORDED_FIELD) continue;
    if (!isDeepStrictEqual(now[field], old[field])) fields.push(field);
  }
  for (const field in old) if (!(field in now) && old[field] !== undefined) fields.push(field);
  return fields;
}

/** The facts of one moment: the cluster's, and those that passes add. */
export class RecordedState {
  readonly cluster: Cluster;
  readonly #ofPasses = new Map<RecordedKind, Map<string, RecordedFact>>(PASS_KINDS.map((kind) => [kind, new Map()]));

  constructor(cluster = new Cluster()) {
    this.cluster = cluster;
  }

  get setup(): RecordedSetup | undefined {
    return this.get("setup", SETUP_KEY);
  }

  /** Pods come last, after all that they refer to. */
  kinds(): RecordedKind[] {
    return [...PASS_KINDS, ...this.cluster.kinds().filter((kind) => kind !== "pods"), "pods"];
  }

  all<K extends RecordedKind>(kind: K): ReadonlyMap<string, RecordedFacts[K]> {
    return (this.#ofPasses.get(kind) ?? this.cluster.all(kind as Kind)) as ReadonlyMap<string, RecordedFacts[K]>;
  }

  get<K extends RecordedKind>(kind: K, key: string): RecordedFacts[K] | undefined {
    return this.all(kind).get(key);
  }

  /** Deletes the fact when there is none to put. */
  set(kind: RecordedKind, key: string, fact: RecordedFact | undefined): void {
    const facts = this.#ofPasses.get(kind);
    if (facts && fact) facts.set(key, fact);
    else if (facts) facts.delete(key);
    else if (fact) this.cluster.put(kind as Kind, fact as Facts[Kind]);
    else this.cluster.delete(kind as Kind, key);
  }
}
