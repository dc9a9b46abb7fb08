import type { Cluster } from "../../model/cluster.ts";
import { type Pod, podPath } from "../../model/pod.ts";
import type { NodeReason } from "../../model/reasons.ts";
import type { Settings } from "../../model/settings.ts";
import { Budgets } from "./budgets.ts";
import { type DrainContext, drainVerdict } from "./drain-rules.ts";

export type HeldByPod = Extract<NodeReason, { kind: "held-by-pod" }>;

/** What emptying a node takes. */
export interface DrainPlan {
  readonly kind: "drainable";
  readonly evicted: readonly Pod[];
  /** The pods whose replacements need room. */
  readonly moved: readonly Pod[];
}

/** Applies the drain rules to a node's pods, and with `countBudgets` what is left of the budgets. */
export function planDrain(context: DrainContext, pods: Iterable<Pod>, countBudgets = true): DrainPlan | HeldByPod {
  const [evicted, moved]: [Pod[], Pod[]] = [[], []];
  for (const pod of pods) {
    const verdict = drainVerdict(context, pod);
    if (verdict.kind === "block") return { kind: "held-by-pod", pod: podPath(pod), block: verdict.block };
    if (verdict.kind === "move" || verdict.kind === "drop") evicted.push(pod);
    // A StatefulSet makes the replacement only once the old pod is gone.
    if (verdict.kind === "move" || (verdict.kind === "leaving" && pod.traits.owner?.kind === "StatefulSet"))
      moved.push(pod);
  }
  const obstacle = countBudgets ? context.budgets.obstacleTo(evicted) : undefined;
  return obstacle
    ? { kind: "held-by-pod", pod: podPath(obstacle.pod), block: obstacle.block }
    : { kind: "drainable", evicted, moved };
}

/** Checks pods that were read after the taint landed against those that the drain was planned for. */
export function objectionToDrain(
  cluster: Cluster,
  settings: Settings,
  nowMs: number,
  planned: readonly Pod[],
  present: readonly Pod[],
): string | undefined {
  const drain = planDrain({ cluster, settings, nowMs, budgets: new Budgets(cluster) }, present);
  if (drain.kind === "held-by-pod") return `pod ${drain.pod} now holds it (${drain.block.why})`;
  const known = new Set(planned.map(({ key }) => key));
  const late = drain.evicted.find(({ key }) => !known.has(key));
  return late && `pod ${podPath(late)} arrived after the drain was planned`;
}
