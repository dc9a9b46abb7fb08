import type { Pod } from "../../model/pod.ts";
import { claimKeyOf } from "../../scheduling/claims.ts";
import type { PlanContext } from "../context.ts";

/**
 * The unbound pods for which the scheduler has chosen a node, with that node's name. It waits for a volume to be
 * provisioned or for preempted pods to stop, and a taint that lands meanwhile does not stop the binding.
 */
export function incomingPods({ cluster, settings }: PlanContext): Map<Pod, string> {
  const incoming = new Map<Pod, string>();
  for (const pod of cluster.unboundPods) {
    if (pod.deletionMs !== undefined || pod.traits.daemon || pod.shape.priority < settings.expendablePriority) continue;
    const claims = pod.volumes.map((use) => cluster.get("persistentvolumeclaims", claimKeyOf(pod, use)));
    // A bound claim keeps the name of the node that it was once provisioned for.
    const node = claims.find((claim) => claim?.selectedNode && !claim.bound)?.selectedNode ?? pod.nominatedNodeName;
    if (node !== undefined) incoming.set(pod, node);
  }
  return incoming;
}
