import type { Cluster } from "../../model/cluster.ts";
import { idsOf, type ResourceClaim } from "../../model/devices.ts";
import type { Node } from "../../model/node.ts";
import { getOrCreate } from "../memo.ts";
import { allocate } from "./allocator.ts";
import { classServing, extendedClaimsFor, extendedClaimsOf } from "./extended-resources.ts";
import { allocationsOf, claimsOn } from "./inventory.ts";
import type { NodeDevices } from "./node-devices.ts";

/**
 * A bound pod holds devices for its extended resources even if its claim is not seen, as in a dump without claims or
 * while their watch lags. This gives such pods of a node the claims that they must have, by device.
 */
export function presumedClaims(
  cluster: Cluster,
  node: Node,
  devicesOf: () => NodeDevices,
): Map<string, ResourceClaim[]> {
  const presumed = new Map<string, ResourceClaim[]>();
  const { requested, pods } = cluster.loadOf(node.key);
  if (!Object.keys(requested).some((resource) => classServing(cluster, resource, node))) return presumed;
  const allocationsOn = (id: string) => allocationsOf([...claimsOn(cluster, id), ...(presumed.get(id) ?? [])]);
  const classes = cluster.all("deviceclasses");
  let shelf: NodeDevices | undefined;
  for (const pod of pods) {
    if (extendedClaimsOf(cluster, pod).length > 0) continue;
    for (const [, claim] of extendedClaimsFor(cluster, pod, node)) {
      const found = allocate([claim.spec], { shelf: (shelf ??= devicesOf()), classes, allocationsOn });
      const [allocation] = Array.isArray(found) ? found : [];
      const held = { ...claim, allocation, users: [pod.key] };
      for (const id of allocation ? idsOf(allocation) : []) getOrCreate(presumed, id, () => []).push(held);
    }
  }
  return presumed;
}
