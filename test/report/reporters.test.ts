import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { setMaxListeners } from "node:events";
import fs from "node:fs";
import { describe, test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";
import fc from "fast-check";
import YAML from "yaml";
import { parseFlags } from "../../src/cli/flags/parse.ts";
import { createReporters } from "../../src/cli/reporters.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { serve } from "../../src/report/http.ts";
import { allOf } from "../../src/report/observers.ts";
import { toYaml } from "../../src/report/status/yaml.ts";
import { machine, pod, pods, taint } from "../support/facts.ts";
import { ManualClock, recordingLog } from "../support/provider-context.ts";
import { toolOrSkip } from "../support/tools.ts";
import {
  ACCEPTED,
  atMax,
  BUDGETED,
  BUSY,
  counts,
  groupStatus,
  grow,
  noGroup,
  pass,
  STOCK_OUT,
  wrongPool,
} from "./passes.ts";

/** All reporters as the flags set them up, on a cluster that records what they write. */
async function start(t, ...flags) {
  const [clock, log, stop] = [new ManualClock(), recordingLog(), new AbortController()];
  const world = { events: [], writes: [], problem: undefined, writeOutcome: { kind: "done" } };
  const cluster = {
    problem: () => world.problem,
    recordEvent: (event) => world.events.push(event),
    writeStatus: async (document) => (world.writes.push(document), world.writeOutcome),
  };
  const reporters = await createReporters(parseFlags(flags), { cluster, clock, log, problem: cluster.problem });
  setMaxListeners(0, stop.signal);
  t.after(() => {
    stop.abort();
    assert.deepEqual(
      log.lines.filter((line) => line.includes("failed to report")),
      [],
    );
  });
  return Object.assign(world, reporters, {
    clock,
    lines: log.lines,
    signal: stop.signal,
    lead: () => void reporters.lead(stop.signal),
    pass: (plan) => reporters.observer.passed(pass(clock.now(), plan)),
    happen: (activity) => reporters.observer.happened(activity),
    get: (path) => reporters.routes.get(path)(new URLSearchParams()),
    status: () => YAML.parse(world.writes.at(-1).data.status, { version: "1.1" }),
    told: () =>
      world.events.splice(0).map(({ about, type, reason }) => [about.kind, about.name, type, reason].join(" ")),
    /** The value of one series, written as in a scrape. */
    metric: (series) =>
      Number(
        reporters.metrics
          .text()
          .split("\n")
          .find((line) => line.startsWith(`${series} `))
          ?.split(" ")
          .at(-1),
      ),
    async wait(seconds, each = () => {}) {
      for (let second = 0; second < seconds; second++) {
        each(second);
        await settle();
        clock.advance(SECOND_MS);
        await settle();
      }
    },
  });
}

const STATUS = "ConfigMap cluster-autoscaler-status";
const unneeded = (untilMs) => ({ kind: "unneeded", sinceMs: 0, untilMs, unready: false });
const removed = (node, cause) => ({ kind: "node-removed", node, group: "a", cause, tookMs: 6000 });
const failedScaleUp = (failure) => ({
  kind: "scale-up-failed",
  group: "a",
  nodes: 2,
  failure,
  untilMs: Date.now() + HOUR_MS,
});

describe("the status ConfigMap", () => {
  test("has Cluster Autoscaler's shape", async (t) => {
    const w = await start(t);
    w.lead();
    const backoff = { untilMs: 0, failure: { ...STOCK_OUT, message: "é".repeat(400) } };
    const groups = [
      groupStatus("a", { upcoming: 1, counts: counts({ ready: 1, unready: 1, starting: 1, deleting: 1 }) }),
      groupStatus("yes", { backoff }),
      groupStatus("c", { group: { error: "denied: no" } }),
    ];
    w.pass({ groups, nodes: { n1: unneeded(0), n2: BUSY } });
    await settle();

    const { time, autoscalerStatus, clusterWide, nodeGroups } = w.status();
    const text = w.writes[0].data.status;
    assert.equal(autoscalerStatus, "Running");
    assert.match(time, /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)? \+0000 UTC$/);
    assert.deepEqual(w.writes[0].annotations, {
      "cluster-autoscaler.kubernetes.io/last-updated": time,
      "kube-bellows/alive": new Date(time.replace(" +0000 UTC", "Z").replace(" ", "T")).toISOString(),
    });
    assert.match(text, /^autoscalerStatus: Running\nclusterWide:\n {2}health:\n {4}lastProbeTime: "[\dT:-]+Z"\n/);
    const times = {
      lastProbeTime: clusterWide.health.lastProbeTime,
      lastTransitionTime: clusterWide.health.lastProbeTime,
    };
    const registered = {
      total: 4,
      ready: 1,
      notStarted: 1,
      suspended: 0,
      beingDeleted: 1,
      unready: { total: 1, resourceUnready: 0 },
    };
    assert.deepEqual(nodeGroups[0], {
      name: "a",
      health: {
        status: "Healthy",
        nodeCounts: { registered, unregistered: 0, longUnregistered: 0 },
        cloudProviderTarget: 1,
        minSize: 0,
        maxSize: 5,
        ...times,
      },
      scaleUp: { status: "InProgress", backoffInfo: {}, ...times },
      scaleDown: { status: "CandidatesPresent", candidates: 1, ...times },
    });
    assert.deepEqual([clusterWide.scaleUp.status, clusterWide.scaleDown.candidates], ["InProgress", 1]);
    assert.deepEqual([nodeGroups[1].name, nodeGroups[1].scaleUp.status], ["yes", "Backoff"]);
    assert.deepEqual(nodeGroups[1].scaleUp.backoffInfo, {
      errorCode: "OutOfStock",
      errorMessage: `${"é".repeat(244)}<truncated>`,
    });
    assert.deepEqual(
      [nodeGroups[2].health.status, nodeGroups[2].scaleUp.backoffInfo.errorMessage],
      ["Unhealthy", "denied: no"],
    );
  });

  test("says Initializing, and why, until the first pass", async (t) => {
    const w = await start(t);
    w.problem = "cannot list pods";
    w.lead();
    await w.wait(1);
    assert.deepEqual([w.status().autoscalerStatus, w.status().message], ["Initializing", "cannot list pods"]);
  });

  test("is written once a minute when nothing changes, and keeps its transition times", async (t) => {
    const w = await start(t);
    w.lead();
    await w.wait(125, () => w.pass());
    assert.equal(w.writes.length, 3);
    const { lastProbeTime, lastTransitionTime } = w.status().clusterWide.health;
    assert.ok(Date.parse(lastProbeTime) - Date.parse(lastTransitionTime) >= 99 * SECOND_MS);
    await w.wait(60);
    assert.equal(w.writes.length, 4);
  });

  test("follows changes within a second, but no faster, and ends on the last", async (t) => {
    const w = await start(t);
    w.lead();
    for (let ready = 1; ready <= 30; ready++) {
      w.pass({ counts: counts({ ready }) });
      await settle();
      w.clock.advance(100);
    }
    await w.wait(1);
    assert.equal(w.writes.length, 4);
    assert.equal(w.status().clusterWide.health.nodeCounts.registered.ready, 30);
  });

  test("is tried again after a failure, with one warning", async (t) => {
    const w = await start(t);
    w.writeOutcome = { kind: "failed", message: "forbidden" };
    w.lead();
    w.pass();
    await w.wait(25);
    assert.equal(w.writes.length, 3);
    assert.deepEqual(w.lines, ["warn: The status ConfigMap cannot be written: forbidden"]);
  });

  test("leaves room for the controller's memory however many groups there are", async (t) => {
    const w = await start(t);
    w.lead();
    w.pass({ groups: Array.from({ length: 1500 }, (_, index) => groupStatus(`group-${index}`)) });
    await settle();
    assert.ok(w.writes[0].data.status.length < 0.51 * 2 ** 20);
    assert.match(w.writes[0].data.status, /^message: "There is no room here for \d+ more groups\."$/m);
  });

  test("keeps any text as text", () => {
    const text = fc.oneof(
      fc.string({ unit: "binary" }),
      fc.constantFrom("No", "null", "1e3", "a: b", "- a", "~", "\u0085"),
    );
    fc.assert(
      fc.property(text, (name) => {
        const value = { groups: [{ name, inner: {} }] };
        assert.deepEqual(YAML.parse(toYaml(value), { version: "1.1" }), value);
      }),
      { seed: 7, numRuns: 200 },
    );
  });

  test("is not kept with --write-status-configmap=false, nor are its events", async (t) => {
    const w = await start(t, "--write-status-configmap=false");
    w.lead();
    await w.wait(2, () => w.pass({ healthy: false }));
    assert.deepEqual([w.writes, w.events], [[], []]);
  });
});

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

describe("/health-check", () => {
  const LIMITS = ["--max-inactivity=1m", "--max-failing-time=2m", "--max-startup-time=3m"];
  const checkAfter = (w, seconds) => (w.clock.advance(seconds * SECOND_MS), w.get("/health-check"));

  test("passes on a standby for ever, and on a leader until its first pass is overdue", async (t) => {
    const w = await start(t, ...LIMITS);
    assert.deepEqual(checkAfter(w, 9999), { body: "OK" });
    w.lead();
    w.problem = "cannot list pods: connection refused";
    assert.deepEqual(checkAfter(w, 180), { body: "OK" });
    assert.match(checkAfter(w, 1).body, /no first pass for 3m1s, longer than --max-startup-time\. cannot list pods/);
  });

  test("fails when the loop falls silent", async (t) => {
    const w = await start(t, ...LIMITS);
    w.lead();
    w.pass();
    assert.deepEqual(checkAfter(w, 60), { body: "OK" });
    assert.deepEqual(checkAfter(w, 1), {
      status: 500,
      body: "The loop has been silent for 1m1s, longer than --max-inactivity.\n",
    });
  });

  test("fails when the cloud stays unreadable, though passes go on, and recovers", async (t) => {
    const w = await start(t, ...LIMITS);
    w.lead();
    w.pass();
    w.happen({ kind: "stalled", source: "cloud", message: "403 Forbidden" });
    await w.wait(120, () => w.pass());
    assert.deepEqual(checkAfter(w, 0), { body: "OK" });
    assert.match(checkAfter(w, 1).body, /--max-failing-time\. The cloud cannot be read: 403 Forbidden/);
    w.happen({ kind: "read-cloud", tookMs: 1 });
    w.pass();
    assert.deepEqual(checkAfter(w, 0), { body: "OK" });
  });

  test("outlasts one unreadable group, but not all", async (t) => {
    const w = await start(t, ...LIMITS);
    const broken = groupStatus("a", { group: { error: "no answer" } });
    w.lead();
    await w.wait(130, () => w.pass({ groups: [broken, groupStatus("b")] }));
    assert.deepEqual(checkAfter(w, 0), { body: "OK" });
    await w.wait(130, () => w.pass({ groups: [broken] }));
    assert.match(checkAfter(w, 0).body, /The cloud cannot be read: no answer/);
  });

  test("fails at once for a missing right, and names it", async (t) => {
    const w = await start(t);
    w.problem = "cannot list pods: pods is forbidden";
    assert.deepEqual(checkAfter(w, 0), { status: 500, body: `A right that Bellows needs is missing: ${w.problem}\n` });
  });
});

describe("metrics", () => {
  const OPTIONAL = [
    "--emit-per-nodegroup-metrics",
    "--node-removal-latency-tracking-enabled",
    "--max-node-skip-eval-time-tracker-enabled",
  ];
  const PLAIN = 'gpu_resource_name="",gpu_name="",dra_drivers=""';
  const AWKWARD_ID = 'gpu "b"\\\n';

  /** A stretch in which every metric moves. */
  async function eventful(t, ...flags) {
    const w = await start(t, ...flags);
    const gpus = groupStatus(AWKWARD_ID, {
      template: machine({ gpu: 1, labels: { accelerator: "t4" } }),
      backoff: { untilMs: 0, failure: STOCK_OUT },
    });
    const overCores = { group: "a", obstacle: { kind: "limit", limit: "cores", max: 8 } };
    const plan = {
      flags: ["--max-nodes-total=7", "--status-taint=mine"],
      taints: [taint("mine")],
      groups: [groupStatus("a"), gpus],
      nodes: { n1: BUSY, n2: BUDGETED, n3: unneeded(w.clock.now()), n4: { kind: "deferred" } },
      pods: [{ pods: pods(3, "web", { scheduling: "unschedulable" }), reason: noGroup(overCores) }],
    };
    w.pass({ ...plan, notices: [{ ...failedScaleUp(STOCK_OUT), group: AWKWARD_ID }] });
    w.clock.advance(4 * SECOND_MS);
    w.pass({ ...plan, nodes: { ...plan.nodes, n3: { kind: "removing", cause: "empty" } } });
    w.happen({ kind: "wrote-group", write: grow("a", 1, 3), outcome: ACCEPTED, reactionMs: 200 });
    w.happen({ kind: "wrote-group", write: grow(AWKWARD_ID, 0, 1), outcome: ACCEPTED });
    for (const why of ["quota", "stale"]) {
      w.happen({ kind: "wrote-group", write: grow("a", 3, 4), outcome: { kind: "refused", why, message: "m" } });
    }
    w.happen({ kind: "evicted", node: "n3", pod: pod("p") });
    w.happen(removed("n3", "empty"));
    w.happen({ ...removed("g1", "consolidated"), group: AWKWARD_ID });
    w.happen({ kind: "managed-group", action: { kind: "create-group" }, outcome: ACCEPTED });
    w.happen({ kind: "managed-group", action: { kind: "delete-group" }, outcome: ACCEPTED });
    w.happen({ kind: "stalled", source: "cluster", message: "m" });
    w.metrics.recordCall({ operation: "instanceGroupManagers.get", status: "200", tookMs: 80 });
    return w;
  }

  test("tell what the cluster is like and what was done", async (t) => {
    const w = await eventful(t, ...OPTIONAL);
    const want = {
      cluster_autoscaler_cluster_safe_to_autoscale: 1,
      'cluster_autoscaler_nodes_count{state="ready"}': 4,
      'cluster_autoscaler_unschedulable_pods_count{type="unschedulable"}': 3,
      cluster_autoscaler_max_nodes_count: 7,
      cluster_autoscaler_cluster_cpu_current_cores: 12,
      'cluster_autoscaler_unremovable_nodes_count{reason="BlockedByPod"}': 1,
      'cluster_autoscaler_node_taints_count{type="status-taint"}': 4,
      'cluster_autoscaler_node_group_max_count{node_group="a"}': 5,
      'cluster_autoscaler_node_group_backoff_status{node_group="a",reason=""}': 0,
      [`cluster_autoscaler_scaled_up_nodes_total{${PLAIN}}`]: 2,
      'cluster_autoscaler_scaled_up_gpu_nodes_total{gpu_resource_name="nvidia.com/gpu",gpu_name="t4"}': 1,
      [`cluster_autoscaler_scaled_down_nodes_total{reason="empty",${PLAIN}}`]: 1,
      [`cluster_autoscaler_failed_scale_ups_total{reason="timeout",${PLAIN}}`]: 0,
      [`cluster_autoscaler_failed_scale_ups_total{reason="cloudProviderError",${PLAIN}}`]: 1,
      'cluster_autoscaler_failed_node_creations_total{reason="OutOfStock"}': 2,
      'cluster_autoscaler_evicted_pods_total{eviction_result="succeeded"}': 1,
      'cluster_autoscaler_errors_total{type="apiCallError"}': 1,
      'cluster_autoscaler_skipped_scale_events_count{reason="CpuResourceLimit",direction="up"}': 2,
      'cluster_autoscaler_last_activity{activity="mainSuccessful"}': Math.floor(w.clock.now() / 1000),
      'cluster_autoscaler_function_duration_seconds_bucket{function="main",le="0.1"}': 2,
      'cluster_autoscaler_function_duration_quantile_seconds{function="main",quantile="0.5"}': 0.003,
      'cluster_autoscaler_node_removal_latency_seconds_sum{deleted="true",delay_reason="none"}': 4,
      cluster_autoscaler_max_node_skip_eval_duration_seconds: 4,
      'cluster_autoscaler_gce_request_count{resource="instance_group_managers",verb="get"}': 1,
      'bellows_reaction_seconds_bucket{le="0.1"}': 0,
      'bellows_reaction_seconds_bucket{le="0.25"}': 1,
      bellows_cost_dollars_per_hour: 1,
      'bellows_pending_pods{reason="limit"}': 3,
      'bellows_kept_nodes{reason="budget"}': 1,
      'bellows_kept_dollars_per_hour{reason="budget"}': 0.25,
    };
    assert.deepEqual(Object.fromEntries(Object.keys(want).map((series) => [series, w.metric(series)])), want);
  });

  test("that need a flag are absent without it", async (t) => {
    assert.doesNotMatch((await eventful(t)).metrics.text(), /node_group=|removal_latency|skip_eval/);
  });

  test("of a standby claim nothing about the cluster", async (t) => {
    const w = await start(t);
    assert.doesNotMatch(w.metrics.text(), /safe_to_autoscale|nodes_count/);
    assert.equal(w.metric('cluster_autoscaler_errors_total{type="internalError"}'), 0);
  });

  test("are all on the manual's page", async (t) => {
    const page = fs.readFileSync(new URL("../../docs/metrics.md", import.meta.url), "utf8");
    const names = (await start(t, ...OPTIONAL)).metrics.metrics.map(({ name }) =>
      name.replace("cluster_autoscaler_", ""),
    );
    assert.deepEqual(
      names.filter((name) => !page.includes(`\`${name}\``)),
      [],
    );
  });

  test("pass promtool, which objects only to the suffixes of Cluster Autoscaler's names", async (t) => {
    const promtool = await toolOrSkip(t, "promtool");
    if (!promtool) return;
    const w = await eventful(t, ...OPTIONAL, "--cloud-provider=aws");
    const input = w.metrics.text();
    assert.equal(input.match(/^# TYPE/gm).length, w.metrics.metrics.length - 1, "all but gce's are present");
    const { stderr } = spawnSync(promtool, ["check", "metrics"], { input, encoding: "utf8" });
    const inherited = /^cluster_autoscaler_\w+_count .*should (not )?have "_(count|total)" suffix$/;
    assert.match(stderr, /cluster_autoscaler_nodes_count/);
    assert.deepEqual(
      stderr.split("\n").filter((line) => line && !inherited.test(line)),
      [],
    );
    execFileSync(promtool, ["check", "metrics"], { input: input.replace(/^(# \w+ )?cluster_autoscaler_.*\n/gm, "") });
  });
});

describe("HTTP", () => {
  async function listen(t, ...flags) {
    const w = await start(t, ...flags);
    const { port } = (await serve({ host: "127.0.0.1", port: 0 }, w.routes, w.signal)).address();
    return { w, port, get: (path, init) => fetch(`http://127.0.0.1:${port}${path}`, init) };
  }

  test("serves the probes, and nothing else", async (t) => {
    const { get } = await listen(t);
    assert.equal(await (await get("/health-check?from=kubelet")).text(), "OK");
    assert.match((await get("/metrics")).headers.get("content-type"), /^text\/plain; version=0\.0\.4/);
    assert.equal((await get("/metrics", { method: "POST" })).status, 405);
    assert.equal((await get("/debug/pprof/profile")).status, 404);
  });

  test("a port that is taken is bad input", async (t) => {
    const { w, port } = await listen(t);
    await assert.rejects(serve({ host: "127.0.0.1", port }, w.routes, w.signal), {
      name: "InputError",
      message: /^--address: .*EADDRINUSE/,
    });
  });

  test("--profiling serves V8's profiles", async (t) => {
    const { get } = await listen(t, "--profiling");
    assert.ok((await (await get("/debug/pprof/profile?seconds=0.01")).json()).nodes.length > 0);
    assert.ok((await (await get("/debug/pprof/heap?seconds=0.01")).json()).head);
    assert.equal((await get("/debug/pprof/heap?seconds=soon")).status, 400);
  });
});
