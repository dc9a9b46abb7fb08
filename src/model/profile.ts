/** A profile of kube-scheduler: which plugins run for the pods that name it, and with what arguments. */
import { HOSTNAME_LABEL, type NodeSelectorTerm, ZONE_LABEL } from "./labels.ts";
import type { SpreadConstraint, Weighted } from "./pod.ts";
import { CPU, MEMORY } from "./resources.ts";

export const DEFAULT_WEIGHTS = {
  TaintToleration: 3,
  NodeAffinity: 2,
  PodTopologySpread: 2,
  InterPodAffinity: 2,
  DynamicResources: 2,
  NodeResourcesFit: 1,
  NodeResourcesBalancedAllocation: 1,
};

export type ScorePlugin = keyof typeof DEFAULT_WEIGHTS;

/** The filters that a profile may turn off. Without any of the others, a pod would be bound and not start. */
export const OPTIONAL_FILTERS = [
  "NodeUnschedulable",
  "TaintToleration",
  "NodeAffinity",
  "NodePorts",
  "VolumeRestrictions",
  "NodeVolumeLimits",
  "VolumeZone",
  "PodTopologySpread",
  "InterPodAffinity",
  "NodeDeclaredFeatures",
] as const;

export type FilterPlugin = (typeof OPTIONAL_FILTERS)[number];

/** NodeResourcesFit's `scoringStrategy`. */
export interface ScoringStrategy {
  readonly type: "LeastAllocated" | "MostAllocated" | "RequestedToCapacityRatio";
  readonly resources: readonly { readonly name: string; readonly weight: number }[];
  /** For RequestedToCapacityRatio: scores from 0 to 10, by rising utilization from 0 to 100. */
  readonly shape?: readonly { readonly utilization: number; readonly score: number }[] | undefined;
}

export type DefaultConstraint = Omit<SpreadConstraint, "selector">;

export interface Profile {
  readonly schedulerName: string;
  /** 0 for a plugin that does not score. */
  readonly weights: Readonly<Record<ScorePlugin, number>>;
  readonly disabledFilters: Readonly<Partial<Record<FilterPlugin, true>>>;
  readonly strategy: ScoringStrategy;
  readonly balancedResources: readonly string[];
  readonly ignoredResources: readonly string[];
  readonly ignoredResourceGroups: readonly string[];
  /** NodeAffinity's `addedAffinity`. */
  readonly addedNodeAffinity?: readonly NodeSelectorTerm[] | undefined;
  readonly addedPreferredNodeAffinity: readonly Weighted<NodeSelectorTerm>[];
  /** For pods that have no constraints. Absent under `defaultingType: System`. */
  readonly defaultConstraints?: readonly DefaultConstraint[] | undefined;
  readonly hardPodAffinityWeight: number;
  readonly ignorePreferredTermsOfExistingPods: boolean;
  /** What else the profile has, such as "the plugin Coscheduling". */
  readonly unmodelled: readonly string[];
}

const SOFT = { minDomains: 1, required: false, honorsAffinity: true, honorsTaints: false };

export const SYSTEM_CONSTRAINTS: readonly DefaultConstraint[] = [
  { topologyKey: HOSTNAME_LABEL, maxSkew: 3, ...SOFT },
  { topologyKey: ZONE_LABEL, maxSkew: 5, ...SOFT },
];

export const DEFAULT_PROFILE: Profile = {
  schedulerName: "default-scheduler",
  weights: DEFAULT_WEIGHTS,
  disabledFilters: {},
  strategy: { type: "LeastAllocated", resources: [CPU, MEMORY].map((name) => ({ name, weight: 1 })) },
  balancedResources: [CPU, MEMORY],
  ignoredResources: [],
  ignoredResourceGroups: [],
  addedPreferredNodeAffinity: [],
  hardPodAffinityWeight: 1,
  ignorePreferredTermsOfExistingPods: false,
  unmodelled: [],
};

/** GKE says that this scheduler packs, and does not publish its configuration. */
export const GKE_PACKING_PROFILE: Profile = {
  ...DEFAULT_PROFILE,
  schedulerName: "gke.io/optimize-utilization-scheduler",
  strategy: { ...DEFAULT_PROFILE.strategy, type: "MostAllocated" },
};

/** Whether a full node scores higher than an empty one. */
export function packs({ weights, strategy: { type, shape = [] } }: Profile): boolean {
  if (weights.NodeResourcesFit === 0) return false;
  return type === "RequestedToCapacityRatio"
    ? (shape.at(-1)?.score ?? 0) > (shape[0]?.score ?? 0)
    : type === "MostAllocated";
}
