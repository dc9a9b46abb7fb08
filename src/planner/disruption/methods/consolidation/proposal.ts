/** Keeps consolidation's one proposal up to date. A search is costly, so its result is stored and checked again. */
import type { ConsolidationProposal, ConsolidationState } from "../../../../model/command.ts";
import { digest } from "../../../../model/digest.ts";
import { MINUTE_MS } from "../../../../model/duration.ts";
import { type Mutable, retain } from "../../../context.ts";
import { minSizeOf } from "../../../state/scheduled-minimums.ts";
import { delayOf } from "../../delays.ts";
import type { Proposal } from "../../ledger.ts";
import { type ManagedNode, nameOf } from "../../nodes.ts";
import { POLICY, priced, type SearchContext, shortlistOf } from "./candidates.ts";
import { tryOption } from "./objections.ts";
import { search, softTaintedWith } from "./search.ts";

/** However busy the cluster, a search that has seen all of it is not repeated sooner than this share of the unneeded time. */
const SEARCH_GAP = { share: 1 / 10, mostMs: MINUTE_MS };
/** The pause between the parts of a search of a large cluster. */
const PART_GAP_MS = 2_000;

/** Differs when a search could end otherwise. */
function digestOf(context: SearchContext, candidates: readonly ManagedNode[]): string {
  const { projected, replacementGroups, cluster, settings, stored } = context;
  return digest(
    JSON.stringify([
      Math.max(...cluster.kinds().map((kind) => cluster.revisionOf(kind))),
      context.groups.map((group) => [
        group.id,
        group.price,
        minSizeOf(group),
        group.reading.max,
        replacementGroups.includes(group),
      ]),
      replacementGroups.map(({ template }) => template),
      [candidates.length, projected.reservedFor.size, stored.unneededSinceMs.size],
      settings.consolidation,
      ...settings.policy.spendingCaps,
      ...(settings.policy.prepaid ?? []),
    ]),
  );
}

type TimedProposal = Proposal & Required<Pick<Proposal, "replacements" | "destinations" | "ownTimers">>;

/** Undefined when one of its nodes is no candidate any more, or one of its groups is gone. */
function proposalOf(
  context: SearchContext,
  saved: ConsolidationProposal | undefined,
  candidates: readonly ManagedNode[],
): TimedProposal | undefined {
  if (!saved) return undefined;
  const { consolidatableSinceMs } = context.stored;
  const nodes = saved.nodes.flatMap((name) => candidates.find((member) => nameOf(member) === name) ?? []);
  const replacements = saved.groups.flatMap((group) => context.groups.find(({ id }) => id === group) ?? []);
  const [last] = nodes
    .map(({ node, group }) => ({
      sinceMs: consolidatableSinceMs.get(node.key) ?? Infinity,
      waitMs: group.options.unneededMs,
    }))
    .sort((a, b) => b.sinceMs + b.waitMs - a.sinceMs - a.waitMs);
  const isWhole = nodes.length === saved.nodes.length && replacements.length === saved.groups.length;
  if (!isWhole || !last || last.sinceMs === Infinity) return undefined;
  return {
    kind: "remove",
    cause: "consolidated",
    nodes,
    replacements,
    destinations: saved.destinations,
    policy: POLICY,
    waitMs: last.waitMs,
    ownTimers: { sinceMs: last.sinceMs, softTainted: softTaintedWith(context, consolidatableSinceMs.keys()) },
  };
}

function stillHolds(context: SearchContext, proposal: TimedProposal): boolean {
  const option = { ...proposal, nodes: proposal.nodes.flatMap((member) => priced(context, member)) };
  return option.nodes.length === proposal.nodes.length && !tryOption(context, option, proposal.ownTimers.softTainted);
}

function searchAnew(
  context: SearchContext,
  stored: Mutable<ConsolidationState>,
  candidates: readonly ManagedNode[],
  state: string,
): void {
  const { nowMs, stored: timers } = context;
  const from = stored.search?.offset ?? 0;
  const { nodes, held, offset, expiresMs } = shortlistOf(context, candidates, from);
  for (const { host } of nodes) timers.refusals.delete(host.name);
  for (const [name, reason] of held) timers.refusals.set(name, { reason, atMs: nowMs });
  const { option, consolidatable = [] } = search(context, nodes) ?? {};
  stored.proposal = option && {
    nodes: option.nodes.map(({ host }) => host.name),
    groups: option.replacements.map(({ id }) => id),
    destinations: option.destinations,
  };
  stored.search = { digest: state, atMs: nowMs, offset: option ? from : offset, expiresMs };

  const names = new Set([...(stored.proposal?.nodes ?? []), ...consolidatable]);
  retain(timers.consolidatableSinceMs, (name) => names.has(name));
  for (const name of names)
    if (!timers.consolidatableSinceMs.has(name))
      timers.consolidatableSinceMs.set(name, timers.unneededSinceMs.get(name) ?? nowMs);
}

/** The stored proposal is checked again when a search is due, and just before it would start. */
export function updateProposal(
  context: SearchContext,
  stored: Mutable<ConsolidationState>,
  candidates: readonly ManagedNode[],
): Proposal | undefined {
  const state = digestOf(context, candidates);
  const last = stored.search;
  const isUnfinished = !stored.proposal && (last?.offset ?? 0) > 0;
  const gapMs = Math.min(
    isUnfinished ? PART_GAP_MS : SEARCH_GAP.mostMs,
    SEARCH_GAP.share * context.settings.groupDefaults.unneededMs,
  );
  const isOutdated = !last || isUnfinished || last.digest !== state || context.nowMs >= (last.expiresMs ?? Infinity);
  if (last) context.requeueAt(isOutdated ? last.atMs + gapMs : (last.expiresMs ?? 0));
  const isDue = isOutdated && (!last || context.nowMs < last.atMs || context.nowMs >= last.atMs + gapMs);

  const known = proposalOf(context, stored.proposal, candidates);
  const wouldStart = known && !delayOf(context, known, known.ownTimers.sinceMs, false);
  if (!isDue && !wouldStart) return known;
  if (known && stillHolds(context, known)) {
    stored.search = { offset: 0, ...last, digest: state, atMs: context.nowMs, expiresMs: undefined };
    return known;
  }
  searchAnew(context, stored, candidates, state);
  if (!stored.proposal && stored.search?.offset) context.requeueAt(context.nowMs + PART_GAP_MS);
  return proposalOf(context, stored.proposal, candidates);
}
