/** Explanations and warnings. They are derived when all is decided, and no rule reads them. */

import { type Command, isInProgress } from "../../model/command.ts";
import { isLifecycleCause, type ReplacementHold } from "../../model/lifecycle.ts";
import { isMarkedForDeletion } from "../../model/node.ts";
import type { ConsolidationHold, NodeReason, RemovalCause } from "../../model/reasons.ts";
import type { PlanContext } from "../context.ts";
import type { StateContext } from "../state/cluster-state.ts";
import type { DisruptionContext, Method } from "./method.ts";
import { policyHoldOf } from "./node-budgets.ts";
import { isManaged, type ManagedNode, nameOf, unremovableReason } from "./nodes.ts";
import { joinedNamesOf } from "./replacements.ts";
import { isUnderused, utilizationOf } from "./utilization.ts";

const MOST_NAMED = 3;

/** Both kinds of command wait for replacements and have destinations. The cause decides which word the user reads. */
export const reasonOfCause = (cause: RemovalCause, hold: Extract<ConsolidationHold, ReplacementHold>): NodeReason => ({
  kind: isLifecycleCause(cause) ? "replacement" : "consolidation",
  hold,
});

function* reasonsOfCommand({ stored }: PlanContext, command: Command): Generator<[string, NodeReason]> {
  const { cause, nodes, phase, replacements, destinations } = command;
  const groups = [...new Set(replacements.map(({ group }) => group))];
  for (const name of isInProgress(command) ? [...destinations, ...joinedNamesOf(command)] : [])
    yield [name, reasonOfCause(cause, { why: "receiving", from: nodes })];
  for (const name of nodes) {
    const removal = stored.removals.get(name);
    if (removal)
      yield [name, { kind: "removing", cause: removal.cause, ...(removal.waitsFor && { waitsFor: removal.waitsFor }) }];
    else if (phase === "launching") yield [name, reasonOfCause(cause, { why: "awaits-replacement", groups })];
    else yield [name, isLifecycleCause(cause) ? { kind: "replacement", hold: { why: "in-line" } } : { kind: "queued" }];
  }
}

/** Why a node stays that is in no command. `note` is what became of a proposal for it in this pass. */
function reasonToStay(context: DisruptionContext, member: ManagedNode, note?: NodeReason): NodeReason {
  const { ledger } = context;
  const { node } = member;
  if (isMarkedForDeletion(node)) return { kind: "deferred" };
  const unremovable = unremovableReason(context, member);
  const isDue = context.stored.dueNodes.has(node.key);
  const isPassing = !isDue && (unremovable?.kind === "group-held" || unremovable?.kind === "drain-failed");
  if (unremovable && !isPassing) return unremovable;
  if (note) return note;
  if (isDue) return ledger.inUseReason(member) ?? { kind: "deferred" };
  // A busy node would stay without its group's passing troubles, so they are not its reason.
  if (!isUnderused(context, member)) return { kind: "utilized", ...utilizationOf(context, member) };
  const earlier = context.stored.refusals.get(node.key)?.reason;
  return ledger.inUseReason(member) ?? unremovable ?? earlier ?? { kind: "deferred" };
}

export function explainNodes(
  context: DisruptionContext,
  methods: readonly Method[],
  notes: { noteOn(name: string): NodeReason | undefined },
): Map<string, NodeReason> {
  const ofCommands = new Map(
    [...context.stored.commands.values()].flatMap((each) => [...reasonsOfCommand(context, each)]),
  );
  const refiners = methods.flatMap((method) => method.explain?.(context) ?? []);
  const reasons = new Map<string, NodeReason>();
  for (const [name, member] of context.members) {
    if (member.state === "deleting" || !isManaged(member)) {
      reasons.set(name, { kind: member.state === "deleting" ? "deleting" : "unmanaged" });
      continue;
    }
    let reason =
      (member.state === "starting" ? undefined : ofCommands.get(name)) ??
      reasonToStay(context, member, notes.noteOn(name));
    for (const refine of refiners) reason = refine(member, reason) ?? reason;
    const hold = reason.kind === "consolidation" && policyHoldOf(context, member, "consolidation");
    if (hold && !context.ledger.isClaimed(name)) reason = { kind: "replacement", hold };
    const due = context.stored.dueNodes.get(name)?.cause;
    reasons.set(name, due && reason.kind !== "removing" ? { ...reason, due } : reason);
  }
  return reasons;
}

export function warnOfStuckNodes(context: StateContext): void {
  for (const [node, { message, untilMs, count = 1, calledOff }] of context.stored.drainFailures) {
    const times = count > 1 ? ` ${count} times in a row` : "";
    if (context.nowMs < untilMs && (count > 1 || !calledOff))
      context.warn("DrainFailing", `The removal of node ${node} failed${times}: ${message}`, node);
  }
  for (const { id, members } of context.groups) {
    const names = members.filter(({ state }) => state === "unready").map(nameOf);
    if (names.length === 0) continue;
    const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
    const message = `Group ${id} has unready nodes: ${names.slice(0, MOST_NAMED).join(", ")}${more}. \`bellows explain node NAME\` tells when each goes, or why it stays.`;
    context.warn("NodesUnready", message, id);
  }
}
