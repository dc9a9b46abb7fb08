/** Nobody knows beforehand how a landing will go, so a rehearsal has several takes. */
import { Random } from "../../model/random.ts";
import { countNodes, type Item, type NodeCounts, type QueuePosition } from "./packing.ts";

/** How far retries may move a whole workload, and a single pod, as shares of the queue. */
const WORKLOAD_DRIFT = 0.02;
const POD_DRIFT = 0.04;
const ANYWHERE: QueuePosition = { from: 0, to: 1 };
/** In one take of so many all nodes land together, and in one they land one by one. In the rest they come in clumps. */
const EVERY = { together: 12, oneByOne: 6 };
/** How late a node may be, as a share of all nodes: when they come in clumps, and when they come one by one. */
const LATENESS = { inBatches: 0.5, oneByOne: 3 };
/** The most tries that the scheduler makes before each clump. The first node comes alone, and sets it going. */
const GAPS = [35, 80, 130];
/** The length of queue that the gaps are for. A longer one has more nodes, which take longer to land. */
const USUAL_QUEUE = 250;
const DELAYS = 61;

/** Some share of the nodes is there by the time the scheduler has made so many tries. */
interface ArrivalBatch {
  readonly nodes: number;
  readonly tried: number;
}

export interface ArrivalSample {
  /** The item of each pod, in the order of the scheduler's queue. */
  readonly queue: Int32Array;
  /** Absent when nodes come one by one. */
  readonly batches: readonly ArrivalBatch[] | undefined;
  readonly delays: readonly number[];
}

export function arrivalSampleOf(items: readonly Item[], index: number): ArrivalSample {
  const { next } = new Random(index, "take");
  const pods = items.flatMap(({ count, queuePositions = [] }, item) => {
    // A controller makes its pods in a row, so they stay together wherever they are.
    const [luck, drift] = [next(), next() * WORKLOAD_DRIFT];
    return Array.from({ length: count }, (_, i) => {
      const { from, to } = queuePositions[Math.floor((i * queuePositions.length) / count)] ?? ANYWHERE;
      return { item, at: from + luck * (to - from) + drift + next() * POD_DRIFT };
    });
  });
  pods.sort((a, b) => a.at - b.at);
  const batches = batchesOf(index, Math.max(1, pods.length / USUAL_QUEUE), next);
  const lateness = batches ? LATENESS.inBatches : LATENESS.oneByOne;
  return {
    queue: new Int32Array(pods.map(({ item }) => item)),
    batches,
    delays: Array.from({ length: DELAYS }, () => next() * lateness),
  };
}

function batchesOf(index: number, scale: number, next: () => number): ArrivalBatch[] | undefined {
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
export function triesBefore(node: number, nodes: number, { batches }: ArrivalSample): number {
  const batch = node < nodes ? batches?.find((each) => node < each.nodes * nodes) : undefined;
  return batch?.tried ?? Infinity;
}

/** The kind of each node as it arrives. A node keeps its delay from lineup to lineup, so that they compare fairly. */
export function arrivalsOf(nodeCounts: NodeCounts, order: readonly number[], { delays }: ArrivalSample): number[] {
  const nodes = countNodes(nodeCounts);
  const arrivals: { kind: number; at: number }[] = [];
  for (const kind of order) {
    for (let i = 0; i < (nodeCounts[kind] ?? 0); i++) {
      const place = arrivals.length;
      arrivals.push({ kind, at: place && place / nodes + (delays[(kind * 17 + i) % DELAYS] ?? 0) });
    }
  }
  return arrivals.sort((a, b) => a.at - b.at).map(({ kind }) => kind);
}
