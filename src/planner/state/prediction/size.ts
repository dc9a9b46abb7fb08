/** What the next node will offer to pods. */
import type { Cluster } from "../../../model/cluster.ts";
import type { NodeTemplate } from "../../../model/group.ts";
import type { Node } from "../../../model/node.ts";
import type { Pod } from "../../../model/pod.ts";
import {
  amountOf,
  CPU,
  isAccelerator,
  isExtended,
  MEMORY,
  type Resources,
  sumResources,
} from "../../../model/resources.ts";
import { ownerResourceOf } from "../../../model/workloads.ts";
import type { NodeGroupState } from "../cluster-state.ts";
import type { Samples } from "./samples.ts";

/** The firmware and the kernel keep less than this share of a machine, so a larger gap means another machine. */
const SAME_MACHINE_SHARE = 0.1;
/** Overhead is read from the pods of the newest few nodes. */
export const OVERHEAD_SAMPLES = 3;

type Size = Pick<NodeTemplate, "capacity" | "allocatable" | "staticRequests" | "daemonRequests" | "attachLimits">;

export const isLargerMachine = (a: Resources, b: Resources, name: string): boolean =>
  amountOf(a, name) * (1 - SAME_MACHINE_SHARE) > amountOf(b, name);

/** The least of each resource among those that have any. */
function leastOf(amounts: readonly Resources[]): Resources {
  const least: Record<string, number> = {};
  for (const each of new Set(amounts)) {
    for (const [name, amount] of Object.entries(each)) {
      if (amount > 0) least[name] = Math.min(least[name] ?? amount, amount);
    }
  }
  return least;
}

/**
 * A declared device that nodes lack is taken for passing trouble with its plugin, unless they offer the GPU under
 * another name. An undeclared one counts when at least half of the nodes have it.
 */
function offered(amounts: readonly Resources[], declared: Resources = {}): Resources {
  const least = leastOf(amounts);
  const isCommon = ([name]: [string, number]): boolean =>
    !isExtended(name) || name in declared || 2 * amounts.filter((each) => each[name]).length >= amounts.length;
  const isRenamed = (name: string): boolean => isAccelerator(name) && Object.keys(least).some(isAccelerator);
  return Object.fromEntries([
    ...Object.entries(declared).filter(([name]) => name in least || !isRenamed(name)),
    ...Object.entries(least).filter(isCommon),
  ]);
}

/** Whether the pod is a daemon that no DaemonSet which Bellows can read accounts for. */
export const isForeignDaemon = (cluster: Cluster, { traits, deletionMs }: Pod): boolean =>
  traits.daemon &&
  deletionMs === undefined &&
  (ownerResourceOf(traits.owner) !== "daemonsets" || cluster.unread.has("daemonsets"));

/** What such pods ask for on each node. A new node that has none yet does not count. */
function overheadOf(cluster: Cluster, nodes: readonly Node[], counts: (pod: Pod) => boolean): Resources {
  const requestsOn = ({ key }: Node): Resources =>
    sumResources([...cluster.loadOf(key).pods].filter(counts).map(({ shape }) => shape.requests));
  return leastOf(nodes.slice(0, OVERHEAD_SAMPLES).map(requestsOn));
}

export function learnSize(cluster: Cluster, { declared, reading }: NodeGroupState, { all }: Samples): Size {
  const isSmallerThan = (node: Node): boolean =>
    [CPU, MEMORY].some((name) => declared && isLargerMachine(node.capacity, declared.capacity, name));
  // Where the cloud chooses the instance type, the declared one may come whatever has come so far.
  const isMixed = (reading.instanceTypes?.length ?? 0) > 1;
  const machines = isMixed && declared && all.every(isSmallerThan) ? [...all, declared] : all;
  const daemonRequests = overheadOf(cluster, all, (pod) => isForeignDaemon(cluster, pod));
  const offeredOf = (field: "capacity" | "allocatable"): Resources =>
    offered(
      machines.map((machine) => machine[field]),
      declared?.[field],
    );
  return {
    capacity: offeredOf("capacity"),
    allocatable: offeredOf("allocatable"),
    staticRequests: overheadOf(cluster, all, ({ traits }) => traits.mirror),
    daemonRequests: Object.keys(daemonRequests).length > 0 ? daemonRequests : undefined,
    attachLimits: {
      ...declared?.attachLimits,
      ...leastOf(all.map(({ key }) => cluster.get("csinodes", key)?.attachLimits ?? {})),
    },
  };
}
