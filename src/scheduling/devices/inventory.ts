/** The cluster's devices by node, and its claims by device. Each index lasts until a fact of its kind changes. */
import type { Cluster } from "../../model/cluster.ts";
import { type Allocation, counterSetsOf, idsOf, type ResourceClaim, type ResourceSlice } from "../../model/devices.ts";
import type { Kind } from "../../model/facts.ts";
import type { NodeSelectorTerm } from "../../model/labels.ts";
import type { Node } from "../../model/node.ts";
import { getOrCreate } from "../memo.ts";
import { matchesTerm } from "../node-affinity.ts";
import type { CounterPool } from "./ledger.ts";

/** A pool in its latest generation. */
export interface DevicePool extends CounterPool {
  readonly id: string;
  /** Those that the node in question reaches. */
  readonly slices: readonly ResourceSlice[];
  readonly complete: boolean;
}

export function indexOf<Index>(kind: Kind, build: (cluster: Cluster) => Index): (cluster: Cluster) => Index {
  const known = new WeakMap<Cluster, { readonly revision: number; readonly index: Index }>();
  return (cluster) => {
    const revision = cluster.revisionOf(kind);
    if (known.get(cluster)?.revision !== revision) known.delete(cluster);
    return getOrCreate(known, cluster, () => ({ revision, index: build(cluster) })).index;
  };
}

function slicesBy<Key>(slices: Iterable<ResourceSlice>, keyOf: (slice: ResourceSlice) => Key) {
  const index = new Map<Key, ResourceSlice[]>();
  for (const slice of slices) getOrCreate(index, keyOf(slice), () => []).push(slice);
  return index;
}

const sliceIndex = <Key>(keyOf: (slice: ResourceSlice) => Key) =>
  indexOf("resourceslices", (cluster) => slicesBy(cluster.all("resourceslices").values(), keyOf));

/** Slices that are part of no node stand under undefined. */
const slicesByNode = sliceIndex(({ nodeName }) => nodeName);
const slicesByPool = sliceIndex(({ pool }) => pool);

const claimsByDevice = indexOf("resourceclaims", (cluster) => {
  const index = new Map<string, ResourceClaim[]>();
  for (const claim of cluster.all("resourceclaims").values()) {
    for (const id of claim.allocation ? idsOf(claim.allocation) : []) getOrCreate(index, id, () => []).push(claim);
  }
  return index;
});

export const claimsOn = (cluster: Cluster, deviceId: string): readonly ResourceClaim[] =>
  claimsByDevice(cluster).get(deviceId) ?? [];

export const allocationsOf = (claims: readonly ResourceClaim[]): Allocation[] =>
  claims.flatMap(({ allocation }) => allocation ?? []);

export const reaches = (node: Node, selector: readonly NodeSelectorTerm[] | undefined): boolean =>
  selector?.some((term) => matchesTerm(term, node.labels, node.key)) ?? true;

function latestOf(slices: readonly ResourceSlice[]): ResourceSlice[] {
  const latest = Math.max(...slices.map(({ generation }) => generation));
  return slices.filter(({ generation }) => generation === latest).sort((a, b) => (a.key < b.key ? -1 : 1));
}

const isComplete = (slices: readonly ResourceSlice[]): boolean => slices.length === slices[0]?.sliceCount;

/** A pool may have its counters, and devices that consume them, in slices beyond the node's reach. */
function poolsOf(cluster: Cluster, inReach: readonly ResourceSlice[]): DevicePool[] {
  const byPool = slicesBy(inReach, ({ pool }) => pool);
  return [...byPool.keys()].sort().flatMap((id) => {
    const slices = latestOf(byPool.get(id) ?? []);
    const all = isComplete(slices) ? slices : latestOf(slicesByPool(cluster).get(id) ?? []);
    if (all[0]?.generation !== slices[0]?.generation) return [];
    const devices = all.flatMap((slice) => slice.devices);
    return { id, slices, complete: isComplete(all), counterSets: counterSetsOf(all), devices };
  });
}

const NO_POOLS: readonly DevicePool[] = [];

/** The pools that are part of a node. */
export function localPools(cluster: Cluster, nodeName: string): readonly DevicePool[] {
  const slices = slicesByNode(cluster).get(nodeName);
  return slices ? poolsOf(cluster, slices) : NO_POOLS;
}

/** The node's own pools, and those that it reaches over a network. */
export function poolsInReach(cluster: Cluster, node: Node): readonly DevicePool[] {
  const isInReach = ({ nodeSelector, devices }: ResourceSlice): boolean =>
    reaches(node, nodeSelector) && (devices.length === 0 || devices.some((each) => reaches(node, each.nodeSelector)));
  const byNode = slicesByNode(cluster);
  return poolsOf(cluster, [...(byNode.get(node.key) ?? []), ...(byNode.get(undefined) ?? []).filter(isInReach)]);
}
