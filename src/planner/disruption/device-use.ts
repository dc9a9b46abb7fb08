import type { Allocation, ResourceClaim } from "../../model/devices.ts";
import type { GroupOptions } from "../../model/group.ts";
import type { Node } from "../../model/node.ts";
import type { Pod } from "../../model/pod.ts";
import { allocationsOf, claimsOn, localPools } from "../../scheduling/devices/inventory.ts";
import { Ledger } from "../../scheduling/devices/ledger.ts";
import { NodeDevices } from "../../scheduling/devices/node-devices.ts";
import { presumedClaims } from "../../scheduling/devices/presumed-claims.ts";
import { Selectors } from "../../scheduling/devices/selectors.ts";
import type { PlanContext } from "../context.ts";

interface PoolUse {
  readonly resource: string;
  readonly utilization: number;
}

/**
 * The allocated share of the busiest pool of a node's own devices, if it has any. Partitions overlap, so each set of
 * counters stands for its partitions, as one device.
 */
export function deviceUseOf(
  { cluster, settings }: PlanContext,
  node: Node,
  options: GroupOptions,
): PoolUse | undefined {
  const pools = localPools(cluster, node.key);
  if (pools.length === 0) return undefined;
  const presumed = presumedClaims(cluster, node, () => new NodeDevices(cluster, new Selectors(), node));
  const holdersOf = (id: string): ResourceClaim[] => [...claimsOn(cluster, id), ...(presumed.get(id) ?? [])];
  const isOnlyFor = ({ users }: ResourceClaim, holds: (pod: Pod) => boolean): boolean =>
    users.length > 0 && users.map((uid) => cluster.get("pods", uid)).every((pod) => pod && holds(pod));
  const isIgnored = (claim: ResourceClaim): boolean =>
    options.ignoreDaemonSetsUtilization && isOnlyFor(claim, ({ traits }) => traits.daemon);
  // The claim for an extended resource stays allocated until the garbage collector comes to it.
  const isAbandoned = ({ users, heldByOther }: ResourceClaim): boolean =>
    !heldByOther && users.length > 0 && !users.some((uid) => cluster.get("pods", uid));
  const counts = (claim: ResourceClaim): boolean =>
    !isIgnored(claim) &&
    !isAbandoned(claim) &&
    !isOnlyFor(claim, ({ shape }) => shape.priority < settings.expendablePriority);
  const used = new Ledger((id): Allocation[] => allocationsOf(holdersOf(id).filter(counts)));
  const ignored = new Ledger((id): Allocation[] => allocationsOf(holdersOf(id).filter(isIgnored)));

  let busiest: PoolUse | undefined;
  for (const pool of pools) {
    const devices = pool.slices.flatMap((slice) => slice.devices);
    const plain = devices.filter(({ consumesCounters }) => !consumesCounters);
    const sets = [...new Set(devices.flatMap(({ consumesCounters = {} }) => Object.keys(consumesCounters)))];
    const totalIn = (ledger: Ledger): number =>
      plain.reduce((total, device) => total + ledger.deviceUtilization(device), 0) +
      sets.reduce((total, set) => total + ledger.counterUtilization(pool, set), 0);
    const offered = plain.length + sets.length - totalIn(ignored);
    const utilization = Math.min(1, totalIn(used) / offered);
    if (offered > 0 && utilization > (busiest?.utilization ?? -1)) {
      busiest = { resource: `${devices[0]?.driver} devices`, utilization };
    }
  }
  return busiest;
}
