import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseFlags } from "../../src/cli/flags/parse.ts";
import { plannerFlagsOf } from "../../src/cli/planner-flags.ts";
import { settingsFrom } from "../../src/cli/settings.ts";
import { Controller } from "../../src/controller/controller.ts";
import { readOnly } from "../../src/controller/dry-run.ts";
import { openHistory } from "../../src/history/reader.ts";
import { Recorder } from "../../src/history/recorder.ts";
import { HistoryWriter } from "../../src/history/writer.ts";
import { GIB } from "../../src/model/quantity.ts";
import { silentLog } from "../../src/ports/log.ts";
import { DecisionLog } from "../../src/report/decisions.ts";

export async function scratch(t) {
  const directory = await mkdtemp(join(tmpdir(), "bellows-history-"));
  t.after(() => rm(directory, { recursive: true, force: true }));
  return directory;
}

/**
 * Starts a controller on a simulation, and records it in `directory`. The disk does not follow the virtual clock, so
 * let time pass with the `run` that this returns. `--dry-run` makes it an onlooker beside another.
 */
export function record(sim, directory, args = [], { maxBytes = GIB, sinks = [] } = {}) {
  const flags = parseFlags(args);
  const [settings, dryRun, scanIntervalMs] = [settingsFrom(flags), flags["dry-run"], flags["scan-interval"]];
  const process = sim.connect();
  const { cluster, provider, clock, signal } = process;
  const troubles = [];
  const writer = new HistoryWriter({ directory, maxBytes, clock, onTrouble: (message) => troubles.push(message) });
  const setup = { release: "0.1.0", dryRun, scanIntervalMs, flags: plannerFlagsOf(flags) };
  const recorder = new Recorder({ cluster, clock, sinks: [writer, ...sinks], ...setup });
  const observers = [recorder, new DecisionLog(recorder.tap(silentLog), clock)];
  const controller = new Controller({
    cluster,
    provider: dryRun ? readOnly(provider) : provider,
    clock,
    log: silentLog,
    observer: {
      passed: (pass) => observers.forEach((each) => each.passed(pass)),
      happened(activity) {
        if (activity.kind === "stalled" && activity.source === "internal") throw new Error(activity.message);
        for (const each of observers) each.happened(activity);
      },
    },
    settings: () => settings,
    scanIntervalMs,
    storesState: !dryRun,
    dryRun,
  });
  void cluster.start(signal).then(() => controller.run(signal));
  return {
    recorder,
    writer,
    troubles,
    process,
    async run(ms, stepMs = 60_000) {
      for (let leftMs = ms; leftMs > 0; leftMs -= stepMs) {
        await sim.run(Math.min(stepMs, leftMs));
        await writer.flush();
      }
    },
    async stop() {
      recorder.stop();
      process.kill();
      await writer.close();
    },
  };
}

export async function readAll(directory, options) {
  const reader = await openHistory(directory, options);
  const records = [];
  for await (const each of reader) records.push(each);
  return { reader, records, of: (kind) => records.filter((each) => each.kind === kind) };
}

/** Without the fields that are undefined. */
export const plain = (value) => JSON.parse(JSON.stringify(value));
