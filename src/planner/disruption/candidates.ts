import { usageOf } from "../state/usage.ts";
import type { Candidate, DisruptionContext } from "./method.ts";
import { isManaged, nameOf, unremovableReason } from "./nodes.ts";
import { isUnderused, utilizationOf } from "./utilization.ts";

/**
 * Cordoned nodes go first and prepaid ones last, and otherwise those that have waited longest. Refused ones take turns,
 * as a pass may not reach all.
 */
function inRemovalOrder(context: DisruptionContext, candidates: readonly Candidate[]): Candidate[] {
  const { unneededSinceMs, refusals } = context.stored;
  const ranked = candidates.map((candidate) => {
    const { node, group } = candidate.member;
    const rank = [
      Number(!node.unschedulable),
      Number(candidate.member.isPrepaid),
      unneededSinceMs.get(node.key) ?? Infinity,
      refusals.get(node.key)?.atMs ?? 0,
      utilizationOf(context, candidate.member).utilization,
      -(group.price?.perHour ?? 0),
    ];
    return { candidate, rank };
  });
  ranked.sort((a, b) => {
    const i = a.rank.findIndex((value, index) => value !== b.rank[index]);
    if (i < 0) return nameOf(a.candidate.member) < nameOf(b.candidate.member) ? -1 : 1;
    return (a.rank[i] as number) < (b.rank[i] as number) ? -1 : 1;
  });
  return ranked.map(({ candidate }) => candidate);
}

export function candidatesOf(context: DisruptionContext): Candidate[] {
  const { ledger } = context;
  const [underused, others]: [Candidate[], Candidate[]] = [[], []];
  for (const member of context.members.values()) {
    if (!isManaged(member) || member.state === "deleting") continue;
    if (unremovableReason(context, member) ?? ledger.inUseReason(member)) continue;
    const isEmpty = usageOf(context, nameOf(member)).workloadCount === 0;
    const candidate = { member, isEmpty, isUnderused: isUnderused(context, member) };
    (candidate.isUnderused ? underused : others).push(candidate);
  }
  return [...inRemovalOrder(context, underused), ...others];
}
