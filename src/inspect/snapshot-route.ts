import type { Clock } from "../ports/clock.ts";
import type { Observer, Pass } from "../ports/observer.ts";
import type { Reply, Routes } from "../report/http.ts";
import type { PlannerFlags } from "../report/status/setup.ts";
import { snapshotLines } from "./snapshot-file.ts";

/** Serves what the next pass would start from. */
export class SnapshotRoute implements Observer {
  readonly routes: Routes = new Map([["/snapshotz", () => this.#reply()]]);
  readonly #flags: PlannerFlags;
  readonly #clock: Clock;
  readonly #release: string;
  #pass: Pass | undefined;

  constructor(flags: PlannerFlags, clock: Clock, release: string) {
    this.#flags = flags;
    this.#clock = clock;
    this.#release = release;
  }

  passed(pass: Pass): void {
    this.#pass = pass;
  }

  happened(): void {}

  /** Made in one go, so that the cluster stands still meanwhile. */
  #reply(): Reply {
    if (!this.#pass) return { status: 503, body: "There has been no pass yet, or this replica is a standby.\n" };
    const { settings, plan } = this.#pass;
    const snapshot = { ...this.#pass.snapshot, expanderAnswers: undefined };
    const origin = { groups: "provider", running: true, notes: [] } as const;
    const situation = {
      snapshot,
      settings,
      stored: plan.stored,
      nowMs: this.#clock.now(),
      flags: this.#flags,
      origin,
    };
    return { contentType: "application/x-ndjson", body: [...snapshotLines(situation, this.#release)].join("") };
  }
}
