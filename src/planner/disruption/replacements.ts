/** The nodes that commands buy: asked for in one write a group, and then each claimed by name. */
import type { Command, Replacement } from "../../model/command.ts";
import { daemonPodsFor } from "../../scheduling/daemons.ts";
import type { Draft } from "../draft.ts";
import type { Fleet, Pool } from "../survey/fleet.ts";
import { sendWrite } from "../writes.ts";
import type { Abort } from "./method.ts";
import { type ManagedNode, managedNodes } from "./nodes.ts";

const poolOf = ({ pools }: Fleet, { group }: Replacement): Pool | undefined => pools.find(({ id }) => id === group);

export const orderFrom = ({ id, members }: Pool): Replacement => ({
  group: id,
  afterMs: members.reduce((latest, { node }) => Math.max(latest, node.createdMs), 0),
});

/** The purchase starts no cooldown: a run of commands would otherwise keep empty nodes from going for hours. */
export function launchReplacements(draft: Draft, { pools }: Fleet, started: readonly Command[]): void {
  for (const pool of pools) {
    const causes = started.flatMap(({ cause, replacements }) =>
      replacements.filter(({ group }) => group === pool.id).map(() => cause),
    );
    if (causes.length === 0) continue;
    const why = causes.includes("consolidated") ? "consolidation" : "replacement";
    sendWrite(draft, pool, { kind: "grow", group: pool.id, from: pool.target, to: pool.target + causes.length, why });
    pool.expected += causes.length;
  }
}

export const joinedNamesOf = ({ replacements }: Command): string[] => replacements.flatMap(({ node }) => node ?? []);

/** The group of each replacement that is not Ready yet. */
export const awaitedGroupsOf = (fleet: Fleet, { replacements }: Command): Pool[] =>
  replacements.flatMap((each) =>
    fleet.members.get(each.node ?? "")?.state === "ready" ? [] : (poolOf(fleet, each) ?? []),
  );

/** Gives each command the nodes that have joined for it. Older commands choose first. */
export function claimJoinedNodes({ memory: { commands } }: Draft, fleet: Fleet): void {
  const taken = new Set([...commands.values()].flatMap((command) => [...command.nodes, ...joinedNamesOf(command)]));
  const claim = (replacement: Replacement): Replacement => {
    const [oldest] = (replacement.node === undefined ? (poolOf(fleet, replacement)?.members ?? []) : [])
      .filter(({ state }) => state === "starting" || state === "ready")
      .map(({ node }) => node)
      .filter(({ key, createdMs }) => createdMs > replacement.afterMs && !taken.has(key))
      .sort((a, b) => a.createdMs - b.createdMs);
    if (!oldest) return replacement;
    taken.add(oldest.key);
    return { ...replacement, node: oldest.key };
  };
  for (const [id, command] of commands)
    if (command.phase === "launching") commands.set(id, { ...command, replacements: command.replacements.map(claim) });
}

/** Why a replacement will not be there. `earlier` are the commands that have first pick of nodes yet to join. */
export function launchFailureOf(fleet: Fleet, command: Command, earlier: readonly Command[]): Abort | undefined {
  const unjoined = [...earlier, command].flatMap(({ replacements }) => replacements.filter(({ node }) => !node));
  for (const replacement of command.replacements) {
    const { group, node } = replacement;
    const [pool, joined] = [poolOf(fleet, replacement), managedNodes(fleet, node ? [node] : [])[0]];
    if (joined?.state === "ready") continue;
    if (command.phase !== "launching") return { why: "a new node was lost", mayRecur: true };
    const failed = (pool?.memory.backoff?.failedMs ?? -Infinity) >= command.sinceMs;
    const isInDoubt = pool && (pool.busy || pool.group.error !== undefined);
    const isComing = node
      ? joined?.state === "starting"
      : (pool?.expected ?? 0) >= unjoined.filter((other) => other.group === group).length;
    if (failed || !(isComing || isInDoubt)) return { why: `group ${group} did not deliver`, mayRecur: !failed };
  }
  return undefined;
}

export const lacksDaemons = ({ cluster }: Draft, { node }: ManagedNode): boolean =>
  [...cluster.loadOf(node.key).pods].filter(({ traits }) => traits.daemon).length < daemonPodsFor(cluster, node).length;
