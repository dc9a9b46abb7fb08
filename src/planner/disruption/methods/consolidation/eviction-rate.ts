/** Where pods come and go there is always another node to drain, so the more was evicted lately, the more a drain must save. */
import { CONSOLIDATION_KEY, type ConsolidationState } from "../../../../model/command.ts";
import type { StoredContext } from "../../../context.ts";
import type { StateContext } from "../../../state/cluster-state.ts";
import { marginalPerHour } from "../../../state/prepaid.ts";
import { usageOf } from "../../../state/usage.ts";
import { type ManagedNode, nameOf } from "../../nodes.ts";
import { stayingIn } from "../../surplus-nodes.ts";

/** In unneeded times: how long an eviction is remembered, and in how long the usual rate moves every pod once. */
const PERIODS = { remembered: 18, usual: 72 };
/** At the usual rate, a drain must save for each pod this many times what the average pod costs. */
const SAVING_AT_USUAL_RATE = 1.4;

function recentEvictions({ settings, nowMs }: StoredContext, { evicted }: ConsolidationState = {}): number {
  const rememberedMs = Math.max(1, PERIODS.remembered * settings.groupDefaults.unneededMs);
  return evicted ? evicted.pods * Math.exp(-Math.abs(nowMs - evicted.atMs) / rememberedMs) : 0;
}

export function countEviction(context: StoredContext): void {
  const { consolidation } = context.stored;
  const state = consolidation.get(CONSOLIDATION_KEY);
  if (!state) return;
  const evicted = { pods: recentEvictions(context, state) + 1, atMs: context.nowMs };
  consolidation.set(CONSOLIDATION_KEY, { ...state, evicted });
}

/** Tells whether the removal of a node saves enough for each of its pods. */
export function worthEvictingTest(context: StateContext): (member: ManagedNode) => boolean {
  const podsOn = (member: ManagedNode): number => usageOf(context, nameOf(member)).workloadCount;
  let [pods, perHour] = [0, 0];
  for (const member of stayingIn(context, context.groups)) {
    pods += podsOn(member);
    perHour += marginalPerHour(member);
  }
  const usual = (pods * PERIODS.remembered) / PERIODS.usual;
  const rate = recentEvictions(context, context.stored.consolidation.get(CONSOLIDATION_KEY)) / usual;
  const leastPerPod = (SAVING_AT_USUAL_RATE * rate ** 2 * perHour) / pods;
  return (member) => marginalPerHour(member) >= leastPerPod * podsOn(member);
}
