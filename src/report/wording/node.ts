import { SCALE_DOWN_DISABLED_ANNOTATION } from "../../model/node.ts";
import type { NodeReason, RemovalCause } from "../../model/reasons.ts";
import { CPU, MEMORY } from "../../model/resources.ts";
import { explainHold } from "./consolidation.ts";
import { explainBlock } from "./drain.ts";
import { UNHEALTHY_CLUSTER } from "./group.ts";
import { explainMisfit } from "./misfit.ts";
import { type Explanation, LIMIT_FLAGS, limitText, percent, span } from "./phrases.ts";

/** Completes "because ...". */
export const REMOVAL_CAUSES: Record<RemovalCause, string> = {
  empty: "it is empty",
  underutilized: "it is underused and its pods fit elsewhere",
  unready: "it has been unready and unneeded for too long",
  consolidated: "its pods can run for less elsewhere",
};

const DISABLED: Record<Extract<NodeReason, { kind: "disabled" }>["by"], Explanation> = {
  flag: { cause: "scale-down is off", cure: "set --scale-down-enabled=true" },
  "unready-flag": { cause: "it is unready, and such nodes are kept", cure: "set --scale-down-unready-enabled=true" },
  annotation: { cause: `it is annotated ${SCALE_DOWN_DISABLED_ANNOTATION}=true`, cure: "remove the annotation" },
  pause: { cause: "the policy file pauses disruption", cure: "lift the pause in the policy file" },
};

const COOLDOWNS = { add: "a scale-up", delete: "a removal", failure: "a failed removal" };

function explainUtilization(reason: Extract<NodeReason, { kind: "utilized" }>): Explanation {
  const { resource, utilization, threshold } = reason;
  const flag = `--scale-down-${resource === CPU || resource === MEMORY ? "" : "gpu-"}utilization-threshold`;
  return {
    cause: `its pods request ${percent(utilization)} of its ${resource === CPU ? "CPU" : resource}, above the threshold of ${percent(threshold)}`,
    cure: `raise ${flag}, or use --consolidate`,
  };
}

function explainNoRoom({ pod, nearest }: Extract<NodeReason, { kind: "no-room" }>): Explanation {
  const cause = `pod ${pod} fits on no other node`;
  if (!nearest) return { cause, cure: "make room for it elsewhere" };
  const miss = explainMisfit(nearest.misfit, { name: nearest.node, kind: "node" });
  return { cause: `${cause}; at best, ${miss.cause}`, cure: miss.cure };
}

/** Why a node stays, or how it goes. "It" is the node. */
export function explainNode(reason: NodeReason, nowMs: number): Explanation {
  switch (reason.kind) {
    case "removing":
      return { cause: `it is being removed because ${REMOVAL_CAUSES[reason.cause]}` };
    case "deleting":
      return { cause: "its machine is being deleted" };
    case "unneeded": {
      const state = reason.unready ? "unready and unneeded" : "unneeded";
      const since = nowMs > reason.sinceMs ? `has been ${state} for ${span(nowMs - reason.sinceMs)}` : `is ${state}`;
      return { cause: `it ${since}, and goes in ${span(reason.untilMs - nowMs)} unless it is needed again` };
    }
    case "cooling-down":
      return {
        cause: `it is unneeded, but removals pause for another ${span(reason.untilMs - nowMs)} after ${COOLDOWNS[reason.after]}`,
        cure: `lower --scale-down-delay-after-${reason.after}`,
      };
    case "queued":
      return {
        cause: "it is due to go, and waits for other removals to end",
        cure: "raise --max-drain-parallelism or --max-scale-down-parallelism",
      };
    case "unmanaged":
      return {
        cause: "it is in no group that Bellows manages",
        cure: "add its group through --nodes or --node-group-auto-discovery",
      };
    case "starting":
      return { cause: "it is still starting" };
    case "disabled":
      return DISABLED[reason.by];
    case "at-min":
      return { cause: `its group is at its minimum of ${reason.min}`, cure: "lower the group's minimum" };
    case "cluster-min":
      return {
        cause: `without it the cluster would fall below its minimum of ${limitText(reason.limit, reason.min)}`,
        cure: `lower the minimum in ${LIMIT_FLAGS[reason.limit]}`,
      };
    case "utilized":
      return explainUtilization(reason);
    case "held-by-pod":
      return explainBlock(reason.pod, reason.block, nowMs);
    case "no-room":
      return explainNoRoom(reason);
    case "reserved":
      return { cause: `its room is kept for ${reason.holder}` };
    case "consolidation":
      return explainHold(reason.hold, nowMs);
    case "group-held":
      return { cause: `its group may lose no node now: ${reason.why}` };
    case "drain-failed":
      return {
        cause: `its drain failed (${reason.message}), and it is tried again in ${span(reason.untilMs - nowMs)}`,
        cure: "find out why the pod could not be evicted",
      };
    case "cluster-unhealthy":
      return UNHEALTHY_CLUSTER;
    case "deferred":
      return { cause: "a later pass takes it up" };
  }
}
