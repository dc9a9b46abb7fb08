import type { PodReason } from "../../model/reasons.ts";
import { explainConsumer } from "./batch.ts";
import { explainMisses, UNHEALTHY_CLUSTER } from "./group.ts";
import { type Explanation, span } from "./phrases.ts";
import { explainPodGroup } from "./pod-group.ts";

/** What becomes of a pod that has no node. "It" is the pod. */
export function explainPod(reason: PodReason, nowMs: number): Explanation {
  switch (reason.kind) {
    case "buying":
      return { cause: `a node is being bought for it from ${reason.group}` };
    case "node-coming":
      return { cause: `a node of ${reason.group} is on its way` };
    case "group-coming":
      return { cause: `a group of machine type ${reason.machineType} is being created for it` };
    case "fits-existing":
      return { cause: `it fits on ${reason.node} and waits for the scheduler` };
    case "scheduler-disagrees":
      return {
        cause: `it fits on ${reason.node} by the default rules, yet ${reason.scheduler ? `its scheduler, ${reason.scheduler},` : "the scheduler"} has refused it for ${span(nowMs - reason.sinceMs)}`,
        cure: "read the pod's FailedScheduling events, and look for a scheduler extender or plugin",
      };
    case "nominated":
      return { cause: `it is nominated for ${reason.node}, where room is being made` };
    case "no-group":
      return explainMisses(reason.misses, nowMs);
    case "expendable":
      return {
        cause: `its priority of ${reason.priority} is below the cutoff of ${reason.cutoff}, so no node is bought for it`,
        cure: "raise its priority, or lower --expendable-pods-priority-cutoff",
      };
    case "too-new":
      return {
        cause: `it is too new, and counts in ${span(reason.untilMs - nowMs)}`,
        cure: "lower --new-pod-scale-up-delay or the pod's pod-scale-up-delay annotation",
      };
    case "gated":
      return { cause: "a scheduling gate holds it", cure: "remove its schedulingGates" };
    case "untried":
      return { cause: "the scheduler has not tried it yet" };
    case "daemon":
      return {
        cause: "it belongs to one node, so a new node would not help",
        cure: "make room on its node, or give it a priority that preempts",
      };
    case "pod-group":
      return explainPodGroup(reason.name, reason.obstacle, nowMs);
    case "other-scheduler":
      return {
        cause: `its scheduler, ${reason.scheduler}, is not one that nodes are bought for`,
        cure: `add ${reason.scheduler} to --allowed-scheduler-names`,
      };
    case "provisioning-request":
      return explainConsumer(reason.request, reason.state, nowMs);
    case "cluster-unhealthy":
      return UNHEALTHY_CLUSTER;
    case "deferred":
      return { cause: "the next pass takes it up" };
  }
}
