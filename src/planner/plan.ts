import type { CostSummary, GroupStatus, KeyedPlan, NodeVerdict, Plan, Snapshot } from "../model/plan.ts";
import { withPodKeys } from "../model/pod-keys.ts";
import type { NodeReason } from "../model/reasons.ts";
import type { Settings } from "../model/settings.ts";
import type { StoredState } from "../model/stored-state.ts";
import { type PlanContext, planContext } from "./context.ts";
import { cooldownOf } from "./disruption/delays.ts";
import { disrupt } from "./disruption/disrupt.ts";
import { forgetEndedDrains } from "./disruption/drains.ts";
import { rollOf } from "./disruption/methods/lifecycle/outdated.ts";
import { steer } from "./disruption/steering.ts";
import { reviewSpending } from "./scaleup/limit-status.ts";
import { scaleUp } from "./scaleup/scale-up.ts";
import { warnOfUnmodelledFields } from "./scaleup/unmodelled-fields.ts";
import { ProjectedCluster } from "./simulation/projected-cluster.ts";
import { activeBackoff } from "./state/backoff.ts";
import { buildClusterState } from "./state/build.ts";
import {
  type ClusterState,
  type NodeGroupState,
  type StateContext,
  targetWithoutNodesOf,
  upcomingOf,
} from "./state/cluster-state.ts";
import { requeueAtDeadlines } from "./state/deadlines.ts";
import { countNodes } from "./state/health.ts";
import { learnedFactsOf } from "./state/prediction/template.ts";
import { nodePerHour } from "./state/price.ts";

/**
 * Decides what to do now, and why each pod waits and each node stays.
 * It changes none of its arguments, and the same arguments give the same plan.
 */
export function plan(snapshot: Snapshot, stored: StoredState, settings: Settings, nowMs: number): KeyedPlan {
  const context = buildClusterState(planContext(snapshot, stored, settings, nowMs));
  forgetEndedDrains(context);
  warnOfUnmodelledFields(context);

  const projected = new ProjectedCluster(context);
  const scaledUp = scaleUp(context, projected);
  const reasons = scaledUp.isPartial ? new Map<string, NodeReason>() : disrupt(context, projected, scaledUp);
  // Any other purchase could take what a limit leaves from the pods that are being gathered, so it ends their wait.
  if (scaledUp.gathersPods && context.actions.some(({ kind }) => kind === "grow" || kind === "ask-expander"))
    return plan({ ...snapshot, gathersUntilMs: undefined }, stored, settings, nowMs);
  for (const group of context.groups) group.stored.targetWithoutNodes = targetWithoutNodesOf(group) || undefined;

  requeueAtDeadlines(context);
  const spendingCaps = reviewSpending(context);
  const nodes = nodeVerdicts(context, reasons);
  // People see the groups in the order in which they listed them.
  const statuses = new Map(context.groups.map((group) => [group.id, statusOf(context, group)]));
  const groups = snapshot.groups.flatMap(({ id }) => statuses.get(id) ?? []);
  const decided: Plan = {
    actions: context.actions,
    nominations: scaledUp.nominations,
    gates: scaledUp.gates,
    steering: scaledUp.isPartial ? undefined : steer(context, projected),
    pods: scaledUp.pods,
    batch: scaledUp.batch,
    nodes,
    groups,
    counts: context.counts,
    healthy: context.healthy,
    coolingDown: !settings.scaleDown.delaysPerGroup && cooldownOf(context, context.groups) !== undefined,
    bill: costSummaryOf(context, nodes, scaledUp.lowerBoundPerHour),
    ...(spendingCaps.length > 0 && { spendingCaps }),
    notices: context.notices,
    stored: context.stored,
    wakeAtMs: context.wakeAtMs(),
  };
  return withPodKeys(decided, snapshot.cluster);
}

function nodeVerdicts(context: ClusterState, reasons: ReadonlyMap<string, NodeReason>): Map<string, NodeVerdict> {
  const verdicts = new Map<string, NodeVerdict>();
  for (const [name, member] of context.members) {
    const cause = reasons.get(name) ?? { kind: "deferred" };
    const reason = member.state === "unready" ? { ...cause, unready: true } : cause;
    verdicts.set(name, { group: member.group?.id, state: member.state, pricePerHour: nodePerHour(member), reason });
  }
  return verdicts;
}

function statusOf(context: PlanContext, group: NodeGroupState): GroupStatus {
  const { reading, template, price, healthy } = group;
  const counts = countNodes(group.members, [group]);
  const learned = learnedFactsOf(group);
  return {
    group: reading,
    template,
    learned,
    price,
    ...(group.scheduledMinimum && { scheduledMin: group.scheduledMinimum.nodes }),
    counts,
    upcoming: upcomingOf(group),
    healthy,
    roll: rollOf(context, group),
    backoff: activeBackoff(context, group),
  };
}

const GOING = new Set<NodeReason["kind"]>(["removing", "unneeded", "cooling-down", "queued"]);

function costSummaryOf(
  { actions, groups }: StateContext,
  nodes: ReadonlyMap<string, NodeVerdict>,
  boughtLowerBound: number,
): CostSummary {
  const prices = new Map(groups.map(({ id, price }) => [id, price?.perHour ?? 0]));
  let [current, bought, released] = [0, 0, 0];
  for (const action of actions)
    if (action.kind === "grow") bought += (action.to - action.from) * (prices.get(action.group) ?? 0);
  for (const { id, expected } of groups) current += expected * (prices.get(id) ?? 0);
  for (const { state, pricePerHour, reason } of nodes.values()) {
    if (state !== "deleting") current += pricePerHour;
    if (GOING.has(reason.kind)) released += pricePerHour;
  }
  return { current: current - bought, bought, boughtLowerBound, released };
}
