// Faults in scale-down and across restarts that users report against other autoscalers.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { HOSTNAME_LABEL } from "../../src/model/labels.ts";
import { EMPTY_POLICY } from "../../src/model/policy.ts";
import { DELETION_TAINT, hasTaint } from "../../src/model/taints.ts";
import { spread, taint } from "../support/facts.ts";
import { eventsOf, evictions, growths, nodeNames, on, simulate } from "../support/simulated.ts";

const isMarked = (sim, name) => {
  const node = sim.state.get("nodes", name);
  return node.unschedulable || hasTaint(node.taints, DELETION_TAINT);
};

describe("draining and buying back", () => {
  const spreadOverHosts = async (honorsTaints) => {
    const { sim } = simulate([{ name: "g", min: 2, max: 5, size: 3 }]);
    const constraint = spread({ app: "web" }, HOSTNAME_LABEL, { honorsTaints });
    sim.deploy("web", { cpu: 0.5, spread: [constraint], ...on("g-0", "g-1", "g-2") });
    await sim.run(HOUR_MS);
    return [growths(sim), evictions(sim).length, sim.targets.g];
  };

  test("a node that stays a spread domain while it drains is not drained", async () => {
    assert.deepEqual(await spreadOverHosts(false), [[], 0, 3]);
  });

  test("it is drained when the spread honours taints", async () => {
    assert.deepEqual(await spreadOverHosts(true), [[], 1, 2]);
  });

  test("a node stays when the scheduler would put its pod in the room kept as headroom", async () => {
    const amount = { kind: "fixed", slots: 1 };
    const rule = { name: "spare", slot: { cpu: 3000 }, amount, nodeSelector: {}, tolerations: [], windows: [] };
    const { sim, bellows } = simulate([{ name: "g", size: 3 }], [], { policy: { ...EMPTY_POLICY, headroom: [rule] } });
    sim.deploy("api", { cpu: 2.5, ...on("g-0") });
    sim.deploy("web", { cpu: 1.5, ...on("g-1") });
    await sim.run(HOUR_MS);
    assert.deepEqual([growths(sim), evictions(sim)], [[], []]);
    assert.deepEqual(bellows.nodeReason("g-1"), { kind: "reserved", holder: "headroom spare" });
  });
});

describe("unsafe scale-down", () => {
  test("taking back a failed increase kills no node, though a launch succeeds just after the last read", async () => {
    const { sim } = simulate([
      { name: "asg", size: 6, pricePerHour: 1 },
      { name: "other", pricePerHour: 2 },
    ]);
    const asg = sim.group("asg");
    asg.stockOut = "shortfall";
    const web = sim.deploy("web", { replicas: 10, cpu: 3 });
    await sim.runUntil(() => asg.target === 10, MINUTE_MS);
    const end = sim.faults.script(({ operation }) => {
      if (operation !== "trim") return;
      end();
      asg.stockOut = undefined;
      asg.resize(10);
    });
    await sim.run(30 * MINUTE_MS);
    assert.deepEqual([sim.journal.of("pod-lost"), web.ready], [[], 10]);
    assert.deepEqual(
      sim.journal.of("machine-ending").filter(({ why }) => why === "victim"),
      [],
    );
  });

  test("a pod that binds just before the taint lands keeps its node, though the watch has not shown it", async () => {
    const { sim } = simulate([{ name: "g", size: 1 }]);
    await sim.run(9 * MINUTE_MS);
    const end = sim.faults.script(({ operation }) => {
      if (operation !== "editNode") return;
      end();
      sim.faults.watchLagMs.pods = MINUTE_MS;
      sim.barePod("late", { node: "g-0", safeToEvict: "false" });
    });
    await sim.run(30 * MINUTE_MS);
    assert.ok(sim.journal.of("edit-node").some(({ edit }) => edit.addTaints?.[0].key === DELETION_TAINT));
    assert.deepEqual([sim.targets.g, isMarked(sim, "g-0"), evictions(sim)], [1, false, []]);
  });

  test("a group in a rollout grows but does not shrink", async () => {
    const { sim } = simulate([{ name: "g", size: 2 }]);
    sim.group("g").removalHold = "a rollout is under way";
    await sim.run(30 * MINUTE_MS);
    assert.equal(sim.targets.g, 2);
    const web = sim.deploy("web", { replicas: 3, cpu: 3 });
    await sim.run(2 * MINUTE_MS);
    assert.equal(web.ready, 3);
    web.scale(0);
    sim.group("g").removalHold = undefined;
    await sim.runUntil(() => sim.targets.g === 0, 15 * MINUTE_MS);
  });

  test("the application stops first, then its agents, then the machine", async () => {
    const { sim } = simulate([{ name: "g", size: 2 }]);
    sim.daemonSet("dns", { cpu: 0.1, stopMs: 10 * SECOND_MS });
    sim.deploy("big", { cpu: 2.5, ...on("g-0") });
    sim.deploy("app", { cpu: 0.5, graceSeconds: 180, stopMs: 120 * SECOND_MS, ...on("g-1") });
    await sim.runUntil(() => sim.targets.g === 1, 20 * MINUTE_MS);
    const [app, agent] = evictions(sim);
    assert.deepEqual([app.pod.labels.app, agent.pod.traits.daemon], ["app", true]);
    assert.ok(agent.atMs >= app.atMs + 120 * SECOND_MS);
    assert.ok(sim.journal.of("machine-ending")[0].atMs >= agent.atMs + 10 * SECOND_MS);
  });
});

describe("blocked scale-down", () => {
  const neighbours = [
    { name: "idle", size: 30 },
    { name: "spot", labels: { spot: "yes" }, max: 500 },
  ];

  test("a neighbour's failing scale-ups never restart the cooldown", async () => {
    const { sim } = simulate(neighbours, ["--max-node-group-backoff-duration=5m"]);
    sim.group("spot").stockOut = "failed-instance";
    sim.deploy("batch", { cpu: 3, nodeSelector: { spot: "yes" } });
    await sim.runUntil(() => sim.targets.idle === 0, 25 * MINUTE_MS);
    assert.ok(growths(sim).length > 1);
  });

  for (const { flags, left } of [
    { flags: ["--scale-down-delay-type-local"], left: 0 },
    { flags: [], left: 30 },
  ]) {
    test(`a neighbour's successes leave ${left} idle nodes with ${flags[0] ?? "default flags"}`, async () => {
      const { sim } = simulate(neighbours, flags);
      const batch = sim.deploy("batch", { cpu: 3, nodeSelector: { spot: "yes" } });
      for (let i = 0; i < 5; i++) {
        await sim.run(5 * MINUTE_MS);
        batch.scale(batch.replicas + 1);
      }
      assert.equal(sim.targets.idle, left);
    });
  }

  test("a dead node at the minimum is replaced, and then goes", async () => {
    const { sim } = simulate([{ name: "g", min: 3, max: 6 }]);
    const web = sim.deploy("web", { cpu: 3, ...on("g-0", "g-1", "g-2") });
    await sim.run(MINUTE_MS);
    sim.kubelets.fail("g-1");
    await sim.run(19 * MINUTE_MS);
    assert.deepEqual([sim.targets.g, web.ready], [4, 3]);
    await sim.run(15 * MINUTE_MS);
    assert.deepEqual(nodeNames(sim), ["g-0", "g-2", "g-3"]);
  });

  test("a node's event names the pod and the budget that hold it", async () => {
    const { sim } = simulate([{ name: "g", size: 2 }], [], { reports: true });
    sim.deploy("db", { cpu: 0.5, budget: { maxUnavailable: 0 }, ...on("g-0", "g-1") });
    await sim.run(15 * MINUTE_MS);
    assert.match(eventsOf(sim, "g-0").at(-1).message, /default\/db-0.*default\/db\b/);
  });
});

describe("restarts", () => {
  test("a drain that was killed is undone or finished, and an operator's cordon stays", async () => {
    const { sim } = simulate([{ name: "g", size: 3 }]);
    sim.deploy("big", { cpu: 3, ...on("g-0", "g-2") });
    sim.deploy("web", { cpu: 0.4, stopMs: 20 * SECOND_MS, ...on("g-1", "g-1") });
    sim.kubelets.editNode("g-2", { unschedulable: true });
    await sim.runUntil(() => evictions(sim).length > 0, 15 * MINUTE_MS);
    sim.process.kill();
    await sim.run(2 * MINUTE_MS);
    assert.deepEqual(nodeNames(sim), ["g-0", "g-2"]);
    assert.deepEqual([sim.state.get("nodes", "g-2").unschedulable, sim.journal.of("pod-lost")], [true, []]);
  });

  test("marks that another autoscaler left behind are lifted", async () => {
    const { sim } = simulate([{ name: "g", size: 1 }]);
    sim.deploy("big", { cpu: 3, ...on("g-0") });
    sim.kubelets.editNode("g-0", { addTaints: [taint(DELETION_TAINT, "1")], unschedulable: true });
    await sim.run(5 * SECOND_MS);
    assert.equal(isMarked(sim, "g-0"), false);
  });

  test("timers and learned labels outlive a restart every four minutes", async () => {
    const { sim } = simulate([
      { name: "a", size: 1 },
      { name: "b", size: 1, real: { labels: { disk: "fast" } } },
    ]);
    const restartFor = async (rounds) => {
      for (let i = 0; i < rounds; i++) {
        await sim.run(4 * MINUTE_MS);
        sim.process.kill();
      }
    };
    await restartFor(6);
    assert.deepEqual(sim.targets, { a: 0, b: 0 });
    sim.deploy("db", { cpu: 1, nodeSelector: { disk: "fast" } });
    await restartFor(1);
    assert.deepEqual(sim.targets, { a: 0, b: 1 });
  });
});
