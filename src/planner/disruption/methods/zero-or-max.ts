/** A group that may only be empty or at its maximum loses all of its nodes or none. */
import type { Pod } from "../../../model/pod.ts";
import type { NodeReason } from "../../../model/reasons.ts";
import { isSurplus } from "../../batch/surplus.ts";
import type { Draft } from "../../draft.ts";
import type { Pool } from "../../survey/fleet.ts";
import type { Cooldown } from "../cooldown.ts";
import { type DrainPlan, planDrain } from "../drain-plan.ts";
import { isManaged, type Managed, standingReason } from "../eligibility.ts";
import { Relocation } from "../relocation.ts";
import type { Shrinking } from "../shrinking.ts";
import { causeOf, timeToWait } from "../timer.ts";
import { utilizedReason } from "../utilization.ts";

type Drains = ReadonlyMap<Managed, DrainPlan>;

const LEAD = "it may only lose all of its nodes at once";

const nodesOf = ({ members }: Pool): Managed[] => members.filter(isManaged).filter(({ state }) => state !== "deleting");

/** Whether a removal must be called off because that of another node of its group has ended. */
export const splitsGroup = ({ memory }: Draft, pool: Pool): boolean =>
  pool.options.zeroOrMax && nodesOf(pool).some(({ node }) => !memory.removals.has(node.key));

/** Whether these drained nodes must wait for the rest of their group. */
export const awaitsRestOfGroup = (pool: Pool, drained: readonly Managed[]): boolean =>
  pool.options.zeroOrMax && drained.length < nodesOf(pool).length;

/** Each node's drain, or the reasons of those that stay whatever the others do. */
function judge(shrinking: Shrinking, members: readonly Managed[]): Drains {
  const { draft, fleet, floors, context, reasons } = shrinking;
  const drains = new Map<Managed, DrainPlan>();
  const left = floors.copy();
  const pods: Pod[] = [];
  for (const member of members.filter(({ node }) => !reasons.has(node.key))) {
    const { node, pool } = member;
    const outcome =
      standingReason(draft, fleet, member) ??
      utilizedReason(draft, node, pool.options) ??
      shrinking.holdOf(member) ??
      left.holding(member) ??
      planDrain(context, draft.cluster.loadOf(node.key).pods);
    if (outcome.kind !== "drainable") {
      reasons.set(node.key, outcome);
      continue;
    }
    left.giveUp(member);
    drains.set(member, outcome);
    pods.push(...outcome.evicted);
  }
  const together = drains.size === members.length ? planDrain(context, pods) : undefined;
  if (together?.kind !== "held-by-pod") return drains;
  for (const { node } of members) reasons.set(node.key, together);
  return new Map();
}

function vacateAll({ stage }: Shrinking, relocation: Relocation, drains: Drains): NodeReason | undefined {
  const moves = [...drains].flatMap(([{ node }, { moved }]) => {
    const host = stage.placement.host(node.key);
    return host ? [{ host, moved }] : [];
  });
  for (const { host } of moves) relocation.exclude(host);
  for (const { host, moved } of moves) {
    const crowded = relocation.vacate(host, moved);
    if (crowded) return crowded;
  }
  return undefined;
}

/** Takes the whole group off the stage, if its pods fit outside it. */
function tryWithout(shrinking: Shrinking, drains: Drains): NodeReason | undefined {
  const { draft, stage, floors, context } = shrinking;
  const mark = stage.placement.mark();
  const crowded = vacateAll(shrinking, new Relocation(draft, stage, stage.existing), drains);
  stage.placement.rollback(mark);
  const reason = crowded ?? vacateAll(shrinking, shrinking.relocation, drains);
  if (reason) return reason;
  for (const [member, { evicted }] of drains) {
    floors.giveUp(member);
    context.budgets.spend(evicted);
  }
  return undefined;
}

/** Runs the group's timer, and tells what its removal still waits for. */
function delayOf(shrinking: Shrinking, pool: Pool, drains: Drains, cooldown?: Cooldown): NodeReason | undefined {
  const { draft } = shrinking;
  const members = [...drains.keys()];
  const wait = timeToWait(draft, pool, members, cooldown);
  const empty = [...drains.values()].every(({ evicted }) => evicted.length === 0);
  // Part of such a group is of no use, as when the cloud could not deliver the rest.
  const useless = empty && (pool.target < pool.group.max || members.every((member) => isSurplus(draft, member)));
  if (wait && !useless) return wait;
  return shrinking.queueFor(pool, empty);
}

/** Gives every node of the group its reason, and starts all removals together when they are due. */
export function shrinkWhole(shrinking: Shrinking, pool: Pool, cooldown: Cooldown | undefined): void {
  const members = nodesOf(pool);
  const drains = judge(shrinking, members);
  if (drains.size === 0) return;
  const staying = members.find((member) => !drains.has(member));
  const why = staying
    ? `${LEAD}, and ${staying.node.key} has to stay`
    : pool.expected > 0 && `${LEAD}, and some are still on their way`;
  const reason: NodeReason | undefined = why
    ? { kind: "group-held", why }
    : (tryWithout(shrinking, drains) ?? delayOf(shrinking, pool, drains, cooldown));

  for (const [member, drain] of drains) {
    if (reason) shrinking.reasons.set(member.node.key, reason);
    else shrinking.start(member, causeOf(member, drain), drain.evicted);
  }
}
