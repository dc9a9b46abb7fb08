import { type NumericScoring, resourceScore, spreadScore } from "./node-score.ts";
import type { Item, NodeKind } from "./packing.ts";

/** Like kube-scheduler, stop looking once this many nodes fit. */
const ENOUGH_NODES = 64;

/** Nodes and the pods on them, in flat arrays, so that thousands of what-ifs fit in a pass. */
export class PackingState {
  readonly kindOf: number[] = [];
  /** Nodes examined so far, which measures effort without a clock. */
  visits = 0;
  readonly #kinds: readonly NodeKind[];
  readonly #width: number;
  readonly #itemCount: number;
  readonly #sizes: Float64Array;
  /** For each item, the first node that may still have room for it. */
  readonly #firstOpen: Int32Array;
  #free = new Float64Array();
  #held = new Uint16Array();
  /** For each node, the reciprocals of its CPU and its memory. */
  #scales = new Float64Array();
  readonly #feasible = new Int32Array(ENOUGH_NODES);
  readonly #inUse: boolean[] = [];
  #nextStart = 0;

  constructor(items: readonly Item[], kinds: readonly NodeKind[]) {
    this.#kinds = kinds;
    this.#width = items[0]?.size.length ?? 0;
    this.#itemCount = items.length;
    this.#sizes = Float64Array.from(items.flatMap(({ size }) => size));
    this.#firstOpen = new Int32Array(items.length);
  }

  /** Removes all nodes, and sizes the arrays for this many. */
  reset(nodes: number): void {
    if (this.#held.length < nodes * this.#itemCount) {
      this.#held = new Uint16Array(2 * nodes * this.#itemCount);
      this.#free = new Float64Array(2 * nodes * this.#width);
      this.#scales = new Float64Array(4 * nodes);
    }
    this.#held.fill(0, 0, nodes * this.#itemCount);
    this.#firstOpen.fill(0);
    this.kindOf.length = 0;
    this.#inUse.length = 0;
    this.#nextStart = 0;
  }

  add(kind: number): void {
    const { capacity, bareCapacity = capacity } = this.#kinds[kind] as NodeKind;
    const node = this.kindOf.push(kind) - 1;
    for (let r = 0; r < this.#width; r++) this.#free[node * this.#width + r] = capacity[r] as number;
    this.#inUse[node] = false;
    this.#scales[2 * node] = 1 / Math.max(1, bareCapacity[0] as number);
    this.#scales[2 * node + 1] = 1 / Math.max(1, bareCapacity[1] as number);
  }

  get allInUse(): boolean {
    return this.#inUse.every(Boolean);
  }

  held(node: number, item: number): number {
    return this.#held[node * this.#itemCount + item] as number;
  }

  /**
   * Places one pod of the item on the best node that fits, and returns that node or -1. Nodes are ranked by `scoring`.
   * Best fit instead picks the node whose balance of CPU and memory gains most.
   */
  assume(item: number, scoring: NumericScoring | "best-fit"): number {
    const count = this.#findFeasible(item);
    if (count === 0) return -1;
    const feasible = this.#feasible;
    const free = this.#free;
    const scales = this.#scales;
    const width = this.#width;
    const cpu = this.#sizes[item * width] as number;
    const memory = this.#sizes[item * width + 1] as number;
    let mostHeld = 0;
    for (let i = 0; i < count; i++) mostHeld = Math.max(mostHeld, this.held(feasible[i] as number, item));
    let best = -1;
    let bestScore = -Infinity;
    for (let i = 0; i < count; i++) {
      const node = feasible[i] as number;
      const perCpu = scales[2 * node] as number;
      const perMemory = scales[2 * node + 1] as number;
      const cpuLeft = ((free[node * width] as number) - cpu) * perCpu;
      const memoryLeft = ((free[node * width + 1] as number) - memory) * perMemory;
      const gapBefore = cpuLeft + cpu * perCpu - (memoryLeft + memory * perMemory);
      const score =
        scoring === "best-fit"
          ? Math.abs(gapBefore) - Math.abs(cpuLeft - memoryLeft)
          : resourceScore(scoring, cpuLeft, memoryLeft, gapBefore) +
            spreadScore(scoring, this.held(node, item), mostHeld, count);
      if (score <= bestScore) continue;
      best = node;
      bestScore = score;
    }
    this.#place(best, item);
    return best;
  }

  /** Lists in `#feasible` the nodes that fit a pod of the item, and returns how many. */
  #findFeasible(item: number): number {
    const first = this.#firstOpen[item] as number;
    const end = this.kindOf.length;
    const free = this.#free;
    const width = this.#width;
    const cpu = this.#sizes[item * width] as number;
    const memory = this.#sizes[item * width + 1] as number;
    let count = 0;
    let left = end - first;
    let node = left > ENOUGH_NODES ? first + (this.#nextStart % left) : first;
    for (; left > 0 && count < ENOUGH_NODES; left--, node = node + 1 < end ? node + 1 : first) {
      const hasRoom = cpu <= (free[node * width] as number) && memory <= (free[node * width + 1] as number);
      if (hasRoom && this.#allows(node, item)) this.#feasible[count++] = node;
    }
    this.visits += end - first - left;
    this.#nextStart += end - first - left;
    if (count === 0) this.#firstOpen[item] = end;
    return count;
  }

  #allows(node: number, item: number): boolean {
    const { maxPodsPerNode } = this.#kinds[this.kindOf[node] as number] as NodeKind;
    if (this.held(node, item) >= (maxPodsPerNode[item] as number)) return false;
    const width = this.#width;
    for (let r = 2; r < width; r++) {
      const need = this.#sizes[item * width + r] as number;
      if (need > 0 && need > (this.#free[node * width + r] as number)) return false;
    }
    return true;
  }

  #place(node: number, item: number): void {
    const width = this.#width;
    for (let r = 0; r < width; r++) {
      const at = node * width + r;
      this.#free[at] = (this.#free[at] as number) - (this.#sizes[item * width + r] as number);
    }
    this.#inUse[node] = true;
    this.#held[node * this.#itemCount + item] = this.held(node, item) + 1;
  }
}
