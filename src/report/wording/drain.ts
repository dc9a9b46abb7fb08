import type { DrainWait } from "../../model/command.ts";
import { DO_NOT_DISRUPT_ANNOTATION } from "../../model/node.ts";
import type { DrainBlock } from "../../model/reasons.ts";
import { counted, type Explanation, someOf, span } from "./phrases.ts";

export const SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const CONSENT = `annotate the pod with ${SAFE_TO_EVICT}=true`;

export const DRAIN_WAIT_CAUSES: Record<DrainWait, string> = {
  "load-balancers": "its drain waits for external load balancers to let go of it",
  "ready-pod": "its drain waits until a workload has a ready pod elsewhere",
  "held-pod": "its drain waits, until its deadline, for a pod that may not be evicted yet",
  volumes: "its drain waits for its volumes to detach",
};

/** Why the pod `namespace/name` may not be evicted. */
export function explainBlock(pod: string, block: DrainBlock, nowMs: number): Explanation {
  switch (block.why) {
    case "no-controller":
      return { cause: `pod ${pod} has no controller to recreate it`, cure: CONSENT };
    case "custom-controller":
      return {
        cause: `pod ${pod} belongs to ${block.controller}, which is not known to recreate it`,
        cure: `${CONSENT}, or set --skip-nodes-with-custom-controller-pods=false`,
      };
    case "controller-gone":
      return { cause: `pod ${pod} belongs to ${block.controller}, which no longer exists`, cure: "delete the pod" };
    case "min-replicas":
      return {
        cause: `pod ${pod} is one of ${counted(block.replicas, "replica")}, fewer than the ${block.min} required`,
        cure: "add replicas, or lower --min-replica-count",
      };
    case "system-pod":
      return {
        cause: `system pod ${pod} has no disruption budget, and holds its node for another ${span(block.untilMs - nowMs)}`,
        cure: "give it a PodDisruptionBudget, or set --skip-nodes-with-system-pods=false",
      };
    case "opted-out":
      return { cause: `pod ${pod} is annotated ${SAFE_TO_EVICT}=false`, cure: "remove the annotation" };
    case "until-completion":
      return {
        cause: `pod ${pod} is annotated ${SAFE_TO_EVICT}=on-completion and still runs`,
        cure: "let it finish, or remove the annotation",
      };
    case "pod-group":
      return {
        cause: `pod ${pod} belongs to ${block.name}, which is not broken up while it runs`,
        cure: "let it finish, or delete its pods",
      };
    case "do-not-disrupt":
      return { cause: `pod ${pod} is annotated ${DO_NOT_DISRUPT_ANNOTATION}=true`, cure: "remove the annotation" };
    case "do-not-disrupt-yet":
      return {
        cause: `pod ${pod} is annotated ${DO_NOT_DISRUPT_ANNOTATION} for another ${span(block.untilMs - nowMs)}`,
        cure: "wait, or remove the annotation",
      };
    case "running-job":
      return {
        cause: `pod ${pod} belongs to Job ${block.job}, which would lose its work`,
        cure: `let it finish, or ${CONSENT}`,
      };
    case "last-ready":
      return {
        cause: `pod ${pod} is the last ready pod of ${block.workload}`,
        cure: "find out why its other pods are not ready",
      };
    case "local-storage":
      return {
        cause: `pod ${pod} would lose its local volume ${block.volume}`,
        cure: `annotate the pod with ${SAFE_TO_EVICT}-local-volumes=${block.volume}`,
      };
    case "budget":
      return {
        cause: `pod ${pod} is protected by PodDisruptionBudget ${block.budget}, which allows no more disruptions`,
        cure: "add healthy replicas, or loosen the budget",
      };
    case "budget-in-use":
      return {
        cause: `pod ${pod} waits its turn, since what PodDisruptionBudget ${block.budget} allows goes to another node first`,
      };
    case "several-budgets":
      return {
        cause: `pod ${pod} is selected by PodDisruptionBudgets ${someOf(block.budgets)}, and Kubernetes evicts no pod that has more than one`,
        cure: "let only one budget select it",
      };
    case "tolerates-drain":
      return {
        cause: `pod ${pod} tolerates every taint, so its replacement would land on the same node`,
        cure: "narrow its tolerations",
      };
    case "pinned-to-node":
      return {
        cause: `pod ${pod} belongs to ${block.controller}, whose template names this node, so its replacement would start here`,
        cure: "remove nodeName from the template",
      };
    case "evicted-repeatedly":
      return {
        cause: `pod ${pod} belongs to ${block.workload}, which was evicted several times to no end and is left alone for another ${span(block.untilMs - nowMs)}`,
        cure: "find out why its new pods do not run where the old ones would fit",
      };
    case "budgets-unread":
      return {
        cause: `pod ${pod} may have a disruption budget, and budgets cannot be read`,
        cure: "let Bellows list and watch poddisruptionbudgets",
      };
  }
}
