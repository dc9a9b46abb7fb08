import type { Labels } from "../../model/labels.ts";
import { type Node, UNREADY_CONDITIONS } from "../../model/node.ts";
import type { Taint } from "../../model/taints.ts";
import type { ApiCondition, ApiNode, ApiTaint } from "./api.ts";
import { schedulingFeaturesIn } from "./features.ts";
import { conditionOf, holds, labelsIn, nameOf, oneOf, timeOf } from "./metadata.ts";
import { resourcesIn } from "./requests.ts";
import { TAINT_EFFECTS } from "./shape.ts";
import { NO_LABELS, share, shareList, shareText, sorted } from "./share.ts";

/** Others are dropped: some are large, and some change every few seconds. */
const KEPT_ANNOTATION =
  /cluster-autoscaler|kube-bellows|^karpenter\.sh\/do-not-disrupt$|\.x-k8s\.io\/|oraclecloud\.com\//;

function keptAnnotations(annotations: Labels): Labels {
  const kept = Object.entries(annotations).filter(([key]) => KEPT_ANNOTATION.test(key));
  return kept.length > 0 ? Object.fromEntries(kept) : NO_LABELS;
}

const taint = ({ key = "", value, effect }: ApiTaint): Taint => ({
  key,
  value: String(value ?? ""),
  // An effect that is not known is taken to repel.
  effect: oneOf(TAINT_EFFECTS, effect) ?? "NoSchedule",
});

const HEALTHY_KUBELET = new Set([
  "Ready=True",
  ...["MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"].map((type) => `${type}=False`),
]);

/** Without their times and messages, most nodes of a cluster share one record. */
function notableConditions(conditions: readonly ApiCondition[] = []): Labels | undefined {
  const pairs = conditions.map(({ type = "", status = "" }): [string, string] => [type, status]);
  const notable = pairs.filter((pair) => !HEALTHY_KUBELET.has(pair.join("=")));
  return notable.length > 0 ? share(sorted(Object.fromEntries(notable))) : undefined;
}

function unreadySinceMs(conditions: readonly ApiCondition[] | undefined): number | undefined {
  const type = holds(conditions, "Ready") ? UNREADY_CONDITIONS.find((each) => holds(conditions, each)) : "Ready";
  return (type && Date.parse(conditionOf(conditions, type)?.lastTransitionTime ?? "")) || undefined;
}

export function projectNode(node: ApiNode): Node {
  const { metadata, spec, status } = node;
  const conditions = status?.conditions;
  const features = schedulingFeaturesIn(status?.declaredFeatures);
  return {
    key: shareText(nameOf(node)),
    providerId: spec?.providerID ?? "",
    addresses: spec?.providerID ? undefined : status?.addresses?.flatMap(({ address }) => address ?? []),
    createdMs: timeOf(metadata?.creationTimestamp) ?? 0,
    deleting: Boolean(metadata?.deletionTimestamp),
    labels: labelsIn("labels", metadata?.labels),
    annotations: keptAnnotations(labelsIn("annotations", metadata?.annotations)),
    taints: shareList(spec?.taints?.map(taint)),
    unschedulable: spec?.unschedulable ?? false,
    capacity: share(resourcesIn(status?.capacity)),
    allocatable: share(resourcesIn(status?.allocatable ?? status?.capacity)),
    ready: holds(conditions, "Ready") && !UNREADY_CONDITIONS.some((type) => holds(conditions, type)),
    unreadySinceMs: unreadySinceMs(conditions),
    suspended: holds(conditions, "Suspended"),
    conditions: notableConditions(conditions ?? undefined),
    declaredFeatures: features && share(features),
  };
}
