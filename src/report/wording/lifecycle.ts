import { type LifecycleCause, RETIRE_ANNOTATION, type ReplacementHold, type Roll } from "../../model/lifecycle.ts";
import { counted, type Explanation, span } from "./phrases.ts";

/** Each completes "because ...", where "it" is the node. */
export const WHY_DUE: Record<LifecycleCause, string> = {
  retire: `it is annotated ${RETIRE_ANNOTATION}=true`,
  age: "it has reached its maximum age",
  outdated: "its group has a newer template",
  repair: "a condition tells of a fault on it",
  interruption: "the cloud is about to end its machine",
};

const NO_REPLACEMENT: Record<Extract<ReplacementHold, { why: "no-replacement" }>["obstacle"], Explanation> = {
  maximum: {
    cause: "a maximum leaves no room for a replacement, and no other group can take its pods",
    cure: "raise the maximum by one, or set disruption.drainFirstAtMaximum in the policy file",
  },
  "fixed-size": {
    cause: "a minimum keeps it, and a maximum leaves no room for a replacement",
    cure: "raise the maximum by one",
  },
  blocked: { cause: "its group cannot deliver a replacement at present", cure: "see its group in `bellows plan`" },
  misfit: {
    cause: "its pods would not fit the next node of any group",
    cure: "compare their requests and selectors with the group's template",
  },
};

/** "It" is the node. */
export function explainReplacementHold(hold: ReplacementHold, nowMs: number): Explanation {
  switch (hold.why) {
    case "node-budget":
      return {
        cause:
          hold.nodes === 0
            ? "a budget lets no node of its group go now"
            : `it waits its turn under its group's budget of ${counted(hold.nodes, "node")} at once`,
        cure: "raise disruption.budgets in the policy file",
      };
    case "outside-window":
      return {
        cause: `it waits for the next time window, in ${span(hold.untilMs - nowMs)}`,
        cure: "widen disruption.windows in the policy file",
      };
    case "policy-opt-out":
      return {
        cause: `${hold.namespace ? `it runs a pod of namespace ${hold.namespace}, which` : "its group"} has opted out`,
        cure: "change disruption.optOuts in the policy file",
      };
    case "in-line":
      return { cause: "it waits for the changes to its group that are under way" };
    case "first-node":
      return { cause: "it waits until the first new node has shown that it runs pods" };
    case "roll-stopped":
      return {
        cause: `the roll has stopped: ${hold.fault}`,
        cure: "mend the group's template, or go back to the old one",
      };
    case "cloud-rolls":
      return { cause: `Bellows leaves it to the cloud: ${hold.how}` };
    case "false-alarm":
      return {
        cause: `repair has stopped, as ${hold.faulty} of ${hold.nodes} nodes have a fault at once`,
        cure: `look for a common cause, or annotate nodes with ${RETIRE_ANNOTATION}=true`,
      };
    case "no-replacement":
      return NO_REPLACEMENT[hold.obstacle];
    case "zero-or-max":
      return { cause: "its group may only lose all of its nodes at once" };
    case "awaits-replacement":
      return { cause: `it is drained once its replacement from ${hold.groups.join(" and ")} is Ready` };
    case "awaits-room":
      return { cause: "it is drained once the room for its pods is Ready" };
    case "not-drained":
      return {
        cause: "Bellows seeks room for its pods but does not evict them",
        cure: "set --drain-interrupted-nodes, unless a termination handler drains it",
      };
    case "receiving":
      return { cause: `its room is kept for the pods of ${hold.from.join(", ")}` };
  }
}

/** Such as "12 of 40 nodes up to date, 4 being replaced". */
export function describeRoll({ outdated, upToDate, replacing, stopped }: Roll): string {
  const state = stopped === undefined ? `${replacing} being replaced` : `stopped: ${stopped}`;
  return `${upToDate} of ${counted(upToDate + outdated, "node")} up to date, ${state}`;
}
