/** Nobody knows beforehand how a landing will go, so a rehearsal has several takes. */
import { Random } from "../../../model/random.ts";
import type { Item, Lineup, Turn } from "../mix.ts";

/** Pods that the scheduler tries between one node's arrival and the next: from all together to one by one. */
const PACES = [0, 3, 1, Infinity];
/** How far retries may move a whole workload, and a single pod, as shares of the queue. */
const WORKLOAD_DRIFT = 0.1;
const POD_DRIFT = 0.15;
const ANYWHERE: Turn = { from: 0, to: 1 };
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
  const pods = items.flatMap(({ count, turns = [] }, item) => {
    // A controller makes its pods in a row, so they stay together wherever they are.
    const [luck, drift] = [next(), next() * WORKLOAD_DRIFT];
    return Array.from({ length: count }, (_, i) => {
      const { from, to } = turns[Math.floor((i * turns.length) / count)] ?? ANYWHERE;
      return { item, at: from + luck * (to - from) + drift + next() * POD_DRIFT };
    });
  });
  pods.sort((a, b) => a.at - b.at);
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
