// Compares Bellows's "will this eviction be allowed?" with the real API server's, on seeded random pods and budgets.
// EVICTION_ROUNDS=170 makes over 10,000 comparisons.
import assert from "node:assert/strict";
import { test } from "node:test";
import { projectObject } from "../../src/kube/project/resources.ts";
import { Cluster } from "../../src/model/cluster.ts";
import { Random } from "../../src/model/random.ts";
import { Budgets } from "../../src/planner/disruption/budgets.ts";
import { pathOf } from "../support/api.ts";
import { namespace, pod } from "../support/objects.ts";
import { startPlane } from "../support/plane.ts";

const ROUNDS = Number(process.env.EVICTION_ROUNDS ?? 8);
const PODS = 60;
const APPS = ["a", "b", "c", "d"];
const NAMESPACES = ["default", "default", "default", "other"];

async function randomPod(api, random, index) {
  const labels = { app: random.pick(APPS), ...(random.chance(0.5) && { tier: random.pick(["web", "db"]) }) };
  const spec = { name: `p${index}`, namespace: random.pick(NAMESPACES), nodeName: "n", labels };
  const created = await api.create(pod(spec));
  const phase = random.pick(["Running", "Running", "Running", "Running", "Pending", "Succeeded", "Failed", "Unknown"]);
  const conditions = random.pick([
    [],
    ...["True", "True", "False", "Unknown"].map((status) => [{ type: "Ready", status }]),
  ]);
  const stored = await api.patch(`${pathOf(created)}/status`, { status: { phase, conditions } });
  return phase === "Running" && random.chance(0.1) ? api.delete(pathOf(stored), { gracePeriodSeconds: 3600 }) : stored;
}

function randomSelector(random) {
  const expression = (key, operator, ...values) => ({ matchExpressions: [{ key, operator, values }] });
  if (random.chance(0.15)) return random.pick([undefined, {}]);
  return random.pick([
    { matchLabels: { app: random.pick(APPS) } },
    { matchLabels: { app: random.pick(APPS), tier: "web" } },
    expression("app", "In", "a", "b"),
    expression("app", "NotIn", "a", "b", "c"),
    expression("tier", random.pick(["Exists", "DoesNotExist"])),
  ]);
}

// No disruption controller runs, so any status can be tried, those that last only a moment too.
async function randomBudget(api, random, index) {
  const unhealthyPodEvictionPolicy = random.pick([undefined, "IfHealthyBudget", "AlwaysAllow"]);
  const created = await api.create({
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: { name: `b${index}`, namespace: random.pick(NAMESPACES) },
    spec: { selector: randomSelector(random), minAvailable: 1, unhealthyPodEvictionPolicy },
  });
  const status = {
    observedGeneration: random.chance(0.85) ? 1 : 0,
    disruptionsAllowed: random.between(0, 1),
    currentHealthy: random.between(0, 2),
    desiredHealthy: random.between(0, 2),
    expectedPods: 3,
  };
  return api.patch(`${pathOf(created)}/status`, { status });
}

function serverAllows(api, object) {
  const { name, namespace } = object.metadata;
  const eviction = {
    apiVersion: "policy/v1",
    kind: "Eviction",
    metadata: { name, namespace },
    deleteOptions: { dryRun: ["All"] },
  };
  return api.call("POST", `${pathOf(object)}/eviction`, eviction).then(
    () => true,
    (error) => (/disruption ?budget/i.test(error.message) ? false : Promise.reject(error)),
  );
}

test(`Bellows and the Eviction API agree on ${ROUNDS * PODS} random evictions`, async (t) => {
  const plane = await startPlane();
  t.after(() => plane.stop());
  const { api } = plane;
  await api.create(namespace("other"));
  const podRandom = new Random(0, "pods");
  const pods = [];
  for (let i = 0; i < PODS; i++) pods.push(await randomPod(api, podRandom, i));

  const seen = new Map();
  for (let seed = 1; seed <= ROUNDS; seed++) {
    const random = new Random(seed, "budgets");
    const objects = [];
    for (let i = random.between(2, 5); i > 0; i--) objects.push(await randomBudget(api, random, i));
    const cluster = new Cluster();
    for (const object of objects) cluster.put("poddisruptionbudgets", projectObject(object).fact);

    const answers = await Promise.all(pods.map((object) => serverAllows(api, object)));
    pods.forEach((object, i) => {
      const cost = new Budgets(cluster).costOf(projectObject(object).fact);
      const evidence = JSON.stringify([
        object.metadata.labels,
        object.status,
        objects.map(({ spec, status }) => [spec, status]),
      ]);
      assert.equal(cost.kind !== "refused", answers[i], `seed ${seed}, pod ${object.metadata.name}: ${evidence}`);
      const kind = cost.block?.why ?? cost.kind;
      seen.set(kind, (seen.get(kind) ?? 0) + 1);
    });
    for (const object of objects) await api.delete(pathOf(object));
  }
  t.diagnostic(JSON.stringify([...seen]));
  assert.deepEqual(new Set(seen.keys()), new Set(["budget", "free", "several-budgets", "spends"]));
});
