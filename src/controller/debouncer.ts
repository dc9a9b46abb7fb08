import { SECOND_MS } from "../model/duration.ts";
import type { Pod } from "../model/pod.ts";
import type { Clock } from "../ports/clock.ts";
import type { Change } from "../ports/cluster.ts";
import { isStuck, isUnbound } from "./arrivals.ts";
import { Wakeup } from "./wakeup.ts";

/** While pods come closer together than this, a pass would be out of date at once. */
const QUIET_MS = 60;
const LONGEST_GATHER_MS = 600;
const PROMPT_GAP_MS = 20;
const ROUTINE_GAP_MS = SECOND_MS;
/** Routine passes take no more than about a tenth of the time, however large the cluster. */
const ROUTINE_REST = 10;

/** Decides when the next pass runs: at once for a waiting pod, at leisure for the cluster's everyday churn. */
export class Debouncer {
  readonly #clock: Clock;
  readonly #wakeup: Wakeup;
  readonly #stuckSinceMs = new Map<string, number>();
  readonly #startedMs: number;
  #passEndedMs = -Infinity;
  #passTookMs = 0;
  #lastNewPodMs = -Infinity;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#wakeup = new Wakeup(clock);
    this.#startedMs = clock.now();
  }

  notice(change: Change): void {
    if (change.kind !== "pods") return this.routinely();
    const { before, after } = change;
    const nowMs = this.#clock.now();
    const turnedStuck = isStuck(after) && !isStuck(before);
    if (turnedStuck || (isUnbound(after) && !before)) this.#lastNewPodMs = nowMs;
    if (before && !isStuck(after)) this.#stuckSinceMs.delete(before.key);
    if (!after || !turnedStuck) return this.routinely();
    this.#stuckSinceMs.set(after.key, nowMs);
    this.promptly();
  }

  /** When the pod was first seen to be unschedulable. */
  stuckSinceMs({ key }: Pod): number {
    return this.#stuckSinceMs.get(key) ?? this.#startedMs;
  }

  promptly(): void {
    this.#ringAfterRest(Math.max(PROMPT_GAP_MS, this.#passTookMs));
  }

  routinely(): void {
    this.#ringAfterRest(Math.max(ROUTINE_GAP_MS, ROUTINE_REST * this.#passTookMs));
  }

  passEnded(tookMs: number, wakeAtMs: number): void {
    this.#passEndedMs = this.#clock.now();
    this.#passTookMs = tookMs;
    this.#wakeup.ringBy(Math.max(wakeAtMs, this.#passEndedMs + Math.max(PROMPT_GAP_MS, tookMs)));
  }

  async untilNextPass(longestMs: number, signal: AbortSignal): Promise<void> {
    await this.#wakeup.wait(longestMs, signal);
    for (let waitedMs = 0; waitedMs < LONGEST_GATHER_MS; ) {
      const leftMs = Math.min(QUIET_MS, this.#lastNewPodMs + QUIET_MS - this.#clock.now());
      if (leftMs <= 0) break;
      await this.#clock.sleep(leftMs, signal);
      waitedMs += leftMs;
    }
    this.#wakeup.clear();
  }

  #ringAfterRest(restMs: number): void {
    // The clock may have been set back since the last pass.
    this.#wakeup.ringBy(Math.min(this.#passEndedMs, this.#clock.now()) + restMs);
  }
}
