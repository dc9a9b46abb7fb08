import { DO_NOT_DISRUPT_ANNOTATION, SCALE_DOWN_DISABLED_ANNOTATION } from "../../model/node.ts";
import type { NodeReason, RemovalCause } from "../../model/reasons.ts";
import { CPU, MEMORY } from "../../model/resources.ts";
import { explainHold } from "./consolidation.ts";
import { DRAIN_WAIT_CAUSES, explainBlock } from "./drain.ts";
import { UNHEALTHY_CLUSTER } from "./group.ts";
import { explainReplacementHold, WHY_DUE } from "./lifecycle.ts";
import { explainMisfit, isUnread } from "./misfit.ts";
import { type Explanation, LIMIT_FLAGS, limitText, percent, span } from "./phrases.ts";

/** Completes "because ...". */
export const REMOVAL_CAUSES: Record<RemovalCause, string> = {
  empty: "it is empty",
  underutilized: "it is underused and its pods fit elsewhere",
  unready: "it has been unready and unneeded for too long",
  consolidated: "its pods can run for less elsewhere",
  ...WHY_DUE,
};

const DISABLED: Record<Extract<NodeReason, { kind: "disabled" }>["by"], Explanation> = {
  flag: { cause: "scale-down is off", cure: "set --scale-down-enabled=true" },
  "unready-flag": { cause: "it is unready, and such nodes are kept", cure: "set --scale-down-unready-enabled=true" },
  annotation: { cause: `it is annotated ${SCALE_DOWN_DISABLED_ANNOTATION}=true`, cure: "remove the annotation" },
  "do-not-disrupt": { cause: `it is annotated ${DO_NOT_DISRUPT_ANNOTATION}=true`, cure: "remove the annotation" },
  pause: { cause: "the policy file pauses disruption", cure: "lift the pause in the policy file" },
};

const QUEUES = {
  removals: {
    cause: "it is due to go, and waits for other removals to end",
    cure: "raise --max-drain-parallelism or --max-scale-down-parallelism",
  },
  drains: { cause: "it is due to go, and waits for the drains under way, whose pods could take the room for its own" },
  "group-write": { cause: "it is due to go, and waits until the cloud shows the last change to its group" },
  consolidation: { cause: "it is due to go, and waits for a consolidation that counts on the room for its pods" },
};

export const COOLDOWNS = { add: "a scale-up", delete: "a removal", failure: "a failed removal" };

function explainUtilization(reason: Extract<NodeReason, { kind: "utilized" }>): Explanation {
  const { resource, utilization, threshold } = reason;
  const flag = `--scale-down-${resource === CPU || resource === MEMORY ? "" : "gpu-"}utilization-threshold`;
  const cure = `raise ${flag}, or use --consolidate`;
  if (utilization <= threshold) return { cause: "it runs pods, and a threshold of 0 lets only empty nodes go", cure };
  return {
    cause: `its pods request ${percent(utilization)} of its ${resource === CPU ? "CPU" : resource}, above the threshold of ${percent(threshold)}`,
    cure,
  };
}

function explainNoRoom({ pod, nearest }: Extract<NodeReason, { kind: "no-room" }>): Explanation {
  const cause = `pod ${pod} fits on no other node`;
  if (!nearest) return { cause, cure: "make room for it elsewhere" };
  const miss = explainMisfit(nearest.misfit, { name: nearest.node, kind: "node" });
  if (isUnread(nearest.misfit)) return { cause: `pod ${pod} is not moved: ${miss.cause}`, cure: miss.cure };
  return { cause: `${cause}; at best, ${miss.cause}`, cure: miss.cure };
}

/** Why a node stays, or how it goes. "It" is the node. */
export function explainNode(reason: NodeReason, nowMs: number): Explanation {
  const explanation = explainCause(reason, nowMs);
  if (reason.due)
    return { ...explanation, cause: `it is due to go because ${WHY_DUE[reason.due]}; ${explanation.cause}` };
  const saysSo =
    reason.kind === "unneeded" ||
    (reason.kind === "removing" && reason.cause === "unready") ||
    (reason.kind === "disabled" && reason.by === "unready-flag");
  if (!reason.unready || saysSo) return explanation;
  const cure = reason.kind === "utilized" ? "repair the node, or delete its pods" : explanation.cure;
  return { cause: `it is unready, and ${explanation.cause}`, cure };
}

function explainCause(reason: NodeReason, nowMs: number): Explanation {
  switch (reason.kind) {
    case "removing": {
      const wait = reason.waitsFor ? `, and ${DRAIN_WAIT_CAUSES[reason.waitsFor]}` : "";
      return { cause: `it is being removed because ${REMOVAL_CAUSES[reason.cause]}${wait}` };
    }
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
      return QUEUES[reason.behind ?? "removals"];
    case "shared-machine":
      return {
        cause: `node ${reason.node} has the same provider id and is in use, and deleting the machine would end both`,
        cure: "delete the Node object that is stale",
      };
    case "unmanaged":
      return {
        cause: "it is in no group that Bellows manages",
        cure: "add its group through --nodes or --node-group-auto-discovery",
      };
    case "starting":
      return reason.gated
        ? {
            cause: "it takes no pods until the nodes that were bought with it are ready, for a minute at most",
            cure: "pass --open-nodes-together=false",
          }
        : { cause: "it is still starting" };
    case "disabled":
      return DISABLED[reason.by];
    case "at-min":
      if (reason.rule !== undefined) {
        return {
          cause: `its group is at its scheduled minimum of ${reason.min} (${reason.rule})`,
          cure: `lower minimum ${reason.rule} in the policy file, or shorten its windows`,
        };
      }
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
    case "replacement":
      return explainReplacementHold(reason.hold, nowMs);
    case "group-held":
      return { cause: `its group may not lose it now: ${reason.why}` };
    case "drain-failed":
      return {
        cause: `its drain failed (${reason.message}), and it is tried again in ${span(reason.untilMs - nowMs)}`,
        cure: "remove what refused it, such as a budget or an admission webhook",
      };
    case "cluster-unhealthy":
      return UNHEALTHY_CLUSTER;
    case "deferred":
      return { cause: "a later pass takes it up" };
  }
}
