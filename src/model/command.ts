import type { RemovalCause } from "./reasons.ts";

/** How the nodes of a command are drained. */
export interface DrainPolicy {
  /** Nothing waits for pods to stop, as on a node whose kubelet is dead. */
  readonly force?: boolean | undefined;
  /** All drains start together, and no machine is deleted unless all are. */
  readonly atomic?: boolean | undefined;
  /** It counts on all the free room, so no other Ready node is drained while it runs. */
  readonly exclusive?: boolean | undefined;
  /** The drain goes ahead though its pods may find no room. */
  readonly withoutRoom?: boolean | undefined;
  /** The removal is Bellows's own idea: each workload keeps a ready pod, and a running Job holds its node. */
  readonly keepsServing?: boolean | undefined;
  /** No pod holds the node. The drain waits this long for those that would, and then the machine goes all the same. */
  readonly forceAfterMs?: number | undefined;
}

/** What a drain that is under way is waiting for. */
export const DRAIN_WAITS = ["load-balancers", "ready-pod", "held-pod", "volumes"] as const;
export type DrainWait = (typeof DRAIN_WAITS)[number];

/** A node that a command buys. */
export interface Replacement {
  readonly group: string;
  /** When the group's newest node had been created. The command takes the first unclaimed one that is newer. */
  readonly afterMs: number;
  readonly node?: string | undefined;
}

/** The removal of some nodes, from the purchase of their replacements to the deletion of their machines. */
export interface Command {
  /** The name of the method that proposed it. */
  readonly method: string;
  readonly cause: RemovalCause;
  readonly nodes: readonly string[];
  /** Those whose drain has not started, in order. Each of the others has a `Removal`. */
  readonly pending: readonly string[];
  readonly replacements: readonly Replacement[];
  /** Nodes that stay and are meant to take the pods. */
  readonly destinations: readonly string[];
  readonly policy: DrainPolicy;
  readonly phase: "launching" | "tainting" | "draining" | "deleting";
  /** When it left `launching`, or began. */
  readonly sinceMs: number;
  /** It is aborted if nodes are still pending then. A drain under way puts this off. */
  readonly deadlineMs: number;
  /** It only finishes the drains that had started. */
  readonly aborted?: boolean | undefined;
}

/** Whether it has yet to move all the pods that it means to. */
export const isInProgress = ({ phase, aborted }: Command): boolean => phase !== "deleting" && !aborted;

export const awaitsNodeOf = (commands: ReadonlyMap<string, Command>, groupId: string): boolean =>
  [...commands.values()].some(
    ({ phase, replacements }) => phase === "launching" && replacements.some(({ group }) => group === groupId),
  );

/** The result of a search, kept while its timers run. `groups` has an entry for each node to buy. */
export interface ConsolidationProposal {
  readonly nodes: readonly string[];
  readonly groups: readonly string[];
  readonly destinations: readonly string[];
}

export interface ConsolidationState {
  readonly proposal?: ConsolidationProposal | undefined;
  /** The latest search. `offset` is where the next takes up in a cluster too large for one; 0 when all was seen. */
  readonly search?:
    | {
        readonly digest: string;
        readonly atMs: number;
        readonly offset: number;
        readonly expiresMs?: number | undefined;
      }
    | undefined;
  /** The evictions until then, each counted for less the older it was. */
  readonly evicted?: { readonly pods: number; readonly atMs: number } | undefined;
  /** Commands that were aborted for a cause that could recur. Enough of them back consolidation off. */
  readonly setbacks?: { readonly weight: number; readonly lastMs: number; readonly why: string } | undefined;
}

/** `Memory.consolidation` has this one entry. */
export const CONSOLIDATION_KEY = "cluster";
