import { SECOND_MS } from "../model/duration.ts";
import type { Clock } from "../ports/clock.ts";
import type { Activity, Observer, Pass } from "../ports/observer.ts";
import { type Fault, faultsIn } from "./findings.ts";
import { describeStall, StallTracker } from "./stall.ts";

/** Shorter than this, a failure is taken for a blip. With the default scan interval it is told within a minute. */
const PATIENCE_MS = 30 * SECOND_MS;

export const STALL_REASON = "ScalingStalled";

/** All that is wrong now: what the latest plan found, and what has kept failing in the controller. */
export class StandingFaults implements Observer {
  readonly #clock: Clock;
  readonly #stalls = new StallTracker();
  readonly #troubles = new Map<string, { readonly fault: Fault; readonly sinceMs: number }>();
  #planned: readonly Fault[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  passed(pass: Pass): void {
    this.#planned = faultsIn(pass.plan);
    this.#stalls.passed(pass);
    this.#followStall();
  }

  happened(activity: Activity): void {
    if (activity.kind === "trouble") this.#note(activity.id, activity.reason, activity.message);
    if (activity.kind === "trouble-ended") this.#troubles.delete(activity.id);
    this.#stalls.happened(activity);
    this.#followStall();
  }

  current(): Fault[] {
    const nowMs = this.#clock.now();
    const lasting = [...this.#troubles.values()].filter(({ sinceMs }) => nowMs - sinceMs >= PATIENCE_MS);
    return [...this.#planned, ...lasting.map(({ fault }) => fault)];
  }

  #followStall(): void {
    const stall = this.#stalls.current;
    if (stall) this.#note(STALL_REASON, STALL_REASON, describeStall(stall));
    else this.#troubles.delete(STALL_REASON);
  }

  #note(id: string, reason: string, message: string): void {
    const sinceMs = this.#troubles.get(id)?.sinceMs ?? this.#clock.now();
    this.#troubles.set(id, { fault: { key: `${reason} ${id}`, reason, message }, sinceMs });
  }
}
