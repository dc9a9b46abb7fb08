import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { settle } from "../../src/inspect/forecast.ts";
import { statusChangeOf } from "../../src/kube/capacity-quotas.ts";
import { projectObject } from "../../src/kube/project/resources.ts";
import { HOUR_MS, MINUTE_MS } from "../../src/model/duration.ts";
import { parsePolicy } from "../../src/policy/parse.ts";
import { describeWrite } from "../../src/report/wording/action.ts";
import { explainNode } from "../../src/report/wording/node.ts";
import { explainPod } from "../../src/report/wording/pod.ts";
import { listOf, quietly, sampleObjects, situationIn } from "../inspect/sample.ts";
import { capacityQuota } from "../support/capacity-quotas.ts";
import { cluster, node, pod, pods } from "../support/facts.ts";
import { bought, planFor, reasonOf } from "../support/planning.ts";
import { eventsOf, evictions, growths, nodeNames, on, priorities, simulate } from "../support/simulated.ts";

const policyOf = (rules) => parsePolicy(JSON.stringify({ version: 1, ...rules }), "p");
const warnings = (plan) => Object.fromEntries(plan.notices.map(({ reason, message }) => [reason, message]));
const heldBy = (plan) => explainPod(plan.pods.find(({ reason }) => reason.kind === "no-group").reason, 0).cause;
/** Each needs a node of its own. */
const large = (count, spec) => pods(count, "web", { cpu: 3, ...spec });
const full = (group, count) => pods(count, `on-${group}`, (i) => ({ cpu: 3, node: `${group}-${i}` }));
const team = (name, more) => ({ name, labels: { team: name }, ...more });
const of = (name) => ({ nodeSelector: { team: name } });

describe("CapacityQuota", () => {
  const quota = (...args) => projectObject(capacityQuota("q", ...args)).fact;
  const A = { matchLabels: { team: "a" } };
  const planWith = (quotas, world) =>
    planFor({
      flags: ["--capacity-quotas-enabled"],
      capacityquotas: quotas,
      groups: [team("a")],
      pods: large(5),
      ...world,
    });
  const GPU = { resources: { "nvidia.com/gpu": 2 }, labels: { accelerator: "t4" } };
  const virtual = node("virtual", { cpu: 1000, labels: { type: "virtual-kubelet" }, unschedulable: true });

  for (const [name, quotas, world, want] of [
    ["cores", [quota({ cpu: 9 })], {}, { a: 2 }],
    ["memory", [quota({ memory: "48Gi" })], { groups: [team("a", { memory: 16 })] }, { a: 3 }],
    ["nodes, in v1alpha1", [quota({ nodes: "1" }, {}, "v1alpha1")], {}, { a: 1 }],
    ["a limit of zero", [quota({ nodes: 0 })], {}, {}],
    ["GPUs by resource", [quota({ "nvidia.com/gpu": 4 })], { groups: [team("a", GPU)] }, { a: 2 }],
    ["GPUs by type", [quota({ t4: 2 })], { groups: [team("a", GPU)] }, { a: 1 }],
    ["a resource that the nodes lack", [quota({ "nvidia.com/gpu": 0, constructor: 0 })], {}, { a: 5 }],
    ["the tighter of two", [quota({ nodes: 3 }), { ...quota({ cpu: 8 }), key: "r" }], {}, { a: 2 }],
    [
      "another group takes the rest",
      [quota({ nodes: 2 }, A)],
      { groups: [team("a"), team("b", { pricePerHour: 9 })] },
      { a: 2, b: 3 },
    ],
    ["nodes on their way count", [quota({ nodes: 3 })], { groups: [team("a", { target: 2 })] }, { a: 1 }],
    ["unmanaged nodes count", [quota({ nodes: 3 })], { strays: 2 }, { a: 1 }],
    ["virtual kubelets do not", [quota({ cpu: 8 })], { nodes: [virtual] }, { a: 2 }],
    ["nothing without the flag", [quota({ nodes: 0 })], { flags: [] }, { a: 5 }],
  ]) {
    test(name, () => assert.deepEqual(bought(planWith(quotas, world)), want));
  }

  test("a pod names the quota and the resource", () => {
    assert.equal(heldBy(planWith([quota({ cpu: 8 })])), "a fits but would exceed CapacityQuota/q, which allows 8 CPU");
  });

  test("a node that has yet to show its GPUs counts as it will be", () => {
    const groups = [team("a", { ...GPU, size: 1, node: () => ({ resources: {} }) })];
    assert.deepEqual(bought(planWith([quota({ "nvidia.com/gpu": 4 })], { groups })), { a: 1 });
  });

  for (const [requirement, want] of [
    [{ key: "team", operator: "In", values: [] }, /In on team needs values/],
    [{ key: "team", operator: "Exists", values: ["a"] }, /takes no values/],
    [{ key: "team", operator: "Gt", values: ["1"] }, /not a label selector operator/],
    [{ key: "team", operator: "Like" }, /unknown operator/],
    [{ key: "a/b/c", operator: "Exists" }, /not a label key/],
    [{ key: "team", operator: "NotIn", values: ["a b"] }, /not a label value/],
  ]) {
    test(`an invalid selector is told and not enforced: ${want.source}`, () => {
      const plan = planWith([quota({ nodes: 0 }, { matchExpressions: [requirement] })]);
      assert.deepEqual(bought(plan), { a: 5 });
      assert.match(warnings(plan).CapacityQuotaInvalid, want);
    });
  }

  test("quotas that cannot be read raise a warning, and the known ones hold", () => {
    const plan = planWith([quota({ nodes: 1 })], { unread: ["capacityquotas"] });
    assert.deepEqual([bought(plan), Object.keys(warnings(plan))], [{ a: 1 }, ["CapacityQuotasUnread"]]);
  });

  test("the status sums the limited resources of the matching nodes", () => {
    const mine = (name) => node(name, { cpu: 1.25, memory: 16, labels: { team: "a" } });
    const state = cluster({ nodes: [mine("x"), mine("y"), node("other")] });
    const { fields } = statusChangeOf(state, quota({ cpu: 9, memory: "1Ti", nodes: 5, "a.io/b": 1 }, A));
    assert.deepEqual(fields.used.resources, { "a.io/b": "0", cpu: "2500m", memory: "32Gi", nodes: "2" });
  });
});

describe("spending caps", () => {
  const capped = (perHour, group, more) => policyOf({ spendingCaps: [{ name: "budget", perHour, group }], ...more });
  const priced = (name, more) => team(name, { pricePerHour: 0.1, ...more });

  test("a cap is spent to the cent, and named by the pods that it holds back", () => {
    const plan = planFor({ groups: [priced("a")], pods: large(5), policy: capped(0.3) });
    assert.deepEqual([bought(plan), warnings(plan)], [{ a: 3 }, {}]);
    assert.equal(heldBy(plan), "a fits but would exceed spending cap budget of $0.30 an hour");
    assert.equal(plan.spendingCaps[0].usedPerHour.toFixed(2), "0.30");
  });

  test("the groups that match share a cap, and others are free", () => {
    const groups = [priced("a1", { size: 1 }), priced("a2", { target: 1 }), priced("b")];
    const waiting = [...full("a1", 1), ...large(4, of("a2")), ...pods(4, "db", { cpu: 3, ...of("b") })];
    assert.deepEqual(bought(planFor({ groups, pods: waiting, policy: capped(0.3, "^a") })), { a2: 1, b: 4 });
  });

  test("the highest priority is served first, though the others are cheaper, and a minimum last", () => {
    const groups = [priced("a"), priced("b", { pricePerHour: 0.4 }), priced("c")];
    const waiting = [...large(5, of("a")), pod("urgent", { cpu: 3, priority: 100, ...of("b") })];
    const policy = capped(0.5, undefined, { minimums: [{ name: "warm", group: "c", nodes: 2 }] });
    const plan = planFor({ groups, pods: waiting, policy });
    assert.deepEqual([bought(plan), reasonOf(plan, "urgent").kind], [{ a: 1, b: 1 }, "buying"]);
    assert.match(warnings(plan).ScheduledMinimumShort, /group c is held at 0 by spending cap budget/);
  });

  test("headroom leaves the money to waiting pods, but only under their cap", () => {
    const headroom = ["a1", "b"].map((name) => ({ name, slot: { cpu: 3 }, slots: 1, ...of(name) }));
    const groups = [priced("a1"), priced("a2", { pricePerHour: 0.4 }), priced("b")];
    const plan = planFor({ groups, pods: large(2, of("a2")), policy: capped(0.5, "^a", { headroom }) });
    assert.deepEqual(bought(plan), { a2: 1, b: 1 });
  });

  test("a cap below the bill removes nothing, and warns", () => {
    const plan = planFor({ groups: [priced("a", { size: 3 })], pods: full("a", 3), policy: capped(0.1) });
    assert.deepEqual(plan.actions, []);
    assert.match(warnings(plan).SpendingCapExceeded, /cost 0.3 an hour, above its 0.1/);
  });

  test("a pattern that matches no group is told", () => {
    assert.match(
      warnings(planFor({ groups: [priced("a")], policy: capped(1, "gpu") })).PolicyRuleUnmatched,
      /budget.*gpu/,
    );
  });

  const FLAGS = [
    "--consolidate",
    "--scan-interval=30s",
    "--scale-down-unneeded-time=2m",
    "--scale-down-delay-after-add=2m",
  ];
  /** Three nodes at 1 an hour, whose pods fit one node of `next`. */
  function replacing(policy, nextPerHour, flags = []) {
    const groups = [
      { name: "old", size: 3, pricePerHour: 1 },
      { name: "next", cpu: 8, pricePerHour: nextPerHour },
    ];
    const world = simulate(groups, [...FLAGS, ...flags], { policy });
    world.sim.deploy("web", { cpu: 2.5, ...on("old-0", "old-1", "old-2") });
    return world;
  }

  for (const [name, policy, want] of [
    ["a cluster at its cap still gets cheaper", capped(3), { old: 0, next: 1 }],
    ["so does one above its cap", capped(1), { old: 0, next: 1 }],
    ["a saving does not take another group past its own cap", capped(1, "next"), { old: 3, next: 0 }],
  ]) {
    test(name, async () => {
      const { sim } = replacing(policy, 2);
      await sim.run(20 * MINUTE_MS);
      assert.deepEqual(sim.targets, want);
    });
  }

  for (const { perHour, want } of [
    { perHour: 3.9, want: { old: 3, next: 0 } },
    { perHour: 4, want: { old: 0, next: 1 } },
  ]) {
    test(`a move to a preferred group that costs 4, under a cap of ${perHour}`, async () => {
      const { sim } = replacing(capped(perHour), 4, ["--expander=priority"]);
      sim.world.put("configmaps", priorities("10: [old]\n20: [next]"));
      await sim.run(20 * MINUTE_MS);
      assert.deepEqual(sim.targets, want);
    });
  }

  test("pods that the cap holds back get no node by way of a replacement", async () => {
    const { sim, bellows } = replacing(capped(3), 2);
    sim.deploy("queue", { cpu: 2.5, replicas: 6 });
    await sim.run(30 * MINUTE_MS);
    assert.deepEqual([growths(sim), evictions(sim).length, bellows.plan.bill.current], [[], 0, 3]);
    assert.match(bellows.nodeReason("old-0").hold.obstacle, /keep the cost above spending cap budget/);
  });

  test("pods that arrive in time to take a replacement get no second one, and the excess is told", async () => {
    const { sim, bellows } = replacing(capped(3), 2);
    await sim.runUntil(() => sim.targets.next === 1, HOUR_MS);
    const queue = sim.deploy("queue", { cpu: 2.5, replicas: 6 });
    await sim.run(30 * MINUTE_MS);
    assert.deepEqual([growths(sim), evictions(sim).length], [["next 0->1"], 0]);
    assert.match(warnings(bellows.plan).SpendingCapExceeded, /cost 5 an hour/);
    queue.scale(0);
    await sim.run(30 * MINUTE_MS);
    assert.equal(bellows.plan.bill.current, 2);
  });

  test("a dead node is replaced at the cap, though pods wait", async () => {
    const { sim } = simulate([{ name: "g", min: 2, pricePerHour: 1 }], ["--scale-down-unready-time=2m"], {
      policy: capped(2),
    });
    sim.deploy("web", { cpu: 3, replicas: 4 });
    await sim.run(MINUTE_MS);
    sim.kubelets.fail("g-0");
    await sim.run(20 * MINUTE_MS);
    assert.deepEqual([growths(sim), nodeNames(sim)], [["g 2->3"], ["g-1", "g-2"]]);
  });
});

describe("scheduled minimums", () => {
  const OFFICE = [{ days: ["Mon-Fri"], start: "07:30", end: "18:00", timeZone: "Europe/Berlin" }];
  const office = (nodes = 4, more = []) =>
    policyOf({ minimums: [{ name: "office", group: "^a$", nodes, windows: OFFICE }, ...more] });
  const MONDAY = Date.parse("2026-07-06T05:30:00Z");
  const planAt = (nowMs, world) => planFor({ groups: [team("a"), team("b")], policy: office(), nowMs, ...world });

  for (const [name, nowMs, world, want] of [
    ["from its start", MONDAY, {}, { a: 4 }],
    ["not on Sunday", MONDAY - 24 * HOUR_MS, {}, {}],
    ["waiting pods use those nodes", MONDAY, { pods: large(3) }, { a: 4 }],
    ["more pods get more", MONDAY, { pods: large(6, of("a")) }, { a: 6 }],
    ["nothing more once pods fill them", MONDAY, { groups: [team("a", { size: 4 })], pods: full("a", 4) }, {}],
    ["nodes on their way count", MONDAY, { groups: [team("a", { target: 3 })] }, { a: 1 }],
    ["within the maximum", MONDAY, { groups: [team("a", { max: 2 })] }, { a: 2 }],
    ["within the cluster's limits", MONDAY, { flags: ["--max-nodes-total=3"] }, { a: 3 }],
    [
      "the highest rule decides",
      MONDAY,
      { policy: office(4, [{ name: "base", group: ".", nodes: 1 }]) },
      { a: 4, b: 1 },
    ],
    [
      "another group's own minimum is not enforced",
      MONDAY,
      { groups: [team("a"), team("b", { min: 2, size: 0 })] },
      { a: 4 },
    ],
    [
      "a zero-or-max group is filled",
      MONDAY,
      { groups: [team("a", { max: 6, options: { zeroOrMax: true } })] },
      { a: 6 },
    ],
  ]) {
    test(name, () => assert.deepEqual(bought(planAt(nowMs, world)), want));
  }

  test("a pass is due when the window opens, and says why it grows", () => {
    const early = planAt(MONDAY - MINUTE_MS);
    assert.deepEqual([bought(early), early.wakeAtMs], [{}, MONDAY]);
    const plan = planAt(MONDAY);
    assert.match(describeWrite(plan.actions[0], plan), /^Growing a from 0 to 4 to reach its scheduled minimum/);
  });

  test("the forecast keeps the minimums that apply now, and settles", async () => {
    const situation = await situationIn(listOf(sampleObjects()));
    const policy = policyOf({ minimums: [{ name: "office", group: "large", nodes: 3, windows: OFFICE }] });
    const { settled, plan } = settle(
      { ...situation, nowMs: MONDAY, settings: { ...situation.settings, policy } },
      quietly,
    );
    assert.deepEqual([settled, plan.groups.find(({ group }) => group.id === "large").group.target], [true, 3]);
  });

  test("a day: the group grows, is kept, and shrinks after the window", async () => {
    const { sim, bellows } = simulate([{ name: "a" }], ["--scan-interval=1m"], { reports: true });
    const clock = (minutes) => new Date(sim.clock.now() + minutes * MINUTE_MS).toISOString().slice(11, 16);
    const windows = [{ start: clock(5), end: clock(45) }];
    bellows.policy = policyOf({ minimums: [{ name: "office", group: "a", nodes: 2, windows }] });
    await sim.run(40 * MINUTE_MS);
    const [name] = bellows.plan.nodes.keys();
    assert.equal(explainNode(bellows.nodeReason(name), 0).cause, "its group is at its scheduled minimum of 2 (office)");
    assert.ok(eventsOf(sim, name).some(({ message }) => message.includes("scheduled minimum")));
    await sim.run(25 * MINUTE_MS);
    assert.deepEqual([growths(sim), sim.targets], [["a 0->2"], { a: 0 }]);
  });
});

for (const [rules, want] of [
  [{ spendingCaps: [{ name: "a", perHour: "$5" }] }, /spendingCaps\[0\].perHour must be a number/],
  [{ spendingCaps: [{ name: "a", perHour: -1 }] }, /perHour must be at least 0/],
  [{ spendingCaps: [{ name: "a", perHour: 1, group: null }] }, /group is missing/],
  [{ spendingCaps: [1, 2].map((perHour) => ({ name: "a", perHour })) }, /spendingCaps\[1\].name is taken/],
  [{ minimums: [{ name: "a", group: "(", nodes: 1 }] }, /minimums\[0\].group is no RE2 pattern/],
  [{ minimums: [{ name: "a", group: "", nodes: 1 }] }, /minimums\[0\].group must have at least 1/],
  [{ minimums: [{ name: "a", group: "a", nodes: 1.5 }] }, /nodes must be a whole number/],
]) {
  test(`the policy file refuses: ${want.source}`, () => assert.throws(() => policyOf(rules), want));
}
