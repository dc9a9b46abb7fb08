import type { Cluster } from "../../model/cluster.ts";
import type { ResourceClaim } from "../../model/devices.ts";
import type { Node } from "../../model/node.ts";
import type { DeviceUse, Pod } from "../../model/pod.ts";
import { accumulate, type Resources } from "../../model/resources.ts";
import { textOf } from "../memo.ts";
import { Tally } from "../tally.ts";
import { amountsOf, unitsOf } from "./capacity.ts";
import { extendedClaimsFor, extendedClaimsOf } from "./extended-resources.ts";

/** One of a pod's claims. A claim made from a template goes by the template's name, as its like do. */
export type DeviceNeed = { readonly name: string } & (
  | { readonly kind: "claim"; readonly claim: ResourceClaim }
  /** The pod's alone and yet to be allocated, so only what it asks for matters. */
  | { readonly kind: "fresh"; readonly claim: ResourceClaim }
  | { readonly kind: "blocked"; readonly detail: string; readonly unread?: true }
);

const KINDS = ["resourceclaims", "resourceslices", "deviceclasses"] as const;

const cannotList = (name: string, kind: string): DeviceNeed => ({
  kind: "blocked",
  name,
  detail: `cannot be evaluated, since Bellows cannot list ${kind}`,
  unread: true,
});

function needOf(cluster: Cluster, pod: Pod, use: DeviceUse): DeviceNeed {
  const name = use.template ?? use.claim ?? "";
  const blocked = (detail: string): DeviceNeed => ({ kind: "blocked", name, detail });
  const unread = KINDS.find((kind) => cluster.unread.has(kind));
  if (unread) return cannotList(name, unread);
  if (use.claim === undefined) return blocked("has yet to be made from its template");
  const claim = cluster.get("resourceclaims", `${pod.shape.namespace}/${use.claim}`);
  if (!claim) return blocked("does not exist");

  // A bound pod stands for its replacement, whose claim will be like the one that the template gave this pod.
  const isReplaced = pod.nodeName !== undefined || claim.ownerUid !== pod.key;
  if (use.template !== undefined && isReplaced) return { kind: "fresh", name, claim };
  if (claim.deleting) return blocked("is being deleted");
  return { kind: use.template === undefined || claim.allocation ? "claim" : "fresh", name, claim };
}

export function deviceNeeds(cluster: Cluster, pod: Pod): DeviceNeed[] {
  const distinct = new Map(pod.devices.map((use) => [use.claim, use]));
  return [...distinct.values()].map((use) => needOf(cluster, pod, use));
}

/** The kind without which nothing can be said of what is free on a node of the cluster. */
function unreadFor(cluster: Cluster, node: Node): string | undefined {
  if (cluster.unread.has("resourceslices")) return "resourceslices";
  const mayHideUse = (): boolean => [...cluster.loadOf(node.key).pods].some(({ devices }) => devices.length > 0);
  return cluster.unread.has("resourceclaims") && mayHideUse() ? "resourceclaims" : undefined;
}

/** The claims for those of the pod's extended resources that devices would serve on this node. */
export function extendedNeeds(cluster: Cluster, pod: Pod, node: Node, planned: boolean): DeviceNeed[] {
  const claims = extendedClaimsFor(cluster, pod, node);
  if (claims.length === 0) return [];
  const name = `for ${claims.map(([resource]) => resource).join(" and ")}`;
  const unread = planned ? undefined : unreadFor(cluster, node);
  if (unread) return [cannotList(name, unread)];
  // A pod that waits for its binding has its devices already.
  const made = pod.nodeName === undefined ? extendedClaimsOf(cluster, pod) : [];
  if (made.length > 0) return made.map((claim) => ({ kind: "claim", name, claim }));
  return claims.map(([resource, claim]) => ({ kind: "fresh", name: `for ${resource}`, claim }));
}

/**
 * `class NAME` names the devices of a class as if they were a resource, and `class NAME CAPACITY` one of their
 * capacities. No real resource has a space.
 */
export const CLASS_PREFIX = "class ";

/** The fewest devices of each class, and the least of their capacity, that the pod takes for itself, wherever it goes. */
export function devicesRequested(cluster: Cluster, pod: Pod): Resources {
  const total: Record<string, number> = {};
  for (const need of deviceNeeds(cluster, pod)) {
    for (const alternatives of need.kind === "fresh" ? need.claim.spec.requests : []) {
      const name = alternatives[0]?.className;
      if (!name || alternatives.some(({ className, adminAccess }) => adminAccess || className !== name)) continue;
      const fewest = Math.min(...alternatives.map(({ count }) => (count === "all" ? 1 : count)));
      accumulate(total, { [CLASS_PREFIX + name]: fewest });
      for (const [capacity, nanos] of amountsOf(alternatives.length === 1 ? alternatives[0]?.capacity : undefined)) {
        accumulate(total, { [`${CLASS_PREFIX}${name} ${capacity}`]: unitsOf(nanos) }, fewest);
      }
    }
  }
  return total;
}

/** Describes a pod's claims by what they ask for. One that is allocated, or that others use too, is like no other. */
export function deviceReader(cluster: Cluster, pods: readonly Pod[]): (pod: Pod) => string {
  let users: Tally | undefined;
  const countUsers = (): Tally => {
    const tally = new Tally();
    for (const { shape, devices } of new Set([...pods, ...cluster.unboundPods])) {
      for (const { claim } of devices) tally.add(`${shape.namespace}/${claim}`, 1);
    }
    return tally;
  };
  const describe = (need: DeviceNeed): string => {
    if (need.kind === "blocked") return `${need.name} ${need.detail}`;
    const { key, spec, allocation } = need.claim;
    const isUnique = need.kind === "claim" && (allocation || (users ??= countUsers()).of(key) > 1);
    return isUnique ? key : textOf(spec);
  };
  return (pod) => {
    if (pod.nodeName === undefined && extendedClaimsOf(cluster, pod).length > 0) return pod.key;
    return pod.devices.length === 0 ? "" : deviceNeeds(cluster, pod).map(describe).join();
  };
}
