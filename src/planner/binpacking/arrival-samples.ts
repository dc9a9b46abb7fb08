/** Nodes open to the scheduler over some milliseconds and in any order, so each packing is scored on several sampled arrivals. */
import { Random } from "../../model/random.ts";
import type { Item, NodeCounts, QueuePosition } from "./packing.ts";

/** How far retries may move a whole workload, and a single pod, as shares of the queue. */
const WORKLOAD_DRIFT = 0.005;
const POD_DRIFT = 0.015;
const ANYWHERE: QueuePosition = { from: 0, to: 1 };
/**
 * How many pods the scheduler tries on the first node alone, and then until the last node is open, in one sample after
 * another. They were read off a control plane on two cores.
 */
const TRIES = [
  { alone: 0, more: 10 },
  { alone: 20, more: 15 },
  { alone: 0, more: 40 },
  { alone: 12, more: 90 },
];
/** `TRIES` is for a queue of this length, and grows with a longer one, whose nodes take longer to open. */
const USUAL_QUEUE = 250;
const DELAYS = 251;

export interface ArrivalSample {
  /** The item of each pod, in the order of the scheduler's queue. */
  readonly queue: Int32Array;
  readonly tries: (typeof TRIES)[number];
  readonly delays: readonly number[];
}

export function arrivalSampleOf(items: readonly Item[], index: number): ArrivalSample {
  const { next } = new Random(index, "arrivals");
  const pods = items.flatMap(({ count, queuePositions = [] }, item) => {
    // A controller creates its pods together, so they are neighbours in the queue.
    const [luck, drift] = [next(), next() * WORKLOAD_DRIFT];
    return Array.from({ length: count }, (_, i) => {
      const { from, to } = queuePositions[Math.floor((i * queuePositions.length) / count)] ?? ANYWHERE;
      return { item, at: from + luck * (to - from) + drift + next() * POD_DRIFT };
    });
  });
  pods.sort((a, b) => a.at - b.at);
  const { alone, more } = TRIES[index % TRIES.length] as ArrivalSample["tries"];
  return {
    queue: new Int32Array(pods.map(({ item }) => item)),
    tries: {
      alone: Math.round(alone * (0.5 + next())),
      more: more * (0.5 + next()) * Math.max(1, pods.length / USUAL_QUEUE),
    },
    delays: Array.from({ length: DELAYS }, next),
  };
}

/** How many pods the scheduler tries between the arrival of the node at this position and that of the next. */
export function triesAfter(node: number, nodes: number, { tries: { alone, more } }: ArrivalSample): number {
  if (node === nodes - 1) return Infinity;
  return (node === 0 ? alone : 0) + Math.floor((more * (node + 1)) / nodes) - Math.floor((more * node) / nodes);
}

/** The kind of each node, in order of arrival. Candidates get the same delays, so that they are compared fairly. */
export function arrivalsOf(nodeCounts: NodeCounts, { delays }: ArrivalSample): number[] {
  const arrivals: { kind: number; at: number }[] = [];
  nodeCounts.forEach((nodes, kind) => {
    for (let i = 0; i < nodes; i++) arrivals.push({ kind, at: delays[(kind * 37 + i) % DELAYS] as number });
  });
  return arrivals.sort((a, b) => a.at - b.at).map(({ kind }) => kind);
}
