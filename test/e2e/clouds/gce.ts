import assert from "node:assert/strict";
import { test } from "node:test";
import { FakeGce } from "../../fakes/gce.ts";
import { PROJECT, ZONE } from "../../fakes/google-auth.ts";
import { scaleFromZeroAndBack } from "../../support/provider-e2e.ts";

const DONGLE = "example.com/dongle";

test("pods that ask for an extended resource take its group from zero and back", async (t) => {
  const gce = await FakeGce.start();
  t.after(() => gce.server.close());
  const machineType = "n2-custom-2-2816";
  gce.addGroup("pool-malformed", { machineType, kubeEnv: `AUTOSCALER_ENV_VARS: extended_resources=${DONGLE}=many` });
  gce.addGroup("pool-dongles", {
    machineType,
    kubeEnv: `AUTOSCALER_ENV_VARS: os=linux;extended_resources=${DONGLE}=1`,
  });

  const { bellows } = await scaleFromZeroAndBack(t, () => ({
    flags: ["--cloud-provider=gce", "--node-group-auto-discovery=mig:namePrefix=pool-,max=5"],
    env: gce.env,
    workload: { cpu: "100m", extended: { [DONGLE]: "1" } },
    settle() {
      gce.settle();
      const resources = { cpu: "2", memory: "2740Mi", [DONGLE]: "1" };
      return gce
        .machines("pool-dongles")
        .map((name) => ({ name, providerID: `gce://${PROJECT}/${ZONE}/${name}`, resources }));
    },
    target: () => gce.target("pool-dongles") + gce.target("pool-malformed"),
  }));

  assert.match(bellows.log(), /pool-malformed.*extended_resources.*many.* is ignored/);
  assert.deepEqual(gce.server.surprises, []);
});
