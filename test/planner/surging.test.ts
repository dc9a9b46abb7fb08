import assert from "node:assert/strict";
import { test } from "node:test";
import { projectController } from "../../src/kube/project/workloads.ts";
import { selectorOf, ZONE_LABEL } from "../../src/model/labels.ts";
import { Budgets } from "../../src/planner/disruption/budgets.ts";
import { planDrain } from "../../src/planner/disruption/drain-plan.ts";
import { cluster, pod, term } from "../support/facts.ts";
import { settings } from "../support/settings.ts";

const LABELS = { app: "web", "pod-template-hash": "abc" };
const claimOf = (mode) => ({
  spec: { claims: ["data"] },
  persistentvolumeclaims: [{ key: "default/data", accessModes: [mode] }],
});

/** What a drain makes of a Deployment's only pod, under a budget that allows no disruption. */
function verdictOf({
  flags = ["--surge-lone-replicas"],
  keepsServing = true,
  maxReplicas = 2,
  desiredHealthy = 1,
  spec,
  ...facts
}) {
  const annotations = {
    "deployment.kubernetes.io/desired-replicas": "1",
    "deployment.kubernetes.io/max-replicas": String(maxReplicas),
  };
  const lone = pod("web-0", { node: "n", labels: LABELS, owner: { kind: "ReplicaSet", name: "web" }, ...spec });
  const budget = { key: "default/web", namespace: "default", selector: selectorOf({ app: "web" }), current: true };
  const state = cluster({
    pods: [lone],
    replicasets: [projectController({ metadata: { name: "web", annotations }, spec: { replicas: 1 } })],
    poddisruptionbudgets: [{ ...budget, disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy }],
    ...facts,
  });
  const context = {
    cluster: state,
    settings: settings(...flags),
    nowMs: 0,
    budgets: new Budgets(state),
    policy: { keepsServing },
  };
  const drain = planDrain(context, [lone]);
  return drain.block?.why ?? drain.kind;
}

const CASES = {
  "with the flag": [{}, "drainable"],
  "with a volume that many may write": [claimOf("ReadWriteMany"), "drainable"],
  "without the flag": [{ flags: [] }, "budget"],
  "in an ordinary scale-down": [{ keepsServing: false }, "budget"],
  "whose strategy allows no second pod": [{ maxReplicas: 1 }, "budget"],
  "with a ReadWriteOnce volume": [claimOf("ReadWriteOnce"), "budget"],
  "whose budget wants two": [{ desiredHealthy: 2 }, "budget"],
  "that bars its like from its zone": [
    { spec: { antiAffinity: [{ ...term({ app: "web" }), topologyKey: ZONE_LABEL }] } },
    "budget",
  ],
  "that a Service selects by revision": [
    { services: [{ key: "default/web", namespace: "default", selector: selectorOf(LABELS) }] },
    "budget",
  ],
};

for (const [name, [setting, verdict]] of Object.entries(CASES)) {
  test(`a lone replica ${name} is ${verdict === "budget" ? "not " : ""}surged`, () =>
    assert.equal(verdictOf(setting), verdict));
}
