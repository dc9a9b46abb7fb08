/** Nodes join in an unknown order and at unknown times, so each packing is scored on several sampled arrivals. */
import { Random } from "../../model/random.ts";
import { countNodes, type Item, type NodeCounts, type QueuePosition } from "./packing.ts";

/** How far retries may move a whole workload, and a single pod, as shares of the queue. */
const WORKLOAD_DRIFT = 0.02;
const POD_DRIFT = 0.04;
const ANYWHERE: QueuePosition = { from: 0, to: 1 };
/** One sample in 12 has all nodes arrive together, and one in 6 has them arrive one by one. The rest use batches. */
const EVERY = { together: 12, oneByOne: 6 };
/** How far a node may slip in the order of arrival, as a share of all nodes. */
const LATENESS = { inBatches: 0.5, oneByOne: 3 };
/** The most scheduling attempts before each batch arrives. The first node arrives alone and starts the attempts. */
const GAPS = [35, 80, 130];
/** `GAPS` is for a queue of this length, and grows with a longer one, whose nodes take longer to arrive. */
const USUAL_QUEUE = 250;
const DELAYS = 61;

/** The share of the nodes that has arrived when the scheduler has made `tried` attempts. */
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
    // A controller creates its pods together, so they are neighbours in the queue.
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

/** How many attempts the scheduler has made when the node at this position arrives. */
export function triesBefore(node: number, nodes: number, { batches }: ArrivalSample): number {
  const batch = node < nodes ? batches?.find((each) => node < each.nodes * nodes) : undefined;
  return batch?.tried ?? Infinity;
}

/** The kind of each node, in order of arrival. Candidates get the same delays, so that they are compared fairly. */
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
