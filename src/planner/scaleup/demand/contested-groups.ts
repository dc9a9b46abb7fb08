import type { GroupMiss } from "../../../model/reasons.ts";
import type { NodeGroupState, StateContext } from "../../state/cluster-state.ts";
import type { PlannedNodes } from "../planned-nodes.ts";

export type ContestedGroups = ReadonlyMap<NodeGroupState, GroupMiss>;

/**
 * The groups in which spare room would use up a quota or a spending cap that keeps pending pods from getting a node.
 * Groups that those pods fit are not among them, since the pods can take spare room there.
 */
export function contestedGroupsOf(
  { groups }: StateContext,
  plannedNodes: PlannedNodes,
  missesByPod: readonly (readonly GroupMiss[])[],
): ContestedGroups {
  const contested = new Map<NodeGroupState, GroupMiss>();
  const byId = new Map(groups.map((group) => [group.id, group]));
  for (const misses of missesByPod) {
    const held = misses.filter(({ obstacle: { kind } }) => kind === "capacity-quota" || kind === "spending-cap");
    const fitting = new Set(held.map(({ group }) => group));
    const others = held.length > 0 ? groups.filter((group) => !fitting.has(group.id)) : [];
    for (const miss of held) {
      const [limit, wanted] = [plannedNodes.limitBehind(miss.obstacle), byId.get(miss.group)];
      // Giving up room is of no use to a pod whose node alone exceeds the limit.
      if (!limit || !wanted || limit.ofNewNode(wanted) > limit.max) continue;
      for (const group of others) if (!contested.has(group) && limit.ofNewNode(group) > 0) contested.set(group, miss);
    }
  }
  return contested;
}
