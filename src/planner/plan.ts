import type { Memory } from "../model/memory.ts";
import type { Bill, GroupStatus, NodeVerdict, Plan, PodVerdict, Snapshot } from "../model/plan.ts";
import type { Pod } from "../model/pod.ts";
import type { NodeReason } from "../model/reasons.ts";
import type { Settings } from "../model/settings.ts";
import { activeBackoff } from "./backoff.ts";
import { cooldownOf } from "./disruption/delays.ts";
import { disrupt } from "./disruption/disrupt.ts";
import { forgetEndedDrains } from "./disruption/drains.ts";
import { Draft } from "./draft.ts";
import { grow } from "./grow/grow.ts";
import { Stage } from "./stage.ts";
import { type Fleet, nodelessOf, type Pool, upcomingOf } from "./survey/fleet.ts";
import { countNodes } from "./survey/health.ts";
import { learnedFactsOf } from "./survey/prediction/template.ts";
import { nodePerHour } from "./survey/price.ts";
import { survey } from "./survey/survey.ts";

/**
 * Decides what to do now, and why each pod waits and each node stays.
 * It changes none of its arguments, and the same arguments give the same plan.
 */
export function plan(snapshot: Snapshot, memory: Memory, settings: Settings, nowMs: number): Plan {
  const draft = new Draft(snapshot, memory, settings, nowMs);
  const fleet = survey(draft);
  forgetEndedDrains(draft, fleet);

  const stage = new Stage(draft, fleet);
  const growth = grow(draft, fleet, stage);
  const reasons = disrupt(draft, fleet, stage, {
    priorityOf: growth.priorityOf,
    podsAwaitNodes: growth.hungry,
    isBuying: draft.actions.some(({ kind }) => kind === "grow"),
    unserved: unservedPods(growth.pods),
  });
  for (const pool of fleet.pools) pool.memory.nodeless = nodelessOf(pool) || undefined;

  const nodes = nodeVerdicts(fleet, reasons);
  const groups = fleet.pools.map((pool) => statusOf(draft, pool));
  return {
    actions: draft.actions,
    nominations: growth.nominations,
    pods: growth.pods,
    batch: growth.batch,
    nodes,
    groups,
    counts: fleet.counts,
    healthy: fleet.healthy,
    coolingDown: !settings.shrink.delaysPerGroup && cooldownOf(draft, fleet.pools) !== undefined,
    bill: billOf(draft, fleet, nodes, growth.lowerBoundPerHour),
    notices: draft.notices,
    memory: draft.memory,
    wakeAtMs: draft.wakeAtMs,
  };
}

const unservedPods = (verdicts: readonly PodVerdict[]): Pod[] =>
  verdicts.flatMap(({ pods, reason }) =>
    reason.kind === "no-group" && reason.misses.every(({ obstacle }) => obstacle.kind !== "busy") ? pods : [],
  );

function nodeVerdicts(fleet: Fleet, reasons: ReadonlyMap<string, NodeReason>): Map<string, NodeVerdict> {
  const verdicts = new Map<string, NodeVerdict>();
  for (const [name, member] of fleet.members) {
    const cause = reasons.get(name) ?? { kind: "deferred" };
    const reason = member.state === "unready" ? { ...cause, unready: true } : cause;
    verdicts.set(name, { group: member.pool?.id, state: member.state, pricePerHour: nodePerHour(member), reason });
  }
  return verdicts;
}

function statusOf(draft: Draft, pool: Pool): GroupStatus {
  const { group, template, price, healthy } = pool;
  const counts = countNodes(pool.members, [pool]);
  const learned = learnedFactsOf(draft, pool);
  return {
    group,
    template,
    learned,
    price,
    counts,
    upcoming: upcomingOf(pool),
    healthy,
    backoff: activeBackoff(draft, pool),
  };
}

const GOING = new Set<NodeReason["kind"]>(["removing", "unneeded", "cooling-down", "queued"]);

function billOf(
  { actions }: Draft,
  { pools }: Fleet,
  nodes: ReadonlyMap<string, NodeVerdict>,
  boughtLowerBound: number,
): Bill {
  const prices = new Map(pools.map(({ id, price }) => [id, price?.perHour ?? 0]));
  let [current, bought, released] = [0, 0, 0];
  for (const action of actions)
    if (action.kind === "grow") bought += (action.to - action.from) * (prices.get(action.group) ?? 0);
  for (const { id, expected } of pools) current += expected * (prices.get(id) ?? 0);
  for (const { state, pricePerHour, reason } of nodes.values()) {
    if (state !== "deleting") current += pricePerHour;
    if (GOING.has(reason.kind)) released += pricePerHour;
  }
  return { current: current - bought, bought, boughtLowerBound, released };
}
