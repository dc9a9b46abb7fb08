import type { Command } from "../model/command.ts";
import type { Plan } from "../model/plan.ts";
import type { RemovalCause } from "../model/reasons.ts";

/** Nodes that go together, by consolidation or for a replacement. */
export interface Move {
  readonly cause: RemovalCause;
  readonly nodes: readonly string[];
  /** The group of each node that is bought for it. */
  readonly replacements: readonly string[];
  /** Dollars an hour: of the nodes that go, and of those that are bought. */
  readonly oldPerHour: number;
  readonly newPerHour: number;
}

function moveOf({ cause, nodes, replacements }: Command, plan: Plan): Move {
  const groups = replacements.map(({ group }) => group);
  const priceOf = (id: string): number => plan.groups.find(({ group }) => group.id === id)?.price?.perHour ?? 0;
  return {
    cause,
    nodes,
    replacements: groups,
    oldPerHour: nodes.reduce((total, node) => total + (plan.nodes.get(node)?.pricePerHour ?? 0), 0),
    newPerHour: groups.reduce((total, id) => total + priceOf(id), 0),
  };
}

/** The moves that `plan` begins. With no plan before it, those that began earlier are a former leader's. */
export function movesBegun(before: Plan | undefined, plan: Plan, nowMs: number): Move[] {
  return [...plan.stored.commands]
    .filter(([id, { sinceMs }]) => (before ? !before.stored.commands.has(id) : sinceMs >= nowMs))
    .filter(([, { cause, replacements }]) => cause === "consolidated" || replacements.length > 0)
    .map(([, command]) => moveOf(command, plan));
}
