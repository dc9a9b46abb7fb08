/** A move before anything is done for it: found, kept up to date, and begun when its timers have run. */
import { digest } from "../../../../model/digest.ts";
import { MINUTE_MS } from "../../../../model/duration.ts";
import type { Move } from "../../../../model/move.ts";
import type { NodeReason } from "../../../../model/reasons.ts";
import { retain } from "../../../draft.ts";
import { upcomingOf } from "../../../survey/fleet.ts";
import { canWrite, sendWrite } from "../../../writes.ts";
import { cooldownOf } from "../../cooldown.ts";
import type { Managed } from "../../eligibility.ts";
import { candidatesOf, isSource, shortlistOf, sourceOf } from "./candidates.ts";
import type { Consolidation } from "./consolidation.ts";
import { inPhase } from "./progress.ts";
import { type Option, Rehearsal } from "./rehearsal.ts";
import { isAllowed, search } from "./search.ts";

/** However busy the cluster, a search that has seen all of it is not repeated sooner, unless the unneeded time is shorter. */
const SEARCH_GAP_MS = MINUTE_MS;
/** The pause between the parts of a search of a large cluster. */
const PART_GAP_MS = 2_000;

/** Differs when a search could end otherwise. */
function digestOf({ draft, stage, sellers, fleet }: Consolidation, candidates: readonly Managed[]): string {
  const { cluster, settings, memory } = draft;
  return digest(
    JSON.stringify([
      Math.max(...cluster.kinds().map((kind) => cluster.revisionOf(kind))),
      fleet.pools.map((pool) => [pool.id, pool.price, pool.group.min, pool.group.max, sellers.includes(pool)]),
      sellers.map(({ template }) => template),
      [candidates.length, stage.holders.size, memory.unneededSinceMs.size],
      settings.consolidation,
    ]),
  );
}

/** Whether a proposed move would still be chosen as it stands. */
function stillHolds(consolidation: Consolidation, move: Move, candidates: readonly Managed[]): boolean {
  const { stage, draft } = consolidation;
  const sources = consolidation
    .members(move.retire)
    .filter((member) => candidates.includes(member))
    .map((member) => sourceOf(consolidation, member))
    .filter(isSource);
  const pools = move.buy.flatMap(({ group, count }) => Array.from({ length: count }, () => consolidation.pool(group)));
  const buy = pools.filter((pool) => pool !== undefined);
  const receivers = stage.existing.filter(({ name }) => move.receivers.includes(name));
  const option = { sources, buy, receivers };
  return (
    sources.length === move.retire.length &&
    buy.length === pools.length &&
    isAllowed(consolidation, option) &&
    !new Rehearsal(consolidation, draft.memory.wastefulSinceMs.keys()).objectionTo(option)
  );
}

function proposalOf({ sources, buy, receivers }: Option, nowMs: number): Move {
  return {
    retire: sources.map(({ host }) => host.name),
    buy: [...new Set(buy)].map((pool) => ({ group: pool.id, count: buy.filter((each) => each === pool).length })),
    receivers: receivers.map(({ name }) => name),
    phase: "proposed",
    sinceMs: nowMs,
  };
}

function searchAnew(consolidation: Consolidation, candidates: readonly Managed[], state: string): void {
  const { draft, memory } = consolidation;
  const { wastefulSinceMs } = draft.memory;
  const from = memory.search?.offset ?? 0;
  const { sources, offset, expiresMs } = shortlistOf(consolidation, candidates, from);
  const finding = search(consolidation, sources);
  memory.move = finding && proposalOf(finding.option, draft.nowMs);
  memory.search = { digest: state, atMs: draft.nowMs, offset: finding ? from : offset, expiresMs };

  const wasteful = new Set(finding && [...finding.option.sources, ...finding.wasteful].map(({ host }) => host.name));
  retain(wastefulSinceMs, (name) => wasteful.has(name));
  for (const name of wasteful)
    if (!wastefulSinceMs.has(name)) wastefulSinceMs.set(name, draft.memory.unneededSinceMs.get(name) ?? draft.nowMs);
}

/** Why a proposed move does not begin yet. */
export function delayOf(
  { draft, fleet, shrinking }: Consolidation,
  members: readonly Managed[],
): NodeReason | undefined {
  const timers = members.map(({ node, pool }) => {
    const sinceMs = draft.memory.wastefulSinceMs.get(node.key) ?? draft.nowMs;
    draft.memory.wastefulSinceMs.set(node.key, sinceMs);
    return { sinceMs, untilMs: sinceMs + pool.options.unneededMs };
  });
  const [last] = timers.sort((a, b) => b.untilMs - a.untilMs);
  if (last && draft.isBefore(last.untilMs)) return { kind: "unneeded", ...last, unready: false };
  const cooldown = cooldownOf(
    draft,
    draft.settings.shrink.delaysPerGroup ? members.map(({ pool }) => pool) : fleet.pools,
  );
  if (cooldown && draft.isBefore(cooldown.untilMs)) return cooldown;
  // Pods that another drain evicts would take the room that the move counts on.
  const draining = [...draft.memory.removals.values()].some(({ empty, phase }) => !empty && phase !== "drained");
  return draining || !shrinking.mayStart(false) ? { kind: "queued" } : undefined;
}

/** The purchase starts no cooldown: a run of moves would otherwise keep empty nodes from going for hours. */
function begin(consolidation: Consolidation, move: Move): Move {
  const { draft } = consolidation;
  const buy = move.buy.flatMap(({ group, count }) => {
    const pool = consolidation.pool(group);
    if (!pool) return [];
    sendWrite(draft, pool, { kind: "grow", group, from: pool.target, to: pool.target + count, why: "consolidation" });
    pool.expected += count;
    return [{ group, count, afterMs: pool.members.reduce((latest, { node }) => Math.max(latest, node.createdMs), 0) }];
  });
  // With nothing to wait for, the next pass fences the nodes.
  if (buy.length === 0) draft.isBefore(draft.nowMs + 1);
  return inPhase(consolidation, { ...move, buy }, buy.length > 0 ? "buying" : "draining");
}

function isReadyToBegin(consolidation: Consolidation, move: Move): boolean {
  const writable = move.buy.every(({ group }) => {
    const pool = consolidation.pool(group);
    return !pool || upcomingOf(pool) > 0 || canWrite(pool);
  });
  return !delayOf(consolidation, consolidation.members(move.retire)) && writable;
}

/** Keeps a move proposed while there is one to make, and begins it when nothing delays it. */
export function propose(consolidation: Consolidation): void {
  const { draft, memory } = consolidation;
  const candidates = candidatesOf(consolidation);
  const state = digestOf(consolidation, candidates);
  const last = memory.search;
  const unfinished = !memory.move && (last?.offset ?? 0) > 0;
  const gapMs = Math.min(unfinished ? PART_GAP_MS : SEARCH_GAP_MS, draft.settings.groupDefaults.unneededMs);
  const outdated = !last || unfinished || last.digest !== state || !draft.isBefore(last.expiresMs ?? Infinity);
  const due = outdated && (!last || draft.nowMs < last.atMs || !draft.isBefore(last.atMs + gapMs));

  if (memory.move && (due || isReadyToBegin(consolidation, memory.move))) {
    if (stillHolds(consolidation, memory.move, candidates))
      memory.search = { offset: 0, ...last, digest: state, atMs: draft.nowMs, expiresMs: undefined };
    else searchAnew(consolidation, candidates, state);
  } else if (due) {
    searchAnew(consolidation, candidates, state);
  }
  if (memory.move && isReadyToBegin(consolidation, memory.move)) memory.move = begin(consolidation, memory.move);
  if (!memory.move && memory.search?.offset) draft.isBefore(memory.search.atMs + PART_GAP_MS);
}
