import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { EMPTY_POLICY } from "../../src/model/policy.ts";
import { Random } from "../../src/model/random.ts";
import { EMPTY_STORED_STATE } from "../../src/model/stored-state.ts";
import { DELETION_TAINT, hasTaint } from "../../src/model/taints.ts";
import { estimatePerHour } from "../../src/planner/state/price.ts";
import { explainNode } from "../../src/report/wording/node.ts";
import { pods, taint, term } from "../support/facts.ts";
import { bought, NOW_MS, planFor } from "../support/planning.ts";
import { evictions, growths, nodeNames, on, priorities, simulate } from "../support/simulated.ts";

const FLAGS = [
  "--consolidate",
  "--scan-interval=30s",
  "--scale-down-unneeded-time=2m",
  "--scale-down-delay-after-add=2m",
];
const SETTLED_MS = 20 * MINUTE_MS;

const consolidating = (groups, flags = [], options = {}) => simulate(groups, [...FLAGS, ...flags], options);
const policyOf = (disruption) => ({ ...EMPTY_POLICY, disruption: { ...EMPTY_POLICY.disruption, ...disruption } });
const fenced = (sim) => sim.nodes.filter(({ taints }) => hasTaint(taints, DELETION_TAINT)).map(({ key }) => key);
const phaseOf = (bellows) => bellows.plan && [...bellows.plan.stored.commands.values()][0]?.phase;

/** The kind of a node's reason, which must also have words. */
function whyKept(bellows, node) {
  const reason = bellows.nodeReason(node);
  assert.doesNotMatch(explainNode(reason, 0).cause, /undefined|NaN/);
  return reason.hold?.why ?? reason.kind;
}

/** Three nodes of 4 cores with a pod of 2.5 each. One of 8 holds all three for two thirds of the price. */
function threeIntoOne({ flags, options, old, next, pods } = {}) {
  const groups = [
    { name: "old", size: 3, ...old },
    { name: "next", cpu: 8, ...next },
  ];
  const { sim, bellows } = consolidating(groups, flags, options);
  return { sim, bellows, web: sim.deploy("web", { cpu: 2.5, ...on("old-0", "old-1", "old-2"), ...pods }) };
}

const UNCHANGED = [{ old: 3, next: 0 }, 0];
const REPLACED = [{ old: 0, next: 1 }, 3];
const outcomeOf = (sim) => [sim.targets, evictions(sim).length];

describe("moves", () => {
  test("a node above the utilization threshold goes when its pods fit elsewhere", async () => {
    const { sim } = consolidating([{ name: "g", size: 3 }]);
    sim.deploy("web", { cpu: 1.25, ...on("g-0", "g-0", "g-1", "g-1", "g-2", "g-2") });
    await sim.run(SETTLED_MS);
    assert.deepEqual([sim.targets.g, growths(sim), evictions(sim).length], [2, [], 2]);
  });

  test("several nodes are replaced by one: bought first, all tainted, then drained one at a time", async () => {
    const { sim, bellows, web } = threeIntoOne({ pods: { stopMs: 10 * SECOND_MS } });
    await sim.runUntil(() => sim.targets.next === 1, HOUR_MS);
    assert.deepEqual([whyKept(bellows, "old-0"), fenced(sim)], ["awaits-replacement", []]);
    await sim.runUntil(() => evictions(sim).length > 0, HOUR_MS);
    assert.deepEqual([fenced(sim).length, whyKept(bellows, "next-0")], [3, "receiving"]);
    await sim.run(SETTLED_MS);
    assert.deepEqual([...outcomeOf(sim), web.ready], [...REPLACED, 3]);
    const [first, second] = evictions(sim);
    assert.ok(second.atMs - first.atMs >= 10 * SECOND_MS);
  });

  test("--max-drain-parallelism lets a move's nodes drain together, as far as the node budget does", async () => {
    const drainsTogether = async (budgets) => {
      const options = { policy: policyOf({ budgets }) };
      const { sim } = threeIntoOne({ flags: ["--max-drain-parallelism=3"], options, pods: { stopMs: 10 * SECOND_MS } });
      await sim.run(SETTLED_MS);
      assert.deepEqual(outcomeOf(sim), REPLACED);
      // The third pod waits until one of the others is ready again.
      return evictions(sim)[1].atMs - evictions(sim)[0].atMs < SECOND_MS;
    };
    const three = { group: "", causes: ["consolidation"], nodes: { count: 3 }, windows: [] };
    assert.deepEqual([await drainsTogether([three]), await drainsTogether([])], [true, false]);
  });

  test("a budget is never overdrawn", async () => {
    const pods = { budget: { maxUnavailable: 1 }, startMs: MINUTE_MS };
    const { sim, web } = threeIntoOne({ flags: ["--max-drain-parallelism=3"], pods });
    await sim.run(SETTLED_MS);
    assert.deepEqual([...outcomeOf(sim), web.ready, sim.journal.of("evict").length], [...REPLACED, 3, 3]);
  });

  test("one node is replaced by several when its pods may not share one", async () => {
    const { sim } = consolidating([
      { name: "big", cpu: 32, size: 2 },
      { name: "small", cpu: 2 },
    ]);
    const web = sim.deploy("web", { cpu: 1, antiAffinity: [term({ app: "web" })], ...on("big-0", "big-1") });
    sim.deploy("api", { cpu: 1.5, ...on("big-0") });
    await sim.run(SETTLED_MS);
    assert.deepEqual([sim.targets, web.ready], [{ big: 0, small: 3 }, 2]);
  });

  test("a scattered fleet ends near what its pods ask for, with fewer evictions than pods, and then rests", async () => {
    const groups = [2, 4, 8].flatMap((ratio) =>
      [4, 16].map((cpu) => ({ name: `r${ratio}c${cpu}`, cpu, memory: cpu * ratio, size: cpu === 16 ? 6 : 0 })),
    );
    const { sim } = consolidating(groups);
    const random = new Random(1, "pods");
    for (const { key } of sim.nodes) {
      for (const cpu of [0.5, 1, 1.5, 3])
        sim.deploy(`${key}-${cpu}`, { cpu, memory: cpu * random.pick([2, 4, 5]), ...on(key) });
    }
    const total = (resources) => resources.reduce((sum, each) => sum + estimatePerHour(each), 0);
    const asked = total([...sim.state.all("pods").values()].map(({ shape }) => shape.requests));
    await sim.run(2 * SETTLED_MS);
    const ratio = total(sim.nodes.map(({ capacity }) => capacity)) / asked;
    assert.ok(ratio < 1.15, `it pays ${ratio} times what is asked`);
    assert.ok(evictions(sim).length < 4 * 18);
    const rested = [nodeNames(sim), evictions(sim).length];
    await sim.run(SETTLED_MS);
    assert.deepEqual([nodeNames(sim), evictions(sim).length], rested);
  });
});

describe("what holds a node back", () => {
  const cases = [
    ["the saving is too small", { flags: ["--consolidate-min-saving=0.5"] }, "small-saving"],
    ["the move needs more nodes than one may take", { flags: ["--consolidate-max-nodes=2"] }, "small-saving"],
    ["no node may be added under the cluster's limit", { flags: ["--max-nodes-total=3"] }, "small-saving"],
    ["the cheaper group is at its maximum", { next: { max: 0 } }, "small-saving"],
    ["it is too young", { flags: ["--consolidate-min-node-age=10000h"] }, "too-young"],
    ["its group is at its minimum", { old: { min: 3 } }, "at-min"],
    ["its pod may not be evicted", { pods: { safeToEvict: "false" } }, "held-by-pod"],
    ["a budget allows no disruption", { pods: { budget: { maxUnavailable: 0 } } }, "held-by-pod"],
    ["disruption is paused", { options: { policy: policyOf({ paused: true }) } }, "disabled"],
    ["its unneeded time has not run", { flags: ["--scale-down-unneeded-time=1h"] }, "unneeded"],
  ];
  for (const [name, setting, why] of cases) {
    test(name, async () => {
      const { sim, bellows } = threeIntoOne(setting);
      await sim.run(SETTLED_MS);
      assert.deepEqual([...outcomeOf(sim), growths(sim), whyKept(bellows, "old-0")], [...UNCHANGED, [], why]);
    });
  }

  test("a move starts only inside a window", async () => {
    const { sim, bellows } = threeIntoOne();
    const now = new Date(sim.clock.now());
    const [startMinute, endMinute] = [1, 2].map(
      (hours) => (now.getUTCHours() * 60 + now.getUTCMinutes() + 60 * hours) % 1440,
    );
    bellows.policy = policyOf({ windows: [{ days: [0, 1, 2, 3, 4, 5, 6], startMinute, endMinute, timeZone: "UTC" }] });
    await sim.run(59 * MINUTE_MS);
    assert.deepEqual([growths(sim), whyKept(bellows, "old-0")], [[], "outside-window"]);
    await sim.run(SETTLED_MS);
    assert.deepEqual(outcomeOf(sim), REPLACED);
  });

  test("a scale-up delays the next move", async () => {
    const flags = ["--scale-down-delay-after-add=30m", "--consolidate-min-node-age=1m"];
    const { sim, bellows } = threeIntoOne({ flags });
    sim.deploy("late", { cpu: 4, safeToEvict: "false" });
    await sim.run(SETTLED_MS);
    assert.deepEqual([evictions(sim), whyKept(bellows, "old-0")], [[], "cooling-down"]);
  });

  test("headroom keeps its room", async () => {
    const amount = { kind: "fixed", slots: 3 };
    const rule = { name: "spare", slot: { cpu: 1500 }, amount, nodeSelector: {}, tolerations: [], windows: [] };
    const { sim } = threeIntoOne({ options: { policy: { ...EMPTY_POLICY, headroom: [rule] } } });
    await sim.run(SETTLED_MS);
    assert.deepEqual(outcomeOf(sim), UNCHANGED);
  });

  test("an unchanged cluster is searched once", async () => {
    const searches = new Set();
    const onPass = ({ plan }) => searches.add(plan.stored.consolidation.get("cluster").search.atMs);
    const { sim } = threeIntoOne({ flags: ["--consolidate-min-saving=0.5"], options: { onPass } });
    await sim.run(SETTLED_MS);
    assert.equal(searches.size, 1);
  });
});

describe("priorities", () => {
  const ranked = (text, next) => {
    const run = threeIntoOne({ flags: ["--expander=priority"], next });
    run.sim.world.put("configmaps", priorities(text));
    return run.sim;
  };

  test("pods never move to a lower priority, however cheap", async () => {
    const sim = ranked("50: [old]\n10: [next]", { pricePerHour: 0.01 });
    await sim.run(SETTLED_MS);
    assert.deepEqual(outcomeOf(sim), UNCHANGED);
  });

  test("pods go back to the preferred group once it has stock, though it is dearer", async () => {
    const sim = ranked("10: [old]\n50: [next]", { pricePerHour: 5 });
    sim.group("next").stockOut = "failed-instance";
    await sim.run(SETTLED_MS);
    assert.equal(evictions(sim).length, 0);
    sim.group("next").stockOut = undefined;
    await sim.run(2 * SETTLED_MS);
    assert.deepEqual(outcomeOf(sim), REPLACED);
  });
});

describe("a move that cannot go on", () => {
  const whileBooting = async (interfere) => {
    const run = threeIntoOne();
    await run.sim.runUntil(() => run.sim.targets.next === 1, HOUR_MS);
    interfere(run);
    await run.sim.run(3 * MINUTE_MS);
    return run;
  };

  test("a replacement that never joins is given back, with nothing evicted", async () => {
    const { sim } = threeIntoOne();
    sim.group("next").neverJoins = true;
    await sim.run(SETTLED_MS);
    assert.deepEqual([...outcomeOf(sim), growths(sim), fenced(sim)], [...UNCHANGED, ["next 0->1"], []]);
  });

  test("a replacement that turns out too small is given back, and not bought again", async () => {
    const { sim, bellows } = threeIntoOne({ next: { real: { cpu: 4.5 } } });
    await sim.run(HOUR_MS);
    assert.deepEqual([...outcomeOf(sim), growths(sim)], [...UNCHANGED, ["next 0->1"]]);
    assert.match(bellows.notices[0].why, /would find no room/);
  });

  test("a pod that may not be evicted arrives on an old node", async () => {
    const { sim } = await whileBooting(({ sim }) => sim.barePod("late", { node: "old-1", cpu: 0.1 }));
    assert.ok(evictions(sim).every(({ pod }) => pod.nodeName !== "old-1"));
    assert.ok(!fenced(sim).includes("old-1"));
  });

  test("waiting pods may take the replacement, and the move then buys another", async () => {
    const { sim, bellows } = await whileBooting(({ sim }) => sim.deploy("rush", { cpu: 7 }));
    const bindings = sim.journal.of("pod-bound").map(({ node }) => node);
    assert.deepEqual(bindings, ["next-0", "next-1", "next-1", "next-1"]);
    assert.match(bellows.notices[0].why, /would find no room/);
  });

  test("the pause stops it between two drains and lifts its taints", async () => {
    const { sim, bellows } = threeIntoOne({ pods: { stopMs: 20 * SECOND_MS } });
    await sim.runUntil(() => evictions(sim).length > 0, HOUR_MS);
    bellows.policy = policyOf({ paused: true });
    await sim.run(SETTLED_MS);
    assert.deepEqual([evictions(sim).length, fenced(sim), sim.pendingPods], [1, [], []]);
  });
});

describe("a kill", () => {
  test("leaves tainted nodes that count against the node limit, though their group cannot be read", () => {
    const reading = { error: "no answer", max: 0, target: 0, instances: [] };
    const old = { name: "old", size: 2, node: () => ({ taints: [taint(DELETION_TAINT)] }), reading };
    const groups = [old, { name: "next" }];
    const plan = planFor({ groups, pods: pods(3, "web", { cpu: 3 }), flags: ["--max-nodes-total=3"] });
    assert.deepEqual(bought(plan), { next: 1 });
  });

  const moments = {
    "as the purchase is decided": ({ bellows }) => phaseOf(bellows) === "launching",
    "while the replacement boots": ({ sim }) => sim.targets.next === 1,
    "when the old nodes are tainted": ({ sim }) => fenced(sim).length > 0,
    "after the first eviction": ({ sim }) => evictions(sim).length > 0,
    "after the first removal": ({ sim }) => sim.targets.old < 3,
  };
  for (const [name, hasCome] of Object.entries(moments)) {
    test(`${name} buys and moves nothing twice`, async () => {
      const run = threeIntoOne();
      const { sim } = run;
      await sim.runUntil(() => hasCome(run), HOUR_MS);
      sim.process.kill();
      await sim.run(SETTLED_MS);
      assert.deepEqual([...outcomeOf(sim), growths(sim), fenced(sim)], [...REPLACED, ["next 0->1"], []]);
    });
  }
});

test("the first rest after setbacks is the first back-off, or half the unneeded time if that is shorter", () => {
  const restMs = (unneeded, weight = 5) => {
    const setbacks = { weight, lastMs: NOW_MS, why: "it failed" };
    const { nodes } = planFor({
      groups: [{ name: "g", size: 1 }],
      pods: pods(1, "web", { cpu: 3, node: "g-0" }),
      flags: ["--consolidate", `--scale-down-unneeded-time=${unneeded}`],
      memory: { ...EMPTY_STORED_STATE, consolidation: new Map([["cluster", { setbacks }]]) },
    });
    return nodes.get("g-0").reason.hold.untilMs - NOW_MS;
  };
  assert.deepEqual(
    [restMs("1h"), restMs("2m"), restMs("2m", 6), restMs("0s")],
    [5 * MINUTE_MS, MINUTE_MS, 2 * MINUTE_MS, SECOND_MS],
  );
});
