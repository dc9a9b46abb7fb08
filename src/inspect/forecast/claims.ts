/** What the scheduler and the ResourceClaim controller do to claims when pods come and go. */
import type { Cluster } from "../../model/cluster.ts";
import { reservedFor } from "../../model/devices.ts";
import type { Pod } from "../../model/pod.ts";
import { ClusterSimulation } from "../../scheduling/cluster-simulation.ts";
import { extendedClaimsOf } from "../../scheduling/devices/extended-resources.ts";

/** Call it before the pods, which are in the order of their scheduling, are bound in the cluster. */
export function allocateClaims(cluster: Cluster, pods: readonly Pod[]): void {
  if (cluster.all("deviceclasses").size === 0) return;
  const simulation = new ClusterSimulation(cluster);
  const granted = pods.flatMap(({ key, nodeName = "" }) => {
    const [pod, host] = [cluster.get("pods", key), simulation.host(nodeName)];
    if (!pod || !host) return [];
    const grants = simulation.grantsFor(pod, host);
    simulation.assumePod(pod, host);
    return grants.map((grant) => ({ ...grant, key }));
  });
  for (const { claim, allocation, key } of granted) {
    cluster.put("resourceclaims", reservedFor(cluster.get("resourceclaims", claim.key) ?? claim, allocation, key));
  }
}

export function releaseClaims(cluster: Cluster, pod: Pod): void {
  for (const { key } of extendedClaimsOf(cluster, pod)) cluster.delete("resourceclaims", key);
  for (const use of pod.devices) {
    const claim = cluster.get("resourceclaims", `${pod.shape.namespace}/${use.claim}`);
    if (!claim?.users.includes(pod.key)) continue;
    const users = claim.users.filter((uid) => uid !== pod.key);
    const allocation = users.length > 0 || claim.heldByOther ? claim.allocation : undefined;
    cluster.put("resourceclaims", { ...claim, users, allocation });
  }
}
