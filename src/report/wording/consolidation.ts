import type { ConsolidationHold } from "../../model/reasons.ts";
import { type Explanation, percent, span } from "./phrases.ts";

/** "It" is the node. */
export function explainHold(hold: ConsolidationHold, nowMs: number): Explanation {
  switch (hold.why) {
    case "too-young":
      return {
        cause: `it is too young to be consolidated for another ${span(hold.untilMs - nowMs)}`,
        cure: "lower --consolidate-min-node-age",
      };
    case "outside-window":
      return {
        cause: `consolidation waits for its next time window, in ${span(hold.untilMs - nowMs)}`,
        cure: "widen the disruption windows in the policy file",
      };
    case "resting":
      return {
        cause: `consolidation rests for ${span(hold.untilMs - nowMs)} after several moves were dropped, the last because ${hold.after}`,
      };
    case "failed-lately":
      return {
        cause: `no node is bought to replace it for ${span(hold.untilMs - nowMs)}, as its last drain failed: ${hold.message}`,
      };
    case "small-saving":
      return {
        cause: `its pods do not surely fit elsewhere, and no replacement that can be bought now saves ${percent(hold.minSaving)} of its price`,
        cure: "lower --consolidate-min-saving, or add a cheaper group",
      };
    case "spending-cap":
      return {
        cause: `a cheaper replacement is not bought, as ${hold.obstacle}`,
        cure: "raise the cap in the policy file",
      };
    case "own-threshold":
      return {
        cause: `it is used above ${percent(hold.threshold)}, the utilization threshold that was set for its group`,
        cure: "raise the group's threshold, or remove it",
      };
    case "zone-balance":
      return { cause: `without it zone ${hold.zone} would be empty, or further behind the other zones` };
    case "spread":
      return { cause: `moving pod ${hold.pod} would crowd a workload that is spread over nodes or zones` };
    case "prepaid":
      return { cause: "it is prepaid, so moving its pods would save nothing" };
    case "not-surplus":
      return { cause: "pods come and go, so only surplus nodes are consolidated, and it is not one" };
    case "many-evictions":
      return { cause: "many pods were evicted lately, and its removal saves too little for each of its own" };
    case "surplus":
      return {
        cause: `it is drained as a surplus node ${hold.untilMs > nowMs ? `in ${span(hold.untilMs - nowMs)}, if` : "once"} its pods surely fit elsewhere`,
      };
    case "in-line":
      return { cause: "consolidation takes up other nodes first" };
    case "awaits-replacement":
      return { cause: `it is drained once its replacement from ${hold.groups.join(" and ")} is Ready` };
    case "receiving":
      return { cause: `its room is kept for the pods of ${hold.from.join(", ")}` };
  }
}
