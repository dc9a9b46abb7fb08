import type { Condition, Conditioned, ConditionedKind } from "../model/batch.ts";
import type { Cluster } from "../model/cluster.ts";
import type { Facts, Kind } from "../model/facts.ts";
import type { Labels } from "../model/labels.ts";
import type { Node, NodeEdit } from "../model/node.ts";
import type { Pod } from "../model/pod.ts";

/** `before` is absent for a new fact, and `after` for a deleted one. */
export type Change = {
  [K in Kind]: { readonly kind: K; readonly before: Facts[K] | undefined; readonly after: Facts[K] | undefined };
}[Kind];

export type WriteOutcome =
  | { readonly kind: "done" }
  | { readonly kind: "gone" }
  /** The write may still have landed. */
  | { readonly kind: "failed"; readonly message: string };

export interface StatusDocument {
  readonly annotations: Labels;
  readonly data: Labels;
}

export interface ClusterEvent {
  readonly about: {
    readonly apiVersion: string;
    readonly kind: string;
    readonly name: string;
    readonly namespace?: string | undefined;
    readonly uid?: string | undefined;
  };
  readonly type: "Normal" | "Warning";
  readonly reason: string;
  readonly message: string;
}

/** The cluster as watches show it. */
export interface ClusterView {
  readonly state: Cluster;

  /** Resolves once every kind is listed or known to be unreadable, and keeps `state` current until aborted. */
  start(signal: AbortSignal): Promise<void>;

  /** Calls `listener` after each change to `state`. An update that changes no fact is no change. */
  onChange(listener: (change: Change) => void): void;

  /** Why `state` cannot be trusted now, such as a forbidden list or a lost watch of pods or nodes. */
  problem(): string | undefined;
}

export interface ClusterPort extends ClusterView {
  /**
   * Reads the node afresh and applies what `edit` returns, again after a conflict. Each write awaits `beforeWrite`.
   * When it is done, `state` shows the edit, or the watch has had a few seconds to bring it.
   */
  editNode(
    name: string,
    edit: (node: Node) => NodeEdit | undefined,
    signal: AbortSignal,
    beforeWrite?: () => Promise<void>,
  ): Promise<WriteOutcome>;

  /** The node's pods, from the API server and not from `state`. Throws when they cannot be read. */
  readPodsOn(nodeName: string, signal: AbortSignal): Promise<readonly Pod[]>;

  /** Evicts this very pod, never a namesake. A budget's refusal is a failure. */
  evict(pod: Pod, graceSeconds: number, signal: AbortSignal): Promise<WriteOutcome>;

  /** Takes this very pod from its ReplicaSet, which then starts another beside it, or gives it back. */
  setSurged(pod: Pod, surged: boolean, signal: AbortSignal): Promise<WriteOutcome>;

  /** Sets the nominated node of this very pod, unless it has been bound or nominated anew since it was read. */
  nominate(pod: Pod, nodeName: string, signal: AbortSignal): Promise<WriteOutcome>;

  /** False also when the API server does not say. */
  mayPatchPods(signal: AbortSignal): Promise<boolean>;

  /** Sets the deletion cost of this very pod, or without one removes it. A cost that is not Bellows's stays. */
  setDeletionCost(pod: Pod, cost: number | undefined, signal: AbortSignal): Promise<WriteOutcome>;

  /** Sets these conditions in the status of this very object, and leaves its others. */
  setConditions(
    kind: ConditionedKind,
    object: Conditioned,
    conditions: readonly Condition[],
    signal: AbortSignal,
  ): Promise<WriteOutcome>;

  /** The status ConfigMap, if there is one. Throws when it cannot be read. */
  readStatus(signal: AbortSignal): Promise<StatusDocument | undefined>;

  /** Creates the status ConfigMap, or merges these keys into it. Calls take effect in their order. */
  writeStatus(document: StatusDocument, signal: AbortSignal): Promise<WriteOutcome>;

  /** Sends an event in the background. Events yield to all other calls, and may be dropped. */
  recordEvent(event: ClusterEvent): void;
}

/** The reason of the trouble that stands while a watch misses changes. */
export const WATCH_SILENT = "WatchSilent";

/** A cluster whose watches can be tested and replaced. */
export interface WatchedCluster extends ClusterPort {
  /**
   * False when the API server is ahead of `state` and the watch delivers nothing for a few seconds. True for a kind
   * that is not being watched. Throws when the server cannot be asked.
   */
  probeWatch(kind: Kind, signal: AbortSignal): Promise<boolean>;

  /** Drops the watch, lists the kind and watches it anew. Resolves when `state` shows the list, or throws. */
  relist(kind: Kind, signal: AbortSignal): Promise<void>;
}
