import type { Cluster } from "../../model/cluster.ts";
import type { Node } from "../../model/node.ts";
import { belongsToNode } from "../../model/pod.ts";
import type { HealthSettings } from "../../model/settings.ts";
import { SURPLUS_TAINT } from "../../model/steering.ts";
import {
  CANDIDATE_TAINT,
  DELETION_TAINT,
  NOT_READY_TAINT,
  type Taint,
  tolerates,
  UNSCHEDULABLE_TAINT,
} from "../../model/taints.ts";

const STARTUP_PREFIXES = ["startup-taint", "ignore-taint"].map((name) => `${name}.cluster-autoscaler.kubernetes.io/`);
const STATUS_PREFIXES = ["status-taint.cluster-autoscaler.kubernetes.io/", "aws-node-termination-handler/"];

const UNREADY_KEYS = new Set([
  NOT_READY_TAINT,
  "node.kubernetes.io/unreachable",
  "node.kubernetes.io/disk-pressure",
  "node.kubernetes.io/network-unavailable",
  "node.cloudprovider.kubernetes.io/uninitialized",
  "node.cluster.x-k8s.io/uninitialized",
]);

const STATUS_KEYS = new Set([
  DELETION_TAINT,
  CANDIDATE_TAINT,
  SURPLUS_TAINT.key,
  UNSCHEDULABLE_TAINT,
  "node.kubernetes.io/memory-pressure",
  "node.kubernetes.io/pid-pressure",
  "node.cloudprovider.kubernetes.io/shutdown",
  "cloud.google.com/impending-node-termination",
  "remediator.kubernetes.azure.com/unschedulable",
  "NodeWithImpairedVolumes",
  "node.kubernetes.io/out-of-service",
  "node.cluster.x-k8s.io/outdated-revision",
  "weave.works/kured-node-reboot",
]);

export function meansUnready({ key }: Taint, settings: HealthSettings): boolean {
  const startsKey = (prefix: string): boolean => key.startsWith(prefix);
  return (
    UNREADY_KEYS.has(key) ||
    settings.startupTaints.includes(key) ||
    STARTUP_PREFIXES.some(startsKey) ||
    settings.startupTaintPrefixes.some(startsKey)
  );
}

/** The taints that say what kind of node this is, without those that tell of its present state. */
export function lastingTaints(taints: readonly Taint[], settings: HealthSettings): Taint[] {
  const isStatus = ({ key }: Taint): boolean =>
    STATUS_KEYS.has(key) ||
    STATUS_PREFIXES.some((prefix) => key.startsWith(prefix)) ||
    settings.statusTaints.includes(key);
  return taints.filter((taint) => !meansUnready(taint, settings) && !isStatus(taint));
}

/** A node has one taint of each key and effect. Clouds and tags often differ on the value, so it is not compared. */
export const includesTaint = (taints: readonly Taint[], { key, effect }: Taint): boolean =>
  taints.some((taint) => taint.key === key && taint.effect === effect);

/** A pod that does not tolerate the taint could only have been scheduled before it was set. */
export const cameAfterPods = (cluster: Cluster, node: Node, taint: Taint): boolean =>
  taint.effect !== "PreferNoSchedule" &&
  [...cluster.loadOf(node.key).pods].some((pod) => !belongsToNode(pod) && !tolerates(pod.shape.tolerations, taint));
