import { isDeepStrictEqual } from "node:util";
import { MINUTE_MS } from "../model/duration.ts";
import type { Snapshot } from "../model/plan.ts";
import type { Settings } from "../model/settings.ts";
import type { StoredState } from "../model/stored-state.ts";
import { awaitsReading } from "../planner/state/writes.ts";
import type { Pass } from "../ports/observer.ts";

/** A large cluster is searched in parts, so even an idle one is planned for this often. */
const LONGEST_REUSE_MS = MINUTE_MS;

/** The memory, less the times at which removals were refused again, which every pass renews. */
const fingerprintOf = (stored: StoredState): object => ({
  ...stored,
  refusals: new Set(stored.refusals.keys()),
});

/** Keeps a pass that did nothing for as long as another would say the same, so that an idle cluster costs nothing. */
export class IdlePass {
  #pass: Pass | undefined;

  /** `before` is the memory that the pass began with. One that changed it may be followed by one that acts. */
  keep(pass: Pass, before: StoredState): void {
    const { plan, withheld = [] } = pass;
    const isAtRest =
      plan.actions.length + withheld.length === 0 && plan.notices.every(({ kind }) => kind === "warning");
    const isFinal =
      isAtRest && !awaitsReading(plan.stored) && isDeepStrictEqual(fingerprintOf(before), fingerprintOf(plan.stored));
    this.#pass = isFinal ? pass : undefined;
  }

  /** Call it when the cluster changes. */
  forget(): void {
    this.#pass = undefined;
  }

  reuse(snapshot: Snapshot, stored: StoredState, settings: Settings, nowMs: number): Pass | undefined {
    const pass = this.#pass;
    if (!pass || stored !== pass.plan.stored || settings !== pass.settings) return undefined;
    const isInTime = nowMs >= pass.nowMs && nowMs < Math.min(pass.plan.wakeAtMs, pass.nowMs + LONGEST_REUSE_MS);
    if (!isInTime) return undefined;
    const { groups, machineTypes } = pass.snapshot;
    const isSameCloud =
      snapshot.expanderAnswers === undefined &&
      snapshot.machineTypes === machineTypes &&
      isDeepStrictEqual(snapshot.groups, groups);
    return isSameCloud ? { ...pass, nowMs, planningMs: 0 } : undefined;
  }
}
