/** Bellows's facts under the label values of Cluster Autoscaler's metrics. */

import { type Labels, labelOf } from "../../model/labels.ts";
import type { NodeReason } from "../../model/reasons.ts";
import { gpuResourceOf } from "../../model/resources.ts";
import type { HealthSettings } from "../../model/settings.ts";
import { SURPLUS_TAINT } from "../../model/steering.ts";
import { CANDIDATE_TAINT, DELETION_TAINT } from "../../model/taints.ts";
import type { Pass } from "../../ports/observer.ts";

const UNREMOVABLE: Record<NodeReason["kind"], string> = {
  removing: "CurrentlyBeingDeleted",
  deleting: "CurrentlyBeingDeleted",
  unneeded: "NotUnneededLongEnough",
  "cooling-down": "NotUnneededLongEnough",
  queued: "NodeGroupMaxDeletionCountReached",
  unmanaged: "NotAutoscaled",
  starting: "NotUnneededOtherReason",
  disabled: "NotUnneededOtherReason",
  "at-min": "NodeGroupMinSizeReached",
  "cluster-min": "MinimalResourceLimitExceeded",
  utilized: "NotUnderutilized",
  "held-by-pod": "BlockedByPod",
  "no-room": "NoPlaceToMovePods",
  reserved: "NoPlaceToMovePods",
  consolidation: "NotUnneededOtherReason",
  replacement: "NotUnneededOtherReason",
  "group-held": "NotUnneededOtherReason",
  "shared-machine": "NotUnneededOtherReason",
  "drain-failed": "RecentlyUnremovable",
  "cluster-unhealthy": "NotUnneededOtherReason",
  deferred: "NotUnneededOtherReason",
};

export function unremovableReason(reason: NodeReason): string {
  if (reason.kind === "unneeded" && reason.unready) return "NotUnreadyLongEnough";
  if (reason.kind === "disabled" && reason.by === "annotation") return "ScaleDownDisabledAnnotation";
  if (reason.kind === "disabled" && reason.by === "unready-flag") return "ScaleDownUnreadyDisabled";
  if (reason.kind === "held-by-pod" && reason.block.why === "until-completion") return "BlockedByOnCompletionPod";
  return UNREMOVABLE[reason.kind];
}

const IGNORE_PREFIX = "ignore-taint.cluster-autoscaler.kubernetes.io/";
const STARTUP_PREFIX = "startup-taint.cluster-autoscaler.kubernetes.io/";
const STATUS_PREFIX = "status-taint.cluster-autoscaler.kubernetes.io/";
const NAMED_TAINTS = new Set([
  DELETION_TAINT,
  CANDIDATE_TAINT,
  SURPLUS_TAINT.key,
  ...["not-ready", "unreachable", "unschedulable", "network-unavailable"].map((name) => `node.kubernetes.io/${name}`),
  ...["memory", "disk", "pid"].map((name) => `node.kubernetes.io/${name}-pressure`),
  "node.cloudprovider.kubernetes.io/uninitialized",
  "node.cloudprovider.kubernetes.io/shutdown",
  "cloud.google.com/impending-node-termination",
  "NodeWithImpairedVolumes",
]);

export function taintType(key: string, { startupTaints, startupTaintPrefixes, statusTaints }: HealthSettings): string {
  if (NAMED_TAINTS.has(key)) return key;
  if (key.startsWith(IGNORE_PREFIX)) return IGNORE_PREFIX;
  const starting = [STARTUP_PREFIX, ...startupTaintPrefixes].some((prefix) => key.startsWith(prefix));
  if (starting || startupTaints.includes(key)) return "startup-taint";
  return key.startsWith(STATUS_PREFIX) || statusTaints.includes(key) ? "status-taint" : "other";
}

export const NO_DEVICES = { gpu_resource_name: "", gpu_name: "", dra_drivers: "" };

/** The GPUs and other devices of a group's nodes. */
export function devicesOf(pass: Pass | undefined, groupId: string): typeof NO_DEVICES {
  const template = pass?.plan.groups.find(({ group }) => group.id === groupId)?.template;
  if (!template) return NO_DEVICES;
  const resource = gpuResourceOf(template.capacity);
  const drivers = new Set(template.devices?.map(({ driver }) => driver));
  return {
    gpu_resource_name: resource ?? "",
    gpu_name: resource ? (labelOf(template.labels, pass.snapshot.cloud.gpuLabel ?? "") ?? "generic") : "",
    dra_drivers: [...drivers].sort().join(","),
  };
}

/** One set of labels for each value of `name`. */
export const eachOf = (name: string, values: readonly string[], others: Labels = {}): Labels[] =>
  values.map((value) => ({ [name]: value, ...others }));
