import assert from "node:assert/strict";
import { test } from "node:test";
import { claimSpec } from "../../src/simulator/devices.ts";
import { SnapshotSimulation } from "../../src/simulator/from-snapshot.ts";
import { cluster, node, pod } from "../support/facts.ts";

test("in a large cluster each pod is scored on the next share of the nodes", () => {
  const nodes = Array.from({ length: 200 }, (_, i) => node(`n${100 + i}`, { cpu: { 10: 32, 150: 64 }[i] ?? 2 }));
  const pods = ["first", "second"].map((name) => pod(name, { cpu: 1 }));
  const original = cluster({ nodes, pods });
  const simulation = new SnapshotSimulation(original, 0);
  assert.equal(simulation.schedule(), 2);
  const placed = pods.map(({ key }) => simulation.world.state.get("pods", key));
  assert.deepEqual(
    placed.map(({ nodeName, ready }) => [nodeName, ready]),
    [
      ["n110", true],
      ["n250", true],
    ],
  );
  assert.equal(original.unboundPods.size, 2);
});

test("an eviction frees the pod's own claim for its replacement, and leaves a claim that something else holds", () => {
  const user = pod("train", { node: "a", devices: [{ claim: "own", template: "t" }, { claim: "shared" }] });
  const held = { spec: claimSpec([]), deleting: false, users: [user.key], allocation: { devices: ["d"] } };
  const resourceclaims = [
    { ...held, key: "default/own", ownerUid: user.key },
    { ...held, key: "default/shared", ownerUid: "a-job", heldByOther: true },
  ];
  const simulation = new SnapshotSimulation(cluster({ nodes: [node("a")], pods: [user], resourceclaims }), 0);
  simulation.evict([user]);
  const { state } = simulation.world;
  assert.equal(state.get("pods", user.key).phase, "pending");
  assert.equal(state.get("resourceclaims", "default/own").allocation, undefined);
  assert.deepEqual(state.get("resourceclaims", "default/shared").allocation, held.allocation);
});
