/** With `--consolidate`, nodes go whatever their utilization when their pods can run for less. */

import { CONSOLIDATION_KEY, type ConsolidationState, isInProgress } from "../../../../model/command.ts";
import { doubledMs, SECOND_MS } from "../../../../model/duration.ts";
import type { ConsolidationHold, NodeReason } from "../../../../model/reasons.ts";
import { withinWindows } from "../../../../model/time-windows.ts";
import { type Mutable, type PlanContext, retain } from "../../../context.ts";
import { scaleUpBlockerOf } from "../../../scaleup/planned-nodes.ts";
import { type NodeGroupState, upcomingOf } from "../../../state/cluster-state.ts";
import type { Proposal } from "../../ledger.ts";
import type { DisruptionContext, Ending, Method, MethodInput, Wait } from "../../method.ts";
import { disabledReason, type ManagedNode, managedNodes, nameOf, unremovableReason } from "../../nodes.ts";
import { steeredTrendsOf } from "../../steering.ts";
import { surplusDueMs } from "../../surplus-nodes.ts";
import { exemptionOf } from "./candidates.ts";
import { updateProposal } from "./proposal.ts";
import { offersLastingSaving, surplusProposals } from "./surplus.ts";
import { Topology } from "./topology.ts";

const NAME = "consolidation";
/** An aborted command weighs as much as this many that ended well. */
const SETBACK_WEIGHT = 2;
const TOLERATED_WEIGHT = 2 * SETBACK_WEIGHT;

const held = (hold: ConsolidationHold): NodeReason => ({ kind: "consolidation", hold });

const isRunning = ({ stored }: PlanContext): boolean =>
  [...stored.commands.values()].some((command) => command.policy.exclusive && isInProgress(command));

const steeredGroupsOf = (context: DisruptionContext): Set<NodeGroupState> =>
  new Set(steeredTrendsOf(context, context.projected).flatMap(({ groups }) => groups));

/** Why no command may start now. */
function blockerOf(context: PlanContext, { setbacks }: ConsolidationState): ConsolidationHold | undefined {
  const { inside, changesAtMs } = withinWindows(context.settings.policy.disruption.windows, context.nowMs);
  context.requeueAt(changesAtMs);
  if (!inside) return { why: "outside-window", untilMs: changesAtMs };
  if (!setbacks || setbacks.weight <= TOLERATED_WEIGHT) return undefined;
  const { initialMs, resetMs } = context.settings.scaleUp.backoff;
  // Where nodes are to go sooner than usual, the first rests are shorter too.
  const firstMs = Math.min(initialMs, Math.max(SECOND_MS, context.settings.groupDefaults.unneededMs / 2));
  const untilMs = setbacks.lastMs + doubledMs(firstMs, setbacks.weight - TOLERATED_WEIGHT - 1, resetMs);
  context.requeueAt(untilMs);
  return context.nowMs < untilMs ? { why: "resting", untilMs, after: setbacks.why } : undefined;
}

function recordEnding(context: PlanContext, stored: Mutable<ConsolidationState>, { command, abort }: Ending): void {
  const { setbacks } = stored;
  const isRecent = setbacks && context.nowMs < setbacks.lastMs + 2 * context.settings.scaleUp.backoff.resetMs;
  const weight = isRecent ? setbacks.weight : 0;
  if (!abort) stored.setbacks = setbacks && weight > 1 ? { ...setbacks, weight: weight - 1 } : undefined;
  else context.notices.push({ kind: "move-dropped", nodes: command.nodes, why: abort.why });
  // A surplus node's drain has bought nothing. It loses its taint as it starts, so only that node waits again.
  if (abort?.mayRecur && command.policy.exclusive)
    stored.setbacks = { weight: weight + SETBACK_WEIGHT, lastMs: context.nowMs, why: abort.why };
}

function* proposals(context: MethodInput, stored: Mutable<ConsolidationState>): Generator<Proposal | Wait> {
  const { ledger } = context;
  const candidates = context.candidates
    .filter(({ member, isEmpty }) => member.state === "ready" && !isEmpty && !member.group.options.zeroOrMax)
    .map(({ member }) => member)
    .filter((member) => !exemptionOf(context, member));
  // A group that awaits nodes is left out, since the room on those may make a purchase needless.
  const replacementGroups = context.groups.filter(
    (group) => !scaleUpBlockerOf(context, group) && upcomingOf(group) === 0 && ledger.surgeRoomIn(group) > 0,
  );
  const searchContext = { ...context, replacementGroups, topology: new Topology(context) };
  const steered = steeredGroupsOf(context);
  yield* surplusProposals(
    searchContext,
    candidates.filter(({ group }) => steered.has(group)),
  );
  const searched = candidates.filter(
    (member) =>
      !ledger.isClaimed(nameOf(member)) && (!steered.has(member.group) || offersLastingSaving(searchContext, member)),
  );
  const proposal = updateProposal(searchContext, stored, searched);
  if (proposal) yield proposal;
}

export const consolidation: Method = {
  name: NAME,
  hasOwnBackoff: true,

  *propose(context) {
    const { endings, scaleUp } = context;
    const { consolidatableSinceMs } = context.stored;
    if (!context.settings.consolidation.enabled) {
      context.stored.consolidation.clear();
      return consolidatableSinceMs.clear();
    }
    const stored = { ...context.stored.consolidation.get(CONSOLIDATION_KEY) };
    context.stored.consolidation.set(CONSOLIDATION_KEY, stored);
    for (const ending of endings) recordEnding(context, stored, ending);
    retain(consolidatableSinceMs, (name) =>
      managedNodes(context, [name]).some((member) => member.state === "ready" && !disabledReason(context, member)),
    );

    const running = isRunning(context);
    const isBlocked = !running && blockerOf(context, stored) !== undefined;
    if (isBlocked) consolidatableSinceMs.clear();
    if (running || isBlocked || endings.length > 0) [stored.proposal, stored.search] = [undefined, undefined];
    // A search would delay a purchase for pods, and would not count the nodes that an aborted command has tainted.
    const maySearch = !running && !isBlocked && !scaleUp.isBuying && !endings.some(({ abort }) => abort);
    if (maySearch) yield* proposals(context, stored);
    yield { kind: "hold", nodes: [...consolidatableSinceMs.keys()], reason: held({ why: "in-line" }) };
  },

  abortReason({ settings, stored }, { node, state }) {
    if (!settings.consolidation.enabled) return "consolidation was switched off";
    // Evicting its daemons may well make a drained node unready.
    return state === "ready" || stored.removals.has(node.key) ? undefined : "it is no longer ready";
  },

  // A node above the threshold is not safe from consolidation, so the true reason for its staying is another.
  explain(context) {
    const stored = context.stored.consolidation.get(CONSOLIDATION_KEY);
    if (!stored) return () => undefined;
    const blocker = blockerOf(context, stored);
    const isSearching = stored.proposal !== undefined || stored.search?.offset !== 0;
    const { minSaving } = context.settings.consolidation;
    const general = held(blocker ?? (isSearching ? { why: "in-line" } : { why: "small-saving", minSaving }));
    const steered = steeredGroupsOf(context);
    const byDefault = (member: ManagedNode): NodeReason => {
      if (blocker || !steered.has(member.group)) return general;
      const untilMs = surplusDueMs(member);
      return held(untilMs < Infinity ? { why: "surplus", untilMs } : { why: "not-surplus" });
    };
    return (member, { kind }) => {
      if ((kind !== "utilized" && kind !== "no-room") || member.state !== "ready") return undefined;
      const unremovable = unremovableReason(context, member);
      // A group is held in every scale-up on some providers, which is no news about its busy nodes.
      if (unremovable?.kind === "group-held" || member.group.options.zeroOrMax) return undefined;
      const refused = context.stored.refusals.get(member.node.key);
      const refusal = refused?.reason;
      const isOwn = refusal?.kind === "held-by-pod" || refusal?.kind === "consolidation";
      // In a steered pool only a node that is due is tried again, so what stopped another may be long over.
      const isCurrent =
        !steered.has(member.group) ||
        context.nowMs >= surplusDueMs(member) ||
        (refused?.atMs ?? 0) >= (stored.search?.atMs ?? Infinity);
      const found = !blocker && isOwn && isCurrent ? refusal : undefined;
      return unremovable ?? exemptionOf(context, member) ?? found ?? byDefault(member);
    };
  },
};
