import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import { describe, test } from "node:test";
import { SECOND_MS } from "../../src/model/duration.ts";
import { serve } from "../../src/report/http.ts";
import { machine, pod, pods, taint } from "../support/facts.ts";
import { toolOrSkip } from "../support/tools.ts";
import { ACCEPTED, BUDGETED, BUSY, groupStatus, grow, noGroup, STOCK_OUT } from "./passes.ts";
import { failedScaleUp, removed, start, unneeded } from "./reporters.ts";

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
    assert.deepEqual(checkAfter(w, 0), { body: "OK" }, "a restarting API server refuses everyone for a moment");
    w.missingRight = w.problem;
    assert.deepEqual(checkAfter(w, 0), { status: 500, body: `A right that Bellows needs is missing: ${w.problem}\n` });
  });

  test("fails when a watch keeps missing changes, though passes go on, and recovers", async (t) => {
    const w = await start(t, ...LIMITS);
    const miss = () => w.happen({ kind: "trouble", id: "watch/pods", reason: "WatchSilent", message: "It is silent." });
    w.lead();
    miss();
    await w.wait(120, () => (miss(), w.pass()));
    assert.deepEqual(checkAfter(w, 0), { body: "OK" });
    assert.match(checkAfter(w, 1).body, /missed changes for 2m1s, longer than --max-failing-time\. It is silent/);
    w.happen({ kind: "trouble-ended", id: "watch/pods" });
    assert.deepEqual(checkAfter(w, 0), { body: "OK" });
  });
});

describe("metrics", () => {
  const OPTIONAL = [
    "--emit-per-nodegroup-metrics",
    "--node-removal-latency-tracking-enabled",
    "--max-node-skip-eval-time-tracker-enabled",
    "--cost-metric-by=namespace",
  ];
  const PLAIN = 'gpu_resource_name="",gpu_name="",dra_drivers=""';
  const AWKWARD_ID = 'gpu "b"\\\n';

  /** A stretch in which every metric moves. */
  async function eventful(t, ...flags) {
    const w = await start(t, ...flags);
    const rolling = { scheduledMin: 1, roll: { outdated: 2, upToDate: 1, replacing: 1 } };
    const gpus = groupStatus(AWKWARD_ID, {
      template: machine({ gpu: 1, labels: { accelerator: "t4" } }),
      backoff: { untilMs: 0, failure: STOCK_OUT },
      ...(flags.includes("--replace-outdated-nodes") && rolling),
    });
    const overCores = { group: "a", obstacle: { kind: "limit", limit: "cores", max: 8 } };
    const plan = {
      flags: ["--max-nodes-total=7", "--status-taint=mine"],
      taints: [taint("mine")],
      groups: [groupStatus("a"), gpus],
      spendingCaps: [{ name: "all", perHour: 5, usedPerHour: 1 }],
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

  test("date a scale-up only when one is tried, and a scale-down only outside a cool-down", async (t) => {
    const ages = async (plan) => {
      const w = await start(t);
      w.pass();
      w.clock.advance(60 * SECOND_MS);
      w.pass(plan);
      const lastOf = (activity) => new RegExp(`last_activity{activity="${activity}"} (\\d+)`).exec(w.metrics.text())[1];
      return ["scaleUp", "scaleDown"].map((activity) => Math.floor(w.clock.now() / 1000) - lastOf(activity));
    };
    assert.deepEqual(await ages({ coolingDown: true }), [60, 60]);
    assert.deepEqual(await ages({ pods: [{ pods: pods(1, "web"), reason: noGroup() }] }), [0, 0]);
    assert.deepEqual(await ages({ flags: ["--enforce-node-group-min-size"], coolingDown: true }), [0, 60]);
  });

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
      'cluster_autoscaler_function_duration_seconds_bucket{function="main",le="1800.0000000000011"}': 2,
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
    const w = await eventful(t, ...OPTIONAL, "--cloud-provider=aws", "--replace-outdated-nodes");
    // The stall becomes a standing fault.
    w.clock.advance(60 * SECOND_MS);
    const input = w.metrics.text();
    const absent = w.metrics.metrics.map(({ name }) => name).filter((name) => !input.includes(`# TYPE ${name} `));
    assert.deepEqual(absent, ["cluster_autoscaler_gce_request_count"]);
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
