import assert from "node:assert/strict";
import { test } from "node:test";
import { FakeAzure, SPOT_STOCK_OUT } from "../../fakes/azure.ts";
import { CLUSTER_KEY } from "../../fakes/azure-arm-template.ts";
import { CLIENT_SECRET } from "../../fakes/azure-auth.ts";
import { scaleFromZeroAndBack } from "../../support/provider-e2e.ts";

test("pods take a scale set from zero and back, past a cheaper one that is sold out", async (t) => {
  const azure = await FakeAzure.start();
  t.after(() => azure.close());
  const tags = { cluster: "prod", min: "0", max: "5" };
  const spot = azure.addGroup("spot", { tags, profile: { priority: "Spot" } });
  spot.launchError = SPOT_STOCK_OUT;
  // Dearer by the estimate too, so the order holds before the prices have arrived.
  azure.addGroup("regular", { tags, sku: "Standard_E4s_v5" });

  const { bellows } = await scaleFromZeroAndBack(t, () => ({
    flags: ["--cloud-provider=azure", "--node-group-auto-discovery=label:cluster=prod"],
    env: azure.env,
    settle() {
      azure.settle();
      return azure.nodes().map((node) => ({ ...node, resources: { memory: "32Gi" } }));
    },
    target: () => azure.target("spot") + azure.target("regular"),
  }));

  assert.match(bellows.log(), /VM\(s\) with the following constraints cannot be allocated/);
  assert.ok(!bellows.log().includes(CLIENT_SECRET));
  assert.deepEqual(azure.server.surprises, []);
});

test("pods take an availability set from zero and back, and no interface or disk is left", async (t) => {
  const azure = await FakeAzure.start();
  t.after(() => azure.close());
  const pools = azure.agentPools;
  pools.add("agentpool1");

  const { bellows } = await scaleFromZeroAndBack(t, () => ({
    flags: ["--cloud-provider=azure", "--nodes=0:5:agentpool1"],
    env: { ...azure.env, ...pools.env },
    settle() {
      pools.settle();
      return pools.nodes();
    },
    target: () => pools.target("agentpool1"),
  }));

  await bellows.until("the interfaces and disks to go", () => pools.parts.size === 0);
  assert.ok(!bellows.log().includes(CLUSTER_KEY));
  assert.deepEqual([azure.server.surprises, pools.overwritten], [[], []]);
});
