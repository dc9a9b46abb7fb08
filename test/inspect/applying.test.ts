import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { withManifests } from "../../src/inspect/additions.ts";
import { snapshotLines } from "../../src/inspect/snapshot-file.ts";
import { daemonSet, deployment, podTemplate, replicaSet, statefulSet } from "../support/objects.ts";
import { askSample, dumpedPod, fileOf, listOf, quietly, SECRET, sampleObjects, situationIn } from "./sample.ts";

const object = (kind, name, fields) => ({ kind, metadata: { name, namespace: "shop" }, ...fields });
const api = (workload) => deployment({ name: "api", namespace: "shop", ...workload });
const web = (workload) => api({ name: "web", cpu: 1, replicas: null, ...workload });
const scaler = (name, minReplicas, maxReplicas) =>
  object("HorizontalPodAutoscaler", name, {
    spec: { scaleTargetRef: { kind: "Deployment", name }, minReplicas, maxReplicas },
  });
const revision = (name, hash, replicas, workload) => {
  const set = replicaSet({ name: `${name}-${hash}`, namespace: "shop", replicas, ...workload });
  set.spec.selector.matchLabels["pod-template-hash"] = hash;
  return set;
};

async function applied(manifests, inCluster = [], before = situationIn(listOf([...sampleObjects(), ...inCluster]))) {
  const { situation, additions } = await withManifests(await before, [fileOf(listOf(manifests))], quietly);
  const pods = [...situation.snapshot.cluster.all("pods").values()].filter(({ key }) => !key.startsWith("uid-"));
  return { additions, pods, shape: pods[0]?.shape, notes: situation.origin.notes.join(" ") };
}

describe("--add makes as many pods as kubectl apply would", () => {
  const job = (spec) => object("Job", "once", { spec: { template: podTemplate({ name: "once" }), ...spec } });
  const db = (replicas) => statefulSet({ name: "db", namespace: "shop", replicas });
  const cases = [
    ["a Deployment that omits replicas keeps its pods", [web()], [], 4],
    [
      "and those that it has yet to create",
      [api({ replicas: null })],
      [revision("api", "1a", 0), revision("api", "2b", 9)],
      9,
    ],
    ["and stays at zero", [api({ replicas: null })], [revision("api", "1a", 0)], 0],
    ["a StatefulSet too", [db(null)], [db(5)], 5],
    ["a new one has one", [api({ replicas: null })], [revision("api-docs", "1a", 7)], 1],
    ["or its autoscaler's minimum", [api({ replicas: null }), scaler("api", 3, 9)], [], 3],
    ["an autoscaler undoes a stated count", [web({ replicas: 1 })], [scaler("web", 1, 9)], 4],
    ["but not a higher one", [web({ replicas: 7 })], [scaler("web", 1, 9)], 7],
    ["within its new bounds", [web(), scaler("web", 1, 2)], [scaler("web", 1, 9)], 2],
    ["of two copies the later counts", [api({ replicas: 5 }), api({ replicas: 2 })], [], 2],
    ["a Job runs no more than its completions", [job({ parallelism: 5, completions: 3 })], [], 3],
    ["each with a generated name is new", Array(2).fill({ ...job(), metadata: { generateName: "run-" } }), [], 2],
    ["a suspended one runs none", [job({ parallelism: 5, suspend: true })], [], 0],
  ];
  for (const [name, manifests, inCluster, count] of cases)
    test(name, async () => assert.equal((await applied(manifests, inCluster)).pods.length, count));
});

describe("--add admits pods as the cluster would", () => {
  const low = { kind: "PriorityClass", metadata: { name: "low", annotations: { note: SECRET } }, value: -20 };
  const lowly = api({ cpu: 3, replicas: 9, spec: { priorityClassName: "low" } });
  const limits = (limit) => object("LimitRange", "defaults", { spec: { limits: [{ type: "Container", ...limit }] } });
  const priorityOf = async (...args) => (await applied(...args)).shape.priority;

  test("with a PriorityClass of the cluster, of the manifests, or of a running pod", async () => {
    const running = dumpedPod("old", "general-b", { spec: { priorityClassName: "low", priority: -20 } });
    assert.equal(await priorityOf([lowly], [low]), -20);
    assert.equal(await priorityOf([lowly, low]), -20);
    assert.equal(await priorityOf([lowly], [running]), -20);
    assert.equal(await priorityOf([api()], [{ ...low, globalDefault: true }]), -20);
    assert.match((await applied([lowly])).notes, /Deployment shop\/api names PriorityClass low, which was not found/);
  });

  test("so that no node is quoted for pods below the cutoff", async () => {
    const { bill } = JSON.parse(await askSample("plan", "--add", fileOf(listOf([lowly, low])), "-ojson"));
    assert.equal(bill.settled.nodes, bill.settledWithoutAdditions.nodes);
  });

  test("from a snapshot too, which keeps no annotation", async () => {
    const saved = [...snapshotLines(await situationIn(listOf([...sampleObjects(), low])), "1")].join("");
    assert.equal(await priorityOf([lowly], [], situationIn(saved)), -20);
    assert.ok(!saved.includes(SECRET));
  });

  test("with the defaults of its namespace's LimitRange", async () => {
    const requestsOf = async (manifest, limit) => (await applied([manifest], [limits(limit)])).shape.requests;
    assert.deepEqual(await requestsOf(api(), { defaultRequest: { cpu: "2" }, default: { cpu: "3" } }), { cpu: 2000 });
    assert.deepEqual(await requestsOf(api({ cpu: 1 }), { max: { cpu: "3", memory: "1Ki" } }), {
      cpu: 1000,
      memory: 1024,
    });
    assert.deepEqual(await requestsOf(daemonSet({ name: "a", namespace: "shop" }), { default: { cpu: "1m" } }), {
      cpu: 1,
    });
    assert.deepEqual(await requestsOf(api({ namespace: "other" }), { default: { cpu: "3" } }), {});
  });

  test("with the overhead and the nodes of its RuntimeClass", async () => {
    const kata = object("RuntimeClass", "kata", {
      overhead: { podFixed: { cpu: "250m" } },
      scheduling: { nodeSelector: { kata: "yes" } },
    });
    const { shape } = await applied([api({ cpu: 1, spec: { runtimeClassName: "kata" } })], [kata]);
    assert.deepEqual([shape.requests, shape.nodeSelector], [{ cpu: 1250 }, { kata: "yes" }]);
  });

  test("with the sidecars of the running pods, while the requests stay the same", async () => {
    const meshed = dumpedPod("api-1a-x", "general-b", {
      owner: "api-1a",
      labels: { "pod-template-hash": "1a" },
      cpu: 1.5,
    });
    const cpuOf = async (cpu) =>
      (await applied([api({ cpu })], [meshed, revision("api", "1a", 1, { cpu: 1 })])).shape.requests.cpu;
    assert.deepEqual([await cpuOf(1), await cpuOf(0.5)], [1500, 500]);
  });

  test("in the namespace of -n, where a manifest names none", async () => {
    const { additions } = JSON.parse(
      await askSample("plan", "-n", "shop", "--add", fileOf(web({ namespace: null })), "-ojson"),
    );
    assert.deepEqual([additions[0].workload, additions[0].replaced], ["Deployment shop/web", 4]);
  });
});
