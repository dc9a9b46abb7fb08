import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { CLUSTER_ROLE_RULES, ROLE_RULES } from "../../../src/manifests/rbac.ts";
import { FakeOci } from "../../fakes/oci.ts";
import { OVER_LIMIT } from "../../fakes/oci-pool.ts";
import { startBellows } from "../../support/bellows.ts";
import { scaleFromZeroAndBack } from "../../support/provider-e2e.ts";
import { tofuOrSkip } from "../../support/tofu.ts";

const NAME = "cluster-autoscaler-oci-oke-cluster-autoscaler";
const DEPLOYMENT = `/apis/apps/v1/namespaces/kube-system/deployments/${NAME}`;
const RBAC = "/apis/rbac.authorization.k8s.io/v1";

const nodesOf = (pool) =>
  pool.live.filter(({ id }) => id).map(({ id, address }) => ({ name: address, providerID: `oci://${id}` }));

test("pods take a pool from zero and back, past a cheaper one whose failed nodes have no id", async (t) => {
  const cloud = await new FakeOci().start();
  t.after(() => cloud.close());
  const cheap = cloud.add("nodepool", { name: "cheap", shapeConfig: { ocpus: 2, memoryInGBs: 8 } });
  const dear = cloud.add("instancepool", { name: "dear" });
  cheap.launchError = OVER_LIMIT;

  const { bellows, plane } = await scaleFromZeroAndBack(t, () => ({
    flags: ["--cloud-provider=oci", `--nodes=0:5:${cheap.id}`, `--nodes=0:5:${dear.id}`],
    env: cloud.env,
    settle() {
      cloud.settle();
      return cloud.pools.flatMap(nodesOf);
    },
    target: () => cheap.size + dear.size,
  }));
  assert.ok(bellows.log().includes(OVER_LIMIT.message));
  assert.deepEqual([dear.victims, cloud.server.surprises, await bellows.forbidden()], [[], [], []]);
  await bellows.stop();

  await t.test("Terraform's deployment", (t) => checkTerraformDeployment(t, plane, cloud));
});

async function checkTerraformDeployment(t, plane, cloud) {
  const { tofu, module } = (await tofuOrSkip(t)) ?? {};
  if (!tofu) return;
  const folder = "modules/deployment";
  const write = (name, content) => fs.writeFileSync(path.join(module, folder, name), JSON.stringify(content));
  const [web, batch] = ["web", "batch"].map((name) => cloud.add("nodepool", { name }));
  const bounded = (pool, min_size) => ({ id: pool.id, min_size, max_size: 3 });
  async function apply(pools) {
    const helm_values = { "extraArgs.enforce-node-group-min-size": "true", "extraArgs.scale-down-unneeded-time": "7m" };
    write("terraform.tfvars.json", {
      image: "registry.example:5000/bellows:1.0",
      region: "us-phoenix-1",
      pools,
      helm_values,
    });
    await tofu(folder, "apply", "-auto-approve");
    return (await plane.api.get(DEPLOYMENT)).spec.template.spec;
  }
  const valuesOf = (flag, { containers }) =>
    containers[0].command.filter((word) => word.startsWith(`${flag}=`)).map((word) => word.slice(flag.length + 1));

  write("provider.tf.json", { provider: { helm: { kubernetes: { config_path: plane.kubeconfig } } } });
  await tofu(folder, "init");
  // As the terraform-oci-oke module leaves it: applied with kubectl, and owned by no release.
  await plane.api.create({
    apiVersion: "v1",
    kind: "ServiceAccount",
    metadata: { name: NAME, namespace: "kube-system" },
  });
  const first = await apply({ web: bounded(web, 0) });

  await t.test("has Bellows's rights, the image and the values", async () => {
    assert.deepEqual((await plane.api.get(`${RBAC}/clusterroles/${NAME}`)).rules, CLUSTER_ROLE_RULES);
    assert.deepEqual((await plane.api.get(`${RBAC}/namespaces/kube-system/roles/${NAME}`)).rules, ROLE_RULES);
    assert.equal(first.containers[0].image, "registry.example:5000/bellows:1.0");
    assert.deepEqual(valuesOf("--scale-down-unneeded-time", first), ["7m"]);
    assert.equal(valuesOf("--balancing-ignore-label", first).length, 4);
  });

  await t.test("follows the pool map, and its command grows a pool as the instance principal", async (t) => {
    const pod = await apply({ batch: bounded(batch, 1) });
    assert.deepEqual([valuesOf("--nodes", first), valuesOf("--nodes", pod)], [[`0:3:${web.id}`], [`1:3:${batch.id}`]]);
    const [{ command, env }] = pod.containers;
    const stated = Object.fromEntries(env.flatMap(({ name, value }) => (value ? [[name, value]] : [])));
    cloud.callers.length = 0;
    const bellows = await startBellows(plane, {
      flags: command.slice(1),
      env: { ...stated, ...cloud.env, ...(await cloud.identity.serveInstancePrincipal()) },
      user: await plane.serviceAccount("kube-system", pod.serviceAccountName),
    });
    t.after(() => bellows.stop());
    await bellows.until("the pool to reach its minimum", () => batch.size === 1);
    assert.deepEqual([[...new Set(cloud.callers)], await bellows.forbidden()], [["instance"], []]);
  });

  await t.test("is removed on destroy", async () => {
    await tofu(folder, "destroy", "-auto-approve");
    assert.equal(await plane.api.find(DEPLOYMENT), undefined);
  });
}
