/** What a history holds: changes to facts, and events. All of it is plain data. */
import type { ControlPlane } from "../model/control-plane.ts";
import type { Facts, Kind } from "../model/facts.ts";
import type { CloudTraits, Group, Instance, LaunchFailure, MachineType, NodeTemplate } from "../model/group.ts";
import type { GroupWrite, NodeVerdict, Price } from "../model/plan.ts";
import type { PodReason, RemovalCause } from "../model/reasons.ts";
import type { Settings } from "../model/settings.ts";
import type { LogFields } from "../ports/log.ts";
import type { Move } from "../report/moves.ts";
import type { PlannerFlags } from "../report/status/setup.ts";

export const SETUP_KEY = "bellows";

/** How the recording process runs. There is one, under `SETUP_KEY`. */
export interface RecordedSetup {
  readonly key: string;
  readonly release: string;
  /** Something else does the buying and evicting. */
  readonly dryRun: boolean;
  readonly scanIntervalMs: number;
  readonly flags: PlannerFlags;
  /** What the flags and the policy file came to. */
  readonly settings: Settings;
  readonly controlPlane: ControlPlane;
  readonly cloud: CloudTraits;
  readonly machineTypes?: readonly MachineType[] | undefined;
  readonly unread: readonly Kind[];
}

/** A group as the cloud last showed it. While it has an `error`, the rest is from the last good reading. */
export interface RecordedGroup extends Omit<Group, "instances"> {
  /** The id. */
  readonly key: string;
  /** `template`, corrected by the group's real nodes. */
  readonly nextNode?: NodeTemplate | undefined;
  readonly price?: Price | undefined;
}

export interface RecordedInstance extends Instance {
  /** `group/id`. */
  readonly key: string;
  readonly group: string;
}

/** The planner's view of a node. The numbers in `reason` are those of `sinceMs`: it is renewed when its cause changes. */
export interface RecordedVerdict extends NodeVerdict {
  /** The node's name. */
  readonly key: string;
  readonly createdMs: number;
  readonly sinceMs: number;
  /** When its machine was ordered and when it could first take pods, if this process saw that. */
  readonly orderedMs?: number | undefined;
  readonly readyMs?: number | undefined;
  /** Present while pods are steered away from it. */
  readonly surplus?: true | undefined;
}

/** Why a pod has no node. Only pods that the scheduler has turned down have one. */
export interface RecordedWait {
  /** The pod's UID. */
  readonly key: string;
  /** `namespace/name`. */
  readonly pod: string;
  readonly reason: PodReason;
  readonly sinceMs: number;
  /** The group from which a node was last to come for it. */
  readonly awaits?: string | undefined;
}

/** The facts that come from passes, and not from the cluster. */
export interface PassFacts {
  setup: RecordedSetup;
  groups: RecordedGroup;
  instances: RecordedInstance;
  verdicts: RecordedVerdict;
  waits: RecordedWait;
}

export type RecordedFacts = PassFacts & Facts;
export type RecordedKind = keyof RecordedFacts;
export type RecordedFact = RecordedFacts[RecordedKind];

/** `before` is absent for a new fact, and `after` for a deleted one. */
export type FactChange = {
  [K in RecordedKind]: {
    readonly kind: "changed";
    readonly of: K;
    readonly before: RecordedFacts[K] | undefined;
    readonly after: RecordedFacts[K] | undefined;
  };
}[RecordedKind];

/** `other` is another autoscaler, a person, or the cloud. */
export type Actor = "bellows" | "other";

export interface PodRef {
  /** The UID. */
  readonly key: string;
  /** `namespace/name`. */
  readonly path: string;
}

/** An increase of a group's target. */
export interface Order {
  readonly atMs: number;
  readonly by: Actor;
  readonly group: string;
  readonly from: number;
  readonly to: number;
  /** Known only of Bellows's own. */
  readonly why?: Extract<GroupWrite, { kind: "grow" }>["why"] | undefined;
  /** The first few of the `podCount` pods that waited for it, as `namespace/name`. */
  readonly pods: readonly string[];
  readonly podCount: number;
  /** Of one node. */
  readonly price?: Price | undefined;
}

export type Evictor =
  | "bellows"
  /** Something else drained its node. */
  | "drain"
  /** Something else called the Eviction API, on a node that stays. */
  | "eviction-api"
  | "preemption"
  | "taint"
  | "kubelet"
  | "node-lost";

export interface NodeSummary {
  readonly node: string;
  readonly group?: string | undefined;
  readonly createdMs?: number | undefined;
  readonly pricePerHour?: number | undefined;
}

/** Each event can be understood without the facts. */
export type HistoryEvent =
  | { readonly kind: "ordered"; readonly order: Order }
  /** The cloud did not take the latest order of Bellows's for this group. */
  | { readonly kind: "order-refused"; readonly group: string; readonly message: string }
  | { readonly kind: "launch-failed"; readonly group: string; readonly nodes: number; readonly failure: LaunchFailure }
  /** A new node was found to belong to a group. */
  | ({ readonly kind: "joined"; readonly order?: Order | undefined } & NodeSummary)
  /** A pod that waited for a new node was bound to one. */
  | ({ readonly kind: "placed"; readonly pod: PodRef; readonly waitedMs: number } & NodeSummary)
  | { readonly kind: "move-started"; readonly move: Move }
  | {
      readonly kind: "drain-started";
      readonly node: string;
      readonly by: Actor;
      readonly cause?: RemovalCause | undefined;
    }
  /** The drain failed, or was called off. */
  | { readonly kind: "drain-stopped"; readonly node: string; readonly by: Actor; readonly why?: string | undefined }
  /** Never of a daemon or static pod. It comes before the change that shows the pod's end, if the cluster says why. */
  | { readonly kind: "evicted"; readonly pod: PodRef; readonly node: string; readonly by: Evictor }
  /** It comes just before the change that creates `replacement`, which is then no new demand. */
  | { readonly kind: "replaced"; readonly pod: PodRef; readonly replacement: PodRef }
  /** The replacement was bound. */
  | {
      readonly kind: "moved";
      readonly pod: PodRef;
      readonly replacement: PodRef;
      readonly from: string;
      readonly to: string;
    }
  /** Bellows had the machine deleted. */
  | ({ readonly kind: "removed"; readonly cause: RemovalCause } & NodeSummary)
  /** The Node left the cluster. `interruption` is what the cloud had announced. */
  | ({ readonly kind: "gone"; readonly interruption?: string | undefined } & NodeSummary)
  /** A line of the log of decisions. `topic` is its action if it has one, else its level. */
  | { readonly kind: "logged"; readonly topic: string; readonly text: string; readonly fields?: LogFields | undefined }
  /** About every ten seconds, while passes are made. `perHour` counts the nodes that are on their way too. */
  | { readonly kind: "sample"; readonly nodes: number; readonly pending: number; readonly perHour: number }
  | { readonly kind: "stopped" };

/** What only a reader gives. */
export type ReadingMark =
  /** Nothing was recorded since `sinceMs`. The changes up to the next `synced` happened at some time in between. */
  | { readonly kind: "gap"; readonly sinceMs: number }
  /** The state is whole: this follows the first state, and the changes after each gap. */
  | { readonly kind: "synced" };

/** Times never go back. */
export type HistoryRecord = { readonly atMs: number } & (FactChange | HistoryEvent | ReadingMark);

export type RecordOf<Kind extends HistoryRecord["kind"]> = Extract<HistoryRecord, { kind: Kind }>;
