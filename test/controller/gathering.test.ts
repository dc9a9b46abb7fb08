// Pods that come together are bought for together, and that wait costs no pod its turn.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { EMPTY_POLICY } from "../../src/model/policy.ts";
import { pod } from "../support/facts.ts";
import { bought, NOW_MS, planFor, reasonOf } from "../support/planning.ts";
import { growths, simulate } from "../support/simulated.ts";

const GAP_MS = 200;

/** Adds a pod every fifth of a second for so long. */
async function stream(sim, spanMs, spec = { cpu: 1 }) {
  const workload = sim.deploy("stream", { replicas: 0, ...spec });
  for (let ms = 0; ms < spanMs; ms += GAP_MS) {
    workload.scale(workload.replicas + 1);
    await sim.run(GAP_MS);
  }
}

async function started(flags = [], options = {}) {
  const { sim } = simulate([{ name: "g", max: 100, bootMs: 2 * MINUTE_MS }], flags, options);
  await sim.run(5 * SECOND_MS);
  return sim;
}

describe("arriving pods", () => {
  test("a lone pod is bought for within a second", async () => {
    const sim = await started();
    sim.deploy("web", { cpu: 1 });
    await sim.run(SECOND_MS);
    assert.deepEqual(growths(sim), ["g 0->1"]);
  });

  test("a deploy that takes eight seconds is one purchase", async () => {
    const sim = await started();
    await stream(sim, 8 * SECOND_MS);
    await sim.run(10 * SECOND_MS);
    assert.deepEqual(growths(sim), ["g 0->10"]);
  });

  test("so is one of ten seconds, where a node was seen to boot in 18", async () => {
    const { sim } = simulate([{ name: "g", max: 100, bootMs: 18 * SECOND_MS }]);
    sim.deploy("first", { cpu: 4 });
    await sim.run(MINUTE_MS);
    await stream(sim, 10 * SECOND_MS, { cpu: 2 });
    await sim.run(5 * SECOND_MS);
    assert.deepEqual(growths(sim), ["g 0->1", "g 1->26"]);
  });

  const grpc = ["--expander=grpc", "--grpc-expander-url=x:1", "--grpc-expander-cert=x"];
  for (const [how, flags] of [
    ["", []],
    [", also when a remote expander must be asked first", grpc],
  ] as const) {
    test(`a stream without end is bought for every 15 seconds${how}`, async () => {
      const answerLate = async () => sim.clock.sleep(SECOND_MS).then(() => ["g"]);
      const sim = await started(flags, { expander: { bestOptions: answerLate } });
      await stream(sim, 35 * SECOND_MS, { cpu: 0.5 });
      assert.equal(growths(sim).length, 2);
    });
  }
});

describe("while pods are being gathered", () => {
  const gathering = (world) => planFor({ gathersUntilMs: NOW_MS + SECOND_MS, ...world });

  test("nothing is bought, a pod that fits is told so, and the loop wakes at the end", () => {
    const plan = gathering({
      groups: [{ name: "g", size: 1 }],
      pods: [pod("first", { cpu: 3 }), pod("second", { cpu: 3 })],
    });
    assert.deepEqual([bought(plan), plan.wakeAtMs], [{}, NOW_MS + SECOND_MS]);
    assert.deepEqual(plan.pods.map(({ reason }) => reason.kind).sort(), ["deferred", "fits-existing"]);
  });

  test("a pod that no group can help keeps its reason", () => {
    const plan = gathering({ groups: [{ name: "g" }], pods: [pod("huge", { cpu: 9 }), pod("web", { cpu: 1 })] });
    assert.deepEqual([reasonOf(plan, "huge").kind, reasonOf(plan, "web").kind], ["no-group", "deferred"]);
  });

  const pinned = { pods: [pod("web", { cpu: 3, nodeSelector: { pool: "web" } })] };
  const groups = (other) => [
    { name: "other", labels: { pool: "other" }, ...other },
    { name: "web", labels: { pool: "web" } },
  ];
  const spare = {
    name: "spare",
    slot: { cpu: 1000 },
    amount: { kind: "fixed", slots: 1 },
    nodeSelector: { pool: "other" },
    tolerations: [],
    windows: [],
  };

  test("headroom does not take the last node under a limit", () => {
    const policy = { ...EMPTY_POLICY, headroom: [spare] };
    const plan = gathering({ ...pinned, groups: groups(), flags: ["--max-nodes-total=1"], policy });
    assert.deepEqual(bought(plan), { web: 1 });
  });

  test("nor does an enforced minimum", () => {
    const flags = ["--max-nodes-total=1", "--enforce-node-group-min-size"];
    assert.deepEqual(bought(gathering({ ...pinned, groups: groups({ min: 1, size: 0 }), flags })), { web: 1 });
  });
});
