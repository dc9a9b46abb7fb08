import { byKey } from "../../model/cluster.ts";
import { type Pod, podPath } from "../../model/pod.ts";
import type { DrainBlock, NodeReason } from "../../model/reasons.ts";
import { controllerOf, recreatedPod } from "../simulation/recreated-pod.ts";
import { estimatePerHour } from "../state/price.ts";
import { type DrainContext, drainVerdict } from "./drain-rules.ts";
import { workloadOf } from "./repeated-evictions.ts";
import { canSurge, hasReadyPeer, needsReadyPeer } from "./replicas.ts";

export type HeldByPod = Extract<NodeReason, { kind: "held-by-pod" }>;

const heldBy = (pod: Pod, block: DrainBlock): HeldByPod => ({ kind: "held-by-pod", pod: podPath(pod), block });

/** What emptying a node takes. */
export interface DrainPlan {
  readonly kind: "drainable";
  readonly evicted: readonly Pod[];
  /** The pods that need room, as their controllers would make them anew. */
  readonly moved: readonly Pod[];
  /** Those of the evicted whose budgets must allow a disruption before the drain starts. */
  readonly budgeted: readonly Pod[];
}

/** Whether the drain starts the pod's replacement before it evicts the pod. */
export const surges = ({ cluster, settings, policy }: DrainContext, pod: Pod): boolean =>
  settings.drain.surgeLoneReplicas && policy?.keepsServing === true && canSurge(cluster, pod);

function budgetedOf(context: DrainContext, evicted: readonly Pod[]): readonly Pod[] {
  if (context.policy?.forceAfterMs !== undefined) return [];
  if (!context.policy?.keepsServing) return evicted;
  const gainsDisruption = (pod: Pod): boolean => {
    const [budget, another] = context.budgets.selecting(pod);
    return budget !== undefined && !another && budget.currentHealthy >= budget.desiredHealthy;
  };
  return evicted.filter((pod) => !(surges(context, pod) && gainsDisruption(pod)));
}

/** What keeps a drain of these pods from starting, though it would not end one that is under way. */
function startBlock(context: DrainContext, evicted: readonly Pod[], budgeted: readonly Pod[]): HeldByPod | undefined {
  const { cluster, budgets, backedOff, policy } = context;
  if (policy?.forceAfterMs !== undefined) return undefined;
  for (const pod of backedOff?.size ? evicted : []) {
    const workload = workloadOf(pod);
    const untilMs = backedOff?.get(workload);
    if (untilMs !== undefined) return heldBy(pod, { why: "evicted-repeatedly", workload, untilMs });
  }
  const obstacle = budgets.obstacleTo(budgeted);
  if (obstacle) return heldBy(obstacle.pod, obstacle.block);
  // Without a selector, finding a pod's peers reads every pod. The drain checks those pods when it evicts them.
  const isLastReady = (pod: Pod): boolean =>
    controllerOf(cluster, pod)?.selector !== undefined && needsReadyPeer(cluster, pod) && !hasReadyPeer(cluster, pod);
  const last = policy?.keepsServing ? evicted.find(isLastReady) : undefined;
  return last && heldBy(last, { why: "last-ready", workload: workloadOf(last) });
}

/** Applies the drain rules to a node's pods in turn, and unless the drain has `begun`, budgets and back-offs too. */
export function planDrain(context: DrainContext, pods: Iterable<Pod>, begun = false): DrainPlan | HeldByPod {
  const { cluster } = context;
  const [evicted, moved]: [Pod[], Pod[]] = [[], []];
  for (const pod of pods) {
    const verdict = drainVerdict(context, pod);
    if (typeof verdict === "object") return heldBy(pod, verdict);
    if (verdict === "move" || verdict === "drop") evicted.push(pod);
    // A StatefulSet makes the replacement only once the old pod is gone. On a dead node, that takes the node's removal.
    const followsLater =
      verdict === "leaving" &&
      pod.traits.owner?.kind === "StatefulSet" &&
      cluster.get("nodes", pod.nodeName ?? "")?.ready;
    if (verdict === "move" || followsLater) moved.push(pod);
  }
  const budgeted = budgetedOf(context, evicted);
  const block = begun ? undefined : startBlock(context, evicted, budgeted);
  return block ?? { kind: "drainable", evicted, budgeted, moved: moved.map((pod) => recreatedPod(cluster, pod)) };
}

const objectionOf = ({ pod, block }: HeldByPod): string =>
  "budget" in block
    ? `PodDisruptionBudget ${block.budget} no longer allows the eviction of pod ${pod}`
    : `pod ${pod} may no longer be evicted`;

/** Checks pods that were read after the taint landed against those that the drain was planned for. */
export function objectionToDrain(
  context: DrainContext,
  planned: readonly Pod[],
  present: readonly Pod[],
): string | undefined {
  if (context.policy?.forceAfterMs !== undefined) return undefined;
  // A drain that finds a workload down to one ready pod waits for another.
  const drain = planDrain(context, present.toSorted(byKey), true);
  if (drain.kind === "held-by-pod") return objectionOf(drain);
  const obstacle = context.budgets.obstacleTo(drain.budgeted);
  if (obstacle) return objectionOf(heldBy(obstacle.pod, obstacle.block));
  const known = new Set(planned.map(({ key }) => key));
  const late = drain.evicted.find(({ key }) => !known.has(key));
  return late && `pod ${podPath(late)} arrived after the drain was planned`;
}

/** Large pods are evicted first, while there is most room for them. */
export const largestFirst = (pods: readonly Pod[]): Pod[] =>
  pods
    .map((pod) => ({ pod, size: estimatePerHour(pod.shape.requests) }))
    .sort((a, b) => b.size - a.size || byKey(a.pod, b.pod))
    .map(({ pod }) => pod);
