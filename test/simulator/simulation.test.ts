import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { GIB } from "../../src/model/quantity.ts";
import { ALL_TROUBLES } from "../../src/simulator/chaos.ts";
import { VirtualClock } from "../../src/simulator/clock.ts";
import { SimulatedProvider } from "../../src/simulator/provider.ts";
import { Simulation } from "../../src/simulator/simulation.ts";
import { Wire } from "../../src/simulator/wire.ts";
import { claim, storageClass, taint } from "../support/facts.ts";
import { Faults } from "../support/fake-server.ts";
import { providerContract } from "../support/provider-contract.ts";

const withGroup = (spec = {}, more = {}) => new Simulation({ groups: [{ name: "g", size: 1, ...spec }], ...more });

async function connected(sim) {
  const ports = sim.connect();
  await ports.cluster.start(ports.signal);
  return ports;
}

for (const style of ["failed-instance", "failed-without-id", "shortfall", "refused"]) {
  providerContract(`the simulator, with ${style} stock-outs`, async (groups, clock) => {
    const sim = new Simulation({ groups });
    const faults = new Faults();
    let frozen = false;
    const admit = ({ operation, write }) =>
      faults.admit(operation, write) ?? (frozen ? { kind: "stale-read" } : undefined);
    return {
      provider: new SimulatedProvider(sim.cloud, new Wire(clock, sim.connect(), admit)),
      faults,
      target: (name) => sim.group(name).target,
      machines: (name) => sim.group(name).machines,
      settle: () => sim.run(5 * MINUTE_MS),
      resize: (name, target) => sim.group(name).resize(target),
      stockOut: (name) => void (sim.group(name).stockOut = style),
      breakGroup: (name) => void (sim.group(name).error = "unreadable"),
      freezeReads: () => void (frozen = true),
      close() {},
    };
  });
}

describe("the virtual clock", () => {
  test("runs each promise chain to its end before time moves on", async () => {
    const clock = new VirtualClock(0);
    const seen = [];
    void clock.sleep(2).then(() => seen.push(`late at ${clock.now()}`));
    void clock.sleep(1).then(async () => {
      for (let i = 0; i < 100; i++) await Promise.resolve();
      seen.push(`early at ${clock.now()}`);
    });
    await clock.run(HOUR_MS);
    assert.deepEqual([seen, clock.now()], [["early at 1", "late at 2"], HOUR_MS]);
  });

  test("ends a sleep with the reason of its abort", async () => {
    const controller = new AbortController();
    const sleep = new VirtualClock(0).sleep(Infinity, controller.signal);
    controller.abort(new Error("stop"));
    await assert.rejects(sleep, /stop/);
  });

  test("reports a loop that lets no time pass", async () => {
    const clock = new VirtualClock(0);
    const spin = () => clock.after(0, spin);
    spin();
    await assert.rejects(clock.run(1), /stands still/);
  });
});

describe("the cluster", () => {
  test("runs what fits, and the rest once a node has booted with its daemons", async () => {
    const sim = withGroup({ bootMs: 2 * MINUTE_MS, pricePerHour: 1 });
    sim.daemonSet("agent", { cpu: 0.5, priority: 1000 });
    await sim.run(SECOND_MS);
    const web = sim.deploy("web", { replicas: 5, cpu: 1 });
    await sim.run(MINUTE_MS);
    assert.deepEqual(
      [web.ready, sim.pendingPods.map((pod) => pod.scheduling)],
      [3, ["unschedulable", "unschedulable"]],
    );
    sim.group("g").resize(2);
    const tookMs = await sim.runUntil(() => web.ready === 5, HOUR_MS);
    assert.equal(Math.round(tookMs / SECOND_MS), 127);
    assert.equal(sim.state.loadOf("g-1").requested.cpu, 2500);
    assert.equal(Math.round(sim.cloud.cost * 3600), 188 + 125);
  });

  test("preempts no more than it must, and holds the room for the nominee", async () => {
    const sim = withGroup();
    const filler = sim.deploy("filler", { replicas: 4, cpu: 1, priority: -1, stopMs: 20 * SECOND_MS });
    await sim.run(MINUTE_MS);
    const urgent = sim.deploy("urgent", { cpu: 2 });
    await sim.run(10 * SECOND_MS);
    assert.equal(urgent.pods[0].nominatedNodeName, "g-0");
    await sim.run(MINUTE_MS);
    assert.deepEqual(
      [urgent.ready, filler.ready, filler.pending, sim.journal.of("pod-preempted").length],
      [1, 2, 2, 2],
    );
  });

  test("leaves a pod pending while an extender refuses its node", async () => {
    const sim = withGroup();
    sim.scheduler.extend(() => false);
    const web = sim.deploy("web");
    await sim.run(MINUTE_MS);
    assert.equal(web.pending, 1);
    sim.scheduler.extend(undefined);
    await sim.runUntil(() => web.ready === 1, MINUTE_MS);
  });

  test("brings a StatefulSet's pod back to the zone of its volume, and keeps to attach limits", async () => {
    const real = { attachLimits: { "disk.example.com": 1 } };
    const sim = withGroup({ zone: "a", real });
    sim.world.put("storageclasses", storageClass());
    for (const i of [0, 1]) sim.world.put("persistentvolumeclaims", claim(`data-${i}`));
    const db = sim.deploy("db", { kind: "StatefulSet", replicas: 2, each: (i) => ({ claims: [`data-${i}`] }) });
    await sim.run(MINUTE_MS);
    assert.equal(db.pending, 1);
    sim.cloud.add({ name: "h", size: 1, zone: "b" });
    await sim.run(MINUTE_MS);
    sim.kubelets.terminate(db.pods[0]);
    await sim.run(MINUTE_MS);
    assert.deepEqual(
      db.pods.map(({ name, nodeName }) => `${name} on ${nodeName}`),
      ["db-0 on g-0", "db-1 on h-0"],
    );
  });

  test("frees the room of a Job's pods as they finish", async () => {
    const sim = withGroup();
    const job = sim.deploy("job", { kind: "Job", replicas: 3, cpu: 4, runMs: MINUTE_MS });
    await sim.run(4 * MINUTE_MS);
    assert.deepEqual(
      job.pods.map(({ phase }) => phase),
      ["finished", "finished", "finished"],
    );
  });

  test("replaces the pods of a failed node after five minutes", async () => {
    const sim = withGroup({ size: 2 });
    const web = sim.deploy("web", { node: "g-0" });
    sim.kubelets.fail("g-0");
    await sim.run(4 * MINUTE_MS);
    assert.deepEqual([web.ready, web.pods[0].nodeName], [0, "g-0"]);
    await sim.run(2 * MINUTE_MS);
    assert.deepEqual([web.ready, web.pods[0].nodeName, sim.state.loadOf("g-0").pods.size], [1, "g-1", 1]);
  });
});

describe("the Eviction API", () => {
  const evictAll = async (sim, pods) => {
    const { cluster, signal } = sim.connect();
    const outcomes = await sim.settle(Promise.all(pods.map((pod) => cluster.evict(pod, 30, signal))));
    return outcomes.map(({ kind }) => kind).join(" ");
  };

  test("spends a budget once, and refills it when the replacement is ready", async () => {
    const sim = withGroup();
    const web = sim.deploy("web", { replicas: 2, node: "g-0", budget: { maxUnavailable: 1 } });
    const originals = web.pods;
    assert.equal(await evictAll(sim, originals), "done failed");
    await sim.run(MINUTE_MS);
    assert.equal(await evictAll(sim, originals), "gone done");
  });

  for (const [behaviour, fields, budgets, want] of [
    ["two budgets refuse a pod", {}, [{ minAvailable: 0 }, { minAvailable: 0, name: "second" }], "failed"],
    ["a pod that has not started needs no budget", { phase: "pending", ready: false }, [{ minAvailable: 2 }], "done"],
    ["an unready pod goes while enough others are healthy", { ready: false }, [{ minAvailable: 1 }], "done"],
    ["an unready pod stays while too few are", { ready: false }, [{ minAvailable: 2 }], "failed"],
    ["unless the budget always allows it", { ready: false }, [{ minAvailable: 2, alwaysAllowsUnready: true }], "done"],
  ]) {
    test(behaviour, async () => {
      const sim = withGroup();
      const web = sim.deploy("web", { replicas: 2, node: "g-0" });
      sim.world.patch("pods", web.pods[0].key, fields);
      for (const budget of budgets) sim.protect(web, budget);
      assert.equal(await evictAll(sim, web.pods.slice(0, 1)), want);
    });
  }
});

describe("the cloud", () => {
  test("delivers nodes that differ from their template", async () => {
    const passingTaint = { taint: taint("cni"), ms: 30 * SECOND_MS };
    const real = { memory: 14.5, labels: { extra: "yes" }, lateGpuMs: 90 * SECOND_MS, passingTaint };
    const sim = withGroup({ size: 0, gpu: 1, real });
    const look = () => sim.nodes.map((node) => [node.ready, node.taints.length, node.allocatable["nvidia.com/gpu"]]);
    sim.group("g").resize(1);
    await sim.run(70 * SECOND_MS);
    assert.deepEqual(look(), [[true, 1, undefined]]);
    await sim.run(90 * SECOND_MS);
    assert.deepEqual(look(), [[true, 0, 1]]);
    const seen = [sim.group("g").read().template, sim.nodes[0]];
    assert.deepEqual(
      seen.map(({ allocatable, labels }) => [allocatable.memory / GIB, labels.extra]),
      [
        [16, undefined],
        [14.5, "yes"],
      ],
    );
  });

  test("picks its own victim when a target is lowered blindly, and the journal shows the loss", async () => {
    const sim = withGroup({ size: 2 });
    sim.deploy("web", { replicas: 2, cpu: 3 });
    await sim.run(MINUTE_MS);
    sim.group("g").resize(1);
    await sim.run(MINUTE_MS);
    assert.deepEqual([sim.nodes.length, sim.journal.of("pod-lost").map(({ why }) => why)], [1, ["victim"]]);
  });

  test("fills a shortfall by itself once stock is back", async () => {
    const sim = withGroup();
    sim.group("g").stockOut = "silent";
    sim.group("g").resize(2);
    await sim.run(5 * MINUTE_MS);
    assert.equal(sim.group("g").machines.length, 1);
    sim.group("g").stockOut = undefined;
    await sim.runUntil(() => sim.nodes.length === 2, 3 * MINUTE_MS);
  });

  test("runs machines that never join", async () => {
    const sim = withGroup({ size: 0 });
    sim.group("g").neverJoins = true;
    sim.group("g").resize(1);
    await sim.run(HOUR_MS);
    assert.deepEqual([sim.group("g").read().instances[0].state, sim.nodes], ["running", []]);
  });

  test("lets a second writer undo every change", async () => {
    const sim = withGroup();
    sim.group("g").heldAt = 1;
    sim.group("g").resize(3);
    await sim.run(MINUTE_MS);
    assert.deepEqual([sim.targets, sim.group("g").peak], [{ g: 1 }, 3]);
  });

  test("creates a group once, and deletes only marked ones", async () => {
    const sim = withGroup({ zone: "a" }, { machineTypes: [{ name: "big", cpu: 32 }] });
    const { provider, signal } = sim.connect();
    const [type] = await sim.settle(provider.factory.machineTypes("g", signal));
    for (const _ of [1, 2]) await sim.settle(provider.factory.create("g", "big", signal));
    assert.deepEqual(sim.targets, { g: 1, "g-auto-big": 0 });
    assert.deepEqual(sim.group("g-auto-big").read().template, type.template);
    assert.equal(type.template.allocatable.cpu, 32_000);
    for (const name of ["g", "g-auto-big"]) await sim.settle(provider.factory.delete(name, signal));
    assert.deepEqual(sim.targets, { g: 1 });
  });
});

describe("a process", () => {
  test("sees its own edit, and nothing while its watches are broken", async () => {
    const sim = withGroup();
    const { cluster, signal } = await connected(sim);
    await sim.settle(cluster.editNode("g-0", () => ({ unschedulable: true }), signal));
    assert.equal(cluster.state.get("nodes", "g-0").unschedulable, true);
    sim.faults.watchesBrokenUntilMs = sim.clock.now() + MINUTE_MS;
    sim.barePod("p");
    await sim.run(MINUTE_MS / 2);
    assert.deepEqual([cluster.state.all("pods").size, cluster.problem() !== undefined], [0, true]);
    await sim.run(MINUTE_MS);
    assert.deepEqual([cluster.state.all("pods"), cluster.problem()], [sim.state.all("pods"), undefined]);
  });

  test("reads a late arrival that a lagging watch hides", async () => {
    const sim = withGroup();
    const { cluster, signal } = await connected(sim);
    sim.faults.watchLagMs.pods = MINUTE_MS;
    sim.barePod("late", { node: "g-0" });
    const pods = await sim.settle(cluster.readPodsOn("g-0", signal));
    assert.deepEqual([pods.length, cluster.state.loadOf("g-0").pods.size], [1, 0]);
  });

  test("has its status writes merged in their order", async () => {
    const sim = withGroup();
    const { cluster, signal } = sim.connect();
    sim.faults.once("writeStatus", { kind: "delay", ms: SECOND_MS });
    void cluster.writeStatus({ annotations: { a: "1" }, data: { d: "1" } }, signal);
    await sim.settle(cluster.writeStatus({ annotations: {}, data: { d: "2" } }, signal));
    assert.deepEqual(await sim.settle(cluster.readStatus(signal)), { annotations: { a: "1" }, data: { d: "2" } });
  });

  for (const [when, target] of [
    ["before", 1],
    ["after", 2],
  ]) {
    test(`killed ${when} a write runs no more code, and is started again`, async () => {
      const sim = withGroup();
      const trace = [];
      sim.faults.once("grow", { kind: "kill", when });
      sim.start(async ({ provider, clock, signal }) => {
        if (trace.push("start") > 1) return clock.sleep(Infinity);
        void clock.sleep(SECOND_MS).then(() => trace.push("timer"));
        await provider.grow("g", { from: 1, to: 2 }, signal).finally(() => trace.push("finally"));
      });
      await sim.run(MINUTE_MS);
      assert.deepEqual([trace, sim.targets.g], [["start", "start"], target]);
    });
  }

  test("that throws fails the run", async () => {
    const sim = withGroup();
    sim.start(({ clock }) => clock.sleep(1).then(() => assert.fail("a bug")));
    await assert.rejects(sim.run(MINUTE_MS), /a bug/);
  });
});

describe("chaos", () => {
  async function storm(seed) {
    const sim = withGroup({ min: 1, max: 6 }, { seed });
    const web = sim.deploy("web", { replicas: 4, cpu: 3 });
    sim.daemonSet("agent");
    sim.start(async ({ provider, clock, signal }) => {
      for (; ; await clock.sleep(MINUTE_MS)) {
        const [group] = await provider.observe(signal).catch(() => []);
        if (group?.target < 4) await provider.grow("g", { from: group.target, to: 4 }, signal);
      }
    });
    const calm = sim.unleash();
    await sim.run(4 * HOUR_MS);
    calm();
    await sim.run(10 * MINUTE_MS);
    return { sim, web };
  }

  test("replays exactly from its seed", async () => {
    const [first, again, other] = [await storm(1), await storm(1), await storm(2)].map(
      ({ sim }) => sim.journal.entries,
    );
    assert.deepEqual(first, again);
    assert.notDeepEqual(first, other);
  });

  test("brings every trouble, and none outlasts it", async () => {
    const { sim, web } = await storm(3);
    const faults = sim.journal.of("fault");
    assert.deepEqual(
      ALL_TROUBLES.filter((trouble) => !faults.some(({ what }) => what.startsWith(trouble))),
      [],
    );
    assert.ok(faults.at(-1).atMs <= sim.clock.now() - 10 * MINUTE_MS);
    const { stockOut, neverJoins, error } = sim.group("g");
    assert.deepEqual(
      [stockOut, neverJoins, error, sim.kubelets.failedNodes, sim.faults.clockSkewMs, web.pods.length],
      [undefined, false, undefined, [], 0, 4],
    );
  });
});
