import type { Labels, Selector } from "./labels.ts";
import type { Owner, PodShape } from "./pod.ts";

export interface Namespace {
  readonly key: string;
  readonly labels: Labels;
}

export interface Service {
  /** `namespace/name`. */
  readonly key: string;
  readonly namespace: string;
  readonly selector: Selector;
}

export interface DaemonSet {
  /** `namespace/name`. */
  readonly key: string;
  /** The pod that it makes, with the API server's defaults and the controller's added tolerations. */
  readonly shape: PodShape;
  readonly labels: Labels;
}

/** What a controller makes its next pod from. Admission may add to it. */
export interface WorkloadTemplate {
  readonly shape: PodShape;
  readonly labels: Labels;
  /** Its pods bypass the scheduler and start on this node. */
  readonly nodeName?: string | undefined;
  /** The PersistentVolumeClaims that it names. */
  readonly claims?: readonly string[] | undefined;
  /** A label value that only pods made from this very template have, such as their `pod-template-hash`. */
  readonly revision?: string | undefined;
}

/** A ReplicaSet, ReplicationController, StatefulSet or Job. */
export interface Controller {
  /** `namespace/name`. */
  readonly key: string;
  readonly replicas: number;
  /** How many pods it would create without waiting for any. Absent when that is `replicas`. */
  readonly wantedAtOnce?: number | undefined;
  readonly selector?: Selector | undefined;
  /** Absent when it wants no pods, which is true of most ReplicaSets and Jobs. */
  readonly template?: WorkloadTemplate | undefined;
  /** The ReplicaSet of a Deployment of one replica, whose strategy lets it run two. */
  readonly maySurge?: true | undefined;
}

const BUILT_IN_OWNERS = [
  { apiGroup: "apps", kind: "ReplicaSet", resource: "replicasets" },
  { apiGroup: "", kind: "ReplicationController", resource: "replicationcontrollers" },
  { apiGroup: "apps", kind: "StatefulSet", resource: "statefulsets" },
  { apiGroup: "batch", kind: "Job", resource: "jobs" },
  { apiGroup: "apps", kind: "DaemonSet", resource: "daemonsets" },
] as const;

/** The kind of fact that holds this owner. Undefined for a custom controller, even one with a built-in kind's name. */
export const ownerResourceOf = (owner: Owner | undefined): (typeof BUILT_IN_OWNERS)[number]["resource"] | undefined =>
  BUILT_IN_OWNERS.find(({ apiGroup, kind }) => kind === owner?.kind && apiGroup === (owner.apiGroup ?? apiGroup))
    ?.resource;

/** A PodDisruptionBudget. */
export interface Budget {
  /** `namespace/name`. */
  readonly key: string;
  readonly namespace: string;
  readonly selector?: Selector | undefined;
  readonly disruptionsAllowed: number;
  readonly currentHealthy: number;
  readonly desiredHealthy: number;
  readonly alwaysAllowsUnready: boolean;
  /** Its status is that of its present spec. */
  readonly current: boolean;
}

/** One of the few ConfigMaps that configure Bellows, from its own namespace. */
export interface ConfigMap {
  /** The name. */
  readonly key: string;
  readonly data: Labels;
}

export const PRIORITY_CONFIG_MAP = "cluster-autoscaler-priority-expander";
