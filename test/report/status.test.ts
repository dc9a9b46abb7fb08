import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";
import fc from "fast-check";
import YAML from "yaml";
import { SECOND_MS } from "../../src/model/duration.ts";
import { toYaml } from "../../src/report/status/yaml.ts";
import { BUSY, counts, groupStatus, STOCK_OUT } from "./passes.ts";
import { start, unneeded } from "./reporters.ts";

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
