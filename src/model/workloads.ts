import type { Labels, Selector } from "./labels.ts";
import type { PodShape } from "./pod.ts";

export interface Namespace {
  readonly key: string;
  readonly labels: Labels;
}

export interface DaemonSet {
  /** `namespace/name`. */
  readonly key: string;
  /** The pod that it makes, with the API server's defaults and the controller's added tolerations. */
  readonly shape: PodShape;
  readonly labels: Labels;
}

/** A ReplicaSet, ReplicationController, StatefulSet or Job. */
export interface Controller {
  /** `namespace/name`. */
  readonly key: string;
  readonly replicas: number;
  readonly selector?: Selector | undefined;
}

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
