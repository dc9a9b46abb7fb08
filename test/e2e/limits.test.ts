// Quotas, caps and minimums with the real command, API server and scheduler, over a fake Compute Engine.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { promisify } from "node:util";
import { FakeGce } from "../fakes/gce.ts";
import { PROJECT, ZONE } from "../fakes/google-auth.ts";
import { bellowsCommand, startBellows } from "../support/bellows.ts";
import { capacityQuota, quotaDefinition } from "../support/capacity-quotas.ts";
import { startKubelets } from "../support/kubelets.ts";
import { pod } from "../support/objects.ts";
import { startPlane } from "../support/plane.ts";

const POLICY = `version: 1
prices: [{ group: pool-, perHour: 1 }]
spendingCaps: [{ name: thrift, perHour: 1, group: pool-capped }]
minimums: [{ name: standby, group: pool-warm, nodes: 2 }]
`;

let plane;
let kubelets;
let gce;
let bellows;

const start = () =>
  startBellows(plane, {
    env: gce.env,
    flags: [
      "--cloud-provider=gce",
      "--node-group-auto-discovery=mig:namePrefix=pool-,max=5",
      "--capacity-quotas-enabled",
      `--policy-file=${join(plane.dir, "policy.yaml")}`,
    ],
  });

before(async () => {
  [plane, gce] = await Promise.all([startPlane({ scheduler: true }), FakeGce.start()]);
  kubelets = await startKubelets(plane);
  await plane.install([quotaDefinition("v1alpha1")]);
  for (const team of ["quota", "capped", "warm"])
    gce.addGroup(`pool-${team}`, {
      machineType: "n2-standard-4",
      kubeEnv: `AUTOSCALER_ENV_VARS: node_labels=team=${team}`,
    });
  writeFileSync(join(plane.dir, "policy.yaml"), POLICY);
  bellows = await start();
});

after(async () => {
  await bellows?.stop();
  kubelets?.stop();
  await Promise.all([plane?.stop(), gce?.server.close()]);
});

const statusOf = (quota, what, holds) =>
  bellows.until(what, async () => {
    const { status } = await plane.api.get(quota);
    return status && holds(status) && status;
  });
const conditionsOf = ({ conditions }) => conditions.map(({ type, status, reason }) => `${type} ${status} ${reason}`);
const sized = (team, count) => bellows.until(`${count} nodes of ${team}`, () => gce.target(`pool-${team}`) === count);

/** Creates two pods that need a node each, and waits until one is told that it is held back. */
async function holdsOneBack(team, cause) {
  for (const i of [0, 1])
    await plane.api.create(pod({ name: `${team}-${i}`, cpu: 3, spec: { nodeSelector: { team } } }));
  const event = await bellows.until(`an event that says ${cause}`, async () =>
    (await plane.api.list("/api/v1/namespaces/default/events")).find(({ message }) => message.includes(cause)),
  );
  assert.equal(event.reason, "NotTriggerScaleUp");
  await sized(team, 1);
}

test("a CapacityQuota in v1alpha1 holds a pod back until it is raised, and shows what is used", async () => {
  const selector = { matchLabels: { team: "quota" } };
  const quota = await plane.api.create(capacityQuota("team", { cpu: 4, nodes: "9" }, selector, "v1alpha1"));
  const status = await statusOf(quota, "a status", () => true);
  assert.deepEqual(status.used.resources, { cpu: "0", nodes: "0" });
  assert.deepEqual(conditionsOf(status), [
    "cluster-autoscaler.kubernetes.io/valid True ValidationSucceeded",
    "Reconciled True ReconciliationSucceeded",
  ]);
  await holdsOneBack("quota", "CapacityQuota/team, which allows 4 CPU");

  gce.settle();
  const [name] = gce.machines("pool-quota");
  await kubelets.join({ name, providerID: `gce://${PROJECT}/${ZONE}/${name}`, labels: { team: "quota" } });
  await statusOf(quota, "the node to count", ({ used }) => used.resources.cpu === "4" && used.resources.nodes === "1");
  await plane.api.patch(quota, { spec: { limits: { resources: { cpu: 8 } } } });
  await sized("quota", 2);
  await statusOf(quota, "the new generation", ({ observedGeneration }) => observedGeneration === 2);
});

test("a cap and a minimum show in events, metrics and the commands", async () => {
  await sized("warm", 2);
  await holdsOneBack("capped", "spending cap thrift of $1.00 an hour");
  const metrics = await (await fetch(`${bellows.url}/metrics`)).text();
  assert.match(metrics, /^bellows_spending_cap_used_dollars_per_hour\{cap="thrift"\} 1$/m);
  assert.match(metrics, /^bellows_pending_pods\{reason="spending-cap"\} 1$/m);
  assert.match(metrics, /^bellows_scheduled_min_nodes\{node_group=".*pool-warm"\} 2$/m);

  const [program, ...args] = bellowsCommand();
  const { stdout } = await promisify(execFile)(program, [
    ...args,
    "explain",
    `--kubeconfig=${bellows.user.kubeconfig}`,
  ]);
  assert.match(stdout, /spending cap/);
});

test("v1beta1 is read too, and an invalid selector is told in the status", async () => {
  await bellows.stop();
  const definition = quotaDefinition("v1beta1");
  const [alpha] = quotaDefinition("v1alpha1").spec.versions;
  const versions = [...definition.spec.versions, { ...alpha, served: false, storage: false }];
  await plane.api.patch(definition, { spec: { versions } });
  bellows = await start();
  const selector = { matchExpressions: [{ key: "team", operator: "In" }] };
  const quota = await plane.api.create(capacityQuota("broken", { nodes: 0 }, selector));
  const status = await statusOf(quota, "a status", () => true);
  assert.deepEqual(conditionsOf(status), [
    "cluster-autoscaler.kubernetes.io/valid False ValidationFailed",
    "Reconciled False ReconciliationFailed",
  ]);
  assert.equal(status.conditions[0].message, "spec.selector: In on team needs values.");
});
