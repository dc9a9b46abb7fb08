import type { Shortage } from "../../model/batch.ts";
import type { Pod } from "../../model/pod.ts";
import type { NodeInfo } from "../../scheduling/cluster-simulation.ts";
import { FirstFitIndex, freeShareOf } from "../simulation/first-fit.ts";
import type { NodeGroupState } from "../state/cluster-state.ts";
import { ResourceLimits } from "../state/resource-limits.ts";
import { enforcedSizeOf, scheduledSizeOf } from "../state/scheduled-minimums.ts";
import { canGrow, type ScaleUpReason, sendScaleUp } from "../state/writes.ts";
import { assumeAssigned, assumeFirstFit, whilePlacing } from "./assignments.ts";
import { NodeGroupProvisioner } from "./autoprovisioning/provisioner.ts";
import { awaitingLargerNode } from "./co-location.ts";
import type { AssumedPods, BoughtNodes, ScaleUpContext } from "./context.ts";
import {
  copyDemand,
  countWaiting,
  type Demand,
  hasCrossNodeConstraints,
  isWaiting,
  type PodEquivalenceGroup,
} from "./equivalence-groups.ts";
import { estimateWithinLimits } from "./estimate.ts";
import { missesOf } from "./misses.ts";
import type { Nominations } from "./nominations.ts";
import { EXPECTED_COST, TIGHT_PACKING, TIGHT_PACKING_FOR_NOMINEES } from "./objectives.ts";
import { hasUnassignedOnePerNode, onePerNodeFirst, roughCost } from "./one-per-node.ts";
import { PlannedNodes } from "./planned-nodes.ts";
import { buyTrialNodes, type Trials } from "./trials.ts";
import { assignmentsOf, type Recalled, recallAssignments } from "./upcoming-assignments.ts";
import { buyZeroOrMax } from "./zero-or-max.ts";

const MOST_MISSES_TOLD = 5;

function keepFirst<Key>(map: Map<Key, unknown>, count: number): void {
  for (const key of [...map.keys()].slice(count)) map.delete(key);
}

/** Gives every kind of demand its nodes, most urgent first. The new nodes are asked for together at the end. */
export class ScaleUpPlanner {
  readonly context: ScaleUpContext;
  readonly assumed: AssumedPods = new Map();
  readonly provisioner: NodeGroupProvisioner;
  plannedNodes: PlannedNodes;
  /** What gangs, ProvisioningRequests and spare capacity are short of, once each has had its turn. */
  readonly shortfall: PodEquivalenceGroup[] = [];
  gathersPods = false;
  readonly #recalled: Recalled;
  readonly #nominations: Nominations;
  readonly #reasons = new Map<NodeGroupState, ScaleUpReason>();

  /** `demand` is all that this pass will serve, which tells which of the stored assignments still hold. */
  constructor(context: ScaleUpContext, demand: Demand, nominations: Nominations) {
    this.context = context;
    this.provisioner = new NodeGroupProvisioner(context);
    this.plannedNodes = new PlannedNodes(ResourceLimits.committed(context));
    this.#recalled = recallAssignments(context.projected, demand, nominations.names);
    this.#nominations = nominations;
  }

  /** Assumes what fits on existing and upcoming nodes, or on those `within`, and takes those pods out of `demand`. */
  assume(demand: Demand, within?: ReadonlySet<NodeInfo>): void {
    if (demand.length === 0) return;
    this.#assumeInTurn(this.#onePerNodeShouldGoFirst(demand, within) ? onePerNodeFirst(demand) : [demand], within);
  }

  #assumeInTurn(batches: readonly Demand[], within: ReadonlySet<NodeInfo> | undefined): void {
    const { simulation, existing, upcoming } = this.context.projected;
    for (const demand of batches) {
      const assignments = assignmentsOf(this.#recalled, demand).filter(({ host }) => within?.has(host) ?? true);
      for (const admits of this.#nominations.precedence) assumeAssigned(simulation, assignments, this.assumed, admits);
      assumeAssigned(simulation, assignments, this.assumed);
      this.#assumeFirstFit(demand, within ?? [...existing, ...upcoming.keys()]);
    }
  }

  /** One-per-node pods that come late would each need a new node, where they could displace pods that pack tightly. */
  #onePerNodeShouldGoFirst(demand: Demand, within: ReadonlySet<NodeInfo> | undefined): boolean {
    if (!hasUnassignedOnePerNode(this.#recalled, demand)) return false;
    const costAfter = (batches: readonly Demand[]): number => {
      const undo = this.savepoint();
      this.#assumeInTurn(batches, within);
      undo();
      return roughCost(batches.flat(), this.context.growable);
    };
    return costAfter(onePerNodeFirst(copyDemand(demand))) < costAfter([copyDemand(demand)]);
  }

  /** As `assume`, on existing nodes alone. */
  assumeOnExisting(demand: Demand): void {
    this.#assumeFirstFit(demand, this.context.projected.existing);
  }

  #assumeFirstFit(demand: Demand, among: Iterable<NodeInfo>): void {
    if (!demand.some(isWaiting)) return;
    const { simulation } = this.context.projected;
    const hosts = [...among];
    // The fullest nodes come first, so that emptier ones stay free to go.
    const fullestFirst = hosts
      .filter(({ planned }) => !planned)
      .map((host) => ({ host, free: freeShareOf(simulation, host) }))
      .sort((a, b) => a.free - b.free)
      .map(({ host }) => host);
    const firstFit = new FirstFitIndex(simulation, [...fullestFirst, ...hosts.filter(({ planned }) => planned)]);
    let open = demand.filter(({ needsNewNode }) => !needsNewNode);
    whilePlacing(this.assumed, () => {
      for (const alike of open)
        assumeFirstFit(firstFit, alike, this.assumed, simulation.host(alike.sample.nominatedNodeName ?? ""));
      open = open.filter((alike) => isWaiting(alike) && hasCrossNodeConstraints(alike.shape));
    });
  }

  /** Plans nodes for what still waits, and returns what no group can take. It leaves `demand` as it is. */
  buy(demand: Demand, reason: ScaleUpReason, growable = this.context.growable): Demand {
    const context = { ...this.context, growable };
    const isUnderMin = (group: NodeGroupState): boolean =>
      this.plannedNodes.sizeOf(group) < enforcedSizeOf(this.context, group);
    if (!growable.some(isUnderMin) && !demand.some(isWaiting)) return [];
    const hasZeroOrMax = growable.some(({ options }) => options.zeroOrMax);
    const awaiting = new Set(awaitingLargerNode(this.context, this.plannedNodes, demand));
    const rest = demand.filter((alike) => !awaiting.has(alike));
    const unmet = hasZeroOrMax
      ? this.#buyWithZeroOrMax(context, rest, reason)
      : this.#buySingleNodes(context, rest, reason);
    this.provisioner.noteUnmet(unmet);
    return [...unmet, ...awaiting];
  }

  /** Plans single nodes to test the learned facts that strand these pods, and returns the group that each awaits. */
  testBeliefs(unmet: Demand): Trials["awaiting"] {
    const { assumed, awaiting } = buyTrialNodes(this.context, this.plannedNodes, unmet);
    this.#record(assumed, "pods");
    return awaiting;
  }

  /** Returns the function that undoes all that is assumed and bought from here on. It puts no pod back in its group. */
  savepoint(): () => void {
    const { simulation } = this.context.projected;
    const [mark, plannedNodes] = [simulation.mark(), this.plannedNodes.copy()];
    const [pods, reasons] = [this.assumed.size, this.#reasons.size];
    return () => {
      simulation.rollback(mark);
      this.plannedNodes = plannedNodes;
      keepFirst(this.assumed, pods);
      keepFirst(this.#reasons, reasons);
    };
  }

  /** Describes `pods` pods, of which `unmet` got no room beside the nodes planned so far, and why `groups` are no help. */
  shortageOf(pods: number, unmet: Demand, groups = this.context.groups): Shortage {
    const [misses = []] = missesOf({ ...this.context, groups }, this.plannedNodes, unmet[0] ? [unmet[0].sample] : []);
    return {
      pods,
      short: countWaiting(unmet),
      misses: misses.slice(0, MOST_MISSES_TOLD),
      halted: !this.context.healthy,
    };
  }

  /** The ids of the groups on whose new nodes these pods are assumed. */
  groupsAwaitedBy(pods: readonly Pod[]): string[] {
    const hosts = [...new Set(pods.flatMap((pod) => this.assumed.get(pod) ?? []))];
    const groups = hosts.map((host) => this.context.projected.upcoming.get(host) ?? this.plannedNodes.hosts.get(host));
    return [...new Set(groups.flatMap((group) => group?.id ?? []))].sort();
  }

  /** A zero-or-max group is a large step, so it is taken when it outranks all others or when they do not suffice. */
  #buyWithZeroOrMax(context: ScaleUpContext, demand: Demand, reason: ScaleUpReason): Demand {
    const { growable, priorityOf, expanders } = context;
    const zeroOrMax = growable.filter(({ options }) => options.zeroOrMax);
    const startWith = (first: readonly NodeGroupState[]): Demand => {
      const rest = copyDemand(demand);
      this.#record(buyZeroOrMax(this.context, this.plannedNodes, first, rest), reason);
      return this.#buySingleNodes(context, rest, reason);
    };
    const topPriority = Math.max(
      ...growable.filter(({ options }) => !options.zeroOrMax).map(({ id }) => priorityOf(id)),
    );
    const [before, undo] = [this.plannedNodes.copy(), this.savepoint()];
    const unmet = startWith(zeroOrMax.filter(({ id }) => priorityOf(id) > topPriority));
    if (expanders.question) return unmet;
    this.#record(buyZeroOrMax(this.context, this.plannedNodes, zeroOrMax, unmet), reason);

    // Those that had to be bought anyway may have room for pods that got single nodes.
    const taken = zeroOrMax.filter((group) => this.plannedNodes.sizeOf(group) > before.sizeOf(group));
    if (taken.length === 0) return unmet;
    undo();
    return startWith(taken);
  }

  #buySingleNodes(context: ScaleUpContext, demand: Demand, reason: ScaleUpReason): Demand {
    const forPods = reason === "pods" && this.#nominations.coverAll ? TIGHT_PACKING_FOR_NOMINEES : EXPECTED_COST;
    const objective = reason === "headroom" ? TIGHT_PACKING : forPods;
    const { plannedNodes, assumed, unmet } = estimateWithinLimits(context, this.plannedNodes, demand, objective);
    this.plannedNodes = plannedNodes;
    this.#record(assumed, reason);
    return unmet;
  }

  #record(assumed: AssumedPods, reason: ScaleUpReason): void {
    for (const [pod, host] of assumed) {
      this.assumed.set(pod, host);
      const group = this.plannedNodes.hosts.get(host);
      if (group && !this.#reasons.has(group)) this.#reasons.set(group, reason);
    }
  }

  /**
   * Asks for the planned nodes and returns them. A group whose size is in doubt is not written to, and its pods
   * wait the moment that this takes rather than go to a worse group.
   */
  emitScaleUps(): BoughtNodes {
    const { context } = this;
    if (context.expanders.question) context.actions.push(context.expanders.question);
    const grown = new Set<NodeGroupState>();
    for (const [group, count] of this.plannedNodes.counts) {
      if (count === 0 || !canGrow(group)) continue;
      const why =
        this.#reasons.get(group) ?? (group.target < scheduledSizeOf(group) ? "scheduled-minimum" : "min-size");
      sendScaleUp(context, group, count, why);
      group.stored.requestedMs = context.nowMs;
      grown.add(group);
    }
    const bought = new Map([...this.plannedNodes.hosts].filter(([, group]) => grown.has(group)));
    for (const [host, group] of bought) context.projected.upcoming.set(host, group);
    return bought;
  }
}
