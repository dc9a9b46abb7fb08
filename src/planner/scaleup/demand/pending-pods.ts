import type { Pod } from "../../../model/pod.ts";
import type { PodReason } from "../../../model/reasons.ts";
import type { PlanContext } from "../../context.ts";
import { isOverdue } from "../../state/usage.ts";

/** Whether pods are still leaving the node to make room for one that the scheduler nominated. */
function isMakingRoom({ cluster, nowMs }: PlanContext, nodeName: string): boolean {
  const { pods } = cluster.loadOf(nodeName);
  return (
    cluster.get("nodes", nodeName) !== undefined &&
    [...pods].some((pod) => pod.deletionMs !== undefined && !isOverdue(pod, nowMs))
  );
}

/**
 * Why no node is sought for an unbound pod; undefined when one is.
 * Preemption is left to the scheduler: a pod that could evict others has been nominated by now.
 */
export function reasonToIgnore(context: PlanContext, pod: Pod): PodReason | undefined {
  const { scaleUp, expendablePriority } = context.settings;
  const { schedulerName, priority } = pod.shape;

  if (pod.traits.daemon) return { kind: "daemon" };
  if (scaleUp.allowedSchedulers.length > 0 && !scaleUp.allowedSchedulers.includes(schedulerName)) {
    return { kind: "other-scheduler", scheduler: schedulerName };
  }
  if (pod.scheduling === "gated") return { kind: "gated" };
  if (pod.nominatedNodeName !== undefined && isMakingRoom(context, pod.nominatedNodeName)) {
    return { kind: "nominated", node: pod.nominatedNodeName };
  }
  const bypassed = pod.scheduling === "untried" && scaleUp.bypassedSchedulers.includes(schedulerName);
  if (pod.scheduling !== "unschedulable" && !bypassed) return { kind: "untried" };
  if (priority < expendablePriority) return { kind: "expendable", priority, cutoff: expendablePriority };

  const request = pod.traits.provisioningRequest;
  if (request !== undefined && context.settings.batch.provisioningRequests.enabled) {
    return { kind: "provisioning-request", request };
  }
  const delayMs = Math.max(scaleUp.newPodDelayMs, pod.traits.scaleUpDelayMs);
  const untilMs = pod.createdMs + delayMs;
  return delayMs > 0 && context.nowMs < untilMs ? { kind: "too-new", untilMs } : undefined;
}
