import type { Labels, NodeSelectorTerm, Selector } from "./labels.ts";
import type { Resources } from "./resources.ts";
import type { Toleration } from "./taints.ts";

export interface HostPort {
  readonly ip: string;
  readonly protocol: string;
  readonly port: number;
}

export interface PodAffinityTerm {
  readonly selector?: Selector | undefined;
  /** Holds the pod's own namespace when the term names neither namespaces nor a selector for them. */
  readonly namespaces: readonly string[];
  readonly namespaceSelector?: Selector | undefined;
  readonly topologyKey: string;
}

export interface SpreadConstraint {
  /** With `matchLabelKeys` folded in. */
  readonly selector?: Selector | undefined;
  readonly topologyKey: string;
  readonly maxSkew: number;
  readonly minDomains: number;
  readonly required: boolean;
  readonly honorsAffinity: boolean;
  readonly honorsTaints: boolean;
}

/** A cloud or network disk that the pod's spec names directly. */
export interface InlineDisk {
  readonly kind: "aws-ebs" | "gce-pd" | "azure-disk" | "iscsi" | "rbd";
  readonly id: string;
  readonly readOnly: boolean;
}

export interface Weighted<Term> {
  readonly weight: number;
  readonly term: Term;
}

/** All that the scheduler reads in a pod's spec. Pods that schedule alike share one object. */
export interface PodShape {
  /** A digest of the other fields: the same in every process. */
  readonly id: string;
  readonly namespace: string;
  readonly schedulerName: string;
  readonly priority: number;
  readonly preempts: boolean;
  /** The effective request, without zero amounts and without `pods`. */
  readonly requests: Resources;
  /** The same for cpu and memory, with the defaults that scoring gives to containers that ask for none. */
  readonly scoringRequests: Resources;
  /** With pod-level requests: the sum over its containers, by which NodeResourcesFit scores the pod that it places. */
  readonly containerScoringRequests?: Resources | undefined;
  readonly nodeSelector: Labels;
  readonly nodeAffinity?: readonly NodeSelectorTerm[] | undefined;
  readonly preferredNodeAffinity: readonly Weighted<NodeSelectorTerm>[];
  readonly tolerations: readonly Toleration[];
  readonly hostPorts: readonly HostPort[];
  readonly affinity: readonly PodAffinityTerm[];
  readonly antiAffinity: readonly PodAffinityTerm[];
  /** Preferred anti-affinity has negative weights. */
  readonly preferredAffinity: readonly Weighted<PodAffinityTerm>[];
  readonly spread: readonly SpreadConstraint[];
  readonly inlineDisks: readonly InlineDisk[];
  /** The template of each of its device claims, or "" for a claim that it names. Absent when it has none. */
  readonly claimTemplates?: readonly string[] | undefined;
  /** What its node must list in `status.declaredFeatures`. Absent when nothing. */
  readonly requiredFeatures?: readonly string[] | undefined;
  /** The fields that it sets and that Bellows has no rule for, such as `spec.evictionResponders`. Absent when none. */
  readonly unmodelled?: readonly string[] | undefined;
}

export interface Owner {
  /** "" is the core group. Absent where it was not recorded, and then that of the built-in kind is assumed. */
  readonly apiGroup?: string | undefined;
  readonly kind: string;
  readonly name: string;
}

/** The group with which a pod is scheduled, in its own namespace. */
export interface PodGroupRef {
  readonly name: string;
  /** In 1.35, the Workload that defines the group. Later, a group is a PodGroup object. */
  readonly workload?: string | undefined;
  /** In 1.35, each key makes a group of its own. */
  readonly replicaKey?: string | undefined;
}

/** What decides whether and how a pod may be moved. The pods of one workload share one object. */
export interface PodTraits {
  /** The controller. */
  readonly owner?: Owner | undefined;
  readonly mirror: boolean;
  /** Owned by a DaemonSet, or annotated as such. */
  readonly daemon: boolean;
  /** The `enable-ds-eviction` annotation. */
  readonly evictDaemon?: boolean | undefined;
  readonly safeToEvict?: "true" | "false" | "on-completion" | undefined;
  /** `karpenter.sh/do-not-disrupt`: true for as long as it runs, or the time at which its duration ends. */
  readonly doNotDisrupt?: true | number | undefined;
  /** Names of hostPath and disk emptyDir volumes that no annotation declares safe to lose. */
  readonly localVolumes: readonly string[];
  readonly graceSeconds: number;
  readonly scaleUpDelayMs: number;
  /** The ProvisioningRequest that the pod consumes. */
  readonly provisioningRequest?: string | undefined;
  readonly podGroup?: PodGroupRef | undefined;
}

export interface VolumeUse {
  /** The PersistentVolumeClaim's name. */
  readonly claim: string;
  /** A generic ephemeral volume: the pod must own the claim, and its replacement gets a new one. */
  readonly ephemeral: boolean;
}

export interface DeviceUse {
  /** The ResourceClaim's name; absent while the claim has yet to be made from its template. */
  readonly claim?: string | undefined;
  /** The ResourceClaimTemplate, when the claim belongs to this pod alone. */
  readonly template?: string | undefined;
}

export interface Pod {
  /** The UID. */
  readonly key: string;
  readonly name: string;
  readonly shape: PodShape;
  readonly traits: PodTraits;
  readonly labels: Labels;
  readonly volumes: readonly VolumeUse[];
  readonly devices: readonly DeviceUse[];
  readonly createdMs: number;
  /** The deletionTimestamp: when its grace period ends. */
  readonly deletionMs: number | undefined;
  readonly nodeName: string | undefined;
  readonly nominatedNodeName: string | undefined;
  /** `finished` is Succeeded or Failed: such a pod holds no resources. */
  readonly phase: "pending" | "running" | "finished";
  readonly ready: boolean;
  /** The scheduler's word on an unbound pod. `untried` is no condition, or one with no reason. */
  readonly scheduling: "unschedulable" | "gated" | "untried" | "other";
  /** The resourceVersion of an unschedulable pod. It hints at the order of the scheduler's queue, and at nothing else. */
  readonly triedRevision?: number | undefined;
  /** The reason of its DisruptionTarget condition, which says what is ending it. Only the history reads it. */
  readonly disruption?: string | undefined;
  /** Of a ReplicaSet's pods, scale-in takes those with the lowest first. */
  readonly deletionCost?: number | undefined;
}

/** What sets one pod that Bellows predicts apart from another. */
export type VirtualPodSpec = Pick<Pod, "shape"> &
  Partial<Pick<Pod, "traits" | "labels" | "volumes" | "devices" | "createdMs">>;

const NO_LABELS: Labels = {};
const PLAIN_TRAITS: PodTraits = { mirror: false, daemon: false, localVolumes: [], graceSeconds: 0, scaleUpDelayMs: 0 };

/** An unbound pod that exists only in a plan. */
export function virtualPod(key: string, name: string, spec: VirtualPodSpec): Pod {
  const { shape, traits = PLAIN_TRAITS, labels = NO_LABELS, volumes = [], devices = [], createdMs = 0 } = spec;
  return {
    key,
    name,
    shape,
    traits,
    labels,
    volumes,
    devices,
    createdMs,
    deletionMs: undefined,
    nodeName: undefined,
    nominatedNodeName: undefined,
    phase: "pending",
    ready: false,
    scheduling: "untried",
  };
}

/** `namespace/name`, as people know a pod. */
export const podPath = (pod: Pod): string => `${pod.shape.namespace}/${pod.name}`;

/** Daemon and static pods live and die with their node, so they never need another. */
export const belongsToNode = (pod: Pod): boolean => pod.traits.daemon || pod.traits.mirror;

export const hasAffinity = (shape: PodShape): boolean => shape.preferredAffinity.length + shape.affinity.length > 0;

/** By this label a Deployment's ReplicaSets tell their pods apart. */
export const REVISION_LABEL = "pod-template-hash";
/** Marks a pod that was taken from its ReplicaSet, so that its replacement starts while it still runs. */
export const SURGED_LABEL = "kube-bellows/surged";

export const isSurged = ({ labels }: Pick<Pod, "labels">): boolean => labels[SURGED_LABEL] === "true";
