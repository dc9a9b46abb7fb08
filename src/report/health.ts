import type { Clock } from "../ports/clock.ts";
import { WATCH_SILENT } from "../ports/cluster.ts";
import type { Activity, Observer, Pass } from "../ports/observer.ts";
import { describeStall, StallTracker } from "./stall.ts";
import { span } from "./wording/phrases.ts";

export interface HealthOptions {
  readonly clock: Clock;
  readonly maxInactivityMs: number;
  readonly maxFailingMs: number;
  readonly maxStartupMs: number;
  /** Why the cluster cannot be used now. */
  readonly problem: () => string | undefined;
  /** A refusal that has lasted. It fails the check at once, since waiting mends an outage but never a missing right. */
  readonly missingRight?: (() => string | undefined) | undefined;
}

/** Decides the answer to /health-check. */
export class Health implements Observer {
  readonly #options: HealthOptions;
  readonly #stalls = new StallTracker();
  /** By the id of their trouble, the oldest first. */
  readonly #silentWatches = new Map<string, { readonly sinceMs: number; readonly message: string }>();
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
    if (activity.kind === "trouble-ended") this.#silentWatches.delete(activity.id);
    if (activity.kind === "trouble" && activity.reason === WATCH_SILENT && !this.#silentWatches.has(activity.id)) {
      this.#silentWatches.set(activity.id, { sinceMs: this.#options.clock.now(), message: activity.message });
    }
  }

  /** Why the check fails; undefined when it passes. */
  complaint(): string | undefined {
    const { clock, maxInactivityMs, maxFailingMs, maxStartupMs } = this.#options;
    const stall = this.#stalls.current;
    const refusal = this.#options.missingRight?.();
    if (refusal) return `A right that Bellows needs is missing: ${refusal}`;
    if (this.#leadingSinceMs === undefined) return undefined;

    const problem = stall ? describeStall(stall) : this.#options.problem();
    const overdue = (
      what: string,
      sinceMs: number,
      limitMs: number,
      flag: string,
      cause = problem,
    ): string | undefined => {
      const waitedMs = clock.now() - sinceMs;
      return waitedMs > limitMs
        ? `${what} for ${span(waitedMs)}, longer than ${flag}.${cause ? ` ${cause}` : ""}`
        : undefined;
    };
    if (this.#succeededMs === undefined) {
      const limitMs = Math.max(maxStartupMs, maxInactivityMs, maxFailingMs);
      return overdue("There has been no first pass", this.#leadingSinceMs, limitMs, "--max-startup-time");
    }
    const [silent] = this.#silentWatches.values();
    return (
      overdue("The loop has been silent", this.#activeMs, maxInactivityMs, "--max-inactivity") ??
      overdue("No pass has succeeded", this.#succeededMs, maxFailingMs, "--max-failing-time") ??
      (silent &&
        overdue("A watch has missed changes", silent.sinceMs, maxFailingMs, "--max-failing-time", silent.message))
    );
  }
}
