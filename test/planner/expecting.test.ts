// Trends of demand, buying for the pods that they foretell, and buying for pods that spread over zones.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { MINUTE_MS } from "../../src/model/duration.ts";
import { ZONE_LABEL } from "../../src/model/labels.ts";
import { EMPTY_POLICY } from "../../src/model/policy.ts";
import { decodeState, encodeState } from "../../src/model/stored/format.ts";
import { EMPTY_STORED_STATE } from "../../src/model/stored-state.ts";
import { pod, pods, spread, taint, toleration } from "../support/facts.ts";
import { bought, NOW_MS, planFor, withTrend } from "../support/planning.ts";
import { evictions, growths, on, simulate } from "../support/simulated.ts";

// Pods of three cores leave a quarter of a small node unused, and a sixteenth of a large one.
const groupsOf = (large) => [
  { name: "full", cpu: 3, size: 1, max: 1 },
  { name: "small", cpu: 4, pricePerHour: 4 },
  { name: "large", cpu: 16, pricePerHour: 16, ...large },
];
const SIZE = { cpu: 3, memory: 12 };

function buyForOne({ large, recent, ...world } = {}) {
  const running = pod("recent", { ...SIZE, node: "full-0", createdMs: world.nowMs ?? NOW_MS, ...recent });
  return planFor({ groups: groupsOf(large), pods: [running, pod("web", SIZE)], memory: withTrend(), ...world });
}

describe("a trend", () => {
  /** What one pod is bought after the demand has been so many pods in turn, at these intervals. */
  function boughtAfter(counts, gapMinutes = 10, restMinutes = 0) {
    let [memory, nowMs] = [EMPTY_STORED_STATE, NOW_MS];
    const world = (count, ...more) => ({
      groups: [{ name: "full", cpu: 90, pods: count + 1, size: 1, max: 1 }, ...groupsOf().slice(1)],
      pods: [...pods(count, "app", { ...SIZE, node: "full-0", createdMs: nowMs }), ...more],
      memory,
      nowMs,
    });
    for (const count of counts) {
      nowMs += gapMinutes * MINUTE_MS;
      // Each pass is another leader's.
      memory = decodeState(encodeState(planFor(world(count)).stored, nowMs)).stored;
    }
    nowMs += restMinutes * MINUTE_MS;
    return bought(planFor(world(counts.at(-1), pod("last", { node: "full-0" }), pod("web", SIZE))));
  }

  test("comes of repeated changes, up or down", () => assert.deepEqual(boughtAfter([5, 25, 5]), { large: 1 }));
  test("does not come of steady demand", () => assert.deepEqual(boughtAfter([25, 25, 25]), { small: 1 }));
  test("does not come of one burst", () => assert.deepEqual(boughtAfter([5, 25, 25]), { small: 1 }));
  test("does not come of one burst in steps", () => assert.deepEqual(boughtAfter([5, 15, 25], 1), { small: 1 }));
  test("ends after twelve unneeded times", () => assert.deepEqual(boughtAfter([5, 25, 5], 10, 111), { small: 1 }));

  test("is not sampled while an evicted pod of a StatefulSet may have yet to come back", () => {
    const changesAfter = (minutes) => {
      const evicted = [{ node: "gone", atMs: NOW_MS - minutes * MINUTE_MS, repeats: 0, untilMs: NOW_MS }];
      const demand = new Map([["cpu", { perHour: 1, changes: [] }]]);
      const memory = { ...EMPTY_STORED_STATE, demand, evictions: new Map([["StatefulSet default/db", evicted]]) };
      return planFor({ groups: [{ name: "g", size: 1 }], memory }).stored.demand.get("cpu").changes.length;
    };
    assert.deepEqual([changesAfter(1), changesAfter(6)], [0, 1]);
  });

  for (const kind of ["ReplicaSet", "StatefulSet"]) {
    test(`does not come of Bellows's own evictions from a ${kind}`, async () => {
      const { sim, bellows } = simulate([{ name: "g", size: 4 }], ["--scale-down-unneeded-time=1m"]);
      sim.deploy("web", { kind, cpu: 0.5, stopMs: 20_000, ...on("g-0", "g-1", "g-2", "g-3") });
      await sim.run(8 * MINUTE_MS);
      assert.deepEqual([evictions(sim).length, bellows.plan.stored.demand.get("cpu").changes], [3, []]);
    });
  }
});

describe("while more pods are expected", () => {
  test("one pod gets the node that those would fill best, and only one", () => {
    assert.deepEqual(bought(buyForOne()), { large: 1 });
    assert.deepEqual(bought(buyForOne({ memory: EMPTY_STORED_STATE })), { small: 1 });
  });

  test("nothing is bought while no pod waits", () => {
    const running = pod("recent", { ...SIZE, node: "full-0", createdMs: NOW_MS });
    assert.deepEqual(bought(planFor({ groups: groupsOf(), pods: [running], memory: withTrend() })), {});
  });

  test("a weak trend does not pay for a large node", () => {
    assert.deepEqual(bought(buyForOne({ memory: withTrend(0.3) })), { small: 1 });
  });

  test("pods that could not run on the node count for nothing", () => {
    assert.deepEqual(bought(buyForOne({ recent: { nodeSelector: { pool: "other" } } })), { small: 1 });
  });

  test("the trend of one pool says nothing of another", () => {
    const tolerant = { ...SIZE, tolerations: [toleration("batch")] };
    const both = [pod("recent", { ...tolerant, node: "full-0", createdMs: NOW_MS }), pod("web", tolerant)];
    assert.deepEqual(bought(buyForOne({ large: { taints: [taint("batch")] }, pods: both })), { small: 1 });
  });

  const capOf = (perHour) => ({ ...EMPTY_POLICY, spendingCaps: [{ name: "cap", group: "small|large", perHour }] });
  for (const [limit, world] of Object.entries({
    "a group's maximum": { large: { max: 0 } },
    "--cores-total": { flags: ["--cores-total=0:18"] },
    "a spending cap": { policy: capOf(15) },
  })) {
    test(`${limit} holds, and the pod gets a smaller node`, () => {
      assert.deepEqual(bought(buyForOne(world)), { small: 1 });
    });
  }

  test("room for the pods to come is not bought with what a limit leaves for one that waits", () => {
    const running = pod("recent", { ...SIZE, node: "full-0", createdMs: NOW_MS });
    const plan = planFor({
      groups: [...groupsOf(), { name: "own", labels: { pool: "own" }, pricePerHour: 5 }],
      pods: [running, pod("web", { cpu: 3.5 }), pod("picky", { cpu: 1, nodeSelector: { pool: "own" } })],
      flags: ["--cores-total=0:19"],
      memory: withTrend(),
    });
    assert.deepEqual(bought(plan), { small: 1, own: 1 });
  });
});

describe("pods that must spread over zones", () => {
  const zonal = (sizes) =>
    ["a", "b", "c"].flatMap((zone) => sizes.map((cpu) => ({ name: `c${cpu}${zone}`, cpu, zone, max: 20 })));
  const spreading = (app, more) => ({ labels: { app }, spread: [spread({ app })], ...more });

  test("share nodes with those of other workloads", () => {
    // Each zone runs a pod already, so all three count. Pods of five and three cores fill a node of eight.
    const groups = zonal([8]).map((group) => ({ ...group, size: 1 }));
    const running = pods(3, "old", (i) => ({ cpu: 8, node: `${groups[i].name}-0` }));
    const waiting = [
      ...pods(6, "big", spreading("big", { cpu: 5 })),
      ...pods(6, "little", spreading("little", { cpu: 3 })),
    ];
    const plan = planFor({ groups, pods: [...running, ...waiting], flags: ["--nominate-nodes"] });
    assert.deepEqual(bought(plan), { c8a: 2, c8b: 2, c8c: 2 });
  });

  test("get the size that suits all of them together", () => {
    // Alone, a pod of five cores is best off on a node of six. With one of three beside it, eight is cheaper.
    const groups = zonal([6, 8]).map((group) => ({ ...group, size: Number(group.cpu === 8) }));
    const running = pods(3, "old", (i) => ({ cpu: 8, node: `c8${"abc"[i]}-0` }));
    const waiting = [
      ...pods(3, "big", spreading("big", { cpu: 5 })),
      ...pods(3, "little", spreading("little", { cpu: 3 })),
    ];
    const plan = planFor({ groups, pods: [...running, ...waiting], flags: ["--nominate-nodes"] });
    assert.deepEqual(bought(plan), { c8a: 1, c8b: 1, c8c: 1 });
  });

  test("wait rather than break their skew when a zone is at its maximum", () => {
    const groups = zonal([4]).map((group) => ({ ...group, size: 1, max: group.zone === "c" ? 1 : 20 }));
    const running = pods(3, "old", (i) => ({ cpu: 4, node: `${groups[i].name}-0` }));
    const plan = planFor({ groups, pods: [...running, ...pods(9, "web", spreading("web", { cpu: 3 }))] });
    assert.deepEqual(bought(plan), { c4a: 1, c4b: 1 });
  });

  test("all run after one round of purchases, evenly spread", async () => {
    const { sim } = simulate(zonal([4, 16]));
    const workloads = [3, 1.5, 0.5].map((cpu, i) =>
      sim.deploy(`w${i}`, spreading(`w${i}`, { cpu, memory: 4 * cpu, replicas: 24 })),
    );
    await sim.run(5 * MINUTE_MS);
    const zoneOf = ({ nodeName }) => sim.state.get("nodes", nodeName)?.labels[ZONE_LABEL];
    for (const { pods: own } of workloads)
      assert.deepEqual(
        ["a", "b", "c"].map((zone) => own.filter((each) => zoneOf(each) === zone).length),
        [8, 8, 8],
      );
    const times = sim.journal.of("grow").map(({ atMs }) => atMs);
    assert.ok(Math.max(...times) - Math.min(...times) < 5000, growths(sim).join());
  });
});
