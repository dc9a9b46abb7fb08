import { MINUTE_MS } from "../../model/duration.ts";
import type { GroupMemory } from "../../model/memory.ts";
import { type Draft, retain } from "../draft.ts";
import type { Fleet, Member, Pool } from "./fleet.ts";
import { countNodes, isHealthy } from "./health.ts";
import { dropLosses, instanceKey, reviewLaunches } from "./launches.ts";
import { joinMembers } from "./membership.ts";
import { judgeNode } from "./node-state.ts";
import { noteDefinition } from "./prediction/definition.ts";
import { predictTemplate } from "./prediction/template.ts";
import { priceOf } from "./price.ts";

function forgetTheDeparted(
  { memory, nowMs }: Draft,
  pools: readonly Pool[],
  members: ReadonlyMap<string, Member>,
): void {
  const ids = new Set(pools.map(({ id }) => id));
  // A provider's passing fault can list no group, and a stale reading can lack a new one whose write must not be repeated.
  const isKept = (id: string, { write }: GroupMemory): boolean =>
    ids.has(id) || nowMs < (write?.atMs ?? -Infinity) + MINUTE_MS;
  if (ids.size > 0) retain(memory.groups, isKept);
  const waiting = new Set(pools.flatMap((pool) => pool.unregistered.map((instance) => instanceKey(pool, instance))));
  retain(memory.unregisteredSinceMs, (key) => waiting.has(key));
  for (const byNode of [memory.arrivals, memory.drainFailures, memory.refusals]) {
    retain<unknown>(byNode, (name) => members.has(name));
  }
}

/** Works out the state of every group and node, and gives back the machines that failed. */
export function survey(draft: Draft): Fleet {
  const { settings } = draft;
  const { pools, members } = joinMembers(draft);
  forgetTheDeparted(draft, pools, members);
  for (const pool of pools) noteDefinition(draft, pool);
  for (const member of members.values()) judgeNode(draft, member);

  const losses = pools.map((pool) => {
    predictTemplate(draft, pool);
    pool.price = priceOf(pool, settings.policy.prices);
    pool.healthy = isHealthy(countNodes(pool.members, []), settings.health);
    return [pool, reviewLaunches(draft, pool)] as const;
  });

  const counts = countNodes(members.values(), pools);
  const healthy = isHealthy(counts, settings.health);
  if (healthy) for (const [pool, lost] of losses) dropLosses(draft, pool, lost);
  return { pools, members, counts, healthy };
}
