// The addon as AKS Engine would deploy it from the written model. There is no kubelet, so the test runs its command.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { FakeAzure } from "../../fakes/azure.ts";
import { CLIENT_ID, CLIENT_SECRET, SUBSCRIPTION, TENANT } from "../../fakes/azure-auth.ts";
import { RESOURCE_GROUP } from "../../fakes/azure-model.ts";
import { apiModel, bounds, fillMarkers, readManifest } from "../../support/aks-engine.ts";
import { collectionOf } from "../../support/api.ts";
import { BRISK_TIMERS, HURRIED_TIMERS, runBellows } from "../../support/bellows.ts";
import { scaleFromZeroAndBack } from "../../support/provider-e2e.ts";

const SCALE_SET = "k8s-linux-30819786-vmss";
const MASTER = {
  clientID: CLIENT_ID,
  clientSec: CLIENT_SECRET,
  subID: SUBSCRIPTION,
  tenantID: TENANT,
  rg: RESOURCE_GROUP,
};

async function render(plane, kubernetesConfig, ...args) {
  const config = Object.fromEntries([...HURRIED_TIMERS, ...BRISK_TIMERS].map((flag) => flag.slice(2).split("=")));
  // The second example of the addon's guide sets this threshold, above the default one.
  config.stderrthreshold = "3";
  const file = path.join(plane.dir, "apimodel.json");
  fs.writeFileSync(
    file,
    JSON.stringify(apiModel({ addon: { config, pools: [bounds("linux", "0", "4")] }, kubernetesConfig })),
  );
  const { code, stdout, stderr } = await runBellows(["manifest", "aks-engine", file, ...args]);
  assert.equal(code, 0, stderr);
  return stdout;
}

async function createAll(plane, objects, query = "") {
  for (const object of objects)
    await plane.api.call("POST", `${collectionOf(object)}?fieldValidation=Strict${query}`, object);
}

test("the rendered addon is accepted, and scales a scale set with its own account and Secret", async (t) => {
  const azure = await FakeAzure.start();
  t.after(() => azure.close());
  azure.addGroup(SCALE_SET);

  const { bellows } = await scaleFromZeroAndBack(t, async (plane) => {
    await createAll(plane, readManifest(await render(plane, { useManagedIdentity: true })).objects, "&dryRun=All");

    const model = JSON.parse(await render(plane, { useManagedIdentity: false }, "--write-model=-"));
    const { data } = model.properties.orchestratorProfile.kubernetesConfig.addons[1];
    const { objects, pod, container, flags } = readManifest(fillMarkers(atob(data), MASTER));
    await createAll(plane, objects);

    const env = {};
    for (const { name, value, valueFrom: { secretKeyRef: from } = {} } of container.env) {
      env[name] =
        value ?? atob((await plane.api.get(`/api/v1/namespaces/kube-system/secrets/${from.name}`)).data[from.key]);
    }
    return {
      flags,
      env: { ...env, ...azure.endpoints },
      user: await plane.serviceAccount("kube-system", pod.serviceAccountName),
      settle() {
        azure.settle();
        return azure.nodes();
      },
      target: () => azure.target(SCALE_SET),
    };
  });
  assert.match(bellows.log(), new RegExp(`Growing ${SCALE_SET} from 0`));
  assert.deepEqual([await bellows.forbidden(), azure.server.surprises], [[], []]);
});
