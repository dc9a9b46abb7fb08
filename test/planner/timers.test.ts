// What takes more than one pass: timers, back-offs and drains, with the real controller on the simulator.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { DELAY_DELETION_PREFIX } from "../../src/model/node.ts";
import { decodeState, encodeState, inheritState, STATE_KEY } from "../../src/model/stored/format.ts";
import { DELETION_TAINT, hasTaint } from "../../src/model/taints.ts";
import { evictions, growths, on, simulate } from "../support/simulated.ts";

const minutesOf = (sim, kind) => {
  const startMs = sim.journal.entries[0].atMs;
  return sim.journal.of(kind).map(({ atMs }) => Math.round((atMs - startMs) / MINUTE_MS));
};

describe("failed scale-ups", () => {
  const failing = (flags, style = "failed-instance", group = {}) => {
    const run = simulate([{ name: "g", ...group }], ["--scan-interval=5s", ...flags]);
    run.sim.group("g").stockOut = style;
    run.sim.deploy("web", { cpu: 3 });
    return run;
  };

  test("the back-off doubles up to its ceiling", async () => {
    const { sim } = failing(
      ["--initial-node-group-backoff-duration=2m", "--max-node-group-backoff-duration=6m"],
      "refused",
    );
    await sim.run(19 * MINUTE_MS);
    assert.deepEqual(minutesOf(sim, "grow"), [0, 2, 6, 12, 18]);
  });

  test("and starts afresh after the reset time", async () => {
    const { sim } = failing(
      ["--initial-node-group-backoff-duration=2m", "--node-group-backoff-reset-timeout=1m"],
      "refused",
    );
    await sim.run(7 * MINUTE_MS);
    assert.deepEqual(minutesOf(sim, "grow"), [0, 2, 4, 6]);
  });

  test("an increase that brings no machine is taken back at the provision time", async () => {
    const { sim, bellows } = failing(["--max-node-provision-time=3m"], "silent");
    await sim.run(4 * MINUTE_MS);
    assert.deepEqual([minutesOf(sim, "trim"), bellows.notices.map(({ failure }) => failure.code)], [[3], ["timeout"]]);
  });

  test("a machine that never joins is removed by name, and another group takes over", async () => {
    const { sim } = simulate(
      [
        { name: "a", pricePerHour: 1 },
        { name: "b", pricePerHour: 2 },
      ],
      ["--max-node-provision-time=3m"],
    );
    sim.group("a").neverJoins = true;
    sim.deploy("web", { cpu: 3 });
    await sim.run(4 * MINUTE_MS);
    assert.deepEqual([sim.journal.of("remove")[0].instances, sim.targets], [["a-0"], { a: 0, b: 1 }]);
  });

  for (const [lever, value, flag] of [
    ["stockOut", "failed-instance", "--force-delete-failed-nodes"],
    ["neverJoins", true, "--force-delete-unregistered-nodes"],
  ]) {
    test(`a lost machine at the minimum goes only with ${flag}`, async () => {
      const removals = [];
      for (const flags of [[], [flag]]) {
        const { sim } = simulate([{ name: "g", min: 1, size: 0 }], ["--max-node-provision-time=2m", ...flags]);
        sim.group("g")[lever] = value;
        sim.group("g").resize(1);
        await sim.run(3 * MINUTE_MS);
        removals.push(sim.journal.of("remove").length);
      }
      assert.deepEqual(removals, [0, 1]);
    });
  }

  for (const [limit, other] of [
    [3, 1],
    [9, 2],
  ]) {
    test(`a new leader that cannot read a group counts its booting machines against a limit of ${limit}, and waits for none`, async () => {
      const groups = [
        { name: "g", bootMs: HOUR_MS, pricePerHour: 1 },
        { name: "other", pricePerHour: 2 },
      ];
      const { sim } = simulate(groups, [`--max-nodes-total=${limit}`]);
      sim.deploy("web", { replicas: 2, cpu: 3 });
      await sim.run(10 * SECOND_MS);
      sim.group("g").error = "internal error";
      sim.process.kill();
      await sim.run(MINUTE_MS);
      assert.deepEqual(sim.targets, { g: 2, other });
    });
  }

  test("a reading from before the clock was set back does not undo a write", async () => {
    const { sim } = simulate([{ name: "g" }]);
    sim.faults.clockSkewMs = HOUR_MS;
    await sim.run(SECOND_MS);
    sim.faults.clockSkewMs = 0;
    sim.faults.once("observe", { kind: "delay", ms: 5 * SECOND_MS });
    sim.deploy("web", { cpu: 3 });
    await sim.run(MINUTE_MS);
    assert.deepEqual(growths(sim), ["g 0->1"]);
  });

  test("a lost reply is observed, and the call is not repeated", async () => {
    const { sim } = simulate([{ name: "g" }]);
    sim.faults.once("grow", { kind: "lose-reply" });
    sim.deploy("web", { cpu: 3 });
    await sim.run(3 * MINUTE_MS);
    assert.deepEqual(growths(sim), ["g 0->1"]);
  });

  test("what was learned from real nodes is forgotten after its time", async () => {
    const { sim } = simulate(
      [{ name: "g", size: 1, real: { labels: { x: "1" } } }],
      ["--node-info-cache-expire-time=5m"],
    );
    await sim.run(20 * MINUTE_MS);
    sim.deploy("web", { nodeSelector: { x: "1" } });
    await sim.run(MINUTE_MS);
    assert.deepEqual(sim.targets, { g: 0 });
  });
});

describe("scale-down timers", () => {
  test("a node goes after its unneeded time, or its group's own", async () => {
    const groups = [
      { name: "a", size: 1 },
      { name: "b", size: 1, options: { unneededMs: 2 * MINUTE_MS } },
    ];
    const { sim } = simulate(groups, ["--scale-down-unneeded-time=4m"]);
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual(minutesOf(sim, "remove"), [2, 4]);
  });

  test("an unready one after the unready time", async () => {
    const { sim } = simulate([{ name: "g", size: 1 }], ["--scale-down-unready-time=3m"]);
    sim.kubelets.fail("g-0");
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual(minutesOf(sim, "remove"), [3]);
  });

  test("one that is Ready again before its machine goes is kept", async () => {
    const { sim } = simulate([{ name: "g", size: 1 }], ["--scale-down-unready-time=1m"]);
    sim.kubelets.fail("g-0");
    await sim.runUntil(() => sim.nodes[0].unschedulable, 2 * MINUTE_MS);
    sim.kubelets.recover("g-0");
    await sim.run(MINUTE_MS);
    assert.deepEqual([sim.targets.g, sim.nodes[0].unschedulable], [1, false]);
  });

  test("being needed for a moment starts the timer again", async () => {
    const { sim } = simulate([{ name: "g", size: 1 }], ["--scale-down-unneeded-time=4m"]);
    await sim.run(2 * MINUTE_MS);
    sim.deploy("job", { kind: "Job", cpu: 3, runMs: MINUTE_MS });
    await sim.run(8 * MINUTE_MS);
    assert.deepEqual(minutesOf(sim, "remove"), [7]);
  });

  test("a scale-up delays it", async () => {
    const flags = ["--scale-down-unneeded-time=1m", "--scale-down-delay-after-add=6m"];
    const { sim } = simulate([{ name: "idle", cpu: 2, size: 1 }, { name: "g" }], flags);
    sim.deploy("web", { cpu: 3 });
    await sim.run(8 * MINUTE_MS);
    assert.deepEqual(minutesOf(sim, "remove"), [6]);
  });

  test("and so does a removal", async () => {
    const flags = [
      "--scale-down-unneeded-time=1m",
      "--scale-down-delay-after-delete=3m",
      "--max-scale-down-parallelism=1",
    ];
    const { sim } = simulate([{ name: "g", size: 2 }], flags);
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual(minutesOf(sim, "remove"), [1, 4]);
  });

  test("and a taint that could not be set", async () => {
    const flags = [
      "--scale-down-unneeded-time=1m",
      "--scale-down-delay-after-failure=4m",
      "--max-scale-down-parallelism=1",
    ];
    const { sim } = simulate([{ name: "g", size: 2 }], [...flags, "--max-bulk-soft-taint-count=0"]);
    sim.faults.once("editNode", { kind: "deny" });
    await sim.run(5.5 * MINUTE_MS);
    assert.deepEqual(minutesOf(sim, "remove"), [5]);
  });
});

test("an idle cluster is planned for once a minute, yet its timers and new pods are served on time", async () => {
  const plans = new Set();
  const flags = ["--scale-down-unneeded-time=330s"];
  const { sim } = simulate([{ name: "g", size: 1 }], flags, { onPass: ({ plan }) => plans.add(plan) });
  await sim.run(MINUTE_MS);
  plans.clear();
  await sim.run(4 * MINUTE_MS);
  assert.ok(plans.size <= 5, `${plans.size} plans`);
  await sim.runUntil(() => sim.nodes[0].unschedulable, 32 * SECOND_MS);
  await sim.run(5 * MINUTE_MS);
  sim.deploy("web", { cpu: 3 });
  await sim.runUntil(() => sim.targets.g === 1, SECOND_MS);
});

describe("a drain", () => {
  const draining = (flags = []) => {
    const run = simulate(
      [
        { name: "g", size: 1 },
        { name: "home", min: 1 },
      ],
      ["--scale-down-unneeded-time=1m", ...flags],
    );
    return { ...run, node: () => run.sim.state.get("nodes", "g-0") };
  };
  const taintedMs = (sim) =>
    sim.journal.of("edit-node").find(({ edit }) => edit.addTaints?.[0].key === DELETION_TAINT).atMs;

  test("waits after the taint, and caps each grace period", async () => {
    const { sim } = draining(["--node-delete-delay-after-taint=20s", "--max-graceful-termination-sec=40"]);
    sim.deploy("slow", { cpu: 0.5, graceSeconds: 90, ...on("g-0") });
    sim.deploy("quick", { cpu: 0.1, graceSeconds: 10, ...on("g-0") });
    await sim.run(3 * MINUTE_MS);
    assert.deepEqual(
      evictions(sim).map(({ graceSeconds }) => graceSeconds),
      [40, 10],
    );
    assert.equal(Math.round((evictions(sim)[0].atMs - taintedMs(sim)) / SECOND_MS), 20);
  });

  test("goes by priority bands, each with its own cap", async () => {
    const { sim } = draining(["--drain-priority-config=1000:20,0:5"]);
    sim.deploy("high", { cpu: 1, priority: 2000, ...on("g-0") });
    sim.deploy("low", { cpu: 0.1, priority: -1, stopMs: 4 * SECOND_MS, ...on("g-0") });
    await sim.run(3 * MINUTE_MS);
    const [low, high] = evictions(sim);
    assert.deepEqual([low.graceSeconds, high.graceSeconds, high.atMs >= low.atMs + 4 * SECOND_MS], [5, 20, true]);
  });

  for (const [flags, cordoned] of [
    [[], true],
    [["--cordon-node-before-terminating=false"], false],
  ]) {
    test(`${cordoned ? "cordons" : "does not cordon"} the node`, async () => {
      const { sim, node } = draining(flags);
      await sim.runUntil(() => hasTaint(node().taints, DELETION_TAINT), 2 * MINUTE_MS);
      assert.equal(node().unschedulable, cordoned);
    });
  }

  for (const [name, flags, occupied, agent, evicted] of [
    ["evicts the daemons of an occupied node", [], true, {}, true],
    ["unless the flag says no", ["--daemonset-eviction-for-occupied-nodes=false"], true, {}, false],
    ["or the daemon does", [], true, { evictDaemon: false }, false],
    ["leaves those of an empty node", [], false, {}, false],
    ["unless the flag says yes", ["--daemonset-eviction-for-empty-nodes"], false, {}, true],
    ["or the daemon asks for it", [], false, { evictDaemon: true }, true],
  ]) {
    test(name, async () => {
      const { sim } = draining(flags);
      sim.daemonSet("agent", agent);
      if (occupied) sim.deploy("web", on("g-0"));
      await sim.runUntil(() => sim.targets.g === 0, 3 * MINUTE_MS);
      assert.equal(
        evictions(sim).some(({ pod }) => pod.traits.daemon),
        evicted,
      );
    });
  }

  test("waits for a delay annotation, but only so long", async () => {
    const { sim } = draining(["--node-deletion-delay-timeout=3m"]);
    sim.kubelets.editNode("g-0", { annotations: { [`${DELAY_DELETION_PREFIX}balancer`]: "true" } });
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual(minutesOf(sim, "remove"), [4]);
  });

  test("that cannot evict is undone, and the node is left alone for a while", async () => {
    const { sim, bellows, node } = draining(["--max-pod-eviction-time=30s"]);
    sim.deploy("web", on("g-0"));
    sim.faults.script(({ operation }) => (operation === "evict" ? { kind: "deny" } : undefined));
    await sim.run(2 * MINUTE_MS);
    assert.deepEqual([node().unschedulable, hasTaint(node().taints, DELETION_TAINT)], [false, false]);
    assert.match(bellows.nodeReason("g-0").message, /default\/web-0 could not be evicted within 30s/);
  });

  test("that is undone keeps the cordon that an operator had set", async () => {
    const { sim, node } = draining();
    sim.kubelets.editNode("g-0", { unschedulable: true });
    sim.faults.once("remove", { kind: "deny" });
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual(
      [node().unschedulable, hasTaint(node().taints, DELETION_TAINT), node().annotations],
      [true, false, {}],
    );
  });

  test("that is undone frees its node even while the group cannot be read", async () => {
    const { sim, node } = draining(["--max-pod-eviction-time=30s"]);
    sim.deploy("web", on("g-0"));
    sim.faults.script(({ operation }) => (operation === "evict" ? { kind: "deny" } : undefined));
    await sim.runUntil(() => node().unschedulable, 2 * MINUTE_MS);
    sim.group("g").error = "internal error";
    await sim.run(2 * MINUTE_MS);
    assert.equal(node().unschedulable, false);
  });

  test("stops when the policy pauses disruption", async () => {
    const { sim, bellows, node } = draining(["--node-delete-delay-after-taint=1m"]);
    sim.deploy("web", on("g-0"));
    await sim.runUntil(() => node().unschedulable, 2 * MINUTE_MS);
    bellows.policy = { ...bellows.policy, disruption: { paused: true, windows: [] } };
    await sim.run(HOUR_MS / 4);
    assert.deepEqual([node().unschedulable, evictions(sim)], [false, []]);
  });
});

describe("the stored memory", () => {
  // As version 1 wrote it. Every later release must open it.
  const VERSION_1 = JSON.stringify({
    version: 1,
    savedMs: 1000,
    memory: {
      groups: [["g", { write: { kind: "grow", to: 3, instances: [], state: "sent", atMs: 900 }, grewMs: 5 }]],
      unneededSinceMs: [["constructor", 500]],
      removals: [["n", { group: "g", cause: "empty", startedMs: 800, empty: true, phase: "tainting" }]],
    },
  });

  test("of version 1 opens whole", () => {
    const { stored: memory } = decodeState(VERSION_1);
    assert.deepEqual(JSON.parse(encodeState({ ...memory, commands: new Map() }, 1000)), JSON.parse(VERSION_1));
    assert.deepEqual([...memory.commands.values()][0].nodes, ["n"]);
  });

  test("gives a new leader the timers, no drains, and calls of unknown outcome", () => {
    const { groups, unneededSinceMs, removals } = inheritState(VERSION_1, 2000).stored;
    assert.deepEqual(
      [groups.get("g").write.state, unneededSinceMs.get("constructor"), removals.size],
      ["unknown", 500, 0],
    );
  });

  test("loses its timers when nobody watched for long", () => {
    assert.equal(inheritState(VERSION_1, HOUR_MS).stored.unneededSinceMs.size, 0);
  });

  for (const text of ["{", '{"version":99}', '{"version":1,"memory":7}']) {
    test(`is refused by name when it is ${text}`, () => assert.throws(() => decodeState(text), new RegExp(STATE_KEY)));
  }
});
