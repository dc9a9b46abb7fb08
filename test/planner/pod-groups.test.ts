// No scheduler at hand has PodGroups, so these are tables worked out from the API's types and its KEP.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { projectObject } from "../../src/kube/project/resources.ts";
import { MINUTE_MS } from "../../src/model/duration.ts";
import { HOSTNAME_LABEL, ZONE_LABEL } from "../../src/model/labels.ts";
import { stuckPodsIn } from "../../src/report/findings.ts";
import { explainNode } from "../../src/report/wording/node.ts";
import { explainPod } from "../../src/report/wording/pod.ts";
import { pod, pods, taint } from "../support/facts.ts";
import { bought, NOW_MS, planFor, reasonOf } from "../support/planning.ts";
import { evictions, growths, simulate } from "../support/simulated.ts";

const project = (version, kind, name, spec) =>
  projectObject({ apiVersion: `scheduling.k8s.io/${version}`, kind, metadata: { name }, spec });
const policy = (minCount) => (minCount ? { gang: { minCount } } : { basic: {} });
const podGroup = (minCount, more = {}, name = "train", version = "v1beta1") =>
  project(version, "PodGroup", name, { schedulingPolicy: policy(minCount), ...more }).fact;
const within = (key) => ({ schedulingConstraints: { topology: [{ key }] } });

/** Each takes most of a node of 4 cores. */
const members = (count, spec = {}, name = "train") => pods(count, name, { cpu: 3, podGroup: { name }, ...spec });
const running = (on, spec = {}) => pod(`on-${on}`, { cpu: 3, podGroup: { name: "train" }, node: on, ...spec });
const group = (max, more = {}) => ({ name: "g", cpu: 4, max, ...more });
const zone = (name, max, more = {}) => group(max, { name, labels: { [ZONE_LABEL]: name }, ...more });
const causeOf = (plan, name) => explainPod(reasonOf(plan, name), NOW_MS).cause;

function check(cases) {
  for (const [name, world, want, cause] of cases) {
    test(name, () => {
      const plan = planFor(world);
      assert.deepEqual(bought(plan), want);
      const told = plan.pods.flatMap((verdict) => verdict.pods.map(({ key }) => key)).sort();
      assert.deepEqual(told, world.pods.flatMap(({ key, nodeName }) => (nodeName ? [] : key)).sort());
      if (cause) assert.match(plan.pods.map(({ reason }) => explainPod(reason, NOW_MS).cause).join("\n"), cause);
    });
  }
}

describe("a gang gets all of its nodes or none", () => {
  const gang = (max, minCount, waiting = members(4), more = {}) => ({
    groups: [group(max)],
    pods: waiting,
    podgroups: [podGroup(minCount)],
    ...more,
  });
  const unread = { podgroups: [], unread: ["podgroups"] };
  const mixed = (spec) => [...members(3), pod("last", { cpu: 3, podGroup: { name: "train" }, ...spec })];
  // biome-ignore format: one case a line
  check([
    ["all, where there is room", gang(4, 4), { g: 4 }],
    ["none under a group's maximum", gang(3, 4), {}, /PodGroup default\/train.*or none.*1 of its 4 pods.*maximum of 3/],
    ["none under a cluster limit", gang(9, 4, members(4), { flags: ["--max-nodes-total=3"] }), {}],
    ["from several groups", gang(0, 4, members(4), { groups: [zone("a", 2), zone("b", 2)] }), { a: 2, b: 2 }],
    ["none if one pod fits no node", gang(9, 4, mixed({ cpu: 64 })), {}],
    ["as many as can be had, from minCount on", gang(3, 2), { g: 3 }, /has room for enough pods to start/],
    ["none while it has too few pods", gang(9, 5), {}, /starts only with 5 pods and has 4/],
    ["none while a pod is gated", gang(9, 4, mixed({ scheduling: "gated" })), {}, /has 3 that can be scheduled/],
    ["none while a pod is too new", gang(9, 4, mixed({ createdMs: NOW_MS, scaleUpDelayMs: 9000 })), {}, /^[^\n]*too new[^\n]*$/],
    ["none before the scheduler has tried it", gang(9, 4, members(4, { scheduling: "untried" })), {}, /not tried/],
    ["also for the pods that the scheduler holds back", gang(9, 4, mixed({ scheduling: "untried" })), { g: 4 }],
    ["its bound pods count", gang(0, 3, [running("g-0"), ...members(2)], { groups: [group(3, { size: 1 })] }), { g: 2 }],
    ["its terminating pods do not", gang(0, 3, [running("g-0", { deletionMs: NOW_MS }), ...members(2)], { groups: [group(3, { size: 1 })] }), {}],
    ["a basic group's pods are served one by one", gang(3, 0), { g: 3 }],
    ["none if its PodGroup does not exist", gang(9, 4, members(4), { podgroups: [] }), {}, /does not exist/],
    ["all of its pods count if PodGroups cannot be read", gang(3, 4, members(4), unread), {}],
    ["and then get their nodes together", gang(4, 4, members(4), unread), { g: 4 }],
    ["as under a release that may serve them otherwise", gang(4, 4, members(4), { podgroups: [], controlPlane: { minor: 99 } }), { g: 4 }],
    ["a refused gang leaves the room to other pods", gang(3, 4, [...members(4, { priority: 9 }), pod("web", { cpu: 3 })]), { g: 1 }],
  ]);

  test("of two gangs that do not both fit, the higher priority or else the older is served", () => {
    const served = (first, second) => {
      const waiting = [...members(3, first, "a"), ...members(3, second, "b")];
      const plan = planFor({ groups: [group(5)], pods: waiting, podgroups: ["a", "b"].map((n) => podGroup(3, {}, n)) });
      assert.deepEqual(bought(plan), { g: 3 });
      return ["a", "b"].filter((name) => reasonOf(plan, `${name}-0`).kind === "buying");
    };
    assert.deepEqual(served({ createdMs: 2 }, { createdMs: 1 }), ["b"]);
    assert.deepEqual(served({ createdMs: 2, priority: 1 }, { createdMs: 1 }), ["a"]);
  });

  test("at a maximum it goes before pods of lower priority, and after those of higher", () => {
    const reasonUnder = (priority) =>
      reasonOf(planFor(gang(4, 4, [...members(4), pod("web", { cpu: 3, priority })])), "train-0");
    assert.deepEqual([reasonUnder(-1).kind, reasonUnder(1).kind], ["buying", "pod-group"]);
  });

  test("a refused gang's pods get an event", () => {
    assert.deepEqual(
      stuckPodsIn(planFor(gang(3, 4))).map(({ topic, pods }) => [topic, pods.length]),
      [["at-max", 4]],
    );
  });

  test("a long queue of gangs is worked off over several passes", () => {
    const names = Array.from({ length: 30 }, (_, i) => `gang${i}`);
    const waiting = names.flatMap((name) => members(2, {}, name));
    const plan = planFor({ groups: [group(99)], pods: waiting, podgroups: names.map((n) => podGroup(2, {}, n)) });
    assert.deepEqual([bought(plan), plan.wakeAtMs], [{ g: 50 }, NOW_MS + 1]);
  });
});

describe("a gang stays within one topology domain", () => {
  const gang = (groups, waiting = members(4), more = {}) => ({
    groups,
    pods: waiting,
    podgroups: [podGroup(4, within(ZONE_LABEL))],
    ...more,
  });
  const [cheap, dear] = [{ pricePerHour: 1 }, { pricePerHour: 1.1 }];
  const oneHost = { podgroups: [podGroup(4, within(HOSTNAME_LABEL))] };
  const spanning = (plain) => ({ ...plain, reading: { zones: ["a", "b"] } });
  const ending = { taints: [taint("aws-node-termination-handler/spot-itn")] };
  const off = { controlPlane: { gates: { TopologyAwareWorkloadScheduling: false } } };
  // biome-ignore format: one case a line
  check([
    ["the cheapest", gang([zone("a", 9, dear), zone("b", 9, cheap)]), { b: 4 }],
    ["one that holds it all", gang([zone("a", 9, dear), zone("b", 3, cheap)]), { a: 4 }],
    ["none, if only several would", gang([zone("a", 3), zone("b", 3)]), {}, /within one topology.kubernetes.io\/zone.*maximum of 3/],
    ["whatever balancing would like", gang([zone("a", 9), zone("b", 9)], members(4), { flags: ["--balance-similar-node-groups"] }), { a: 4 }],
    ["free nodes count only in their own", gang([zone("a", 9, { size: 1 }), zone("b", 9, { size: 3 })]), { b: 1 }],
    ["nodes on their way count too", gang([zone("a", 9, cheap), zone("b", 9, { ...dear, target: 4 })]), {}],
    ["that of its bound pods", gang([zone("a", 9, cheap), zone("b", 9, { ...dear, size: 1 })], [running("b-0"), ...members(3)]), { b: 3 }],
    ["also for a pod beyond minCount", gang([zone("a", 9, cheap), zone("b", 9, { ...dear, size: 1 })], [running("b-0"), ...members(1)], { podgroups: [podGroup(0, within(ZONE_LABEL))] }), { b: 1 }],
    ["one that its pods select", gang([zone("a", 9, cheap), zone("b", 9, dear)], members(4, { nodeSelector: { [ZONE_LABEL]: "b" } })), { b: 4 }],
    ["not from a group without the label", gang([group(9)]), {}, /no group is sure/],
    ["not from a group whose zone the cloud picks", gang([spanning(zone("a", 9))]), {}, /no group is sure/],
    ["one node", gang([group(9, cheap), group(9, { name: "big", cpu: 16, pricePerHour: 9 })], members(4), oneHost), { big: 1 }],
    ["also for the pod of an interrupted node", gang([zone("a", 9, cheap), zone("b", 9, { ...dear, size: 1, node: () => ending })], [running("b-0")], { flags: ["--buy-for-interrupted-nodes"] }), { b: 1 }],
    ["the same among equals, in whatever order groups come", gang([zone("b", 9), zone("a", 9)]), { a: 4 }],
    ["not without the gate", gang([zone("a", 2), zone("b", 2)], members(4), off), { a: 2, b: 2 }],
  ]);
});

describe("scale-down", () => {
  const reasonUnder = (podgroups, spec = {}, more = {}) => {
    const others = [running("g-0", { cpu: 0.1, ...spec }), pod("web", { cpu: 3, node: "g-1" })];
    return planFor({ groups: [group(9, { size: 2 })], pods: others, podgroups, ...more }).nodes.get("g-0").reason;
  };
  const cases = [
    ["keeps a gang's node", [[podGroup(1)]], true],
    ["whatever the pod's consent", [[podGroup(1)], { safeToEvict: "true" }], true],
    ["or its priority", [[podGroup(1)], { priority: -100 }], true],
    ["and where PodGroups cannot be read", [[], {}, { unread: ["podgroups"] }], true],
    ["keeps that of a group that is disrupted as a whole", [[podGroup(0, { disruptionMode: { all: {} } })]], true],
    ["as 1.36 writes it", [[podGroup(0, { disruptionMode: "PodGroup" }, "train", "v1alpha2")]], true],
    ["keeps that of a group that is bound to a domain", [[podGroup(0, within(ZONE_LABEL))]], true],
    ["moves a pod of a basic group", [[podGroup(0, { disruptionMode: { single: {} } })]], false],
    ["as 1.36 writes that", [[podGroup(0, { disruptionMode: "Pod" }, "train", "v1alpha2")]], false],
  ];
  for (const [name, [podgroups, spec, more], isKept] of cases) {
    test(name, () => {
      const reason = reasonUnder(podgroups, spec, more);
      if (isKept) assert.match(explainNode(reason, NOW_MS).cause, /PodGroup default\/train, which is not broken up/);
      else assert.equal(reason.kind, "unneeded");
    });
  }
});

describe("the API", () => {
  test("in 1.35 a Workload defines the group, and each replica key makes a gang of its own", () => {
    const podGroups = [{ name: "workers", policy: policy(2) }];
    const waiting = ["r0", "r0", "r1", "r1"].map((podGroupReplicaKey, i) => {
      const containers = [{ resources: { requests: { cpu: "3" } } }];
      const spec = { containers, workloadRef: { name: "job", podGroup: "workers", podGroupReplicaKey } };
      const conditions = [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }];
      return projectObject({ kind: "Pod", metadata: { name: `p${i}` }, spec, status: { conditions } }).fact;
    });
    const workloads = [project("v1alpha1", "Workload", "job", { podGroups }).fact];
    const plan = planFor({ groups: [group(3)], pods: waiting, workloads });
    assert.deepEqual([bought(plan), plan.notices], [{ g: 2 }, []]);
    assert.match(causeOf(plan, "p3"), /pod group workers \(replica r1\) of Workload default\/job/);
  });

  test("a field that is not modelled is named", () => {
    const more = { resourceClaims: [{ name: "link" }], parentCompositePodGroupName: "all", priority: 1 };
    const { notices } = planFor({ groups: [group(9)], pods: members(2), podgroups: [podGroup(2, more)] });
    assert.deepEqual(
      notices.map(({ message }) => /model (\S+), which is set on PodGroup default\/train/.exec(message)[1]),
      ["spec.parentCompositePodGroupName", "spec.resourceClaims"],
    );
  });

  test("a malformed minCount is named, and the PodGroups of other schedulers are not read", () => {
    const { fault } = project("v1beta1", "PodGroup", "train", { schedulingPolicy: policy("four") });
    assert.match(fault, /PodGroup train: spec.schedulingPolicy.gang.minCount is not/);
    const volcano = { apiVersion: "scheduling.volcano.sh/v1beta1", kind: "PodGroup", metadata: { name: "train" } };
    assert.equal(projectObject(volcano), undefined);
  });
});

describe("against the simulator", () => {
  function start(groups, more, flags = []) {
    const { sim, bellows } = simulate(groups, flags);
    sim.world.put("podgroups", podGroup(4, more));
    sim.deploy("train", { replicas: 4, cpu: 3, podGroup: { name: "train" } });
    return { sim, bellows };
  }

  test("a gang is bought for once across a restart, and its early nodes wait for the slow ones", async () => {
    const { sim } = start([group(2, { name: "fast" }), group(2, { name: "slow", bootMs: 13 * MINUTE_MS })]);
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual([sim.nodes.length, sim.pendingPods.length], [2, 4]);
    sim.process.kill();
    await sim.run(30 * MINUTE_MS);
    assert.deepEqual([growths(sim).sort(), sim.pendingPods, evictions(sim)], [["fast 0->2", "slow 0->2"], [], []]);
  });

  test("a pod that fits is not held against the scheduler while the rest of its gang awaits nodes", async () => {
    const { sim, bellows } = start([group(4, { bootMs: 9 * MINUTE_MS }), { name: "small", cpu: 1, size: 1 }]);
    sim.deploy("leader", { replicas: 1, cpu: 0.5, podGroup: { name: "train" } });
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual(bellows.plan.notices, []);
  });

  test("the replacement of old nodes does not break up a running gang", async () => {
    const groups = [group(4, { size: 4, pricePerHour: 9 }), group(9, { name: "cheap", pricePerHour: 1 })];
    const evicted = async (minCount) => {
      const { sim } = start(groups, { schedulingPolicy: policy(minCount) }, ["--max-node-age=1h"]);
      await sim.run(90 * MINUTE_MS);
      return evictions(sim).length > 0;
    };
    assert.deepEqual([await evicted(4), await evicted(0)], [false, true]);
  });

  test("what came is given back at once when the rest cannot be had", async () => {
    const { sim } = start([group(2, { name: "a" }), group(2, { name: "b" })]);
    sim.group("b").stockOut = "failed-instance";
    await sim.run(4 * MINUTE_MS);
    assert.deepEqual([sim.group("a").peak, sim.targets], [2, { a: 0, b: 0 }]);
  });

  test("a gang moves whole to another zone when its first runs out of machines", async () => {
    const { sim } = start([zone("b", 9, { pricePerHour: 1 }), zone("a", 9, { pricePerHour: 2 })], within(ZONE_LABEL));
    sim.group("b").stockOut = "failed-instance";
    await sim.run(30 * MINUTE_MS);
    assert.deepEqual([growths(sim), sim.targets, sim.pendingPods], [["b 0->4", "a 0->4"], { a: 4, b: 0 }, []]);
  });
});
