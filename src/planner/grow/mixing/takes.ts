/** Nobody knows beforehand how a landing will go, so a rehearsal has several takes. */
import { Random } from "../../../model/random.ts";
import { countNodes, type Item, type Lineup, type Turn } from "../mix.ts";

/** How far retries may move a whole workload, and a single pod, as shares of the queue. */
const WORKLOAD_DRIFT = 0.02;
const POD_DRIFT = 0.04;
const ANYWHERE: Turn = { from: 0, to: 1 };
/** In one take of so many, the scheduler gets through its whole queue between one node and the next. */
const ONE_BY_ONE = 6;
/** How late a node may be, as a share of all nodes: when they come in clumps, and when they come one by one. */
const LATENESS = { inClumps: 0.5, oneByOne: 3 };
/** The first node sets the scheduler going, and it gets about this far before there is a second. */
const HEAD_START = 0.1;
const DELAYS = 61;

/** Some share of the nodes is there by the time the scheduler has tried some share of its queue. */
interface Clump {
  readonly nodes: number;
  readonly tried: number;
}

export interface Take {
  /** The item of each pod, in the order of the scheduler's queue. */
  readonly queue: Int32Array;
  /** Absent when nodes come one by one. */
  readonly clumps: readonly Clump[] | undefined;
  readonly delays: readonly number[];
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
  const clumps = index % ONE_BY_ONE === ONE_BY_ONE - 1 ? undefined : clumpsOf(next);
  const lateness = clumps ? LATENESS.inClumps : LATENESS.oneByOne;
  return {
    queue: new Int32Array(pods.map(({ item }) => item)),
    clumps,
    delays: Array.from({ length: DELAYS }, () => next() * lateness),
  };
}

function clumpsOf(next: () => number): Clump[] {
  const first = { nodes: Math.min(1, 0.3 + next()), tried: HEAD_START * (0.5 + next()) };
  return [first, { nodes: 1, tried: first.tried + next() * (1 - 2 * HEAD_START) }];
}

/** How many tries the scheduler has made by the time one of so many nodes arrives. */
export function triesBefore(node: number, nodes: number, { clumps, queue }: Take): number {
  if (!clumps || node >= nodes) return Infinity;
  return (clumps.find((clump) => node < clump.nodes * nodes)?.tried ?? 1) * queue.length;
}

/** The kind of each node as it arrives. A node keeps its delay from lineup to lineup, so that they compare fairly. */
export function arrivalsOf(lineup: Lineup, order: readonly number[], { delays }: Take): number[] {
  const nodes = countNodes(lineup);
  const arrivals: { kind: number; at: number }[] = [];
  for (const kind of order) {
    for (let i = 0; i < (lineup[kind] ?? 0); i++) {
      const place = arrivals.length;
      arrivals.push({ kind, at: place && place / nodes + (delays[(kind * 17 + i) % DELAYS] ?? 0) });
    }
  }
  return arrivals.sort((a, b) => a.at - b.at).map(({ kind }) => kind);
}
