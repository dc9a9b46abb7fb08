import { type DrainPolicy, isInProgress } from "../../model/command.ts";
import { SECOND_MS } from "../../model/duration.ts";
import { isLifecycleCause } from "../../model/lifecycle.ts";
import { type Pod, podPath } from "../../model/pod.ts";
import type { NodeReason, RemovalCause } from "../../model/reasons.ts";
import { PlannedNodes, scaleUpBlockerOf } from "../scaleup/planned-nodes.ts";
import type { ProjectedCluster } from "../simulation/projected-cluster.ts";
import type { NodeGroupState, StateContext } from "../state/cluster-state.ts";
import { capacityLimitsOf, ResourceLimits } from "../state/resource-limits.ts";
import { usageOf } from "../state/usage.ts";
import { canGrow, canWrite } from "../state/writes.ts";
import { Budgets } from "./budgets.ts";
import { type DrainPlan, type HeldByPod, planDrain } from "./drain-plan.ts";
import { incomingPods } from "./incoming-pods.ts";
import { MinimumSizes } from "./minimums.ts";
import { NodeBudgets } from "./node-budgets.ts";
import { type ManagedNode, nameOf, removalHoldOf } from "./nodes.ts";
import { reviewEvictions } from "./repeated-evictions.ts";
import { ReplacementSpending } from "./replacement-spending.ts";
import { type DrainScenario, DrainSimulation } from "./simulate-drain.ts";
import { softTaintedNodes } from "./taints.ts";

/** A drain that a budget or a slow pod holds up does not keep the next one waiting for longer. */
const LONGEST_TURN_MS = 20 * SECOND_MS;

/** A method's wish to remove some nodes. It is made anew in every pass until it becomes a command. */
export interface Proposal {
  readonly kind: "remove";
  readonly cause: RemovalCause;
  /** In the order in which they are drained. */
  readonly nodes: readonly ManagedNode[];
  /** How long it must have been granted without a break before it starts. */
  readonly waitMs: number;
  /** The group of each node that must be Ready before the first eviction. */
  readonly replacements?: readonly NodeGroupState[];
  /** Nodes that stay and are meant to take the pods. No other proposal may remove them. */
  readonly destinations?: readonly string[];
  readonly policy?: DrainPolicy;
  /** The `--scale-down-delay-after-*` flags do not delay it. */
  readonly ignoresCooldown?: boolean;
  /** For a method that runs timers of its own: when the wait began, and all the nodes that it soft-taints. */
  readonly ownTimers?: { readonly sinceMs: number; readonly softTainted: ReadonlySet<string> };
}

export type Drains = ReadonlyMap<ManagedNode, DrainPlan>;

export type Grant =
  | { readonly kind: "granted"; readonly drains: Drains }
  | { readonly kind: "refused"; readonly node: string; readonly reason: NodeReason };

export const movedPodsOf = (drains: Drains): DrainScenario["moved"] =>
  new Map([...drains].map(([member, { moved }]) => [nameOf(member), moved]));

export const evictsNone = (drains: Drains): boolean =>
  [...drains.values()].every(({ evicted }) => evicted.length === 0);

/**
 * By empty node, what its room is kept for, while pods have yet to land. The scheduler may place those otherwise than the
 * simulation does, and take the room to which a drain would move that reservation.
 */
function unsettledReservationsOf({ stored, cluster }: StateContext, projected: ProjectedCluster): Map<string, string> {
  const { simulation, existing, upcoming, reservedFor } = projected;
  const isUnsettled =
    upcoming.size > 0 ||
    [...stored.commands.values()].some(({ pending }) => pending.length > 0) ||
    [...reservedFor.keys()].some((pod) => cluster.unboundPods.has(pod));
  const holders = new Map<string, string>();
  for (const host of isUnsettled && reservedFor.size > 0 ? existing : []) {
    if (cluster.loadOf(host.name).workloadCount > 0) continue;
    const holder = [...simulation.podsOn(host)].map((pod) => reservedFor.get(pod)).find(Boolean);
    if (holder) holders.set(host.name, holder);
  }
  return holders;
}

/** All that removals compete for in one pass: nodes, room, budgets, minimums, maximums and parallelism. */
export class Ledger {
  readonly minimums: MinimumSizes;
  readonly budgets: Budgets;
  readonly nodeBudgets: NodeBudgets;
  readonly spending: ReplacementSpending;
  /** The nodes that bear the soft taint, or are about to. */
  readonly softTainted: ReadonlySet<string>;
  readonly #context: StateContext;
  readonly #projected: ProjectedCluster;
  readonly #backedOff: ReadonlyMap<string, number>;
  readonly #claimed = new Set<string>();
  readonly #incoming: ReadonlyMap<Pod, string>;
  readonly #incomingByNode: ReadonlyMap<string, Pod>;
  readonly #unsettledReservations: ReadonlyMap<string, string>;
  /** The replacements of granted proposals. */
  readonly #surge: PlannedNodes;
  #simulation: DrainSimulation | undefined;

  constructor(context: StateContext, projected: ProjectedCluster, unserved: readonly Pod[]) {
    this.#context = context;
    this.#projected = projected;
    this.minimums = new MinimumSizes(context);
    this.budgets = new Budgets(context.cluster);
    this.nodeBudgets = new NodeBudgets(context);
    this.softTainted = new Set(softTaintedNodes(context).keys());
    this.#backedOff = reviewEvictions(context);
    this.#incoming = incomingPods(context);
    this.#incomingByNode = new Map([...this.#incoming].map(([pod, node]) => [node, pod]));
    this.#unsettledReservations = unsettledReservationsOf(context, projected);
    this.#surge = new PlannedNodes(ResourceLimits.committed(context, capacityLimitsOf(context)));
    this.spending = new ReplacementSpending(context, projected, unserved);
  }

  get simulation(): DrainSimulation {
    return (this.#simulation ??= new DrainSimulation(this.#context, this.#projected, this.#incoming, this.softTainted));
  }

  isClaimed(name: string): boolean {
    return this.#claimed.has(name);
  }

  /** No later proposal of this pass may remove these nodes. */
  claim(names: Iterable<string>): void {
    for (const name of names) this.#claimed.add(name);
  }

  planDrain(member: ManagedNode, begun = false, policy?: DrainPolicy): DrainPlan | HeldByPod {
    const { cluster, settings, nowMs } = this.#context;
    const rules = { cluster, settings, nowMs, policy, budgets: this.budgets, backedOff: this.#backedOff };
    return planDrain(rules, cluster.sortedPodsOn(nameOf(member)), begun);
  }

  /** What needs a node though it does not run on it. It stops a command under way too. */
  inUseReason({ node, state, twins }: ManagedNode): NodeReason | undefined {
    const twin = twins.find(({ key, ready }) => ready || usageOf(this.#context, key).workloadCount > 0);
    if (twin) return { kind: "shared-machine", node: twin.key };
    const pod = state === "ready" ? this.#incomingByNode.get(node.key) : undefined;
    return pod && { kind: "reserved", holder: `pod ${podPath(pod)}` };
  }

  /** How many nodes the group's maximum and the cluster's limits allow while the old nodes still run. */
  surgeRoomIn(group: NodeGroupState): number {
    return this.#surge.roomIn(group);
  }

  hasSurgeRoomFor(replacements: readonly NodeGroupState[]): boolean {
    const surge = this.#surge.copy();
    return replacements.every((group) => {
      const hasRoom = surge.roomIn(group) > 0;
      surge.add(group, undefined);
      return hasRoom;
    });
  }

  /**
   * Takes all that the proposal needs, or nothing. `byFirstFit` checks the room more cheaply, and is only for a single
   * node that could not start in this pass anyway.
   */
  grant(
    { cause, nodes, replacements = [], destinations = [], ownTimers, policy }: Proposal,
    byFirstFit = false,
  ): Grant {
    const names = nodes.map(nameOf);
    const refuse = (reason: NodeReason, node = names[0] ?? ""): Grant => ({ kind: "refused", node, reason });
    if (!policy?.atomic && nodes.some(({ group }) => group.options.zeroOrMax))
      return refuse({ kind: "group-held", why: "it may only lose all of its nodes at once" });
    const minimum = this.minimums.brokenBy(nodes, replacements);
    if (minimum && cause !== "interruption") return refuse(minimum);
    if (replacements.length > 0 && !this.hasSurgeRoomFor(replacements))
      return refuse({ kind: "group-held", why: "a maximum leaves no room for a replacement" });
    const overspending = this.spending.obstacleTo(nodes, replacements, policy);
    if (overspending) return refuse({ kind: "group-held", why: overspending });

    const drains = new Map<ManagedNode, DrainPlan>();
    for (const member of nodes) {
      const drain = this.planDrain(member, false, policy);
      if (drain.kind !== "drainable") return refuse(drain, nameOf(member));
      drains.set(member, drain);
    }
    const obstacle =
      nodes.length > 1 ? this.budgets.obstacleTo([...drains.values()].flatMap(({ budgeted }) => budgeted)) : undefined;
    if (obstacle)
      return refuse({ kind: "held-by-pod", pod: podPath(obstacle.pod), block: obstacle.block }, obstacle.pod.nodeName);

    const softTainted = ownTimers?.softTainted ?? this.softTainted;
    const moved = movedPodsOf(drains);
    const result = byFirstFit
      ? this.simulation.commitByFirstFit(names[0] ?? "", moved.get(names[0] ?? "") ?? [])
      : this.simulation.commit({ moved, replacements, destinations, softTainted });
    if (result.kind === "no-room" && !policy?.withoutRoom) return refuse(result.reason, result.from);
    this.claim([...names, ...destinations]);
    this.minimums.recordRemoval(nodes, replacements);
    for (const { evicted } of drains.values()) this.budgets.spend(evicted);
    for (const group of replacements) this.#surge.add(group, undefined);
    this.spending.record(replacements);
    if (isLifecycleCause(cause)) this.nodeBudgets.recordGrant(nodes, cause);
    return { kind: "granted", drains };
  }

  /**
   * Whether the limits on parallel removals allow one more. A drained node that its group cannot delete does not count.
   * Those limits do not apply to a lifecycle cause, which the node budgets admitted when it was granted.
   */
  mayStartDrain(
    { cause, policy }: Pick<Proposal, "cause" | "policy">,
    isEmpty: boolean,
    member?: ManagedNode,
  ): boolean {
    if (isLifecycleCause(cause)) return isEmpty || !member || !this.awaitsTurn(cause, member);
    if (cause === "consolidated" && member && this.nodeBudgets.holdOf(member.group, "consolidation")) return false;
    const { scaleDown, consolidation } = this.#context.settings;
    const isOfSurplus = cause === "consolidated" && !policy?.exclusive;
    const maxDrains = Math.max(scaleDown.maxDrains, isOfSurplus ? consolidation.maxSurplusDrains : 0);
    let [removals, drains] = [0, 0];
    for (const [name, removal] of this.#context.stored.removals) {
      const going = this.#context.members.get(name);
      if (removal.phase === "drained" && going && (going.group?.reading.error ?? removalHoldOf(going))) continue;
      if (isLifecycleCause(removal.cause)) continue;
      removals++;
      if (!removal.empty && removal.phase !== "drained") drains++;
    }
    return removals < scaleDown.maxRemovals && (isEmpty || drains < maxDrains);
  }

  /**
   * The replaced nodes of a group evict in turn. The scheduler would mix the pods of drains that evict together, in
   * an order that no simulation has tried.
   */
  awaitsTurn(cause: RemovalCause, { group }: ManagedNode): boolean {
    if (!isLifecycleCause(cause) || cause === "interruption") return false;
    const context = this.#context;
    return [...context.stored.removals].some(([name, removal]) => {
      if (removal.group !== group.id || context.nowMs >= removal.startedMs + LONGEST_TURN_MS) return false;
      context.requeueAt(removal.startedMs + LONGEST_TURN_MS);
      const { workloadCount, terminatingCount } = usageOf(context, name);
      return workloadCount > terminatingCount;
    });
  }

  /** What a proposal that is due must still wait for. `isEmpty` says that it evicts no pod. */
  queueReason({ cause, nodes, replacements = [], policy = {} }: Proposal, isEmpty: boolean): NodeReason | undefined {
    const { commands, removals } = this.#context.stored;
    if (cause === "interruption" && replacements.length === 0) return undefined;
    if (replacements.some((group) => scaleUpBlockerOf(this.#context, group)))
      return { kind: "group-held", why: "no replacement can be bought at present" };
    const isWritable =
      replacements.length > 0 ? replacements.every(canGrow) : nodes.every(({ group }) => canWrite(group));
    if (!isWritable) return { kind: "queued", behind: "group-write" };
    const holder = nodes.map((member) => this.#unsettledReservations.get(nameOf(member))).find(Boolean);
    if (holder && cause === "underutilized") return { kind: "reserved", holder };
    const yields = !isEmpty && !policy.force;
    if (yields && [...commands.values()].some((command) => command.policy.exclusive && isInProgress(command)))
      return { kind: "queued", behind: "consolidation" };
    if (policy.exclusive && [...removals.values()].some(({ empty, phase }) => !empty && phase !== "drained"))
      return { kind: "queued", behind: "drains" };
    if (replacements.length === 0 && !isEmpty && nodes.some((member) => this.awaitsTurn(cause, member)))
      return { kind: "replacement", hold: { why: "in-line" } };
    return this.mayStartDrain({ cause, policy }, isEmpty) ? undefined : { kind: "queued" };
  }
}
