// The lease and the probes while the main thread is blocked, as by a long plan.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import { build } from "esbuild";
import { createTokenClient } from "../../src/kube/client.ts";
import { leadWhile, renew } from "../../src/kube/lease.ts";
import { SharedDeadline } from "../../src/kube/shared-deadline.ts";
import { systemClock } from "../../src/ports/clock.ts";
import { reservePort, temporaryFolder } from "../support/processes.ts";
import { recordingLog } from "../support/provider-context.ts";
import { until } from "../support/wait.ts";

const { dir, remove } = temporaryFolder("liveness");
after(remove);
// A thread cannot load TypeScript, so it runs from a bundle, as it does in the product.
before(() =>
  build({
    entryPoints: ["liveness", "liveness-thread"].map((name) =>
      path.join(import.meta.dirname, `../../src/cli/liveness/${name}.ts`),
    ),
    outdir: dir,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    packages: "external",
  }),
);

/** Stores one Lease for the bearer of the token "t". It is a process, since this one will be blocked. */
const LEASE_SERVER = `
let lease;
require("node:http").createServer(async (request, response) => {
  const body = (await request.toArray()).join("");
  if (request.headers.authorization !== "Bearer t") return response.writeHead(401).end();
  lease = body || lease;
  response.writeHead(lease ? 200 : 404).end(lease);
}).listen(0, "127.0.0.1", function () { console.log(this.address().port) });`;

async function lead(t, { maxSilenceMs = 60_000, from = path.join(dir, "liveness.mjs") } = {}) {
  const child = spawn(process.execPath, ["-e", LEASE_SERVER]);
  const server = `http://127.0.0.1:${Number((await once(child.stdout, "data"))[0])}`;
  const [client, log, stopping] = [
    createTokenClient({ server, token: "t" }, { env: {} }),
    recordingLog(),
    new AbortController(),
  ];
  const { Liveness } = await import(from);
  const liveness = new Liveness({ client, log, userAgent: "test", maxSilenceMs });
  const port = await reservePort();
  const routes = new Map([
    ["/health-check", () => ({ body: "OK" })],
    ["/metrics", (query) => ({ body: `metrics ${query.get("of")}` })],
  ]);
  await liveness.serve({ host: "127.0.0.1", port }, routes, stopping.signal);
  const settings = { namespace: "n", name: "l", identity: "me", leaseMs: 3000, renewMs: 2000, retryMs: 100 };
  let leading;
  const ended = leadWhile({ ...settings, client, log, renewer: liveness.renew }, stopping.signal, (signal) =>
    systemClock.sleep(Infinity, (leading = signal)),
  );
  const stop = () => (stopping.abort(), ended);
  t.after(() => stop().finally(() => child.kill()));
  await until("the lead", () => leading);
  const lease = (method, body) => client.request(method, "/lease", { body, signal: new AbortController().signal });
  return { liveness, leading, log, ended, stop, lease, url: `http://127.0.0.1:${port}` };
}

/** Blocks this thread for `ms` and a probe, and gives the probe's answer. */
function probeAfter(ms, url) {
  const script = `setTimeout(async () => console.log(await (await fetch("${url}/health-check")).text()), ${ms})`;
  return execFileSync(process.execPath, ["-e", script], { encoding: "utf8", timeout: 60_000 }).trim();
}

test("the lease and the health check outlast a blocked main thread, and a clean stop releases the lease", async (t) => {
  const { liveness, leading, stop, lease, url } = await lead(t);
  await liveness.move();
  assert.equal(probeAfter(2500, url), "OK");
  assert.equal(leading.aborted, false);
  assert.equal(await (await fetch(`${url}/metrics?of=a%26b`)).text(), "metrics a&b");
  assert.equal(await stop(), "stopped");
  assert.equal((await lease("GET")).body.spec.holderIdentity, "");
});

test("the lease is kept when the main thread blocks as soon as it has started the other", async (t) => {
  const { liveness, leading } = await lead(t);
  const moved = liveness.move();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2500);
  assert.equal(leading.aborted, false);
  await moved;
});

test("a renewer that takes over late in a term renews at once", async () => {
  const [finished, deadline] = [new AbortController(), new SharedDeadline()];
  deadline.set(performance.now() + 5000);
  const request = async (method) => {
    if (method !== "GET") finished.abort();
    return method === "GET" ? { status: 404 } : { status: 201, ok: true, body: {} };
  };
  const access = { client: { request }, namespace: "n", name: "l", leaseMs: 90_000, renewMs: 60_000, retryMs: 20_000 };
  assert.equal(await renew(access, { acquireTime: "", deadline }, finished.signal), undefined);
  assert.ok(deadline.remainingMs > 5000);
});

test("a main thread that stays blocked fails the health check and loses the lease", async (t) => {
  const { liveness, leading, log, ended, url } = await lead(t, { maxSilenceMs: 200 });
  await liveness.move();
  assert.match(probeAfter(3200, url), /stuck: the main thread has not answered/);
  assert.equal(leading.aborted, true);
  assert.equal(await ended, "lost");
  assert.match(log.lines.at(-1), /^error: Lost the lease: .*--max-inactivity/);
});

test("the thread tells of a usurper", async (t) => {
  const { liveness, leading, log, ended, lease } = await lead(t);
  await liveness.move();
  await until("the loss", async () => (await lease("PUT", { spec: { holderIdentity: "usurper" } })) && leading.aborted);
  assert.equal(await ended, "lost");
  assert.equal(log.lines.at(-1), "error: Lost the lease: another process holds it.");
});

test("where no thread can be started, the main thread carries on with a warning", async (t) => {
  fs.mkdirSync(path.join(dir, "alone"));
  for (const name of fs.readdirSync(dir).filter((file) => file.endsWith(".mjs") && !file.includes("thread"))) {
    fs.copyFileSync(path.join(dir, name), path.join(dir, "alone", name));
  }
  const { liveness, log, stop, url } = await lead(t, { from: path.join(dir, "alone/liveness.mjs") });
  await liveness.move();
  assert.match(log.lines.at(-1), /^warn: A long plan may cost the lease/);
  assert.deepEqual([(await fetch(`${url}/health-check`)).status, await stop()], [200, "stopped"]);
});
