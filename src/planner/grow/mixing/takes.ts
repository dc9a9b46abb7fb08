/** Nobody knows beforehand how a landing will go, so a rehearsal has several takes. */
import { Random } from "../../../model/random.ts";
import { countNodes, type Item, type Lineup, type Turn } from "../mix.ts";

/** How far retries may move a whole workload, and a single pod, as shares of the queue. */
const WORKLOAD_DRIFT = 0.02;
const POD_DRIFT = 0.04;
const ANYWHERE: Turn = { from: 0, to: 1 };
/** In one take of so many all nodes land together, and in one they land one by one. In the rest they come in clumps. */
const EVERY = { together: 12, oneByOne: 6 };
/** How late a node may be, as a share of all nodes: when they come in clumps, and when they come one by one. */
const LATENESS = { inClumps: 0.5, oneByOne: 3 };
/** The most tries that the scheduler makes before each clump. The first node comes alone, and sets it going. */
const GAPS = [35, 80, 130];
/** The length of queue that the gaps are for. A longer one has more nodes, which take longer to land. */
const USUAL_QUEUE = 250;
const DELAYS = 61;

/** Some share of the nodes is there by the time the scheduler has made so many tries. */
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
  const clumps = clumpsOf(index, Math.max(1, pods.length / USUAL_QUEUE), next);
  const lateness = clumps ? LATENESS.inClumps : LATENESS.oneByOne;
  return {
    queue: new Int32Array(pods.map(({ item }) => item)),
    clumps,
    delays: Array.from({ length: DELAYS }, () => next() * lateness),
  };
}

function clumpsOf(index: number, scale: number, next: () => number): Clump[] | undefined {
  if (index % EVERY.together === 0) return [{ nodes: 1, tried: 0 }];
  if ((index + 1) % EVERY.oneByOne === 0) return undefined;
  const between = (least: number): number => least + (1 - least) * next();
  let [nodes, tried] = [0, 0];
  return GAPS.map((gap, i) => {
    nodes = i < GAPS.length - 1 ? nodes + between(0.1) : 1;
    tried += scale * gap * between(0.15);
    return { nodes, tried };
  });
}

/** How many tries the scheduler has made by the time one of so many nodes arrives. */
export function triesBefore(node: number, nodes: number, { clumps }: Take): number {
  const clump = node < nodes ? clumps?.find((each) => node < each.nodes * nodes) : undefined;
  return clump?.tried ?? Infinity;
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
