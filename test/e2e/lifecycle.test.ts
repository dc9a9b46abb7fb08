// Every cause of replacement, on one real control plane with its scheduler and controllers, and Cluster API's groups.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import { GROUP_LABEL, installClusterApi, startClusterApi } from "../fakes/clusterapi.ts";
import { BRISK_TIMERS, runBellows, startBellows } from "../support/bellows.ts";
import { startKubelets } from "../support/kubelets.ts";
import { replicaSet } from "../support/objects.ts";
import { startPlane, WORKLOAD_CONTROLLERS } from "../support/plane.ts";
import { until } from "../support/wait.ts";

const POLICY = `version: 1
disruption:
  repairConditions: [{ type: KernelDeadlock, status: True, after: 1s }]
  optOuts: [{ group: retire|outdated|repair|interruption, causes: [age] }]
`;
const GROUPS = ["retire", "outdated", "repair", "interruption", "age"];

let plane, kubelets, cloud, bellows;
const refused = new Set();

const nodesOf = async (group) =>
  (await plane.api.list("/api/v1/nodes"))
    .filter(({ metadata }) => metadata.labels[GROUP_LABEL] === group)
    .map(({ metadata }) => metadata.name);
const evictedOf = (group) => kubelets.evictions().filter(({ app }) => app === group);

async function start(...more) {
  const policy = path.join(plane.dir, "policy.yaml");
  fs.writeFileSync(policy, POLICY);
  const flags = [...BRISK_TIMERS, "--cloud-provider=clusterapi", `--policy-file=${policy}`, ...more];
  flags.push("--scale-down-unneeded-time=10m");
  await bellows?.stop();
  bellows = await startBellows(plane, { flags });
}

/** Waits until these nodes are gone, and checks that the scheduler had room for each pod, which moved once. */
async function assertReplaced(group, nodes, why) {
  const isDone = async () => (await nodesOf(group)).every((name) => !nodes.includes(name));
  await bellows.until(
    `${nodes.join(", ")} to go`,
    async () => (await isDone()) && kubelets.running(group).length === 2,
  );
  const from = evictedOf(group).map(({ node }) => node);
  assert.deepEqual(from.sort(), nodes.toSorted());
  assert.deepEqual([refused.has(group), kubelets.lost(), cloud.picked, bellows.forbidden()], [false, [], [], []]);
  assert.equal(await cloud.target(group), 2);
  const messages = async () => (await plane.api.list("/api/v1/events")).map(({ message }) => message).join("\n");
  await bellows.until(`an event to say ${why}`, async () => (await messages()).includes(why));
}

// Each group is at its minimum of two nodes, and each node is full with one pod.
before(async () => {
  plane = await startPlane({ scheduler: true, controllers: WORKLOAD_CONTROLLERS });
  await installClusterApi(plane);
  kubelets = await startKubelets(plane);
  cloud = await startClusterApi(plane, { kubelets });
  for (const name of GROUPS) await cloud.addGroup({ name, strategy: "OnDelete", size: 2, min: 2, max: 4 });
  await cloud.settle();
  for (const name of GROUPS)
    await plane.api.create(replicaSet({ name, replicas: 2, cpu: 3, spec: { nodeSelector: { [GROUP_LABEL]: name } } }));
  await until("the pods to run", () => kubelets.running().length === 2 * GROUPS.length);
  await plane.api.watch("/api/v1/pods", (_, { metadata, status }) => {
    if (status.conditions?.some(({ reason }) => reason === "Unschedulable")) refused.add(metadata.labels.app);
  });
  cloud.run();
  await start("--replace-outdated-nodes", "--repair-nodes", "--drain-interrupted-nodes");
});

after(async () => {
  await bellows?.stop();
  await cloud?.stop();
  kubelets?.stop();
  await plane?.stop();
});

test("a retired node is replaced", async () => {
  const [node] = await nodesOf("retire");
  await plane.api.patch(`/api/v1/nodes/${node}`, { metadata: { annotations: { "kube-bellows/retire": "true" } } });
  await assertReplaced("retire", [node], "because it is annotated");
});

test("a node with a kernel deadlock is repaired", async () => {
  const [node] = await nodesOf("repair");
  const { status } = await plane.api.get(`/api/v1/nodes/${node}`);
  const conditions = [...status.conditions, { type: "KernelDeadlock", status: "True" }];
  await plane.api.patch(`/api/v1/nodes/${node}/status`, { status: { conditions } });
  await assertReplaced("repair", [node], "because a condition tells of a fault");
});

test("a termination handler's taint buys a node, and the pod moves to it", async () => {
  const [node] = await nodesOf("interruption");
  const taints = [{ key: "aws-node-termination-handler/spot-itn", effect: "NoSchedule" }];
  await plane.api.patch(`/api/v1/nodes/${node}`, { spec: { taints } });
  await assertReplaced("interruption", [node], "because the cloud is about to end");
});

test("outdated nodes are replaced one at a time", async () => {
  const nodes = await nodesOf("outdated");
  await cloud.changeTemplate("outdated");
  await assertReplaced("outdated", nodes, "because its group has a newer template");
  // Each purchase follows a removal, which it would undo if it came before Cluster API had acted on that.
  assert.equal(cloud.peak("outdated"), 3);
});

test("old nodes are replaced, but for the groups that opt out", async () => {
  const [nodes, others] = [await nodesOf("age"), await nodesOf("retire")];
  const { metadata } = await plane.api.get(`/api/v1/nodes/${nodes[0]}`);
  // The API server sets a node's age. These have reached this one, and their replacements do not within the test.
  await until("the nodes to age", () => Date.now() - Date.parse(metadata.creationTimestamp) > 30_000);
  await start(`--max-node-age=${Date.now() - Date.parse(metadata.creationTimestamp)}ms`);
  await assertReplaced("age", nodes, "because it has reached its maximum age");
  assert.deepEqual(await nodesOf("retire"), others);

  const metrics = await (await fetch(`${bellows.url}/metrics`)).text();
  assert.match(metrics, /^bellows_due_nodes\{cause="age"\} [1-9]/m);
  const { stdout } = await runBellows(["explain", `--kubeconfig=${plane.kubeconfig}`]);
  assert.match(stdout, /too old: opted out in the policy file/);
});
