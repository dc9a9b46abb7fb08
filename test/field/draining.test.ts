// Drains in untidy clusters: stale Nodes, slow pods and volumes, webhooks, and pods that do not come back the same.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { EMPTY_STORED_STATE } from "../../src/model/stored-state.ts";
import { CANDIDATE_TAINT, DELETION_TAINT, hasTaint } from "../../src/model/taints.ts";
import { applyOutcome } from "../../src/planner/outcomes.ts";
import { explainNode } from "../../src/report/wording/node.ts";
import { budget, cluster, node, pod } from "../support/facts.ts";
import { NOW_MS, planFor } from "../support/planning.ts";
import { settings } from "../support/settings.ts";
import { evictions, growths, nodeNames, on, simulate } from "../support/simulated.ts";

const QUICK = ["--scale-down-unneeded-time=1m", "--scale-down-delay-after-add=1m", "--scan-interval=30s"];
const nodeOf = (sim, name) => sim.state.get("nodes", name);
const marksOf = ({ unschedulable, taints, annotations }) => [unschedulable, taints, annotations];
const UNMARKED = [false, [], {}];
const warningOf = ({ plan }, reason) => plan.notices.find((notice) => notice.reason === reason)?.message ?? "";
const gapsOf = (entries) => entries.slice(1).map(({ atMs }, i) => atMs - entries[i].atMs);

/** `g-0` is busy, and has room for small pods of `g-1`. */
function twoNodes(flags = [], group = {}) {
  const run = simulate([{ name: "g", size: 2, ...group }], [...QUICK, ...flags]);
  run.sim.deploy("web", { cpu: 2.5, ...on("g-0") });
  return run;
}

describe("a node that only looks unneeded", () => {
  test("a busy machine stays when a newer, dead Node has its provider id", async () => {
    const { sim } = twoNodes();
    sim.deploy("db", { cpu: 3.5, safeToEvict: "false", ...on("g-1") });
    sim.kubelets.twin("g-1");
    await sim.run(HOUR_MS);
    assert.deepEqual([sim.targets.g, sim.journal.of("pod-lost")], [2, []]);
  });

  test("and so it does when both Nodes are Ready, or both dead with pods on the other", () => {
    for (const ready of [true, false]) {
      const node = (i) => ({ providerId: "sim://one", createdMs: i, ready });
      const reading = { target: 1, instances: [{ id: "one", providerId: "sim://one", state: "running" }] };
      const plan = planFor({ groups: [{ name: "g", size: 2, node, reading }], pods: [pod("db", { node: "g-0" })] });
      const { kind, node: other } = plan.nodes.get("g-1").reason;
      assert.deepEqual([kind, other], ["shared-machine", "g-0"]);
    }
  });

  test("a node stays while a volume is provisioned for the pod that the scheduler put there", async () => {
    const { sim } = simulate([{ name: "g", size: 1 }], QUICK);
    sim.volumes.storageClass("slow", { provisionMs: 15 * MINUTE_MS });
    sim.volumes.claim("data", "slow");
    const db = sim.deploy("db", { cpu: 3, claims: ["data"] });
    await sim.run(20 * MINUTE_MS);
    assert.deepEqual([nodeNames(sim), db.ready], [["g-0"], 1]);
  });

  test("a nomination holds a node, and its room is promised to no evicted pod", () => {
    const nominee = pod("db", { cpu: 3.5, nominatedNodeName: "g-0", scheduling: "untried" });
    const { nodes } = planFor({
      groups: [{ name: "g", size: 2 }],
      pods: [nominee, pod("web", { cpu: 1, node: "g-1" })],
    });
    assert.deepEqual([nodes.get("g-0").reason.holder, nodes.get("g-1").reason.kind], ["pod default/db", "no-room"]);
  });

  test("a threshold of 0 lets only empty nodes go, even where pods request nothing", async () => {
    const { sim, bellows } = twoNodes(["--scale-down-utilization-threshold=0"], { size: 3 });
    sim.deploy("shell", on("g-1"));
    await sim.run(10 * MINUTE_MS);
    assert.deepEqual([nodeNames(sim), evictions(sim)], [["g-0", "g-1"], []]);
    assert.match(explainNode(bellows.nodeReason("g-1"), 0).cause, /only empty nodes/);
  });

  test("at the minimum, a cordoned node goes before a usable one", async () => {
    const { sim } = simulate([{ name: "g", size: 2, min: 1 }], QUICK);
    await sim.run(30 * SECOND_MS);
    sim.kubelets.editNode("g-1", { unschedulable: true });
    await sim.run(10 * MINUTE_MS);
    assert.deepEqual(nodeNames(sim), ["g-0"]);
  });
});

describe("a dead node at the minimum, with nothing pending", () => {
  const dead = async (group) => {
    const run = simulate([{ name: "g", min: 1, ...group }], ["--scan-interval=30s"]);
    const db = run.sim.deploy("db", { kind: "StatefulSet", cpu: 3, graceSeconds: 3600, ...on("g-0") });
    await run.sim.run(MINUTE_MS);
    run.sim.kubelets.fail("g-0");
    await run.sim.run(19 * MINUTE_MS);
    assert.deepEqual(growths(run.sim), []);
    assert.match(warningOf(run.bellows, "NodesUnready"), /g-0/);
    await run.sim.run(HOUR_MS + 15 * MINUTE_MS);
    return { ...run, db };
  };

  test("is replaced after the unready time", async () => {
    const { sim, db } = await dead();
    assert.deepEqual([nodeNames(sim), growths(sim), db.ready], [["g-1"], ["g 1->2"], 1]);
  });

  test("is a warning where the maximum allows no replacement", async () => {
    const { bellows } = await dead({ max: 1 });
    assert.match(warningOf(bellows, "UnreadyNodeKept"), /g-0.*maximum/);
  });

  test("is replaced though its daemons alone put it over the threshold", async () => {
    const { sim } = simulate([{ name: "g", min: 1 }], ["--scan-interval=30s"]);
    sim.daemonSet("big", { cpu: 3 });
    await sim.run(MINUTE_MS);
    sim.kubelets.fail("g-0");
    await sim.run(30 * MINUTE_MS);
    assert.deepEqual(nodeNames(sim), ["g-1"]);
  });

  test("every explanation leads with its being unready", () => {
    for (const spec of [{ cpu: 3 }, { safeToEvict: "false" }, {}, { deletionMs: NOW_MS }]) {
      const groups = [{ name: "g", size: 1, node: () => ({ ready: false }) }];
      const { reason } = planFor({ groups, pods: [pod("db", { node: "g-0", ...spec })] }).nodes.get("g-0");
      assert.match(explainNode(reason, NOW_MS).cause, /^it is unready/);
    }
  });
});

describe("slow pods", () => {
  const slowPair = (more) => {
    const run = twoNodes();
    const spec = { kind: "StatefulSet", cpu: 0.2, graceSeconds: 600, budget: { maxUnavailable: 1 }, ...more };
    return { ...run, db: run.sim.deploy("db", { ...spec, ...on("g-1", "g-1") }) };
  };

  for (const lever of ["stopMs", "startMs"]) {
    test(`a drain waits while its own eviction holds the budget (${lever})`, async () => {
      const { sim, bellows, db } = slowPair({ [lever]: 8 * MINUTE_MS });
      await sim.run(40 * MINUTE_MS);
      const failures = bellows.activities.filter(({ kind }) => kind === "drain-failed");
      assert.deepEqual([failures, nodeNames(sim), evictions(sim).length, db.ready], [[], ["g-0"], 2, 2]);
    });
  }

  for (const [max, cordoned] of [
    [2, false],
    [3, true],
  ]) {
    test(`a long drain is ${cordoned ? "carried on when a node can" : "called off when no node can"} be bought`, async () => {
      const { sim } = twoNodes(["--max-graceful-termination-sec=3600"], { max });
      sim.deploy("slow", { cpu: 0.2, graceSeconds: 3600, stopMs: HOUR_MS, ...on("g-1") });
      await sim.runUntil(() => evictions(sim).length > 0, 5 * MINUTE_MS);
      const late = sim.deploy("late", { cpu: 3 });
      await sim.run(3 * MINUTE_MS);
      assert.deepEqual([late.ready, nodeOf(sim, "g-1").unschedulable], [1, cordoned]);
    });
  }
});

describe("marks are lifted", () => {
  const midDrain = async () => {
    const run = twoNodes(["--max-graceful-termination-sec=3600"]);
    run.sim.deploy("slow", { cpu: 0.2, graceSeconds: 3600, stopMs: HOUR_MS, ...on("g-1") });
    await run.sim.runUntil(() => evictions(run.sim).length > 0, 5 * MINUTE_MS);
    await run.sim.run(10 * SECOND_MS);
    assert.ok([DELETION_TAINT, CANDIDATE_TAINT].every((key) => hasTaint(nodeOf(run.sim, "g-1").taints, key)));
    return run;
  };

  for (const restarts of [false, true]) {
    test(`when the group stops being managed in mid-drain${restarts ? ", across a restart" : ""}`, async () => {
      const { sim } = await midDrain();
      sim.cloud.groups.delete("g");
      if (restarts) sim.process.kill();
      await sim.run(2 * MINUTE_MS);
      assert.deepEqual(marksOf(nodeOf(sim, "g-1")), UNMARKED);
    });
  }

  test("when someone removes the taint and leaves the cordon", async () => {
    const { sim } = await midDrain();
    sim.kubelets.editNode("g-1", { removeTaints: [DELETION_TAINT] });
    await sim.run(10 * SECOND_MS);
    assert.equal(nodeOf(sim, "g-1").unschedulable, false);
  });
});

describe("a webhook", () => {
  test("that refuses node updates is quoted, and asked ever more rarely", async () => {
    const { sim, bellows } = simulate([{ name: "g", size: 1 }], ["--scan-interval=1s"]);
    sim.faults.webhook = { editNode: () => "nodes are frozen" };
    await sim.run(5 * MINUTE_MS);
    assert.ok(sim.journal.of("webhook-refused").length < 12);
    assert.match(bellows.activities.find(({ kind }) => kind === "trouble").message, /g-0.*nodes are frozen/);
    sim.faults.webhook = {};
    await sim.runUntil(() => sim.targets.g === 0, 6 * MINUTE_MS);
    assert.ok(bellows.activities.some(({ kind }) => kind === "trouble-ended"));
  });

  test("that refuses an eviction is quoted, and drains come ever more rarely", async () => {
    const { sim, bellows } = twoNodes();
    sim.deploy("db", on("g-1"));
    sim.faults.webhook = { evict: () => "pods are precious" };
    await sim.run(HOUR_MS);
    const taints = sim.journal.of("edit-node").filter(({ edit }) => edit.addTaints?.[0].key === DELETION_TAINT);
    const [first, second, third] = gapsOf(taints);
    assert.ok(second > 1.5 * first && third > 1.5 * second, `${first} ${second} ${third}`);
    assert.match(warningOf(bellows, "DrainFailing"), /g-1.*pods are precious/);
  });
});

describe("a drain whose second reading differs", () => {
  /** Runs until so many drains of `g-1` have ended, each after a `change` just before it read its pods. */
  async function calledOff(times, change) {
    const { sim, bellows } = simulate([{ name: "g", size: 2 }], [...QUICK, "--unremovable-node-recheck-timeout=1m"], {
      reports: true,
    });
    sim.deploy("web", { cpu: 2.5, ...on("g-0") });
    sim.deploy("db", { cpu: 0.1, ...on("g-1", "g-1") });
    sim.faults.script(({ operation }) => {
      if (operation === "readPodsOn") change(sim);
    });
    await sim.runUntil(
      () => bellows.activities.filter(({ kind }) => kind === "drain-failed").length === times,
      HOUR_MS,
    );
    await sim.run(45 * SECOND_MS);
    const told = bellows.logged.filter(({ message }) => message.startsWith("The removal of"));
    return told.map(({ level, message }) => [level, message].join(": "));
  }
  let made = 0;
  const arrive = (sim) =>
    sim.world.put("pods", pod(`late${made++}`, { node: "g-1", owner: { kind: "ReplicaSet", name: "db" } }));

  test("is told of once, and is no warning", async () => {
    assert.match(
      (await calledOff(1, arrive)).join("\n"),
      /^info: The removal of g-1 was called off: pod default\/late\d arrived after the drain was planned$/,
    );
  });

  test("names the budget that has run out", async () => {
    const spend = (sim) => sim.world.put("poddisruptionbudgets", budget("db", { app: "db" }, 0));
    assert.match(
      (await calledOff(1, spend)).join("\n"),
      /^info: .* off: PodDisruptionBudget default\/db no longer allows the eviction of pod default\/db-\d$/,
    );
  });

  test("is a warning when it recurs", async () => {
    assert.match((await calledOff(2, arrive)).at(-1), /^warn: The removal of node g-1 failed 2 times in a row/);
  });
});

describe("a workload that is evicted to no end", () => {
  test("is known by a replacement that came only after the grace period, unless the timers are short", () => {
    const repeatsOf = (...flags) => {
      const earlier = { node: "g-0", atMs: NOW_MS - HOUR_MS, repeats: 0, untilMs: NOW_MS };
      const stored = { ...EMPTY_STORED_STATE, evictions: new Map([["ReplicaSet default/app", [earlier]]]) };
      const back = pod("back", { node: "g-0", createdMs: earlier.atMs + 35 * SECOND_MS });
      const context = { cluster: cluster({ nodes: [node("g-0")] }), settings: settings(...flags), atMs: NOW_MS };
      return applyOutcome(stored, { kind: "pod-evicted", pod: back }, context).evictions.get(
        "ReplicaSet default/app",
      )[0].repeats;
    };
    assert.deepEqual([repeatsOf(), repeatsOf("--scale-down-unneeded-time=1m")], [1, 0]);
  });

  const foreign = { apiGroup: "example.com", safeToEvict: "true", cpu: 0.2, ...on("g-1") };
  for (const { name, revision } of [
    { name: "comes back to its node", revision: { pinnedTo: "g-1" } },
    { name: "needs a new node each time", revision: { cpu: 1.9 } },
  ]) {
    test(`is backed off with a warning when it ${name}`, async () => {
      const { sim, bellows } = twoNodes(["--scale-down-unneeded-time=10m", "--scale-down-delay-after-add=10m"]);
      const app = sim.deploy("app", foreign);
      app.revise(revision);
      for (let minute = 0; minute < 7 * 60; minute += 2) {
        await sim.run(2 * MINUTE_MS);
        app.resize({ cpu: 0.2 });
      }
      assert.ok(evictions(sim).length <= 6, `${evictions(sim).length} evictions`);
      assert.match(warningOf(bellows, "EvictedRepeatedly"), /default\/app/);
      assert.equal(bellows.nodeReason(app.pods[0].nodeName).block.why, "evicted-repeatedly");
    });
  }

  test("one that moves again and again as the cluster shrinks is not", async () => {
    const { sim } = simulate([{ name: "g", size: 6, min: 1 }], QUICK);
    sim.deploy("app", { cpu: 0.3, ...on(...sim.group("g").machines) });
    await sim.run(20 * MINUTE_MS);
    assert.equal(sim.targets.g, 1);
  });
});

test("a node that waits for its group's last write is not told to raise the parallelism", async () => {
  const { sim, bellows } = simulate([{ name: "g", size: 1 }], ["--scale-down-delay-after-add=0", QUICK[0]]);
  await sim.run(50 * SECOND_MS);
  sim.faults.once("grow", { kind: "delay", ms: 25 * SECOND_MS });
  sim.kubelets.editNode("g-0", { unschedulable: true });
  sim.deploy("web", { cpu: 3 });
  await sim.run(15 * SECOND_MS);
  const reason = bellows.nodeReason("g-0");
  assert.deepEqual([reason.kind, explainNode(reason, 0).cure], ["queued", undefined]);
});
