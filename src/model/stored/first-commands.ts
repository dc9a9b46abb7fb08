/** The first release stored no commands: it had one `move` of consolidation, and removals that stood alone. */
import * as z from "zod/mini";
import { CONSOLIDATION_KEY, type Command } from "../command.ts";
import type { StoredState } from "../stored-state.ts";
import { maybeNumber, number, text, texts } from "./values.ts";

const storedMove = z.object({
  retire: texts,
  buy: z.array(z.object({ group: text, count: z.int().check(z.gte(0), z.lte(10_000)), afterMs: maybeNumber })),
  receivers: texts,
  phase: z.enum(["proposed", "buying", "draining"]),
  sinceMs: number,
  deadlineMs: maybeNumber,
});

const storedConsolidation = z.array(z.tuple([text, z.object({ move: storedMove })]));

/** Adds to the state the commands, or the proposal, for what that release had under way. */
export function withFirstCommands(stored: StoredState, json: Readonly<Record<string, unknown>>): StoredState {
  const move = storedConsolidation.safeParse(json.consolidation).data?.[0]?.[1].move;
  const [commands, consolidation] = [new Map(stored.commands), new Map(stored.consolidation)];
  if (move) {
    const { retire: nodes, receivers: destinations, sinceMs, deadlineMs = sinceMs } = move;
    const replacements = move.buy.flatMap(({ group, count, afterMs = sinceMs }) =>
      Array.from({ length: count }, () => ({ group, afterMs })),
    );
    if (move.phase === "proposed") {
      const proposal = { nodes, destinations, groups: replacements.map(({ group }) => group) };
      consolidation.set(CONSOLIDATION_KEY, { ...consolidation.get(CONSOLIDATION_KEY), proposal });
    } else {
      commands.set(`${nodes[0]}@${sinceMs}`, {
        method: "consolidation",
        cause: "consolidated",
        nodes,
        pending: nodes.filter((name) => !stored.removals.has(name)),
        replacements,
        destinations,
        policy: { exclusive: true },
        // Its replacements were not stored by name, and this is the phase that finds them.
        phase: "launching",
        sinceMs,
        deadlineMs,
      });
    }
  }
  const inCommands = new Set([...commands.values()].flatMap(({ nodes }) => nodes));
  for (const [name, { cause, startedMs }] of stored.removals) {
    if (inCommands.has(name)) continue;
    const alone: Omit<Command, "method" | "cause" | "nodes"> = {
      pending: [],
      replacements: [],
      destinations: [],
      policy: { exclusive: cause === "consolidated" },
      phase: "draining",
      sinceMs: startedMs,
      deadlineMs: startedMs,
    };
    commands.set(`${name}@${startedMs}`, { method: cause, cause, nodes: [name], ...alone });
  }
  return { ...stored, commands, consolidation };
}
