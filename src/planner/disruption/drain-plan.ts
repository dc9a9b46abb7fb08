import type { Cluster } from "../../model/cluster.ts";
import { byKey } from "../../model/cluster.ts";
import { type Pod, podPath } from "../../model/pod.ts";
import type { DrainBlock, NodeReason } from "../../model/reasons.ts";
import type { Settings } from "../../model/settings.ts";
import { recreatedPod } from "../simulation/recreated-pod.ts";
import { estimatePerHour } from "../state/price.ts";
import { Budgets } from "./budgets.ts";
import { type DrainContext, drainVerdict } from "./drain-rules.ts";
import { workloadOf } from "./repeated-evictions.ts";

export type HeldByPod = Extract<NodeReason, { kind: "held-by-pod" }>;

const heldBy = (pod: Pod, block: DrainBlock): HeldByPod => ({ kind: "held-by-pod", pod: podPath(pod), block });

/** What emptying a node takes. */
export interface DrainPlan {
  readonly kind: "drainable";
  readonly evicted: readonly Pod[];
  /** The pods that need room, as their controllers would make them anew. */
  readonly moved: readonly Pod[];
}

/** What keeps a drain of these pods from starting, though it would not end one that is under way. */
function startBlock({ budgets, backedOff }: DrainContext, evicted: readonly Pod[]): HeldByPod | undefined {
  for (const pod of backedOff?.size ? evicted : []) {
    const workload = workloadOf(pod);
    const untilMs = backedOff?.get(workload);
    if (untilMs !== undefined) return heldBy(pod, { why: "evicted-repeatedly", workload, untilMs });
  }
  const obstacle = budgets.obstacleTo(evicted);
  return obstacle && heldBy(obstacle.pod, obstacle.block);
}

/** Applies the drain rules to a node's pods, and unless the drain has `begun`, budgets and back-offs too. */
export function planDrain(context: DrainContext, pods: Iterable<Pod>, begun = false): DrainPlan | HeldByPod {
  const { cluster } = context;
  const [evicted, moved]: [Pod[], Pod[]] = [[], []];
  for (const pod of [...pods].sort(byKey)) {
    const verdict = drainVerdict(context, pod);
    if (verdict.kind === "block") return heldBy(pod, verdict.block);
    if (verdict.kind === "move" || verdict.kind === "drop") evicted.push(pod);
    // A StatefulSet makes the replacement only once the old pod is gone. On a dead node, that takes the node's removal.
    const followsLater =
      verdict.kind === "leaving" &&
      pod.traits.owner?.kind === "StatefulSet" &&
      cluster.get("nodes", pod.nodeName ?? "")?.ready;
    if (verdict.kind === "move" || followsLater) moved.push(recreatedPod(cluster, pod));
  }
  return (begun ? undefined : startBlock(context, evicted)) ?? { kind: "drainable", evicted, moved };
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

/** Large pods are evicted first, while there is most room for them. */
export const largestFirst = (pods: readonly Pod[]): Pod[] =>
  pods.toSorted(
    (a, b) => estimatePerHour(b.shape.requests) - estimatePerHour(a.shape.requests) || (a.key < b.key ? -1 : 1),
  );
