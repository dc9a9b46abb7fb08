/** Consolidation runs one move at a time, and takes the nodes that it wants out of ordinary scale-down's hands. */
import { CONSOLIDATION_KEY, type Move } from "../../../../model/move.ts";
import type { ConsolidationHold, NodeReason } from "../../../../model/reasons.ts";
import { retain } from "../../../draft.ts";
import { withinWindows } from "../../../time-windows.ts";
import { isManaged, standingReason } from "../../eligibility.ts";
import type { Shrinking } from "../../shrinking.ts";
import { exemptionOf } from "./candidates.ts";
import { Consolidation } from "./consolidation.ts";
import { follow, type Progress, replacementsOf } from "./progress.ts";
import { delayOf, propose } from "./proposal.ts";

/** A setback weighs as much as this many moves that ended well. */
const SETBACK_WEIGHT = 2;
const TOLERATED_WEIGHT = 2 * SETBACK_WEIGHT;

const held = (hold: ConsolidationHold): NodeReason => ({ kind: "consolidation", hold });

/** Why no move may begin now. */
function closureOf({ draft, memory: { setbacks } }: Consolidation): ConsolidationHold | undefined {
  const { inside, changesAtMs } = withinWindows(draft.settings.policy.disruption.windows, draft.nowMs);
  draft.isBefore(changesAtMs);
  if (!inside) return { why: "outside-window", untilMs: changesAtMs };
  if (!setbacks || setbacks.weight <= TOLERATED_WEIGHT) return undefined;
  const { initialMs, resetMs } = draft.settings.grow.backoff;
  const restMs = Math.min(resetMs, initialMs * 2 ** (setbacks.weight - TOLERATED_WEIGHT - 1));
  const untilMs = setbacks.lastMs + restMs;
  return draft.isBefore(untilMs) ? { why: "resting", untilMs, after: setbacks.why } : undefined;
}

function end(consolidation: Consolidation, move: Move, progress: Exclude<Progress, { kind: "going" }>): void {
  const { draft, memory } = consolidation;
  const { setbacks } = memory;
  const recent = setbacks && draft.nowMs < setbacks.lastMs + 2 * draft.settings.grow.backoff.resetMs;
  const weight = recent ? setbacks.weight : 0;
  memory.move = undefined;
  memory.search = undefined;
  if (progress.kind === "done") {
    memory.setbacks = setbacks && weight > 1 ? { ...setbacks, weight: weight - 1 } : undefined;
    return;
  }
  if (progress.setback) memory.setbacks = { weight: weight + SETBACK_WEIGHT, lastMs: draft.nowMs, why: progress.why };
  draft.notices.push({ kind: "move-dropped", nodes: move.retire, why: progress.why });
  // New nodes that are still empty have never been needed, so they go without waiting out the timer.
  for (const { node, pool } of replacementsOf(consolidation, move)) {
    if (draft.cluster.loadOf(node.key).workloadCount === 0)
      draft.memory.unneededSinceMs.set(node.key, draft.nowMs - pool.options.unneededMs);
  }
  // The next pass lifts the taints.
  draft.isBefore(draft.nowMs + 1);
}

/** Gives the nodes of this move and of likely later ones their reasons, which keeps scale-down off them. */
function claim(consolidation: Consolidation): void {
  const { draft, fleet, shrinking, memory } = consolidation;
  const { move } = memory;
  const { reasons } = shrinking;
  const reserve = (name: string, reason: NodeReason): void => {
    if (!reasons.has(name)) reasons.set(name, reason);
    shrinking.withhold(name);
  };
  if (move) {
    const retiring = consolidation.members(move.retire);
    const groups = move.buy.map(({ group }) => group);
    const delay = move.phase === "proposed" ? delayOf(consolidation, retiring) : undefined;
    const reason =
      move.phase === "buying" ? held({ why: "awaits-replacement", groups }) : (delay ?? { kind: "queued" });
    for (const member of retiring) {
      if (!draft.memory.removals.has(member.node.key)) shrinking.floors.giveUp(member);
      reserve(member.node.key, reason as NodeReason);
    }
    const homes = [...move.receivers, ...replacementsOf(consolidation, move).map(({ node }) => node.key)];
    for (const name of homes) reserve(name, held({ why: "receiving", from: move.retire }));
    shrinking.drainsHeld = move.phase !== "proposed";
  }
  retain(draft.memory.wastefulSinceMs, (name) => {
    const member = fleet.members.get(name);
    return member?.state === "ready" && isManaged(member) && standingReason(draft, fleet, member)?.kind !== "disabled";
  });
  for (const name of draft.memory.wastefulSinceMs.keys()) reserve(name, held({ why: "in-line" }));
}

/** A node above the threshold is not safe from consolidation, so the true reason for its staying is another. */
function explainKept(consolidation: Consolidation, closure: ConsolidationHold | undefined): void {
  const { draft, shrinking, memory } = consolidation;
  const { minSaving } = draft.settings.consolidation;
  const searching = memory.move !== undefined || memory.search?.offset !== 0;
  const general = held(closure ?? (searching ? { why: "in-line" } : { why: "small-saving", minSaving }));
  for (const [name, { kind }] of shrinking.reasons) {
    const [member] = kind === "utilized" || kind === "no-room" ? consolidation.members([name]) : [];
    if (member?.state !== "ready") continue;
    const known = draft.memory.crowded.get(name)?.reason;
    const byPod = !closure && known?.kind === "held-by-pod" ? known : undefined;
    const exemption = exemptionOf(consolidation, member);
    // A group is held in every scale-up on some providers, which is no news about its busy nodes.
    if (exemption?.kind !== "group-held") shrinking.reasons.set(name, exemption ?? byPod ?? general);
  }
}

/** Takes the move a step further, or looks for one. `shrink` runs ordinary scale-down on the nodes that are left. */
export function consolidate(shrinking: Shrinking, priorityOf: (groupId: string) => number, shrink: () => void): void {
  const { draft } = shrinking;
  if (!draft.settings.consolidation.enabled) {
    draft.memory.consolidation.delete(CONSOLIDATION_KEY);
    draft.memory.wastefulSinceMs.clear();
    return shrink();
  }
  const consolidation = new Consolidation(shrinking, priorityOf);
  const { memory } = consolidation;
  const begun = memory.move?.phase === "proposed" ? undefined : memory.move;
  const progress = begun && follow(consolidation, begun);
  if (progress?.kind === "going") memory.move = progress.move;
  else if (progress) end(consolidation, begun, progress);

  const closure = closureOf(consolidation);
  // A search would delay a purchase for pods, and would not know of the nodes that a dropped move still fences.
  const inOpenPass = !draft.actions.some(({ kind }) => kind === "grow") && progress?.kind !== "dropped";
  if (closure && progress?.kind !== "going") {
    memory.move = undefined;
    memory.search = undefined;
    draft.memory.wastefulSinceMs.clear();
  } else if (progress?.kind !== "going" && inOpenPass) {
    propose(consolidation);
  }
  claim(consolidation);
  shrink();
  explainKept(consolidation, closure);
}
