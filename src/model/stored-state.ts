import type { Creation, GangPurchase, RequestProgress } from "./batch.ts";
import type { Command, ConsolidationState, DrainWait } from "./command.ts";
import { MINUTE_MS } from "./duration.ts";
import type { LaunchFailure } from "./group.ts";
import type { DueNode } from "./lifecycle.ts";
import type { Misfit } from "./misfit.ts";
import type { LearnedTemplate } from "./prediction.ts";
import type { NodeReason, RemovalCause } from "./reasons.ts";

/** The latest write to a group. Until a reading agrees with it, the group's size is in doubt. */
export interface PendingWrite {
  readonly kind: "grow" | "trim" | "remove";
  /** The target that it should leave. */
  readonly to: number;
  readonly instances: readonly string[];
  readonly state: "sent" | "unknown" | "accepted" | "seen";
  /** When it was sent, or answered once it is. */
  readonly atMs: number;
  /** It is of an earlier leader, which may have died before sending it. */
  readonly inherited?: boolean | undefined;
}

export interface Backoff {
  readonly failure: LaunchFailure;
  readonly failedMs: number;
  readonly spanMs: number;
  readonly untilMs: number;
}

/** What upcoming nodes were bought for: `nodes` of them each take these counts of pods, by shape id. */
export interface UpcomingAssignment {
  readonly nodes: number;
  /** The name of its one node, when pods are nominated for it. */
  readonly name?: string | undefined;
  readonly pods: readonly (readonly [shape: string, count: number])[];
}

/** Purchases for pending pods, in a row, on whose nodes no pod of these shapes has run. */
export interface UnusedPurchases {
  readonly purchases: number;
  readonly shapes: readonly string[];
  readonly firstMs: number;
  readonly lastMs: number;
  /** When a node of the last purchase became ready. */
  readonly landedMs?: number | undefined;
}

export interface StoredGroupState {
  readonly write?: PendingWrite | undefined;
  /** Writes in a row that were throttled or found stale, and when the next may go. */
  readonly writeRetries?: { readonly count: number; readonly untilMs: number } | undefined;
  /** How often something else has taken back an increase. */
  readonly revertedScaleUps?: { readonly count: number; readonly lastMs: number } | undefined;
  readonly backoff?: Backoff | undefined;
  /** Machines that the cloud has agreed to remove, though a reading may still list them as running. */
  readonly removed?: readonly { readonly id: string; readonly atMs: number }[] | undefined;
  /** How much of the target had no node at the last reading. It counts against the limits while there is none. */
  readonly targetWithoutNodes?: number | undefined;
  /** How much of the target has no node, and since when that has not changed. */
  readonly missing?: { readonly count: number; readonly sinceMs: number } | undefined;

  /** The latest scale-up that has neither delivered a node nor failed. */
  readonly requestedMs?: number | undefined;
  /** The latest scale-up that delivered a node. */
  readonly grewMs?: number | undefined;
  /** The nodes that the cloud has lately announced that it takes back. */
  readonly reclaimed?: readonly { readonly node: string; readonly atMs: number }[] | undefined;
  readonly shrankMs?: number | undefined;
  readonly shrinkFailedMs?: number | undefined;
  /** The cloud would not take back a machine that never became a node. That holds up no other removal. */
  readonly cleanupRefused?: { readonly message: string; readonly untilMs: number } | undefined;
  readonly removalRefused?: { readonly message: string; readonly untilMs: number } | undefined;

  /** Digests of the definition and of its resources. Nodes older than `changedMs` were made from another. */
  readonly definition?:
    | { readonly digest: string; readonly size?: string | undefined; readonly changedMs: number }
    | undefined;
  readonly learned?: LearnedTemplate | undefined;
  /** The taints that an operator had Bellows forget, until the nodes have been sampled anew. */
  readonly forgottenTaints?: readonly string[] | undefined;
  /** Nodes that were bought to test what was learned, while that kept pods waiting. */
  readonly trials?: { readonly count: number; readonly lastMs: number } | undefined;
  readonly unused?: UnusedPurchases | undefined;
  readonly mispredictions?:
    | readonly { readonly shape: string; readonly misfit: Misfit; readonly atMs: number }[]
    | undefined;

  /** The nodes that joined since `sinceMs` were bought for a ProvisioningRequest that did not get the rest. */
  readonly abandonedScaleUp?: { readonly sinceMs: number; readonly untilMs: number } | undefined;
  /** For a group that Bellows created: since when it has been empty, and until when its deletion is awaited. */
  readonly idleSinceMs?: number | undefined;
  readonly closedUntilMs?: number | undefined;

  readonly upcomingAssignments?: readonly UpcomingAssignment[] | undefined;
  /** So many of its upcoming nodes are to stay behind their gate until the scheduler has filled the others. */
  readonly opensLast?: number | undefined;
  /** The shapes that nodes were bought for and that still wait, and the times of the first and last such purchase. */
  readonly purchase?:
    | { readonly shapes: readonly string[]; readonly firstMs: number; readonly lastMs: number }
    | undefined;
}

/** The drain of one node of a command, and then the deletion of its machine. */
export interface Removal {
  readonly group: string;
  readonly cause: RemovalCause;
  readonly startedMs: number;
  /** It had no pod to move. */
  readonly empty: boolean;
  readonly phase: "tainting" | "evicting" | "drained";
  readonly waitsFor?: DrainWait | undefined;
}

/** The latest eviction of a workload's pod from one node. */
export interface Eviction {
  readonly node: string;
  readonly atMs: number;
  /** How many evictions in a row before it achieved nothing. */
  readonly repeats: number;
  /** The end of the back-off that it caused; `atMs` when it caused none. */
  readonly untilMs: number;
}

export interface FailedDrain {
  readonly message: string;
  readonly untilMs: number;
  /** How many of the node's drains failed in a row. Absent means one. */
  readonly count?: number | undefined;
  /** Its pods or their budgets changed, which is no fault unless it recurs. */
  readonly calledOff?: boolean | undefined;
}

/** A node that bears a taint of Bellows's. `leftMs` is when its group stopped listing it. */
export interface TaintedNode {
  readonly group: string;
  readonly leftMs?: number | undefined;
}

/** How a young node is getting on. A `late` one ran out of start-up time before it was as predicted. */
export interface NodeStartup {
  readonly state: "starting" | "started" | "late";
  readonly sinceMs: number;
  /** The unexpected taints that a late node came with and still had then. */
  readonly keptTaints?: readonly string[] | undefined;
}

/** Pods that fit an existing node by Bellows's rules and stay pending. */
export interface SchedulerMismatch {
  /** The UID of the oldest. */
  readonly oldestPodUid: string;
  readonly sinceMs: number;
  /** The node that it seemed to fit. */
  readonly node?: string | undefined;
  /** Since when no such pod waits. */
  readonly goneMs?: number | undefined;
  /** The latest of `count` nodes that were bought to see whether the scheduler takes a new one. */
  readonly trial?: { readonly atMs: number; readonly count: number; readonly failed: boolean } | undefined;
}

/** The latest time that the removal of a node was refused. The reason serves only to explain. */
export interface Refusal {
  readonly reason: NodeReason;
  readonly atMs: number;
}

/** What the pods on some nodes requested when last sampled, and the sizes of its recent changes, at the estimated prices. */
export interface DemandRecord {
  readonly perHour: number;
  readonly changes: readonly { readonly atMs: number; readonly perHour: number }[];
}

/** What one pass hands to the next. Every field is a map of values that survive JSON. */
export interface StoredState {
  readonly groups: ReadonlyMap<string, StoredGroupState>;
  /** By `group/instance`. */
  readonly unregisteredSinceMs: ReadonlyMap<string, number>;
  /** By shape id. */
  readonly schedulerMismatches: ReadonlyMap<string, SchedulerMismatch>;
  readonly consolidation: ReadonlyMap<string, ConsolidationState>;
  /** By the ProvisioningRequest's UID. */
  readonly requests: ReadonlyMap<string, RequestProgress>;
  /** By the pod group's name. */
  readonly gangPurchases: ReadonlyMap<string, GangPurchase>;
  /** By controller: until when proactive scale-up passes it over, and how often in a row it got no room. */
  readonly proactiveBackoffs: ReadonlyMap<string, { readonly untilMs: number; readonly failures: number }>;
  /** By pool. */
  readonly demand: ReadonlyMap<string, DemandRecord>;
  /** By machine type. */
  readonly creations: ReadonlyMap<string, Creation>;
  /** By id, oldest first. */
  readonly commands: ReadonlyMap<string, Command>;
  /** By workload. */
  readonly evictions: ReadonlyMap<string, readonly Eviction[]>;
  /** By node and condition, with a space between. */
  readonly faultySinceMs: ReadonlyMap<string, number>;
  /** This and the rest are by node. */
  readonly startups: ReadonlyMap<string, NodeStartup>;
  readonly unneededSinceMs: ReadonlyMap<string, number>;
  /** The nodes that consolidation means to remove, by its next command or a later one. */
  readonly consolidatableSinceMs: ReadonlyMap<string, number>;
  readonly dueNodes: ReadonlyMap<string, DueNode>;
  readonly removals: ReadonlyMap<string, Removal>;
  readonly drainFailures: ReadonlyMap<string, FailedDrain>;
  /** When a command claimed it. It outlasts the command for as long as another awaits a node. */
  readonly claimedReplacements: ReadonlyMap<string, number>;
  readonly taintedNodes: ReadonlyMap<string, TaintedNode>;
  /** A pass with little effort left turns first to the nodes that were refused longest ago. */
  readonly refusals: ReadonlyMap<string, Refusal>;
}

export const EMPTY_STORED_STATE: StoredState = {
  groups: new Map(),
  unregisteredSinceMs: new Map(),
  schedulerMismatches: new Map(),
  consolidation: new Map(),
  requests: new Map(),
  gangPurchases: new Map(),
  proactiveBackoffs: new Map(),
  demand: new Map(),
  creations: new Map(),
  startups: new Map(),
  unneededSinceMs: new Map(),
  consolidatableSinceMs: new Map(),
  faultySinceMs: new Map(),
  dueNodes: new Map(),
  removals: new Map(),
  drainFailures: new Map(),
  claimedReplacements: new Map(),
  taintedNodes: new Map(),
  evictions: new Map(),
  commands: new Map(),
  refusals: new Map(),
};

const LONGEST_UNWATCHED_MS = 5 * MINUTE_MS;

/** Whether any timer runs that ends in a removal or a purchase. */
export function hasTimers({
  unneededSinceMs,
  consolidatableSinceMs,
  unregisteredSinceMs,
  schedulerMismatches,
  faultySinceMs,
  groups,
}: StoredState): boolean {
  const counting =
    unneededSinceMs.size +
      consolidatableSinceMs.size +
      unregisteredSinceMs.size +
      schedulerMismatches.size +
      faultySinceMs.size >
    0;
  return counting || [...groups.values()].some(({ missing }) => missing);
}

/** Only time that was watched counts: after an outage or a jump of the clock, those timers start again. */
export function afterGap(stored: StoredState, gapMs: number): StoredState {
  if (Math.abs(gapMs) <= LONGEST_UNWATCHED_MS) return stored;
  return {
    ...stored,
    groups: new Map([...stored.groups].map(([id, group]) => [id, { ...group, missing: undefined }])),
    unneededSinceMs: new Map(),
    consolidatableSinceMs: new Map([...stored.consolidatableSinceMs].map(([node, sinceMs]) => [node, sinceMs + gapMs])),
    unregisteredSinceMs: new Map(),
    faultySinceMs: new Map(),
    schedulerMismatches: new Map([...stored.schedulerMismatches].filter(([, { trial }]) => trial)),
  };
}
