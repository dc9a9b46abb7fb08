import assert from "node:assert/strict";
import { setMaxListeners } from "node:events";
import { setImmediate as settle } from "node:timers/promises";
import YAML from "yaml";
import { parseFlags } from "../../src/cli/flags/parse.ts";
import { createReporters } from "../../src/cli/reporters.ts";
import { HOUR_MS, SECOND_MS } from "../../src/model/duration.ts";
import { ManualClock, recordingLog } from "../support/provider-context.ts";
import { pass } from "./passes.ts";

/** All reporters as the flags set them up, on a cluster that records what they write. */
export async function start(t, ...flags) {
  const [clock, log, stop] = [new ManualClock(), recordingLog(), new AbortController()];
  const world = { events: [], writes: [], problem: undefined, writeOutcome: { kind: "done" } };
  const cluster = {
    problem: () => world.problem,
    recordEvent: (event) => world.events.push(event),
    writeStatus: async (document) => (world.writes.push(document), world.writeOutcome),
  };
  const reporters = await createReporters(parseFlags(flags), {
    cluster,
    clock,
    log,
    problem: cluster.problem,
    missingRight: () => world.missingRight,
  });
  setMaxListeners(0, stop.signal);
  t.after(() => {
    stop.abort();
    assert.deepEqual(
      log.lines.filter((line) => line.includes("failed to report")),
      [],
    );
  });
  return Object.assign(world, reporters, {
    clock,
    lines: log.lines,
    signal: stop.signal,
    lead: () => void reporters.lead(stop.signal),
    pass: (plan) => reporters.observer.passed(pass(clock.now(), plan)),
    happen: (activity) => reporters.observer.happened(activity),
    get: (path) => reporters.routes.get(path)(new URLSearchParams()),
    status: () => YAML.parse(world.writes.at(-1).data.status, { version: "1.1" }),
    told: () =>
      world.events.splice(0).map(({ about, type, reason }) => [about.kind, about.name, type, reason].join(" ")),
    /** The value of one series, written as in a scrape. */
    metric: (series) =>
      Number(
        reporters.metrics
          .text()
          .split("\n")
          .find((line) => line.startsWith(`${series} `))
          ?.split(" ")
          .at(-1),
      ),
    async wait(seconds, each = () => {}) {
      for (let second = 0; second < seconds; second++) {
        each(second);
        await settle();
        clock.advance(SECOND_MS);
        await settle();
      }
    },
  });
}

export const STATUS = "ConfigMap cluster-autoscaler-status";
export const unneeded = (untilMs) => ({ kind: "unneeded", sinceMs: 0, untilMs, unready: false });
export const removed = (node, cause) => ({ kind: "node-removed", node, group: "a", cause, tookMs: 6000 });
export const failedScaleUp = (failure) => ({
  kind: "scale-up-failed",
  group: "a",
  nodes: 2,
  failure,
  untilMs: Date.now() + HOUR_MS,
});
