/**
 * Where pods come and go, a tight packing soon comes apart again, and steering does most of the work for nothing.
 * There, evictions are spent on the nodes that have stayed surplus. Each is a command, and many run at a time.
 */
import { byKey } from "../../../../model/cluster.ts";
import type { NodeReason } from "../../../../model/reasons.ts";
import { addedPerHour, marginalPerHour } from "../../../state/prepaid.ts";
import { estimatePerHour } from "../../../state/price.ts";
import { poolOf } from "../../../state/trends.ts";
import { usageOf } from "../../../state/usage.ts";
import { delayOf } from "../../delays.ts";
import type { Proposal } from "../../ledger.ts";
import type { Wait } from "../../method.ts";
import { type ManagedNode, nameOf } from "../../nodes.ts";
import { surplusDueMs } from "../../surplus-nodes.ts";
import { priced, type SearchContext } from "./candidates.ts";
import { worthEvictingTest } from "./eviction-rate.ts";
import { tryOption } from "./objections.ts";

/** Filter runs that one pass may spend on simulations. */
const EFFORT = 100_000;
/** Pods that ask for less than this share of their node's price are worth moving to another size or shape. */
const POOR_FIT = 0.5;

/** Whether a replacement could gain what would outlast the present pods: a priority, a lower rate, or a far better fit. */
export function offersLastingSaving(context: SearchContext, member: ManagedNode): boolean {
  const { priorityOf } = context.scaleUp;
  const capacity = estimatePerHour(member.node.capacity);
  if (estimatePerHour(usageOf(context, nameOf(member)).workload) < POOR_FIT * capacity) return true;
  const mostRate = ((1 - context.settings.consolidation.minSaving) * marginalPerHour(member)) / capacity;
  const pool = member.group.template && poolOf(member.group.template);
  return context.replacementGroups.some(
    (group) =>
      group.template &&
      poolOf(group.template) === pool &&
      (priorityOf(group.id) - priorityOf(member.group.id) ||
        mostRate - addedPerHour([group]) / estimatePerHour(group.template.capacity)) > 0,
  );
}

export function* surplusProposals(
  context: SearchContext,
  candidates: readonly ManagedNode[],
): Generator<Proposal | Wait> {
  const { ledger, stored, nowMs } = context;
  const triedMs = (member: ManagedNode): number => stored.refusals.get(nameOf(member))?.atMs ?? 0;
  for (const member of candidates) context.requeueAt(surplusDueMs(member));
  const due = candidates.filter((member) => nowMs >= surplusDueMs(member));
  const isWorthEvicting = due.length > 0 ? worthEvictingTest(context) : undefined;
  let effortEnds: number | undefined;
  for (const member of due.sort((a, b) => triedMs(a) - triedMs(b) || byKey(a.node, b.node))) {
    const proposal: Proposal = {
      kind: "remove",
      cause: "consolidated",
      nodes: [member],
      waitMs: 0,
      policy: { keepsServing: true },
    };
    const delay: NodeReason | undefined = isWorthEvicting?.(member)
      ? delayOf(context, proposal, nowMs, false)
      : { kind: "consolidation", hold: { why: "many-evictions" } };
    if (delay) {
      yield { kind: "wait", nodes: [nameOf(member)], reason: delay };
      continue;
    }
    effortEnds ??= ledger.simulation.effort + EFFORT;
    if (ledger.simulation.effort > effortEnds || !ledger.mayStartDrain(proposal, false, member)) continue;
    const option = { nodes: priced(context, member), replacements: [], destinations: [] };
    const reason: NodeReason = { kind: "consolidation", hold: { why: "surplus", untilMs: surplusDueMs(member) } };
    // The checks put a more exact reason in its place where they have one.
    stored.refusals.set(nameOf(member), { reason, atMs: nowMs });
    // The ledger names the pod that holds a node.
    if (option.nodes.length === 0 || !tryOption(context, option, ledger.softTainted)) yield proposal;
  }
}
