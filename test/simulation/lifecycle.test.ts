import assert from "node:assert/strict";
import { test } from "node:test";
import { runLifecycle } from "./lifecycle.ts";

const FIRST = Number(process.env.LIFECYCLE_FIRST ?? 1);
const SEEDS = Number(process.env.LIFECYCLE_SEEDS ?? 24);

test(`due nodes are replaced within the rules, under the faults and kills of ${SEEDS} seeds`, async () => {
  const failures = [];
  const total = { pods: 0, evictions: 0 };
  for (let seed = FIRST; seed < FIRST + SEEDS; seed++) {
    try {
      const { pods, evictions } = await runLifecycle(seed);
      total.pods += pods;
      total.evictions += evictions;
    } catch (error) {
      failures.push(`${error.message} (LIFECYCLE_FIRST=${seed} LIFECYCLE_SEEDS=1)`);
    }
  }
  assert.deepEqual(failures, []);
  assert.ok(total.evictions <= 1.05 * total.pods, `${total.evictions} evictions of ${total.pods} pods`);
});

for (const [flag, failure] of Object.entries({
  "--repair-nodes=false": /Progress: faulty-0/,
  "--load-balancer-drain-delay=0s": /Balancer:/,
  "--volume-detach-timeout=0s": /Volume:/,
  "--drain-deadline=40s": /Hold:|ran marked-0/,
  "--surge-lone-replicas=false": /Service: lone|Progress: guarded-2/,
}))
  test(`the run fails with ${flag}`, () => assert.rejects(runLifecycle(1, { flags: [flag] }), failure));
