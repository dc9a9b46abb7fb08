import type { RequestState } from "./batch.ts";
import type { DrainWait } from "./command.ts";
import type { LaunchFailure } from "./group.ts";
import { LIFECYCLE_CAUSES, type LifecycleCause, type ReplacementHold } from "./lifecycle.ts";
import type { Misfit } from "./misfit.ts";
import type { PodGroupObstacle } from "./pod-group.ts";
import type { FactSource } from "./prediction.ts";

export type LimitName = "nodes" | "cores" | "memory" | "gpus";

/** The bound on a sum over nodes that a further node would cross. */
export type LimitObstacle =
  | { readonly kind: "limit"; readonly limit: LimitName; readonly max: number }
  | { readonly kind: "capacity-quota"; readonly name: string; readonly resource: string; readonly max: number }
  | { readonly kind: "spending-cap"; readonly name: string; readonly perHour: number };

/** Why a group does not grow for a pod. */
export type GroupObstacle =
  | { readonly kind: "at-max"; readonly max: number }
  | LimitObstacle
  | { readonly kind: "backed-off"; readonly untilMs: number; readonly failure: LaunchFailure }
  | { readonly kind: "unhealthy" }
  | { readonly kind: "unreadable"; readonly error: string }
  /** A write to the group has yet to show in a reading. */
  | { readonly kind: "busy" }
  | { readonly kind: "not-chosen" }
  /** A node that was bought for such a pod could not take it. */
  | { readonly kind: "mispredicted"; readonly misfit: Misfit }
  /** `hint` says how to declare what the group's template lacks. `source` is set when the fact in the way was learned. */
  | {
      readonly kind: "misfit";
      readonly misfit: Misfit;
      readonly hint?: string | undefined;
      readonly source?: FactSource;
    }
  | { readonly kind: "no-template"; readonly hint?: string | undefined };

export interface GroupMiss {
  readonly group: string;
  readonly obstacle: GroupObstacle;
}

/** What becomes of a pod that has no node. */
export type PodReason =
  | { readonly kind: "buying"; readonly group: string }
  | { readonly kind: "node-coming"; readonly group: string }
  | { readonly kind: "group-coming"; readonly machineType: string }
  | { readonly kind: "fits-existing"; readonly node: string }
  /** It fits by Bellows's rules, yet the scheduler has refused it for minutes. */
  | {
      readonly kind: "scheduler-disagrees";
      readonly node: string;
      readonly sinceMs: number;
      readonly scheduler?: string;
    }
  | { readonly kind: "nominated"; readonly node: string }
  /** Nearest miss first. Empty when there are no groups. */
  | { readonly kind: "no-group"; readonly misses: readonly GroupMiss[] }
  | { readonly kind: "expendable"; readonly priority: number; readonly cutoff: number }
  | { readonly kind: "too-new"; readonly untilMs: number }
  | { readonly kind: "gated" }
  | { readonly kind: "untried" }
  | { readonly kind: "daemon" }
  | { readonly kind: "pod-group"; readonly name: string; readonly obstacle: PodGroupObstacle }
  | { readonly kind: "other-scheduler"; readonly scheduler: string }
  /** With no `state`, there is no such request. */
  | { readonly kind: "provisioning-request"; readonly request: string; readonly state?: RequestState | undefined }
  | { readonly kind: "cluster-unhealthy" }
  /** The pass ran out of effort, or waits for an answer; the next one takes it up. */
  | { readonly kind: "deferred" };

/** Why a pod may not be evicted. */
export type DrainBlock =
  | { readonly why: "no-controller" }
  | { readonly why: "custom-controller"; readonly controller: string }
  | { readonly why: "controller-gone"; readonly controller: string }
  | { readonly why: "min-replicas"; readonly replicas: number; readonly min: number }
  | { readonly why: "system-pod"; readonly untilMs: number }
  | { readonly why: "opted-out" }
  | { readonly why: "until-completion" }
  | { readonly why: "do-not-disrupt" }
  | { readonly why: "do-not-disrupt-yet"; readonly untilMs: number }
  | { readonly why: "running-job"; readonly job: string }
  | { readonly why: "last-ready"; readonly workload: string }
  | { readonly why: "pod-group"; readonly name: string }
  /** It tolerates the deletion taint and the cordon, so its replacement could land on the same node. */
  | { readonly why: "tolerates-drain" }
  /** Its controller's template names this node. */
  | { readonly why: "pinned-to-node"; readonly controller: string }
  | { readonly why: "evicted-repeatedly"; readonly workload: string; readonly untilMs: number }
  | { readonly why: "local-storage"; readonly volume: string }
  | { readonly why: "budget"; readonly budget: string }
  /** What the budget allows goes to the removal of another node first. */
  | { readonly why: "budget-in-use"; readonly budget: string }
  /** The Eviction API refuses a pod that several budgets select. */
  | { readonly why: "several-budgets"; readonly budgets: readonly string[] }
  | { readonly why: "budgets-unread" };

export const CAUSES_OF_REMOVAL = ["empty", "underutilized", "unready", "consolidated", ...LIFECYCLE_CAUSES] as const;
export type RemovalCause = (typeof CAUSES_OF_REMOVAL)[number];

/** Why consolidation has not retired a node. */
export type ConsolidationHold =
  | { readonly why: "too-young"; readonly untilMs: number }
  | { readonly why: "outside-window"; readonly untilMs: number }
  | { readonly why: "resting"; readonly untilMs: number; readonly after: string }
  /** Its last drain failed with this message, so no replacement is bought for it yet. */
  | { readonly why: "failed-lately"; readonly untilMs: number; readonly message: string }
  /** `obstacle` is a clause that names the cap. */
  | { readonly why: "spending-cap"; readonly obstacle: string }
  | { readonly why: "small-saving"; readonly minSaving: number }
  /** It is above a utilization threshold that was set for its group. */
  | { readonly why: "own-threshold"; readonly threshold: number }
  | { readonly why: "zone-balance"; readonly zone: string }
  | { readonly why: "spread"; readonly pod: string }
  | { readonly why: "prepaid" }
  /** Pods come and go, and it is not among the nodes that are being emptied. */
  | { readonly why: "not-surplus" }
  | { readonly why: "surplus"; readonly untilMs: number }
  /** Many pods were evicted lately, and its removal saves too little for each of its own. */
  | { readonly why: "many-evictions" }
  /** Other nodes come first. */
  | { readonly why: "in-line" }
  | { readonly why: "awaits-replacement"; readonly groups: readonly string[] }
  | { readonly why: "receiving"; readonly from: readonly string[] };

/** Why a node stays, or how it goes. Pods are named `namespace/name`. */
export type NodeReason = NodeCause & {
  readonly unready?: boolean;
  /** Why it must be replaced, whatever keeps it for now. */
  readonly due?: LifecycleCause;
};

type NodeCause =
  | { readonly kind: "removing"; readonly cause: RemovalCause; readonly waitsFor?: DrainWait }
  | { readonly kind: "deleting" }
  /** It goes at `untilMs` unless it is needed again. */
  | { readonly kind: "unneeded"; readonly sinceMs: number; readonly untilMs: number; readonly unready: boolean }
  | { readonly kind: "cooling-down"; readonly after: "add" | "delete" | "failure"; readonly untilMs: number }
  /** It is due, and waits for a write to its group, for a consolidation, for all drains to end, or else for parallelism. */
  | { readonly kind: "queued"; readonly behind?: "group-write" | "consolidation" | "drains" | undefined }
  /** Another Node has the same machine, and is in use. */
  | { readonly kind: "shared-machine"; readonly node: string }
  | { readonly kind: "unmanaged" }
  | { readonly kind: "starting"; readonly gated?: true }
  | { readonly kind: "disabled"; readonly by: "flag" | "unready-flag" | "annotation" | "do-not-disrupt" | "pause" }
  /** `rule` names the minimum of the policy file, if that is the higher one. */
  | { readonly kind: "at-min"; readonly min: number; readonly rule?: string }
  | { readonly kind: "cluster-min"; readonly limit: LimitName; readonly min: number }
  | { readonly kind: "utilized"; readonly resource: string; readonly utilization: number; readonly threshold: number }
  | { readonly kind: "held-by-pod"; readonly pod: string; readonly block: DrainBlock }
  /** `nearest` is the node that came closest to taking the pod. */
  | {
      readonly kind: "no-room";
      readonly pod: string;
      readonly nearest?: { readonly node: string; readonly misfit: Misfit } | undefined;
    }
  /** `holder` is what its room is kept for, such as "headroom web" or "pod shop/api-1". */
  | { readonly kind: "reserved"; readonly holder: string }
  | { readonly kind: "consolidation"; readonly hold: ConsolidationHold }
  | { readonly kind: "replacement"; readonly hold: ReplacementHold }
  | { readonly kind: "group-held"; readonly why: string }
  | { readonly kind: "drain-failed"; readonly message: string; readonly untilMs: number }
  | { readonly kind: "cluster-unhealthy" }
  | { readonly kind: "deferred" };
