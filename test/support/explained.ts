// What the inspecting commands say of a simulation. Bellows must run on it with `reports`.
import { situationOf } from "../../src/cli/inspection/load.ts";
import { parseCommand } from "../../src/cli/inspection/options.ts";
import { answerNode, showNode } from "../../src/inspect/explain-node.ts";
import { planFor } from "../../src/inspect/situation.ts";
import { textOf } from "../inspect/sample.ts";

/** Sees it as a command with these flags and no cloud account would. */
export function lookAt(sim, ...typed) {
  const sighting = { cluster: sim.state, status: sim.world.status, nowMs: sim.clock.now(), notes: [] };
  return situationOf(parseCommand({ options: {} }, typed), sighting);
}

/** The text of `bellows explain node NAME`. */
export async function explainedNode(sim, name) {
  const situation = await lookAt(sim);
  return textOf(showNode, answerNode(situation, planFor(situation), name));
}
