import assert from "node:assert/strict";
import { test } from "node:test";
import { parseFlags } from "../../src/cli/flags/parse.ts";
import { createReporters } from "../../src/cli/reporters.ts";
import { projectNode } from "../../src/kube/project/node.ts";
import { HOUR_MS, SECOND_MS } from "../../src/model/duration.ts";
import { SURPLUS_TAINT } from "../../src/model/steering.ts";
import { silentLog } from "../../src/ports/log.ts";
import { Board } from "../../src/report/dashboard/board.ts";
import { History } from "../../src/report/dashboard/history.ts";
import { BUDGETED, BUSY, pass } from "../report/passes.ts";
import { pod } from "../support/facts.ts";
import { simulate } from "../support/simulated.ts";
import { until } from "../support/wait.ts";
import { ask, NOON_MS, served } from "./served.ts";

test("the dashboard is off by default, and a port alone means loopback", () => {
  const addressOf = (text) => parseFlags([`--dashboard-address=${text}`])["dashboard-address"];
  assert.equal(parseFlags([])["dashboard-address"], undefined);
  for (const text of ["8086", ":8086"]) assert.deepEqual(addressOf(text), { host: "127.0.0.1", port: 8086 });
  assert.deepEqual(addressOf("[::1]:80"), { host: "::1", port: 80 });
  for (const text of ["localhost", "70000", "true"]) assert.throws(() => addressOf(text), /--dashboard-address/);
});

test("the autoscaler's flag serves its decisions, and adds nothing to --address", async (t) => {
  const lines = [];
  const context = {
    cluster: {},
    clock: { now: () => NOON_MS },
    problem() {},
    log: { ...silentLog, info: (line) => lines.push(line) },
  };
  const [off, on] = await Promise.all(
    [[], ["--dashboard-address=0"]].map((flags) => createReporters(parseFlags(flags), context)),
  );
  const stop = new AbortController();
  t.after(() => stop.abort());
  await off.serveDashboard(stop.signal);
  assert.deepEqual(lines, []);
  assert.deepEqual([...on.routes.keys()], [...off.routes.keys()]);

  await on.serveDashboard(stop.signal);
  const [url] = /http:\/\/127\.0\.0\.1:\d+\//.exec(lines[0]);
  on.observer.happened({ kind: "released", node: "n1", why: "a pod needs it" });
  const { decisions, buttons } = await (await fetch(`${url}state`)).json();
  assert.deepEqual(
    decisions.map(({ text }) => text),
    ["Keeping n1 after all: a pod needs it"],
  );
  assert.deepEqual(buttons, []);
  assert.equal((await ask(url, "/press/spike", { method: "POST", headers: { origin: url.slice(0, -1) } })).status, 405);
});

test("a port that is taken is blamed on the flag", async (t) => {
  const port = Number(new URL((await served(t)).url).port);
  await assert.rejects(served(t, { address: { host: "127.0.0.1", port } }), /--dashboard-address: .*EADDRINUSE/);
});

test("on loopback only loopback's own names are answered, and only the page's files", async (t) => {
  const { url } = await served(t);
  const statusFor = async (host) => (await ask(url, "/state", { headers: { host } })).status;
  for (const host of ["localhost:9000", "LOCALHOST", "127.0.0.1:1", "[::1]:8086"])
    assert.equal(await statusFor(host), 200, host);
  for (const host of ["other.test", "127.0.0.1.other.test", "localhost.other.test:80"])
    assert.equal(await statusFor(host), 403, host);
  for (const path of ["/../board.ts", "/%2e%2e/board.ts", "/main.js/", "//"])
    assert.equal((await ask(url, path)).status, 404, path);
  const { headers } = await ask(url, "/");
  assert.match(headers["content-security-policy"], /^default-src 'none'; script-src 'self';/);
  assert.equal(headers["access-control-allow-origin"], undefined);
});

test("a button answers only to a POST from the page's own origin", async (t) => {
  let presses = 0;
  const { url } = await served(t, { buttons: [{ name: "go", label: () => "Go", press: () => presses++ }] });
  const press = async (method, headers) => (await ask(url, "/press/go", { method, headers })).status;
  const origin = url.slice(0, -1);
  assert.equal(await press("GET", { origin }), 404);
  for (const other of ["http://other.test", "http://127.0.0.1:1", "null"])
    assert.equal(await press("POST", { origin: other }), 403);
  assert.equal(await press("POST", {}), 403);
  assert.equal(await press("POST", { host: "other.test", origin: "http://other.test" }), 403);
  assert.equal(presses, 0);
  assert.equal(await press("POST", { origin }), 204);
  assert.equal(presses, 1);
});

test("the view is made only when someone looks, and once for each change", async (t) => {
  const { board, url } = await served(t);
  const state = t.mock.method(board, "state");
  board.passed(pass(NOON_MS, { nodes: { n1: BUSY } }));
  assert.equal(state.mock.callCount(), 0);
  const headers = { "if-none-match": (await ask(url, "/state")).headers.etag };
  assert.equal((await ask(url, "/state", { headers })).status, 304);
  assert.equal(state.mock.callCount(), 1);

  board.happened({ kind: "stalled", source: "cloud", message: "no route" });
  await until("the stall to show", async () => (await ask(url, "/state", { headers })).body.includes("no route"));
  assert.equal(state.mock.callCount(), 2);
});

test("the view of a real plan has each node's use, the nodes to come, and every waiting pod", async () => {
  const board = new Board({ now: () => NOON_MS }, "test");
  const { sim } = simulate([{ name: "a", cpu: 4, size: 1, max: 2, pricePerHour: 0.5 }], [], {
    onPass: (each) => board.passed(each),
  });
  sim.deploy("web", { replicas: 4, cpu: 3, memory: 4 });
  await sim.run(20 * SECOND_MS);
  const { groups, podCauses, latest } = board.state().cluster;
  assert.deepEqual(groups[0].tiles, [{ name: "a-0", pods: 1, cpu: 75, memory: 25, gpu: undefined }]);
  assert.equal(groups[0].awaited, 1);
  assert.deepEqual([latest.nodes, latest.pending, latest.perHour], [1, 3, 1]);
  assert.deepEqual(
    podCauses.map(({ tone, cause, names }) => [tone, cause, names.length]),
    [
      ["stuck", "a fits but is at its maximum of 2", 2],
      ["coming", "a node of a is on its way", 1],
    ],
  );
});

test("a lookup names what is wrong with its question, and an unknown name is no error", async (t) => {
  const { url } = await served(t);
  for (const [path, complaint] of [
    ["/history?from=yesterday", /from must be a number of milliseconds, not "yesterday"/],
    ["/decisions?until=1e999", /until must be/],
    ["/story", /name a node, a pod or a group/],
  ]) {
    const { status, body } = await ask(url, path);
    assert.equal(status, 400);
    assert.match(body, complaint);
  }
  assert.match((await ask(url, "/story?node=__proto__")).body, /There is no such node/);
});

test("the headline names a fault that has lasted, and no pod that only awaits its delay", () => {
  let nowMs = NOON_MS;
  const board = new Board({ now: () => nowMs }, "test");
  board.passed(pass(nowMs, { pods: [{ pods: [pod("web")], reason: { kind: "too-new", untilMs: nowMs + 1 } }] }));
  board.happened({ kind: "trouble", id: "disk", reason: "HistoryNotWritten", message: "The disk is full." });
  assert.deepEqual(board.state().troubles, []);
  nowMs += 60 * SECOND_MS;
  const { troubles, faults } = board.state();
  assert.deepEqual([troubles.map(({ text }) => text), faults], [["History not written"], ["The disk is full."]]);
});

test("an unready node is so since its condition says, and not since Bellows started", () => {
  const conditions = [{ type: "Ready", status: "Unknown", lastTransitionTime: "2026-01-04T03:07:00Z" }];
  const first = pass(NOON_MS, { nodes: { n1: BUSY } });
  first.snapshot.cluster.put("nodes", projectNode({ metadata: { name: "n1" }, status: { conditions } }));
  first.plan.nodes.get("n1").state = "unready";
  const board = new Board({ now: () => NOON_MS }, "test");
  board.passed(first);
  const [{ cause, next }] = board.state().cluster.nodeCauses;
  assert.equal(cause, "it has been unready since 4 Jan 03:07 (its kubelet does not answer)");
  assert.equal(next, "Bellows removes it 20m after its pods have left", "no taint evicts them");
});

test("a surplus node says since when and why, and one that is blocked stays so", async (t) => {
  const taints = [{ ...SURPLUS_TAINT, value: String(NOON_MS / SECOND_MS - 300) }];
  const due = { kind: "consolidation", hold: { why: "surplus", untilMs: NOON_MS + 300 * SECOND_MS } };
  const { board, url } = await served(t);
  board.passed(pass(NOON_MS, { nodes: { busy: BUSY, due, held: BUDGETED }, taints }));
  assert.deepEqual(
    board.state().cluster.nodeCauses.map(({ names, tone, next }) => `${names[0]}, ${tone}: ${next}`),
    [
      "held, held: it is surplus, so it may empty as pods come and go",
      "busy, surplus: it goes by the usual rules once enough pods have left",
      "due, surplus: it is drained as a surplus node in 5m, if its pods surely fit elsewhere",
    ],
  );
  assert.match(
    (await ask(url, "/story?node=busy")).body,
    /hold least for their price.*"Surplus","text":"5m, since 5 Jan 11:55"/,
  );
});

test("each point of a month's chart is a true reading, and the time between two processes is a gap", () => {
  const history = new History();
  const readingAt = (atMs) => ({ atMs, nodes: (atMs / 60_000) % 97, pending: (atMs / 60_000) % 13, perHour: 1 });
  const minutes = (from, to) => Array.from({ length: to - from }, (_, i) => readingAt((from + i) * 60_000));
  for (const sample of minutes(40_000, 43_000)) history.add(sample);
  history.prepend([...minutes(0, 30_000), ...minutes(40_000, 40_005)]);
  const samples = history.between(-Infinity, Infinity);
  assert.ok(samples.length <= 720);
  for (const { afterGap: _, ...sample } of samples) assert.deepEqual(sample, readingAt(sample.atMs));
  const resumed = samples.findIndex(({ afterGap }) => afterGap);
  assert.deepEqual([samples[resumed - 1].atMs, samples[resumed].atMs], [29_999 * 60_000, 40_000 * 60_000]);
  assert.equal(samples.filter(({ afterGap }) => afterGap).length, 1);
});

test("the history keeps a day in bounded room, and loses no peak", () => {
  const history = new History();
  const [endMs, burstMs] = [72 * HOUR_MS, 50 * HOUR_MS];
  for (let atMs = 0; atMs <= endMs; atMs += SECOND_MS) {
    history.add({ atMs, nodes: 1, pending: atMs === burstMs ? 99 : 0, perHour: 1 });
  }
  const { samples } = history;
  assert.ok(samples.length <= 720);
  assert.equal(Math.round((endMs - samples[0].atMs) / HOUR_MS), 24);
  assert.equal(samples.filter(({ pending }) => pending === 99).length, 1);
});
