import { usageOf } from "../survey/usage.ts";
import type { Candidate, DisruptionContext } from "./method.ts";
import { isManaged, nameOf, unremovableReason } from "./nodes.ts";
import { isUnderused, utilizationOf } from "./utilization.ts";

/** Cordoned nodes go first, then those that have waited longest. Refused ones take turns, as a pass may not reach all. */
function inRemovalOrder({ draft }: DisruptionContext, candidates: readonly Candidate[]): Candidate[] {
  const { unneededSinceMs, refusals } = draft.memory;
  const ranked = candidates.map((candidate) => {
    const { node, pool } = candidate.member;
    const rank = [
      Number(!node.unschedulable),
      unneededSinceMs.get(node.key) ?? Infinity,
      refusals.get(node.key)?.atMs ?? 0,
      candidate.utilization,
      -(pool.price?.perHour ?? 0),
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
  const { draft, fleet, ledger } = context;
  const [underused, others]: [Candidate[], Candidate[]] = [[], []];
  for (const member of fleet.members.values()) {
    if (!isManaged(member) || member.state === "deleting") continue;
    if (unremovableReason(draft, fleet, member) ?? ledger.inUseReason(member)) continue;
    const use = utilizationOf(draft, member.node, member.pool.options);
    const candidate = {
      member,
      utilization: use.utilization,
      isUnderused: isUnderused(draft, member, use),
      isEmpty: usageOf(draft, nameOf(member)).workloadCount === 0,
    };
    (candidate.isUnderused ? underused : others).push(candidate);
  }
  return [...inRemovalOrder(context, underused), ...others];
}
