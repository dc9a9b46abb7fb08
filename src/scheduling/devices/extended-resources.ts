/** Extended resources, such as nvidia.com/gpu, that the devices of a DeviceClass serve in place of a device plugin. */
import type { Cluster } from "../../model/cluster.ts";
import { gateIsOn, gateIsTurnedOff } from "../../model/control-plane.ts";
import type { ClaimSpec, DeviceClass, ResourceClaim } from "../../model/devices.ts";
import type { Node } from "../../model/node.ts";
import type { Pod } from "../../model/pod.ts";
import { amountOf, isExtended } from "../../model/resources.ts";
import { getOrCreate } from "../memo.ts";
import { indexOf } from "./inventory.ts";

/** Every class answers to its own name after this. */
const IMPLICIT_PREFIX = "deviceclass.resource.kubernetes.io/";
const NO_CLAIMS: readonly ResourceClaim[] = [];

/** Of the classes that give one name, the newest serves it, and of those the first in the alphabet. */
const classesByResource = indexOf("deviceclasses", (cluster) => {
  const winnerLast = [...cluster.all("deviceclasses").values()].sort(
    (a, b) => (a.createdMs ?? 0) - (b.createdMs ?? 0) || (a.key < b.key ? 1 : -1),
  );
  return new Map(winnerLast.flatMap((each) => (each.extendedResourceName ? [[each.extendedResourceName, each]] : [])));
});

const claimsByOwner = indexOf("resourceclaims", (cluster) => {
  const index = new Map<string | undefined, ResourceClaim[]>();
  for (const claim of cluster.all("resourceclaims").values()) {
    if (claim.forExtendedResources && claim.allocation) getOrCreate(index, claim.ownerUid, () => []).push(claim);
  }
  return index;
});

/** What the scheduler has allocated for the pod's extended resources. */
export const extendedClaimsOf = (cluster: Cluster, pod: Pod): readonly ResourceClaim[] =>
  claimsByOwner(cluster).get(pod.key) ?? NO_CLAIMS;

/** The class that serves a resource. A node that has the resource among its allocatable needs none. */
export function classServing(cluster: Cluster, resource: string, node?: Node): DeviceClass | undefined {
  if (!isExtended(resource) || (node && amountOf(node.allocatable, resource) > 0)) return undefined;
  if (gateIsTurnedOff(cluster.controlPlane, "DRAExtendedResource")) return undefined;
  const named = classesByResource(cluster);
  if (!resource.startsWith(IMPLICIT_PREFIX)) return named.get(resource);
  // The API server keeps a class's extendedResourceName only while the gate is on.
  const isOn = named.size > 0 || gateIsOn(cluster.controlPlane, "DRAExtendedResource");
  return isOn ? cluster.get("deviceclasses", resource.slice(IMPLICIT_PREFIX.length)) : undefined;
}

/** Whether a class serves a resource that a pod asks for, or has a name that one may ask for. */
export function usesExtendedResources(cluster: Cluster): boolean {
  if (cluster.all("deviceclasses").size === 0) return false;
  if (classesByResource(cluster).size > 0) return true;
  const bound = [...cluster.all("nodes").keys()].map((name) => cluster.loadOf(name).requested);
  const waiting = [...cluster.unboundPods].map(({ shape }) => shape.requests);
  return [...bound, ...waiting].some((requests) => Object.keys(requests).some((name) => classServing(cluster, name)));
}

const specs = new WeakMap<DeviceClass, Map<number, ClaimSpec>>();

export function specForCount(deviceClass: DeviceClass, count: number): ClaimSpec {
  const request = { name: "r", className: deviceClass.key, selectors: [], count, adminAccess: false, tolerations: [] };
  const byCount = getOrCreate(specs, deviceClass, () => new Map());
  return getOrCreate(byCount, count, () => ({ requests: [[request]], constraints: [] }));
}

/** The claims that the scheduler would make for the pod on this node, by resource. */
export function extendedClaimsFor(cluster: Cluster, pod: Pod, node: Node): [resource: string, ResourceClaim][] {
  const claims: [string, ResourceClaim][] = [];
  const { namespace, requests } = pod.shape;
  for (const resource in requests) {
    const deviceClass = classServing(cluster, resource, node);
    if (!deviceClass) continue;
    const [key, spec] = [
      `${namespace}/${pod.key}-${resource}`,
      specForCount(deviceClass, amountOf(requests, resource)),
    ];
    claims.push([resource, { key, spec, deleting: false, ownerUid: pod.key, users: [], forExtendedResources: true }]);
  }
  return claims;
}
