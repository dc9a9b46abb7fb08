// The real scheduler allocates the devices and the real controller makes the claims. The test plays the driver.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { CAPACITY, GROUP_LABEL, installClusterApi, startClusterApi } from "../fakes/clusterapi.ts";
import { startBellows } from "../support/bellows.ts";
import {
  claimTemplate,
  device,
  deviceClass,
  resourceClaim,
  resourceSlice,
  shareable,
  shareOf,
} from "../support/devices.ts";
import { startKubelets } from "../support/kubelets.ts";
import { replicaSet } from "../support/objects.ts";
import { startPlane } from "../support/plane.ts";
import { inParallel, sleep } from "../support/wait.ts";

const CLAIMS = "/apis/resource.k8s.io/v1/resourceclaims";
const NUMA = "example.com/numa";
/** Long enough for several passes to see a ready node with no devices. */
const DRIVER_START_MS = 3000;

const driverOf = (group) => `${group}.example.com`;
const declaring = (group, count) => ({
  [`${CAPACITY}/dra-driver`]: driverOf(group),
  [`${CAPACITY}/gpu-count`]: String(count),
});
const big = (numa) => device({ [NUMA]: numa, cuda: { version: "9.0.0" } }, { memory: "80Gi" });

/** Each group has a driver of its own. */
const GROUPS = [
  { name: "zero", annotations: declaring("zero", 2), devices: [device({ type: "gpu" }), device({ type: "gpu" })] },
  { name: "learned", size: 1, min: 1, devices: [big(0), big(0), big(0), big(1)] },
  { name: "shared", annotations: declaring("shared", 1), devices: [device({ type: "gpu" })] },
  { name: "named", annotations: declaring("named", 2), devices: [device({ type: "gpu" }), device({ type: "gpu" })] },
  { name: "sliced", size: 1, min: 1, devices: [shareable("80Gi")] },
  { name: "odd", annotations: declaring("odd", 1), devices: [device({ type: "gpu" })] },
];

let plane;
let kubelets;
let cloud;
let bellows;
let nodeWatch;
const publishing = new Map();

function runDriver(type, { metadata: { name, labels } }) {
  if (type === "DELETED" || publishing.has(name)) return;
  const group = GROUPS.find((each) => each.name === labels[GROUP_LABEL]);
  const slice = resourceSlice(name, group.devices, { driver: driverOf(group.name) });
  publishing.set(
    name,
    sleep(bellows ? DRIVER_START_MS : 0).then(() => plane.api.create(slice)),
  );
}

function deploy(name, replicas, source, cpu = 0.1) {
  return plane.api.create(
    replicaSet({ name, replicas, cpu, spec: { resourceClaims: [{ name: "device", ...source }] } }),
  );
}

async function deployWithTemplate(name, replicas, requests, constraints) {
  await plane.api.create(claimTemplate(name, requests, constraints));
  return deploy(name, replicas, { resourceClaimTemplateName: name });
}

const running = (app, count) =>
  bellows.until(`${count} pods of ${app} to run`, () => kubelets.running(app).length === count);

const told = (app, words) =>
  bellows.until(`an event that tells ${app} why it waits`, async () =>
    (await plane.api.list("/api/v1/namespaces/default/events")).some(
      ({ involvedObject, reason, message }) =>
        involvedObject.name.startsWith(app) && reason === "NotTriggerScaleUp" && words.test(message),
    ),
  );

before(async () => {
  const gates = ["--feature-gates=DRAExtendedResource=true,DRAConsumableCapacity=true"];
  plane = await startPlane({
    scheduler: true,
    controllers: ["replicaset", "resourceclaim-controller"],
    apiServerFlags: gates,
    schedulerFlags: gates,
    controllerFlags: gates,
  });
  await installClusterApi(plane);
  kubelets = await startKubelets(plane);
  cloud = await startClusterApi(plane, { kubelets });
  await inParallel(GROUPS, cloud.addGroup);
  await inParallel(GROUPS, ({ name }) => plane.api.create(deviceClass(driverOf(name), `example.com/${name}`)));
  nodeWatch = await plane.api.watch("/api/v1/nodes", runDriver);
  await cloud.settle();
  cloud.run();
  bellows = await startBellows(plane, { flags: ["--cloud-provider=clusterapi"] });
});

after(async () => {
  await bellows?.stop();
  await cloud?.stop();
  nodeWatch?.stop();
  await Promise.all(publishing.values());
  kubelets?.stop();
  await plane?.stop();
});

describe("pods with claims", { concurrency: true }, () => {
  test("grow a declared group from zero, once, and give its nodes back", async () => {
    const driver = driverOf("zero");
    const workload = await deployWithTemplate("train", 3, [
      { driver, where: `device.attributes["${driver}"].type == "gpu"` },
    ]);
    await running("train", 3);
    const results = (await plane.api.list(CLAIMS)).flatMap(({ status }) => status.allocation?.devices.results ?? []);
    assert.equal(results.filter((result) => result.driver === driver).length, 3);
    await plane.api.patch(workload, { spec: { replicas: 0 } });
    await bellows.until("the group to be empty", async () => (await cloud.target("zero")) === 0);
    assert.equal(cloud.peak("zero"), 2);
  });

  test("grow a group by what its node publishes, through selectors, alternatives and a constraint", async () => {
    const driver = driverOf("learned");
    const where = [
      `device.capacity["${driver}"].memory.compareTo(quantity("64Gi")) >= 0`,
      `device.attributes["${driver}"].cuda.isGreaterThan(semver("8.0.0"))`,
    ];
    // A node has four devices, but only one pair in the same domain.
    const alternatives = [
      { driver, count: 8 },
      { driver, where, count: 2 },
    ];
    await deployWithTemplate("pairs", 3, [alternatives], [{ matchAttribute: NUMA }]);
    await running("pairs", 3);
    assert.equal(cloud.peak("learned"), 3);
  });

  test("that the scheduler makes for an extended resource grow a group from zero, and give it back", async () => {
    const extended = { "example.com/named": "1" };
    const workload = await plane.api.create(replicaSet({ name: "legacy", replicas: 3, cpu: 0.1, extended }));
    await running("legacy", 3);
    await plane.api.patch(workload, { spec: { replicas: 0 } });
    await bellows.until("the group to be empty", async () => (await cloud.target("named")) === 0);
    assert.equal(cloud.peak("named"), 2);
  });

  test("for shares of a device get as many nodes as the shares fill", async () => {
    await deployWithTemplate("slices", 5, [shareOf("30Gi", { driver: driverOf("sliced") })]);
    await running("slices", 5);
    assert.equal(cloud.peak("sliced"), 3);
  });

  test("that share one get a single node, however many they are", async () => {
    await plane.api.create(resourceClaim("model", [{ driver: driverOf("shared") }]));
    await deploy("serve", 3, { resourceClaimName: "model" }, 2);
    await running("serve", 2);
    await told("serve", /claim model is tied to devices on another node/);
    assert.equal(cloud.peak("shared"), 1);
  });

  test("that cannot be evaluated buy nothing, and are told why", async () => {
    const driver = driverOf("odd");
    await deployWithTemplate("odd", 1, [{ driver, where: `device.attributes["${driver}"].colour == "red"` }]);
    await told("odd", /cannot be evaluated: No such key: colour/);
    assert.equal(cloud.peak("odd"), 0);
  });
});

test("no pod was lost, and no right beyond those of Cluster Autoscaler's chart was needed", async () => {
  assert.deepEqual([kubelets.lost(), await bellows.forbidden()], [[], []]);
});
