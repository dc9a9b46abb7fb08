import type { Input } from "./inbox.ts";

/** What the loop offers to the work that it starts. */
export interface TaskRunner {
  /** Aborts when the controller must stop acting. */
  readonly signal: AbortSignal;
  /** Runs work in the background. The promise never rejects: a fault is reported, and stops nothing else. */
  spawn(work: () => Promise<unknown>): Promise<void>;
  /** Tells the controller of a reading or an outcome. */
  send(input: Input): void;
}
