import type { StoredState } from "../model/stored-state.ts";

/** What the loop offers to the work that it starts. */
export interface TaskRunner {
  /** Aborts when the controller must stop acting. */
  readonly signal: AbortSignal;
  /** Runs work in the background. The promise never rejects: a fault is reported, and stops nothing else. */
  spawn(work: () => Promise<unknown>): Promise<void>;
  /** Folds an outcome into the memory, and asks for a pass. */
  remember(change: (stored: StoredState) => StoredState): void;
}
