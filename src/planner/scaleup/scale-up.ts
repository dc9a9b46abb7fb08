import type { BatchVerdicts } from "../../model/batch.ts";
import { byKey } from "../../model/cluster.ts";
import type { Gate } from "../../model/gate.ts";
import type { Nomination, PodVerdict } from "../../model/plan.ts";
import { type Pod, podPath } from "../../model/pod.ts";
import type { PodReason } from "../../model/reasons.ts";
import type { NodeInfo } from "../../scheduling/cluster-simulation.ts";
import type { ProjectedCluster } from "../simulation/projected-cluster.ts";
import type { StateContext } from "../state/cluster-state.ts";
import { noteReclaimedNodes } from "../state/interruptions.ts";
import { buysForMost, mostUrgentOf } from "./bursts.ts";
import type { AssumedPods, BoughtNodes, ScaleUpContext } from "./context.ts";
import { contestedGroupsOf } from "./demand/contested-groups.ts";
import { type Gang, gangsOf } from "./demand/gangs.ts";
import { InterruptedPods } from "./demand/interrupted-pods.ts";
import { reasonToIgnore } from "./demand/pending-pods.ts";
import { ProactiveScaleUp } from "./demand/proactive.ts";
import { Requests } from "./demand/provisioning-requests.ts";
import { SpareCapacity } from "./demand/spare-capacity.ts";
import {
  copyDemand,
  countWaiting,
  type Demand,
  equivalenceGroupsOf,
  isWaiting,
  type PodEquivalenceGroup,
  samplesOf,
} from "./equivalence-groups.ts";
import { Expanders } from "./expanders.ts";
import { FitMatrix } from "./fit-matrix.ts";
import { GangPlanner } from "./gang-planner.ts";
import { Gates } from "./gates.ts";
import { awaitedGroupOf, rememberPurchases, shapesBoughtFor } from "./joining-nodes.ts";
import { warnOfLimits } from "./limit-status.ts";
import { boundOfPurchase } from "./lower-bound.ts";
import { noteMispredictions } from "./mispredictions.ts";
import { missesOf } from "./misses.ts";
import { Nominations } from "./nominations.ts";
import { scaleUpBlockerOf } from "./planned-nodes.ts";
import { ScaleUpPlanner } from "./planner.ts";
import { priorityReader } from "./priorities.ts";
import { disagreementOver, needsTrial, noteMismatches, refusalOf, reviewMismatches } from "./scheduler-mismatches.ts";
import { notePurchase, reviewUse } from "./unused-nodes.ts";
import { rememberAssignments } from "./upcoming-assignments.ts";
import { PodVerdicts } from "./verdicts.ts";

export interface ScaleUpResult {
  readonly pods: readonly PodVerdict[];
  readonly nominations: readonly Nomination[];
  readonly gates: readonly Gate[];
  readonly batch: BatchVerdicts;
  readonly lowerBoundPerHour: number;
  /** Some pod still needs a node that is not there yet. */
  readonly podsAwaitNodes: boolean;
  /** This pass buys nodes, which a long search would delay. */
  readonly isBuying: boolean;
  /** The purchase for some pods is put off while more arrive. */
  readonly gathersPods: boolean;
  /** Only the most urgent pods were planned for, so the projected cluster shows room as free that is not. */
  readonly isPartial: boolean;
  /** Pending pods for which no node can be bought. */
  readonly unserved: readonly Pod[];
  /** The interrupted nodes that have a pod whose room is not Ready yet. */
  readonly awaitingRoom: ReadonlySet<string>;
  readonly priorityOf: (groupId: string) => number;
}

function scaleUpContext(state: StateContext, projected: ProjectedCluster): ScaleUpContext {
  const priorityOf = priorityReader(state);
  const mayGrow = state.healthy && (state.settings.scaleUp.withoutReadyNodes || state.counts.ready > 0);
  const growable = mayGrow ? state.groups.filter((group) => !scaleUpBlockerOf(state, group)) : [];
  return { ...state, projected, mayGrow, growable, priorityOf, expanders: new Expanders(state, priorityOf) };
}

/** The pods for which a node is sought. The others get their reason, and a nominated pod its room. */
function pendingDemand(context: ScaleUpContext, verdicts: PodVerdicts, requests: Requests) {
  const { cluster, projected } = context;
  const [sought, onTrial]: [Pod[], Pod[]] = [[], []];
  const ownReasonOf = (pod: Pod): PodReason | undefined => reasonToIgnore(context, pod) ?? refusalOf(context, pod);
  const { gangs, reasons } = gangsOf(context, ownReasonOf);
  const inGangs = new Set(gangs.flatMap(({ pods }) => pods));
  for (const pod of [...cluster.unboundPods].sort(byKey)) {
    if (pod.deletionMs !== undefined || inGangs.has(pod)) continue;
    const reason = reasons.get(pod) ?? ownReasonOf(pod);
    if (reason?.kind === "provisioning-request") requests.admit(pod, reason.request);
    else if (reason) verdicts.add(pod, reason);
    else (needsTrial(context, pod) ? onTrial : sought).push(pod);
    if (reason?.kind === "too-new") context.requeueAt(reason.untilMs);

    const host = reason?.kind === "nominated" ? projected.simulation.host(reason.node) : undefined;
    if (!host) continue;
    projected.simulation.assumePod(pod, host);
    projected.reservedFor.set(pod, `pod ${podPath(pod)}`);
  }
  return { gangs, singles: [...equivalenceGroupsOf(cluster, sought), ...equivalenceGroupsOf(cluster, onTrial, true)] };
}

const isGathering = ({ snapshot, nowMs }: StateContext): boolean => nowMs < (snapshot.gathersUntilMs ?? -Infinity);

/** Pods that no group can help have no purchase to wait for, so they keep their reasons and their claim on drains. */
function deferPurchase(planner: ScaleUpPlanner, demand: Demand, verdicts: PodVerdicts): void {
  if (demand.length === 0) return;
  const { context, plannedNodes } = planner;
  const open = context.growable.filter((group) => plannedNodes.roomIn(group) > 0);
  const { options } = new FitMatrix(context.projected, open, demand);
  const helped = demand.filter((_, item) => options.some(({ maxPodsPerNode }) => maxPodsPerNode[item]));
  planner.gathersPods ||= helped.length > 0;
  for (const pod of helped.flatMap(({ waiting }) => waiting.splice(0))) verdicts.add(pod, { kind: "deferred" });
}

/** Finds or buys a node for each pending pod, and returns those that got none and await none. */
function servePods(planner: ScaleUpPlanner, demand: PodEquivalenceGroup[], verdicts: PodVerdicts) {
  planner.assume(demand);
  const awaited = awaitedGroupOf(planner.context, planner.assumed);
  for (const { waiting } of demand) {
    for (const pod of waiting.splice(0)) {
      const group = awaited(pod);
      if (group) verdicts.add(pod, { kind: "node-coming", group: group.id });
      else waiting.push(pod);
    }
  }
  if (isGathering(planner.context)) deferPurchase(planner, demand.filter(isWaiting), verdicts);
  const creation = planner.provisioner.createGroupIfNeeded(demand, planner.plannedNodes);
  if (creation) {
    const pods = creation.demand.flatMap(({ waiting }) => waiting.splice(0));
    verdicts.addClass(pods, { kind: "group-coming", machineType: creation.machineType });
  }
  const unmet = planner.buy(demand, "pods");
  // A pod for which no trial node can be bought still fits where it did.
  planner.assume(unmet.filter(({ needsNewNode }) => needsNewNode).map((each) => ({ ...each, needsNewNode: false })));
  for (const [{ waiting }, group] of planner.testBeliefs(unmet.filter(isWaiting))) {
    for (const pod of waiting.splice(0)) verdicts.add(pod, { kind: "node-coming", group: group.id });
  }
  return unmet.filter(isWaiting);
}

/** Serves each gang after the other pods of its priority and before those of a lower. `unmet` are of those others. */
function serveByPriority(
  planner: ScaleUpPlanner,
  singles: PodEquivalenceGroup[],
  gangs: readonly Gang[],
  verdicts: PodVerdicts,
) {
  const urgent = mostUrgentOf(singles, gangs);
  const unmet = urgent.size > 0 ? servePods(planner, [...urgent], verdicts) : [];
  let rest = singles.filter((alike) => !urgent.has(alike));
  if (buysForMost(planner, [...urgent])) {
    const deferred = [...rest, ...gangs.flatMap(({ demand }) => demand)];
    // Those that have nodes on their way keep them.
    planner.assume(deferred);
    for (const pod of deferred.flatMap(({ waiting }) => waiting)) verdicts.add(pod, { kind: "deferred" });
    planner.context.requeueAt(planner.context.nowMs + 1);
    return { unmet, isPartial: true };
  }

  const gangPlanner = new GangPlanner(planner, verdicts, gangs);
  for (const gang of gangs) {
    const ahead = rest.filter(({ shape }) => shape.priority >= gang.priority);
    rest = rest.filter(({ shape }) => shape.priority < gang.priority);
    if (ahead.length > 0) unmet.push(...servePods(planner, ahead, verdicts));
    gangPlanner.serve(gang);
  }
  return { unmet: [...unmet, ...servePods(planner, rest, verdicts)], isPartial: false };
}

/** Leaves out the gangs that still await a node: the scheduler is right not to bind their pods that fit already. */
function withoutHeldBack(assumed: AssumedPods, gangs: readonly Gang[]): AssumedPods {
  const awaitsNode = (pod: Pod): boolean => !assumed.has(pod) || Boolean(assumed.get(pod)?.planned);
  const heldBack = new Set(gangs.flatMap(({ pods }) => (pods.some(awaitsNode) ? pods : [])));
  return heldBack.size > 0 ? new Map([...assumed].filter(([pod]) => !heldBack.has(pod))) : assumed;
}

function reasonOfAssumed(context: ScaleUpContext, bought: BoughtNodes, pod: Pod, host: NodeInfo): PodReason {
  const group = context.projected.upcoming.get(host);
  if (group) return { kind: bought.has(host) ? "buying" : "node-coming", group: group.id };
  if (host.planned) return { kind: "deferred" };
  return disagreementOver(context, pod, host.name) ?? { kind: "fits-existing", node: host.name };
}

/** Serves in turn: pending pods, those of interrupted nodes, ProvisioningRequests, pods to come, and spare capacity. */
export function scaleUp(state: StateContext, projected: ProjectedCluster): ScaleUpResult {
  state.requeueAt(state.snapshot.gathersUntilMs ?? 0);
  reviewMismatches(state);
  noteReclaimedNodes(state);
  for (const group of state.groups) reviewUse(state, group);
  const context = scaleUpContext(state, projected);
  const [verdicts, requests, spare] = [new PodVerdicts(), new Requests(context), new SpareCapacity(context)];
  const interrupted = new InterruptedPods(context);
  const { singles, gangs } = pendingDemand(context, verdicts, requests);
  const pending = [...singles, ...gangs.flatMap((gang) => gang.demand)];
  const proactive = new ProactiveScaleUp(context, countWaiting(pending));
  const demand = [...pending, ...interrupted.demand, ...requests.demand, ...proactive.demand, ...spare.demand];
  noteMispredictions(context, demand);
  const gates = new Gates(context, pending);
  const nominations = new Nominations(context, pending);
  const planner = new ScaleUpPlanner(context, demand, nominations);

  const { unmet, isPartial } = serveByPriority(planner, singles, gangs, verdicts);
  const misses = missesOf(context, planner.plannedNodes, samplesOf(unmet));
  const assumedPending = new Map(planner.assumed);
  const awaitingRoom = isPartial ? new Set<string>() : interrupted.serve(planner);
  if (!isPartial) requests.provide(planner);
  const atLimit = misses
    .map((each) => each.filter(({ obstacle }) => obstacle.kind === "limit"))
    .find((each) => each[0]);
  if (atLimit) {
    spare.yieldTo(atLimit);
  } else if (!isPartial) {
    proactive.provide(planner);
    spare.keep(planner, contestedGroupsOf(context, planner.plannedNodes, misses));
  }
  planner.testBeliefs(copyDemand(planner.shortfall));
  warnOfLimits(context, planner.plannedNodes);

  const bought = planner.emitScaleUps();
  if (!isPartial) planner.provisioner.deleteIdleGroups();
  noteMismatches(context, withoutHeldBack(assumedPending, gangs), bought);
  for (const [group, shapes] of shapesBoughtFor(bought, assumedPending)) notePurchase(context, group, shapes);
  gates.rememberOpeningLast(bought, planner.plannedNodes.openingLast);
  rememberAssignments(context, planner.assumed, nominations.names);
  rememberPurchases(context, shapesBoughtFor(bought, planner.assumed), samplesOf(demand));

  for (const [pod, host] of assumedPending) {
    verdicts.add(pod, reasonOfAssumed(context, bought, pod, host));
    if (!host.planned) projected.reservedFor.set(pod, `pod ${podPath(pod)}`);
  }
  unmet.forEach(({ waiting }, i) => {
    if (!state.healthy) verdicts.addClass(waiting, { kind: "cluster-unhealthy" });
    else if (context.expanders.question) verdicts.addClass(waiting, { kind: "deferred" });
    else verdicts.addClass(waiting, { kind: "no-group", misses: misses[i] ?? [] });
  });
  const isFinal = (i: number): boolean =>
    state.healthy && !context.expanders.question && !misses[i]?.some(({ obstacle }) => obstacle.kind === "busy");
  return {
    pods: [...verdicts.list(), ...requests.podVerdicts],
    nominations: nominations.of(assumedPending),
    gates: gates.shutFor(assumedPending),
    batch: { requests: requests.verdicts, buffers: isPartial ? [] : spare.bufferVerdicts(bought, planner.assumed) },
    lowerBoundPerHour: boundOfPurchase(context, bought, planner.assumed),
    awaitingRoom,
    isPartial,
    gathersPods: planner.gathersPods,
    isBuying: isGathering(context) || context.actions.some(({ kind }) => kind === "grow"),
    priorityOf: context.priorityOf,
    podsAwaitNodes: [...assumedPending.values()].some(({ planned }) => planned),
    unserved: unmet.flatMap(({ waiting }, i) => (isFinal(i) ? waiting : [])),
  };
}
