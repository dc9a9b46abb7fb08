import type { NodeReason } from "../../../../model/reasons.ts";
import type { Host } from "../../../../scheduling/placement.ts";
import { estimatePerHour, nodePerHour } from "../../../survey/price.ts";
import { usageOf } from "../../../survey/usage.ts";
import { type DrainPlan, planDrain } from "../../drain-plan.ts";
import { isManaged, type Managed, standingReason } from "../../eligibility.ts";
import type { Consolidation } from "./consolidation.ts";

/** A node that could be drained now. */
export interface Source {
  readonly member: Managed;
  readonly host: Host;
  readonly drain: DrainPlan;
  readonly perHour: number;
  /** What its pods ask for, at the estimated prices. */
  readonly worth: number;
  readonly priority: number;
}

/** One search weighs no more than this against each other, and reads the pods of no more nodes than this. */
const MOST = { nodes: 80, pods: 1500, read: 400 };

/** Why consolidation leaves a node alone, as far as that shows without reading its pods. */
export function exemptionOf({ draft, fleet, shrinking }: Consolidation, member: Managed): NodeReason | undefined {
  const reason = standingReason(draft, fleet, member) ?? shrinking.floors.holding(member);
  if (reason) return reason;
  if (member.pool.options.zeroOrMax) return { kind: "group-held", why: "its nodes can only go all together" };
  const untilMs = member.node.createdMs + draft.settings.consolidation.minNodeAgeMs;
  return draft.isBefore(untilMs) ? { kind: "consolidation", hold: { why: "too-young", untilMs } } : undefined;
}

/** Empty and unready nodes are left to ordinary scale-down. */
export function candidatesOf(consolidation: Consolidation): Managed[] {
  const { draft, fleet, shrinking } = consolidation;
  return [...fleet.members.values()].filter(
    (member): member is Managed =>
      isManaged(member) &&
      member.state === "ready" &&
      !shrinking.reasons.has(member.node.key) &&
      !shrinking.holdOf(member) &&
      usageOf(draft, member.node.key).workloadCount > 0 &&
      !exemptionOf(consolidation, member),
  );
}

const worthOf = ({ draft }: Consolidation, { node }: Managed): number =>
  estimatePerHour(usageOf(draft, node.key).workload);

export function sourceOf(consolidation: Consolidation, member: Managed, begun = false): Source | NodeReason {
  const { draft, stage, shrinking, priorityOf } = consolidation;
  const name = member.node.key;
  const drain = planDrain(shrinking.context, draft.cluster.loadOf(name).pods, begun);
  if (drain.kind !== "drainable") return drain;
  const host = stage.placement.host(name);
  if (!host) return { kind: "deleting" };
  const [perHour, worth] = [nodePerHour(member), worthOf(consolidation, member)];
  return { member, host, drain, perHour, worth, priority: priorityOf(member.pool.id) };
}

export const isSource = (outcome: Source | NodeReason): outcome is Source => "member" in outcome;

export interface Shortlist {
  /** Those that give least for their price come first. */
  readonly sources: readonly Source[];
  /** Where the next list starts; 0 when this one reached the end. */
  readonly offset: number;
  /** When a pod that holds its node only for a time lets go. */
  readonly expiresMs: number | undefined;
}

/** The next candidates from `offset` on that no pod holds. Those that one does keep that as their reason. */
export function shortlistOf(consolidation: Consolidation, candidates: readonly Managed[], offset: number): Shortlist {
  const { memory, nowMs } = consolidation.draft;
  const ranked = candidates
    .map((member) => ({ member, value: worthOf(consolidation, member) / (nodePerHour(member) || Number.MIN_VALUE) }))
    .sort((a, b) => a.value - b.value || (a.member.node.key < b.member.node.key ? -1 : 1));
  const sources: Source[] = [];
  let [next, pods, expiresMs] = [offset, 0, Infinity];
  for (const { member } of ranked.slice(offset, offset + MOST.read)) {
    if (sources.length >= MOST.nodes || pods >= MOST.pods) break;
    next++;
    const outcome = sourceOf(consolidation, member);
    if (isSource(outcome)) {
      sources.push(outcome);
      pods += outcome.drain.moved.length;
      if (memory.crowded.get(member.node.key)?.reason.kind === "held-by-pod") memory.crowded.delete(member.node.key);
      continue;
    }
    memory.crowded.set(member.node.key, { reason: outcome, atMs: nowMs });
    if (outcome.kind === "held-by-pod" && "untilMs" in outcome.block)
      expiresMs = Math.min(expiresMs, outcome.block.untilMs);
  }
  return { sources, offset: next < ranked.length ? next : 0, expiresMs: expiresMs < Infinity ? expiresMs : undefined };
}
