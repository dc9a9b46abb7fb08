/** With `--consolidate`, nodes go whatever their utilization when their pods can run for less. One command at a time. */
import { CONSOLIDATION_KEY, type ConsolidationMemory, isInProgress } from "../../../../model/command.ts";
import type { ConsolidationHold, NodeReason } from "../../../../model/reasons.ts";
import { type Draft, type Mutable, retain } from "../../../draft.ts";
import { closureOf } from "../../../grow/cart.ts";
import { upcomingOf } from "../../../survey/fleet.ts";
import { withinWindows } from "../../../time-windows.ts";
import type { Proposal } from "../../ledger.ts";
import type { Ending, Method, MethodInput } from "../../method.ts";
import { disabledReason, managedNodes, unremovableReason } from "../../nodes.ts";
import { exemptionOf } from "./candidates.ts";
import { updateProposal } from "./proposal.ts";

const NAME = "consolidation";
/** An aborted command weighs as much as this many that ended well. */
const SETBACK_WEIGHT = 2;
const TOLERATED_WEIGHT = 2 * SETBACK_WEIGHT;

const held = (hold: ConsolidationHold): NodeReason => ({ kind: "consolidation", hold });

const isRunning = ({ memory }: Draft): boolean =>
  [...memory.commands.values()].some((command) => command.method === NAME && isInProgress(command));

/** Why no command may start now. */
function blockerOf(draft: Draft, { setbacks }: ConsolidationMemory): ConsolidationHold | undefined {
  const { inside, changesAtMs } = withinWindows(draft.settings.policy.disruption.windows, draft.nowMs);
  draft.isBefore(changesAtMs);
  if (!inside) return { why: "outside-window", untilMs: changesAtMs };
  if (!setbacks || setbacks.weight <= TOLERATED_WEIGHT) return undefined;
  const { initialMs, resetMs } = draft.settings.grow.backoff;
  const untilMs = setbacks.lastMs + Math.min(resetMs, initialMs * 2 ** (setbacks.weight - TOLERATED_WEIGHT - 1));
  return draft.isBefore(untilMs) ? { why: "resting", untilMs, after: setbacks.why } : undefined;
}

function recordEnding(draft: Draft, memory: Mutable<ConsolidationMemory>, { command, abort }: Ending): void {
  const { setbacks } = memory;
  const isRecent = setbacks && draft.nowMs < setbacks.lastMs + 2 * draft.settings.grow.backoff.resetMs;
  const weight = isRecent ? setbacks.weight : 0;
  if (!abort) memory.setbacks = setbacks && weight > 1 ? { ...setbacks, weight: weight - 1 } : undefined;
  else draft.notices.push({ kind: "move-dropped", nodes: command.nodes, why: abort.why });
  if (abort?.mayRecur) memory.setbacks = { weight: weight + SETBACK_WEIGHT, lastMs: draft.nowMs, why: abort.why };
}

function nextProposal(input: MethodInput, memory: Mutable<ConsolidationMemory>): Proposal | undefined {
  const { draft, fleet, ledger } = input;
  const candidates = input.candidates
    .filter(({ member, isEmpty }) => member.state === "ready" && !isEmpty && !member.pool.options.zeroOrMax)
    .map(({ member }) => member)
    .filter((member) => !exemptionOf(input, member));
  // A group that awaits nodes is left out, since the room on those may make a purchase needless.
  const replacementGroups = fleet.pools.filter(
    (pool) => !closureOf(draft, pool) && upcomingOf(pool) === 0 && ledger.surgeRoomIn(pool) > 0,
  );
  return updateProposal({ ...input, replacementGroups }, memory, candidates);
}

export const consolidation: Method = {
  name: NAME,

  *propose(input) {
    const { draft, fleet, endings, scaleUp } = input;
    const { consolidatableSinceMs } = draft.memory;
    if (!draft.settings.consolidation.enabled) {
      draft.memory.consolidation.clear();
      return consolidatableSinceMs.clear();
    }
    const memory = { ...draft.memory.consolidation.get(CONSOLIDATION_KEY) };
    draft.memory.consolidation.set(CONSOLIDATION_KEY, memory);
    for (const ending of endings) recordEnding(draft, memory, ending);
    retain(consolidatableSinceMs, (name) =>
      managedNodes(fleet, [name]).some((member) => member.state === "ready" && !disabledReason(draft, member)),
    );

    const running = isRunning(draft);
    const isBlocked = !running && blockerOf(draft, memory) !== undefined;
    if (isBlocked) consolidatableSinceMs.clear();
    if (running || isBlocked || endings.length > 0) [memory.proposal, memory.search] = [undefined, undefined];
    // A search would delay a purchase for pods, and would not count the nodes that an aborted command has tainted.
    const maySearch = !running && !isBlocked && !scaleUp.isBuying && !endings.some(({ abort }) => abort);
    const proposal = maySearch ? nextProposal(input, memory) : undefined;
    if (proposal) yield proposal;
    yield { kind: "hold", nodes: [...consolidatableSinceMs.keys()], reason: held({ why: "in-line" }) };
  },

  abortReason({ settings, memory }, { node, state }) {
    if (!settings.consolidation.enabled) return "consolidation was switched off";
    // Evicting its daemons may well make a drained node unready.
    return state === "ready" || memory.removals.has(node.key) ? undefined : "it is no longer ready";
  },

  // A node above the threshold is not safe from consolidation, so the true reason for its staying is another.
  explain(context) {
    const { draft, fleet } = context;
    const memory = draft.memory.consolidation.get(CONSOLIDATION_KEY);
    if (!memory) return () => undefined;
    const blocker = blockerOf(draft, memory);
    const isSearching = memory.proposal !== undefined || memory.search?.offset !== 0;
    const { minSaving } = draft.settings.consolidation;
    const general = held(blocker ?? (isSearching ? { why: "in-line" } : { why: "small-saving", minSaving }));
    return (member, { kind }) => {
      if ((kind !== "utilized" && kind !== "no-room") || member.state !== "ready") return undefined;
      const unremovable = unremovableReason(draft, fleet, member);
      // A group is held in every scale-up on some providers, which is no news about its busy nodes.
      if (unremovable?.kind === "group-held" || member.pool.options.zeroOrMax) return undefined;
      const refusal = draft.memory.refusals.get(member.node.key)?.reason;
      const byPod = !blocker && refusal?.kind === "held-by-pod" ? refusal : undefined;
      return unremovable ?? exemptionOf(context, member) ?? byPod ?? general;
    };
  },
};
