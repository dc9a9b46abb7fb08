import type { NodeCounts } from "../../model/plan.ts";
import type { HealthSettings } from "../../model/settings.ts";
import type { NodeGroupState, NodeWithGroup } from "./cluster-state.ts";

export function countNodes(members: Iterable<NodeWithGroup>, groups: readonly NodeGroupState[]): NodeCounts {
  const counts = {
    ready: 0,
    unready: 0,
    starting: 0,
    suspended: 0,
    deleting: 0,
    resourceUnready: 0,
    unregistered: 0,
    longUnregistered: 0,
  };
  for (const { state, lacksResource } of members) {
    counts[state]++;
    if (state === "unready" && lacksResource) counts.resourceUnready++;
  }
  for (const { unregistered, longUnregistered } of groups) {
    counts.unregistered += unregistered.length - longUnregistered;
    counts.longUnregistered += longUnregistered;
  }
  return counts;
}

/** When many nodes are unready at once the cause is rarely the nodes, and adding or removing some would not help. */
export function isHealthy(
  { ready, unready, starting, suspended, deleting }: NodeCounts,
  settings: HealthSettings,
): boolean {
  const all = ready + unready + starting + suspended + deleting;
  return unready <= settings.okUnreadyCount || unready <= (all * settings.maxUnreadyPercent) / 100;
}
