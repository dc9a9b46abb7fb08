import assert from "node:assert/strict";
import { test } from "node:test";
import { MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { INSTANCE_TYPE_LABEL, ZONE_LABEL } from "../../src/model/labels.ts";
import { Simulation } from "../../src/simulator/simulation.ts";
import { taint } from "../support/facts.ts";

const withGroup = (spec = {}) => new Simulation({ groups: [{ name: "g", size: 1, ...spec }] });
const labelled = (sim, key) => sim.nodes.map(({ labels }) => labels[key]);

test("a group of several zones fills the emptiest, and each node can have a label of its own", async () => {
  const sim = withGroup({ size: 3, zones: ["a", "b", "c"], real: { labelsOf: (name) => ({ own: name }) } });
  sim.group("g").interrupt("g-1");
  assert.equal(sim.group("g").nextNodes[0].labels[ZONE_LABEL], "b");
  await sim.run(2 * MINUTE_MS);
  assert.deepEqual(labelled(sim, ZONE_LABEL), ["a", "c", "b"]);
  assert.deepEqual(labelled(sim, "own"), ["g-0", "g-2", "g-3"]);
  assert.deepEqual(sim.group("g").read().zones, ["a", "b", "c"]);
  sim.group("g").redefine({ hidesChoices: true });
  assert.equal(sim.group("g").read().zones, undefined);
});

test("a mixed group declares its first type and launches any", () => {
  const sim = withGroup({ size: 12, instanceTypes: [4, 8].map((cpu) => ({ name: `c${cpu}`, cpu })) });
  const kinds = sim.nodes.map(({ labels, capacity }) => `${labels[INSTANCE_TYPE_LABEL]} ${capacity.cpu}`);
  assert.deepEqual(new Set(kinds), new Set(["c4 4000", "c8 8000"]));
  const { template, instanceTypes } = sim.group("g").read();
  assert.deepEqual([template.capacity.cpu, instanceTypes], [4000, ["c4", "c8"]]);
});

test("a passing taint keeps pods off for its time", async () => {
  const sim = withGroup();
  sim.kubelets.taint("g-0", taint("maintenance"), MINUTE_MS);
  const web = sim.deploy("web");
  assert.ok((await sim.runUntil(() => web.pending === 0, 2 * MINUTE_MS)) >= MINUTE_MS);
});

test("a twin is dead, shares its machine's provider id, and goes with the machine", async () => {
  const sim = withGroup();
  sim.kubelets.twin("g-0");
  sim.kubelets.recover("g-0-twin");
  const [node, twin] = sim.nodes;
  assert.deepEqual([twin.providerId, twin.ready, twin.createdMs > node.createdMs], [node.providerId, false, true]);
  sim.group("g").remove(["g-0"]);
  await sim.run(MINUTE_MS);
  assert.deepEqual(sim.nodes, []);
});

test("a replacement comes from the template, whatever became of the running pod", async () => {
  const sim = withGroup({ size: 2 });
  const web = sim.deploy("web", { cpu: 2, node: "g-0" });
  web.resize({ cpu: 1 });
  web.revise({ pinnedTo: "g-0" });
  sim.kubelets.taint("g-0", taint("closed"));
  assert.equal(web.pods[0].shape.requests.cpu, 1000);
  sim.kubelets.terminate(web.pods[0]);
  await sim.run(MINUTE_MS);
  assert.deepEqual([web.pods[0].shape.requests.cpu, web.pods[0].nodeName, web.ready], [2000, "g-0", 1]);
});

test("a foreign controller is no watched fact, and a foreign scheduler may refuse its pods again and again", async () => {
  const sim = withGroup();
  const job = sim.deploy("job", { apiGroup: "example.com", schedulerName: "picky", pendingLimitMs: MINUTE_MS });
  await sim.run(SECOND_MS);
  const [first] = job.pods;
  assert.deepEqual([first.scheduling, sim.state.all("replicasets").size], ["untried", 0]);
  sim.scheduler.extend(() => false, "picky");
  await sim.run(MINUTE_MS);
  assert.deepEqual([job.pods[0].key === first.key, job.pods[0].scheduling], [false, "unschedulable"]);
});

test("a slow volume names its node and holds the room there until the pod is bound", async () => {
  const sim = withGroup();
  sim.volumes.storageClass("slow", { provisionMs: 5 * MINUTE_MS });
  sim.volumes.claim("data", "slow");
  const db = sim.deploy("db", { cpu: 3, claims: ["data"] });
  await sim.run(MINUTE_MS);
  const web = sim.deploy("web", { cpu: 3 });
  await sim.run(MINUTE_MS);
  const { selectedNode } = sim.state.get("persistentvolumeclaims", "default/data");
  assert.deepEqual([selectedNode, db.pending, web.pending], ["g-0", 1, 1]);
  await sim.run(4 * MINUTE_MS);
  assert.deepEqual([db.ready, web.pending], [1, 1]);
});

test("a webhook refuses node edits and evictions in its own words", async () => {
  const sim = withGroup();
  const web = sim.deploy("web", { node: "g-0" });
  sim.faults.webhook = { editNode: () => "nodes are frozen", evict: () => "pods are precious" };
  const { cluster, signal } = sim.connect();
  const edit = cluster.editNode("g-0", () => ({ unschedulable: true }), signal);
  assert.match((await sim.settle(edit)).message, /nodes are frozen/);
  assert.match((await sim.settle(cluster.evict(web.pods[0], 1, signal))).message, /pods are precious/);
  assert.deepEqual([sim.nodes[0].unschedulable, web.ready], [false, 1]);
});

test("a deaf watch shows nothing, and no problem", async () => {
  const sim = withGroup();
  const { cluster, signal } = sim.connect();
  await cluster.start(signal);
  sim.faults.deafUntilMs.pods = sim.clock.now() + 20 * SECOND_MS;
  sim.deploy("web");
  await sim.run(15 * SECOND_MS);
  assert.deepEqual([cluster.state.all("pods").size, cluster.problem()], [0, undefined]);
  await sim.run(10 * SECOND_MS);
  assert.equal(cluster.state.all("pods").size, 1);
});

test("a frozen leader is relieved by a standby, and on thawing learns of that only by asking its signal", async () => {
  const sim = withGroup();
  const woke = [];
  sim.start(async ({ clock, signal }) => {
    const bornMs = clock.now();
    let told = false;
    signal.addEventListener("abort", () => (told = true));
    await clock.sleep(5 * SECOND_MS);
    woke.push([clock.now() - bornMs, told, signal.aborted]);
    await clock.sleep(Infinity, signal);
  });
  sim.freeze(30 * SECOND_MS);
  await sim.run(2 * MINUTE_MS);
  assert.deepEqual(woke, [
    [5 * SECOND_MS, false, false],
    [30 * SECOND_MS, false, true],
  ]);
  const told = sim.journal.of("process").map(({ what }) => what);
  assert.deepEqual(told, ["started", "frozen", "started", "thawed", "stopped"]);
});
