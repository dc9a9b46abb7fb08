/**
 * An autoscaler in numbers alone, quick enough to try every machine type of a cloud. It knows nothing of zones, budgets
 * or the scheduler's scoring, so it only ranks the types: what is promised comes from a replay or a forecast.
 */

/** Cpu, memory, GPUs and pods. */
export type Amounts = readonly number[];

export interface PodClass {
  readonly requests: Amounts;
  /** What its requests would cost by themselves. */
  readonly worth: number;
}

export interface NodeKind {
  readonly price: number;
  /** What DaemonSets leave. */
  readonly room: Amounts;
  /** For each class, how many of its pods one node may hold by their rules: 0, 1 or Infinity. */
  readonly most: readonly number[];
}

/** Pods that come at one moment. */
export interface Arrival {
  readonly atMs: number;
  /** By falling worth. Each entry is a class, with when each of its pods ends. */
  readonly pods: readonly (readonly [podClass: number, endsMs: readonly number[]])[];
}

/** Pods stay where they are put, and a node goes once it has been empty for `idleMs`. */
export interface Episode {
  readonly arrivals: readonly Arrival[];
  readonly idleMs: number;
  readonly endMs: number;
}

interface RoughNode {
  readonly kind: NodeKind;
  readonly free: number[];
  readonly startMs: number;
  pods: { readonly podClass: number; readonly endMs: number }[];
  emptyMs: number;
}

export function countThatFits(room: Amounts, requests: Amounts): number {
  let count = Infinity;
  for (let i = 0; i < requests.length; i++) {
    const request = requests[i] as number;
    if (request > 0) count = Math.min(count, Math.floor((room[i] as number) / request));
  }
  return Math.max(0, count);
}

function charge(free: number[], requests: Amounts, times: number): void {
  for (let i = 0; i < free.length; i++) free[i] = (free[i] as number) - times * (requests[i] as number);
}

type Waiting = (readonly [podClass: number, endsMs: number[]])[];

/** The kind whose first-fit-decreasing filling is worth most for its price, with how many of each entry it takes. */
function bestPurchase(classes: readonly PodClass[], kinds: readonly NodeKind[], waiting: Waiting) {
  let best: { kind: NodeKind; counts: number[]; value: number } | undefined;
  for (const kind of kinds) {
    const free = [...kind.room];
    let worth = 0;
    const counts = waiting.map(([podClass, { length }]) => {
      const each = classes[podClass] as PodClass;
      const count = Math.min(length, kind.most[podClass] as number) && countThatFits(free, each.requests);
      const taken = Math.min(count, length, kind.most[podClass] as number);
      if (taken > 0) charge(free, each.requests, taken);
      worth += taken * each.worth;
      return taken;
    });
    if (worth / kind.price > (best?.value ?? 0)) best = { kind, counts, value: worth / kind.price };
  }
  return best;
}

/** Price times milliseconds, or Infinity if some pod fits no kind. */
export function roughBill(classes: readonly PodClass[], kinds: readonly NodeKind[], episode: Episode): number {
  const { arrivals, idleMs, endMs } = episode;
  const requestsOf = (podClass: number): Amounts => (classes[podClass] as PodClass).requests;
  const costOf = ({ kind, startMs, emptyMs }: RoughNode): number =>
    kind.price * (Math.min(endMs, emptyMs + idleMs) - startMs);
  const place = (node: RoughNode, podClass: number, podEndMs: number): void => {
    charge(node.free, requestsOf(podClass), 1);
    node.pods.push({ podClass, endMs: podEndMs });
    node.emptyMs = Math.max(node.emptyMs, podEndMs);
  };
  const takes = ({ kind, free, pods }: RoughNode, podClass: number): boolean => {
    const most = kind.most[podClass] as number;
    if (most === 0 || countThatFits(free, requestsOf(podClass)) === 0) return false;
    return most > 1 || pods.every((pod) => pod.podClass !== podClass);
  };

  let bill = 0;
  let nodes: RoughNode[] = [];
  for (const { atMs, pods } of arrivals) {
    nodes = nodes.filter((node) => {
      if (node.pods.some((pod) => pod.endMs <= atMs)) {
        for (const pod of node.pods) if (pod.endMs <= atMs) charge(node.free, requestsOf(pod.podClass), -1);
        node.pods = node.pods.filter((pod) => pod.endMs > atMs);
      }
      const stays = node.emptyMs + idleMs > atMs;
      if (!stays) bill += costOf(node);
      return stays;
    });
    let waiting: Waiting = pods.map(([podClass, endsMs]) => {
      const left = [...endsMs];
      for (const node of nodes) while (left.length > 0 && takes(node, podClass)) place(node, podClass, left.pop() ?? 0);
      return [podClass, left];
    });
    while ((waiting = waiting.filter(([, left]) => left.length > 0)).length > 0) {
      const purchase = bestPurchase(classes, kinds, waiting);
      if (!purchase) return Infinity;
      const { kind, counts } = purchase;
      do {
        const node: RoughNode = { kind, free: [...kind.room], startMs: atMs, pods: [], emptyMs: atMs };
        for (const [i, [podClass, left]] of waiting.entries())
          for (const podEndMs of left.splice(left.length - (counts[i] ?? 0))) place(node, podClass, podEndMs);
        nodes.push(node);
      } while (waiting.every(([, left], i) => left.length >= (counts[i] ?? 0)));
    }
  }
  return nodes.reduce((sum, node) => sum + costOf(node), bill);
}
