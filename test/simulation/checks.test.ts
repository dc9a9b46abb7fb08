// A check that cannot fail proves nothing, so each is shown a controller that does wrong.
import assert from "node:assert/strict";
import { test } from "node:test";
import { MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { DELETION_TAINT } from "../../src/model/taints.ts";
import { claimSpec } from "../../src/simulator/devices.ts";
import { Simulation } from "../../src/simulator/simulation.ts";
import { taint } from "../support/facts.ts";
import { watchChurn } from "./churn.ts";
import { watchInvariants } from "./invariants.ts";
import { assertWaitsExplained } from "./lasting.ts";
import { strandedPod, uselessMachine } from "./rest.ts";

const RUN = { maxNodes: 4, keptRoom: () => 0, keepsRoomIn: () => false };
const start = () => new Simulation({ groups: [{ name: "g", min: 2, size: 3, max: 5 }] });

/** Bare calls on the ports, for a group `g` of three nodes. */
function rogue(sim) {
  const process = sim.connect();
  const { cluster, provider } = process;
  const { signal } = new AbortController();
  return {
    process,
    read: () => sim.settle(provider.observe(signal)),
    grow: (from, to) => sim.settle(provider.grow("g", { from, to }, signal)),
    remove: (...ids) => sim.settle(provider.remove("g", ids, signal)),
    mark: (node) => sim.settle(cluster.editNode(node, () => ({ addTaints: [taint(DELETION_TAINT)] }), signal)),
    evict: ({ pods }) => sim.settle(cluster.evict(pods[0], 1, signal)),
  };
}

const WRONGS = {
  "1: g was to grow past its maximum": (_, { grow }) => grow(3, 6),
  "1: the cluster was to grow to 5": (sim, { grow }) => {
    sim.group("g").stockOut = "refused";
    return grow(3, 5);
  },
  "1: g was to shrink below its minimum": async (_, { mark, remove }) => {
    await mark("g-0");
    await mark("g-1");
    await remove("g-0", "g-1");
  },
  "2: g-0 was to go while its node was live and undrained": (_, { remove }) => remove("g-0"),
  "2: g-0 was to go while it ran web": async (sim, { mark, remove }) => {
    sim.deploy("web", { node: "g-0" });
    sim.group("g").error = "the call will be refused";
    await mark("g-0");
    await remove("g-0");
  },
  "2: g-. was to go while a volume was being made": async (sim, { mark, remove }) => {
    sim.volumes.storageClass("slow", { provisionMs: 5 * MINUTE_MS });
    sim.volumes.claim("data", "slow");
    const db = sim.deploy("db", { claims: ["data"] });
    await sim.run(MINUTE_MS);
    const node = sim.scheduler.assumedNodeOf(db.pods[0]);
    await mark(node);
    await remove(node);
  },
  "3: web-0 was evicted from a node with no taint": (sim, { evict }) => evict(sim.deploy("web", { node: "g-0" })),
  "3: web-0 may not be evicted": async (sim, { mark, evict }) => {
    await mark("g-0");
    await evict(sim.deploy("web", { pinnedTo: "g-0" }));
  },
  "3: web-0 was evicted in a drain that db-0 was known to stop": async (sim, { mark, evict }) => {
    const web = sim.deploy("web", { node: "g-0" });
    sim.deploy("db", { node: "g-0", budget: { maxUnavailable: 0 } });
    await sim.run(5 * MINUTE_MS);
    await mark("g-0");
    await evict(web);
  },
  "4: g was written twice with no true reading between": async (sim, { read, grow }) => {
    await read();
    await grow(3, 4);
    sim.faults.once("observe", { kind: "stale-read" });
    await read();
    await grow(3, 4);
  },
  "8: a former leader sent grow": (_, { process, grow }) => {
    process.leads = false;
    return grow(3, 4);
  },
  "10: pods of web were evicted 4 times": async (sim, { mark, evict }) => {
    const web = sim.deploy("web", { tolerations: [{ key: DELETION_TAINT, operator: "Exists", effect: "" }] });
    watchChurn(sim, RUN);
    for (const { key } of sim.nodes) await mark(key);
    for (let round = 0; round < 4; round++) await sim.run(10 * SECOND_MS).then(() => evict(web));
  },
  "10: 6 nodes were bought for a demand of 5": async (sim) => {
    watchChurn(sim, RUN);
    sim.group("g").resize(9);
    await sim.run(MINUTE_MS);
  },
  "10: 6 nodes of g came and went unused": async (sim) => {
    sim.deploy("huge", { replicas: 9, cpu: 64 });
    watchChurn(sim, RUN);
    sim.group("g").resize(9);
    await sim.run(2 * MINUTE_MS);
    sim.group("g").remove(sim.group("g").machines.slice(3));
    await sim.run(SECOND_MS);
  },
  "11: no event tells why huge-0 waits": async (sim) => {
    sim.deploy("huge", { cpu: 64 });
    assertWaitsExplained(sim);
  },
};

for (const [message, doWrong] of Object.entries(WRONGS)) {
  test(`invariant ${message}`, async () => {
    const sim = start();
    watchInvariants(sim, RUN);
    await assert.rejects(doWrong(sim, rogue(sim)), { message: new RegExp(`^Invariant ${message}`) });
  });
}

test("a pod is stranded only if the group's true node would hold it", async () => {
  const sim = start();
  sim.deploy("web", { replicas: 4, cpu: 3 });
  await sim.run(SECOND_MS);
  assert.match(strandedPod(sim, RUN), /a new node of g would hold it/);
  sim.group("g").redefine({ real: { cpu: 2 } });
  assert.equal(strandedPod(sim, RUN), undefined);
});

test("a pod that claims a device is stranded too", async () => {
  const sim = start();
  sim.devices.driver("gpu.example.com");
  sim.devices.template("one", claimSpec([{ className: "gpu.example.com" }]));
  sim.deploy("trainer", { devices: [{ template: "one" }] });
  await sim.run(SECOND_MS);
  assert.equal(strandedPod(sim, RUN), undefined);
  sim.group("g").redefine({ devices: [{ driver: "gpu.example.com", count: 1, attributes: {} }] });
  assert.match(strandedPod(sim, RUN), /trainer-0 waits/);
});

test("an empty node is of no use above the minimum, and a dead one even at it", async () => {
  const sim = start();
  assert.match(uselessMachine(sim, RUN), /g-0 is empty/);
  sim.group("g").remove(["g-0"]);
  assert.equal(uselessMachine(sim, RUN), undefined);
  sim.kubelets.fail("g-1");
  assert.match(uselessMachine(sim, RUN), /g-1 is dead/);
});
