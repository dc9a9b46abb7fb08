// Faults that only rare seeds showed, each cut down to the cluster that it needs.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { ZONE_LABEL } from "../../src/model/labels.ts";
import { isMarkedForDeletion } from "../../src/model/node.ts";
import { EMPTY_POLICY } from "../../src/model/policy.ts";
import { DELETION_TAINT } from "../../src/model/taints.ts";
import { explainNode } from "../../src/report/wording/node.ts";
import { claimSpec } from "../../src/simulator/devices.ts";
import { spread, taint, term } from "../support/facts.ts";
import { evictions, growths, nodeNames, on, simulate } from "../support/simulated.ts";

const QUICK = ["--scale-down-unneeded-time=1m"];

function withHeadroom(slots) {
  const amount = { kind: "fixed", slots };
  const rule = { name: "spare", slot: { cpu: 1000 }, amount, nodeSelector: {}, tolerations: [], windows: [] };
  return { policy: { ...EMPTY_POLICY, headroom: [rule] } };
}

/** Takes the cores of each node's pods. */
function load(sim, coresByNode, spec = {}) {
  for (const [node, cores] of Object.entries(coresByNode))
    for (const [i, cpu] of cores.entries()) sim.deploy(`${node}-app${i}`, { cpu, ...on(node), ...spec });
}

test("a new node that seems empty and yet full, while the watch of pods lags, is no misprediction", async () => {
  const driver = "gpu.example.com";
  const { sim } = simulate([{ name: "g", devices: [{ driver, count: 2, attributes: {} }] }]);
  sim.devices.driver(driver);
  sim.devices.template("one", claimSpec([{ className: driver }]));
  sim.faults.watchLagMs.pods = 8 * SECOND_MS;
  const trainer = sim.deploy("trainer", { replicas: 2, cpu: 0.1, devices: [{ template: "one" }] });
  await sim.runUntil(() => sim.nodes[0]?.ready, 5 * MINUTE_MS);
  trainer.scale(3);
  await sim.run(5 * MINUTE_MS);
  assert.deepEqual([growths(sim), trainer.ready], [["g 0->1", "g 1->2"], 3]);
});

test("two nodes of which neither can go do not take turns at being unneeded", async () => {
  const { sim } = simulate([{ name: "g", size: 3 }], QUICK, withHeadroom(2));
  load(sim, { "g-0": [1, 0.5, 0.25], "g-1": [0.25, 2, 1], "g-2": [0.5] });
  await sim.run(6 * MINUTE_MS);
  const edits = sim.journal.of("edit-node").length;
  await sim.run(5 * MINUTE_MS);
  assert.equal(sim.journal.of("edit-node").length, edits);
});

test("a drain is not called off because headroom was seated in the room that its pods need", async () => {
  const groups = [
    { name: "big", cpu: 8, size: 2 },
    { name: "small", size: 2 },
  ];
  const { sim } = simulate(groups, QUICK, withHeadroom(2));
  load(sim, { "big-0": [3.5], "small-0": [1.5], "small-1": [1.5] }, { safeToEvict: "false" });
  load(sim, { "big-1": [1, 3] });
  await sim.run(5 * MINUTE_MS);
  assert.deepEqual(nodeNames(sim), ["big-0", "small-0", "small-1"]);
});

test("a group with room for one node, which its cloud always puts in the wrong zone, is not tried for ever", async () => {
  const { sim } = simulate([{ name: "g", zones: ["a", "b", "c"], min: 4, max: 5 }]);
  load(sim, { "g-0": [3], "g-1": [3], "g-2": [3], "g-3": [3] });
  sim.deploy("zonal", { cpu: 3, nodeSelector: { [ZONE_LABEL]: "a" } });
  await sim.run(3 * HOUR_MS);
  assert.equal(growths(sim).length, 3);
});

test("pods that must share a host wait out a short back-off of the one group that holds them all", async () => {
  const { sim } = simulate([
    { name: "small", cpu: 2 },
    { name: "large", cpu: 8 },
  ]);
  sim.faults.once("grow", { kind: "outage" });
  const trio = sim.deploy("trio", { replicas: 3, cpu: 1.5, affinity: [term({ app: "trio" })] });
  await sim.run(10 * MINUTE_MS);
  assert.deepEqual([sim.targets, trio.ready], [{ small: 0, large: 1 }, 3]);

  trio.scale(0);
  await sim.run(HOUR_MS);
  sim.group("large").stockOut = "refused";
  trio.scale(3);
  await sim.run(20 * MINUTE_MS);
  assert.equal(trio.ready, 1, "after the provision time, part of the set is better than none");
});

test("a taint that one new node gets as it starts is not the group's, if another of its launch is without", async () => {
  const { sim } = simulate([{ name: "g" }]);
  const web = sim.deploy("web", { replicas: 2, cpu: 3 });
  await sim.runUntil(() => sim.nodes.length === 2, 5 * MINUTE_MS);
  sim.kubelets.taint("g-0", taint("maintenance"));
  await sim.run(20 * MINUTE_MS);
  assert.equal(web.ready, 2);
});

test("a pod that its scheduler refuses holds no node that empties after its trial is long over", async () => {
  const { sim } = simulate([{ name: "g", size: 1 }]);
  const web = sim.deploy("web", { cpu: 0.5, safeToEvict: "false", ...on("g-0") });
  sim.scheduler.extend(() => false, "picky");
  sim.deploy("refused", { cpu: 3, schedulerName: "picky" });
  await sim.run(HOUR_MS);
  web.scale(0);
  await sim.run(15 * MINUTE_MS);
  assert.deepEqual([nodeNames(sim), growths(sim)], [[], ["g 1->2"]]);
});

test("a trial whose node never came does not put off the one after the next", async () => {
  const { sim } = simulate([{ name: "g", min: 2, real: { taints: [taint("dedicated")] } }]);
  const group = sim.group("g");
  group.stockOut = "refused";
  const web = sim.deploy("web");
  await sim.runUntil(() => growths(sim).length === 2, HOUR_MS);
  group.stockOut = undefined;
  await sim.runUntil(() => sim.nodes.length === 3, HOUR_MS);
  group.redefine({ real: {} });
  await sim.runUntil(() => web.ready === 1, 70 * MINUTE_MS);
});

for (const replicas of [1, 3]) {
  test(`${replicas} refused pods hold no node for good in a group that has no room for a trial`, async () => {
    const { sim } = simulate([{ name: "g", size: 2, max: 2 }]);
    load(sim, { "g-0": [3] });
    sim.scheduler.extend(() => false, "picky");
    sim.deploy("refused", { replicas, cpu: 3, schedulerName: "picky" });
    await sim.runUntil(() => !nodeNames(sim).includes("g-1"), HOUR_MS);
  });
}

test("a pod is not moved from node to node by drains that are each called off", async () => {
  const { sim } = simulate([{ name: "g", size: 8 }], [...QUICK, "--max-scale-down-parallelism=1"]);
  // Each node is held by a pod of its own, but for the one that `web` is on. That is held again once `web` is evicted.
  const hold = (node) => sim.barePod(`holder-${node}`, { node, cpu: 0.1 });
  for (const { key } of sim.nodes.slice(1)) hold(key);
  sim.deploy("web", { cpu: 0.1, ...on("g-0") });
  sim.journal.onEntry(({ kind, pod, node }) => {
    if (kind === "evict") hold(pod.nodeName);
    if (kind === "pod-bound") sim.world.delete("pods", `default/holder-${node}`);
  });
  await sim.run(30 * MINUTE_MS);
  assert.equal(evictions(sim).length, 3);
});

test("a group whose next zone is never the one that a spread needs is tried once an hour", async () => {
  const { sim } = simulate([{ name: "g", zones: ["a", "b"], min: 2, max: 3 }]);
  load(sim, { "g-1": [3] });
  sim.deploy("web", { cpu: 3, spread: [spread({ app: "web" })], ...on("g-0") }).scale(2);
  await sim.run(3 * HOUR_MS);
  assert.ok(growths(sim).length <= 4, growths(sim).join());
});

test("a trial node is kept until it shows whether a learned taint passes", async () => {
  const booting = taint("cni/not-ready");
  const { sim } = simulate([{ name: "g", min: 2, real: { taints: [booting] } }], QUICK);
  sim.group("g").redefine({ real: { passingTaint: { taint: booting, ms: 12 * MINUTE_MS } } });
  const web = sim.deploy("web");
  await sim.runUntil(() => web.ready === 1, 20 * MINUTE_MS);
});

test("a nomination holds no node whose taint keeps the pod off", async () => {
  const { sim } = simulate([{ name: "g", size: 1, max: 1, taints: [taint("dedicated")] }], QUICK);
  const web = sim.deploy("web");
  // Not every scheduler clears a nomination when it refuses the pod.
  sim.afterEachStep(() => sim.world.patch("pods", web.pods[0].key, { nominatedNodeName: "g-0" }));
  await sim.run(5 * MINUTE_MS);
  assert.deepEqual(sim.targets, { g: 0 });
});

test("nodes are not bought again and again to consolidate one whose evictions are refused", async () => {
  const groups = [
    { name: "dear", size: 1, pricePerHour: 1 },
    { name: "cheap", pricePerHour: 0.1 },
  ];
  const { sim, bellows } = simulate(groups, [...QUICK, "--consolidate", "--max-pod-eviction-time=30s"]);
  load(sim, { "dear-0": [3] });
  sim.faults.webhook = { evict: () => "the change window is closed" };
  await sim.run(HOUR_MS);
  assert.deepEqual(growths(sim), ["cheap 0->1"]);
  assert.match(explainNode(bellows.nodeReason("dear-0"), sim.clock.now()).cause, /no node is bought.*window is closed/);
  sim.faults.webhook = {};
  await sim.run(30 * MINUTE_MS);
  assert.deepEqual(sim.targets, { dear: 0, cheap: 1 });
});

describe("a dead machine that has two Nodes", () => {
  async function draining() {
    const { sim } = simulate([{ name: "g", size: 1, max: 1 }], ["--scale-down-unready-time=1m"]);
    sim.kubelets.fail("g-0");
    sim.kubelets.twin("g-0");
    await sim.runUntil(() => sim.nodes.some(isMarkedForDeletion), HOUR_MS);
    return sim;
  }

  test("takes no pod under either name while it is deleted", async () => {
    const sim = await draining();
    await sim.runUntil(() => sim.targets.g === 0, MINUTE_MS);
    sim.kubelets.recover("g-0");
    sim.deploy("web");
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual(sim.journal.of("pod-lost"), []);
  });

  test("keeps no taint under either name if it comes back in time", async () => {
    const sim = await draining();
    await sim.run(SECOND_MS);
    sim.kubelets.recover("g-0");
    await sim.run(MINUTE_MS);
    assert.deepEqual([sim.targets.g, sim.nodes.filter(isMarkedForDeletion)], [1, []]);
  });
});

test("a leader does not reopen a node whose deletion the last one sent, though a save failed", async () => {
  const { sim } = simulate([{ name: "g", size: 1 }], QUICK);
  await sim.runUntil(() => sim.nodes.some(isMarkedForDeletion), HOUR_MS);
  const outageEndsMs = sim.clock.now() + 10 * SECOND_MS;
  sim.faults.script(({ operation }) => {
    if (operation === "writeStatus" && sim.clock.now() < outageEndsMs) return { kind: "outage" };
    if (operation !== "remove") return undefined;
    sim.clock.after(100, () => sim.process.kill());
    return { kind: "delay", ms: 20 * SECOND_MS };
  });
  await sim.runUntil(() => sim.targets.g === 0, 5 * MINUTE_MS);
  assert.ok(!sim.journal.of("edit-node").some(({ edit }) => edit.removeTaints?.includes(DELETION_TAINT)));
});

test("a node goes even if the stored state can never be saved", async () => {
  const { sim } = simulate([{ name: "g", size: 1 }], QUICK);
  sim.faults.script(({ operation }) => (operation === "writeStatus" ? { kind: "deny" } : undefined));
  await sim.runUntil(() => sim.targets.g === 0, 2 * MINUTE_MS);
});

test("pods that must share a host wait out a group's first back-off, however long they have waited", async () => {
  const { sim } = simulate([
    { name: "small", cpu: 2 },
    { name: "large", cpu: 8 },
  ]);
  const endOutage = sim.faults.script(({ operation }) => (operation === "observe" ? { kind: "outage" } : undefined));
  const trio = sim.deploy("trio", { replicas: 3, cpu: 1.5, affinity: [term({ app: "trio" })] });
  await sim.run(20 * MINUTE_MS);
  endOutage();
  sim.faults.once("grow", { kind: "outage" });
  await sim.run(10 * MINUTE_MS);
  assert.deepEqual([sim.targets, trio.ready], [{ small: 0, large: 1 }, 3]);
});

test("a clock that jumps before a new leader's first pass runs no inherited timer out", async () => {
  const { sim } = simulate([{ name: "g", bootMs: 5 * MINUTE_MS }]);
  const web = sim.deploy("web");
  await sim.run(MINUTE_MS);
  sim.process.kill();
  const endOutage = sim.faults.script(({ operation }) => (operation === "observe" ? { kind: "outage" } : undefined));
  await sim.run(MINUTE_MS);
  sim.faults.clockSkewMs = 20 * MINUTE_MS;
  endOutage();
  await sim.run(5 * MINUTE_MS);
  assert.deepEqual([sim.journal.of("remove"), web.pods[0].nodeName], [[], "g-0"]);
});

test("headroom does not leave an empty node for room that depends on where pending pods will go", async () => {
  const groups = [
    { name: "a", cpu: 2, size: 1 },
    { name: "b", cpu: 8, size: 1 },
    { name: "c", cpu: 32, bootMs: 10 * MINUTE_MS },
  ];
  const { sim, bellows } = simulate(groups, [...QUICK, "--scale-down-delay-after-add=0s"], withHeadroom(3));
  const big = sim.deploy("big", { cpu: 31.5 });
  await sim.run(9 * MINUTE_MS);
  assert.deepEqual([sim.targets, bellows.nodeReason("a-0").kind], [{ a: 1, b: 1, c: 1 }, "reserved"]);
  await sim.run(5 * MINUTE_MS);
  assert.deepEqual([sim.targets, big.ready], [{ a: 0, b: 1, c: 1 }, 1]);
});
