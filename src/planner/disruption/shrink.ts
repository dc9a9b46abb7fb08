import type { NodeReason } from "../../model/reasons.ts";
import { isSurplus } from "../batch/surplus.ts";
import { retain } from "../draft.ts";
import type { Pool } from "../survey/fleet.ts";
import { usageOf } from "../survey/usage.ts";
import { type Cooldown, cooldownOf } from "./cooldown.ts";
import { type DrainPlan, planDrain } from "./drain-plan.ts";
import { isManaged, type Managed, standingReason } from "./eligibility.ts";
import { shrinkWhole } from "./methods/zero-or-max.ts";
import type { Shrinking } from "./shrinking.ts";
import { causeOf, timeToWait } from "./timer.ts";
import { buyReplacement } from "./unready.ts";
import { utilizationOf, utilizedReason } from "./utilization.ts";

/** Filter runs that one pass may spend looking for room. It is less while pods wait for the same pass. */
const EFFORT = 200_000;
const HURRIED_EFFORT = 20_000;
/** Reading a pod's drain rules and moving it on the stage costs about as much as this many filter runs. */
const EFFORT_PER_POD = 10;
const EFFORT_PER_REPLAY = 20_000;

interface Candidate {
  readonly member: Managed;
  /** What it is sorted by, most weighty first. */
  readonly rank: readonly number[];
}

const byRank = (a: Candidate, b: Candidate): number => {
  const i = a.rank.findIndex((value, index) => value !== b.rank[index]);
  if (i < 0) return a.member.node.key < b.member.node.key ? -1 : 1;
  return (a.rank[i] as number) < (b.rank[i] as number) ? -1 : 1;
};

/** The little-used nodes, in the order in which they should go. Every other node gets its reason. */
function candidatesOf(shrinking: Shrinking): Candidate[] {
  const { draft, fleet, reasons } = shrinking;
  const { unneededSinceMs, crowded } = draft.memory;
  const candidates: Candidate[] = [];
  for (const member of fleet.members.values()) {
    const name = member.node.key;
    if (reasons.has(name)) continue;
    if (member.state === "deleting" || !isManaged(member)) {
      reasons.set(name, { kind: member.state === "deleting" ? "deleting" : "unmanaged" });
      continue;
    }
    const standing = standingReason(draft, fleet, member);
    const use = utilizationOf(draft, member.node, member.pool.options);
    const utilized = utilizedReason(draft, member.node, member.pool.options) ?? shrinking.holdOf(member);
    // A busy node would stay without its group's passing troubles, so they are not its reason.
    const passing = standing?.kind === "group-held" || standing?.kind === "drain-failed";
    const reason = passing ? (utilized ?? standing) : (standing ?? utilized);
    if (reason) {
      reasons.set(name, reason);
      continue;
    }
    const rank = [
      Number(member.state === "ready"),
      Number(!member.node.unschedulable),
      Number(usageOf(draft, name).workloadCount > 0),
      unneededSinceMs.get(name) ?? Infinity,
      crowded.get(name)?.atMs ?? 0,
      use.utilization,
      -(member.pool.price?.perHour ?? 0),
    ];
    candidates.push({ member, rank });
  }
  return candidates.sort(byRank);
}

/** Keeps a node whose pods the scheduler would not find room for. Later passes ask that first, so no timer runs in vain. */
function foresee(shrinking: Shrinking, { node, state }: Managed, { moved }: DrainPlan): NodeReason | undefined {
  const { draft, reasons } = shrinking;
  const reason = state === "ready" && moved.length > 0 ? shrinking.foresight.objectionTo(node.key, moved) : undefined;
  if (!reason) return undefined;
  draft.memory.crowded.set(node.key, { reason, atMs: draft.nowMs, foreseen: true });
  reasons.set(node.key, reason);
  return reason;
}

/** Takes the node off the stage if it can go along with those before it, and otherwise says why not. */
function tryWithout(shrinking: Shrinking, member: Managed): DrainPlan | NodeReason {
  const { draft, stage, floors, context } = shrinking;
  const name = member.node.key;
  const floor = floors.holding(member);
  if (floor && member.state !== "unready") return floor;
  const drain = planDrain(context, draft.cluster.loadOf(name).pods);
  if (floor && drain.kind === "drainable") return floor;
  if (drain.kind === "held-by-pod" && "untilMs" in drain.block) draft.isBefore(drain.block.untilMs);
  if (drain.kind !== "drainable") return drain;

  const host = stage.placement.host(name);
  const foreseen = draft.memory.crowded.get(name)?.foreseen ? foresee(shrinking, member, drain) : undefined;
  const crowded = foreseen ?? (host && shrinking.relocation.vacate(host, drain.moved));
  if (crowded) return crowded;
  floors.giveUp(member);
  context.budgets.spend(drain.evicted);
  return drain;
}

/** Runs an unneeded node's timer, and starts its removal when nothing delays it. */
function countDown(shrinking: Shrinking, member: Managed, drain: DrainPlan, cooldown: Cooldown | undefined): void {
  const { draft, reasons } = shrinking;
  const { node, pool, state } = member;
  const wait = timeToWait(draft, pool, [member], cooldown);
  const empty = drain.evicted.length === 0;

  const delay = (isSurplus(draft, member) ? undefined : wait) ?? shrinking.queueFor(pool, empty, state === "unready");
  if (delay) reasons.set(node.key, delay);
  else if (!foresee(shrinking, member, drain)) shrinking.start(member, causeOf(member, drain), drain.evicted);
}

const KEEPS_TIMER = new Set<NodeReason["kind"]>(["unneeded", "cooling-down", "queued", "removing", "deferred"]);

/** Gives every node its reason, and removes those that have been unneeded for long enough. */
export function shrink(shrinking: Shrinking, hurried: boolean): void {
  const { draft, fleet, stage, reasons } = shrinking;
  const { unneededSinceMs, crowded } = draft.memory;
  const cooldowns = new Map<Pool, Cooldown | undefined>();
  const clusterWide = cooldownOf(draft, fleet.pools);
  for (const pool of fleet.pools)
    cooldowns.set(pool, draft.settings.shrink.delaysPerGroup ? cooldownOf(draft, [pool]) : clusterWide);

  for (const pool of fleet.pools) if (pool.options.zeroOrMax) shrinkWhole(shrinking, pool, cooldowns.get(pool));

  const replaced = new Set<string>();
  let effortEnds = stage.placement.checks + (hurried ? HURRIED_EFFORT : EFFORT);
  for (const { member } of candidatesOf(shrinking)) {
    const name = member.node.key;
    if (stage.placement.checks > effortEnds) {
      reasons.set(name, crowded.get(name)?.reason ?? { kind: "deferred" });
      continue;
    }
    effortEnds -= EFFORT_PER_POD * draft.cluster.loadOf(name).workloadCount;
    const outcome = tryWithout(shrinking, member);
    if (outcome.kind === "drainable") {
      crowded.delete(name);
      countDown(shrinking, member, outcome, cooldowns.get(member.pool));
    } else if (member.state === "unready" && (outcome.kind === "at-min" || outcome.kind === "cluster-min")) {
      const wait = timeToWait(draft, member.pool, [member], undefined);
      if (!wait) buyReplacement(draft, fleet, member);
      reasons.set(name, wait ?? outcome);
      replaced.add(name);
    } else if (!reasons.has(name)) {
      // Were that forgotten while another node has its turn, two that cannot go would take turns for ever.
      crowded.set(name, { reason: outcome, atMs: draft.nowMs, foreseen: crowded.get(name)?.foreseen });
      reasons.set(name, outcome);
    }
    if (crowded.get(name)?.foreseen && outcome.kind !== "held-by-pod") effortEnds -= EFFORT_PER_REPLAY;
  }
  // A group that cannot be read for a moment does not make its nodes needed.
  const keepsTimer = (name: string): boolean =>
    replaced.has(name) ||
    KEEPS_TIMER.has(reasons.get(name)?.kind ?? "deleting") ||
    fleet.members.get(name)?.pool?.group.error !== undefined;
  retain(unneededSinceMs, keepsTimer);
}
