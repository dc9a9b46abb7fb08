import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { allOf } from "../../src/report/observers.ts";
import { pod, pods } from "../support/facts.ts";
import { recordingLog } from "../support/provider-context.ts";
import { ACCEPTED, atMax, BUDGETED, BUSY, groupStatus, grow, noGroup, STOCK_OUT, wrongPool } from "./passes.ts";
import { failedScaleUp, removed, STATUS, start } from "./reporters.ts";

describe("events", () => {
  test("a waiting pod hears of its nearest miss first, and a kept node of its pod and budget by name", async (t) => {
    const w = await start(t);
    const others = Array.from("bcdefghijklm").map(wrongPool);
    w.pass({ pods: [{ pods: [pod("p")], reason: noGroup(atMax("a"), ...others) }], nodes: { n1: BUDGETED, n2: BUSY } });
    assert.deepEqual(
      w.events.map(({ message }) => message),
      [
        "pod didn't trigger scale-up: a fits but is at its maximum of 5; b has pool=b where the pod wants a; 11 more groups fail its node selector. To change that, raise the maximum of a. (max node group size reached)",
        "node is kept: pod shop/api-1 is protected by PodDisruptionBudget shop/api, which allows no more disruptions. To change that, add healthy replicas, or loosen the budget.",
      ],
    );
    assert.deepEqual(w.told(), ["Pod p Normal NotTriggerScaleUp", "Node n1 Normal ScaleDownBlocked"]);
  });

  test("a pod hears of its scale-up only once the cloud has accepted it", async (t) => {
    const w = await start(t);
    const write = grow("a", 1, 3);
    const plan = { actions: [write], pods: [{ pods: [pod("p")], reason: { kind: "buying", group: "a" } }] };
    w.pass(plan);
    w.happen({ kind: "wrote-group", write, outcome: { kind: "refused", why: "stale", message: "changed" } });
    assert.deepEqual(w.told(), []);
    w.pass(plan);
    w.happen({ kind: "wrote-group", write, outcome: { kind: "refused", why: "quota", message: "no" } });
    assert.deepEqual(w.told(), [`${STATUS} Warning FailedToScaleUpGroup`]);
    w.pass(plan);
    w.pass();
    w.happen({ kind: "wrote-group", write, outcome: ACCEPTED });
    assert.equal(w.events[1].message, "pod triggered scale-up: [{a 1->3 (max: 5)}]");
    assert.deepEqual(w.told(), [`${STATUS} Normal ScaledUpGroup`, "Pod p Normal TriggeredScaleUp"]);
  });

  const denied = { kind: "refused", why: "denied", message: "no" };
  const stray = { kind: "remove", group: "a", from: 2, why: "unregistered", instances: ["i-1"], nodes: [] };
  const drain = (cause) => ({ kind: "drain-started", node: "n", group: "a", cause, pods: [] });
  const activities = [
    [drain("empty"), "Node n Normal ScaleDown", `${STATUS} Normal ScaleDownEmpty`],
    [drain("underutilized"), "Node n Normal ScaleDown", `${STATUS} Normal ScaleDown`],
    [removed("n", "empty"), "Node n Normal ScaleDown", `${STATUS} Normal ScaleDownEmpty`],
    [{ kind: "evicted", node: "n", pod: pod("p") }, "Pod p Normal ScaleDown"],
    [{ kind: "eviction-failed", node: "n", pod: pod("p"), message: "m" }, "Pod p Warning ScaleDownFailed"],
    [{ kind: "drain-failed", node: "n", message: "m" }, "Node n Warning ScaleDownFailed"],
    [{ kind: "released", node: "n", why: "m" }, "Node n Normal ClusterAutoscalerCleanup"],
    [{ kind: "wrote-group", write: stray, outcome: ACCEPTED }, `${STATUS} Normal DeleteUnregistered`],
    [{ kind: "wrote-group", write: stray, outcome: denied }, `${STATUS} Warning DeleteUnregisteredFailed`],
    [
      { kind: "wrote-group", write: { kind: "trim", group: "a", from: 2, to: 1 }, outcome: denied },
      `${STATUS} Warning FailedToRevertScaleUp`,
    ],
  ] as const;
  for (const [activity, ...want] of activities) {
    test(`${activity.kind} gives ${want.join(" and ")}, once`, async (t) => {
      const w = await start(t);
      w.happen(activity);
      w.happen(activity);
      assert.deepEqual(w.told(), want);
    });
  }

  test("faults go to the ConfigMap that they concern", async (t) => {
    const w = await start(t, "--namespace=ops", "--status-config-map-name=s");
    const invalid = { kind: "warning", reason: "PriorityConfigMapInvalid", message: "m", about: "priority-config" };
    w.pass({
      healthy: false,
      notices: [failedScaleUp(STOCK_OUT), failedScaleUp({ kind: "other", code: "timeout", message: "m" }), invalid],
      groups: [groupStatus("a", { group: { error: "e", warnings: ["w"] } })],
      pods: [{ pods: [], reason: noGroup({ group: "a", obstacle: { kind: "limit", limit: "nodes", max: 3 } }) }],
    });
    assert.ok(w.events.every(({ about }) => about.namespace === "ops"));
    assert.deepEqual(w.told(), [
      "ConfigMap s Warning ScaleUpFailed",
      "ConfigMap s Warning ScaleUpTimedOut",
      "ConfigMap cluster-autoscaler-priority-expander Warning PriorityConfigMapInvalid",
      "ConfigMap s Warning NodeGroupUnreadable",
      "ConfigMap s Warning NodeGroupMisconfigured",
      "ConfigMap s Warning ClusterUnhealthy",
      "ConfigMap s Warning MaxNodesTotalReached",
    ]);
  });

  const stuck = (miss = atMax("a")) => ({
    pods: [{ pods: [pod("p")], reason: noGroup(miss) }],
    nodes: { n: BUDGETED },
  });

  test("a standing cause is repeated after five minutes for a pod and thirty for a node, a new one at once", async (t) => {
    const w = await start(t);
    const after = (minutes, plan) => (
      w.clock.advance(minutes * MINUTE_MS), w.pass(plan), w.told().map((line) => line.split(" ")[0])
    );
    assert.deepEqual(after(0, stuck()), ["Pod", "Node"]);
    assert.deepEqual(after(4, stuck()), []);
    assert.deepEqual(after(1, stuck()), ["Pod"]);
    assert.deepEqual(after(0, stuck(wrongPool("b"))), ["Pod"]);
    assert.deepEqual(after(25, stuck()), ["Pod", "Node"]);
  });

  test("--record-duplicated-events repeats them in every pass", async (t) => {
    const w = await start(t, "--record-duplicated-events");
    w.pass(stuck());
    w.pass(stuck());
    assert.equal(w.events.length, 4);
  });

  test("20,000 waiting pods get a bounded stream that reaches small workloads first and repeats no pod", async (t) => {
    const w = await start(t);
    const reason = noGroup(atMax("a"));
    const plan = {
      pods: [
        { pods: pods(20_000, "job"), reason },
        { pods: [pod("lone")], reason },
      ],
      nodes: { n: BUDGETED },
    };
    w.pass(plan);
    const first = w.told();
    assert.equal(first.length, 101);
    assert.ok(first.includes("Pod lone Normal NotTriggerScaleUp") && first.includes("Node n Normal ScaleDownBlocked"));
    for (let round = 0; round < 60; round++) {
      w.clock.advance(10 * SECOND_MS);
      w.pass(plan);
    }
    assert.equal(new Set([...first, ...w.told()]).size, 101 + 5 * 600);
  });
});

describe("the decision log", () => {
  test("is silent while nothing happens", async (t) => {
    const w = await start(t);
    await w.wait(5, () => {
      w.happen({ kind: "read-cloud", tookMs: 5 });
      w.pass({ nodes: { n1: BUSY, n2: { kind: "at-min", min: 1 }, n3: { kind: "group-held", why: "it is growing" } } });
    });
    assert.deepEqual(w.lines, []);
  });

  test("gives each action its reason", async (t) => {
    const w = await start(t);
    const write = grow("a", 1, 3);
    w.pass({ actions: [write], pods: [{ pods: pods(5, "web"), reason: { kind: "buying", group: "a" } }] });
    w.happen({ kind: "wrote-group", write, outcome: { kind: "refused", why: "quota", message: "no cores" } });
    w.happen({ kind: "drain-started", node: "n", group: "a", cause: "underutilized", pods: [pod("p")] });
    w.happen(removed("n", "underutilized"));
    assert.match(
      w.lines[0],
      /^info: Growing a from 1 to 3 for 5 pods \(default\/web.* and 3 more\), at \$0\.40 an hour \(an estimate\)\.$/,
    );
    assert.deepEqual(w.lines.slice(1), [
      "warn: Could not grow a: the cloud refused (quota): no cores",
      "info: Removing n of a because it is underused and its pods fit elsewhere; evicting pod default/p.",
      "info: Removed n of a in 6s.",
    ]);
  });

  test("tells a standing condition once, even as its text varies, and again if it returns much later", async (t) => {
    const w = await start(t);
    const troubled = (call) => ({
      groups: [groupStatus("a", { group: { error: `request ${call} failed` } }), groupStatus("b")],
      pods: [{ pods: [pod(`p${call}`)], reason: noGroup(atMax("a")) }],
      nodes: { n: BUDGETED },
    });
    for (let call = 0; call < 20; call++) {
      w.clock.advance(10 * MINUTE_MS);
      w.pass(troubled(call));
    }
    assert.equal(w.lines.length, 3);
    w.clock.advance(2 * HOUR_MS);
    w.pass(troubled(0));
    assert.equal(w.lines.length, 6);
  });

  test("tells of a stall when it begins and when it ends", async (t) => {
    const w = await start(t);
    await w.wait(3, () => (w.happen({ kind: "stalled", source: "cloud", message: "503" }), w.pass()));
    w.happen({ kind: "read-cloud", tookMs: 5 });
    assert.deepEqual(w.lines, ["error: The cloud cannot be read: 503", "info: Scaling has resumed."]);
  });

  test("a reporter that throws is logged once and stops no other", () => {
    const [log, heard] = [recordingLog(), []];
    const all = allOf([{ passed: () => assert.fail("bug") }, { passed: (one) => heard.push(one) }], log);
    all.passed(1);
    all.passed(2);
    assert.deepEqual([heard, log.lines.length], [[1, 2], 1]);
  });
});
