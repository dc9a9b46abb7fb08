import { type Labels, labelOf } from "./labels.ts";
import type { Resources } from "./resources.ts";
import { DELETION_TAINT, hasTaint, type Taint } from "./taints.ts";

export const SCALE_DOWN_DISABLED_ANNOTATION = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
export const DELAY_DELETION_PREFIX = "delay-deletion.cluster-autoscaler.kubernetes.io/";
/** Set with the deletion taint on a node that was cordoned already, so that undoing the taint keeps the cordon. */
export const CORDONED_BEFORE_ANNOTATION = "kube-bellows/cordoned-before";
/** Set with a cordon of Bellows's own, so that it is lifted even after someone else has removed the taint. */
export const CORDONED_ANNOTATION = "kube-bellows/cordoned";
/** Karpenter's annotation, on a node or a pod. */
export const DO_NOT_DISRUPT_ANNOTATION = "karpenter.sh/do-not-disrupt";
export const NO_LOAD_BALANCER_LABEL = "node.kubernetes.io/exclude-from-external-load-balancers";
/** Any value excludes the node. This one says that Bellows set the label, and may lift it. */
export const NO_LOAD_BALANCER_VALUE = "kube-bellows";

/** Either makes a Ready node unready. */
export const UNREADY_CONDITIONS = ["DiskPressure", "NetworkUnavailable"];

export interface Node {
  /** The name. */
  readonly key: string;
  readonly providerId: string;
  /** Kept only while there is no provider id, for clouds that then know a node by its address. */
  readonly addresses?: readonly string[] | undefined;
  readonly createdMs: number;
  readonly deleting: boolean;
  readonly labels: Labels;
  /** Only those of Cluster Autoscaler, Cluster API, the clouds' providers and Bellows. */
  readonly annotations: Labels;
  readonly taints: readonly Taint[];
  readonly unschedulable: boolean;
  readonly capacity: Resources;
  readonly allocatable: Resources;
  /** Ready, with no DiskPressure and no NetworkUnavailable condition. */
  readonly ready: boolean;
  /** When the condition that makes it unready began, where that says so. No rule reads it. */
  readonly unreadySinceMs?: number | undefined;
  readonly suspended: boolean;
  /** The status of each condition by its type, but for those that every healthy kubelet reports. */
  readonly conditions?: Labels | undefined;
  /** Those of `status.declaredFeatures` that a pod can require. */
  readonly declaredFeatures?: readonly string[] | undefined;
}

export const hasOurLoadBalancerLabel = ({ labels }: Node): boolean =>
  labelOf(labels, NO_LOAD_BALANCER_LABEL) === NO_LOAD_BALANCER_VALUE;

export const isMarkedForDeletion = (node: Node): boolean =>
  hasTaint(node.taints, DELETION_TAINT) ||
  labelOf(node.annotations, CORDONED_ANNOTATION) !== undefined ||
  hasOurLoadBalancerLabel(node);

/** A change to a node. Labels and annotations set to null are removed; what is not named stays. */
export interface NodeEdit {
  readonly addTaints?: readonly Taint[];
  readonly removeTaints?: readonly string[];
  readonly unschedulable?: boolean;
  readonly labels?: Readonly<Record<string, string | null>>;
  readonly annotations?: Readonly<Record<string, string | null>>;
}

export function withEdits(before: Labels | undefined, edits: NodeEdit["labels"]): Labels {
  const entries = Object.entries({ ...before, ...edits });
  return Object.fromEntries(entries.filter((entry): entry is [string, string] => entry[1] !== null));
}
