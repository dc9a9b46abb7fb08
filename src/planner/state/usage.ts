import type { NodeLoad } from "../../model/cluster.ts";
import { SECOND_MS } from "../../model/duration.ts";
import type { Pod } from "../../model/pod.ts";
import { accumulate, type Resources } from "../../model/resources.ts";
import { hasOurDeletionCost, wouldBeOverruled } from "../../model/steering.ts";
import type { PlanContext } from "../context.ts";

const OVERDUE_AFTER_MS = 30 * SECOND_MS;

/** When a terminating pod is given up for stuck. */
const overdueAtMs = ({ deletionMs, traits }: Pod): number =>
  (deletionMs ?? Infinity) + traits.graceSeconds * SECOND_MS + OVERDUE_AFTER_MS;

export const isOverdue = (pod: Pod, nowMs: number): boolean => nowMs > overdueAtMs(pod);

/** A node's requests by the kind of pod. Expendable pods and those stuck terminating are left out. */
export interface Usage {
  readonly workload: Resources;
  readonly workloadCount: number;
  /** How many of those pods are terminating. */
  readonly terminatingCount: number;
  /** When the newest of those pods was created. */
  readonly newestMs: number;
  /** The same among the pods whose wish to be apart a surplus taint would overrule. */
  readonly newestOverruledMs: number;
  readonly hasOurDeletionCosts: boolean;
  readonly daemons: Resources;
  readonly mirrors: Resources;
}

interface KeptUsage extends Usage {
  readonly revision: number;
  readonly cutoff: number;
  readonly fromMs: number;
  readonly untilMs: number;
}

// Most nodes are as they were in the last pass, so their pods need not be read again.
const kept = new WeakMap<NodeLoad, KeptUsage>();

function measure({ pods, requested, revision }: NodeLoad, cutoff: number, nowMs: number): KeptUsage {
  // Most pods are workload, so it is quicker to take the others off the total.
  const [workload, daemons, mirrors] = [{ ...requested }, {}, {}];
  let [workloadCount, terminatingCount, fromMs, untilMs] = [0, 0, -Infinity, Infinity];
  let [newestMs, newestOverruledMs, hasOurDeletionCosts] = [-Infinity, -Infinity, false];
  for (const pod of pods) {
    const { traits, shape } = pod;
    hasOurDeletionCosts ||= hasOurDeletionCost(pod);
    const overdueMs = overdueAtMs(pod);
    if (nowMs > overdueMs) fromMs = Math.max(fromMs, overdueMs);
    else untilMs = Math.min(untilMs, overdueMs);
    const isLeftOut = nowMs > overdueMs || shape.priority < cutoff;
    if (isLeftOut || traits.daemon || traits.mirror) {
      accumulate(workload, shape.requests, -1);
      if (!isLeftOut) accumulate(traits.daemon ? daemons : mirrors, shape.requests);
      continue;
    }
    workloadCount++;
    newestMs = Math.max(newestMs, pod.createdMs);
    if (wouldBeOverruled(pod)) newestOverruledMs = Math.max(newestOverruledMs, pod.createdMs);
    if (pod.deletionMs !== undefined) terminatingCount++;
  }
  return {
    workload,
    workloadCount,
    terminatingCount,
    newestMs,
    newestOverruledMs,
    hasOurDeletionCosts,
    daemons,
    mirrors,
    revision,
    cutoff,
    fromMs,
    untilMs,
  };
}

export function usageOf({ cluster, settings, nowMs }: PlanContext, nodeName: string): Usage {
  const load = cluster.loadOf(nodeName);
  const cutoff = settings.expendablePriority;
  const known = kept.get(load);
  if (known?.revision === load.revision && known.cutoff === cutoff && known.fromMs < nowMs && nowMs <= known.untilMs)
    return known;
  const usage = measure(load, cutoff, nowMs);
  kept.set(load, usage);
  return usage;
}

export const runsShape = ({ cluster }: PlanContext, nodeName: string, shapeIds: readonly string[]): boolean =>
  [...cluster.loadOf(nodeName).pods].some(({ shape }) => shapeIds.includes(shape.id));
