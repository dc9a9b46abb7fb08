/** Who pays for the nodes. */
import type { Cluster } from "../../model/cluster.ts";
import { labelOf } from "../../model/labels.ts";
import type { NodeVerdict } from "../../model/plan.ts";
import { type Pod, podPath } from "../../model/pod.ts";
import { topWorkloadOf } from "../../model/pod-workload.ts";
import { type ClaimedGpus, claimedGpusIn } from "./claimed-gpus.ts";
import { sharesOf } from "./shares.ts";

/** The name under which a pod is charged. */
export type PayerOf = (pod: Pod, cluster: Cluster) => string;

/** No label has parentheses in its value. */
export const UNLABELLED = "(none)";

export const byNamespace: PayerOf = ({ shape }) => shape.namespace;

/** `namespace/kind/name`, as in `shop/deployment/web`. */
export const byWorkload: PayerOf = (pod) => {
  const { kind, name } = topWorkloadOf(pod);
  return `${pod.shape.namespace}/${kind.toLowerCase()}/${name}`;
};

/** The pod's label, else that of its namespace. */
export const byLabel =
  (key: string): PayerOf =>
  ({ labels, shape }, cluster) =>
    labelOf(labels, key) || labelOf(cluster.get("namespaces", shape.namespace)?.labels ?? {}, key) || UNLABELLED;

const PAYERS = new Map([
  ["namespace", byNamespace],
  ["workload", byWorkload],
  ["pod", podPath],
]);

/** Takes `namespace`, `workload`, `pod` or `label:KEY`. */
export function payerNamed(name: string): PayerOf | undefined {
  const key = /^label:([\w./-]+)$/.exec(name)?.[1];
  return key === undefined ? PAYERS.get(name) : byLabel(key);
}

export interface Charge {
  readonly name: string;
  readonly perHour: number;
  readonly pods: number;
}

/** In dollars an hour. The charges, the idle room and the upcoming machines sum to the total. */
export interface Bill {
  /** Dearest first. */
  readonly charges: readonly Charge[];
  /** The room on the nodes that no pod requests. */
  readonly idlePerHour: number;
  /** Machines that were asked for and have no node yet. */
  readonly upcomingPerHour: number;
  readonly totalPerHour: number;
}

/** The part of a plan that a bill is made of. */
export interface Prices {
  readonly nodes: ReadonlyMap<string, Pick<NodeVerdict, "state" | "pricePerHour">>;
  readonly bill: { readonly current: number };
}

/** Sums of prices are inexact, and what they leave over is not a machine. */
const SMALLEST_PER_HOUR = 1e-7;

export const dearestFirst = (a: Charge, b: Charge): number => b.perHour - a.perHour || (a.name < b.name ? -1 : 1);

/** One walk over the pods. A node that has gone since the plan was made counts as idle. */
export function billOf(
  cluster: Cluster,
  { nodes, bill }: Prices,
  payerOf: PayerOf,
  gpus: ReadonlyMap<string, ClaimedGpus> = claimedGpusIn(cluster),
): Bill {
  const charges = new Map<string, { name: string; perHour: number; pods: number }>();
  let [nodesPerHour, chargedPerHour] = [0, 0];
  for (const [nodeName, { state, pricePerHour }] of nodes) {
    if (state === "deleting") continue;
    nodesPerHour += pricePerHour;
    const node = cluster.get("nodes", nodeName);
    if (!node) continue;
    const load = cluster.loadOf(nodeName);
    const shareOf = sharesOf(node, load, gpus.get(nodeName));
    for (const pod of load.pods) {
      const [name, perHour] = [payerOf(pod, cluster), pricePerHour * shareOf(pod)];
      const charge = charges.get(name) ?? { name, perHour: 0, pods: 0 };
      charges.set(name, charge);
      charge.perHour += perHour;
      charge.pods++;
      chargedPerHour += perHour;
    }
  }
  const upcomingPerHour = bill.current - nodesPerHour > SMALLEST_PER_HOUR ? bill.current - nodesPerHour : 0;
  return {
    charges: [...charges.values()].sort(dearestFirst),
    idlePerHour: Math.max(0, nodesPerHour - chargedPerHour),
    upcomingPerHour,
    totalPerHour: nodesPerHour + upcomingPerHour,
  };
}

/** The dearest `most` charges, and one under the name `rest` for all the others. */
export function dearest(charges: readonly Charge[], most: number, rest: string): readonly Charge[] {
  if (charges.length <= most) return charges;
  const sumOf = (field: "perHour" | "pods"): number => charges.slice(most).reduce((sum, each) => sum + each[field], 0);
  return [...charges.slice(0, most), { name: rest, perHour: sumOf("perHour"), pods: sumOf("pods") }];
}
