// The rules of Kubernetes 1.35 to 1.37, as tables from upstream's source. No such scheduler is run.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { answerPod, showPod } from "../../src/inspect/explain-pod.ts";
import { planFor as planIn } from "../../src/inspect/situation.ts";
import { projectPod } from "../../src/kube/project/pod.ts";
import { recordRelease } from "../../src/kube/versions.ts";
import { Cursor, decode } from "../../src/kube/wire/message.ts";
import { NODE, POD } from "../../src/kube/wire/schemas.ts";
import { gateIsOn } from "../../src/model/control-plane.ts";
import { MINUTE_MS } from "../../src/model/duration.ts";
import { tolerates } from "../../src/model/taints.ts";
import { explainNode } from "../../src/report/wording/node.ts";
import { explainPod } from "../../src/report/wording/pod.ts";
import { ClusterSimulation } from "../../src/scheduling/cluster-simulation.ts";
import { scoreHosts } from "../../src/scheduling/scoring.ts";
import { dumpedNode, dumpedPod, listOf, situationIn, textOf } from "../inspect/sample.ts";
import { claim, cluster, node, pod, storageClass, taint } from "../support/facts.ts";
import { bought, NOW_MS, planFor, reasonOf } from "../support/planning.ts";

/** What `explain` says of a pending pod, beside one full node that `change` may alter. */
async function explained(spec, { release = "v1.36.1", change = () => {}, others = [] } = {}) {
  const only = dumpedNode("a", "general");
  only.status.nodeInfo = { kubeletVersion: release };
  change(only);
  const pending = dumpedPod("new", undefined, { spec });
  const old = dumpedPod("old", "a", { cpu: 4, spec: { tolerations: [{ operator: "Exists" }] } });
  const situation = await situationIn(listOf([only, old, pending, ...others]));
  return `${textOf(showPod, answerPod(situation, planIn(situation), "new"))} ${situation.origin.notes.join(" ")}`;
}

describe("the release", () => {
  test("decides a gate, unless the flag does", () => {
    const isOn = (controlPlane) => gateIsOn(controlPlane, "NodeDeclaredFeatures");
    const flagged = (minor, on) => isOn({ minor, gates: { NodeDeclaredFeatures: on } });
    assert.deepEqual([isOn({ minor: 35 }), isOn({ minor: 36 }), isOn({})], [false, true, true]);
    assert.deepEqual([flagged(35, true), flagged(36, false)], [true, false]);
  });

  test("that is newer than Bellows knows earns one notice, and an unanswered question forgets nothing", async () => {
    const [state, warnings] = [cluster(), []];
    for (const minor of [37, 38, 38, undefined]) recordRelease(state, minor, { warn: (text) => warnings.push(text) });
    assert.equal(state.controlPlane.minor, 38);
    assert.equal(warnings.length, 1);
    assert.match(await explained({}, { release: "v1.38.0-eks-1" }), /runs Kubernetes 1.38, and Bellows knows .* 1.37/);
  });
});

// The node has 4 cores and 16 GiB.
for (const [behaviour, before, added, want] of [
  ["an even pod on an empty node", { cpu: 0, memory: 0 }, { cpu: 1, memory: 4 }, [100, 75]],
  ["a pod that tilts the node", { cpu: 0, memory: 0 }, { cpu: 2, memory: 0 }, [75, 62]],
  ["a pod that evens it out", { cpu: 2, memory: 0 }, { cpu: 0, memory: 8 }, [100, 87]],
  ["an even pod on a tilted node", { cpu: 2, memory: 0 }, { cpu: 1, memory: 4 }, [75, 75]],
] as const) {
  test(`the balance score of ${behaviour} is ${want.join(", and from 1.36 ")}`, () => {
    const scoreIn = (minor) => {
      const facts = { nodes: [node("n", { cpu: 4, memory: 16 })], pods: [pod("old", { node: "n", ...before })] };
      const simulation = new ClusterSimulation(cluster({ ...facts, controlPlane: { minor } }));
      return scoreHosts(simulation, pod("p", added), [simulation.host("n")], undefined, [
        "NodeResourcesBalancedAllocation",
      ])[0];
    };
    assert.deepEqual([scoreIn(35), scoreIn(36)], want);
  });
}

describe("a pod in a resize holds", () => {
  const requests = (cpu) => ({ requests: { cpu } });
  const infeasible = { conditions: [{ type: "PodResizePending", status: "True", reason: "Infeasible" }] };
  const reported = (allocated, applied) => ({ allocatedResources: { cpu: allocated }, resources: requests(applied) });
  for (const [behaviour, spec, status, want] of [
    ["the largest of its spec and its two reports", { resources: requests("2") }, reported("3", "3.5"), 3500],
    ["its spec while it grows", { resources: requests("5") }, reported("3", "3"), 5000],
    [
      "only what it has, when the resize is infeasible",
      { resources: requests("10") },
      { ...reported("3", "4"), ...infeasible },
      4000,
    ],
    ["what is reported, with no pod-level spec too", {}, reported("4", "3"), 4000],
    ["its overhead on top", { overhead: { cpu: "250m" } }, reported("2", "2"), 2250],
    [
      "what a plain init container has",
      { initContainers: [{ name: "i", resources: requests("2") }] },
      { initContainerStatuses: [{ name: "i", ...reported("3", "3") }] },
      3000,
    ],
  ]) {
    test(behaviour, () => {
      const containers = [{ name: "c", resources: requests("1") }];
      assert.equal(
        projectPod({ metadata: { name: "p" }, spec: { containers, ...spec }, status }).shape.requests.cpu,
        want,
      );
    });
  }
});

describe("a numeric toleration", () => {
  for (const [operator, bound, value, want] of [
    ["Gt", "900", "950", true],
    ["Gt", "900", "900", false],
    ["Lt", "900", "-5", true],
    ["Lt", "900", "1000", false],
    ["Gt", "9007199254740992", "9007199254740993", true],
    ["Gt", "1", "9223372036854775808", false],
    ...["0950", "+950", "9.5e2", ""].map((odd) => ["Gt", "-1", odd, false]),
  ]) {
    test(`${operator} ${bound} ${want ? "matches" : "does not match"} "${value}"`, () => {
      assert.equal(tolerates([{ key: "sla", operator, value: bound, effect: "" }], taint("sla", value)), want);
    });
  }

  test("gets its pod a node, unless its gate is turned off", () => {
    const tolerations = [{ key: "sla", operator: "Gt", value: "900" }];
    const waiting = projectPod(dumpedPod("p", undefined, { spec: { tolerations } }));
    const world = { groups: [{ name: "g", taints: [taint("sla", "950")] }], pods: [waiting] };
    assert.deepEqual(bought(planFor(world)), { g: 1 });
    const plan = planFor({ ...world, controlPlane: { gates: { TaintTolerationComparisonOperators: false } } });
    assert.match(explainPod(reasonOf(plan, "p"), NOW_MS).cause, /taint sla=950:NoSchedule, which the pod does not/);
  });
});

describe("declared features", () => {
  const container = (more) => ({ containers: [{ name: "c", resources: { requests: { cpu: "1" } }, ...more }] });
  for (const [feature, spec] of Object.entries({
    RestartAllContainersOnContainerExits: container({ restartPolicyRules: [{ action: "RestartAllContainers" }] }),
    UserNamespacesHostNetworkSupport: { hostNetwork: true, hostUsers: false },
    VolumeBindMountOptions: container({ volumeMounts: [{ bindMountOptions: ["noexec"] }] }),
  })) {
    test(`a pod that needs ${feature} is bought only a node that declares it, from 1.36`, async () => {
      assert.match(await explained(spec), new RegExp(`does not declare the feature ${feature}`));
      assert.match(
        await explained(spec, { change: (only) => (only.status.declaredFeatures = [feature]) }),
        /being bought/,
      );
      assert.match(await explained(spec, { release: "v1.35.0" }), /being bought/);
    });
  }

  test("a group that has shown no node is tried, and one that has is remembered at zero", () => {
    const waiting = [pod("p", { cpu: 1, requiredFeatures: ["F"] })];
    assert.deepEqual(bought(planFor({ groups: [{ name: "g" }], pods: waiting })), { g: 1 });
    const { stored: memory } = planFor({ groups: [{ name: "g", size: 1 }] });
    assert.deepEqual(bought(planFor({ groups: [{ name: "g" }], pods: waiting, memory })), {});
  });
});

describe("a CSI driver that must be on the node", () => {
  const driver = "disk.example.com";
  const world = (groups, installed, more) => ({
    groups,
    pods: [pod("p", { cpu: 1, volumes: [{ claim: "data", ephemeral: false }] }), ...(more?.pods ?? [])],
    persistentvolumeclaims: [claim("data")],
    storageclasses: [storageClass()],
    csidrivers: [{ key: driver, tracksCapacity: false, requiredOnNode: true }],
    csinodes: installed.map((key) => ({ key, attachLimits: {}, drivers: [driver] })),
  });
  const full = { pods: [pod("old", { node: "g-0", cpu: 4 })] };

  test("sends the purchase to a group whose nodes have it", () => {
    const groups = [
      { name: "bare", cpu: 4, size: 1, pricePerHour: 1 },
      { name: "g", cpu: 4, size: 1, pricePerHour: 2 },
    ];
    assert.deepEqual(bought(planFor(world(groups, ["g-0"], full))), { g: 1 });
  });

  test("is waited for on a new node, and no second one is bought", () => {
    const { stored: memory } = planFor({ ...world([{ name: "g", cpu: 4, size: 1 }], ["g-0"]), pods: full.pods });
    const groups = [{ name: "g", cpu: 4, size: 2, node: (i) => (i === 1 ? { createdMs: NOW_MS } : {}) }];
    const plan = planFor({ ...world(groups, ["g-0"], full), memory });
    assert.deepEqual([bought(plan), reasonOf(plan, "p").kind], [{}, "node-coming"]);
  });

  test("is named by explain", async () => {
    const object = (kind, name, rest) => ({ kind, metadata: { name, namespace: "shop" }, ...rest });
    const others = (preventPodSchedulingIfMissing) => [
      object("CSIDriver", driver, { spec: { preventPodSchedulingIfMissing } }),
      object("CSINode", "a", { spec: { drivers: [{ name: "another" }] } }),
      object("StorageClass", "fast", { provisioner: driver, volumeBindingMode: "WaitForFirstConsumer" }),
      object("PersistentVolumeClaim", "data", { spec: { storageClassName: "fast" } }),
    ];
    const spec = { volumes: [{ name: "v", persistentVolumeClaim: { claimName: "data" } }] };
    assert.match(await explained(spec, { others: others(true) }), /lacks the CSI driver disk.example.com/);
    assert.match(await explained(spec, { others: others(false) }), /being bought/);
  });
});

test("a pod that is being bound holds its nominated node, and gets no other", () => {
  const binding = pod("p", {
    cpu: 3,
    scheduling: "untried",
    nominatedNodeName: "g-1",
    createdMs: NOW_MS - 9 * MINUTE_MS,
  });
  const plan = planFor({ groups: [{ name: "g", size: 2 }], pods: [binding], flags: ["--scale-down-unneeded-time=0s"] });
  assert.deepEqual([bought(plan), plan.nodes.get("g-0").reason.kind], [{}, "removing"]);
  assert.match(explainNode(plan.nodes.get("g-1").reason, NOW_MS).cause, /kept for pod default\/p/);
});

test("a field that Bellows does not model is named", async () => {
  const text = await explained({ evictionResponders: [{ name: "a" }], tolerations: [{ operator: "SemverGt" }] });
  assert.match(
    text,
    /It sets spec.evictionResponders and spec.tolerations\[\].operator: SemverGt, which Bellows does not/,
  );
  assert.match(text, /does not model spec.evictionResponders, which is set on shop\/new/);
  assert.doesNotMatch(await explained({ dnsPolicy: "Default", hostPID: true }), /not model/);
});

test("the explanation of a gang's pod names the fields of its PodGroup that are not modelled", async () => {
  const spec = { schedulingPolicy: { gang: { minCount: 2 } }, resourceClaims: [{ name: "link" }] };
  const metadata = { name: "train", namespace: "shop" };
  const others = [{ apiVersion: "scheduling.k8s.io/v1alpha2", kind: "PodGroup", metadata, spec }];
  const text = await explained({ schedulingGroup: { podGroupName: "train" } }, { others });
  assert.match(text, /It sets spec.resourceClaims through PodGroup shop\/train, which/);
  assert.match(text, /starts only with 2 pods and has 1/);
  assert.match(await explained({ schedulingGroup: { podGroupName: "train" } }), /all of its pods count as one gang/);
});

test("the running process warns once of such a field", () => {
  const waiting = ["a", "b"].map((name) => pod(name, { cpu: 1, unmodelled: ["spec.new"] }));
  const { notices } = planFor({ groups: [{ name: "g" }], pods: waiting });
  const warnings = notices.filter(({ reason }) => reason === "UnmodelledField").map(({ message }) => message);
  assert.deepEqual(warnings, ["Pod default/a sets spec.new, which Bellows does not model."]);
});

test("the new fields are read from protobuf, by the numbers of core/v1", () => {
  const tag = (number, type) =>
    number < 16 ? [(number << 3) | type] : [((number << 3) & 0x7f) | type | 0x80, number >> 4];
  const field = (number, ...parts) => {
    const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
    return Buffer.from([...tag(number, 2), body.length, ...body]);
  };
  const decoded = (schema, ...parts) => decode(new Cursor(Buffer.concat(parts)), schema, Buffer.concat(parts).length);
  const cpu = (number, amount) => field(number, field(1, "cpu"), field(2, field(1, amount)));
  const container = field(2, field(9, field(1, "v"), field(8, "noexec")), field(25, field(1, "RestartAllContainers")));
  const spec = field(2, container, [...tag(11, 0), 1], [...tag(37, 0), 0], field(44, field(1, "a")), field(45, "new"));
  const status = field(3, cpu(19, "3"), field(20, cpu(2, "2")), field(21, field(1, "claim")));
  const { shape } = projectPod(decoded(POD, field(1, field(1, "p")), spec, status));
  assert.equal(shape.requests.cpu, 3000);
  assert.equal(shape.requiredFeatures.length, 3);
  assert.deepEqual(shape.unmodelled, [
    "spec.(field 45)",
    "spec.evictionResponders",
    "status.nodeAllocatableResourceClaimStatuses",
  ]);
  assert.deepEqual(decoded(NODE, field(3, field(14, "F"))).status.declaredFeatures, ["F"]);

  const groupOf = (ref) => projectPod(decoded(POD, field(1, field(1, "p")), field(2, container, ref))).traits.podGroup;
  assert.deepEqual(groupOf(field(43, field(1, "train"))), { name: "train" });
  assert.deepEqual(groupOf(field(42, field(1, "job"), field(2, "workers"), field(3, "r1"))), {
    name: "workers",
    workload: "job",
    replicaKey: "r1",
  });
});
