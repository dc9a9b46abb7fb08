// The real controller on the simulator, with pods that claim devices.
import assert from "node:assert/strict";
import { test } from "node:test";
import { MINUTE_MS } from "../../src/model/duration.ts";
import { EMPTY_POLICY } from "../../src/model/policy.ts";
import { NVIDIA_GPU } from "../../src/model/resources.ts";
import { encodeState } from "../../src/model/stored/format.ts";
import { deviceRule } from "../../src/policy/devices.ts";
import { claimSpec } from "../../src/simulator/devices.ts";
import { GPU, NIC } from "../support/devices.ts";
import { taint } from "../support/facts.ts";
import { evictions, growths, simulate } from "../support/simulated.ts";

const OWN = `device.attributes["${GPU}"]`;
const HURRY = ["--scale-down-unneeded-time=1m", "--scale-down-delay-after-add=1m", "--scan-interval=30s"];
const gpus = (count, attributes = {}, more = {}) => [{ driver: GPU, count, attributes, ...more }];

function start(groups, flags = []) {
  const { sim, bellows } = simulate(groups, [...HURRY, ...flags]);
  sim.devices.driver(GPU);
  sim.devices.driver(NIC);
  /** A workload whose pods each have a claim of their own. */
  const deploy = (name, replicas, requests = [{}], { constraints, ...spec } = {}) => {
    sim.devices.template(
      name,
      claimSpec(
        requests.map((each) => ({ className: GPU, ...each })),
        constraints,
      ),
    );
    return sim.deploy(name, { replicas, cpu: 0.1, devices: [{ template: name }], ...spec });
  };
  return { sim, bellows, deploy, minutes: (count) => sim.run(count * MINUTE_MS) };
}

const missOf = (bellows, name) => bellows.podReason(name).misses[0].obstacle;

test("pods get as many nodes as their claims need, of the group whose devices match, and give them back", async () => {
  const { sim, deploy, minutes } = start([
    { name: "plain" },
    { name: "old", devices: gpus(4, { model: "t4" }) },
    { name: "new", devices: gpus(4, { model: "h100" }) },
  ]);
  const train = deploy("train", 5, [{ count: 2, selectors: [`${OWN}.model == "h100"`] }]);
  await minutes(5);
  assert.deepEqual([growths(sim), train.ready], [["new 0->3"], 5]);
  train.scale(0);
  await minutes(5);
  assert.equal(sim.nodes.length, 0);
});

test("unlike pods share the devices of the cheapest nodes", async () => {
  const { sim, deploy, minutes } = start([
    { name: "two", cpu: 16, devices: gpus(2), pricePerHour: 3 },
    { name: "eight", cpu: 16, devices: gpus(8), pricePerHour: 8 },
  ]);
  const workloads = [0.1, 0.2, 0.3, 0.4].map((cpu, i) => deploy(`w${i}`, 2, [{}], { cpu }));
  await minutes(5);
  assert.deepEqual([growths(sim), workloads.map(({ ready }) => ready)], [["eight 0->1"], [2, 2, 2, 2]]);
});

test("a pod with no claim is not bought a node with GPUs", async () => {
  const { sim, minutes } = start([
    { name: "gpu", devices: gpus(1) },
    { name: "plain", cpu: 8 },
  ]);
  sim.deploy("web", { cpu: 1 });
  await minutes(2);
  assert.deepEqual(growths(sim), ["plain 0->1"]);
});

test("a node is upcoming until its slices appear", async () => {
  const { sim, bellows, deploy, minutes } = start([
    { name: "g", devices: gpus(1), real: { lateDevicesMs: 8 * MINUTE_MS } },
  ]);
  const train = deploy("train", 1);
  await minutes(7);
  assert.deepEqual([bellows.nodeReason("g-0").kind, bellows.podReason("train").kind], ["starting", "node-coming"]);
  await minutes(3);
  assert.deepEqual([growths(sim), train.ready], [["g 0->1"], 1]);
});

test("a node whose slices never appear is not followed by a second, even when other pods use it", async () => {
  const { sim, bellows, deploy, minutes } = start([{ name: "g", devices: gpus(1), real: { devices: [] } }]);
  deploy("train", 1);
  sim.deploy("web", { cpu: 1 });
  await minutes(25);
  assert.deepEqual([growths(sim), missOf(bellows, "train").kind], [["g 0->1"], "mispredicted"]);
});

test("real slices correct a declaration", async () => {
  const { sim, deploy, minutes } = start([{ name: "g", devices: gpus(4), real: { devices: gpus(2) } }]);
  const train = deploy("train", 4);
  await minutes(6);
  assert.deepEqual([growths(sim), train.ready], [["g 0->1", "g 1->2"], 4]);
});

test("the policy file declares the devices of a group at zero", async () => {
  const { sim, bellows, deploy, minutes } = start([{ name: "g", real: { devices: gpus(2) } }]);
  const train = deploy("train", 3);
  await minutes(2);
  assert.match(missOf(bellows, "train").misfit.detail, /finds none free/);
  bellows.policy = { ...EMPTY_POLICY, devices: [{ group: "^g$", kind: gpus(2)[0] }] };
  await minutes(4);
  assert.deepEqual([growths(sim), train.ready], [["g 0->2"], 3]);
});

const uuid = (i) => `GPU-0000000${i}-aaaa-bbbb-cccc-0123456789ab`;
const ROOT = "example.com/root";
const WIRED = [
  ...gpus(4, {}, { varying: { uuid: [0, 1, 2, 3].map(uuid), [ROOT]: ["p0", "p1", "p2", "p3"] } }),
  { driver: NIC, count: 4, attributes: {}, varying: { [ROOT]: ["p0", "p2", "p8", "p9"] } },
];

test("devices and their wiring are remembered at zero and across a restart", async () => {
  const { sim, deploy, minutes } = start([{ name: "g", size: 1, real: { devices: WIRED } }]);
  await minutes(5);
  sim.process.kill();
  const constraints = [{ kind: "match", attribute: ROOT, requests: [] }];
  const train = deploy("train", 3, [{}, { className: NIC }], { constraints });
  await minutes(5);
  assert.deepEqual([growths(sim), train.ready], [["g 0->2"], 3]);
});

test("no node is bought for a pod that names one device by its UUID", async () => {
  const { sim, deploy, minutes } = start([{ name: "g", size: 1, real: { devices: WIRED } }]);
  const train = deploy("train", 2, [{ selectors: [`${OWN}.uuid == "${uuid(1)}"`] }]);
  await minutes(3);
  assert.deepEqual([growths(sim), train.ready], [[], 1]);
});

test("what is remembered of hundreds of devices stays small", async () => {
  const column = (name) => [name, Array.from({ length: 256 }, (_, i) => `${name}-of-device-${i}`)];
  const varying = {
    ...Object.fromEntries(["a", "b", "c"].map(column)),
    numa: Array.from({ length: 256 }, (_, i) => i % 2),
  };
  const { bellows, minutes } = start([{ name: "g", min: 1, real: { devices: gpus(256, {}, { varying }) } }]);
  await minutes(1);
  const [kind] = bellows.plan.groups[0].template.devices;
  assert.deepEqual([kind.count, Object.keys(kind.varying)], [256, ["numa"]]);
  assert.ok(encodeState(bellows.plan.stored, 0).length < 5000);
});

test("pods that share a claim get one node, and no second when it is full", async () => {
  const { sim, bellows, minutes } = start([{ name: "g", devices: gpus(1) }]);
  sim.devices.claim("model", claimSpec([{ className: GPU }]));
  const serve = sim.deploy("serve", { replicas: 10, cpu: 1, devices: [{ claim: "model" }] });
  await minutes(6);
  assert.deepEqual([growths(sim), serve.ready], [["g 0->1"], 4]);
  assert.match(missOf(bellows, "serve").misfit.detail, /tied to devices on another node/);
});

test("a daemon's claim takes its share of each new node", async () => {
  const { sim, deploy, minutes } = start([{ name: "g", min: 1, devices: gpus(2) }]);
  sim.devices.template("watch", claimSpec([{ className: GPU }]));
  sim.daemonSet("watch", { devices: [{ template: "watch" }] });
  await minutes(1);
  deploy("train", 3);
  await minutes(0.5);
  assert.deepEqual(growths(sim), ["g 1->3"]);
});

test("a selector that cannot be evaluated buys nothing, says why, and holds up no other pod", async () => {
  const { sim, bellows, deploy, minutes } = start([{ name: "cpu" }, { name: "g", devices: gpus(1) }]);
  deploy("odd", 3, [{ selectors: [`${OWN}.colour == "red"`] }]);
  deploy("train", 1);
  await minutes(4);
  assert.deepEqual(growths(sim), ["g 0->1"]);
  assert.match(missOf(bellows, "odd").misfit.detail, /cannot be evaluated: No such key: colour/);
});

test("device use, not CPU, decides which nodes are underused", async () => {
  const { sim, bellows, deploy, minutes } = start([{ name: "g", size: 3, cpu: 8, devices: gpus(4) }]);
  deploy("big", 1, [{ count: 3 }]);
  const small = deploy("small", 2, [{}], { cpu: 5 });
  await minutes(8);
  assert.deepEqual([sim.nodes.length, small.ready, evictions(sim).length, growths(sim)], [2, 2, 1, []]);
  const { kind, resource, utilization } = bellows.nodeReason(
    sim.nodes.find(({ key }) => sim.state.loadOf(key).pods.size === 2).key,
  );
  assert.deepEqual([kind, resource, utilization], ["utilized", `${GPU} devices`, 1]);
});

test("a node stays when no other has a device for its pod", async () => {
  const { sim, bellows, deploy, minutes } = start([
    { name: "g", size: 1, devices: gpus(4) },
    { name: "plain", min: 1 },
  ]);
  deploy("train", 1);
  await minutes(5);
  assert.deepEqual([evictions(sim), bellows.nodeReason("g-0").nearest.misfit.rule], [[], "devices"]);
});

test("consolidation moves claims to a cheaper node that has enough devices", async () => {
  const groups = [
    { name: "dear", size: 1, devices: gpus(4), pricePerHour: 10 },
    { name: "cheap", devices: gpus(4), pricePerHour: 4 },
    { name: "plain", pricePerHour: 0.1 },
  ];
  const { sim, deploy, minutes } = start(groups, ["--consolidate"]);
  const train = deploy("train", 4);
  await minutes(30);
  assert.deepEqual([growths(sim), sim.targets.dear, train.ready], [["cheap 0->1"], 0, 4]);
});

function startServed(groups, flags) {
  const started = start(groups, flags);
  started.sim.devices.driver(GPU, NVIDIA_GPU);
  return started;
}

test("pods that ask for an extended resource buy the devices that serve it, from zero", async () => {
  const { sim, minutes } = startServed([{ name: "plain" }, { name: "g", devices: gpus(4) }]);
  const workloads = [4, 1, 1].map((gpu, i) => sim.deploy(`w${i}`, { replicas: 2, cpu: 0.1, gpu }));
  await minutes(5);
  assert.deepEqual([growths(sim), workloads.map(({ ready }) => ready)], [["g 0->3"], [2, 2, 2]]);
  for (const workload of workloads) workload.scale(0);
  await minutes(5);
  assert.deepEqual([sim.nodes.length, sim.state.all("resourceclaims").size], [0, 0]);
});

test("GPUs that the cloud declares as a resource and a driver serves start on time, and count once", async () => {
  const { sim, bellows, deploy, minutes } = startServed([{ name: "g", gpu: 2, real: { gpu: 0, devices: gpus(2) } }]);
  sim.deploy("first", { replicas: 2, cpu: 0.1, gpu: 1 });
  await minutes(4);
  assert.equal(bellows.nodeReason("g-0").kind, "utilized");
  const workloads = [sim.deploy("more", { replicas: 2, cpu: 0.1, gpu: 1 }), deploy("claiming", 2)];
  await minutes(0.5);
  assert.equal(sim.targets.g, 3);
  await minutes(4);
  assert.deepEqual([sim.targets.g, workloads.map(({ ready }) => ready)], [3, [2, 2]]);
});

test("a pod with an extended resource moves to free devices, and stays when a rule bars them", async () => {
  const { sim, bellows, minutes } = startServed([{ name: "g", size: 2, devices: gpus(4) }]);
  const train = sim.deploy("train", { replicas: 2, cpu: 1, gpu: 1 });
  await minutes(0.2);
  sim.world.put("devicetaintrules", { key: "all", driver: GPU, selectors: [], taint: taint("broken") });
  await minutes(5);
  assert.deepEqual(evictions(sim), []);
  assert.match(bellows.nodeReason("g-0").nearest.misfit.detail, /from DeviceTaintRule all/);
  sim.world.delete("devicetaintrules", "all");
  await minutes(5);
  assert.deepEqual([sim.nodes.length, train.ready, evictions(sim).length, growths(sim)], [1, 2, 1, []]);
});

test("a rule on a whole driver stops purchases, and one on a node's pool does not", async () => {
  const { sim, bellows, deploy, minutes } = start([{ name: "g", min: 1, size: 1, devices: gpus(1) }]);
  const rule = { key: "r", driver: GPU, selectors: [], taint: taint("broken") };
  sim.world.put("devicetaintrules", rule);
  const train = deploy("train", 1);
  await minutes(3);
  assert.match(missOf(bellows, "train").misfit.detail, /from DeviceTaintRule r/);
  sim.world.put("devicetaintrules", { ...rule, pool: "g-0" });
  await minutes(3);
  assert.deepEqual([growths(sim), train.ready], [["g 1->2"], 1]);
});

const SHARED = gpus(
  1,
  {},
  {
    capacity: { memory: "80Gi" },
    allowMultipleAllocations: true,
    requestPolicies: { memory: { default: "10Gi", min: "10Gi", step: "10Gi" } },
  },
);

test("the policy file declares a device that is shared", async () => {
  const { sim, bellows, deploy, minutes } = start([{ name: "g", real: { devices: SHARED } }]);
  const stated = { group: "g", driver: GPU, count: 1, capacity: { memory: "80Gi" }, allowMultipleAllocations: true };
  bellows.policy = { ...EMPTY_POLICY, devices: [deviceRule.parse(stated)] };
  const train = deploy("train", 8, [{ capacity: { memory: "20Gi" } }]);
  await minutes(4);
  assert.deepEqual([growths(sim), train.ready], [["g 0->2"], 8]);
});

test("unlike shares are packed onto devices that are remembered across a restart", async () => {
  const { sim, deploy, minutes } = start([{ name: "g", size: 1, real: { devices: SHARED } }]);
  await minutes(5);
  sim.process.kill();
  const workloads = ["10Gi", "25Gi", "40Gi"].map((memory, i) => deploy(`w${i}`, 2, [{ capacity: { memory } }]));
  await minutes(0.9);
  assert.equal(sim.targets.g, 2);
  await minutes(8);
  assert.deepEqual(
    workloads.map(({ ready }) => ready),
    [2, 2, 2],
  );
});

/** Each GPU is offered whole, in halves and in quarters. */
function divisible(count) {
  const sets = Array.from({ length: count }, (_, i) => `gpu-${i}`);
  const counterSets = Object.fromEntries(sets.map((set) => [set, { slices: "4" }]));
  return [4, 2, 1].flatMap((slices) => {
    const uses = sets.flatMap((set) => Array.from({ length: 4 / slices }, () => ({ [set]: 0 })));
    const partitions = { amounts: [{ slices: String(slices) }], uses };
    return gpus(uses.length, { slices }, { partitions, ...(slices === 4 && { counterSets }) });
  });
}

const sliced = (slices) => [{ selectors: [`${OWN}.slices == ${slices}`] }];

test("partitions are remembered with their counters, and priced as their GPUs", async () => {
  const { sim, bellows, deploy, minutes } = start([{ name: "g", size: 1, real: { devices: divisible(2) } }]);
  await minutes(5);
  sim.process.kill();
  const workloads = [deploy("whole", 2, sliced(4)), deploy("half", 4, sliced(2))];
  await minutes(0.9);
  assert.equal(sim.targets.g, 2);
  await minutes(5);
  assert.deepEqual([sim.targets.g, workloads.map(({ ready }) => ready)], [2, [2, 4]]);
  assert.equal(Math.floor(bellows.plan.groups[0].price.perHour), 2);
});

for (const [behaviour, devices, requests] of [
  ["the utilization of a shared device is its fullest capacity", SHARED, [{ capacity: { memory: "60Gi" } }]],
  ["the utilization of a divided device is its fullest counter", divisible(1), [...sliced(2), ...sliced(1)]],
]) {
  test(behaviour, async () => {
    const { bellows, deploy, minutes } = start([{ name: "g", size: 1, devices }]);
    deploy("train", 1, requests);
    await minutes(2);
    assert.equal(bellows.nodeReason("g-0").utilization, 0.75);
  });
}
