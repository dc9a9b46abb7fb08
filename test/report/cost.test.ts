import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { projectObject } from "../../src/kube/project/resources.ts";
import { MINUTE_MS } from "../../src/model/duration.ts";
import { billOf, byLabel, byNamespace, byWorkload, dearest } from "../../src/report/cost/bill.ts";
import { roundedTogether } from "../../src/report/cost/rounding.ts";
import { counterSet, device, GPU, partition, resourceSlice, shareable } from "../support/devices.ts";
import { cluster, node, pod } from "../support/facts.ts";

/** Every node costs a dollar an hour. */
function pricesOf(state, upcoming = 0) {
  const nodes = new Map([...state.all("nodes").keys()].map((name) => [name, { state: "ready", pricePerHour: 1 }]));
  return { nodes, bill: { current: nodes.size + upcoming } };
}

function billed(facts, payerOf = ({ name }) => name) {
  const state = cluster(facts);
  const { charges, idlePerHour } = billOf(state, pricesOf(state), payerOf);
  const rows = [...charges.map(({ name, perHour }) => [name, perHour]), ["idle", idlePerHour]];
  return Object.fromEntries(rows.map(([name, perHour]) => [name, Number(perHour.toFixed(3))]));
}

const on = (name, spec) => pod(name, { node: "n", ...spec });
const HALF = { cpu: 2, memory: 8 };

// Of a node of 4 cores and 16 GiB, the cores are 0.132 / 0.204 of the price, and with one GPU that is 1 / 1.204.
// biome-ignore format: one case a line
const SPLITS = [
  ["half of a node costs half of its price", {}, [on("a", HALF)], { a: 0.5, idle: 0.5 }],
  ["cores and memory are priced apart", {}, [on("a", { cpu: 4 }), on("b", { memory: 16 })], { a: 0.647, b: 0.353, idle: 0 }],
  ["what the kubelet reserves is not idle", { allocatable: { cpu: 2000, memory: 2 ** 33 } }, [on("a", HALF)], { a: 1, idle: 0 }],
  ["an overcommitted node costs no more", {}, ["a", "b", "c", "d"].map((name) => on(name, HALF)), { a: 0.25, b: 0.25, c: 0.25, d: 0.25, idle: 0 }],
  ["an unused GPU is idle", { gpu: 1 }, [on("a", { cpu: 4, memory: 16 })], { a: 0.169, idle: 0.831 }],
  ["a slice of a GPU costs its share", { resources: { "nvidia.com/mig-1g.5gb": 4 } }, [on("a", { requests: { "nvidia.com/mig-1g.5gb": 1 } })], { a: 0.208, idle: 0.792 }],
  ["finished and waiting pods cost nothing", {}, [on("a", { ...HALF, phase: "finished" }), pod("b", HALF)], { idle: 1 }],
  ["a node that reports no size is idle", { capacity: {}, allocatable: {} }, [on("a", HALF)], { a: 0, idle: 1 }],
];

for (const [name, machine, pods, want] of SPLITS)
  test(name, () => assert.deepEqual(billed({ nodes: [node("n", machine)], pods }), want));

const first = `${GPU}/n/d0`;
// biome-ignore format: one case a line
const CLAIMS = [
  ["whole", [resourceSlice("n", [device()])], { devices: [first] }, 0.831],
  ["in a share", [resourceSlice("n", [shareable("40Gi")])], { devices: [], shares: [{ id: first, consumed: { memory: "10Gi" } }] }, 0.208],
  ["as a partition", [resourceSlice("n", [partition("gpu", { memory: 20 })], { sharedCounters: [counterSet("gpu", { memory: 40 })] })], { devices: [first] }, 0.415],
  ["while its pool is republished", [1, 2].map((generation) => resourceSlice("n", [device()], { generation })), { devices: [first] }, 0.831],
] as const;

for (const [name, slices, allocation, perHour] of CLAIMS) {
  test(`a pod pays for a GPU that it claims ${name}`, () => {
    const resourceslices = slices.map((slice) => projectObject(slice).fact);
    const resourceclaims = [{ key: "default/c", allocation, users: ["default/a"] }];
    assert.equal(billed({ nodes: [node("n")], pods: [on("a", {})], resourceslices, resourceclaims }).a, perHour);
  });
}

test("a pod is charged to what people deployed", () => {
  const createdMs = 29_800_000 * MINUTE_MS;
  const owned = (kind, name, labels = {}) => on(`${name}-x`, { owner: { kind, name }, labels, createdMs });
  const pods = [
    owned("ReplicaSet", "web-7c9", { "pod-template-hash": "7c9" }),
    owned("ReplicaSet", "canary-5d", { "rollouts-pod-template-hash": "5d" }),
    owned("ReplicaSet", "plain-1"),
    owned("Job", "report-29800000"),
    owned("Job", "backup-20260105"),
    on("proxy-n", { mirror: true, owner: { kind: "Node", name: "n" } }),
    on("debug", { owner: undefined }),
  ];
  assert.deepEqual(
    pods.map((each) => byWorkload(each).replace("default/", "")),
    [
      "deployment/web",
      "rollout/canary",
      "replicaset/plain-1",
      "cronjob/report",
      "job/backup-20260105",
      "pod/proxy",
      "pod/debug",
    ],
  );
});

test("a label is the pod's, else its namespace's", () => {
  const quarter = { cpu: 1, memory: 4 };
  const pods = [
    on("a", { ...quarter, namespace: "shop", labels: { team: "search" } }),
    on("b", { ...quarter, namespace: "shop" }),
    on("c", quarter),
  ];
  const facts = { nodes: [node("n")], pods, namespaces: [{ key: "shop", labels: { team: "sales" } }] };
  assert.deepEqual(billed(facts, byLabel("team")), { search: 0.25, sales: 0.25, "(none)": 0.25, idle: 0.25 });
  assert.deepEqual(billed(facts, byLabel("constructor")), { "(none)": 0.75, idle: 0.25 });
});

test("every bill sums to the plan's, also when it is cut short or rounded", () => {
  const size = { cpu: fc.nat(9), memory: fc.nat(40), gpu: fc.nat(2) };
  const placed = fc.record({
    ...size,
    node: fc.constantFrom("0", "1", "2"),
    namespace: fc.constantFrom("a", "b", "c", "d", "e"),
  });
  const property = fc.property(fc.array(fc.record(size)), fc.array(placed), fc.nat(3), (machines, specs, upcoming) => {
    const nodes = machines.map((spec, i) => node(String(i), spec));
    const state = cluster({ nodes, pods: specs.map((spec, i) => pod(`p${i}`, spec)) });
    const prices = pricesOf(state, upcoming);
    const { charges, idlePerHour, upcomingPerHour, totalPerHour } = billOf(state, prices, byNamespace);
    const amounts = [...dearest(charges, 2, "rest").map(({ perHour }) => perHour), idlePerHour, upcomingPerHour];
    const { parts, total } = roundedTogether(amounts, 2);
    assert.deepEqual([totalPerHour, total], [prices.bill.current, prices.bill.current]);
    assert.equal(
      parts.reduce((cents, part) => cents + Math.round(part * 100), 0),
      total * 100,
    );
    for (const [i, part] of parts.entries()) assert.ok(part >= 0 && Math.abs(part - amounts[i]) < 0.01);
  });
  fc.assert(property, { seed: 1 });
});
