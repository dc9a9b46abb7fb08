// The comparison with kube-scheduler, with the device features that 1.34 has behind gates. A round is 160 comparisons.
import assert from "node:assert/strict";
import { test } from "node:test";
import { GATED_FIXTURES, randomGatedDevices } from "../scheduling/random-gated-devices.ts";
import { compareWithScheduler, ROUNDS } from "../support/scheduler-comparison.ts";

const GATES = ["DRAExtendedResource", "DRAConsumableCapacity", "DRAPartitionableDevices", "DRADeviceTaints"];

test("Bellows and kube-scheduler agree on extended resources, shares, partitions and device taints", async (t) => {
  const gates = `--feature-gates=${GATES.map((gate) => `${gate}=true`).join()}`;
  const { total, byRule, disagreements } = await compareWithScheduler(t, {
    fixtures: GATED_FIXTURES,
    makers: [randomGatedDevices],
    apiServerFlags: [gates, "--runtime-config=resource.k8s.io/v1alpha3=true"],
    schedulerFlags: [gates],
  });
  assert.deepEqual(disagreements, []);
  assert.equal(total, ROUNDS * 160);
  assert.ok(Math.min(byRule["fits-devices"], byRule.devices) > ROUNDS * 16, "claims are both met and refused");
  assert.ok(byRule.fits > ROUNDS, "pods with only an extended resource fit");
});
