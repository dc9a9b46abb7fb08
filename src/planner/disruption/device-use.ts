import type { GroupOptions } from "../../model/group.ts";
import type { Node } from "../../model/node.ts";
import type { Pod } from "../../model/pod.ts";
import { claimsOn, localPools } from "../../scheduling/devices/inventory.ts";
import type { Draft } from "../draft.ts";

export interface PoolUse {
  readonly resource: string;
  readonly utilization: number;
}

/** The allocated share of the busiest pool of a node's own devices, if it has any. */
export function deviceUseOf({ cluster, settings }: Draft, node: Node, options: GroupOptions): PoolUse | undefined {
  const isHeldOnlyBy = (id: string, holds: (pod: Pod) => boolean): boolean => {
    const users = claimsOn(cluster, id).flatMap((claim) => claim.users.map((uid) => cluster.get("pods", uid)));
    return users.length > 0 && users.every((pod) => pod && holds(pod));
  };
  const isOffered = (id: string): boolean =>
    !options.ignoreDaemonSetsUtilization || !isHeldOnlyBy(id, ({ traits }) => traits.daemon);
  const isUsed = (id: string): boolean =>
    claimsOn(cluster, id).length > 0 && !isHeldOnlyBy(id, ({ shape }) => shape.priority < settings.expendablePriority);

  let busiest: PoolUse | undefined;
  for (const { slices } of localPools(cluster, node.key)) {
    const offered = slices.flatMap(({ devices }) => devices).filter(({ id }) => isOffered(id));
    const utilization = offered.filter(({ id }) => isUsed(id)).length / offered.length;
    if (offered[0] && utilization > (busiest?.utilization ?? -1)) {
      busiest = { resource: `${offered[0].driver} devices`, utilization };
    }
  }
  return busiest;
}
