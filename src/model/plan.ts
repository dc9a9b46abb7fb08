import type { BatchVerdicts } from "./batch.ts";
import type { Cluster } from "./cluster.ts";
import type { DrainPolicy } from "./command.ts";
import type { Gate } from "./gate.ts";
import type { CloudTraits, Group, LaunchFailure, MachineType, NodeTemplate } from "./group.ts";
import type { Roll } from "./lifecycle.ts";
import type { Pod } from "./pod.ts";
import type { LearnedFact } from "./prediction.ts";
import type { NodeReason, PodReason, RemovalCause } from "./reasons.ts";
import type { Steering } from "./steering.ts";
import type { StoredState } from "./stored-state.ts";

/** All that the planner knows of the world. Planning is synchronous, so the cluster stands still meanwhile. */
export interface Snapshot {
  readonly cluster: Cluster;
  readonly cloud: CloudTraits;
  readonly groups: readonly Group[];
  /** When the reading of the groups began. Absent means now. */
  readonly readAtMs?: number | undefined;
  /** Pods are still arriving, so none is bought for until then. */
  readonly gathersUntilMs?: number | undefined;
  /** What the provider could create groups of. */
  readonly machineTypes?: readonly MachineType[] | undefined;
  /** The groups that the gRPC expander kept, by the question that it was asked. */
  readonly expanderAnswers?: Readonly<Record<string, readonly string[]>> | undefined;
}

/** A way to grow, as it is put to an expander. */
export interface ExpansionOption<PodRef = Pod> {
  readonly group: string;
  readonly template: NodeTemplate;
  readonly nodeCount: number;
  readonly pods: readonly PodRef[];
}

export type GroupWrite =
  | {
      readonly kind: "grow";
      readonly group: string;
      readonly from: number;
      readonly to: number;
      readonly why:
        | "pods"
        | "min-size"
        | "scheduled-minimum"
        | "headroom"
        | "consolidation"
        | "replacement"
        | "interruption"
        | "provisioning-request"
        | "proactive";
    }
  /** Takes back the part of a target that has no machine. */
  | { readonly kind: "trim"; readonly group: string; readonly from: number; readonly to: number }
  | {
      readonly kind: "remove";
      readonly group: string;
      readonly from: number;
      readonly why: "drained" | "failed" | "unregistered";
      readonly instances: readonly string[];
      /** The drained nodes, in the order of `instances`. */
      readonly nodes: readonly string[];
    };

export type Action<PodRef = Pod> =
  | GroupWrite
  /** Taints the node and evicts its pods. A later plan removes the machine. */
  | {
      readonly kind: "drain";
      readonly node: string;
      readonly group: string;
      readonly cause: RemovalCause;
      /** Nothing waits for the pods to stop. */
      readonly force: boolean;
      readonly policy: DrainPolicy;
      readonly pods: readonly PodRef[];
    }
  /** Sets the deletion taint ahead of a drain, so that pods evicted from other nodes do not land here. */
  | { readonly kind: "fence"; readonly node: string }
  /** Lifts the deletion taint and the cordon that came with it. */
  | { readonly kind: "release"; readonly node: string; readonly why: string }
  /** Sets the soft taint, or lifts it when `sinceMs` is absent. */
  | { readonly kind: "mark-candidate"; readonly node: string; readonly sinceMs?: number | undefined }
  | { readonly kind: "ask-expander"; readonly question: string; readonly options: readonly ExpansionOption<PodRef>[] }
  | { readonly kind: "create-group"; readonly model: string; readonly machineType: string }
  | { readonly kind: "delete-group"; readonly group: string };

export type NodeState = "ready" | "unready" | "starting" | "suspended" | "deleting";

export interface NodeCounts extends Readonly<Record<NodeState, number>> {
  /** Of the unready, those that lack only a GPU or a device. */
  readonly resourceUnready: number;
  readonly unregistered: number;
  readonly longUnregistered: number;
}

export interface Price {
  readonly perHour: number;
  readonly source: "override" | "provider" | "estimate";
}

export interface GroupStatus {
  readonly group: Group;
  /** The prediction of its next node. */
  readonly template: NodeTemplate | undefined;
  readonly learned?: readonly LearnedFact[] | undefined;
  readonly price: Price | undefined;
  /** The size that the policy's minimums ask for now, if any applies. */
  readonly scheduledMin?: number | undefined;
  readonly counts: NodeCounts;
  /** Nodes that were asked for and cannot take pods yet. */
  readonly upcoming: number;
  readonly healthy: boolean;
  readonly roll?: Roll | undefined;
  readonly backoff: { readonly untilMs: number; readonly failure: LaunchFailure } | undefined;
}

export interface NodeVerdict {
  readonly group: string | undefined;
  readonly state: NodeState;
  readonly pricePerHour: number;
  readonly reason: NodeReason;
}

/** Pods that wait for one reason. */
export interface PodVerdict<PodRef = Pod> {
  readonly pods: readonly PodRef[];
  readonly reason: PodReason;
}

/** A waiting pod, and the upcoming node that should keep room for it. */
export interface Nomination<PodRef = Pod> {
  readonly pod: PodRef;
  readonly node: string;
}

/** Something that the planner found in this pass and an operator should hear of. */
export type Notice =
  | {
      readonly kind: "scale-up-failed";
      readonly group: string;
      readonly nodes: number;
      readonly failure: LaunchFailure;
      readonly untilMs: number;
    }
  | { readonly kind: "move-dropped" | "replacement-dropped"; readonly nodes: readonly string[]; readonly why: string }
  /** A standing fault, repeated in every plan while it lasts. `reason` is an event's reason. */
  | {
      readonly kind: "warning";
      readonly reason: string;
      readonly message: string;
      /** What it is about, where the message changes while the fault stays. */
      readonly subject?: string | undefined;
      readonly about?: "priority-config" | undefined;
    };

export interface SpendingStatus {
  readonly name: string;
  readonly perHour: number;
  /** The price of the nodes under the cap that exist or are on their way. */
  readonly usedPerHour: number;
}

/** Dollars an hour. */
export interface CostSummary {
  /** The nodes that exist or are on their way. */
  readonly current: number;
  /** The nodes that this plan buys. */
  readonly bought: number;
  /** No set of nodes could hold the pods that they are bought for at less. */
  readonly boughtLowerBound: number;
  /** The nodes that are going, or will go unless they are needed again. */
  readonly released: number;
}

/**
 * A plan as the planner returns it, which survives `structuredClone`. Each pod of the cluster is named by its key.
 * Only a pod that the planner made up, such as one that stands for headroom, is given whole.
 */
export type KeyedPlan = Plan<string | Pod>;

export interface Plan<PodRef = Pod> {
  readonly actions: readonly Action<PodRef>[];
  /** All that should hold, those that are in place included. */
  readonly nominations: readonly Nomination<PodRef>[];
  /** Those that are to be shut. A node that none names is to be open. */
  readonly gates?: readonly Gate[] | undefined;
  /** Absent when the pass did not get that far. */
  readonly steering?: Steering | undefined;
  readonly pods: readonly PodVerdict<PodRef>[];
  readonly nodes: ReadonlyMap<string, NodeVerdict>;
  readonly groups: readonly GroupStatus[];
  readonly batch: BatchVerdicts;
  readonly counts: NodeCounts;
  readonly healthy: boolean;
  /** A delay holds scale-down in the whole cluster. */
  readonly coolingDown: boolean;
  readonly bill: CostSummary;
  readonly spendingCaps?: readonly SpendingStatus[];
  readonly notices: readonly Notice[];
  /** What the next pass starts from. It takes the actions as begun. */
  readonly stored: StoredState;
  /** The next moment at which the answer could change by time alone; Infinity when there is none. */
  readonly wakeAtMs: number;
}
