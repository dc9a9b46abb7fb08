// Kills, a handover and an API server restart in the middle of work. The tests run in order, on one cluster.
import assert from "node:assert/strict";
import fs from "node:fs";
import https from "node:https";
import path from "node:path";
import { after, afterEach, before, test } from "node:test";
import { GROUP_LABEL, installClusterApi, startClusterApi } from "../fakes/clusterapi.ts";
import { serve } from "../kube/loopback.ts";
import { startBellows } from "../support/bellows.ts";
import { startKubelets } from "../support/kubelets.ts";
import { pod, replicaSet } from "../support/objects.ts";
import { startPlane } from "../support/plane.ts";
import { until } from "../support/wait.ts";

const FLAGS = ["--cloud-provider=clusterapi", "--leader-elect-retry-period=500ms"];
const DELETION_TAINT = "ToBeDeletedByClusterAutoscaler";

let plane;
let kubelets;
let cloud;
const started = [];

async function start({ flags = [], ...options } = {}) {
  started.push(await startBellows(plane, { flags: [...FLAGS, ...flags], ...options }));
  return started.at(-1);
}

const workload = (group, more) => ({ name: group, spec: { nodeSelector: { [GROUP_LABEL]: group } }, ...more });
const running = (bellows, app, count) =>
  bellows.until(`${count} pods of ${app} to run`, () => kubelets.running(app).length === count);
const hasTarget = (bellows, group, size) =>
  bellows.until(`${group} to have the size ${size}`, async () => (await cloud.target(group)) === size);

async function markedNodes() {
  const isMarked = ({ spec }) => spec.unschedulable || spec.taints?.some(({ key }) => key === DELETION_TAINT);
  return (await plane.api.list("/api/v1/nodes")).filter(isMarked).map(({ metadata }) => metadata.name);
}

/** Asks for three nodes while the cloud stands still, so that `interrupt` falls between the request and any machine. */
async function interruptScaleUp(group, first, interrupt) {
  await cloud.addGroup({ name: group });
  await cloud.settle();
  await plane.api.create(replicaSet(workload(group, { replicas: 3, cpu: 3 })));
  await hasTarget(first, group, 3);
  const next = await interrupt();
  await next.until("the status to show the scale-up", async () => /InProgress/.test(await next.status()));
  await cloud.settle();
  await running(next, group, 3);
  assert.deepEqual([await cloud.target(group), cloud.peak(group)], [3, 3]);
  return next;
}

before(async () => {
  plane = await startPlane({ scheduler: true, controllers: true });
  kubelets = await startKubelets(plane);
  await installClusterApi(plane);
  cloud = await startClusterApi(plane, { kubelets });
});

afterEach(async () => {
  assert.deepEqual(
    started.flatMap((bellows) => bellows.forbidden()),
    [],
  );
  await Promise.all(started.splice(0).map((bellows) => bellows.stop("SIGTERM")));
  assert.deepEqual([kubelets.lost(), cloud.picked, await markedNodes()], [[], [], []]);
});

after(async () => {
  kubelets?.stop();
  await plane?.stop();
});

test("killed in a scale-up, it buys nothing twice", async () => {
  const first = await start();
  await interruptScaleUp("killed", first, () => first.stop("SIGKILL").then(() => start()));
});

test("a standby that takes over in a scale-up buys nothing twice", async () => {
  const first = await start();
  const standby = await start({ wait: false });
  await standby.until("it to stand by", () => standby.log().includes("Standing by"));
  await interruptScaleUp("handed", first, async () => {
    await first.stop("SIGTERM");
    await standby.until("it to lead", () => standby.log().includes("Leading"));
    return standby;
  });
  assert.doesNotMatch(standby.log(), /Growing/);
});

test("killed in a drain, the next process finishes it with no pod lost", async () => {
  await cloud.addGroup({ name: "drained", size: 2, min: 1 });
  await cloud.settle();
  const nodes = (await cloud.machinesOf("drained")).map(({ status }) => status.nodeRef.name);
  const place = (name, cpu, nodeName) =>
    plane.api.create(pod(workload("drained", { name, cpu, nodeName, labels: { app: name.split("-")[0] } })));
  await place("big-0", 2.5, nodes[0]);
  for (const name of ["free-0", "slow-0"]) await place(name, 0.2, nodes[1]);
  for (const name of ["big", "free", "slow"])
    await plane.api.create(replicaSet(workload("drained", { name, cpu: 0.2 })));
  // Its finalizer keeps one pod terminating, which holds the drain open for the kill.
  const slow = "/api/v1/namespaces/default/pods/slow-0";
  await plane.api.patch(slow, { metadata: { finalizers: ["example.com/hold"] } });

  const first = await start();
  await first.until("the evictions", () => kubelets.evictions().length === 2);
  await first.stop("SIGKILL");
  assert.deepEqual(await markedNodes(), [nodes[1]]);
  await plane.api.patch(slow, { metadata: { finalizers: null } });

  const next = await start();
  await hasTarget(next, "drained", 1);
  await cloud.settle();
  await Promise.all(["big", "free", "slow"].map((app) => running(next, app, 1)));
  assert.deepEqual([kubelets.evictions().length, cloud.peak("drained")], [2, 2]);
});

test("behind a proxy that holds back the watch of pods it still buys, and fails its health check", async (t) => {
  const proxy = await serve(t, (request, response) => {
    const headers = { ...request.headers, authorization: `Bearer ${plane.token}` };
    const onward = https.request(
      plane.server + request.url,
      { method: request.method, headers, ca: plane.ca },
      (reply) => {
        response.writeHead(reply.statusCode, reply.headers).flushHeaders();
        if (/^\/api\/v1\/pods\?.*watch=1/.test(request.url)) reply.on("end", () => response.end()).resume();
        else reply.pipe(response);
      },
    );
    request.pipe(onward.on("error", () => response.destroy()));
    response.on("close", () => response.writableEnded || onward.destroy());
  });
  const kubeconfig = path.join(plane.dir, "proxied");
  fs.writeFileSync(kubeconfig, fs.readFileSync(plane.kubeconfig, "utf8").replace(plane.server, proxy.url));
  await cloud.addGroup({ name: "deaf" });
  const bellows = await start({ user: { kubeconfig, username: "none" }, flags: ["--max-failing-time=3s"] });
  await plane.api.create(replicaSet(workload("deaf", { cpu: 3 })));
  await hasTarget(bellows, "deaf", 1);
  await cloud.settle();
  const health = async () => (await fetch(`${bellows.url}/health-check`)).text();
  await bellows.until("the check to fail", async () => /A watch has missed changes/.test(await health()));
  await bellows.stop("SIGTERM");
});

test("a restart of the API server in a scale-up buys nothing twice, and scale-down works after it", async () => {
  // The lease must outlast the restart, however slow the machine.
  const first = await start({ flags: ["--leader-elect-lease-duration=150s", "--leader-elect-renew-deadline=120s"] });
  await interruptScaleUp("restarted", first, async () => {
    await plane.restartApiServer();
    await until("the groups to be served again", () => cloud.target("restarted").catch(() => false));
    return first;
  });
  await plane.api.patch(replicaSet({ name: "restarted" }), { spec: { replicas: 0 } });
  await hasTarget(first, "restarted", 0);
  await cloud.settle();
});
