/** A group that may only be empty or at its maximum loses all of its nodes or none. */
import { isOfAbandonedScaleUp } from "../../state/abandoned-scale-ups.ts";
import type { NodeGroupState } from "../../state/cluster-state.ts";
import type { Method } from "../method.ts";
import { heldWith, isManaged, type ManagedNode, nameOf } from "../nodes.ts";

const INCOMPLETE = "it may only lose all of its nodes at once, and some are still on their way";

const nodesOf = ({ members }: NodeGroupState): ManagedNode[] =>
  members.filter(isManaged).filter(({ state }) => state !== "deleting");

export const zeroOrMax: Method = {
  name: "zero-or-max",

  *propose(context) {
    for (const group of context.groups.filter(({ options }) => options.zeroOrMax)) {
      const nodes = nodesOf(group);
      const unneeded = context.candidates.filter(({ member, isUnderused }) => member.group === group && isUnderused);
      const names = unneeded.map(({ member }) => nameOf(member));
      const staying = nodes.map(nameOf).find((name) => !names.includes(name));
      if (staying !== undefined) yield { kind: "hold", nodes: names, reason: heldWith(staying) };
      else if (group.expected > 0)
        yield { kind: "hold", nodes: names, reason: { kind: "group-held", why: INCOMPLETE } };
      else if (nodes.length > 0) {
        // Part of such a group is of no use, as when the cloud could not deliver the rest.
        const isPartial =
          group.target < group.reading.max || nodes.every((member) => isOfAbandonedScaleUp(context, member));
        const isUseless = isPartial && unneeded.every(({ isEmpty }) => isEmpty);
        const { unreadyMs, unneededMs } = group.options;
        const waitMs = isUseless ? 0 : nodes.every(({ state }) => state === "unready") ? unreadyMs : unneededMs;
        const policy = { atomic: true };
        yield { kind: "remove", cause: "underutilized", nodes, waitMs, ignoresCooldown: isUseless, policy };
      }
    }
  },

  abortReason: ({ stored }, { group }) =>
    nodesOf(group).some((member) => !stored.removals.has(nameOf(member)))
      ? "another node of its group stays, and they can only go together"
      : undefined,
};
