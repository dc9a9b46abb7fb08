/** Reservations and savings plans. What they cover is paid for in any case, so it is bought first and given back last. */
import { byKey } from "../../model/cluster.ts";
import { compilePattern } from "../../model/pattern.ts";
import type { PrepaidRule } from "../../model/policy.ts";
import type { Allowance, NodeGroupState, NodeWithGroup } from "./cluster-state.ts";
import { nodePerHour } from "./price.ts";

/** A prepaid node counts at this share of its price: not at nothing, so that the smallest that will do is bought. */
export const PREPAID_SHARE = 0.01;

const takenBy = ({ rule }: Allowance, perHour = 0): number => (rule.nodes === undefined ? perHour : 1);

/** A group belongs to the first rule that matches it. The oldest nodes are the prepaid ones. */
export function assignPrepaid(groups: readonly NodeGroupState[], rules: readonly PrepaidRule[] = []): void {
  for (const rule of rules) {
    const allowance = { rule, left: rule.nodes ?? rule.perHour ?? 0 };
    const covered = groups.filter((group) => !group.allowance && compilePattern(rule.group)(group.id));
    const members = covered.flatMap((group) => group.members.filter(({ state }) => state !== "deleting"));
    for (const member of members.sort((a, b) => a.node.createdMs - b.node.createdMs || byKey(a.node, b.node))) {
      const taken = takenBy(allowance, nodePerHour(member));
      member.isPrepaid = taken <= allowance.left + 1e-9;
      allowance.left -= taken;
    }
    for (const group of covered) {
      group.allowance = allowance;
      allowance.left -= group.expected * takenBy(allowance, group.price?.perHour);
    }
  }
}

/** How many more of the group's nodes would be prepaid, after so many `planned` ones of each group. */
export function prepaidRoomIn(
  { allowance, price }: NodeGroupState,
  planned: Iterable<readonly [NodeGroupState, number]>,
): number {
  if (!allowance) return 0;
  let { left } = allowance;
  for (const [other, count] of planned)
    if (other.allowance === allowance) left -= count * takenBy(allowance, other.price?.perHour);
  return Math.max(0, Math.floor(left / takenBy(allowance, price?.perHour) + 1e-9) || 0);
}

/** What giving the node back would save. */
export const marginalPerHour = (member: NodeWithGroup): number =>
  nodePerHour(member) * (member.isPrepaid ? PREPAID_SHARE : 1);

/** What one more node of each of these groups would add. */
export function addedPerHour(groups: readonly NodeGroupState[]): number {
  const planned: [NodeGroupState, number][] = [];
  let total = 0;
  for (const group of groups) {
    total += (group.price?.perHour ?? 0) * (prepaidRoomIn(group, planned) > 0 ? PREPAID_SHARE : 1);
    planned.push([group, 1]);
  }
  return total;
}
