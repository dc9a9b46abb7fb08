import { NODES } from "../../model/capacity-quota.ts";
import type { Misfit } from "../../model/misfit.ts";
import { FORGET_ANNOTATION, type LearnedFact } from "../../model/prediction.ts";
import { formatAmount } from "../../model/quantity.ts";
import type { GroupMiss, GroupObstacle } from "../../model/reasons.ts";
import { explainMisfit } from "./misfit.ts";
import { counted, dollars, type Explanation, failureText, LIMIT_FLAGS, limitText, span } from "./phrases.ts";

export const UNHEALTHY_CLUSTER: Explanation = {
  cause: "scaling has stopped because too many nodes are unready",
  cure: "repair them, or raise --max-total-unready-percentage or --ok-total-unready-count",
};

export const FACT_SOURCES: Record<LearnedFact["source"], string> = {
  birth: "seen on a node as it joined",
  "old-nodes": "seen on nodes that were there already",
  assumed: "assumed",
};

export const forgetCure = (group: string): string => `annotate the status ConfigMap with ${FORGET_ANNOTATION}=${group}`;

const FAILURE_CURES = {
  capacity: "add a group with another machine type or zone",
  quota: "raise the cloud's quota",
  other: "fix what the cloud reports",
};

export function explainMiss({ group, obstacle }: GroupMiss, nowMs: number): Explanation {
  const place = { name: group, kind: "group" } as const;
  switch (obstacle.kind) {
    case "at-max":
      return { cause: `${group} fits but is at its maximum of ${obstacle.max}`, cure: `raise the maximum of ${group}` };
    case "limit":
      return {
        cause: `${group} fits but would take the cluster past its limit of ${limitText(obstacle.limit, obstacle.max)}`,
        cure: `raise ${LIMIT_FLAGS[obstacle.limit]}`,
      };
    case "capacity-quota":
      return {
        cause: `${group} fits but would exceed CapacityQuota/${obstacle.name}, which allows ${obstacle.resource === NODES ? counted(obstacle.max, "node") : formatAmount(obstacle.resource, obstacle.max)}`,
        cure: `raise ${obstacle.resource} in CapacityQuota/${obstacle.name}`,
      };
    case "spending-cap":
      return {
        cause: `${group} fits but would exceed spending cap ${obstacle.name} of ${dollars(obstacle.perHour)} an hour`,
        cure: `raise perHour of spending cap ${obstacle.name} in the policy file`,
      };
    case "backed-off":
      return {
        cause: `${group} is backed off for another ${span(obstacle.untilMs - nowMs)} after a failed scale-up (${failureText(obstacle.failure)})`,
        cure:
          obstacle.failure.code === "nodesUnused"
            ? "read the pod's FailedScheduling events"
            : FAILURE_CURES[obstacle.failure.kind],
      };
    case "unhealthy":
      return { cause: `${group} has too many unready nodes`, cure: `repair or delete the unready nodes of ${group}` };
    case "unreadable":
      return {
        cause: `${group} cannot be read (${obstacle.error})`,
        cure: "check the group and Bellows's rights to it",
      };
    case "busy":
      return { cause: `${group} is still being resized` };
    case "not-chosen":
      return { cause: `${group} fits but the expander passed it over`, cure: "check --expander and its configuration" };
    case "mispredicted":
      return {
        cause: `a node was bought from ${group} for such a pod, but ${explainMisfit(obstacle.misfit, { name: "it", kind: "node" }).cause}`,
        cure: `make the template of ${group} agree with its real nodes`,
      };
    case "misfit": {
      const { cause, cure } = explainMisfit(obstacle.misfit, place);
      if (!obstacle.source) return { cause, cure: obstacle.hint ? declare(obstacle.hint) : cure };
      return {
        cause: `${cause} (${FACT_SOURCES[obstacle.source]}, and not declared)`,
        cure: `${cure}; or, if new nodes would differ, ${forgetCure(group)}`,
      };
    }
    case "no-template":
      return {
        cause: `${group} has no node, and does not say what its nodes would offer`,
        cure: obstacle.hint ? declare(obstacle.hint) : `keep one node in ${group}`,
      };
  }
}

const declare = (hint: string): string => `declare what the group's nodes offer: set ${hint}`;

type MissKind = Exclude<GroupObstacle["kind"], "misfit"> | Misfit["rule"];

/** The obstacle, or for a misfit the scheduling rule. */
export const missKindOf = ({ obstacle }: GroupMiss): MissKind =>
  obstacle.kind === "misfit" ? obstacle.misfit.rule : obstacle.kind;

/** Completes "12 more groups ...". */
const SUMMARIES: Record<MissKind, string> = {
  "at-max": "are at their maximum",
  limit: "would cross a cluster limit",
  "capacity-quota": "would exceed a CapacityQuota",
  "spending-cap": "would exceed a spending cap",
  "backed-off": "are backed off",
  unhealthy: "are unhealthy",
  unreadable: "cannot be read",
  busy: "are being resized",
  "not-chosen": "were passed over",
  mispredicted: "gave nodes that could not take it",
  "no-template": "have no template",
  cordoned: "are cordoned",
  taint: "have taints that it does not tolerate",
  "node-selector": "fail its node selector",
  "host-port": "use its host port",
  resource: "are too small",
  "pod-affinity": "fail its pod affinity",
  "pod-anti-affinity": "fail on anti-affinity",
  spread: "fail its topology spread",
  volume: "cannot give it its volumes",
  "attach-limit": "attach too few volumes",
  "node-feature": "do not declare a feature that it uses",
  "csi-driver": "lack the CSI driver of its volume",
  "disk-conflict": "mount its disk already",
  devices: "cannot give it its devices",
};

/** The nearest miss of each kind in full and the rest as counts. The cure is that of the nearest miss with one. */
export function explainMisses(misses: readonly GroupMiss[], nowMs: number): Explanation {
  if (misses.length === 0) {
    return { cause: "there is no node group", cure: "check --nodes and --node-group-auto-discovery" };
  }
  const byKind = new Map<MissKind, GroupMiss[]>();
  for (const miss of misses) {
    const kind = missKindOf(miss);
    if (!byKind.get(kind)?.push(miss)) byKind.set(kind, [miss]);
  }
  const parts = [...byKind].flatMap(([kind, alike]): Explanation[] => {
    const spelled = alike.slice(0, alike.length > 2 ? 1 : 2).map((miss) => explainMiss(miss, nowMs));
    const others = alike.length - spelled.length;
    return others > 0 ? [...spelled, { cause: `${counted(others, "more group")} ${SUMMARIES[kind]}` }] : spelled;
  });
  return {
    cause: [...new Set(parts.map((part) => part.cause))].join("; "),
    cure: parts.find((part) => part.cure)?.cure,
  };
}
