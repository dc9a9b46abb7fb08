/**
 * A situation as JSON Lines: a header, then facts and the values that they share, then an end mark.
 * It names no kind of fact and no field of the memory, so new ones are saved without a change here.
 */
import { createHash } from "node:crypto";
import { Cluster } from "../model/cluster.ts";
import type { ControlPlane } from "../model/control-plane.ts";
import type { Facts, Kind } from "../model/facts.ts";
import { PLAIN_SHAPE } from "../model/intern.ts";
import { isRecord, toJson } from "../model/json.ts";
import type { Snapshot } from "../model/plan.ts";
import type { Pod } from "../model/pod.ts";
import type { Policy } from "../model/policy.ts";
import { describeDropped, type StateEntries, stateFromEntries, stateToEntries } from "../model/stored/format.ts";
import type { Situation } from "./situation.ts";

export const SNAPSHOT_KIND = "BellowsSnapshot";
const VERSION = 1;

interface Header extends Pick<Situation, "flags" | "origin" | "nowMs" | "admission"> {
  readonly kind: typeof SNAPSHOT_KIND;
  readonly version: number;
  /** The release that wrote it. */
  readonly release: string;
  readonly policy: Policy;
  readonly unread: readonly Kind[];
  readonly controlPlane?: ControlPlane;
  /** Changes to the cluster beyond one for each fact. The planner tells by revisions whether it must search again. */
  readonly updates?: number;
  readonly memory: StateEntries;
  readonly reading: Omit<Snapshot, "cluster" | "groups">;
}

/** Settings are made of the flags anew, which gives those of a later release their defaults. */
export type SavedSituation = Omit<Situation, "settings"> & { readonly policy: Policy };

/** Updates reorder the pods of a node, and the planner breaks ties by that order. */
function* podsInOrder(cluster: Cluster): Generator<Pod> {
  const queues = new Map<string | undefined, Iterator<Pod, undefined>>([[undefined, cluster.unboundPods.values()]]);
  for (const pod of cluster.all("pods").values()) {
    const { nodeName, phase } = pod;
    const queue = queues.get(nodeName) ?? cluster.loadOf(nodeName ?? "").pods.values();
    queues.set(nodeName, queue);
    yield phase === "finished" ? pod : (queue.next().value ?? pod);
  }
}

function updatesOf(cluster: Cluster): number {
  const revision = Math.max(0, ...cluster.kinds().map((kind) => cluster.revisionOf(kind)));
  return cluster.kinds().reduce((left, kind) => left - cluster.all(kind).size, revision);
}

/** Tells a file that was edited. It is taken over the records, so that layout and encoding do not count. */
class Checksum {
  readonly #hash = createHash("sha256");

  add(json: string): void {
    this.#hash.update(json.trimEnd().replace(/-?1e999/g, "null"));
  }

  get value(): string {
    return this.#hash.copy().digest("hex");
  }
}

export function* snapshotLines(situation: Situation, release: string): Generator<string> {
  const checksum = new Checksum();
  for (const line of contentLines(situation, release)) {
    checksum.add(line);
    yield line;
  }
  yield `${JSON.stringify({ end: SNAPSHOT_KIND, sha256: checksum.value })}\n`;
}

function* contentLines(situation: Situation, release: string): Generator<string> {
  const { snapshot, flags, origin, nowMs, settings, stored, admission } = situation;
  const { cluster, groups, ...reading } = snapshot;
  const header: Header = {
    kind: SNAPSHOT_KIND,
    version: VERSION,
    release,
    nowMs,
    origin,
    flags,
    policy: settings.policy,
    unread: [...cluster.unread],
    controlPlane: cluster.controlPlane,
    updates: updatesOf(cluster),
    reading,
    memory: stateToEntries(stored),
    ...(admission?.length && { admission }),
  };
  const line = (record: object): string => `${toJson(record)}\n`;
  yield line(header);
  for (const group of groups) yield line({ group });

  const [byObject, byText] = [new Map<object, number>(), new Map<string, number>()];
  for (const kind of cluster.kinds()) {
    for (const fact of kind === "pods" ? podsInOrder(cluster) : cluster.all(kind).values()) {
      const [own, uses]: [Record<string, unknown>, Record<string, number>] = [{}, {}];
      for (const [field, value] of Object.entries(fact) as [string, unknown][]) {
        if (!isRecord(value)) {
          own[field] = value;
          continue;
        }
        let id = byObject.get(value);
        if (id === undefined) {
          const text = toJson(value);
          if (!byText.has(text)) yield `{"shared":${byText.size},"value":${text}}\n`;
          id = byText.get(text) ?? byText.size;
          byText.set(text, id);
          byObject.set(value, id);
        }
        uses[field] = id;
      }
      yield line({ of: kind, fact: own, uses });
    }
  }
}

/** Takes the records of a snapshot in their order. It throws an `Error` that says what is wrong with the file. */
export class SnapshotReader {
  readonly #header: Header;
  readonly #cluster: Cluster;
  readonly #groups: Snapshot["groups"][number][] = [];
  readonly #shared = new Map<unknown, object>();
  readonly #shapes = new Map<object, object>();
  readonly #checksum = new Checksum();
  #count = 1;
  #ended = false;
  #edited = false;

  constructor(header: Record<string, unknown>) {
    if (header.version !== VERSION) {
      const [version, release] = [header.version, header.release].map(String);
      throw new Error(
        `it is a snapshot of version ${version} by Bellows ${release}, and this release reads ${VERSION}`,
      );
    }
    const lacking = ["origin", "flags", "policy", "reading", "memory"].find((field) => !isRecord(header[field]));
    if (!Array.isArray(header.unread)) throw new Error("the snapshot's header lacks unread");
    if (lacking ?? !Number.isFinite(header.nowMs)) throw new Error(`the snapshot's header lacks ${lacking ?? "nowMs"}`);
    this.#checksum.add(JSON.stringify(header));
    this.#header = header as unknown as Header;
    this.#cluster = new Cluster(this.#header.updates);
    if (isRecord(header.controlPlane)) this.#cluster.controlPlane = header.controlPlane;
  }

  take(record: Record<string, unknown>): void {
    const { group, shared, value, of: kind, fact, uses, end } = record;
    this.#count++;
    if (end === undefined) this.#checksum.add(JSON.stringify(record));
    else this.#edited = record.sha256 !== this.#checksum.value;
    try {
      if (this.#ended) throw new Error("it follows the end mark");
      if (isRecord(group) && Array.isArray(group.instances)) this.#groups.push(group as never);
      else if (isRecord(value)) this.#shared.set(shared, value);
      else if (isRecord(fact) && typeof fact.key === "string" && isRecord(uses)) this.#put(kind as Kind, fact, uses);
      else if (end === SNAPSHOT_KIND) this.#ended = true;
      else throw new Error("it is of no known form");
    } catch (cause) {
      throw new Error(`record ${this.#count} of the snapshot is damaged: ${(cause as Error).message}`, { cause });
    }
  }

  /** Undefined when the end mark has not come. */
  get situation(): SavedSituation | undefined {
    if (!this.#ended) return undefined;
    const { flags, nowMs, policy, unread, reading, memory, admission } = this.#header;
    const edited = this.#edited
      ? ["The snapshot was changed after it was written, so the plan may not be the original."]
      : [];
    const read = stateFromEntries(memory);
    const dropped = read.dropped.length > 0 ? [describeDropped(read.dropped, "the snapshot")] : [];
    const origin = { ...this.#header.origin, notes: [...this.#header.origin.notes, ...edited, ...dropped] };
    for (const kind of unread) this.#cluster.unread.add(kind);
    const snapshot = { ...reading, cluster: this.#cluster, groups: this.#groups };
    return { snapshot, stored: read.stored, flags, origin, nowMs, policy, admission };
  }

  #put(kind: Kind, fact: Record<string, unknown>, uses: Record<string, unknown>): void {
    for (const [field, id] of Object.entries(uses)) {
      const value = this.#shared.get(id);
      if (!value) throw new Error(`its ${field} is not in the file`);
      fact[field] = field === "shape" ? this.#completed(value) : value;
    }
    this.#cluster.put(kind, fact as unknown as Facts[Kind]);
  }

  /** A field that shapes have gained since the file was written is as in a pod that asks for nothing. */
  #completed(shape: object): object {
    const whole = this.#shapes.get(shape) ?? { ...PLAIN_SHAPE, ...shape };
    this.#shapes.set(shape, whole);
    return whole;
  }
}
