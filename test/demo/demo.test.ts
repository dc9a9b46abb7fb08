import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { test } from "node:test";
import { bellowsCommand, runBellows } from "../support/bellows.ts";
import { launch, temporaryFolder } from "../support/processes.ts";
import { toolOrSkip } from "../support/tools.ts";
import { until } from "../support/wait.ts";

/** A kubeconfig whose server counts the connections that it gets. */
async function watchedContext(t) {
  const { dir, remove } = temporaryFolder("demo");
  const context = { file: path.join(dir, "kubeconfig"), connections: 0 };
  const server = net.createServer((socket) => {
    context.connections++;
    socket.destroy();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => void server.close(remove));
  const config = {
    "current-context": "mine",
    contexts: [{ name: "mine", context: { cluster: "mine" } }],
    clusters: [{ name: "mine", cluster: { server: `http://127.0.0.1:${server.address().port}` } }],
  };
  fs.writeFileSync(context.file, JSON.stringify(config));
  return context;
}

test("without a terminal the demo runs through a day, gives its reasons and sums up", async (t) => {
  const context = await watchedContext(t);
  const { code, stdout, stderr } = await runBellows(["demo"], { env: { KUBECONFIG: context.file } });
  assert.deepEqual([code, stderr, context.connections], [0, "", 0]);
  assert.match(stdout, /== Spike.*\n.*Growing spot from \d+ to \d+ for \d+ pods .* an hour/);
  assert.match(stdout, /== Stock-out.*\n(.*\n){1,5}.*spot failed to deliver.*\n(.*\n){0,3}.*Growing (general|small)/);
  assert.match(stdout, /No node for pod ml\/train-\d: gpu fits but is at its maximum of 2/);
  assert.match(stdout, /Removing general-\d+ of general because it is empty/);
  assert.match(stdout, /== Interruption.* (spot-\d+) back.*\n(.*\n){0,6}.*Removing \1 .* about to end its machine/);
  assert.match(stdout, /== Roll.*\n(.*\n){0,15}.*Removing spot-\d+ of spot because its group has a newer template/);
  assert.match(stdout, /Simulated time +24h\n/);
  // The third GPU pod and the oversized one, which the story plants.
  assert.match(stdout, /Pods never placed +2,/);
  assert.match(stdout, / 0 lost with a node\n +Bill +\$\d+/);
  assert.doesNotMatch(stdout, /http:|A pass failed|failed to report/);
  assert.ok(!stdout.includes("\u001B"));
});

test("the demo refuses a flag that would make one think it uses a real cluster", async () => {
  const { code, stderr } = await runBellows(["demo", "--kubeconfig=mine"]);
  assert.equal(code, 2);
  assert.match(stderr, /--kubeconfig has no use in the demo/);
});

test("on a terminal it serves the page, obeys the buttons, and sums up when stopped", async (t) => {
  const script = process.platform === "linux" ? await toolOrSkip(t, "script") : t.skip("needs util-linux's script");
  if (!script) return;
  const { dir, remove } = temporaryFolder("demo");
  const words = [...bellowsCommand(), "demo"].map((word) => `'${word.replaceAll("'", "'\\''")}'`);
  const terminal = launch(script, ["-qec", `echo "pid $$"; exec ${words.join(" ")}`, "/dev/null"], {
    logFile: path.join(dir, "screen"),
    env: { PATH: process.env.PATH, HOME: dir },
  });
  t.after(() => terminal.stop().then(remove));
  const shown = (pattern) =>
    until(
      () => `${pattern} in ${terminal.log()}`,
      () => terminal.assertAlive() ?? pattern.exec(terminal.log()),
    );

  const [origin] = await shown(/http:\/\/127\.0\.0\.1:\d+(?=\/)/);
  const press = (name) => fetch(`${origin}/press/${name}`, { method: "POST", headers: { origin } });
  await press("spike");
  await shown(/Spike[^]*Growing spot/);
  await press("stock-out");
  await shown(/spot failed to deliver/);
  await press("pause");
  const state = async () => (await fetch(`${origin}/state`)).json();
  await until("the pause", async () => (await state()).buttons.some(({ label }) => label === "Resume"));
  const { nowMs, decisions } = await state();
  assert.ok(new Date(nowMs).getUTCHours() < 15, "the day's own stock-out is yet to come");
  assert.ok(decisions.some(({ text }) => text.includes("spot failed to deliver")));

  process.kill(Number((await shown(/pid (\d+)/))[1]), "SIGINT");
  assert.equal((await terminal.exited()).code, 0);
  assert.match(terminal.log(), /Summary/);
});
