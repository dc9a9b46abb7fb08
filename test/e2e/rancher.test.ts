import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import path from "node:path";
import { after, before, test } from "node:test";
import { createProvider } from "../../src/providers/rancher/index.ts";
import { DELETE_MARK } from "../fakes/clusterapi-machines.ts";
import { startProxy } from "../fakes/clusterapi-proxy.ts";
import { AUTOSCALER, DOCUMENTED_RIGHTS, installRancher, RIGHTS, startRancher } from "../fakes/rancher.ts";
import { BRISK_TIMERS, startBellows } from "../support/bellows.ts";
import { startKubelets } from "../support/kubelets.ts";
import { pod } from "../support/objects.ts";
import { startPlane } from "../support/plane.ts";
import { ManualClock, providerContext } from "../support/provider-context.ts";
import { providerContract } from "../support/provider-contract.ts";

const signal = new AbortController().signal;
const ACCEPTED = { kind: "accepted" };
let plane;
let account;
let serial = 0;

before(async () => {
  plane = await startPlane({ scheduler: true });
  await installRancher(plane);
  account = await plane.user("rancher", { rules: RIGHTS });
});
after(() => plane.stop());

function write(name, text) {
  fs.writeFileSync(path.join(plane.dir, name), text);
  return path.join(plane.dir, name);
}

const writeConfig = (url, token, { clusterName, namespace }) =>
  write(
    `${namespace}.yaml`,
    `url: ${url}\ntoken: ${token}\nclusterName: ${clusterName}\nclusterNamespace: ${namespace}\n`,
  );

/** A cluster in a namespace of its own, behind a path prefix and a private certificate. */
async function start(pools, { token = account.token, clusterName, ...parts } = {}) {
  const fake = await startRancher(plane, pools, { namespace: `case-${serial++}`, clusterName });
  await fake.settle();
  const proxy = await startProxy(plane, { prefix: "/k8s/clusters/local" });
  const env = { SSL_CERT_FILE: write("rancher-ca.pem", proxy.ca), ...parts.env };
  const flags = { cloudConfig: writeConfig(proxy.url, token, fake) };
  const provider = await createProvider(providerContext({ ...parts, flags, env }));
  return {
    ...fake,
    provider,
    faults: proxy.faults,
    read: async (name) => (await provider.observe(signal)).find(({ id }) => id === name),
    grow: (name, from, to) => provider.grow(name, { from, to }, signal),
    remove: (name, ...ids) => provider.remove(name, ids, signal),
    stockOut: (name) => fake.setLaunch(name, "fails"),
    breakGroup: (name) => fake.editPool(name, (pool) => delete pool.quantity),
    async startRoll(name) {
      fake.startRollout(name);
      await fake.step();
    },
    freezeReads: () => proxy.freezeReads(),
    async close() {
      provider.close();
      proxy.close();
      await fake.assertOnlyQuantitiesChanged();
    },
  };
}

async function started(t, pools, options) {
  const cloud = await start(pools, options);
  t.after(() => cloud.close());
  return cloud;
}

providerContract("rancher", (groups, clock) => start(groups, { clock }), {}, ["passingError", "unrevised", "rolling"]);

test("100 idle pools cost 8 calls a minute, and a pool that lacks a bound is left out", async (t) => {
  const clock = new ManualClock();
  const unmanaged = { name: "control", annotations: { "max-size": null }, fields: { quantity: undefined } };
  const cloud = await started(t, [unmanaged, ...Array.from({ length: 100 }, (_, i) => ({ name: `p${i}` }))], { clock });
  await cloud.provider.observe(signal);
  const calls = cloud.faults.count();
  for (let scan = 0; scan < 6; scan++) {
    clock.advance(10_000);
    assert.equal((await cloud.provider.observe(signal)).length, 100);
  }
  assert.equal(cloud.faults.count(), calls + 8);
});

test("pools grow together while Rancher writes the status, and another's edit is kept", async (t) => {
  const names = ["a", "b", "c", "d"];
  const cloud = await started(
    t,
    names.map((name) => ({ name })),
  );
  await cloud.read("a");
  await cloud.editPool("b", (pool) => (pool.userdata = "#cloud-config"));
  const touching = (async () => {
    for (const _ of names) await cloud.touchStatus();
  })();
  const outcomes = await Promise.all(names.map((name, i) => cloud.grow(name, 0, i + 1)));
  await touching;
  assert.deepEqual(
    outcomes,
    names.map(() => ACCEPTED),
  );
  assert.deepEqual(await Promise.all(names.map(cloud.target)), [1, 2, 3, 4]);
});

test("the documented rights are enough to grow; a removal names the missing verb and changes nothing", async (t) => {
  const { token } = await plane.user("documented", { rules: DOCUMENTED_RIGHTS });
  const cloud = await started(t, [{ name: "a", size: 1 }], { token });
  const outcome = await cloud.remove("a", ...(await cloud.machines("a")));
  assert.match(outcome.message, /cannot get resource "machines"/);
  assert.deepEqual([outcome.why, await cloud.target("a")], ["denied", 1]);
  assert.deepEqual(await cloud.grow("a", 1, 2), ACCEPTED);
});

test("a bad annotation names its key and spares the other pools", async (t) => {
  const cloud = await started(t, [
    { name: "a", min: 3, max: 2 },
    { name: "b", annotations: { "resource-memory": "lots" } },
  ]);
  assert.equal((await cloud.read("a")).error, `annotation ${AUTOSCALER}min-size: 3 is above the maximum of 2`);
  assert.match((await cloud.read("b")).warnings[0], /autoscaler-resource-memory: "lots" is ignored/);
  assert.deepEqual(await cloud.grow("b", 0, 1), ACCEPTED);
});

test("Machines are found when Rancher has shortened their deployment's name", async (t) => {
  const cloud = await started(t, [{ name: "p".repeat(30), size: 2 }], { clusterName: "c".repeat(40) });
  assert.equal((await cloud.read("p".repeat(30))).instances.length, 2);
});

test("a Machine with no provider id neither breaks its pool nor outlives its removal", async (t) => {
  const cloud = await started(t, [{ name: "a", size: 2 }]);
  cloud.setLaunch("a", "hangs");
  await cloud.grow("a", 2, 3);
  await cloud.settle();
  const [first, second, stuck] = (await cloud.read("a")).instances;
  assert.deepEqual([stuck.state, stuck.providerId], ["creating", undefined]);
  assert.deepEqual([await cloud.remove("a", second.id), await cloud.remove("a", stuck.id)], [ACCEPTED, ACCEPTED]);
  await cloud.settle();
  assert.deepEqual([await cloud.machines("a"), cloud.picked], [[first.id], []]);
});

test("a pool whose Machines are replaced without end is reported as failing, and gives its target back", async (t) => {
  const cloud = await started(t, [{ name: "a", size: 1 }]);
  const running = await cloud.machines("a");
  cloud.setLaunch("a", "vanishes");
  await cloud.grow("a", 1, 2);
  let failed;
  for (let steps = 0; steps < 20 && !failed; steps++) {
    await cloud.step();
    failed = (await cloud.read("a")).instances.find(({ failure, state }) => failure && state === "creating");
  }
  assert.equal(failed?.failure.code, "CreateError");
  assert.deepEqual(await cloud.remove("a", failed.id), ACCEPTED);
  await cloud.settle();
  assert.deepEqual([await cloud.target("a"), await cloud.machines("a")], [1, running]);
});

test("a Machine is its node's, though their provider ids are spelled apart", async (t) => {
  const nodes = new Map();
  const cloud = await started(t, [{ name: "a", size: 1 }], { nodes: () => nodes });
  const providerId = (await cloud.read("a")).instances[0].providerId.replace(/\/(?=[^/]*$)/, "/zone/");
  nodes.set("n", { providerId });
  assert.equal((await cloud.read("a")).instances[0].providerId, providerId);
});

test("a paused pool and a rollout hold removals", async (t) => {
  const cloud = await started(t, [
    { name: "a", size: 1, fields: { paused: true } },
    { name: "b", size: 1 },
  ]);
  cloud.startRollout("b");
  await cloud.grow("b", 1, 2);
  await cloud.settle();
  for (const [name, hold] of [
    ["a", /paused/],
    ["b", /rollout/],
  ]) {
    assert.match((await cloud.read(name)).removalHold, hold);
    assert.match((await cloud.remove(name, (await cloud.machines(name))[0])).message, hold);
    assert.ok((await cloud.machinesOf(name)).every(({ metadata }) => !metadata.annotations?.[DELETE_MARK]));
  }
});

test("a server whose certificate is not trusted is not called", async (t) => {
  const cloud = await started(t, [{ name: "a" }], { env: { SSL_CERT_FILE: undefined } });
  await assert.rejects(cloud.provider.observe(signal), /self-signed certificate/);
  assert.equal(cloud.faults.count(), 0);
});

test("HTTPS_PROXY carries the calls", async (t) => {
  // Loopback addresses are never proxied, so the server goes by a name that only the proxy knows.
  const pemFile = path.join(plane.dir, "rancher.invalid.pem");
  const request = "req -x509 -newkey rsa:2048 -nodes -days 2 -keyout - -subj /CN=rancher.invalid";
  fs.writeFileSync(pemFile, execFileSync("openssl", request.split(" "), { stdio: "pipe" }));
  const rancher = await startProxy(plane, {
    certificate: { key: fs.readFileSync(pemFile), cert: fs.readFileSync(pemFile) },
  });
  t.after(() => rancher.close());
  const tunnels = [];
  const proxy = http.createServer().on("connect", (request, socket) => {
    tunnels.push(request.url);
    const server = net.connect(Number(new URL(rancher.url).port), "127.0.0.1");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    for (const end of [socket, server]) end.on("error", () => {}).unref();
    socket.pipe(server).pipe(socket);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close());
  const fake = await startRancher(plane, [{ name: "a" }], { namespace: "proxied" });
  const flags = { cloudConfig: writeConfig("https://rancher.invalid", account.token, fake) };
  const env = { HTTPS_PROXY: `http://127.0.0.1:${proxy.address().port}`, SSL_CERT_FILE: pemFile };
  const provider = await createProvider(providerContext({ flags, env }));
  t.after(() => provider.close());
  assert.equal((await provider.observe(signal)).length, 1);
  assert.deepEqual(new Set(tunnels), new Set(["rancher.invalid:443"]));
});

test("the command scales from zero and back, around a pool that cannot deliver", async (t) => {
  const kubelets = await startKubelets(plane);
  const pools = [{ name: "cheap", memory: "8Gi", launch: "fails" }, { name: "workers" }];
  const cloud = await startRancher(plane, pools, { kubelets });
  cloud.run();
  t.after(() => cloud.stop().finally(() => kubelets.stop()));
  const flags = ["--cloud-provider=rancher", `--cloud-config=${writeConfig(plane.server, "overridden", cloud)}`];
  const bellows = await startBellows(plane, {
    flags: [...BRISK_TIMERS, ...flags],
    env: { RANCHER_TOKEN: `${account.token}\n`, SSL_CERT_FILE: plane.caFile },
  });
  t.after(() => bellows.stop());

  const pods = await Promise.all(["first", "second"].map((name) => plane.api.create(pod({ name, cpu: 3 }))));
  await bellows.until("both pods to run", () => kubelets.running().length === 2);
  await bellows.until("the failed pool to be empty", async () => (await cloud.target("cheap")) === 0);
  assert.equal(await cloud.target("workers"), 2);
  for (const [gone, each] of pods.entries()) {
    await plane.api.delete(each);
    await bellows.until("a node to go", async () => (await plane.api.list("/api/v1/nodes")).length === 1 - gone);
  }

  assert.deepEqual([await cloud.target("workers"), kubelets.lost(), cloud.picked], [0, [], []]);
  assert.deepEqual([bellows.forbidden(), plane.forbidden(account.username)], [[], []]);
  await cloud.assertOnlyQuantitiesChanged();
  if (process.platform === "linux") t.diagnostic(`peak resident memory: ${bellows.peakMiB()} MiB`);
});
