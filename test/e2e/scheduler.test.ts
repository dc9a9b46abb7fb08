// Compares Bellows's "may this pod go on this node?" with the real kube-scheduler's, on seeded random clusters.
// A round is 320 comparisons, and 160 more for pods with device claims.
import assert from "node:assert/strict";
import { test } from "node:test";
import { DEVICE_FIXTURES, randomDevices } from "../scheduling/random-devices.ts";
import { FIXTURES, randomObjects } from "../scheduling/random-objects.ts";
import { compareWithScheduler, ROUNDS } from "../support/scheduler-comparison.ts";

test("Bellows and kube-scheduler agree on where a pod may go", async (t) => {
  const { total, byRule, disagreements } = await compareWithScheduler(t, {
    fixtures: [...FIXTURES, ...DEVICE_FIXTURES],
    makers: [randomObjects, randomDevices],
  });
  assert.deepEqual(disagreements, []);
  assert.equal(total, ROUNDS * 480);
  assert.ok(byRule.fits > ROUNDS * 32, "enough pods fit for a wrong refusal to show");
  assert.ok(Math.min(byRule["fits-devices"], byRule.devices) > ROUNDS * 16, "claims are both met and refused");
});
