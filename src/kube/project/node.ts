import type { Labels } from "../../model/labels.ts";
import type { Node } from "../../model/node.ts";
import type { Taint } from "../../model/taints.ts";
import type { ApiNode, ApiTaint } from "./api.ts";
import { schedulingFeaturesIn } from "./features.ts";
import { holds, labelsIn, nameOf, oneOf, timeOf } from "./metadata.ts";
import { resourcesIn } from "./requests.ts";
import { TAINT_EFFECTS } from "./shape.ts";
import { NO_LABELS, share, shareList, shareText } from "./share.ts";

/** Others are dropped: some are large, and some change every few seconds. */
const KEPT_ANNOTATION = /cluster-autoscaler|kube-bellows|\.x-k8s\.io\/|oraclecloud\.com\//;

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
    ready: holds(conditions, "Ready") && !holds(conditions, "DiskPressure") && !holds(conditions, "NetworkUnavailable"),
    suspended: holds(conditions, "Suspended"),
    declaredFeatures: features && share(features),
  };
}
