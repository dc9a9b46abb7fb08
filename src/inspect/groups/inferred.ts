/** Groups as the nodes' own labels suggest them, for a cluster of which nothing else is known. */
import type { Group } from "../../model/group.ts";
import { INSTANCE_TYPE_LABEL, labelOf, ZONE_LABEL } from "../../model/labels.ts";
import type { Node } from "../../model/node.ts";
import { hasSpotLabel } from "../../model/price.ts";
import { GIB } from "../../model/quantity.ts";
import { amountOf, CPU, MEMORY } from "../../model/resources.ts";
import { instanceOf } from "../../report/status/setup.ts";
import { getOrCreate } from "../../scheduling/memo.ts";

export const ASSUMED_MAX = 1000;

export const POOL_LABELS = [
  "eks.amazonaws.com/nodegroup",
  "alpha.eksctl.io/nodegroup-name",
  "cloud.google.com/gke-nodepool",
  "kubernetes.azure.com/agentpool",
  "agentpool",
  "kops.k8s.io/instancegroup",
  "karpenter.sh/nodepool",
  "doks.digitalocean.com/node-pool",
  "lke.linode.com/pool-id",
  "k8s.scaleway.com/pool-name",
  "hcloud/node-group",
  "worker.gardener.cloud/pool",
  "node-pool",
  "nodepool",
  "node-group",
  "nodegroup",
];
const POOL_ANNOTATIONS = ["oci.oraclecloud.com/node-pool-id", "cluster.x-k8s.io/owner-name"];

export const poolNameOf = ({ labels, annotations }: Node): string | undefined =>
  [...POOL_LABELS.map((key) => labelOf(labels, key)), ...POOL_ANNOTATIONS.map((key) => labelOf(annotations, key))].find(
    Boolean,
  );

/** Neither a control plane node nor one that stands for a serverless platform. */
export const isWorker = ({ labels }: Node): boolean =>
  !("node-role.kubernetes.io/control-plane" in labels || "node-role.kubernetes.io/master" in labels) &&
  labels["eks.amazonaws.com/compute-type"] !== "fargate" &&
  labels.type !== "virtual-kubelet";

const machineOf = ({ labels, capacity }: Node): string =>
  labelOf(labels, INSTANCE_TYPE_LABEL) ??
  `${amountOf(capacity, CPU) / 1000}cpu-${Math.round(amountOf(capacity, MEMORY) / GIB)}gi`;

const zoneOf = ({ labels }: Node): string | undefined => labelOf(labels, ZONE_LABEL);

const purchaseOf = ({ labels }: Node): string => (hasSpotLabel(labels) ? "spot" : "on-demand");

export function groupOf(id: string, nodes: readonly Node[], sizes: Partial<Group> = {}): Group {
  const instances = nodes.map(({ key }) => instanceOf(key));
  const max = Math.max(ASSUMED_MAX, nodes.length);
  return { id, min: 0, max, target: nodes.length, instances, options: {}, warnings: [], ...sizes };
}

/** A group has one kind of node, so a pool whose nodes differ becomes several: `pool/type/zone/spot`. */
export function inferGroups(nodes: Iterable<Node>): Group[] {
  const pools = new Map<string, Node[]>();
  for (const node of nodes)
    if (isWorker(node)) getOrCreate(pools, poolNameOf(node) ?? machineOf(node), () => []).push(node);

  const groups = new Map<string, Node[]>();
  for (const [pool, members] of pools) {
    const varying = [machineOf, zoneOf, purchaseOf].filter((trait) => new Set(members.map(trait)).size > 1);
    for (const node of members) {
      const id = [pool, ...varying.flatMap((trait) => trait(node) ?? [])].join("/");
      getOrCreate(groups, id, () => []).push(node);
    }
  }
  return Array.from(groups, ([id, members]) => groupOf(id, members)).sort((a, b) => (a.id < b.id ? -1 : 1));
}
