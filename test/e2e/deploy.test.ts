// The chart and the Puppet module on a real control plane. There is no kubelet, so the test runs the pod's command.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import { OPTIONS, renderAksEngine } from "../../src/cli/commands/manifest.ts";
import { parseArguments } from "../../src/cli/flags/syntax.ts";
import { GROUP_LABEL, installClusterApi, startClusterApi } from "../fakes/clusterapi.ts";
import { apiModel, readManifest } from "../support/aks-engine.ts";
import { collectionOf } from "../support/api.ts";
import { BRISK_TIMERS, startBellows } from "../support/bellows.ts";
import { CHART, helmOrSkip, objectOf } from "../support/helm.ts";
import { startKubelets } from "../support/kubelets.ts";
import { deployment } from "../support/objects.ts";
import { startPlane } from "../support/plane.ts";
import { ONE_POOL, puppetOrSkip } from "../support/puppet.ts";
import { OLDEST_KUBERNETES_VERSION, serversOf, toolOrSkip } from "../support/tools.ts";

const NAMESPACE = "autoscaler";
const NAME = "ca-clusterapi-cluster-autoscaler";
const VALUES = {
  cloudProvider: "clusterapi",
  autoDiscovery: { clusterName: "test" },
  // Or the autoscaler would buy a node for its own pod.
  replicaCount: 0,
  policy: { version: 1 },
};
const WITNESS_TAINT = { key: "witness", effect: "NoSchedule" };

let plane, kubelets, cloud;

before(async () => {
  plane = await startPlane({ scheduler: true, controllers: ["deployment", "replicaset"] });
  kubelets = await startKubelets(plane);
  await installClusterApi(plane);
  cloud = await startClusterApi(plane, { kubelets });
  await cloud.addGroup({ name: "main", cpu: 4, max: 2 });
  await cloud.addGroup({ name: "witness", cpu: 4, max: 1, taints: [WITNESS_TAINT] });
  cloud.run();
});

after(async () => {
  await cloud?.stop();
  kubelets?.stop();
  await plane?.stop();
});

/** Installs or upgrades the release, and writes the policy where the command will look, as the kubelet would. */
async function release(helm, values) {
  await helm(["upgrade", "--install", "ca", CHART, "--create-namespace", `--namespace=${NAMESPACE}`], values);
  const { data } = await plane.api.get(`/api/v1/namespaces/${NAMESPACE}/configmaps/${NAME}-policy`);
  fs.writeFileSync(path.join(plane.dir, "policy.yaml"), data["policy.yaml"]);
}

async function runReleasedCommand() {
  const { spec } = (await plane.api.get(`/apis/apps/v1/namespaces/${NAMESPACE}/deployments/${NAME}`)).spec.template;
  const flags = spec.containers[0].command.slice(1).map((flag) => flag.replace("/etc/bellows", plane.dir));
  const user = await plane.serviceAccount(NAMESPACE, spec.serviceAccountName);
  return startBellows(plane, { flags: [...BRISK_TIMERS, ...flags], user });
}

const scale = (workload, replicas) => plane.api.patch(workload, { spec: { replicas } });
const machines = () => cloud.machines("main");

function untilSize(bellows, group, size) {
  const reached = async () => (await cloud.target(group)) === size && (await cloud.machines(group)).length === size;
  return bellows.until(`${group} to have ${size} machines`, reached);
}

/** Spare capacity of 3 CPUs, on nodes of 4: `keep` asks for it, and `drop` gives it up. */
async function assertKeepsSpareNode(bellows, { web, witness }, { keep, drop }) {
  await keep();
  await untilSize(bellows, "main", 1);
  const spare = await machines();

  // A younger node comes and goes, so scale-down has had its chance at the spare one.
  await scale(witness, 1);
  await bellows.until("the witness to run", () => kubelets.running("witness").length === 1);
  await scale(witness, 0);
  await untilSize(bellows, "witness", 0);
  assert.deepEqual(await machines(), spare);

  await scale(web, 1);
  await untilSize(bellows, "main", 2);
  await scale(web, 2);
  await bellows.until("real pods to take the last room", () => kubelets.running("web").length === 2);

  await drop();
  await scale(web, 0);
  await untilSize(bellows, "main", 0);
}

test("the released command runs with the release's account", async (t) => {
  const helm = await helmOrSkip(t, plane.kubeconfig);
  if (!helm) return;
  await release(helm, VALUES);
  const bellows = await runReleasedCommand();
  t.after(() => bellows.stop());

  const onWitness = { nodeSelector: { [GROUP_LABEL]: "witness" }, tolerations: [WITNESS_TAINT] };
  const workloads = {
    web: await plane.api.create(deployment({ name: "web", cpu: 3, replicas: 0 })),
    witness: await plane.api.create(deployment({ name: "witness", cpu: 1, replicas: 0, spec: onWitness })),
  };

  await t.test("it scales up, drains a node and scales to zero", async () => {
    await scale(workloads.web, 2);
    await bellows.until("the large pods to run", () => kubelets.running("web").length === 2);
    const small = await plane.api.create(deployment({ name: "small", cpu: 1, replicas: 2 }));
    await bellows.until("a small pod on each node", () => kubelets.running("small").length === 2);
    await scale(workloads.web, 0);
    await untilSize(bellows, "main", 1);
    assert.deepEqual([kubelets.evictions().map(({ app }) => app), kubelets.lost()], [["small"], []]);
    await scale(small, 0);
    await untilSize(bellows, "main", 0);
  });

  await t.test("headroom, added with no restart, buys a node, keeps it, refills and yields at the limit", () => {
    const headroom = [{ name: "spare", slot: { cpu: 3 }, slots: 1 }];
    return assertKeepsSpareNode(bellows, workloads, {
      keep: () => release(helm, { ...VALUES, policy: { headroom } }),
      drop: () => release(helm, VALUES),
    });
  });

  await t.test("the API server accepts what Puppet writes, and its pause pods do what headroom does", async (t) => {
    const puppet = await puppetOrSkip(t);
    if (!puppet) return;
    const spare = `${ONE_POOL}, enable_overprovisioning => true, reserved_millicores_per_replica => 3000`;
    const { builtIn, classic } = await puppet.compile({
      builtIn: { parameters: `${spare}, aws_region => 'eu-west-1'` },
      classic: { parameters: `${spare}, nodes_per_replica => 10, proportional_image => 'r.example/cpa'` },
    });
    const submit = (object, query) =>
      plane.api.call("POST", `${collectionOf(object)}?fieldValidation=Strict${query}`, object);
    const isPrerequisite = ({ kind }) => kind === "Namespace" || kind === "PriorityClass";
    for (const object of [...classic.objects, ...builtIn.objects]) {
      await submit(object, isPrerequisite(object) ? "" : "&dryRun=All");
    }
    const pause = objectOf(classic.objects, "Deployment", "overprovisioning");
    await assertKeepsSpareNode(bellows, workloads, { keep: () => submit(pause, ""), drop: () => scale(pause, 0) });
  });

  assert.deepEqual(bellows.forbidden(), []);
});

/** The paths in `sent` that `stored` lacks. An old API server drops the fields that it does not know, and says nothing. */
const dropped = (sent, stored, at = "") =>
  Object.entries(sent).flatMap(([key, value]) => {
    if (value && stored[key] === undefined) return [`${at}.${key}`];
    return value && typeof value === "object" ? dropped(value, stored[key], `${at}.${key}`) : [];
  });

test("the oldest Kubernetes takes the chart and the AKS Engine addon", async (t) => {
  const version = OLDEST_KUBERNETES_VERSION;
  if (!(await toolOrSkip(t, `Kubernetes ${version}`, process.env, () => serversOf(version)))) return;
  const oldest = await startPlane({ release: version });
  t.after(() => oldest.stop());

  const agentPoolProfiles = [{ name: "a", count: 1, availabilityProfile: "AvailabilitySet" }];
  for (const parts of [{}, { properties: { agentPoolProfiles } }]) {
    const file = path.join(oldest.dir, "apimodel.json");
    fs.writeFileSync(file, JSON.stringify(apiModel(parts)));
    for (const object of readManifest((await renderAksEngine(file, parseArguments(OPTIONS, []))).output).objects) {
      const stored = await oldest.api.call("POST", `${collectionOf(object)}?dryRun=All`, object);
      assert.deepEqual(dropped(object, stored), []);
    }
  }

  const helm = await helmOrSkip(t, oldest.kubeconfig);
  if (!helm) return;
  await helm(["install", "ca", CHART, "--namespace=kube-system"], {
    cloudProvider: "externalgrpc",
    externalGrpc: { address: "127.0.0.1:8087" },
    extraContainers: [{ name: "provider", image: "r.example/provider:1" }],
    policy: { version: 1 },
  });
  const { items } = await oldest.api.get("/apis/policy/v1beta1/namespaces/kube-system/poddisruptionbudgets");
  assert.equal(items[0].spec.maxUnavailable, 1);
});
