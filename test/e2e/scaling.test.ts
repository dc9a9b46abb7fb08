// One autoscaler, one scheduler and many scenarios at once. Each has groups of its own, fenced off by a taint.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { installClusterApi, startClusterApi } from "../fakes/clusterapi.ts";
import { startBellows } from "../support/bellows.ts";
import { startKubelets } from "../support/kubelets.ts";
import { daemonSet, disruptionBudget, pod, replicaSet } from "../support/objects.ts";
import { startPlane } from "../support/plane.ts";

const FENCE = "test/scenario";
const ZONE = "topology.kubernetes.io/zone";
const CONTROLLERS = { ReplicaSet: replicaSet, DaemonSet: daemonSet };

let plane;
let kubelets;
let cloud;
let bellows;

const nodesOf = async (group) => (await cloud.machinesOf(group)).map(({ status }) => status?.nodeRef?.name);
const evictionsOf = (app) => kubelets.evictions().filter((eviction) => eviction.app === app);
const targets = (...groups) => Promise.all(groups.map(cloud.target));
const peaks = (...groups) => groups.map(cloud.peak);

const running = (app, count) =>
  bellows.until(`${count} pods of ${app} to run`, () => kubelets.running(app).length === count);
const refused = (app) =>
  bellows.until(`a pod of ${app} to be refused a node`, async () =>
    (await plane.api.list("/api/v1/events?fieldSelector=reason=NotTriggerScaleUp")).some(({ involvedObject }) =>
      involvedObject.name.startsWith(app),
    ),
  );
const sized = (group, count) =>
  bellows.until(
    `${group} to have ${count} nodes`,
    async () => (await cloud.target(group)) === count && (await nodesOf(group)).length === count,
  );

/** Creates a workload inside a fence. `on` names the nodes that its pods start on. */
async function deploy(fence, { kind = "ReplicaSet", on = [], select, ...rest }) {
  const tolerations = [{ key: FENCE, value: fence, effect: "NoSchedule" }];
  const workload = {
    replicas: on.length || 1,
    ...rest,
    spec: { nodeSelector: { [FENCE]: fence, ...select }, tolerations, ...rest.spec },
  };
  for (const [index, nodeName] of on.entries()) {
    await plane.api.create(pod({ ...workload, name: `${rest.name}-${index}`, labels: { app: rest.name }, nodeName }));
  }
  return kind === "Pod" ? undefined : plane.api.create(CONTROLLERS[kind](workload));
}

/** `arrange` runs before the autoscaler starts, and `check` beside all other scenarios. */
const SCENARIOS = {
  selectors: {
    behaviour: "pods get nodes of the groups that they select, and give them back",
    groups: {
      ssd: { labels: { disk: "ssd" } },
      hdd: { labels: { disk: "hdd" } },
      unused: { labels: { disk: "tape" } },
    },
    async check(deploy) {
      const workloads = [
        await deploy({ name: "database", replicas: 2, cpu: 3, select: { disk: "ssd" } }),
        await deploy({ name: "archive", cpu: 3, select: { disk: "hdd" } }),
      ];
      await Promise.all([running("database", 2), running("archive", 1)]);
      for (const workload of workloads) await plane.api.patch(workload, { spec: { replicas: 0 } });
      await Promise.all([sized("ssd", 0), sized("hdd", 0)]);
      assert.deepEqual(peaks("ssd", "hdd", "unused"), [2, 1, 0]);
    },
  },
  daemons: {
    behaviour: "a DaemonSet takes its share of every new node",
    groups: { agents: {} },
    arrange: (deploy) => deploy({ kind: "DaemonSet", name: "agent", cpu: 1 }),
    async check(deploy) {
      // Without the host port, the scheduler could fill a node before its agent exists.
      await deploy({ name: "web", replicas: 2, cpu: 1, ports: [{ containerPort: 80, hostPort: 80 }] });
      await Promise.all([running("web", 2), running("agent", 2)]);
      // Only now, or the scheduler could give it a new node ahead of that node's agent.
      await deploy({ name: "too-large", cpu: 3.5 });
      await refused("too-large");
      assert.deepEqual([cloud.peak("agents"), kubelets.pending("too-large").length], [2, 1]);
    },
  },
  spread: {
    behaviour: "a hard spread gets nodes in every zone",
    groups: Object.fromEntries(
      ["a", "b", "c"].map((zone) => [`zone-${zone}`, { size: 1, min: 1, labels: { [ZONE]: zone } }]),
    ),
    async check(deploy) {
      const labelSelector = { matchLabels: { app: "zonal" } };
      const topologySpreadConstraints = [
        { maxSkew: 1, topologyKey: ZONE, whenUnsatisfiable: "DoNotSchedule", labelSelector },
      ];
      await deploy({ name: "zonal", replicas: 6, cpu: 3, spec: { topologySpreadConstraints } });
      await running("zonal", 6);
      assert.deepEqual(peaks("zone-a", "zone-b", "zone-c"), [2, 2, 2]);
    },
  },
  limit: {
    behaviour: "a group stops at its maximum",
    groups: { capped: { max: 2 } },
    async check(deploy) {
      await deploy({ name: "greedy", replicas: 3, cpu: 3 });
      await running("greedy", 2);
      assert.deepEqual([cloud.peak("capped"), kubelets.pending("greedy").length], [2, 1]);
    },
  },
  stockout: {
    behaviour: "a stock-out moves on to the next group, and the failed machines are dropped",
    groups: { cheap: { memory: "4Gi", launch: "fails" }, dear: { memory: "32Gi" } },
    async check(deploy) {
      await deploy({ name: "batch", replicas: 2, cpu: 3 });
      await Promise.all([running("batch", 2), sized("dear", 2)]);
      await sized("cheap", 0);
      assert.ok(cloud.peak("cheap") > 0, "the cheaper group is tried first");
      assert.equal(cloud.peak("dear"), 2);
    },
  },
  draining: {
    behaviour: "pods are evicted from thinly used nodes onto fewer",
    groups: { thin: { size: 3 } },
    arrange: async (deploy) => deploy({ name: "light", cpu: 0.5, on: await nodesOf("thin") }),
    async check() {
      await sized("thin", 1);
      await running("light", 3);
      assert.deepEqual([evictionsOf("light").length, cloud.peak("thin")], [2, 3]);
    },
  },
  budget: {
    behaviour: "a disruption budget keeps nodes until it allows an eviction",
    groups: { guarded: { size: 3 } },
    async arrange(deploy) {
      await deploy({ name: "quorum", cpu: 0.5, on: (await nodesOf("guarded")).slice(0, 2) });
      await plane.api.create(disruptionBudget({ name: "quorum", minAvailable: 2 }));
    },
    async check() {
      await sized("guarded", 2);
      assert.deepEqual(evictionsOf("quorum"), []);
      await plane.api.patch(disruptionBudget({ name: "quorum" }), { spec: { minAvailable: 1 } });
      await sized("guarded", 1);
      await running("quorum", 2);
      assert.equal(evictionsOf("quorum").length, 1);
    },
  },
  blockers: {
    behaviour: "bare pods, local storage and opting out keep their nodes",
    groups: { blocked: { size: 4 } },
    async arrange(deploy) {
      const [first, second, third, fourth] = await nodesOf("blocked");
      const annotations = { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" };
      await deploy({ name: "bare", kind: "Pod", cpu: 0.1, on: [first] });
      await deploy({ name: "scratch", cpu: 0.1, on: [second], spec: { volumes: [{ name: "tmp", emptyDir: {} }] } });
      await deploy({ name: "opted-out", cpu: 0.1, on: [third], annotations });
      await deploy({ name: "movable", cpu: 0.1, on: [fourth] });
    },
    check: () => sized("blocked", 3),
    async finally() {
      assert.deepEqual(await targets("blocked"), [3]);
      assert.deepEqual(
        ["bare", "scratch", "opted-out", "movable"].map((app) => evictionsOf(app).length),
        [0, 0, 0, 1],
      );
    },
  },
  rollout: {
    behaviour: "no node goes during a rollout, and the idle one goes after it",
    groups: { rolling: { size: 2, min: 1 }, witness: { size: 1 } },
    async arrange() {
      await cloud.rollOut("rolling", 1);
      await cloud.settle();
    },
    async check() {
      await sized("witness", 0);
      assert.deepEqual(await targets("rolling"), [2]);
      await cloud.rollOut("rolling", 2);
      await sized("rolling", 1);
    },
  },
};

const deployIn = (fence) => (workload) => deploy(fence, workload);

before(async () => {
  plane = await startPlane({ scheduler: true, controllers: true });
  kubelets = await startKubelets(plane);
  await installClusterApi(plane);
  cloud = await startClusterApi(plane, { kubelets });
  for (const [fence, { groups }] of Object.entries(SCENARIOS)) {
    const taints = [{ key: FENCE, value: fence, effect: "NoSchedule" }];
    for (const [name, group] of Object.entries(groups)) {
      await cloud.addGroup({ ...group, name, taints, labels: { [FENCE]: fence, ...group.labels } });
    }
  }
  await cloud.settle();
  for (const [fence, scenario] of Object.entries(SCENARIOS)) await scenario.arrange?.(deployIn(fence));
  cloud.run();
  bellows = await startBellows(plane, { flags: ["--cloud-provider=clusterapi"] });
});

after(async () => {
  await Promise.all([bellows?.stop(), cloud?.stop()]);
  kubelets?.stop();
  await plane?.stop();
});

describe("with the real scheduler", { concurrency: true }, () => {
  for (const [fence, scenario] of Object.entries(SCENARIOS))
    test(scenario.behaviour, () => scenario.check(deployIn(fence)));
});

test("by the end, what had to stay has stayed, and no pod has lost its node undrained", async () => {
  for (const scenario of Object.values(SCENARIOS)) await scenario.finally?.();
  assert.deepEqual(kubelets.lost(), []);
  // The rollout replaces its old Machines itself.
  assert.deepEqual(
    cloud.picked.filter((name) => !name.startsWith("rolling-r1-")),
    [],
  );
});

test("the rights of the upstream chart were enough", () => {
  assert.deepEqual(bellows.forbidden(), []);
});

test("SIGTERM ends the process cleanly, and no node keeps the deletion taint", async () => {
  assert.deepEqual(await bellows.stop("SIGTERM"), { code: 0, signal: null });
  const taints = (await plane.api.list("/api/v1/nodes")).flatMap(({ spec }) => spec.taints ?? []);
  assert.deepEqual(
    taints.filter(({ key }) => key === "ToBeDeletedByClusterAutoscaler"),
    [],
  );
});
