import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, describe, test } from "node:test";
import { createProvider } from "../../src/providers/clusterapi/index.ts";
import {
  CAPACITY,
  GROUP_LABEL,
  INFRASTRUCTURE,
  installClusterApi,
  MAX_SIZE,
  startClusterApi,
} from "../fakes/clusterapi.ts";
import { CAPI, DELETE_MARK } from "../fakes/clusterapi-machines.ts";
import { startProxy } from "../fakes/clusterapi-proxy.ts";
import { BRISK_TIMERS, startBellows } from "../support/bellows.ts";
import { startKubelets } from "../support/kubelets.ts";
import { pod, rule } from "../support/objects.ts";
import { startPlane } from "../support/plane.ts";
import { ManualClock, providerContext } from "../support/provider-context.ts";
import { providerContract } from "../support/provider-contract.ts";
import { clusterApiRules } from "../support/upstream-rights.ts";
import { eventually, until } from "../support/wait.ts";

const signal = new AbortController().signal;
const LIST_ALL = rule(CAPI, ["machines", "machinesets", "machinedeployments", "machinepools"], ["list", "watch"]);
const READ_TEMPLATES = rule(INFRASTRUCTURE, ["*"], ["list"]);
const ACCEPTED = { kind: "accepted" };

// Two clusters: the first serves v1beta2; the second serves v1beta1 with no MachinePools, and has a scheduler.
const planes = {};
const chartUsers = {};
let serial = 0;

before(async () => {
  [planes.v1beta2, planes.v1beta1] = await Promise.all([startPlane(), startPlane({ scheduler: true })]);
  await installClusterApi(planes.v1beta2);
  await installClusterApi(planes.v1beta1, { version: "v1beta1", kinds: ["MachineDeployment", "MachineSet"] });
  for (const version in planes) chartUsers[version] = await planes[version].user("chart", { rules: clusterApiRules() });
});
after(() => Promise.all(Object.values(planes).map((plane) => plane.stop())));

/** Groups in a namespace of their own, and a provider that reaches them through a proxy. */
async function start(groups, { version = "v1beta2", rules, discovery, clock = new ManualClock() } = {}) {
  const plane = planes[version];
  const namespace = `case-${serial++}`;
  const fake = await startClusterApi(plane, { version, namespace });
  for (const group of groups) await fake.addGroup(group);
  await fake.settle();

  const user = rules ? await plane.user(namespace, { namespaced: { [namespace]: rules } }) : chartUsers[version];
  const proxy = await startProxy(plane);
  const kubeconfig = JSON.parse(fs.readFileSync(user.kubeconfig, "utf8"));
  kubeconfig.clusters[0].cluster = { server: proxy.url, "certificate-authority-data": btoa(proxy.ca) };
  const cloudConfig = path.join(plane.dir, `${namespace}.json`);
  fs.writeFileSync(cloudConfig, JSON.stringify(kubeconfig));

  const nodeGroupAutoDiscovery = (discovery?.(namespace) ?? [`namespace=${namespace}`]).map(
    (text) => `clusterapi:${text}`,
  );
  const context = providerContext({ flags: { cloudConfig, nodeGroupAutoDiscovery }, clock });
  const provider = await createProvider(context);
  const read = async (name) => (await provider.observe(signal)).find(({ id }) => id === fake.idOf(name));
  return {
    ...fake,
    plane,
    proxy,
    user,
    provider,
    clock,
    context,
    read,
    faults: proxy.faults,
    see: (name, wanted) =>
      until(`${name} to meet ${String(wanted)}`, async () => wanted(await read(name)) && read(name)),
    grow: (name, from, to) => provider.grow(fake.idOf(name), { from, to }, signal),
    remove: (name, ...ids) => provider.remove(fake.idOf(name), ids, signal),
    marks: async (name) =>
      (await fake.machinesOf(name)).map(({ metadata }) => metadata.annotations?.[DELETE_MARK] !== undefined),
    stockOut: (name) => fake.setLaunch(name, "fails"),
    breakGroup: (name) => plane.api.patch(fake.objectOf(name), { metadata: { annotations: { [MAX_SIZE]: "ten" } } }),
    retag: (name, max) =>
      plane.api.patch(fake.objectOf(name), {
        metadata: { annotations: { [MAX_SIZE]: String(max) } },
        spec: { template: { metadata: { labels: { "cost-centre": "42" } } } },
      }),
    startRoll: (name) => fake.changeTemplate(name),
    freezeReads: () => proxy.freezeReads(),
    close() {
      provider.close();
      proxy.close();
    },
  };
}

async function observed(t, groups, options) {
  const cloud = await start(groups, options);
  t.after(() => cloud.close());
  await cloud.provider.observe(signal);
  return cloud;
}

const INAPPLICABLE = { failedRead: "growing needs no read: the API server checks the version that the write names" };
providerContract("clusterapi, v1beta2 MachineDeployments", (groups, clock) => start(groups, { clock }), INAPPLICABLE, [
  "passingError",
  "unrevised",
  "rolling",
]);
providerContract(
  "clusterapi, v1beta2 MachineDeployments with OnDelete",
  (groups, clock) =>
    start(
      groups.map((group) => ({ ...group, strategy: "OnDelete" })),
      { clock },
    ),
  INAPPLICABLE,
  ["revised"],
);
providerContract(
  "clusterapi, v1beta1 MachineSets",
  (groups, clock) =>
    start(
      groups.map((group) => ({ ...group, kind: "MachineSet" })),
      { version: "v1beta1", clock },
    ),
  INAPPLICABLE,
  ["revised", "unrevised"],
);

describe("watching", () => {
  test("a reading costs no call, a grow costs one, and untouched groups stay the same objects", async (t) => {
    const cloud = await observed(t, [{ name: "a" }, { name: "b", kind: "MachineSet" }, { name: "c", size: 1 }]);
    const [untouched, calls] = [await cloud.read("c"), cloud.faults.count()];
    assert.deepEqual([await cloud.grow("a", 0, 2), await cloud.grow("b", 0, 1)], [ACCEPTED, ACCEPTED]);
    assert.equal(await cloud.read("c"), untouched);
    assert.equal(cloud.faults.count(), calls + 2);
  });

  test("listeners hear of a change, also after the connection has dropped", async (t) => {
    const cloud = await observed(t, [{ name: "a" }]);
    let heard = 0;
    cloud.provider.onChange(() => heard++);
    cloud.proxy.dropConnections();
    await cloud.resize("a", 3);
    await until("a listener's call", () => cloud.clock.advance(1000) ?? heard > 0);
    assert.equal((await cloud.read("a")).target, 3);
  });

  test("a removal shows at once, however far the watches lag", async (t) => {
    const cloud = await observed(t, [{ name: "a", size: 3 }]);
    const [, victim] = await cloud.machines("a");
    cloud.proxy.holdWatches();
    assert.deepEqual(await cloud.remove("a", victim), ACCEPTED);
    const { target, instances, removalHold } = await cloud.read("a");
    const states = instances.map(({ state }) => state);
    assert.deepEqual([target, states, removalHold], [2, ["running", "deleting", "running"], undefined]);
  });

  test("a size that changed unseen is not overwritten while reads fail", async (t) => {
    const cloud = await observed(t, [{ name: "a", size: 1 }]);
    cloud.proxy.holdWatches();
    await cloud.resize("a", 6);
    cloud.faults.inject("reads", { kind: "outage" });
    assert.notEqual((await cloud.clock.skipSleeps(() => cloud.grow("a", 1, 2))).kind, "accepted");
    assert.equal(await cloud.target("a"), 6);
  });

  test("flags are alternatives, each in its own namespace, and a label need only be on the group", async (t) => {
    const other = await startClusterApi(planes.v1beta2, { namespace: "other" });
    await other.addGroup({ name: "wanted", clusterName: "prod" });
    await other.addGroup({ name: "unwanted", clusterName: "staging" });
    const groups = [{ name: "a", size: 1, groupLabels: { team: "x" } }, { name: "b" }];
    const discovery = (namespace) => [`namespace=${namespace},team=x`, "namespace=other,clusterName=prod"];
    const cloud = await observed(t, groups, { discovery });
    const seen = (await cloud.provider.observe(signal)).map(({ id, instances }) => [id, instances.length]);
    assert.deepEqual(seen, [
      [cloud.idOf("a"), 1],
      ["MachineDeployment/other/wanted", 0],
    ]);
  });

  test("a Machine is its node's, though their provider ids are spelled apart", async (t) => {
    const cloud = await observed(t, [{ name: "a", size: 1 }]);
    const providerId = (await cloud.read("a")).instances[0].providerId.replace(/\/(?=[^/]*$)/, "/zone/");
    cloud.context.nodes = () => new Map([["n", { providerId }]]);
    assert.equal((await cloud.read("a")).instances[0].providerId, providerId);
  });

  test("a group that is paused or deleted drops out", async (t) => {
    const cloud = await observed(t, [{ name: "a" }, { name: "b" }]);
    await cloud.plane.api.patch(cloud.objectOf("a"), { metadata: { annotations: { [`${CAPI}/paused`]: "" } } });
    await cloud.plane.api.delete(cloud.objectOf("b"));
    await eventually(async () => assert.deepEqual(await cloud.provider.observe(signal), []));
    assert.equal((await cloud.grow("a", 0, 1)).why, "invalid");
  });
});

describe("rights", () => {
  test("the chart's are enough for every kind of group, with no call refused", async (t) => {
    const kinds = ["MachineDeployment", "MachineSet", "MachinePool"];
    const groups = kinds.map((kind) => ({ name: kind.toLowerCase(), kind, size: 1 }));
    const cloud = await observed(t, groups, { rules: clusterApiRules() });
    for (const { name } of groups) {
      assert.deepEqual(await cloud.grow(name, 1, 2), ACCEPTED);
      await cloud.settle();
      const [kept, victim] = await cloud.machines(name);
      assert.deepEqual(await cloud.remove(name, victim), ACCEPTED);
      await cloud.settle();
      assert.deepEqual(await cloud.machines(name), [kept]);
    }
    assert.deepEqual([cloud.plane.forbidden(cloud.user.username), cloud.picked], [[], []]);
  });

  for (const [kind, resource, verb] of [
    ["MachineDeployment", "machinedeployments/scale", "patch"],
    ["MachineDeployment", "machinedeployments", "update"],
    ["MachineSet", "machinesets/scale", "update"],
  ]) {
    test(`${verb} on ${resource} is enough to grow, is remembered, and is conditional`, async (t) => {
      const cloud = await observed(t, [{ name: "a", kind }], { rules: [LIST_ALL, rule(CAPI, [resource], [verb])] });
      cloud.proxy.holdWatches();
      assert.deepEqual(await cloud.grow("a", 0, 1), ACCEPTED);
      const calls = cloud.faults.count();
      assert.deepEqual(await cloud.grow("a", 1, 2), ACCEPTED);
      assert.equal(cloud.faults.count(), calls + 1);
      await cloud.resize("a", 5);
      assert.equal((await cloud.grow("a", 2, 3)).why, "stale");
      assert.equal(await cloud.target("a"), 5);
    });
  }

  test("a kind that may not be listed is named once, and the others are served", async (t) => {
    const rules = [rule(CAPI, ["machines", "machinesets", "machinedeployments"], ["list", "watch"])];
    const cloud = await observed(t, [{ name: "a", size: 1 }], { rules });
    assert.equal((await cloud.read("a")).instances.length, 1);
    assert.equal(cloud.context.log.lines.length, 1);
    assert.match(cloud.context.log.lines[0], /^warn: .*cannot list machinepools/);
  });

  test("without the right to list Machines nothing is read", async (t) => {
    const cloud = await start([{ name: "a" }], { rules: [rule(CAPI, ["machinedeployments"], ["list", "watch"])] });
    t.after(() => cloud.close());
    await assert.rejects(cloud.provider.observe(signal), /cannot list machines in case-\d+: .*forbidden/);
  });
});

describe("infrastructure templates", () => {
  const infrastructure = { capacity: { cpu: "8", memory: "32Gi" }, nodeInfo: { architecture: "arm64" } };

  for (const version of ["v1beta1", "v1beta2"]) {
    test(`${version}: they give the size and the architecture, under the annotations`, async (t) => {
      const group = { name: "a", declared: false, infrastructure, annotations: { [`${CAPACITY}/cpu`]: "6" } };
      const cloud = await observed(t, [group], { version, rules: [LIST_ALL, READ_TEMPLATES] });
      const { template, warnings } = await cloud.read("a");
      assert.deepEqual(template.capacity, { cpu: 6000, memory: 32 * 2 ** 30, pods: 110 });
      assert.deepEqual([template.labels["kubernetes.io/arch"], warnings], ["arm64", []]);

      await cloud.addGroup({ name: "later", declared: false, infrastructure });
      await cloud.see("later", (seen) => seen?.template?.capacity.cpu === 8000);
    });
  }

  test("when they are forbidden, annotations serve, and a group with none says what to set", async (t) => {
    const cloud = await observed(t, [
      { name: "a", infrastructure },
      { name: "b", declared: false, infrastructure },
    ]);
    const [a, b] = [await cloud.read("a"), await cloud.read("b")];
    assert.deepEqual([a.template.capacity.cpu, a.warnings, b.template], [4000, [], undefined]);
    assert.match(b.warnings.join(), /set the annotations capacity.*cannot list resource "fakemachineclasses"/);
  });
});

describe("Cluster API never picks the machine that goes", () => {
  test("a rollout holds removals until it ends, and growing still works", async (t) => {
    const cloud = await observed(t, [{ name: "a", size: 2 }]);
    await cloud.rollOut("a", 1);
    await cloud.settle();
    await cloud.see("a", (seen) => seen.removalHold === "a rollout is in progress");
    const [old] = await cloud.machines("a");
    assert.match((await cloud.remove("a", old)).message, /rollout/);
    assert.deepEqual(await cloud.grow("a", 2, 3), ACCEPTED);
    await cloud.rollOut("a", 3);
    await cloud.settle();
    await cloud.see("a", (seen) => seen.removalHold === undefined && seen.instances.length === 3);
  });

  for (const version of ["v1beta1", "v1beta2"]) {
    test(`${version}: with OnDelete, only Machines of the oldest MachineSet are removed`, async (t) => {
      const cloud = await observed(t, [{ name: "a", size: 1, strategy: "OnDelete" }], { version });
      for (const size of [2, 3]) {
        await cloud.changeTemplate("a");
        await cloud.resize("a", size);
        await cloud.settle();
      }
      const [first, second, third] = await cloud.machines("a");
      const { instances } = await cloud.see("a", (seen) => seen.instances.at(2)?.state === "running");
      const marks = instances.map(({ outdated, removalHold }) => `${outdated} ${removalHold ? "held" : "free"}`);
      assert.deepEqual(marks, ["true free", "true held", "false held"]);
      for (const id of [second, third]) assert.match((await cloud.remove("a", id)).message, /MachineSet a-r1 instead/);
      assert.deepEqual([await cloud.remove("a", first), await cloud.remove("a", second)], [ACCEPTED, ACCEPTED]);
      await cloud.settle();
      assert.deepEqual([await cloud.machines("a"), cloud.picked], [[third], []]);
    });
  }

  test("with OnDelete, an increase is not taken back from an earlier MachineSet", async (t) => {
    const cloud = await observed(t, [{ name: "a", size: 1, strategy: "OnDelete" }]);
    await cloud.changeTemplate("a");
    await cloud.resize("a", 2);
    await cloud.step();
    assert.equal((await cloud.provider.trim(cloud.idOf("a"), { from: 2, to: 1 }, signal)).why, "stale");
    await cloud.settle();
    assert.deepEqual(cloud.picked, []);
  });

  test("a pool with no Machines is listed and grown, but not shrunk", async (t) => {
    const cloud = await observed(t, [{ name: "a", kind: "MachinePool", size: 1, withoutMachines: ["fake:///vm"] }]);
    assert.deepEqual((await cloud.read("a")).instances, [
      { id: "fake:///vm", providerId: "fake:///vm", state: "running" },
    ]);
    assert.match((await cloud.remove("a", "fake:///vm")).message, /keeps no Machines/);
    assert.deepEqual(await cloud.grow("a", 1, 2), ACCEPTED);
  });

  test("a pool that ends another Machine than the marked one shrinks no further, until the mark goes", async (t) => {
    const cloud = await observed(t, [{ name: "a", kind: "MachinePool", size: 3, ignoresMarks: true }]);
    const [, marked, last] = await cloud.machines("a");
    assert.deepEqual(await cloud.remove("a", marked), ACCEPTED);
    await cloud.settle();
    assert.deepEqual(await cloud.machines("a"), [marked, last]);
    await cloud.see("a", ({ removalHold }) => /went in place of/.test(removalHold ?? ""));

    assert.deepEqual(await cloud.grow("a", 2, 3), ACCEPTED);
    await cloud.settle();
    for (const id of [marked, last]) assert.match((await cloud.remove("a", id)).message, /went in place of/);
    assert.equal(await cloud.target("a"), 3);

    const [namespace, name] = marked.split("/");
    const machine = { apiVersion: `${CAPI}/v1beta2`, kind: "Machine", metadata: { namespace, name } };
    await cloud.plane.api.patch(machine, { metadata: { annotations: { [DELETE_MARK]: null } } });
    await cloud.see("a", ({ removalHold }) => removalHold === undefined);
  });

  test("a pool's failure domains are its zones, unless they are only numbers", async (t) => {
    const domains = { aws: ["eu-west-1a", "eu-west-1b"], azure: ["1", "2"], one: ["eu-west-1a"] };
    const pools = Object.entries(domains).map(([name, failureDomains]) => ({
      name,
      kind: "MachinePool",
      failureDomains,
    }));
    const cloud = await observed(t, pools);
    const zones = await Promise.all(pools.map(async ({ name }) => (await cloud.read(name)).zones));
    assert.deepEqual(zones, [domains.aws, undefined, undefined]);
  });

  test("a removal that died after its mark is finished by the next, once", async (t) => {
    const cloud = await observed(t, [{ name: "a", size: 3 }]);
    const [first, victim, last] = await cloud.machines("a");
    cloud.faults.inject(/scale$/, { kind: "outage" }, 1);
    assert.equal((await cloud.remove("a", victim)).kind, "unknown");
    assert.deepEqual([await cloud.marks("a"), await cloud.target("a")], [[false, true, false], 3]);
    cloud.faults.inject(/scale$/, { kind: "lose-reply" }, 1);
    assert.equal((await cloud.remove("a", victim)).kind, "unknown");
    assert.deepEqual(await cloud.remove("a", victim), ACCEPTED);
    await cloud.settle();
    assert.deepEqual(await cloud.machines("a"), [first, last]);
  });

  test("an abandoned mark is lifted before another machine goes", async (t) => {
    const cloud = await observed(t, [{ name: "a", size: 2 }]);
    const [spared, victim] = await cloud.machines("a");
    cloud.faults.inject(/scale$/, { kind: "outage" }, 1);
    await cloud.remove("a", spared);
    assert.deepEqual(await cloud.remove("a", victim), ACCEPTED);
    await cloud.settle();
    assert.deepEqual([await cloud.machines("a"), await cloud.marks("a")], [[spared], [false]]);
  });

  test("a refused decrease leaves no mark", async (t) => {
    const rules = [LIST_ALL, rule(CAPI, ["machines"], ["get", "update"])];
    const cloud = await observed(t, [{ name: "a", size: 1 }], { rules });
    const outcome = await cloud.remove("a", ...(await cloud.machines("a")));
    assert.match(outcome.message, /cannot update resource "machinedeployments\/scale"/);
    assert.deepEqual([outcome.why, await cloud.marks("a")], ["denied", [false]]);
  });

  test("a group far above its maximum can shrink", async (t) => {
    const cloud = await observed(t, [{ name: "a", size: 4, max: 1 }]);
    assert.deepEqual(await cloud.remove("a", (await cloud.machines("a"))[3]), ACCEPTED);
    assert.equal(await cloud.target("a"), 3);
  });
});

test("the command scales a workload cluster from zero and back, through a separate management cluster", async (t) => {
  const [management, workload] = [planes.v1beta2, planes.v1beta1];
  const kubelets = await startKubelets(workload);
  const cloud = await startClusterApi(management, { kubelets, namespace: "fleet" });
  await cloud.addGroup({ name: "small", cpu: 2 });
  await cloud.addGroup({ name: "large", declared: false, infrastructure: { capacity: { cpu: "4", memory: "16Gi" } } });
  cloud.run();
  const manager = await management.user("manager", { namespaced: { fleet: [...clusterApiRules(), READ_TEMPLATES] } });
  const flags = [...BRISK_TIMERS, "--cloud-provider=clusterapi", `--cloud-config=${manager.kubeconfig}`];
  flags.push("--node-group-auto-discovery=clusterapi:namespace=fleet,clusterName=test");
  t.after(() => cloud.stop().finally(() => kubelets.stop()));
  const bellows = await startBellows(workload, { flags });
  t.after(() => bellows.stop());

  const pods = await Promise.all(["first", "second"].map((name) => workload.api.create(pod({ name, cpu: 3 }))));
  await bellows.until("both pods to run", () => kubelets.running().length === 2);
  const nodeGroups = async () =>
    (await workload.api.list("/api/v1/nodes")).map(({ metadata }) => metadata.labels[GROUP_LABEL]);
  assert.deepEqual(await nodeGroups(), ["large", "large"]);
  for (const [gone, each] of pods.entries()) {
    await workload.api.delete(each);
    await bellows.until("a node to go", async () => (await nodeGroups()).length === 1 - gone);
  }

  assert.deepEqual([await cloud.target("large"), cloud.peak("large"), cloud.peak("small")], [0, 2, 0]);
  assert.deepEqual([kubelets.lost(), cloud.picked], [[], []]);
  assert.deepEqual([bellows.forbidden(), management.forbidden(manager.username)], [[], []]);
  if (process.platform === "linux") t.diagnostic(`peak resident memory: ${bellows.peakMiB()} MiB`);
});
