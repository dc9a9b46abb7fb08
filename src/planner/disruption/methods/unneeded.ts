/** Ready nodes at or under their utilization threshold go, by Cluster Autoscaler's rules. */
import { isOfAbandonedScaleUp } from "../../state/abandoned-scale-ups.ts";
import type { Method } from "../method.ts";
import { surplusDueMs } from "../surplus-nodes.ts";

const unneeded = (cause: "empty" | "underutilized"): Method => ({
  name: cause,

  *propose(context) {
    const { candidates, settings, nowMs } = context;
    for (const { member, isUnderused, isEmpty } of candidates) {
      if (member.state !== "ready" || !isUnderused || isEmpty !== (cause === "empty")) continue;
      const isUrgent = isOfAbandonedScaleUp(context, member);
      // Consolidation would drain a node that has been surplus for so long, so one that emptied itself is due too.
      const wasSurplus = isEmpty && settings.consolidation.enabled && nowMs >= surplusDueMs(member);
      const waitMs = isUrgent || wasSurplus ? 0 : member.group.options.unneededMs;
      // A drain that turns out to evict nothing is reported as that of an empty node.
      yield { kind: "remove", cause: "underutilized", nodes: [member], waitMs, ignoresCooldown: isUrgent };
    }
  },
});

export const empty = unneeded("empty");
export const underused = unneeded("underutilized");
