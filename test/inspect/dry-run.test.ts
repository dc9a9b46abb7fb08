// A dry run beside a second controller, which stands for Cluster Autoscaler.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { Controller } from "../../src/controller/controller.ts";
import { readOnly } from "../../src/controller/dry-run.ts";
import { createClient } from "../../src/kube/client.ts";
import { MINUTE_MS } from "../../src/model/duration.ts";
import { silentLog } from "../../src/ports/log.ts";
import { DryRunReport } from "../../src/report/dry-run.ts";
import { Simulation } from "../../src/simulator/simulation.ts";
import { settings } from "../support/settings.ts";
import { autoscale } from "../support/simulated.ts";

const GROUPS = [
  { name: "small", cpu: 4, memory: 16, size: 2, max: 5, pricePerHour: 0.1 },
  { name: "large", cpu: 16, memory: 64, max: 5, pricePerHour: 1 },
];

/** Starts a dry run, and returns its report as it grows. */
function rehearse(sim, ...flags) {
  const lines = [];
  const { cluster, provider, clock, signal } = sim.connect();
  const report = new DryRunReport({ ...silentLog, info: (line) => lines.push(line) });
  const observer = {
    passed: (pass) => report.passed(pass),
    happened: (activity) => assert.equal(activity.kind, "read-cloud"),
  };
  const fixed = settings(...flags);
  const options = { cluster, provider, clock, observer, log: silentLog, settings: () => fixed };
  const controller = new Controller({ ...options, scanIntervalMs: 10_000, storesState: false, dryRun: true });
  void cluster.start(signal).then(() => controller.run(signal));
  return lines;
}

const assertLines = (lines, patterns) => {
  assert.equal(lines.length, patterns.length, lines.join("\n"));
  patterns.forEach((pattern, i) => assert.match(lines[i], pattern));
};

test("a dry run changes nothing, says each thing once, and notes that nothing else did it", async () => {
  const sim = new Simulation({ groups: GROUPS });
  const lines = rehearse(sim, "--consolidate", "--consolidate-min-node-age=10h");
  sim.deploy("index", { replicas: 1, cpu: 12 });
  sim.deploy("web", { replicas: 1, cpu: 3 });
  await sim.run(30 * MINUTE_MS);
  assertLines(lines, [
    /^Would grow large from 0 to 1 for pod default\/index/,
    /^Differs: Bellows would grow large .* and in 3m\S* nothing has/,
    /^Would remove \S+ of small because it is empty/,
    /^Differs: Bellows would remove/,
  ]);
  assert.deepEqual(sim.targets, { small: 2, large: 0 });
  assert.deepEqual([sim.world.status, sim.nodes.flatMap(({ taints }) => taints)], [undefined, []]);
});

test("it agrees with an autoscaler that does the same", async () => {
  const sim = new Simulation({ groups: [{ ...GROUPS[0], min: 2 }] });
  const lines = rehearse(sim);
  autoscale(sim, ["--new-pod-scale-up-delay=20s", "--scale-down-unneeded-time=11m"]);
  const web = sim.deploy("web", { replicas: 3, cpu: 3 });
  await sim.run(5 * MINUTE_MS);
  web.scale(2);
  await sim.run(20 * MINUTE_MS);
  assertLines(lines, [
    /^Would grow small from 2 to 3/,
    /^Agrees: small grew from 2 to 3, seen/,
    /^Would remove/,
    /^Agrees: \S+ is going, 1m/,
  ]);
});

test("it tells a dearer purchase, and a removal that it would not make", async () => {
  const sim = new Simulation({ groups: GROUPS });
  const lines = rehearse(sim);
  sim.deploy("web", { replicas: 3, cpu: 3 });
  await sim.run(MINUTE_MS / 2);
  sim.group("large").resize(1);
  await sim.run(2 * MINUTE_MS);
  sim.group("small").resize(1);
  await sim.run(MINUTE_MS);
  assertLines(lines, [
    /^Would grow small from 2 to 3/,
    /^Differs: large grew from 0 to 1, at \$1\.00 an hour .*; Bellows would grow small from 2 to 3 .* \$0\.10 an hour/,
    /^Differs: \S+ is going; Bellows would keep it, as its pods request 75% of its CPU/,
  ]);
});

test("of a purchase from many groups, it repeats two", async () => {
  const teams = ["a", "b", "c", "d"].map((name) => ({ name, cpu: 4, labels: { team: name } }));
  const sim = new Simulation({ groups: [...GROUPS, ...teams] });
  const lines = rehearse(sim);
  for (const { name, labels } of teams) sim.deploy(name, { replicas: 1, cpu: 3, nodeSelector: labels });
  await sim.run(MINUTE_MS / 2);
  sim.group("large").resize(1);
  await sim.run(MINUTE_MS);
  assertLines(lines, [
    ...teams.map(() => /^Would grow/),
    /^Differs: large grew .*; Bellows would grow a [^;]*, and grow b [^;]*an hour[^;]*, and grow 2 more groups\.$/,
  ]);
});

test("a hold on the group while it is resized is not taken for a wish to keep its node", async () => {
  const sim = new Simulation({ groups: [{ ...GROUPS[0], size: 1 }] });
  const lines = rehearse(sim, "--scale-down-unneeded-time=10s");
  await sim.run(MINUTE_MS / 2);
  sim.group("small").removalHold = "it is being resized";
  await sim.run(MINUTE_MS / 2);
  sim.group("small").resize(0);
  await sim.run(MINUTE_MS);
  assertLines(lines, [/^Would remove/, /^Agrees: \S+ is going/]);
});

test("its ports refuse a write without sending it", async () => {
  const signal = new AbortController().signal;
  const provider = readOnly({
    grow: assert.fail,
    trim: assert.fail,
    remove: assert.fail,
    factory: { create: assert.fail, delete: assert.fail },
  });
  const { factory } = provider;
  const outcomes = await Promise.all([
    provider.grow(),
    provider.trim(),
    provider.remove(),
    factory.create(),
    factory.delete(),
  ]);
  assert.deepEqual(
    outcomes.map(({ kind }) => kind),
    Array(5).fill("refused"),
  );
  const calls = [];
  const server = createServer((request, response) => response.end(String(calls.push(request.method))));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const client = await createClient(
    { server: `http://127.0.0.1:${server.address().port}`, readOnly: true },
    { env: {} },
  );
  for (const method of ["POST", "PUT", "PATCH", "DELETE", "GET"]) await client.request(method, "/api", { signal });
  await client.close();
  server.close();
  assert.deepEqual(calls, ["GET"]);
});
