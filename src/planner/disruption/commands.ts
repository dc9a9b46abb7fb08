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
import { continueDrain, deleteInstances, startDrain } from "./drains.ts";
import { type Drains, evictsNone, movedPodsOf, type Proposal } from "./ledger.ts";
import type { Abort, DisruptionContext, Ending, Method } from "./method.ts";
import { backOffNode } from "./node-backoff.ts";
import { disabledReason, isDeletionSent, type ManagedNode, managedNodes, nameOf, removalHoldOf } from "./nodes.ts";
import {
  awaitedGroupsOf,
  claimJoinedNodes,
  joinedNamesOf,
  lacksDaemons,
  launchFailureOf,
  orderFrom,
} from "./replacements.ts";
import { ARRIVAL_ORDERS, type DrainScenario } from "./simulate-drain.ts";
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

/** What the commands of one pass share as they advance. */
interface CommandContext extends DisruptionContext {
  readonly methods: readonly Method[];
  readonly endings: Ending[];
  /** The pending pods for which no node can be bought, and no drain has been called off yet. */
  readonly unserved: Set<Pod>;
  /** The commands that came earlier in this pass and await their replacements. */
  readonly launching: Command[];
  readonly deletable: ManagedNode[];
}

/** Takes every command a step further, books in the ledger what each still needs, and returns those that ended. */
export function advanceCommands(base: DisruptionContext, methods: readonly Method[]): Ending[] {
  const unserved = new Set(base.scaleUp.unserved);
  const context: CommandContext = { ...base, methods, unserved, endings: [], launching: [], deletable: [] };
  const { ledger, stored } = context;
  claimJoinedNodes(context);
  for (const [id, before] of stored.commands) {
    const command = advance(context, before);
    if (command.nodes.length > 0) stored.commands.set(id, command);
    else stored.commands.delete(id);
    if (command.phase === "launching" && !command.aborted) context.launching.push(command);
    ledger.claim(command.nodes);
    if (isInProgress(command)) ledger.claim([...command.destinations, ...joinedNamesOf(command)]);
  }
  deleteInstances(context, context.deletable);
  return context.endings;
}

function advance(context: CommandContext, before: Command): Command {
  const { removals } = context.stored;
  const members = managedNodes(context, before.nodes);
  const pending = members.filter((member) => before.pending.includes(nameOf(member)));
  const started = members.filter((member) => !pending.includes(member));
  for (const member of started) advanceDrain(context, before, member);
  const running = started.filter((member) => removals.has(nameOf(member)));
  const stopped = started.find((member) => !running.includes(member));

  let command: Command = { ...before, nodes: members.map(nameOf), pending: pending.map(nameOf) };
  let next: Command | Abort = command;
  if (stopped) next = { why: `the removal of ${nameOf(stopped)} did not go through`, mayRecur: true };
  else if (pending.length > 0) next = advancePending(context, command, pending);
  command = "why" in next ? abort(context, command, running, next) : next;

  const drained = running.filter((member) => removals.get(nameOf(member))?.phase === "drained");
  const deletable = drained.filter((member) => removalHoldOf(member) === undefined);
  if (deletable.length === command.nodes.length || !command.policy.atomic) context.deletable.push(...deletable);
  if (drained.length !== command.nodes.length) return command;
  if (isInProgress(command)) context.endings.push({ command });
  return { ...command, phase: "deleting" };
}

const methodOf = ({ methods }: CommandContext, { method }: Command): Method | undefined =>
  methods.find(({ name }) => name === method);

/** Why a node of a command should stay, whether or not its drain has started. */
function keepReason(context: CommandContext, command: Command, member: ManagedNode): string | undefined {
  const own = methodOf(context, command)?.abortReason?.(context, member);
  if (own !== undefined) return own;
  if (disabledReason(context, member)) return "scale-down was switched off for it";
  const inUse = context.ledger.inUseReason(member);
  if (inUse?.kind === "reserved") return `${inUse.holder} is about to start on it`;
  return inUse && "another node uses its machine";
}

function advanceDrain(context: CommandContext, command: Command, member: ManagedNode): void {
  const removal = context.stored.removals.get(nameOf(member));
  // Once its deletion is sent, its machine may be going at this moment, and pods must not return to it.
  if (!removal || isDeletionSent(member)) return;
  const why =
    keepReason(context, command, member) ?? continueDrain(context, command, member, removal, context.unserved);
  if (why) callOff(context, member, why);
}

function callOff(context: DisruptionContext, { node }: ManagedNode, why: string): void {
  release(context, node.key, why);
  context.stored.unneededSinceMs.delete(node.key);
  context.ledger.claim([node.key]);
}

/** Drains that have started go on, unless the command is atomic. The taints of the other nodes become orphans. */
function abort(context: CommandContext, command: Command, running: readonly ManagedNode[], cause: Abort): Command {
  const { cluster, stored, nowMs } = context;
  const calledOff = command.policy.atomic ? running.filter((member) => !isDeletionSent(member)) : [];
  for (const member of calledOff) callOff(context, member, "another node stays, and they can only go together");
  if (isInProgress(command)) {
    context.endings.push({ command, abort: cause });
    // The same proposal would otherwise be granted again at once, and buy its replacements anew.
    if (cause.mayRecur && !methodOf(context, command)?.hasOwnBackoff)
      for (const name of command.pending) backOffNode(context, name, cause.why);
    // Replacements that are still empty have never been needed, so they go without waiting out the timer.
    for (const { node, group } of managedNodes(context, joinedNamesOf(command)))
      if (cluster.loadOf(node.key).workloadCount === 0)
        stored.unneededSinceMs.set(node.key, nowMs - group.options.unneededMs);
  }
  const nodes = running.filter((member) => !calledOff.includes(member)).map(nameOf);
  requestAnotherPass(context);
  return { ...command, nodes, pending: [], destinations: [], aborted: true };
}

/** What ends a command in any phase while some of its nodes are pending. */
function abortOf(context: CommandContext, command: Command, pending: readonly ManagedNode[]): Abort | undefined {
  if (!context.healthy) return { why: "too many nodes are unready", mayRecur: false };
  for (const member of pending) {
    const why = keepReason(context, command, member);
    if (why) return { why: command.nodes.length > 1 ? `${nameOf(member)} stays, as ${why}` : why, mayRecur: false };
    if (context.nowMs < (member.group.stored.removalRefused?.untilMs ?? -Infinity))
      return { why: `the cloud refused a removal from ${member.group.id}`, mayRecur: true };
  }
  context.requeueAt(command.deadlineMs);
  if (context.nowMs >= command.deadlineMs) return { why: "it made no headway in time", mayRecur: true };
  return launchFailureOf(context, command, context.launching);
}

function advancePending(context: CommandContext, before: Command, pending: readonly ManagedNode[]): Command | Abort {
  const { ledger, stored, nowMs } = context;
  const awaited = awaitedGroupsOf(context, before);
  // A drain has time limits of its own. The deadline moves in steps, so that the stored state seldom changes.
  const isDraining = before.nodes.some((name) => (stored.removals.get(name)?.phase ?? "drained") !== "drained");
  const awaitsTurn = before.phase !== "launching" && pending.some((member) => ledger.awaitsTurn(before.cause, member));
  const renews = (isDraining || awaitsTurn) && before.deadlineMs < nowMs + LONGEST_STALL_MS / 2;
  let command = renews ? { ...before, deadlineMs: nowMs + LONGEST_STALL_MS } : before;
  const aborted = abortOf(context, command, pending);
  if (aborted) return aborted;
  if (command.phase === "launching" && awaited.length === 0)
    command = { ...command, phase: "tainting", sinceMs: nowMs, deadlineMs: nowMs + LONGEST_STALL_MS };

  const drains = new Map<ManagedNode, DrainPlan>();
  for (const member of pending) {
    const drain = ledger.planDrain(member, true, command.policy);
    if (drain.kind === "drainable") drains.set(member, drain);
    // A pod that holds a node while the replacements boot may well be gone before they are Ready.
    else if (command.phase !== "launching") return { why: `pod ${drain.pod} now holds its node`, mayRecur: true };
  }
  const scenario = { moved: movedPodsOf(drains), destinations: command.destinations, softTainted: ledger.softTainted };
  // The last leader may have asked to delete one of them. Until a reading tells, that node would count twice against a minimum.
  const mayGoOn = command.phase !== "launching" && !pending.some(isDeletionSent);
  if (mayGoOn && ledger.mayStartDrain(command, evictsNone(drains), pending[0])) {
    const why = ledger.minimums.brokenBy(pending)
      ? "a minimum now needs its nodes"
      : lackOfRoom(context, command, scenario);
    if (why) return { why, mayRecur: true };
    command = drainNext(context, command, drains);
  }

  ledger.simulation.commit({ ...scenario, replacements: awaited });
  ledger.simulation.excludeAsDestinations(pending.map(nameOf));
  ledger.minimums.recordPending(pending, awaited);
  return command;
}

/**
 * Once a consolidation has bought nodes, one unlucky order of arrival is no cause to abort: most of them must fail.
 * A node that must be replaced can have one more node bought for it, so it takes no such risk.
 */
function lackOfRoom({ ledger, projected }: DisruptionContext, { cause }: Command, scenario: DrainScenario) {
  const tolerated = isLifecycleCause(cause) ? 0 : Math.floor(ARRIVAL_ORDERS / 2);
  const pod = ledger.simulation.findFault(scenario, (result) => (result.kind === "no-room" ? result.pod : undefined), {
    tolerated,
  });
  return pod && `${projected.reservedFor.get(pod) ?? `pod ${podPath(pod)}`} would find no room`;
}

function drainNext(context: DisruptionContext, command: Command, drains: Drains): Command {
  const { ledger } = context;
  const untainted = [...drains.keys()].filter(({ node }) => !hasTaint(node.taints, DELETION_TAINT));
  for (const { node } of untainted) context.actions.push({ kind: "fence", node: node.key });
  if (untainted.length > 0 || !hasSettled(context, command)) return command;

  let { pending } = command;
  for (const [member, drain] of drains) {
    const groupWaits = !canWrite(member.group) || removalHoldOf(member) !== undefined;
    const hasPlace = ledger.mayStartDrain(command, drain.evicted.length === 0, member) || command.policy.atomic;
    if (groupWaits || !hasPlace || ledger.budgets.obstacleTo(drain.budgeted)) break;
    ledger.budgets.spend(drain.evicted);
    startDrain(context, command, member, drain);
    pending = pending.slice(1);
  }
  return pending === command.pending ? command : { ...command, pending, phase: "draining" };
}

/** Whether the scheduler now sees the cluster as the simulation does. */
function hasSettled(context: DisruptionContext, command: Command): boolean {
  const replacements = managedNodes(context, joinedNamesOf(command));
  const steering = [...managedNodes(context, context.stored.consolidatableSinceMs.keys()), ...replacements];
  const isUnsettled =
    replacements.some((member) => lacksDaemons(context, member)) ||
    steering.some(({ node }) => hasTaint(node.taints, CANDIDATE_TAINT) !== context.ledger.softTainted.has(node.key));
  context.requeueAt(command.sinceMs + LONGEST_SETTLING_MS);
  return !isUnsettled || context.nowMs >= command.sinceMs + LONGEST_SETTLING_MS;
}
