/** A node that stays unready goes. Where a minimum needs it, another is bought first. */
import { isOfAbandonedScaleUp } from "../../state/abandoned-scale-ups.ts";
import type { Proposal } from "../ledger.ts";
import type { Method } from "../method.ts";

export const unready: Method = {
  name: "unready",

  *propose(context) {
    const { ledger, candidates } = context;
    for (const { member, isUnderused } of candidates) {
      const { node, group, state } = member;
      if (state !== "unready" || !isUnderused) continue;
      const isUrgent = isOfAbandonedScaleUp(context, member);
      const proposal: Proposal = {
        kind: "remove",
        cause: "unready",
        nodes: [member],
        waitMs: isUrgent ? 0 : group.options.unreadyMs,
        ignoresCooldown: isUrgent,
        policy: { force: true },
      };
      if (!ledger.minimums.brokenBy([member])) yield proposal;
      else if (ledger.hasSurgeRoomFor([group])) yield { ...proposal, replacements: [group], ignoresCooldown: true };
      else {
        const message = `Node ${node.key} is unready and cannot be replaced: a minimum keeps it, and a maximum allows no further node in group ${group.id}. Raise the maximum, or delete the machine.`;
        context.warn("UnreadyNodeKept", message, node.key);
        // The ledger refuses it, and names the minimum.
        yield proposal;
      }
    }
  },

  abortReason: (_, { state }) => (state === "ready" ? "it is Ready again" : undefined),
};
