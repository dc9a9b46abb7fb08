import { Controller } from "../controller/controller.ts";
import { Archive } from "../history/archive.ts";
import { RecentRecords } from "../history/recent-records.ts";
import { Recorder } from "../history/recorder.ts";
import { SECOND_MS } from "../model/duration.ts";
import type { Settings } from "../model/settings.ts";
import type { Log } from "../ports/log.ts";
import { Board } from "../report/dashboard/board.ts";
import { DecisionLog } from "../report/decisions.ts";
import { allOf } from "../report/observers.ts";
import type { Simulation } from "../simulator/simulation.ts";

/** Long enough for the first pods to be running, so that the autoscaler finds a cluster in use. */
const WARM_UP_MS = 10 * SECOND_MS;
/** The records stay in memory, where only stories read them. */
const RECORDED_SETUP = { release: "demo", dryRun: false, flags: { values: {}, given: [] } };

export interface AutopilotOptions {
  readonly settings: Settings;
  readonly scanIntervalMs: number;
}

/** Runs the autoscaler's own controller on a simulation, and returns the board that follows it. */
export function startController(sim: Simulation, output: Log, { settings, scanIntervalMs }: AutopilotOptions): Board {
  const records = new RecentRecords();
  const board = new Board(sim.clock, "Demo on a simulated cluster", new Archive(records, sim.clock));
  sim.clock.after(WARM_UP_MS, () =>
    sim.start(async ({ cluster, provider, clock, signal }) => {
      await cluster.start(signal);
      const recorder = new Recorder({ cluster, clock, sinks: [records], scanIntervalMs, ...RECORDED_SETUP });
      const log = recorder.tap(board.tap(output));
      const observer = allOf([recorder, new DecisionLog(log, clock), board], log);
      const options = { cluster, provider, clock, log, observer, scanIntervalMs, storesState: false };
      await new Controller({ ...options, settings: () => settings }).run(signal);
    }),
  );
  return board;
}
