/**
 * The state machine of every removal. Many commands run at a time.
 *
 *   launching   its replacements are on their way
 *   tainting    its nodes get the deletion taint, so that no evicted pod lands on one that is drained later
 *   draining    drains start as parallelism and budgets allow, and the room is checked again before each
 *   deleting    all are drained, and the cloud deletes their machines
 *
 * A command that buys nothing and needs no free room to itself starts in `draining`.
 */

import { type Command, isInProgress } from "../../model/command.ts";
import { MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import { isLifecycleCause } from "../../model/lifecycle.ts";
import { type Pod, podPath } from "../../model/pod.ts";
import { CANDIDATE_TAINT, DELETION_TAINT, hasTaint } from "../../model/taints.ts";
import type { PlanContext } from "../context.ts";
import { canWrite } from "../state/writes.ts";
import type { DrainPlan } from "./drain-plan.ts";
import { continueDrain, deleteInstances, keepReason, startDrain } from "./drains.ts";
import { type Drains, movedPodsOf, type Proposal } from "./ledger.ts";
import type { Abort, DisruptionContext, Ending, Method } from "./method.ts";
import { backOffNode } from "./node-backoff.ts";
import { isDeletionSent, type ManagedNode, managedNodes, nameOf, removalHoldOf } from "./nodes.ts";
import {
  awaitedGroupsOf,
  claimJoinedNodes,
  joinedNamesOf,
  lacksDaemons,
  launchFailureOf,
  orderFrom,
} from "./replacements.ts";
import { ARRIVAL_ORDERS } from "./simulate-drain.ts";
import { release } from "./taints.ts";

/** How long a command waits for its next drain to become possible, as when a budget has to recover. */
const LONGEST_STALL_MS = 10 * MINUTE_MS;
/** How long the first eviction waits for soft taints, and for the daemons of new nodes. */
const LONGEST_SETTLING_MS = 15 * SECOND_MS;

const requestAnotherPass = (context: PlanContext): void => context.requeueAt(context.nowMs + 1);

/** Turns a granted proposal into a command. Its replacements are bought at the end of the pass. */
export function startCommand(context: PlanContext, method: Method, proposal: Proposal, drains: Drains): Command {
  const { cause, replacements = [], destinations = [], policy = {} } = proposal;
  const nodes = proposal.nodes.map(nameOf);
  const drainsAtOnce = !policy.exclusive && (nodes.length === 1 || policy.atomic);
  const phase = replacements.length > 0 ? "launching" : drainsAtOnce ? "draining" : "tainting";
  const bootMs = replacements.map(({ options }) => options.provisionMs + options.startupMs);
  const command: Command = {
    method: method.name,
    cause,
    nodes,
    pending: phase === "draining" ? [] : nodes,
    replacements: replacements.map(orderFrom),
    destinations,
    policy,
    phase,
    sinceMs: context.nowMs,
    deadlineMs: context.nowMs + (phase === "launching" ? Math.max(...bootMs) : LONGEST_STALL_MS),
  };
  context.stored.commands.set(`${nodes[0]}@${context.nowMs}`, command);
  if (phase === "draining") for (const [member, drain] of drains) startDrain(context, command, member, drain);
  if (phase === "tainting") requestAnotherPass(context);
  return command;
}

/** Takes every command a step further, and books in the ledger what each still needs. */
export class CommandRunner {
  readonly endings: Ending[] = [];
  readonly #context: DisruptionContext;
  readonly #methods: readonly Method[];
  readonly #unserved: Set<Pod>;
  readonly #launching: Command[] = [];
  readonly #drained: ManagedNode[] = [];

  constructor(context: DisruptionContext, methods: readonly Method[]) {
    this.#context = context;
    this.#methods = methods;
    this.#unserved = new Set(context.scaleUp.unserved);
  }

  run(): void {
    const context = this.#context;
    const { ledger } = context;
    const { commands } = context.stored;
    claimJoinedNodes(context);
    for (const [id, before] of commands) {
      const command = this.#advance(before);
      if (command.nodes.length > 0) commands.set(id, command);
      else commands.delete(id);
      if (command.phase === "launching" && !command.aborted) this.#launching.push(command);
      ledger.claim(command.nodes);
      if (isInProgress(command)) ledger.claim([...command.destinations, ...joinedNamesOf(command)]);
    }
    deleteInstances(context, this.#drained);
  }

  #advance(before: Command): Command {
    const context = this.#context;
    const members = managedNodes(context, before.nodes);
    const pending = members.filter((member) => before.pending.includes(nameOf(member)));
    const started = members.filter((member) => !pending.includes(member));
    const running = started.filter((member) => this.#keepDraining(before, member));
    let command: Command = { ...before, nodes: members.map(nameOf), pending: pending.map(nameOf) };

    const stopped = started.find((member) => !running.includes(member));
    const next = stopped
      ? { why: `the removal of ${nameOf(stopped)} did not go through`, mayRecur: true }
      : pending.length > 0
        ? this.#advancePending(command, pending)
        : command;
    command = "why" in next ? this.#abort(command, running, next) : next;

    const drained = running.filter((member) => context.stored.removals.get(nameOf(member))?.phase === "drained");
    const allDrained = drained.length === command.nodes.length;
    const deletable = drained.filter((member) => removalHoldOf(member) === undefined);
    if (deletable.length === command.nodes.length || !command.policy.atomic) this.#drained.push(...deletable);
    if (!allDrained) return command;
    if (isInProgress(command)) this.endings.push({ command });
    return { ...command, phase: "deleting" };
  }

  #methodOf({ method }: Command): Method | undefined {
    return this.#methods.find(({ name }) => name === method);
  }

  #abortReason(command: Command, member: ManagedNode): string | undefined {
    return this.#methodOf(command)?.abortReason?.(this.#context, member) ?? keepReason(this.#context, member);
  }

  /** False when the node's drain has failed, or is called off here. */
  #keepDraining(command: Command, member: ManagedNode): boolean {
    const removal = this.#context.stored.removals.get(nameOf(member));
    // Its machine may be going at this moment, and pods must not return to it.
    if (!removal || isDeletionSent(member)) return removal !== undefined;
    const why =
      this.#abortReason(command, member) ?? continueDrain(this.#context, command, member, removal, this.#unserved);
    if (why) this.#callOff(member, why);
    return !why;
  }

  #callOff(member: ManagedNode, why: string): void {
    const context = this.#context;
    const { ledger } = context;
    release(context, nameOf(member), why);
    context.stored.unneededSinceMs.delete(nameOf(member));
    ledger.claim([nameOf(member)]);
  }

  /** Drains that have started go on, unless the command is atomic. The taints of the other nodes become orphans. */
  #abort(command: Command, running: readonly ManagedNode[], abort: Abort): Command {
    const context = this.#context;
    const calledOff = command.policy.atomic ? running.filter((member) => !isDeletionSent(member)) : [];
    for (const member of calledOff) this.#callOff(member, "another node stays, and they can only go together");
    if (isInProgress(command)) {
      this.endings.push({ command, abort });
      // The same proposal would otherwise be granted again at once, and buy its replacements anew.
      if (abort.mayRecur && !this.#methodOf(command)?.hasOwnBackoff)
        for (const name of command.pending)
          backOffNode(context.stored, name, abort.why, context.settings, context.nowMs);
      // Replacements that are still empty have never been needed, so they go without waiting out the timer.
      for (const { node, group } of managedNodes(context, joinedNamesOf(command)))
        if (context.cluster.loadOf(node.key).workloadCount === 0)
          context.stored.unneededSinceMs.set(node.key, context.nowMs - group.options.unneededMs);
    }
    const nodes = running.filter((member) => !calledOff.includes(member)).map(nameOf);
    requestAnotherPass(context);
    return { ...command, nodes, pending: [], destinations: [], aborted: true };
  }

  /** What ends a command in any phase while some of its nodes are pending. */
  #interruptionOf(command: Command, pending: readonly ManagedNode[]): Abort | undefined {
    const context = this.#context;
    if (!context.healthy) return { why: "too many nodes are unready", mayRecur: false };
    for (const member of pending) {
      const why = this.#abortReason(command, member);
      if (why) return { why: `${nameOf(member)} stays, as ${why}`, mayRecur: false };
      if (context.nowMs < (member.group.stored.removalRefused?.untilMs ?? -Infinity))
        return { why: `the cloud refused a removal from ${member.group.id}`, mayRecur: true };
    }
    context.requeueAt(command.deadlineMs);
    if (context.nowMs >= command.deadlineMs) return { why: "it made no headway in time", mayRecur: true };
    return launchFailureOf(context, command, this.#launching);
  }

  #advancePending(before: Command, pending: readonly ManagedNode[]): Command | Abort {
    const context = this.#context;
    const { ledger } = context;
    const { nowMs } = context;
    const awaited = awaitedGroupsOf(context, before);
    // A drain has time limits of its own. The deadline moves in steps, so that the stored state seldom changes.
    const isDraining = before.nodes.some(
      (name) => (context.stored.removals.get(name)?.phase ?? "drained") !== "drained",
    );
    const awaitsTurn =
      before.phase !== "launching" && pending.some((member) => ledger.awaitsTurn(before.cause, member));
    const renews = (isDraining || awaitsTurn) && before.deadlineMs < nowMs + LONGEST_STALL_MS / 2;
    let command = renews ? { ...before, deadlineMs: nowMs + LONGEST_STALL_MS } : before;
    const interruption = this.#interruptionOf(command, pending);
    if (interruption) return interruption;
    if (command.phase === "launching" && awaited.length === 0)
      command = { ...command, phase: "tainting", sinceMs: nowMs, deadlineMs: nowMs + LONGEST_STALL_MS };

    const drains = new Map<ManagedNode, DrainPlan>();
    for (const member of pending) {
      const drain = ledger.planDrain(member, true, command.policy);
      if (drain.kind === "drainable") drains.set(member, drain);
      // A pod that holds a node while the replacements boot may well be gone before they are Ready.
      else if (command.phase !== "launching") return { why: `pod ${drain.pod} now holds its node`, mayRecur: true };
    }
    const isEmpty = [...drains.values()].every(({ evicted }) => evicted.length === 0);
    if (command.phase !== "launching" && ledger.mayStartDrain(command.cause, isEmpty, pending[0])) {
      const why = this.#obstacleTo(command, drains);
      if (why) return { why, mayRecur: true };
      command = this.#drainNext(command, drains);
    }

    const { destinations } = command;
    ledger.simulation.commit({
      moved: movedPodsOf(drains),
      replacements: awaited,
      destinations,
      softTainted: ledger.softTainted,
    });
    ledger.simulation.excludeAsDestinations(pending.map(nameOf));
    ledger.minimums.recordPending(pending, awaited);
    return command;
  }

  /**
   * Once a consolidation has bought nodes, one unlucky order of arrival is no cause to abort: most of them must fail.
   * A node that must be replaced can have one more node bought for it, so it takes no such risk.
   */
  #obstacleTo({ cause, destinations }: Command, drains: Drains): string | undefined {
    const { ledger, projected } = this.#context;
    if (ledger.minimums.brokenBy([...drains.keys()])) return "a minimum now needs its nodes";
    const scenario = { moved: movedPodsOf(drains), destinations, softTainted: ledger.softTainted };
    const tolerated = isLifecycleCause(cause) ? 0 : Math.floor(ARRIVAL_ORDERS.length / 2);
    let [fitted, failed] = [0, 0];
    for (const order of ARRIVAL_ORDERS) {
      const result = ledger.simulation.simulateDrain(scenario, order);
      if (result.kind === "fits" && ++fitted >= ARRIVAL_ORDERS.length - tolerated) break;
      if (result.kind === "no-room" && ++failed > tolerated)
        return `${projected.reservedFor.get(result.pod) ?? `pod ${podPath(result.pod)}`} would find no room`;
    }
    return undefined;
  }

  #drainNext(command: Command, drains: Drains): Command {
    const context = this.#context;
    const { ledger } = context;
    const untainted = [...drains.keys()].filter(({ node }) => !hasTaint(node.taints, DELETION_TAINT));
    for (const { node } of untainted) context.actions.push({ kind: "fence", node: node.key });
    if (untainted.length > 0 || !this.#hasSettled(command)) return command;

    let { pending } = command;
    for (const [member, drain] of drains) {
      const { group } = member;
      const groupWaits = !canWrite(group) || removalHoldOf(member) !== undefined;
      const hasPlace = ledger.mayStartDrain(command.cause, drain.evicted.length === 0, member) || command.policy.atomic;
      if (groupWaits || !hasPlace || ledger.budgets.obstacleTo(drain.budgeted)) break;
      ledger.budgets.spend(drain.evicted);
      startDrain(context, command, member, drain);
      pending = pending.slice(1);
    }
    return pending === command.pending ? command : { ...command, pending, phase: "draining" };
  }

  /** Whether the scheduler now sees the cluster as the simulation does. */
  #hasSettled(command: Command): boolean {
    const context = this.#context;
    const { ledger } = context;
    const replacements = managedNodes(context, joinedNamesOf(command));
    const steering = [...managedNodes(context, [...context.stored.consolidatableSinceMs.keys()]), ...replacements];
    const isUnsettled =
      replacements.some((member) => lacksDaemons(context, member)) ||
      steering.some(({ node }) => hasTaint(node.taints, CANDIDATE_TAINT) !== ledger.softTainted.has(node.key));
    context.requeueAt(command.sinceMs + LONGEST_SETTLING_MS);
    return !isUnsettled || context.nowMs >= command.sinceMs + LONGEST_SETTLING_MS;
  }
}
