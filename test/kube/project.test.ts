import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { KINDS, projectObject, RESOURCES } from "../../src/kube/project/resources.ts";
import { GIB, MIB } from "../../src/model/quantity.ts";
import { daemonSet, node, pod } from "../support/objects.ts";
import { richPod, SECRET } from "./rich-objects.ts";

const CA = "cluster-autoscaler.kubernetes.io/";
const factOf = (object) => {
  const { fact, fault } = projectObject(object);
  assert.equal(fault, undefined);
  return fact;
};
const podOf = (spec, status, metadata) =>
  factOf({ kind: "Pod", metadata: { name: "p", ...metadata }, spec: { containers: [], ...spec }, status });
const asks = (cpu, more) => ({ name: "app", resources: { requests: { cpu } }, ...more });
const sidecar = (cpu) => asks(cpu, { name: "side", restartPolicy: "Always" });
const has = (cpu, allocated = cpu, name = "app") => [
  { name, resources: { requests: { cpu } }, allocatedResources: { cpu: allocated } },
];
const infeasible = [{ type: "PodResizePending", status: "True", reason: "Infeasible" }];
const owned = (kind) => ({ ownerReferences: [{ kind, name: "o", controller: true }] });

for (const [name, spec, status, cpu] of [
  ["containers add up", { containers: [asks("1"), asks(0.5)] }, {}, 1500],
  ["amounts are summed before they are rounded", { containers: [asks("400u"), asks("400u")] }, {}, 1],
  [
    "the largest init container sets a floor",
    { containers: [asks("1")], initContainers: [asks("3"), asks("2")] },
    {},
    3000,
  ],
  ["a sidecar runs beside the containers", { containers: [asks("1")], initContainers: [sidecar("1")] }, {}, 2000],
  [
    "an init container runs beside earlier sidecars only",
    { initContainers: [sidecar("1"), asks("3"), sidecar("2")] },
    {},
    4000,
  ],
  [
    "overhead comes on top of a pod-level request",
    { containers: [asks("1")], resources: { requests: { cpu: "2" } }, overhead: { cpu: "250m" } },
    {},
    2250,
  ],
  ["a limit stands in for a missing request", { containers: [{ resources: { limits: { cpu: "2" } } }] }, {}, 2000],
  [
    "a pod-level limit yields to the containers' requests",
    { containers: [asks("1")], resources: { limits: { cpu: "4" } } },
    {},
    1000,
  ],
  ["a shrinking container holds what it has", { containers: [asks("1")] }, { containerStatuses: has("2", "1") }, 2000],
  ["a growing container holds what it asks for", { containers: [asks("3")] }, { containerStatuses: has("2") }, 3000],
  [
    "an infeasible resize is not charged",
    { containers: [asks("64")] },
    { containerStatuses: has("2"), conditions: infeasible },
    2000,
  ],
  [
    "a sidecar is resized too",
    { initContainers: [sidecar("1")] },
    { initContainerStatuses: has("1", "2", "side") },
    2000,
  ],
  ["a zero request is left out", { containers: [asks("0")] }, {}, undefined],
]) {
  test(name, () => assert.equal(podOf(spec, status).shape.requests.cpu, cpu));
}

test("scoring gives defaults to containers that ask for nothing, unless the pod asks for them", () => {
  const containers = [asks("0"), {}];
  assert.deepEqual(podOf({ containers }).shape.scoringRequests, { cpu: 100, memory: 400 * MIB });
  const resources = { requests: { memory: "1Gi" } };
  assert.deepEqual(podOf({ containers: [asks("1"), {}], resources }).shape.scoringRequests, { cpu: 1000, memory: GIB });
});

test("host ports are those of containers and sidecars, and all of theirs on the host's network", () => {
  const ports = (port) => [{ containerPort: port }];
  const spec = {
    containers: [{ ports: ports(1) }],
    initContainers: [{ ports: ports(2) }, { ports: ports(3), restartPolicy: "Always" }],
  };
  assert.deepEqual(podOf(spec).shape.hostPorts, []);
  assert.deepEqual(
    podOf({ ...spec, hostNetwork: true }).shape.hostPorts,
    [3, 1].map((port) => ({ ip: "0.0.0.0", protocol: "TCP", port })),
  );
});

const condition = (reason) => ({ conditions: [{ type: "PodScheduled", status: "False", reason }] });
for (const [name, spec, status, want] of [
  ["a pod without a condition is untried", {}, {}, "untried"],
  ["a refused pod is unschedulable", {}, condition("Unschedulable"), "unschedulable"],
  ["a gate holds a pod before any condition says so", { schedulingGates: [{}] }, {}, "gated"],
  ["a pod whose gates are gone is untried", {}, condition("SchedulingGated"), "untried"],
  ["a scheduler's error is no refusal", {}, condition("SchedulerError"), "other"],
]) {
  test(name, () => assert.equal(podOf(spec, status).scheduling, want));
}

test("only a refused pod keeps its revision, and only one that is a number", () => {
  const revisionOf = (status, resourceVersion) => podOf({}, status, { resourceVersion }).triedRevision;
  const refused = condition("Unschedulable");
  assert.deepEqual(
    [revisionOf(refused, "42"), revisionOf(refused, "x"), revisionOf({}, "42")],
    [42, undefined, undefined],
  );
});

for (const [key, text, field, want] of [
  [`${CA}safe-to-evict`, " False", "safeToEvict", "false"],
  [`${CA}safe-to-evict`, "perhaps", "safeToEvict", undefined],
  [`${CA}daemonset-pod`, "true", "daemon", true],
  [`${CA}enable-ds-eviction`, "false", "evictDaemon", false],
  [`${CA}pod-scale-up-delay`, "1m30s", "scaleUpDelayMs", 90_000],
  [`${CA}pod-scale-up-delay`, "soon", "scaleUpDelayMs", 0],
  [`${CA}consume-provisioning-request`, "r", "provisioningRequest", "r"],
  ["kubernetes.io/config.mirror", "", "mirror", true],
]) {
  test(`${key}: "${text}" makes ${field} ${want}`, () => {
    assert.equal(podOf({}, {}, { annotations: { [key]: text } }).traits[field], want);
  });
}

test("the pods of a workload share their shape, traits and labels, and keep no command or variable", () => {
  const [a, b] = ["a", "b"].map((name) => factOf(JSON.parse(JSON.stringify(richPod(name, { nodeName: name })))));
  for (const part of ["shape", "traits", "labels"]) assert.equal(a[part], b[part]);
  assert.deepEqual(a.volumes, [
    { claim: "data", ephemeral: false },
    { claim: "a-scratch", ephemeral: true },
  ]);
  assert.ok(!JSON.stringify(a).includes(SECRET));
});

test("the order of keys does not tell shapes apart", () => {
  const spec = (selector, requests) => ({ nodeSelector: selector, containers: [{ resources: { requests } }] });
  const first = podOf(spec({ a: "1", b: "2" }, { cpu: "1", memory: "1Gi" }));
  assert.equal(podOf(spec({ b: "2", a: "1" }, { memory: "1024Mi", cpu: "1000m" })).shape, first.shape);
});

test("a DaemonSet pod loses the affinity for its node once it is bound", () => {
  const nodeSelectorTerms = [{ matchFields: [{ key: "metadata.name", operator: "In", values: ["n1"] }] }];
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
  const termsOf = (nodeName, kind) => podOf({ affinity, nodeName }, {}, owned(kind)).shape.nodeAffinity?.length;
  assert.deepEqual(
    [termsOf("n1", "DaemonSet"), termsOf(undefined, "DaemonSet"), termsOf("n1", "Job")],
    [undefined, 1, 1],
  );
});

test("a node term that cannot be parsed matches nothing, and spares the other terms", () => {
  const nodeSelectorTerms = ["NotIn", "Exists"].map((operator) => ({ matchExpressions: [{ key: "k", operator }] }));
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
  assert.deepEqual(
    podOf({ affinity }).shape.nodeAffinity.map(({ labels }) => labels.length),
    [0, 1],
  );
});

test("a DaemonSet's pod has the tolerations that its controller adds", () => {
  const { shape } = factOf(
    daemonSet({ name: "d", spec: { hostNetwork: true, priorityClassName: "system-node-critical" } }),
  );
  assert.deepEqual(
    shape.tolerations.map(({ key }) => key.split("/")[1]),
    [
      "not-ready",
      "unreachable",
      "disk-pressure",
      "memory-pressure",
      "pid-pressure",
      "unschedulable",
      "network-unavailable",
    ],
  );
  assert.equal(shape.priority, 2_000_001_000);
});

test("a node is ready only without disk pressure and with a network", () => {
  const readyWith = (type, status) => {
    const object = node({ name: "n" });
    object.status.conditions.push({ type, status });
    return factOf(object).ready;
  };
  const answers = [
    readyWith("DiskPressure", "True"),
    readyWith("NetworkUnavailable", "True"),
    readyWith("DiskPressure", "False"),
  ];
  assert.deepEqual(answers, [false, false, true]);
});

test("a node keeps only the annotations that someone reads", () => {
  const kept = [
    `${CA}scale-down-disabled`,
    `delay-deletion.${CA}x`,
    "cluster.x-k8s.io/machine",
    "oci.oraclecloud.com/node-pool-id",
    "k8s.io/cluster-autoscaler-enabled",
    "kube-bellows/cordoned-before",
  ];
  const annotations = Object.fromEntries([...kept, "example.com/heartbeat"].map((key) => [key, "x"]));
  assert.deepEqual(Object.keys(factOf(node({ name: "n", annotations })).annotations), kept);
});

const appIs = [{ key: "app", operator: "In", values: ["a"] }];
const claimRef = { namespace: "n", name: "c" };
for (const [name, kind, fields, want] of [
  ["a namespace bears its name as a label", "Namespace", {}, { labels: { "kubernetes.io/metadata.name": "x" } }],
  [
    "a ReplicaSet has one replica by default",
    "ReplicaSet",
    { spec: { selector: { matchLabels: { app: "a" } } } },
    { key: "default/x", replicas: 1, selector: appIs },
  ],
  [
    "a ReplicationController selects by plain labels",
    "ReplicationController",
    { spec: { replicas: 0, selector: { app: "a" } } },
    { replicas: 0, selector: appIs },
  ],
  ["a budget without a selector selects nothing", "PodDisruptionBudget", { spec: {} }, { selector: undefined }],
  [
    "a budget whose status lags is not current",
    "PodDisruptionBudget",
    {
      metadata: { name: "x", generation: 2 },
      spec: { selector: {} },
      status: { observedGeneration: 1, disruptionsAllowed: 3 },
    },
    { selector: [], current: false, disruptionsAllowed: 3 },
  ],
  [
    "a claim that only names its volume is not bound",
    "PersistentVolumeClaim",
    { spec: { volumeName: "v", resources: { requests: { storage: "1Gi" } } } },
    { bound: false, bytes: GIB, className: "" },
  ],
  [
    "a claim is bound once the binding is complete",
    "PersistentVolumeClaim",
    { metadata: { name: "x", annotations: { "pv.kubernetes.io/bind-completed": "yes" } }, spec: { volumeName: "v" } },
    { bound: true },
  ],
  ["a lost claim is unusable", "PersistentVolumeClaim", { status: { phase: "Lost" } }, { unusable: true }],
  [
    "an in-tree volume stands under its CSI driver",
    "PersistentVolume",
    { spec: { claimRef, awsElasticBlockStore: { volumeID: "vol-1" } } },
    { driver: "ebs.csi.aws.com", handle: "vol-1", claim: "n/c" },
  ],
  [
    "a released volume is reserved for no claim",
    "PersistentVolume",
    { spec: { claimRef }, status: { phase: "Released" } },
    { claim: undefined, available: false },
  ],
  [
    "an in-tree provisioner stands under its CSI driver",
    "StorageClass",
    {
      provisioner: "kubernetes.io/gce-pd",
      allowedTopologies: [{ matchLabelExpressions: [{ key: "app", values: ["a"] }] }],
    },
    { provisioner: "pd.csi.storage.gke.io", allowedTopologies: [appIs] },
  ],
  [
    "a driver without a count has no attach limit",
    "CSINode",
    { spec: { drivers: [{ name: "a" }, { name: "b", allocatable: { count: 0 } }] } },
    { attachLimits: { b: 0 } },
  ],
  [
    "the largest volume comes before the capacity",
    "CSIStorageCapacity",
    { capacity: "9Gi", maximumVolumeSize: "2Gi" },
    { largestBytes: 2 * GIB },
  ],
  [
    "an attachment names its node, driver and volume",
    "VolumeAttachment",
    { spec: { attacher: "d", nodeName: "n", source: { persistentVolumeName: "v" } } },
    { nodeName: "n", driver: "d", volumeName: "v" },
  ],
]) {
  test(name, () => {
    const fact = factOf({ kind, metadata: { name: "x" }, ...fields });
    assert.deepEqual(Object.fromEntries(Object.keys(want).map((key) => [key, fact[key]])), want);
  });
}

test("objects of other kinds, other groups and other ConfigMaps are not read", () => {
  const others = [{ kind: "Secret" }, { kind: "Node", apiVersion: "longhorn.io/v1beta2" }, { kind: "ConfigMap" }];
  for (const other of others) assert.equal(projectObject({ ...other, metadata: { name: "x" } }), undefined);
});

test("a malformed pod is named, and holds its node if it has one", () => {
  const fault = 'Pod default/p: cpu: "lots" is not a quantity of 0 or more';
  assert.deepEqual(projectObject(pod({ name: "p", cpu: "lots" })), { kind: "pods", fact: undefined, fault });
  const { fact } = projectObject(pod({ name: "p", cpu: "2", nodeName: "n", spec: { tolerations: 7 } }));
  assert.deepEqual([fact.nodeName, fact.shape.requests, fact.traits.safeToEvict], ["n", { cpu: 2000 }, "false"]);
});

test("no damage to an object makes projection throw, and a fact has the key that deletes it", () => {
  const pathsIn = (value) =>
    Object.entries(typeof value === "object" && value ? value : {}).flatMap(([key, inner]) => [
      [key],
      ...pathsIn(inner).map((rest) => [key, ...rest]),
    ]);
  const whole = richPod("p", { nodeName: "n" });
  const damage = fc.tuple(fc.constantFrom(...KINDS), fc.constantFrom(...pathsIn(whole)), fc.jsonValue({ maxDepth: 1 }));
  const survives = ([kind, path, junk]) => {
    const object = structuredClone({ ...whole, kind: RESOURCES[kind].kind, apiVersion: RESOURCES[kind].apiVersion });
    path.slice(0, -1).reduce((inner, key) => inner[key], object)[path.at(-1)] = junk;
    const { fact } = projectObject(object) ?? {};
    if (fact) assert.deepEqual(fact.key, RESOURCES[kind].keyOf(object));
  };
  fc.assert(fc.property(damage, survives), { seed: 1, numRuns: 400 });
  for (const path of pathsIn(whole)) survives(["pods", path, null]);
});
