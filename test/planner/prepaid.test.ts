import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { HOUR_MS } from "../../src/model/duration.ts";
import { EMPTY_POLICY } from "../../src/model/policy.ts";
import { pod, pods, term } from "../support/facts.ts";
import { bought, NOW_MS, planFor, withTrend } from "../support/planning.ts";
import { evictions, on, simulate } from "../support/simulated.ts";

const policyOf = (...prepaid) => ({ ...EMPTY_POLICY, prepaid });
const SPOT = { name: "spot", pricePerHour: 0.3 };
const reserved = (name, more) => ({ name: `reserved-${name}`, pricePerHour: 1, ...more });

/** Each pod needs a node to itself. */
function buy(count, groups, rules, { spec, pods: running = [], ...world } = {}) {
  const waiting = pods(count, "web", { cpu: 3, labels: { app: "web" }, ...spec });
  return bought(
    planFor({ groups: [...groups, SPOT], policy: policyOf(...rules), pods: [...running, ...waiting], ...world }),
  );
}
const total = (counts, prefix) =>
  Object.entries(counts).reduce((sum, [name, count]) => sum + (name.startsWith(prefix) ? count : 0), 0);

describe("buying", () => {
  const TWO = [{ group: "^reserved", nodes: 2 }];

  for (const [what, world] of Object.entries({
    "plain pods": {},
    "pods that keep apart": { spec: { antiAffinity: [term({ app: "web" })] } },
    "pods that come while more are expected": { memory: withTrend() },
    "balanced groups": { flags: ["--balance-similar-node-groups"] },
  })) {
    test(`a reservation fills before cheaper nodes, and no further, for ${what}`, () => {
      assert.deepEqual(buy(5, [reserved("a")], TWO, world), { "reserved-a": 2, spot: 3 });
    });

    test(`the groups of one rule share it, for ${what}`, () => {
      const counts = buy(5, [reserved("a"), reserved("b", { cpu: 5 })], TWO, world);
      assert.deepEqual([total(counts, "reserved"), counts.spot], [2, 3]);
    });
  }

  test("without the rule the cheaper nodes are bought", () => {
    assert.deepEqual(buy(5, [reserved("a")], []), { spot: 5 });
  });

  test("nothing is bought for a reservation's own sake", () => {
    assert.deepEqual(buy(0, [reserved("a")], TWO), {});
  });

  test("nodes that run and nodes that are on their way use it up", () => {
    const running = [pod("old", { cpu: 3, node: "reserved-a-0" })];
    const rules = [{ group: "^reserved", nodes: 3 }];
    const counts = buy(4, [reserved("a", { size: 1, target: 2 })], rules, { pods: running });
    assert.deepEqual(counts, { "reserved-a": 1, spot: 2 });
  });

  test("a savings plan covers the whole nodes that its amount pays for", () => {
    assert.deepEqual(buy(5, [reserved("a")], [{ group: "^reserved", perHour: 3.5 }]), { "reserved-a": 3, spot: 2 });
  });

  test("the first rule that matches a group decides", () => {
    const rules = [{ group: "reserved-a", nodes: 1 }, ...TWO];
    assert.deepEqual(buy(5, [reserved("a")], rules), { "reserved-a": 1, spot: 4 });
  });

  test("it lifts no maximum", () => {
    assert.deepEqual(buy(5, [reserved("a", { max: 1 })], TWO), { "reserved-a": 1, spot: 4 });
  });
});

describe("giving back", () => {
  const policy = policyOf({ group: "^reserved", nodes: 1 });

  test("of two underused nodes, the one that costs something goes", async () => {
    const { sim } = simulate([reserved("a", { size: 1 }), { ...SPOT, size: 1 }], [], { policy });
    sim.deploy("web", { cpu: 0.5, ...on("reserved-a-0", "spot-0", "spot-0") });
    await sim.run(HOUR_MS);
    assert.deepEqual(sim.targets, { "reserved-a": 1, spot: 0 });
  });

  test("an empty prepaid node goes like any other", () => {
    const plan = planFor({ groups: [reserved("a", { size: 1 })], policy });
    assert.deepEqual(
      [plan.nodes.get("reserved-a-0").reason.kind, plan.nodes.get("reserved-a-0").reason.sinceMs],
      ["unneeded", NOW_MS],
    );
  });

  test("consolidation moves pods into an unused reservation, once, and leaves the rest on cheap nodes", async () => {
    const { sim, bellows } = simulate([reserved("a"), { ...SPOT, size: 2 }], ["--consolidate"], { policy });
    sim.deploy("web", { cpu: 3, ...on("spot-0", "spot-1") });
    await sim.run(2 * HOUR_MS);
    assert.deepEqual([sim.targets, evictions(sim).length], [{ "reserved-a": 1, spot: 1 }, 1]);
    assert.equal(bellows.nodeReason("reserved-a-0").hold.why, "prepaid");
  });
});
