import type { GroupOptions } from "./group.ts";
import type { LifecycleSettings } from "./lifecycle.ts";
import type { Policy } from "./policy.ts";

export type Expander = "random" | "most-pods" | "least-waste" | "least-nodes" | "price" | "priority" | "grpc";

export interface Range {
  readonly min: number;
  readonly max: number;
}

export interface Limits {
  /** Infinity when there is none. */
  readonly maxNodes: number;
  readonly cores: Range;
  readonly memoryBytes: Range;
  readonly gpus: readonly (Range & { readonly type: string })[];
  readonly capacityQuotas: boolean;
}

export interface Balancing {
  readonly enabled: boolean;
  /** When any are named, only these are compared. */
  readonly labels: readonly string[];
  readonly ignoredLabels: readonly string[];
  readonly memoryRatio: number;
  readonly allocatableRatio: number;
  readonly freeRatio: number;
}

export interface ScaleUpSettings {
  /** Empty when cost alone decides. */
  readonly expanders: readonly Expander[];
  readonly balancing: Balancing;
  readonly newPodDelayMs: number;
  /** Pods are nominated for the nodes that were bought for them. */
  readonly nominate: boolean;
  /** In a mixed purchase of up to so many nodes, none takes pods until all are ready. */
  readonly maxGatedNodes: number;
  /** Room is bought for pods that controllers have yet to create, until they and the waiting pods number `podLimit`. */
  readonly proactive: { readonly enabled: boolean; readonly podLimit: number };
  readonly enforceMinSize: boolean;
  readonly withoutReadyNodes: boolean;
  /** Empty means all. */
  readonly allowedSchedulers: readonly string[];
  readonly bypassedSchedulers: readonly string[];
  readonly backoff: { readonly initialMs: number; readonly maxMs: number; readonly resetMs: number };
  /** How long what was learned from a group's nodes outlives them. */
  readonly templateLifeMs: number;
}

export interface DrainBand {
  readonly priority: number;
  readonly graceSeconds: number;
}

export interface DrainSettings {
  readonly skipSystemPods: boolean;
  readonly systemPodTimeoutMs: number;
  readonly skipLocalStorage: boolean;
  readonly skipCustomControllers: boolean;
  readonly minReplicas: number;
  readonly cordon: boolean;
  readonly delayAfterTaintMs: number;
  /** Zero or less leaves each pod its own grace period. */
  readonly maxGraceSeconds: number;
  /** By rising priority. When there are any, they replace `maxGraceSeconds`. */
  readonly bands: readonly DrainBand[];
  readonly evictionRetryMs: number;
  readonly evictDaemonsOfEmptyNodes: boolean;
  readonly evictDaemonsOfOccupiedNodes: boolean;
  readonly deletionDelayTimeoutMs: number;
  readonly volumeDetachTimeoutMs: number;
  readonly loadBalancerDelayMs: number;
  /** The `forceAfterMs` of drains that retire a node or replace an old or outdated one. */
  readonly deadlineMs?: number | undefined;
  readonly surgeLoneReplicas: boolean;
}

export interface ScaleDownSettings {
  readonly enabled: boolean;
  readonly unreadyEnabled: boolean;
  readonly ignoreMirrorUtilization: boolean;
  readonly delayAfterAddMs: number;
  readonly delayAfterDeleteMs: number;
  readonly delayAfterFailureMs: number;
  readonly delaysPerGroup: boolean;
  readonly maxRemovals: number;
  readonly maxDrains: number;
  readonly maxSoftTaints: number;
  /** While pods come and go, new ones are kept off the least used nodes. */
  readonly steersPods: boolean;
  /** Scale-in is made to take the pods on those nodes first. */
  readonly setsDeletionCost: boolean;
  /** Soft taints younger than this restore their timers after a restart. */
  readonly candidateTtlMs: number;
  /** How long a node whose drain failed is left alone. */
  readonly recheckMs: number;
}

export interface HealthSettings {
  readonly okUnreadyCount: number;
  readonly maxUnreadyPercent: number;
  readonly startupTaints: readonly string[];
  readonly startupTaintPrefixes: readonly string[];
  readonly statusTaints: readonly string[];
  readonly forceDeleteFailed: boolean;
  readonly forceDeleteUnregistered: boolean;
}

export interface ConsolidationSettings {
  readonly enabled: boolean;
  /** The least share, from 0 to 1, of the replaced nodes' price that a replacement must save. */
  readonly minSaving: number;
  readonly minNodeAgeMs: number;
  /** How many nodes one move may disrupt. */
  readonly maxNodes: number;
  /** How many surplus nodes may be drained at once. */
  readonly maxSurplusDrains: number;
}

export interface BatchSettings {
  readonly provisioningRequests: {
    readonly enabled: boolean;
    readonly processorInstance: string;
    readonly initialBackoffMs: number;
    readonly maxBackoffMs: number;
  };
  readonly buffers: { readonly controller: boolean; readonly injection: boolean };
  readonly autoprovisioning: {
    readonly enabled: boolean;
    readonly maxGroups: number;
    /** The id of the group that new ones are modelled on. */
    readonly modelGroup: string;
  };
}

/** All that the user decides about planning. It survives JSON, but for the Infinity of an absent limit. */
export interface Settings {
  readonly expendablePriority: number;
  readonly groupDefaults: GroupOptions;
  readonly limits: Limits;
  readonly health: HealthSettings;
  readonly scaleUp: ScaleUpSettings;
  readonly scaleDown: ScaleDownSettings;
  readonly drain: DrainSettings;
  readonly consolidation: ConsolidationSettings;
  readonly lifecycle: LifecycleSettings;
  readonly batch: BatchSettings;
  readonly policy: Policy;
  /** Only a forecast sets it, where a drain that goes wrong harms nothing: simulations and searches take less care. */
  readonly coarse?: boolean;
}
