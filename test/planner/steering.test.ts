// Which nodes are surplus, and which pods get a deletion cost.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { parseFlags } from "../../src/cli/flags/parse.ts";
import { settingsFrom } from "../../src/cli/settings.ts";
import { Cluster } from "../../src/model/cluster.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { selectorOf } from "../../src/model/labels.ts";
import { EMPTY_POLICY } from "../../src/model/policy.ts";
import { DELETION_COSTS, SURPLUS_TAINT, UNBALANCING_COST } from "../../src/model/steering.ts";
import { encodeState } from "../../src/model/stored/format.ts";
import { EMPTY_STORED_STATE } from "../../src/model/stored-state.ts";
import { DELETION_TAINT } from "../../src/model/taints.ts";
import { applyOutcome } from "../../src/planner/outcomes.ts";
import { explainNode } from "../../src/report/wording/node.ts";
import { budget, node, pod, pods, spread, term } from "../support/facts.ts";
import { NOW_MS, planFor, withTrend } from "../support/planning.ts";

const APP = { app: "app" };
const REPLICA_SETS = [{ key: "default/app", replicas: 100, selector: selectorOf(APP) }];
const surplusFor = (ms) => ({ taints: [{ ...SURPLUS_TAINT, value: String((NOW_MS - ms) / SECOND_MS) }] });

/**
 * Nodes `g-0`, `g-1`... of eight cores, with so many recent pods of one core each, which `each(node, i)` may change.
 * By default none is under the utilization threshold, and twice the free room comes to one node.
 */
function steering({ loads = [8, 8, 7, 5], group, each, pods: more = [], ...world } = {}) {
  const running = loads.flatMap((count, n) =>
    pods(count, `on${n}`, (i) => ({
      cpu: 1,
      memory: 4,
      node: `g-${n}`,
      labels: APP,
      createdMs: NOW_MS,
      ...each?.(n, i),
    })),
  );
  return planFor({
    groups: [{ name: "g", cpu: 8, size: loads.length, ...group }],
    pods: [...running, ...more],
    replicasets: REPLICA_SETS,
    memory: withTrend(),
    ...world,
  });
}

const taintsOf = ({ steering }) => steering.taints.map(({ node, isSurplus }) => `${isSurplus ? "+" : "-"}${node}`);
/** The costs that are to be written, by the name of the workload's pods on one node. */
const costsOf = ({ steering }) =>
  Object.fromEntries(steering.deletionCosts.map(({ pod, cost }) => [/\/(\w+)/.exec(pod)[1], cost]));

describe("the surplus taint", () => {
  test("goes to the least used node", () => assert.deepEqual(taintsOf(steering()), ["+g-3"]));
  test("goes to none in a full pool", () => assert.deepEqual(taintsOf(steering({ loads: [8, 8, 8, 7] })), []));

  test("leaves one node of a pool without it", () => {
    const tainted = (loads) => taintsOf(steering({ loads }));
    assert.deepEqual(
      [tainted([1]), tainted([0]), tainted([3, 1]), tainted([0, 0, 0])],
      [[], [], ["+g-1"], ["+g-0", "+g-1"]],
    );
    assert.equal(taintsOf(steering({ loads: [3, 1], group: { node: () => surplusFor(0) } })).join(), "-g-0");
  });

  test("stays as it is while a consolidation is proposed, which was judged by it", () => {
    const groups = [
      { name: "g", cpu: 8, size: 4, pricePerHour: 1 },
      { name: "cheap", cpu: 8, pricePerHour: 0.1 },
    ];
    const taintsWith = (flags) => taintsOf(steering({ groups, flags }));
    assert.deepEqual([taintsWith([]), taintsWith(["--consolidate"])], [["+g-3"], []]);
  });

  test("is not lifted from one node because another has become unneeded, which was judged by it", () => {
    const group = { min: 1, node: (i) => (i > 0 ? surplusFor(0) : {}) };
    const plan = steering({ loads: [3, 1, 2], group, each: (n) => n > 0 && { safeToEvict: "false" } });
    assert.deepEqual([plan.nodes.get("g-0").reason.kind, taintsOf(plan)], ["unneeded", []]);
  });

  test("is not given to a node for having been unneeded, once its drain has failed", () => {
    const group = {
      node: (i) => (i === 2 ? { taints: [{ key: DELETION_TAINT, value: "1", effect: "NoSchedule" }] } : {}),
    };
    const after = (failures) => {
      const unneededSinceMs = new Map([["g-2", NOW_MS - HOUR_MS]]);
      const memory = { ...withTrend(), unneededSinceMs, drainFailures: new Map(failures) };
      return taintsOf(steering({ group, memory }));
    };
    const failure = { message: "refused", untilMs: NOW_MS + MINUTE_MS, count: 1 };
    assert.deepEqual([after([]), after([["g-2", failure]])], [["+g-2"], ["+g-3"]]);
  });

  test("does not move to a node that is only a little less used", () => {
    const group = { node: (i) => (i === 2 ? surplusFor(0) : {}) };
    const each = (n, i) => (n === 3 && i === 0 ? { cpu: 0.8 } : {});
    assert.deepEqual(taintsOf(steering({ loads: [8, 8, 6, 6], group, each })), []);
  });

  test("stays on a node for longer than it would be given to it, since each change costs writes", () => {
    const loads = [8, 8, 8, 5];
    const group = { node: (i) => (i === 3 ? surplusFor(0) : {}) };
    assert.deepEqual([taintsOf(steering({ loads })), taintsOf(steering({ loads, group }))], [[], []]);
    assert.deepEqual(taintsOf(steering({ loads: [8, 8, 8, 6], group })), ["-g-3"]);
  });

  const DISABLED = { annotations: { "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true" } };
  for (const [what, world] of Object.entries({
    "may not be removed": { group: { node: (i) => (i === 3 ? DISABLED : {}) } },
    "an old pod holds": { each: (n, i) => n === 3 && i === 0 && { safeToEvict: "false", createdMs: 0 } },
    "is prepaid": {
      group: { node: (i) => ({ createdMs: 4 - i }) },
      policy: { ...EMPTY_POLICY, prepaid: [{ group: "g", nodes: 1 }] },
    },
  })) {
    test(`passes over a node that ${what}`, () => assert.deepEqual(taintsOf(steering(world)), ["+g-2"]));
  }

  test("passes over the last node of a zone", () => {
    assert.deepEqual(taintsOf(steering({ group: { node: (i) => ({ zone: i === 3 ? "b" : "a" }) } })), ["+g-2"]);
  });

  const marked = { node: (i) => (i === 3 ? surplusFor(0) : {}) };
  const costly = (n) => n === 3 && { deletionCost: DELETION_COSTS.surplus };
  const wishing = (wish) => ({ each: (n) => costly(n) || wish });
  for (const [when, world] of Object.entries({
    "demand is steady": { memory: EMPTY_STORED_STATE },
    "the group is at its minimum": { group: { ...marked, min: 4 } },
    "steering is off": { flags: ["--steer-pods=false"] },
    "scale-down is off": { flags: ["--scale-down-enabled=false"] },
    "soft taints are off": { flags: ["--max-bulk-soft-taint-count=0"] },
    "pods prefer to spread": wishing({ spread: [spread(APP, undefined, { required: false })] }),
    "pods prefer to be apart": wishing({ preferredAffinity: [{ weight: -1, term: term(APP) }] }),
  })) {
    test(`is lifted, and the costs with it, when ${when}`, () => {
      const plan = steering({ group: marked, each: costly, ...world });
      assert.deepEqual([taintsOf(plan), costsOf(plan)], [["-g-3"], { on3: undefined }]);
    });
  }

  test("is left on a node of another autoscaler, and so are its pods' costs", () => {
    const theirs = pod("theirs", { node: "other", deletionCost: DELETION_COSTS.surplus });
    const plan = steering({ nodes: [node("other", surplusFor(0))], pods: [theirs], memory: EMPTY_STORED_STATE });
    assert.deepEqual(plan.steering, { taints: [], deletionCosts: [] });
  });

  test("is lifted from a node that left its group, however long that takes", () => {
    let { stored: memory } = steering({ group: marked });
    for (const nowMs of [NOW_MS, NOW_MS + 10 * MINUTE_MS, NOW_MS + HOUR_MS]) {
      const plan = planFor({ groups: [{ name: "h" }], nodes: [node("g-3", surplusFor(0))], memory, nowMs });
      assert.deepEqual(taintsOf(plan), ["-g-3"]);
      memory = plan.stored;
    }
  });

  test("takes with it the costs on a node that left its group, though that had no taint", () => {
    const costly = pod("costly", { node: "g-2", deletionCost: DELETION_COSTS.surplus });
    const { stored: memory } = steering({ loads: [8, 8, 6, 5], pods: [costly] });
    const plan = planFor({ groups: [{ name: "h" }], nodes: [node("g-2")], pods: [costly], memory });
    assert.deepEqual(costsOf(plan), { costly: undefined });
  });

  test("is not learned as a taint of the group", () => {
    assert.deepEqual(steering({ group: { node: () => surplusFor(0) } }).groups[0].template.taints, []);
  });

  test("marks few enough nodes of a large pool for the API server and the stored state", () => {
    const world = { loads: Array(1000).fill(1), each: () => ({ cpu: 5 }) };
    const first = steering(world);
    assert.deepEqual([first.steering.taints.length, first.steering.deletionCosts.length], [200, 200]);
    const tainted = new Set(first.steering.taints.map((each) => each.node));
    const second = steering({ ...world, group: { node: (i) => (tainted.has(`g-${i}`) ? surplusFor(0) : {}) } });
    assert.deepEqual(taintsOf(second), []);
    assert.ok(encodeState(second.stored, 0).length < 20_000);
  });
});

describe("deletion costs", () => {
  const { surplus, unneeded } = DELETION_COSTS;

  test("are lowest on the node that is nearest to going", () => {
    assert.deepEqual(costsOf(steering()), { on3: surplus });
    assert.deepEqual(costsOf(steering({ loads: [8, 8, 7, 1, 8, 8, 8] })).on3, unneeded);
  });

  test("come to every pod in time, though more than one plan asks for can never be written", () => {
    const world = { loads: Array(60).fill(12), each: () => ({ cpu: 0.5, memory: 2 }) };
    const asked = new Set();
    for (let minute = 0; minute < 15; minute++) {
      const { taints, deletionCosts } = steering({ ...world, nowMs: NOW_MS + minute * MINUTE_MS }).steering;
      assert.deepEqual([taints.length, deletionCosts.length], [30, 204]);
      for (const { pod } of deletionCosts) asked.add(pod);
    }
    assert.equal(asked.size, 30 * 12);
  });

  test("are not written twice", () => {
    assert.deepEqual(costsOf(steering({ each: (n) => n === 3 && { deletionCost: surplus } })), {});
  });

  test("are removed by --set-pod-deletion-cost=false, which keeps the taint", () => {
    const each = (n) => n === 3 && { deletionCost: surplus };
    const plan = steering({ each, flags: ["--set-pod-deletion-cost=false"] });
    assert.deepEqual([taintsOf(plan), costsOf(plan)], [["+g-3"], { on3: undefined }]);
  });

  for (const foreign of [0, 5, -1000, -1006]) {
    test(`are withdrawn from a workload in which somebody else sets ${foreign}`, () => {
      const each = (n) => ({ deletionCost: { 2: foreign, 3: surplus }[n] });
      assert.deepEqual(costsOf(steering({ each })), { on3: undefined });
    });
  }

  test("are only for the pods of ReplicaSets", () => {
    const each = () => ({ owner: { kind: "StatefulSet", name: "app" } });
    assert.deepEqual(costsOf(steering({ each, statefulsets: REPLICA_SETS })), {});
  });

  test("spare a workload's two best nodes, so that scale-in does not gather it on one", () => {
    const onlyFrom = (first) => costsOf(steering({ each: (n) => n < first && { labels: {} } }));
    assert.deepEqual([onlyFrom(1), onlyFrom(2)], [{ on3: surplus }, {}]);
  });

  describe("of a pod that unbalances its node", () => {
    const unbalancing = DELETION_COSTS.plain + UNBALANCING_COST;
    /** The first pod on the node asks for this much memory, where the others ask for 4 GiB. */
    const costOfFirst = (node, memory, deletionCost, world) => {
      const each = (n, i) => n === node && i === 0 && { memory, deletionCost };
      const costs = steering({ each, ...world }).steering.deletionCosts;
      return costs.filter(({ pod }) => new RegExp(`/on${node}\\D*0$`).test(pod)).map(({ cost }) => cost);
    };

    test("are lower than those of a surplus node, and add to them", () => {
      assert.deepEqual([costOfFirst(0, 1), costOfFirst(2, 7)], [[unbalancing], [unbalancing]]);
      assert.deepEqual(costOfFirst(3, 1), [surplus + UNBALANCING_COST]);
      assert.ok(unbalancing < unneeded);
    });

    test("are not set for a slight imbalance, but are kept until it is gone", () => {
      assert.deepEqual([costOfFirst(0, 3.5), costOfFirst(0, 3.5, unbalancing)], [[], []]);
      assert.deepEqual(costOfFirst(0, 4, unbalancing), [undefined]);
    });

    test("are not set where its node's other pods make up for it", () => {
      assert.deepEqual(costsOf(steering({ each: (n, i) => n === 0 && { memory: i % 2 ? 1 : 7 } })), { on3: surplus });
    });

    test("are lifted once demand is steady", () => {
      assert.deepEqual(costOfFirst(0, 1, unbalancing, { memory: EMPTY_STORED_STATE }), [undefined]);
    });
  });
});

describe("with --consolidate, surplus nodes", () => {
  const ALL_AT_ONCE = { group: "", causes: ["consolidation"], nodes: { percent: 100 }, windows: [] };
  const policyOf = (disruption) => ({
    ...EMPTY_POLICY,
    disruption: { ...EMPTY_POLICY.disruption, budgets: [ALL_AT_ONCE], ...disruption },
  });

  /** `g-0` and `g-1` are surplus and half full, and the others have room for their pods. */
  const draining = ({ forMs = 10 * MINUTE_MS, flags = [], zones, ...world } = {}) =>
    steering({
      loads: [5, 5, 5, 5, 5, 5, 5],
      group: { node: (i) => ({ zone: zones?.[i], ...(i < 2 && surplusFor(forMs)) }) },
      flags: ["--consolidate", ...flags],
      policy: policyOf(),
      ...world,
    });
  const drained = ({ actions }) => actions.flatMap(({ kind, node }) => (kind === "drain" ? node : []));

  test("are not said to stay for what stopped a drain while they were surplus", () => {
    const reason = { kind: "held-by-pod", pod: "default/gone", block: { why: "budget", budget: "default/app" } };
    const memory = { ...withTrend(), refusals: new Map([["g-6", { reason, atMs: NOW_MS - HOUR_MS }]]) };
    assert.deepEqual(draining({ memory, forMs: 0 }).nodes.get("g-6").reason.hold, { why: "not-surplus" });
  });

  test("must save more for each pod, the more pods were evicted lately", () => {
    const after = (pods, ageMs) => {
      const consolidation = new Map([["cluster", { evicted: { pods, atMs: NOW_MS - ageMs } }]]);
      return draining({ memory: { ...withTrend(), consolidation } });
    };
    assert.deepEqual([after(5, 0), after(10, 0), after(10, 2 * HOUR_MS)].map(drained), [
      ["g-0", "g-1"],
      [],
      ["g-0", "g-1"],
    ]);
    assert.match(explainNode(after(10, 0).nodes.get("g-0").reason, NOW_MS).cause, /many pods were evicted lately/);
  });

  test("count each eviction towards that", () => {
    const { stored } = draining();
    const outcome = { kind: "pod-evicted", pod: pod("gone", { node: "g-0" }) };
    const context = { cluster: new Cluster(), settings: settingsFrom(parseFlags([])), atMs: NOW_MS };
    const twice = applyOutcome(applyOutcome(stored, outcome, context), outcome, context);
    assert.deepEqual(twice.consolidation.get("cluster").evicted, { pods: 2, atMs: NOW_MS });
  });

  test("are drained together, and no others", () => assert.deepEqual(drained(draining()), ["g-0", "g-1"]));

  test("lose the taint once their drains start, and rest no others when those are called off", () => {
    const first = draining();
    assert.deepEqual(
      taintsOf(first).filter((change) => /g-[01]/.test(change)),
      ["-g-0", "-g-1"],
    );
    const second = draining({ memory: first.stored, loads: [8, 8, 8, 8, 8, 8, 8] });
    assert.equal(second.notices.filter(({ kind }) => kind === "move-dropped").length, 2);
    assert.deepEqual(
      [...second.stored.consolidation.values()].map(({ setbacks }) => setbacks),
      [undefined],
    );
  });

  test("wait out the unneeded time, and each node says why it stays", () => {
    const plan = draining({ forMs: 9 * MINUTE_MS });
    assert.deepEqual([drained(plan), plan.wakeAtMs], [[], NOW_MS + MINUTE_MS]);
    const [own, other] = ["g-0", "g-6"].map((name) => explainNode(plan.nodes.get(name).reason, NOW_MS).cause);
    assert.match(own, /drained as a surplus node in 1m/);
    assert.match(other, /only surplus nodes are consolidated/);
  });

  const evicted = [{ node: "gone", atMs: NOW_MS - MINUTE_MS, repeats: 2, untilMs: NOW_MS + HOUR_MS }];
  for (const [what, count, world] of [
    ["--max-drain-parallelism", 1, { flags: ["--max-drain-parallelism=1"] }],
    ["--consolidate-max-nodes", 1, { flags: ["--consolidate-max-nodes=1"] }],
    ["the default node budget", 1, { policy: EMPTY_POLICY }],
    ["a PodDisruptionBudget that both draw on", 1, { poddisruptionbudgets: [budget("app", APP, 5)] }],
    ["a PodDisruptionBudget that allows nothing", 0, { poddisruptionbudgets: [budget("app", APP, 0)] }],
    ["room that both would need", 1, { loads: [5, 5, 5, 5, 8, 8, 8] }],
    ["a minimum", 1, { flags: ["--cores-total=48:1000"] }],
    ["an opt-out", 0, { policy: policyOf({ optOuts: [{ group: "", causes: ["consolidation"] }] }) }],
    ["a pod that may not be evicted", 1, { each: (n, i) => n === 0 && i === 0 && { safeToEvict: "false" } }],
    [
      "the back-off of a workload that was evicted to no end",
      0,
      { memory: { ...withTrend(), evictions: new Map([["ReplicaSet default/app", evicted]]) } },
    ],
    [
      "the last node of a zone",
      1,
      {
        loads: [1, 1, 5, 5],
        zones: "aabc",
        each: (n) => n < 2 && { cpu: 1 },
        flags: ["--scale-down-utilization-threshold=0"],
      },
    ],
    [
      "a workload's last pod in its second zone",
      1,
      {
        loads: [1, 1, 8, 8, 4, 4, 8],
        zones: "aaaabbb",
        each: (n) => (n === 2 || n === 3) && { labels: {} },
        flags: ["--scale-down-utilization-threshold=0"],
      },
    ],
  ] as const) {
    test(`keep to ${what}`, () => assert.equal(drained(draining(world)).length, count));
  }

  test("go at once when they have emptied themselves, which takes the usual time without the flag", () => {
    const world = { loads: [0, 8], group: { node: (i) => (i === 0 ? surplusFor(10 * MINUTE_MS) : {}) } };
    assert.deepEqual(
      [drained(steering({ ...world, flags: ["--consolidate"] })), drained(steering(world))],
      [["g-0"], []],
    );
  });

  test("are not drained by a taint whose value is no time", () => {
    const group = { node: () => ({ taints: [{ ...SURPLUS_TAINT, value: "soon" }] }) };
    assert.deepEqual(drained(draining({ group })), []);
  });
});
