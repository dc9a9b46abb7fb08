import type { Cluster } from "../../model/cluster.ts";
import type { Pod } from "../../model/pod.ts";
import { DELETION_TAINT, UNSCHEDULABLE_TAINT } from "../../model/taints.ts";
import { claimKeyOf } from "../../scheduling/claims.ts";
import { barringTaint } from "../../scheduling/taints.ts";
import type { PlanContext } from "../context.ts";

/** A refused pod may keep its nomination for a node that it can never use. A drain's own taints do not count here. */
function nominationOf(cluster: Cluster, { nominatedNodeName, scheduling, shape }: Pod): string | undefined {
  const node = cluster.get("nodes", nominatedNodeName ?? "");
  if (!node || scheduling !== "unschedulable") return nominatedNodeName;
  const taints = node.taints.filter(({ key }) => key !== DELETION_TAINT && key !== UNSCHEDULABLE_TAINT);
  return barringTaint(shape, { ...node, taints }) ? undefined : nominatedNodeName;
}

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
    const node =
      claims.find((claim) => claim?.selectedNode && !claim.bound)?.selectedNode ?? nominationOf(cluster, pod);
    if (node !== undefined) incoming.set(pod, node);
  }
  return incoming;
}
