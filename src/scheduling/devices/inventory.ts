/** The cluster's devices by node, and its claims by device. Each index lasts until a fact of its kind changes. */
import type { Cluster } from "../../model/cluster.ts";
import type { ResourceClaim, ResourceSlice } from "../../model/devices.ts";
import type { Kind } from "../../model/facts.ts";
import type { NodeSelectorTerm } from "../../model/labels.ts";
import type { Node } from "../../model/node.ts";
import { obtain } from "../memo.ts";
import { matchesTerm } from "../node-affinity.ts";

/** The slices of a pool's latest generation. */
export interface DevicePool {
  readonly id: string;
  readonly slices: readonly ResourceSlice[];
  readonly complete: boolean;
}

function indexOf<Index>(kind: Kind, build: (cluster: Cluster) => Index): (cluster: Cluster) => Index {
  const known = new WeakMap<Cluster, { readonly revision: number; readonly index: Index }>();
  return (cluster) => {
    const revision = cluster.revisionOf(kind);
    if (known.get(cluster)?.revision !== revision) known.delete(cluster);
    return obtain(known, cluster, () => ({ revision, index: build(cluster) })).index;
  };
}

/** Slices that are part of no node stand under undefined. */
const slicesByNode = indexOf("resourceslices", (cluster) => {
  const index = new Map<string | undefined, ResourceSlice[]>();
  for (const slice of cluster.all("resourceslices").values()) obtain(index, slice.nodeName, () => []).push(slice);
  return index;
});

const claimsByDevice = indexOf("resourceclaims", (cluster) => {
  const index = new Map<string, ResourceClaim[]>();
  for (const claim of cluster.all("resourceclaims").values()) {
    for (const id of claim.allocation?.devices ?? []) obtain(index, id, () => []).push(claim);
  }
  return index;
});

export const claimsOn = (cluster: Cluster, deviceId: string): readonly ResourceClaim[] =>
  claimsByDevice(cluster).get(deviceId) ?? [];

export const reaches = (node: Node, selector: readonly NodeSelectorTerm[] | undefined): boolean =>
  selector?.some((term) => matchesTerm(term, node.labels, node.key)) ?? true;

function poolsOf(all: readonly ResourceSlice[]): DevicePool[] {
  const byPool = new Map<string, ResourceSlice[]>();
  for (const slice of all) obtain(byPool, slice.pool, () => []).push(slice);
  return [...byPool.keys()].sort().map((id) => {
    const generations = byPool.get(id) ?? [];
    const latest = Math.max(...generations.map(({ generation }) => generation));
    const slices = generations.filter(({ generation }) => generation === latest);
    return { id, slices, complete: slices.length === slices[0]?.sliceCount };
  });
}

const NO_POOLS: readonly DevicePool[] = [];

/** The pools that are part of a node. */
export function localPools(cluster: Cluster, nodeName: string): readonly DevicePool[] {
  const slices = slicesByNode(cluster).get(nodeName);
  return slices ? poolsOf(slices) : NO_POOLS;
}

/** The pools that a node reaches over a network. */
export const remotePools = (cluster: Cluster, node: Node): readonly DevicePool[] =>
  poolsOf((slicesByNode(cluster).get(undefined) ?? []).filter(({ nodeSelector }) => reaches(node, nodeSelector)));
