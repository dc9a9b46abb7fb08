/** The nodes that commands buy: asked for in one write a group, and then each claimed by name. */

import type { Command, Replacement } from "../../model/command.ts";
import { daemonPodsFor } from "../../scheduling/daemons.ts";
import { type PlanContext, retain } from "../context.ts";
import type { ClusterState, NodeGroupState, StateContext } from "../state/cluster-state.ts";
import { sendScaleUp } from "../state/writes.ts";
import type { Abort } from "./method.ts";
import { type ManagedNode, managedNodes } from "./nodes.ts";

const groupOf = ({ groups }: ClusterState, { group }: Replacement): NodeGroupState | undefined =>
  groups.find(({ id }) => id === group);

export const orderFrom = ({ id, members }: NodeGroupState): Replacement => ({
  group: id,
  afterMs: members.reduce((latest, { node }) => Math.max(latest, node.createdMs), 0),
});

/** The purchase starts no cooldown: a run of commands would otherwise keep empty nodes from going for hours. */
export function launchReplacements(context: StateContext, started: readonly Command[]): void {
  for (const group of context.groups) {
    const causes = started.flatMap(({ cause, replacements }) =>
      replacements.filter((each) => each.group === group.id).map(() => cause),
    );
    const why = causes.includes("consolidated") ? "consolidation" : "replacement";
    if (causes.length > 0) sendScaleUp(context, group, causes.length, why);
  }
}

export const joinedNamesOf = ({ replacements }: Command): string[] => replacements.flatMap(({ node }) => node ?? []);

/** The group of each replacement that is not Ready yet. */
export const awaitedGroupsOf = (context: ClusterState, { replacements }: Command): NodeGroupState[] =>
  replacements.flatMap((each) =>
    context.members.get(each.node ?? "")?.state === "ready" ? [] : (groupOf(context, each) ?? []),
  );

/** Gives each command the nodes that have joined for it. Older commands choose first. */
export function claimJoinedNodes(context: StateContext): void {
  const { commands, claimedReplacements } = context.stored;
  const isLaunching = [...commands.values()].some(({ phase }) => phase === "launching");
  if (!isLaunching) return claimedReplacements.clear();
  retain(claimedReplacements, (name) => context.members.has(name));
  const leaving = new Set([...commands.values()].flatMap(({ nodes }) => nodes));
  const claim = (replacement: Replacement): Replacement => {
    const [oldest] = (replacement.node === undefined ? (groupOf(context, replacement)?.members ?? []) : [])
      .filter(({ state }) => state === "starting" || state === "ready")
      .map(({ node }) => node)
      .filter(
        ({ key, createdMs }) => createdMs > replacement.afterMs && !claimedReplacements.has(key) && !leaving.has(key),
      )
      .sort((a, b) => a.createdMs - b.createdMs);
    if (!oldest) return replacement;
    claimedReplacements.set(oldest.key, context.nowMs);
    return { ...replacement, node: oldest.key };
  };
  for (const [id, command] of commands)
    if (command.phase === "launching") commands.set(id, { ...command, replacements: command.replacements.map(claim) });
}

/** Why a replacement will not be there. `earlier` are the commands that have first pick of nodes yet to join. */
export function launchFailureOf(
  context: ClusterState,
  command: Command,
  earlier: readonly Command[],
): Abort | undefined {
  const unjoined = [...earlier, command].flatMap(({ replacements }) => replacements.filter(({ node }) => !node));
  for (const replacement of command.replacements) {
    const { group: id, node } = replacement;
    const [group, joined] = [groupOf(context, replacement), managedNodes(context, node ? [node] : [])[0]];
    if (joined?.state === "ready") continue;
    if (command.phase !== "launching") return { why: "a new node was lost", mayRecur: true };
    const failed = (group?.stored.backoff?.failedMs ?? -Infinity) >= command.sinceMs;
    const isInDoubt = group && (group.busy || group.reading.error !== undefined);
    const isComing = node
      ? joined?.state === "starting"
      : (group?.expected ?? 0) >= unjoined.filter((other) => other.group === id).length;
    if (failed || !(isComing || isInDoubt)) return { why: `group ${id} did not deliver`, mayRecur: !failed };
  }
  return undefined;
}

export const lacksDaemons = ({ cluster }: PlanContext, { node }: ManagedNode): boolean =>
  [...cluster.loadOf(node.key).pods].filter(({ traits }) => traits.daemon).length < daemonPodsFor(cluster, node).length;
