/** Runs the planner forward, past its timers, until it has nothing left to do. */
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import type { Plan } from "../../model/plan.ts";
import type { Settings } from "../../model/settings.ts";
import { dollars } from "../../report/wording/phrases.ts";
import type { Progress, Situation } from "../situation.ts";
import { World } from "./world.ts";

/** A timer that ends later than this after the last change is not waited for. */
const LONGEST_QUIET_MS = 25 * HOUR_MS;
const MOST_PASSES = 5000;
const LONGEST_WORK_MS = 2 * MINUTE_MS;
const NODES_PER_DRAIN = 25;

export interface Forecast {
  /** The last plan, which describes the cluster as it ends. */
  readonly plan: Plan;
  readonly nowMs: number;
  readonly evictions: number;
  /** False when the bound on the work ended it. */
  readonly settled: boolean;
}

/** These decide when the cluster gets there and not where, and a large cluster would take thousands of passes. */
function hurried(settings: Settings, nodeCount: number): Settings {
  const { scaleDown, policy } = settings;
  const maxDrains = Math.max(scaleDown.maxDrains, Math.floor(nodeCount / NODES_PER_DRAIN));
  const maxSoftTaints = scaleDown.maxSoftTaints > 0 ? Infinity : 0;
  return {
    ...settings,
    // Here nodes are ready at once, which leaves no time to nominate pods for them.
    scaleUp: { ...settings.scaleUp, nominate: false },
    scaleDown: { ...scaleDown, maxDrains, maxRemovals: Infinity, maxSoftTaints },
    policy: { ...policy, disruption: { ...policy.disruption, windows: [] } },
  };
}

export function settle(situation: Situation, progress: Progress): Forecast {
  const nodeCount = situation.snapshot.cluster.all("nodes").size;
  const world = new World({ ...situation, settings: hurried(situation.settings, nodeCount) });
  const deadlineMs = performance.now() + LONGEST_WORK_MS;
  let [changedMs, idlePasses, deferredBefore] = [world.nowMs, 0, Infinity];
  for (let passes = 1; ; passes++) {
    const { plan, busy } = world.step();
    progress(() => `Looking ahead: pass ${passes}, at ${dollars(plan.bill.current)} an hour`);
    if (busy) changedMs = world.nowMs;
    idlePasses = busy ? 0 : idlePasses + 1;

    // A pass with too much to do leaves some nodes to the next. Once that stops helping, only time does.
    const deferred = [...plan.nodes.values()].filter(({ reason }) => reason.kind === "deferred").length;
    const unfinished = idlePasses < 2 || deferred < deferredBefore;
    deferredBefore = deferred;
    const settled = !unfinished && plan.wakeAtMs > changedMs + LONGEST_QUIET_MS;
    if (settled || passes >= MOST_PASSES || performance.now() > deadlineMs) {
      return { plan, nowMs: world.nowMs, evictions: world.evictions, settled };
    }
    world.nowMs = Math.max(world.nowMs + SECOND_MS, unfinished ? 0 : plan.wakeAtMs);
  }
}
