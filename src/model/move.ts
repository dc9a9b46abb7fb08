/** Nodes that a move buys from one group. */
export interface MovePurchase {
  readonly group: string;
  readonly count: number;
  /** Set when they are asked for: nodes of the group that were created later than this are the move's. */
  readonly afterMs?: number | undefined;
}

/** One step of consolidation: some nodes go, and their pods run for less on others. */
export interface Move {
  /** In the order in which they are drained. */
  readonly retire: readonly string[];
  readonly buy: readonly MovePurchase[];
  /** Wasteful nodes that stay and take pods. */
  readonly receivers: readonly string[];
  /** It waits for its timers, then for its new nodes, then for the last drain. */
  readonly phase: "proposed" | "buying" | "draining";
  /** When it began or last made headway. */
  readonly sinceMs: number;
  /** Once begun, it is dropped unless it makes headway by then. */
  readonly deadlineMs?: number | undefined;
}

export interface ConsolidationMemory {
  readonly move?: Move | undefined;
  /** The latest search. `offset` is where the next takes up in a cluster too large for one; 0 when all was seen. */
  readonly search?:
    | {
        readonly digest: string;
        readonly atMs: number;
        readonly offset: number;
        readonly expiresMs?: number | undefined;
      }
    | undefined;
  /** Moves that bought nodes and then could not go on. Enough of them make consolidation rest. */
  readonly setbacks?: { readonly weight: number; readonly lastMs: number; readonly why: string } | undefined;
}

/** One move runs at a time, so `Memory.consolidation` has one entry. */
export const CONSOLIDATION_KEY = "cluster";

export const moveOf = (memory: {
  readonly consolidation: ReadonlyMap<string, ConsolidationMemory>;
}): Move | undefined => memory.consolidation.get(CONSOLIDATION_KEY)?.move;
