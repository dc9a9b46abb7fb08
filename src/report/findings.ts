/** The parts of a plan that an operator should hear of without asking. Events and the log both tell them. */

import type { LaunchFailure } from "../model/group.ts";
import type { Plan, PodVerdict } from "../model/plan.ts";
import type { GroupMiss, GroupObstacle, LimitName, NodeReason, PodReason } from "../model/reasons.ts";
import { missKindOf, UNHEALTHY_CLUSTER } from "./wording/group.ts";
import { sentence } from "./wording/phrases.ts";
import { nodeTopic } from "./wording/topics.ts";

export interface Fault {
  /** The same for as long as the fault lasts, even if its message varies. */
  readonly key: string;
  /** An event's reason. */
  readonly reason: string;
  readonly message: string;
  readonly about?: "priority-config" | undefined;
}

/** `topic` changes when the cause does, and not with a number or a time in it. */
export type StuckPods = PodVerdict & { readonly topic: string };

export interface KeptNode {
  readonly node: string;
  readonly reason: NodeReason;
  readonly topic: string;
}

export const isTimeout = (failure: LaunchFailure): boolean => /^time(d-?)?out$/i.test(failure.code);

/** Nodes that are not needed, whether they wait to go or are going. */
export const isUnneeded = ({ kind }: NodeReason): boolean =>
  kind === "unneeded" || kind === "cooling-down" || kind === "queued" || kind === "removing";

function missesIn(reason: PodReason): readonly GroupMiss[] {
  if (reason.kind === "no-group") return reason.misses;
  return (reason.kind === "pod-group" && reason.obstacle.why === "no-room" && reason.obstacle.shortage.misses) || [];
}

function* obstaclesIn(plan: Plan): Generator<GroupObstacle> {
  for (const { reason } of plan.pods) {
    for (const miss of missesIn(reason)) yield miss.obstacle;
  }
}

/** The cluster limits that keep some pod waiting. */
export function limitsReached(plan: Plan): Set<LimitName> {
  const limits = new Set<LimitName>();
  for (const obstacle of obstaclesIn(plan)) if (obstacle.kind === "limit") limits.add(obstacle.limit);
  return limits;
}

export function faultsIn(plan: Plan): Fault[] {
  const faults: Fault[] = [];
  const add = (reason: string, key: string, message: string, about?: Fault["about"]): void => {
    faults.push({ key: `${reason} ${key}`, reason, message, about });
  };
  for (const notice of plan.notices) {
    if (notice.kind === "warning") add(notice.reason, notice.subject ?? notice.message, notice.message, notice.about);
  }
  for (const { id, error, warnings } of plan.groups.map((status) => status.group)) {
    if (error) add("NodeGroupUnreadable", id, `Group ${id} cannot be read and is left alone: ${error}`);
    for (const warning of warnings) add("NodeGroupMisconfigured", `${id} ${warning}`, `Group ${id}: ${warning}`);
  }
  if (!plan.healthy) {
    add(
      "ClusterUnhealthy",
      "",
      `Cluster is unhealthy (${plan.counts.unready} unready): ${sentence(UNHEALTHY_CLUSTER)}`,
    );
  }
  if (limitsReached(plan).has("nodes")) {
    add("MaxNodesTotalReached", "", "Max total nodes in cluster reached, and pods wait. Raise --max-nodes-total.");
  }
  return faults;
}

/** Pods that no node is coming for. */
export function stuckPodsIn(plan: Plan): StuckPods[] {
  return plan.pods.flatMap((verdict): StuckPods[] => {
    const { reason } = verdict;
    if (reason.kind === "scheduler-disagrees") return [{ ...verdict, topic: reason.kind }];
    if (reason.kind !== "no-group" && reason.kind !== "pod-group") return [];
    // A group that is being resized may well take them in a moment.
    if (missesIn(reason).some((miss) => miss.obstacle.kind === "busy")) return [];
    const [nearest] = missesIn(reason);
    return [{ ...verdict, topic: nearest ? missKindOf(nearest) : reason.kind }];
  });
}

function topicOf(reason: NodeReason): string | undefined {
  switch (reason.kind) {
    case "held-by-pod":
      return reason.block.why;
    case "disabled":
      return reason.by === "flag" ? undefined : reason.by;
    case "reserved":
      // A new node awaits its pending pods for a moment in every scale-up.
      return reason.holder.startsWith("pod ") ? undefined : reason.kind;
    case "replacement":
      return nodeTopic(reason).stuck ? reason.hold.why : undefined;
    case "no-room":
    case "at-min":
    case "cluster-min":
    case "group-held":
      return reason.kind;
    default:
      return undefined;
  }
}

/** Nodes that stay for a reason that their load does not show. A busy node needs no excuse. */
export function keptNodesIn(plan: Plan): KeptNode[] {
  const kept: KeptNode[] = [];
  plan.nodes.forEach(({ reason }, node) => {
    const topic = topicOf(reason);
    // That a new node's pods fit nowhere else is why it was bought.
    const justBought = reason.kind === "no-room" && plan.stored.startups.get(node)?.state === "started";
    if (topic && !justBought) kept.push({ node, reason, topic });
  });
  return kept;
}
