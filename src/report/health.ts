import type { Clock } from "../ports/clock.ts";
import type { Activity, Observer, Pass } from "../ports/observer.ts";
import { describeStall, StallTracker } from "./stall.ts";
import { span } from "./wording/phrases.ts";

export interface HealthOptions {
  readonly clock: Clock;
  readonly maxInactivityMs: number;
  readonly maxFailingMs: number;
  readonly maxStartupMs: number;
  /** Why the cluster or the lease cannot be used now. */
  readonly problem: () => string | undefined;
}

// Waiting mends an outage, but never a missing right.
const MISSING_RIGHT = /forbidden/i;

/** Decides the answer to /health-check. */
export class Health implements Observer {
  readonly #options: HealthOptions;
  readonly #stalls = new StallTracker();
  #leadingSinceMs: number | undefined;
  #activeMs = 0;
  #succeededMs: number | undefined;

  constructor(options: HealthOptions) {
    this.#options = options;
  }

  /** Starts the timers. Until then this is a standby, which owes no passes. */
  lead(): void {
    this.#leadingSinceMs = this.#options.clock.now();
  }

  passed(pass: Pass): void {
    this.#stalls.passed(pass);
    this.#activeMs = this.#options.clock.now();
    if (!this.#stalls.current) this.#succeededMs = this.#activeMs;
  }

  happened(activity: Activity): void {
    this.#stalls.happened(activity);
    if (activity.kind === "stalled") this.#activeMs = this.#options.clock.now();
  }

  /** Why the check fails; undefined when it passes. */
  complaint(): string | undefined {
    const { clock, maxInactivityMs, maxFailingMs, maxStartupMs } = this.#options;
    const stall = this.#stalls.current;
    const problem = this.#options.problem() ?? (stall?.source === "cluster" ? stall.message : undefined);
    if (problem && MISSING_RIGHT.test(problem)) return `A right that Bellows needs is missing: ${problem}`;
    if (this.#leadingSinceMs === undefined) return undefined;

    const overdue = (what: string, sinceMs: number, limitMs: number, flag: string): string | undefined => {
      const waitedMs = clock.now() - sinceMs;
      const cause = stall ? describeStall(stall) : problem;
      return waitedMs > limitMs
        ? `${what} for ${span(waitedMs)}, longer than ${flag}.${cause ? ` ${cause}` : ""}`
        : undefined;
    };
    if (this.#succeededMs === undefined) {
      const limitMs = Math.max(maxStartupMs, maxInactivityMs, maxFailingMs);
      return overdue("There has been no first pass", this.#leadingSinceMs, limitMs, "--max-startup-time");
    }
    return (
      overdue("The loop has been silent", this.#activeMs, maxInactivityMs, "--max-inactivity") ??
      overdue("No pass has succeeded", this.#succeededMs, maxFailingMs, "--max-failing-time")
    );
  }
}
