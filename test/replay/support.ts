import { COMMAND } from "../../src/cli/commands/replay.ts";
import { parseCommand } from "../../src/cli/inspection/options.ts";
import { loadRecording, termsOfRecording } from "../../src/cli/what-if/recording.ts";
import { compare } from "../../src/replay/comparison.ts";
import { replay } from "../../src/replay/replay.ts";
import { Simulation } from "../../src/simulator/simulation.ts";
import { record, scratch } from "../history/support.ts";

export const MINUTE = 60_000;

/** Runs `script(sim, at)` under a recording Bellows. `at(minute, act)` sets what happens later. */
export async function recorded(t, groups, minutes, script, flags = []) {
  const [sim, directory] = [new Simulation({ groups }), await scratch(t)];
  script(sim, (minute, act) => sim.clock.after(minute * MINUTE, act));
  await sim.run(10_000);
  const bellows = record(sim, directory, ["--scan-interval=30s", ...flags]);
  await bellows.run(minutes * MINUTE, 10 * MINUTE);
  await bellows.stop();
  return { sim, directory };
}

export const recordingIn = (directory, args = []) => loadRecording(directory, parseCommand(COMMAND, args), () => {});

export async function replayed(directory, args = [], stepMs = 0) {
  const recording = await recordingIn(directory, args);
  const { scenario } = await termsOfRecording(parseCommand(COMMAND, args), recording);
  const result = await replay(recording, scenario, { seed: 1, stepMs });
  return { ...compare(recording, [result], { changes: args, notes: recording.notes }), holders: result.holders };
}
