import { parseDurationMs } from "../../model/duration.ts";
import { internShape } from "../../model/intern.ts";
import type { Labels } from "../../model/labels.ts";
import { DO_NOT_DISRUPT_ANNOTATION } from "../../model/node.ts";
import { type DeviceUse, isSurged, type Pod, type PodShape, type PodTraits, type VolumeUse } from "../../model/pod.ts";
import { deletionCostIn } from "../../model/steering.ts";
import type { ApiPod, ApiPodVolume } from "./api.ts";
import {
  apiGroupOf,
  conditionOf,
  controllerOf,
  holds,
  labelsIn,
  nameOf,
  namespaceOf,
  oneOf,
  pathOf,
  timeOf,
} from "./metadata.ts";
import { podGroupRefOf } from "./pod-groups.ts";
import { effectiveRequests } from "./requests.ts";
import { projectShape } from "./shape.ts";
import { likeTheLast, NO_LABELS, NONE, orNone, share, shareText } from "./share.ts";

const PREFIX = "cluster-autoscaler.kubernetes.io/";
const SAFE_TO_EVICT = `${PREFIX}safe-to-evict`;
const SAFE_VOLUMES = `${PREFIX}safe-to-evict-local-volumes`;
const DAEMON = `${PREFIX}daemonset-pod`;
const EVICT_DAEMON = `${PREFIX}enable-ds-eviction`;
const SCALE_UP_DELAY = `${PREFIX}pod-scale-up-delay`;
const CONSUMES = "autoscaling.x-k8s.io/consume-provisioning-request";
const FORMER_CONSUMES = `${PREFIX}consume-provisioning-request`;
const MIRROR = "kubernetes.io/config.mirror";

const DEFAULT_GRACE_SECONDS = 30;
const HIGHEST_USER_PRIORITY = 1_000_000_000;
/** Labels that controllers give a different value on every pod. */
const UNIQUE_LABELS = ["statefulset.kubernetes.io/pod-name", "batch.kubernetes.io/job-completion-index"];

const shareTraits = likeTheLast(share<PodTraits>);
const shareLabels = likeTheLast((labels: Labels) =>
  UNIQUE_LABELS.some((key) => key in labels) ? labels : share(labels),
);

/** Manifests need not have a UID. */
export const podKey = (pod: ApiPod): string => pod.metadata?.uid || pathOf(pod);

const isLocal = ({ hostPath, emptyDir }: ApiPodVolume): boolean =>
  Boolean(hostPath || (emptyDir && emptyDir.medium !== "Memory"));

// An annotation is a person's word about safety, so "False" or " false" must not read as no word at all.
const wordIn = (text: string | undefined): string | undefined => text?.trim().toLowerCase();

/** As in Karpenter, a duration counts from the pod's start, and a value that is neither that nor "true" says nothing. */
function doNotDisruptOf({ metadata, status }: ApiPod, word: string | undefined): PodTraits["doNotDisrupt"] {
  if (word === "true") return true;
  const durationMs = word ? (parseDurationMs(word) ?? 0) : 0;
  return durationMs > 0 ? (timeOf(status?.startTime ?? metadata?.creationTimestamp) ?? 0) + durationMs : undefined;
}

/** A surged pod still belongs to its ReplicaSet's workload. */
const surgedFrom = ({ metadata }: ApiPod): ReturnType<typeof controllerOf> =>
  isSurged({ labels: metadata?.labels ?? NO_LABELS })
    ? metadata?.ownerReferences?.find(({ kind }) => kind === "ReplicaSet")
    : undefined;

function traitsOf(pod: ApiPod): PodTraits {
  const annotations = labelsIn("annotations", pod.metadata?.annotations);
  const owner = controllerOf(pod) ?? surgedFrom(pod);
  const safeVolumes = annotations[SAFE_VOLUMES]?.split(",").map((name) => name.trim());
  const local = pod.spec?.volumes?.filter(isLocal).map(({ name = "" }) => name);
  const [evictDaemon, delay] = [wordIn(annotations[EVICT_DAEMON]), annotations[SCALE_UP_DELAY]];
  return shareTraits({
    owner: owner && {
      apiGroup: owner.apiVersion ? apiGroupOf(owner.apiVersion) : undefined,
      kind: owner.kind ?? "",
      name: owner.name ?? "",
    },
    mirror: annotations[MIRROR] !== undefined,
    daemon: owner?.kind === "DaemonSet" || wordIn(annotations[DAEMON]) === "true",
    evictDaemon: evictDaemon === undefined ? undefined : evictDaemon === "true",
    safeToEvict: oneOf(["true", "false", "on-completion"], wordIn(annotations[SAFE_TO_EVICT])),
    doNotDisrupt: doNotDisruptOf(pod, wordIn(annotations[DO_NOT_DISRUPT_ANNOTATION])),
    localVolumes: orNone(local?.filter((name) => !safeVolumes?.includes(name))),
    graceSeconds: pod.spec?.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS,
    scaleUpDelayMs: delay ? Math.max(0, parseDurationMs(delay.trim()) ?? 0) : 0,
    provisioningRequest: annotations[CONSUMES] ?? annotations[FORMER_CONSUMES],
    podGroup: podGroupRefOf(pod.spec),
  });
}

function volumesOf(pod: ApiPod): readonly VolumeUse[] {
  const claimed = pod.spec?.volumes?.filter((volume) => volume.persistentVolumeClaim ?? volume.ephemeral);
  return orNone(
    claimed?.map(({ name, persistentVolumeClaim }) => ({
      claim: persistentVolumeClaim?.claimName ?? `${nameOf(pod)}-${name}`,
      ephemeral: !persistentVolumeClaim,
    })),
  );
}

function devicesOf({ spec, status }: ApiPod): readonly DeviceUse[] {
  return orNone(
    spec?.resourceClaims?.flatMap(({ name, resourceClaimName, resourceClaimTemplateName: template }) => {
      const made = status?.resourceClaimStatuses?.find((entry) => entry.name === name);
      // An entry without a claim says that none was needed.
      if (made && !made.resourceClaimName) return [];
      return { claim: resourceClaimName ?? made?.resourceClaimName, template };
    }),
  );
}

function schedulingOf({ spec, status }: ApiPod): Pod["scheduling"] {
  if (spec?.nodeName) return "other";
  if (spec?.schedulingGates?.length) return "gated";
  const condition = conditionOf(status?.conditions, "PodScheduled");
  if (condition?.status === "True") return "other";
  // The SchedulingGated condition outlasts the gates, until the scheduler's first try.
  if (!condition?.reason || condition.reason === "SchedulingGated") return "untried";
  return condition.reason === "Unschedulable" ? "unschedulable" : "other";
}

function phaseOf({ status }: ApiPod): Pod["phase"] {
  if (status?.phase === "Succeeded" || status?.phase === "Failed") return "finished";
  return !status?.phase || status.phase === "Pending" ? "pending" : "running";
}

function disruptionOf({ status }: ApiPod): string | undefined {
  const condition = conditionOf(status?.conditions, "DisruptionTarget");
  return condition?.status === "True" && condition.reason ? shareText(condition.reason) : undefined;
}

export function projectPod(pod: ApiPod): Pod {
  const { metadata, spec, status } = pod;
  if (!Array.isArray(spec?.containers)) throw new Error("spec.containers is missing");
  const labels = shareLabels(labelsIn("labels", metadata?.labels));
  const traits = traitsOf(pod);
  const pinned = Boolean(spec.nodeName) && traits.owner?.kind === "DaemonSet";
  const scheduling = schedulingOf(pod);
  // One literal: adding a field to a spread copy gives each pod a hidden class of its own, and slows every reader.
  return {
    key: podKey(pod),
    name: nameOf(pod),
    shape: projectShape(spec, { namespace: namespaceOf(pod), labels, status, pinned }),
    traits,
    labels,
    volumes: volumesOf(pod),
    devices: devicesOf(pod),
    createdMs: timeOf(metadata?.creationTimestamp) ?? 0,
    deletionMs: timeOf(metadata?.deletionTimestamp),
    nodeName: spec.nodeName ? shareText(spec.nodeName) : undefined,
    nominatedNodeName: status?.nominatedNodeName ? shareText(status.nominatedNodeName) : undefined,
    phase: phaseOf(pod),
    ready: holds(status?.conditions, "Ready"),
    scheduling,
    triedRevision: (scheduling === "unschedulable" && Number(metadata?.resourceVersion)) || undefined,
    disruption: disruptionOf(pod),
    deletionCost: deletionCostIn(metadata?.annotations),
  };
}

function requestsIfReadable({ spec = {}, status }: ApiPod): Partial<PodShape> {
  try {
    return effectiveRequests(spec, status);
  } catch {
    return {};
  }
}

/** Stands for a bound pod that cannot be read. It has no owner and is not expendable, so it holds its node. */
export function unreadablePod(pod: ApiPod): Pod | undefined {
  if (!pod.spec?.nodeName) return undefined;
  const metadata = { name: nameOf(pod), uid: podKey(pod), annotations: { [SAFE_TO_EVICT]: "false" } };
  return {
    ...projectPod({ metadata, spec: { containers: NONE, nodeName: pod.spec.nodeName } }),
    shape: internShape({ namespace: namespaceOf(pod), priority: HIGHEST_USER_PRIORITY, ...requestsIfReadable(pod) }),
    labels: NO_LABELS,
    phase: phaseOf(pod),
  };
}
