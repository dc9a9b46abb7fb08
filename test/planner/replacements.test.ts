// Single passes over API objects: what a controller would make after an eviction decides whether its node may go.
import assert from "node:assert/strict";
import { test } from "node:test";
import { projectPod } from "../../src/kube/project/pod.ts";
import { projectController } from "../../src/kube/project/workloads.ts";
import { taint } from "../support/facts.ts";
import { planFor } from "../support/planning.ts";

const cpu = (amount) => ({ containers: [{ name: "app", resources: { requests: { cpu: amount } } }] });
const requiring = (key, ...values) => ({
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: [{ matchExpressions: [{ key, operator: "In", values }] }],
      },
    },
  },
});
const TOLERANT = { tolerations: [{ key: "spot", operator: "Exists" }] };
const SPOT = { taints: [taint("spot")] };
const HASHED = { "pod-template-hash": "5d9" };

/** Why `g-0` stays. `home-0` has 4 free cores and the label `pool=home`. */
function verdict({ running, template, home, labels, annotations, owner }) {
  const ownerReferences = [{ apiVersion: "apps/v1", kind: "ReplicaSet", name: "app", controller: true, ...owner }];
  const pod = projectPod({
    metadata: { name: "app-1", labels, annotations, ownerReferences },
    spec: { ...cpu("500m"), ...running, nodeName: "g-0" },
    status: { phase: "Running" },
  });
  const spec = { replicas: 1, template: { metadata: { labels }, spec: { ...cpu("500m"), ...template } } };
  const groups = [
    { name: "g", size: 1, labels: { pool: "g" } },
    { name: "home", min: 1, labels: { pool: "home" }, ...home },
  ];
  const replicasets = [projectController({ metadata: { name: "app" }, spec })];
  const { reason } = planFor({ groups, pods: [pod], replicasets }).nodes.get("g-0");
  return reason.block?.why ?? reason.kind;
}

const kruise = { apiVersion: "apps.kruise.io/v1beta1", kind: "StatefulSet" };
const volcano = { apiVersion: "batch.volcano.sh/v1alpha1", kind: "Job" };
const consent = { "cluster-autoscaler.kubernetes.io/safe-to-evict": "true" };
const missingClaim = { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "missing" } }] };

for (const [name, given, want] of [
  ["a template like its pod", {}, "unneeded"],
  ["a template that names the node", { template: { nodeName: "g-0" } }, "pinned-to-node"],
  ["one that names another node", { template: { nodeName: "home-0" } }, "unneeded"],
  ["one that names a node that is gone", { template: { nodeName: "gone" } }, "no-room"],
  ["a pod that was resized down", { template: cpu("5") }, "no-room"],
  ["even of an unchanged template", { template: cpu("5"), labels: HASHED }, "no-room"],
  ["a pod that admission made larger", { running: cpu("2"), home: { cpu: 1 } }, "no-room"],
  ["a selector that the template gained", { template: { nodeSelector: { pool: "g" } } }, "no-room"],
  ["a selector that only the pod has", { running: { nodeSelector: { pool: "g" } } }, "no-room"],
  [
    "a selector that now names the other pool",
    { running: { nodeSelector: { pool: "g" } }, template: requiring("pool", "home") },
    "unneeded",
  ],
  ["an affinity that the template gained", { template: requiring("pool", "g") }, "no-room"],
  ["one that only the pod has", { running: requiring("pool", "g") }, "no-room"],
  ["a claim that the template gained", { template: missingClaim }, "no-room"],
  ["a toleration that both have", { running: TOLERANT, template: TOLERANT, home: SPOT }, "unneeded"],
  ["one that the template lost", { running: TOLERANT, home: SPOT }, "no-room"],
  ["one that admission added to an unchanged template", { running: TOLERANT, home: SPOT, labels: HASHED }, "unneeded"],
  [
    "a template that now tolerates everything",
    { template: { tolerations: [{ operator: "Exists" }] } },
    "tolerates-drain",
  ],
  ["a StatefulSet of another API group", { owner: kruise }, "unneeded"],
  ["one of apps that is gone", { owner: { kind: "StatefulSet" }, annotations: consent }, "controller-gone"],
  ["a Job of another API group", { owner: volcano }, "custom-controller"],
  ["whose pod consents", { owner: volcano, annotations: consent }, "unneeded"],
  ["a foreign namesake of a ReplicaSet", { owner: { apiVersion: "example.com/v1" } }, "custom-controller"],
]) {
  test([name, want].map(String).join(": "), () => assert.equal(verdict(given), want));
}

test("a controller that wants no pods keeps no template, and equal templates share one shape", () => {
  const template = { spec: cpu("1") };
  const project = (spec, status) => projectController({ metadata: { name: "x" }, spec: { template, ...spec }, status });
  const finished = { conditions: [{ type: "Complete", status: "True" }] };
  assert.deepEqual([project({ replicas: 0 }).template, project({}, finished).template], [undefined, undefined]);
  assert.equal(project({ replicas: 1 }).template.shape, project({ replicas: 2 }).template.shape);
});
