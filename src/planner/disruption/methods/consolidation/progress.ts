/** A move that has begun: its new nodes are awaited, then its old ones are fenced off and drained. */
import { MINUTE_MS, SECOND_MS } from "../../../../model/duration.ts";
import type { Move, MovePurchase } from "../../../../model/move.ts";
import { podPath } from "../../../../model/pod.ts";
import { DELETION_TAINT, hasTaint } from "../../../../model/taints.ts";
import { daemonPodsFor } from "../../../../scheduling/daemons.ts";
import { upcomingOf } from "../../../survey/fleet.ts";
import { canWrite } from "../../../writes.ts";
import { type Managed, vetoOf } from "../../eligibility.ts";
import { hasWrongMark } from "../../soft-taints.ts";
import { isSource, type Source, sourceOf } from "./candidates.ts";
import type { Consolidation } from "./consolidation.ts";
import { Rehearsal } from "./rehearsal.ts";

/** How long a move waits for its next drain to become possible, as when a budget has to recover. */
const LONGEST_STALL_MS = 10 * MINUTE_MS;
/** How long the first eviction waits for soft taints, and for the daemons of new nodes. */
const LONGEST_SETTLING_MS = 15 * SECOND_MS;

export type Progress =
  | { readonly kind: "going"; readonly move: Move }
  | { readonly kind: "done" }
  /** A `setback` could recur at once; the other causes bring a wait of their own. */
  | { readonly kind: "dropped"; readonly why: string; readonly setback: boolean };

const dropped = (why: string, setback = true): Progress => ({ kind: "dropped", why, setback });

export function inPhase(consolidation: Consolidation, move: Move, phase: "buying" | "draining"): Move {
  const { nowMs } = consolidation.draft;
  const bootMs = move.buy.map(({ group }) => {
    const { provisionMs = 0, startupMs = 0 } = consolidation.pool(group)?.options ?? {};
    return provisionMs + startupMs;
  });
  const spanMs = phase === "buying" ? Math.max(...bootMs) : LONGEST_STALL_MS;
  return { ...move, phase, sinceMs: nowMs, deadlineMs: nowMs + spanMs };
}

function arrivalsOf(consolidation: Consolidation, { group, count, afterMs = Infinity }: MovePurchase): Managed[] {
  const ready = consolidation
    .pool(group)
    ?.members.filter(({ node, state }) => state === "ready" && node.createdMs > afterMs);
  const oldestFirst = (ready ?? []).map(({ node }) => node).sort((a, b) => a.createdMs - b.createdMs);
  return consolidation.members(oldestFirst.slice(0, count).map(({ key }) => key));
}

/** The move's new nodes that are Ready. */
export const replacementsOf = (consolidation: Consolidation, move: Move): Managed[] =>
  move.buy.flatMap((purchase) => arrivalsOf(consolidation, purchase));

function awaitReplacements(consolidation: Consolidation, move: Move): Progress {
  let complete = true;
  for (const purchase of move.buy) {
    const pool = consolidation.pool(purchase.group);
    const missing = purchase.count - arrivalsOf(consolidation, purchase).length;
    if (missing === 0) continue;
    complete = false;
    const failed = (pool?.memory.backoff?.failedMs ?? -Infinity) >= move.sinceMs;
    const inDoubt = pool && (pool.busy || pool.group.error !== undefined);
    if (failed || !pool || (!inDoubt && upcomingOf(pool) < missing))
      return dropped(`group ${purchase.group} did not deliver`, !failed);
  }
  return { kind: "going", move: complete ? inPhase(consolidation, move, "draining") : move };
}

/** Whether the scheduler now sees the cluster as the rehearsal does. */
function hasSettled(consolidation: Consolidation, move: Move): boolean {
  const { draft } = consolidation;
  const { cluster } = draft;
  const lacksDaemons = ({ node }: Managed): boolean =>
    [...cluster.loadOf(node.key).pods].filter(({ traits }) => traits.daemon).length <
    daemonPodsFor(cluster, node).length;
  const replacements = replacementsOf(consolidation, move);
  const steering = [...consolidation.members([...draft.memory.wastefulSinceMs.keys()]), ...replacements];
  const unsettled = replacements.some(lacksDaemons) || steering.some(({ node }) => hasWrongMark(draft, node));
  return !unsettled || !draft.isBefore(move.sinceMs + LONGEST_SETTLING_MS);
}

/** Why the nodes that have yet to be drained should stay after all. */
function objectionTo(consolidation: Consolidation, move: Move, sources: readonly Source[]): string | undefined {
  const { draft, stage } = consolidation;
  if (consolidation.floorUnder(sources.map(({ member }) => member))) return "a minimum now needs its nodes";
  const mark = stage.placement.mark();
  const shunned = [...draft.memory.wastefulSinceMs.keys()].filter((name) => !move.receivers.includes(name));
  const rehearsal = new Rehearsal(consolidation, shunned);
  rehearsal.seatUntried();
  const stranded = rehearsal.strandedBy({ sources, buy: [], receivers: [] });
  stage.placement.rollback(mark);
  return stranded && `${stage.holders.get(stranded) ?? `pod ${podPath(stranded)}`} would find no room`;
}

function drainNext(consolidation: Consolidation, move: Move, waiting: readonly Managed[]): Progress {
  const { draft, shrinking } = consolidation;
  const going: Progress = { kind: "going", move };
  const outcomes = waiting.map((member) => sourceOf(consolidation, member, true));
  for (const outcome of outcomes)
    if (!isSource(outcome) && outcome.kind === "held-by-pod") return dropped(`pod ${outcome.pod} now holds its node`);
  if (!shrinking.mayStart(false)) return going;
  const sources = outcomes.filter(isSource);
  const objection = objectionTo(consolidation, move, sources);
  if (objection) return dropped(objection);

  // No evicted pod may land on a node that is drained later.
  const unfenced = waiting.filter(({ node }) => !hasTaint(node.taints, DELETION_TAINT));
  for (const { node } of unfenced) draft.actions.push({ kind: "fence", node: node.key });
  if (unfenced.length > 0 || !hasSettled(consolidation, move)) return going;

  const { budgets } = shrinking.context;
  for (const { member, drain } of sources) {
    const { pool } = member;
    const groupWaits = !canWrite(pool) || pool.group.removalHold !== undefined;
    if (groupWaits || !shrinking.mayStart(false) || budgets.obstacleTo(drain.evicted)) break;
    shrinking.floors.giveUp(member);
    budgets.spend(drain.evicted);
    shrinking.start(member, "consolidated", drain.evicted);
  }
  return going;
}

/** What ends a move whatever its phase. */
function interruptionOf(consolidation: Consolidation, members: readonly Managed[]): Progress | undefined {
  const { draft, fleet } = consolidation;
  if (!fleet.healthy) return dropped("too many nodes are unready", false);
  for (const member of members) {
    const name = member.node.key;
    if (vetoOf(draft, member)) return dropped(`scale-down was switched off for ${name}`, false);
    if (consolidation.shrinking.holdOf(member)) return dropped(`${name} is needed again`, false);
    if (member.state !== "ready") return dropped(`${name} is no longer ready`, false);
    const calledOff = draft.actions.some((action) => action.kind === "release" && action.node === name);
    const failures = [draft.memory.drainFailures.get(name), member.pool.memory.removalRefused];
    if (calledOff || failures.some((failure) => failure && draft.nowMs < failure.untilMs))
      return dropped(`the removal of ${name} did not go through`);
  }
  return undefined;
}

export function follow(consolidation: Consolidation, before: Move): Progress {
  const { draft } = consolidation;
  const { removals } = draft.memory;
  const members = consolidation
    .members(before.retire)
    .filter(({ node }) => removals.get(node.key)?.phase !== "drained");
  if (members.length === 0) return { kind: "done" };
  const interruption = interruptionOf(consolidation, members);
  if (interruption) return interruption;

  // A drain has time limits of its own.
  const waiting = members.filter(({ node }) => !removals.has(node.key));
  const renews = waiting.length < members.length && (before.deadlineMs ?? 0) < draft.nowMs + LONGEST_STALL_MS / 2;
  const move = renews ? { ...before, deadlineMs: draft.nowMs + LONGEST_STALL_MS } : before;
  if (!draft.isBefore(move.deadlineMs ?? 0)) return dropped("it made no headway in time");

  const progress: Progress = move.phase === "buying" ? awaitReplacements(consolidation, move) : { kind: "going", move };
  if (progress.kind !== "going" || progress.move.phase !== "draining" || waiting.length === 0) return progress;
  const bought = move.buy.reduce((total, { count }) => total + count, 0);
  if (replacementsOf(consolidation, move).length < bought) return dropped("a new node was lost");
  return drainNext(consolidation, progress.move, waiting);
}
