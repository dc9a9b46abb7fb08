// The command as an operator meets it: probes, events, the lease, rights and signals, on a real API server.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, describe, test } from "node:test";
import { installClusterApi, startClusterApi } from "../fakes/clusterapi.ts";
import { startBellows } from "../support/bellows.ts";
import { startKubelets } from "../support/kubelets.ts";
import { disruptionBudget, namespace, ownedBy, pod, replicaSet } from "../support/objects.ts";
import { startPlane } from "../support/plane.ts";
import { upstreamRights } from "../support/upstream-rights.ts";

const PROVIDER = "--cloud-provider=clusterapi";
// Keeps a process away from the groups of the first test.
const NO_GROUPS = "--node-group-auto-discovery=clusterapi:clusterName=none";

let plane;
let kubelets;
let cloud;

before(async () => {
  plane = await startPlane();
  kubelets = await startKubelets(plane);
  await installClusterApi(plane);
  cloud = await startClusterApi(plane, { kubelets });
});

after(async () => {
  await kubelets?.stop();
  await plane?.stop();
});

/** Starts the command with a namespace of its own, and with the chart's rights less those on `without`. */
async function start(t, name, { flags = [], without, ...options } = {}) {
  if (!(await plane.api.find(`/api/v1/namespaces/${name}`))) await plane.api.create(namespace(name));
  const rights = upstreamRights([PROVIDER], name);
  const rules = rights.rules
    .map((rule) => ({ ...rule, resources: rule.resources.filter((resource) => resource !== without) }))
    .filter((rule) => rule.resources.length > 0);
  const user = options.user ?? (await plane.user(name, { ...rights, rules }));
  const bellows = await startBellows(plane, { flags: [PROVIDER, `--namespace=${name}`, ...flags], user, ...options });
  t.after(() => bellows.stop());
  return bellows;
}

async function get(bellows, route) {
  const response = await fetch(bellows.url + route).catch(() => undefined);
  return { status: response?.status, text: await response?.text() };
}

const leasePath = (name, lease) => `/apis/coordination.k8s.io/v1/namespaces/${name}/leases/${lease}`;

describe("the process", { concurrency: true }, () => {
  test("says why a pod waits and a node stays, does without an optional right, is quiet and follows its policy", async (t) => {
    const { api } = plane;
    await cloud.addGroup({ name: "a", size: 2, max: 2, labels: { pool: "a" } });
    for (const name of ["b", "c", "d"]) await cloud.addGroup({ name, labels: { pool: name } });
    await cloud.settle();
    const [held, busy] = (await cloud.machinesOf("a")).map(({ status }) => status.nodeRef.name);
    const guarded = pod({ name: "api-1", labels: { app: "api" }, cpu: 1, nodeName: held });
    guarded.metadata.ownerReferences = ownedBy(await api.create(replicaSet({ name: "api" })));
    await api.create(guarded);
    await api.create(disruptionBudget({ name: "api", minAvailable: 1 }));
    await api.create(pod({ name: "busy", cpu: 3, nodeName: busy }));
    const waiting = await api.create(pod({ name: "waiting", cpu: 3.5, spec: { nodeSelector: { pool: "a" } } }));
    await api.patchStatus(waiting, {
      conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }],
    });

    const policy = path.join(plane.dir, "policy.yaml");
    const setPrice = (perHour) => fs.writeFileSync(policy, `version: 1\nprices: [{group: /a$, perHour: ${perHour}}]\n`);
    setPrice(1);
    const flags = ["-v=4", "--logging-format=json", "--max-nodes-per-scaleup=5", `--policy-file=${policy}`];
    const bellows = await start(t, "explaining", { flags, without: "volumeattachments" });
    // The processes of the other tests see the same pod, and have their own things to say about it.
    const hears = (name, words) =>
      bellows.until(`${name} to hear ${words}`, async () =>
        (await api.list("/api/v1/events")).some(
          (event) => event.involvedObject.name === name && words.test(event.message),
        ),
      );
    await hears(
      "waiting",
      /^pod didn't trigger scale-up: \S+\/a fits but is at its maximum of 2;.* 2 more groups fail/,
    );
    await hears(held, /pod default\/api-1 is protected by PodDisruptionBudget (default\/)?api,/);
    await hears("cluster-autoscaler", /became leader/);
    assert.deepEqual(await get(bellows, "/health-check"), { status: 200, text: "OK" });

    const lines = bellows.log();
    const passes = async () =>
      Number(/^bellows_planning_seconds_count (\d+)/m.exec((await get(bellows, "/metrics")).text)[1]);
    const passesBefore = await passes();
    await bellows.until("two more passes", async () => (await passes()) >= passesBefore + 2);
    assert.equal(bellows.log(), lines);
    const entries = lines
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    const warnings = entries.filter(({ level }) => level !== "info").map(({ msg }) => msg);
    assert.equal(warnings.filter((text) => text.includes("list volumeattachments")).length, 1, lines);
    assert.equal(warnings.filter((text) => text.startsWith("--max-nodes-per-scaleup has no effect")).length, 1);

    const cost = async () => /^bellows_cost_dollars_per_hour (.*)/m.exec((await get(bellows, "/metrics")).text)[1];
    assert.equal(Number(await cost()).toFixed(2), "2.00");
    setPrice(3);
    await bellows.until("the new price to count", async () => Number(await cost()).toFixed(2) === "6.00");

    assert.deepEqual(await bellows.stop("SIGTERM"), { code: 0, signal: null });
    assert.match(await bellows.status(), /autoscalerStatus: Running/);
    assert.ok(!(await api.get(leasePath("explaining", "cluster-autoscaler"))).spec.holderIdentity);
  });

  for (const [resource, election] of [
    ["pods", "--leader-elect=false"],
    ["leases", "--leader-elect"],
  ]) {
    test(`fails its health check when ${resource} are forbidden, and says so`, async (t) => {
      const bellows = await start(t, `without-${resource}`, {
        flags: [NO_GROUPS, election],
        without: resource,
        wait: false,
      });
      await bellows.until("the check to fail", async () => (await get(bellows, "/health-check")).status === 500);
      assert.match(
        (await get(bellows, "/health-check")).text,
        new RegExp(`missing: .*cannot \\w+ resource "${resource}"`),
      );
      assert.equal(await plane.api.find(leasePath(`without-${resource}`, "cluster-autoscaler")), undefined);
      assert.deepEqual(await bellows.stop("SIGINT"), { code: 0, signal: null });
    });
  }

  test("stands by while another leads, and exits 1 when it loses the lease", async (t) => {
    const flags = [
      NO_GROUPS,
      "--leader-elect-resource-name=ours",
      "--leader-elect-resource-lock=leases",
      "--leader-elect-lease-duration=40s",
      "--leader-elect-renew-deadline=30s",
      "--leader-elect-retry-period=200ms",
      "--status-config-map-name=ours",
    ];
    const first = await start(t, "leading", { flags, user: plane });
    const second = await start(t, "leading", { flags, user: plane, wait: false });
    await second.until("the second to stand by", () => second.log().includes("Standing by"));
    assert.equal((await get(second, "/health-check")).status, 200);
    assert.doesNotMatch((await get(second, "/metrics")).text, /nodes_count/);

    assert.deepEqual(await first.stop("SIGQUIT"), { code: 0, signal: null });
    await second.until("the second to lead", async () => /nodes_count/.test((await get(second, "/metrics")).text));
    const lease = await plane.api.patch(leasePath("leading", "ours"), { spec: { holderIdentity: "usurper" } });
    assert.equal(lease.spec.leaseDurationSeconds, 40);
    assert.deepEqual(await second.exited(), { code: 1, signal: null });
  });

  test("refuses to autoprovision with a provider that cannot", async (t) => {
    const config = path.join(plane.dir, "grpc.yaml");
    fs.writeFileSync(config, `address: ${new URL(plane.server).host}\n`);
    const flags = ["--cloud-provider=externalgrpc", `--cloud-config=${config}`, "--node-autoprovisioning-enabled"];
    const bellows = await startBellows(plane, { flags, user: plane, wait: false });
    t.after(() => bellows.stop());
    assert.deepEqual(await bellows.exited(), { code: 2, signal: null });
    assert.match(bellows.log(), /--node-autoprovisioning-enabled: the externalgrpc provider cannot create groups/);
  });
});
