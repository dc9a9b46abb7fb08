/** Ready nodes at or under their utilization threshold go, by Cluster Autoscaler's rules. */
import { isSurplus } from "../../batch/surplus.ts";
import type { Method } from "../method.ts";

const unneeded = (cause: "empty" | "underutilized"): Method => ({
  name: cause,

  *propose({ draft, candidates }) {
    for (const { member, isUnderused, isEmpty } of candidates) {
      if (member.state !== "ready" || !isUnderused || isEmpty !== (cause === "empty")) continue;
      const isUrgent = isSurplus(draft, member);
      const waitMs = isUrgent ? 0 : member.pool.options.unneededMs;
      // A drain that turns out to evict nothing is reported as that of an empty node.
      yield { kind: "remove", cause: "underutilized", nodes: [member], waitMs, ignoresCooldown: isUrgent };
    }
  },
});

export const empty = unneeded("empty");
export const underused = unneeded("underutilized");
