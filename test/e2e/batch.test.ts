// Gangs, buffers and new groups with the real command, API server and scheduler, over a fake Compute Engine.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { FakeGce } from "../fakes/gce.ts";
import { PROJECT, ZONE } from "../fakes/google-auth.ts";
import { BATCH_DEFINITIONS, capacityBuffer, podTemplateObject, provisioningRequest } from "../support/batch-objects.ts";
import { startBellows } from "../support/bellows.ts";
import { startKubelets } from "../support/kubelets.ts";
import { customResourceDefinition, deployment, pod } from "../support/objects.ts";
import { startPlane } from "../support/plane.ts";

const TEAMS = ["gang", "warm", "model"];
const ATOMIC = "best-effort-atomic-scale-up";
const FLAGS = [
  "--cloud-provider=gce",
  "--node-group-auto-discovery=mig:namePrefix=pool-,max=3",
  "--enable-provisioning-requests",
  "--capacity-buffer-controller-enabled",
  "--capacity-buffer-pod-injection-enabled",
  "--node-autoprovisioning-enabled",
];

let plane;
let kubelets;
let gce;
let bellows;
const joined = new Set();
let following = Promise.resolve();

async function followCloud() {
  gce.settle();
  const machines = gce.migs.flatMap(({ name }) => gce.machines(name).map((machine) => [machine, name]));
  for (const [name, group] of machines.filter(([machine]) => !joined.has(machine))) {
    const resources = group.includes("standard-16") ? { cpu: "16", memory: "62Gi" } : {};
    const labels = { team: group.split("-")[1] };
    await kubelets.join({ name, providerID: `gce://${PROJECT}/${ZONE}/${name}`, resources, labels });
    joined.add(name);
  }
  for (const name of joined) {
    if (!machines.some(([machine]) => machine === name) && joined.delete(name)) await kubelets.leave(name);
  }
}

const until = (what, probe) => bellows.until(what, () => (following = following.then(followCloud)).then(probe));
const sized = (team, count) => until(`${count} nodes of ${team}`, () => gce.target(`pool-${team}`) === count);
const workload = (name, team, more = {}) => ({ name, cpu: 3, spec: { nodeSelector: { team } }, ...more });

/** Waits for a condition, and returns the whole status. */
async function reaches(object, type, status, reason) {
  let latest;
  await until(`${object.metadata.name} to be ${type}=${status} for ${reason}`, async () => {
    latest = (await plane.api.get(object)).status;
    return latest?.conditions?.some((c) => c.type === type && c.status === status && c.reason === reason);
  });
  return { ...latest, message: latest.conditions.find((condition) => condition.type === type).message };
}

const start = (options) =>
  startBellows(plane, {
    flags: [...FLAGS, `--autoprovisioning-model-group=${gce.idOf("pool-model")}`],
    env: gce.env,
    ...options,
  });

before(async () => {
  [plane, gce] = await Promise.all([startPlane({ scheduler: true }), FakeGce.start()]);
  kubelets = await startKubelets(plane);
  await plane.install(BATCH_DEFINITIONS);
  for (const team of TEAMS) {
    const kubeEnv = `AUTOSCALER_ENV_VARS: node_labels=team=${team}`;
    gce.addGroup(`pool-${team}`, { machineType: "n2-standard-4", kubeEnv });
  }
  bellows = await start();
});

after(async () => {
  await bellows?.stop();
  kubelets?.stop();
  await Promise.all([plane?.stop(), gce?.server.close()]);
});

describe("with the rights of the upstream chart", { concurrency: true }, () => {
  test("a gang gets all of its nodes or none, and they are booked until its pods have come", async () => {
    const { create } = plane.api;
    await create(podTemplateObject(workload("trainer", "gang")));
    const hopeless = await create(provisioningRequest("hopeless", ATOMIC, "trainer", 4));
    const { message } = await reaches(hopeless, "Provisioned", "False", "CapacityIsNotFound");
    assert.match(message, /1 of its 4 pods.*maximum of 3/);
    assert.equal(gce.target("pool-gang"), 0);

    const train = await create(provisioningRequest("train", ATOMIC, "trainer", 2));
    await reaches(train, "Provisioned", "True", "CapacityIsProvisioned");
    assert.equal([...joined].filter((name) => name.startsWith("pool-gang")).length, 2);
    const check = await create(provisioningRequest("check", "check-capacity", "trainer", 1, { noRetry: "true" }));
    await reaches(check, "Failed", "True", "CapacityIsNotFound");

    const annotations = { "autoscaling.x-k8s.io/consume-provisioning-request": "train" };
    const pods = await Promise.all(["t0", "t1"].map((name) => create(pod(workload(name, "gang", { annotations })))));
    await reaches(train, "BookingExpired", "True", "CapacityBookingConsumed");
    assert.equal(gce.target("pool-gang"), 2);
    await Promise.all(pods.map((each) => plane.api.delete(each)));
    await sized("gang", 0);
  });

  test("a buffer gets its status and its room, which is refilled once a pod takes it", async () => {
    const { create } = plane.api;
    await create(deployment(workload("web", "warm", { replicas: 4 })));
    const scalableRef = { apiGroup: "apps", kind: "Deployment", name: "web" };
    const buffer = await create(capacityBuffer("spare", { scalableRef, percentage: 20 }));
    const { replicas, podTemplateRef } = await reaches(buffer, "Provisioning", "True", "FakePodsInjected");
    assert.deepEqual([replicas, podTemplateRef.name], [1, "capacitybuffer-spare-pod-template"]);
    await sized("warm", 1);
    await create(pod(workload("web-1", "warm", { labels: { app: "web" }, cpu: "3100m" })));
    await sized("warm", 2);

    await plane.api.patch(buffer, { spec: { percentage: 10, replicas: 1 } });
    const path = `/api/v1/namespaces/default/podtemplates/${podTemplateRef.name}`;
    const specOf = async () => (await plane.api.get(path)).template.spec;
    await until(
      "the newest pod's shape",
      async () => (await specOf()).containers[0].resources.requests.cpu === "3100m",
    );
    assert.equal((await specOf()).nodeName, undefined);

    await plane.api.patch(buffer, { spec: { scalableRef: { name: "typo" } } });
    const { message } = await reaches(buffer, "ReadyForProvisioning", "False", "error");
    assert.match(message, /Deployment typo does not exist/);
    await sized("warm", 1);
  });

  test("a pod that no group fits gets a new one, which is deleted after it", async () => {
    const big = await plane.api.create(pod(workload("big", "model", { cpu: 12 })));
    await until("the pod to run", () => kubelets.running("big").length === 1);
    assert.match(gce.migs.at(-1).name, /^pool-model-n2-standard-16-/);
    await plane.api.delete(big);
    await until("the group to be deleted", () => gce.migs.length === TEAMS.length);
  });
});

test("those rights were enough for all but quotas, and no pod was disturbed", () => {
  assert.deepEqual(
    bellows.forbidden().filter((call) => !JSON.stringify(call).includes("resourcequotas")),
    [],
  );
  assert.deepEqual([kubelets.lost(), kubelets.evictions(), gce.server.surprises], [[], [], []]);
});

test("with more rights, a buffer follows any scalable kind and keeps within quotas", async () => {
  await bellows.stop();
  const scale = {
    specReplicasPath: ".spec.size",
    statusReplicasPath: ".status.size",
    labelSelectorPath: ".status.pods",
  };
  const kind = { group: "example.com", version: "v1", kind: "Fleet" };
  await plane.install([customResourceDefinition({ ...kind, subresources: { scale } })]);
  const metadata = { name: "team", namespace: "default" };
  await plane.api.create({
    apiVersion: "example.com/v1",
    kind: "Fleet",
    metadata,
    spec: { size: 10 },
    status: { pods: "app=web" },
  });
  await plane.api.create({
    apiVersion: "v1",
    kind: "ResourceQuota",
    metadata,
    spec: { hard: { "requests.cpu": "7" } },
  });
  const scalableRef = { apiGroup: kind.group, kind: kind.kind, name: "team" };
  const buffer = await plane.api.create(capacityBuffer("fleet", { scalableRef, percentage: 50 }));
  bellows = await start({ user: plane });
  const { replicas, message } = await reaches(buffer, "LimitedByQuotas", "True", "ResourceQuotasAllocated");
  assert.deepEqual([replicas, message], [2, "quotas allow 2 of its 5 pods: team."]);
});
