/** Nobody knows beforehand how a landing will go, so a rehearsal has several takes. */
import { SECOND_MS } from "../../../model/duration.ts";
import { Random } from "../../../model/random.ts";
import type { Item, Lineup } from "../mix.ts";

/** Pods that the scheduler tries between one node's arrival and the next: from all together to one by one. */
const PACES = [0, 3, 1, Infinity];
/** Creation times are whole seconds, and controllers make their pods side by side. */
const WORKLOAD_JITTER_MS = 2 * SECOND_MS;
const POD_JITTER_MS = 0.3 * SECOND_MS;
/** How often nodes arrive in no order at all, rather than in that of the requests. */
const DISORDER = 0.3;
const DELAYS = 61;

export interface Take {
  /** The item of each pod, in the order of the scheduler's queue. */
  readonly queue: Int32Array;
  readonly pace: number;
  /** A DaemonSet's pod is made only once its node is there, and the queue may take its room first. */
  readonly beforeDaemons: boolean;
  /** Absent when nodes arrive in order. */
  readonly delays: readonly number[] | undefined;
}

export function takeOf(items: readonly Item[], index: number): Take {
  const { next } = new Random(index, "take");
  const pods = items.flatMap(({ count, priority = 0, createdMs = 0 }, item) => {
    const startMs = createdMs + next() * WORKLOAD_JITTER_MS;
    return Array.from({ length: count }, () => ({ item, priority, atMs: startMs + next() * POD_JITTER_MS }));
  });
  pods.sort((a, b) => b.priority - a.priority || a.atMs - b.atMs);
  return {
    queue: new Int32Array(pods.map(({ item }) => item)),
    pace: PACES[index % PACES.length] ?? 0,
    beforeDaemons: Math.floor(index / PACES.length) % 2 === 0,
    delays: next() < DISORDER ? Array.from({ length: DELAYS }, next) : undefined,
  };
}

/** The kind of each node as it arrives. A node keeps its delay from lineup to lineup, so that they compare fairly. */
export function arrivalsOf(lineup: Lineup, order: readonly number[], { delays }: Take): number[] {
  const kinds: number[] = [];
  for (const kind of order) for (let i = 0; i < (lineup[kind] ?? 0); i++) kinds.push(kind);
  if (!delays) return kinds;
  return kinds
    .map((kind, i) => ({ kind, delay: delays[(kind * 17 + i - kinds.indexOf(kind)) % DELAYS] ?? 0 }))
    .sort((a, b) => a.delay - b.delay)
    .map(({ kind }) => kind);
}
