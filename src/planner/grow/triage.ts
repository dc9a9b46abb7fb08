import type { Pod } from "../../model/pod.ts";
import type { PodReason } from "../../model/reasons.ts";
import type { Draft } from "../draft.ts";
import { isOverdue } from "../survey/usage.ts";

/** Whether pods are still leaving the node to make room for one that the scheduler nominated. */
function isMakingRoom({ cluster, nowMs }: Draft, nodeName: string): boolean {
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
export function reasonToIgnore(draft: Draft, pod: Pod): PodReason | undefined {
  const { grow, expendablePriority } = draft.settings;
  const { schedulerName, priority } = pod.shape;

  if (pod.traits.daemon) return { kind: "daemon" };
  if (grow.allowedSchedulers.length > 0 && !grow.allowedSchedulers.includes(schedulerName)) {
    return { kind: "other-scheduler", scheduler: schedulerName };
  }
  if (pod.scheduling === "gated") return { kind: "gated" };
  if (pod.nominatedNodeName !== undefined && isMakingRoom(draft, pod.nominatedNodeName)) {
    return { kind: "nominated", node: pod.nominatedNodeName };
  }
  const bypassed = pod.scheduling === "untried" && grow.bypassedSchedulers.includes(schedulerName);
  if (pod.scheduling !== "unschedulable" && !bypassed) return { kind: "untried" };
  if (priority < expendablePriority) return { kind: "expendable", priority, cutoff: expendablePriority };

  const request = pod.traits.provisioningRequest;
  if (request !== undefined && draft.settings.batch.provisioningRequests.enabled) {
    return { kind: "provisioning-request", request };
  }
  const delayMs = Math.max(grow.newPodDelayMs, pod.traits.scaleUpDelayMs);
  const untilMs = pod.createdMs + delayMs;
  return delayMs > 0 && draft.isBefore(untilMs) ? { kind: "too-new", untilMs } : undefined;
}
