import { MINUTE_MS } from "../../model/duration.ts";
import type { StoredGroupState } from "../../model/stored-state.ts";
import { type PlanContext, retain } from "../context.ts";
import type { NodeGroupState, NodeWithGroup, StateContext } from "./cluster-state.ts";
import { countNodes, isHealthy } from "./health.ts";
import { instanceKey, removeFailedLaunches, reviewLaunches } from "./launches.ts";
import { joinNodesToGroups } from "./membership.ts";
import { judgeNode } from "./node-state.ts";
import { noteDefinition } from "./prediction/definition.ts";
import { predictTemplate } from "./prediction/template.ts";
import { assignPrepaid } from "./prepaid.ts";
import { priceOf } from "./price.ts";

function forgetDeleted(
  { stored, nowMs }: PlanContext,
  groups: readonly NodeGroupState[],
  members: ReadonlyMap<string, NodeWithGroup>,
): void {
  const ids = new Set(groups.map(({ id }) => id));
  // A stale reading may lack a new group, whose pending write must be kept or it would be sent again.
  const isKept = (id: string, { write }: StoredGroupState): boolean =>
    ids.has(id) || nowMs < (write?.atMs ?? -Infinity) + MINUTE_MS;
  // A provider that lists no group at all may have a passing fault.
  if (ids.size > 0) retain(stored.groups, isKept);
  const waiting = new Set(
    groups.flatMap((group) => group.unregistered.map((instance) => instanceKey(group, instance))),
  );
  retain(stored.unregisteredSinceMs, (key) => waiting.has(key));
  for (const byNode of [stored.startups, stored.drainFailures, stored.refusals]) {
    retain<unknown>(byNode, (name) => members.has(name));
  }
}

/** Works out the state of every group and node, and gives back the machines that failed. */
export function buildClusterState(context: PlanContext): StateContext {
  const { settings } = context;
  const { groups, members } = joinNodesToGroups(context);
  forgetDeleted(context, groups, members);
  for (const group of groups) noteDefinition(context, group);
  for (const member of members.values()) judgeNode(context, member);

  const failedLaunches = groups.map((group) => {
    predictTemplate(context, group);
    group.price = priceOf(group, settings.policy.prices);
    group.healthy = isHealthy(countNodes(group.members, []), settings.health);
    return [group, reviewLaunches(context, group)] as const;
  });

  assignPrepaid(groups, settings.policy.prepaid);

  const counts = countNodes(members.values(), groups);
  const healthy = isHealthy(counts, settings.health);
  if (healthy) for (const [group, lost] of failedLaunches) removeFailedLaunches(context, group, lost);
  return { ...context, groups, members, counts, healthy };
}
