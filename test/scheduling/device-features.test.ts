// What Kubernetes 1.35 to 1.37 turn on for devices, by the rules of its structured allocator.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { projectObject } from "../../src/kube/project/resources.ts";
import { DELETION_TAINT } from "../../src/model/taints.ts";
import { loadCel } from "../../src/scheduling/devices/selectors.ts";
import { scoreHosts } from "../../src/scheduling/scoring.ts";
import {
  allocated,
  counterSet,
  device,
  deviceClass,
  GPU,
  NIC,
  partition,
  resourceClaim,
  resourceSlice,
  shareable,
  shareOf,
  taintRule,
} from "../support/devices.ts";
import { node, pod, taint } from "../support/facts.ts";
import { plain, using, worldOf } from "./device-world.ts";

await loadCel();

/** Places pods on node `a` until one does not fit. */
function fill({ simulation, a }, pods) {
  for (const [count, each] of pods.entries()) {
    const misfit = simulation.check(each, a);
    assert.equal(simulation.fits(each, a), !misfit);
    if (misfit) return { count, why: misfit.detail ?? misfit.rule };
    simulation.assumePod(each, a);
  }
  return { count: pods.length, why: "" };
}

const TRIES = Array.from({ length: 12 }, (_, i) => `c${i}`);

/** Each row says how many pods with these requests node `a` holds, and why no more. */
function table(rows) {
  for (const [behaviour, objects, requests, count, why = /./, facts] of rows) {
    test(behaviour, () => {
      const world = worldOf([...objects, ...TRIES.map((name) => resourceClaim(name, requests))], facts);
      const pods = TRIES.map((name) => using(name, name));
      const mark = world.simulation.mark();
      const found = fill(world, pods);
      assert.equal(found.count, count);
      assert.match(found.why, why);
      world.simulation.rollback(mark);
      assert.deepEqual(fill(world, pods), found);
    });
  }
}

const on = (...devices) => [resourceSlice("a", devices)];
const off = (gate) => ({ controlPlane: { gates: { [gate]: false } } });
const heldBy = (...results) => allocated(resourceClaim("held", [{}]), "a", results);

describe("consumable capacity", () => {
  const range = (validRange) => on(shareable("10", { default: "2", validRange }));
  const values = on(shareable("10", { default: "2", validValues: ["2", "5"] }));
  const held = heldBy({ device: "d0", shareID: "1", consumedCapacity: { memory: "6" } });
  table([
    ["is shared until it is used up", on(shareable("40Gi")), [shareOf("10Gi")], 4, /too little memory left/],
    ["adds fractions exactly", on(shareable("1")), [shareOf("100m")], 10],
    ["goes whole to a request that names no amount", on(shareable("10")), [{}], 1],
    ["has a default", values, [{}], 5],
    ["is rounded up to a valid value", values, [shareOf("3")], 2],
    ["is refused above the valid values", values, [shareOf("6")], 0, /cannot give 6 of memory/],
    ["is raised to the minimum", range({ min: "2" }), [shareOf("1")], 5],
    ["is rounded up by steps from the minimum", range({ min: "2", step: "3" }), [shareOf("3")], 2],
    ["is refused when rounding passes the maximum", range({ min: "2", step: "3", max: "4" }), [shareOf("3")], 0],
    ["must exist", on(shareable("10")), [{ capacity: { requests: { cores: "1" } } }], 0, /cannot give 1 of cores/],
    ["counts the shares of other claims", [...on(shareable("10")), held], [shareOf("2")], 2],
    ["is closed by a claim on the whole device", [...on(shareable("10")), heldBy("d0")], [shareOf("2")], 0],
    ["serves two requests of a claim from one device", on(shareable("10")), [shareOf("3"), shareOf("2")], 2],
    ["gives one request different devices", on(shareable("10")), [shareOf("1", { count: 2 })], 0],
    [
      "only selects among exclusive devices",
      on(device({}, { memory: "8" }), device({}, { memory: "2" })),
      [shareOf("4")],
      1,
    ],
    ["narrows a request for all", on(shareable("4"), shareable("1")), [shareOf("2", { count: "all" })], 2],
    ["is seen by selectors", on(device(), shareable("2")), [{ where: "device.allowMultipleAllocations" }], 1],
    ["is not shared with its gate off", on(shareable("10")), [shareOf("1")], 1, /./, off("DRAConsumableCapacity")],
  ]);

  test("of a shared claim counts once for all of its pods", () => {
    const claims = [resourceClaim("c", [shareOf("5")]), resourceClaim("d", [shareOf("5")])];
    const world = worldOf([...on(shareable("10")), ...claims]);
    assert.equal(fill(world, [using("p", "c"), using("q", "c"), using("r", "d")]).count, 3);
  });

  test("that is no quantity is a fault that names it", () => {
    assert.match(projectObject(resourceClaim("c", [shareOf("1GB")])).fault, /default\/c: memory: "1GB" is no quantity/);
  });
});

describe("partitions", () => {
  const sharedCounters = [counterSet("gpu0", { slices: 4 })];
  const pool = (devices, reach = {}) => [
    resourceSlice("a", [], { sliceCount: 2, part: "-counters", sharedCounters }),
    resourceSlice(reach.perDeviceNodeSelection ? undefined : "a", devices, { pool: "a", sliceCount: 2, ...reach }),
  ];
  const sized = (...sizes) => sizes.map((slices) => partition("gpu0", { slices }, { slices }));
  const of = (slices) => ({ where: `device.attributes["${GPU}"].slices == ${slices}` });
  const [counters, devices] = pool(sized(4, 2, 2, 2));
  const spanning = pool(
    sized(3, 2, 1).map((each, i) => ({ ...each, nodeName: i === 0 ? "b" : "a" })),
    { perDeviceNodeSelection: true },
  );
  table([
    ["draw on counters in another slice", [counters, devices], [of(2)], 2, /shared counter slices/],
    ["are barred by an allocated whole", [counters, devices, heldBy("d0")], [of(2)], 0],
    ["bar the whole", [counters, devices, heldBy("d1")], [of(4)], 0],
    ["are searched for a combination that fits", [counters, devices], [{ count: 2 }], 1],
    ["of one claim compete", [counters, devices], [of(4), of(2)], 0, /requests together/],
    ["may share a slice with their counters", [resourceSlice("a", sized(2, 2, 2), { sharedCounters })], [{}], 2],
    ["wait for their counters", [devices], [{}], 0, /pool gpu.example.com\/a is being updated/],
    ["with an unknown counter void their pool", pool([device(), partition("gpu9", { slices: 1 })]), [{}], 0, /gpu9/],
    ["reach the nodes that each names", spanning, [{}], 2],
    ["on other nodes consume too", [...spanning, heldBy("d0")], [{}], 1],
    [
      "that are shared consume once",
      pool([shareable("3", undefined, { consumesCounters: sized(4)[0].consumesCounters })]),
      [shareOf("1")],
      3,
    ],
    ["are passed over with their gate off", [counters, devices], [{}], 0, /./, off("DRAPartitionableDevices")],
  ]);
});

describe("a pool", () => {
  const incomplete = [resourceSlice("a", plain(1), { sliceCount: 2 })];
  const twice = resourceSlice("a", [{ name: "x" }, { name: "x" }], { pool: "bad" });
  table([
    ["that is incomplete serves in 1.34", incomplete, [{}], 1, /./, { controlPlane: { minor: 34 } }],
    ["that is incomplete does not from 1.35", incomplete, [{}], 0, /being updated/, { controlPlane: { minor: 35 } }],
    ["that is invalid does not stop another", [twice, ...on(device())], [{}], 1, /lists .* twice/],
    ["that is invalid stops a request for all", [twice, ...on(device())], [{ count: "all" }], 0, /asks for all/],
  ]);

  test("with binding conditions is tried last, and its device may bind the claim to the node", () => {
    const attached = { bindsToNode: true, bindingConditions: ["attached"] };
    const fabric = resourceSlice(undefined, [attached], { pool: "0", allNodes: true });
    const claims = ["c", "d"].map((name) => resourceClaim(name, [{}]));
    const { simulation, a, b } = worldOf([fabric, ...on(device()), ...claims]);
    assert.deepEqual(simulation.grantsFor(using("p", "c"), a)[0].allocation.devices, [`${GPU}/a/d0`]);
    simulation.assumePod(using("p", "d"), b);
    assert.match(simulation.check(using("q", "d"), a).detail, /tied to devices on another node/);
  });
});

describe("a DeviceTaintRule", () => {
  const ruled = (...rule) => [...on(device({ index: 0 }), device({ index: 1 })), taintRule("r", ...rule)];
  const first = [{ cel: { expression: `device.attributes["${GPU}"].index == 0` } }];
  table([
    ["bars a driver's devices", ruled({ driver: GPU }), [{}], 0, /broken:NoSchedule from DeviceTaintRule r/],
    ["bars a pool", ruled({ pool: "a" }, "NoExecute"), [{}], 0],
    ["bars one device", ruled({ driver: GPU, pool: "a", device: "d1" }), [{}], 1],
    ["needs all of its criteria", ruled({ driver: NIC, pool: "a" }), [{}], 2],
    ["with no selector bars all", ruled(undefined), [{}], 0],
    ["with the effect None bars nothing", ruled({}, "None"), [{}], 2],
    ["can be tolerated", ruled({}), [{ tolerations: [{ key: "broken", operator: "Exists" }] }], 2],
    ["of 1.34 selects by class and expression", ruled({ deviceClassName: GPU, selectors: first }), [{}], 1],
    ["bars nothing with its gate off", ruled({}), [{}], 2, /./, off("DRADeviceTaintRules")],
    ["that cannot be listed holds up nothing", on(device()), [{}], 1, /./, { unread: ["devicetaintrules"] }],
  ]);
});

describe("an extended resource", () => {
  const [NAME, IMPLICIT] = ["example.com/gpu", `deviceclass.resource.kubernetes.io/${GPU}`];
  const asking = (name, resource, count = 1, more = {}) => pod(name, { requests: { [resource]: count }, ...more });
  const two = on(device(), device());
  const served = [deviceClass(GPU, NAME), ...two];
  const rival = (name, day) => deviceClass(NIC, NAME, { name, creationTimestamp: `2026-01-0${day}T00:00:00Z` });
  const dated = [deviceClass(GPU, NAME, { creationTimestamp: "2026-01-02T00:00:00Z" }), ...two];
  const plugin = (count) => ({ nodes: [node("a", { resources: { [NAME]: count } })] });
  const resident = asking("resident", NAME, 1, { node: "a" });
  const annotations = { "resource.kubernetes.io/extended-resource-claim": "true" };
  function claimOf({ key }, name) {
    const claim = allocated(resourceClaim("made", [{}]), "a", [name], [key]);
    return {
      ...claim,
      metadata: { ...claim.metadata, annotations, ownerReferences: [{ uid: key, controller: true }] },
    };
  }

  for (const [behaviour, objects, resource, count, facts] of [
    ["is served by its class's devices", served, NAME, 2],
    ["is served by the class's own name", two, IMPLICIT, 2],
    ["is not served by that name before 1.36", two, IMPLICIT, 0, { controlPlane: { minor: 35 } }],
    ["is served on any release whose classes have names", served, IMPLICIT, 2, { controlPlane: { minor: 34 } }],
    ["is not served with its gate off", served, NAME, 0, off("DRAExtendedResource")],
    ["comes from a device plugin where there is one", served, NAME, 1, plugin(1)],
    ["comes from devices once the plugin has gone", served, NAME, 2, plugin(0)],
    ["belongs to the newest class", [...dated, rival("z", 3)], NAME, 0],
    ["does not belong to an older class", [...dated, rival("a", 1)], NAME, 2],
    ["belongs to the first name among classes of one age", [...dated, rival("z", 2)], NAME, 2],
    ["shares devices with claims", [...served, heldBy("d0")], NAME, 1],
    ["is held by a bound pod's claim", [...served, claimOf(resident, "d1")], NAME, 1, { pods: [resident] }],
    ["is held by a bound pod whose claim is unseen", served, NAME, 1, { pods: [resident], unread: ["resourceclaims"] }],
    [
      "is not guessed at where unseen claims may hold it",
      served,
      NAME,
      0,
      { pods: [using("p", "c", { node: "a" })], unread: ["resourceclaims"] },
    ],
    ["tolerates no device taint", [...served, taintRule("r", { device: "d0" })], NAME, 1],
    ["takes default shares", [deviceClass(GPU, NAME), ...on(shareable("9", { default: "3" }))], NAME, 3],
  ]) {
    test(behaviour, () => {
      const world = worldOf(objects, facts);
      if (count > 0) assert.equal(world.simulation.free(world.a, resource), count);
      const pods = TRIES.map((name) => asking(name, resource));
      assert.equal(fill(world, pods).count, count);
    });
  }

  test("is named in the reason", () => {
    const { simulation, a } = worldOf(served);
    const { claim, detail } = simulation.check(asking("p", NAME, 3), a);
    assert.equal(`${claim} ${detail}`, `for ${NAME} needs 3 matching devices of class ${GPU} and finds 2 free`);
  });

  test("that is allocated for a pod yet to be bound keeps it to that node, and is not needed twice", () => {
    const waiting = asking("p", NAME);
    const objects = [deviceClass(GPU, NAME), ...on(device()), resourceSlice("b", plain(1)), claimOf(waiting, "d0")];
    const { simulation, a, b } = worldOf(objects, { pods: [waiting] });
    assert.deepEqual([simulation.fits(waiting, a), simulation.fits(waiting, b)], [true, false]);
  });

  test("moves with its pod to another node's devices", () => {
    const objects = [...served, resourceSlice("b", plain(1)), claimOf(resident, "d0")];
    const { simulation, a, b } = worldOf(objects, { pods: [resident] });
    simulation.taint(a, taint(DELETION_TAINT));
    simulation.removePod(resident, a);
    assert.ok(simulation.fits(resident, b));
    simulation.assumePod(resident, b);
    assert.equal(simulation.free(b, NAME), 0);
  });
});

test("from 1.35, a node scores by the alternative that it meets", () => {
  const objects = [
    resourceSlice("a", plain(1)),
    resourceSlice("b", plain(2)),
    resourceClaim("c", [[{ count: 2 }, {}]]),
  ];
  const scores = [34, 35].map((minor) => {
    const { simulation, a, b } = worldOf(objects, { controlPlane: { minor } });
    return scoreHosts(simulation, using("p", "c"), [a, b], undefined, ["DynamicResources"]);
  });
  assert.deepEqual(scores, [
    [0, 0],
    [174, 200],
  ]);
});
