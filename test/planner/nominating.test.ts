import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { services } from "../../bench/workloads.ts";
import { DryRun } from "../../src/controller/dry-run.ts";
import { MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { pod, pods } from "../support/facts.ts";
import { bought, NOW_MS, planFor } from "../support/planning.ts";
import { growths, simulate } from "../support/simulated.ts";

const FLAG = "--nominate-nodes";

describe("a plan", () => {
  const booting = (...names) => ({
    name: "g",
    cpu: 4,
    target: names.length,
    reading: { instances: names.map((id) => ({ id, likelyNodeName: id, state: "creating" })) },
  });
  const nominated = ({ nominations }) => Object.fromEntries(nominations.map(({ pod, node }) => [pod.name, node]));
  const pair = (spec) => [pod("big", { cpu: 3, ...spec }), pod("bigger", { cpu: 4 })];
  const world = (spec, more) => ({ groups: [booting("a", "b")], pods: pair(spec), flags: [FLAG], ...more });

  test("nominates each pod for the machine that has room for it", () => {
    assert.deepEqual(nominated(planFor(world())), { bigger: "a", big: "b" });
  });

  test("nominates for a node that has registered, whatever its machine is called", () => {
    const groups = [{ name: "g", cpu: 4, size: 1, node: () => ({ ready: false, createdMs: NOW_MS }) }];
    assert.deepEqual(nominated(planFor({ groups, pods: [pod("big", { cpu: 3 })], flags: [FLAG] })), { big: "g-0" });
  });

  test("nominates nothing without the flag, in a dry run, or for more than 1,000 pods", () => {
    assert.deepEqual(planFor(world({}, { flags: [] })).nominations, []);
    assert.deepEqual(new DryRun().stripActions(planFor(world()), NOW_MS).nominations, []);
    const crowd = (count) => planFor(world({}, { pods: pods(count, "web", { cpu: 1 }) })).nominations.length;
    assert.deepEqual([crowd(1000), crowd(1001)], [8, 0]);
  });

  for (const [name, spec] of Object.entries({
    "may not preempt": { preempts: false },
    "has another scheduler": { schedulerName: "other" },
    "the scheduler has nominated for a node that exists": { nominatedNodeName: "stray-0" },
  })) {
    test(`leaves alone a pod that ${name}`, () => {
      assert.deepEqual(nominated(planFor(world(spec, { strays: 1 }))), { bigger: "a" });
    });
  }

  test("never replaces a nomination for a node that has registered, even one that is still starting", () => {
    const groups = [{ name: "g", cpu: 4, size: 2, node: () => ({ ready: false, createdMs: NOW_MS }) }];
    const both = pods(2, "big", { cpu: 3, nominatedNodeName: "g-0" });
    assert.deepEqual(Object.values(nominated(planFor({ groups, pods: both, flags: [FLAG] }))), ["g-0"]);
  });

  test("takes no guess that names a node which exists", () => {
    const plan = planFor(world({}, { groups: [booting("stray-0", "b")], strays: 1 }));
    assert.deepEqual(Object.values(nominated(plan)), ["b"]);
  });

  test("keeps its nominations, in whatever order the machines are listed and whichever were cleared", () => {
    const waiting = [...pods(3, "web", { cpu: 2 }), ...pods(3, "job", { cpu: 1.5 }), pod("big", { cpu: 3 })];
    const first = planFor(world({}, { groups: [booting("a", "b", "c", "d")], pods: waiting }));
    const wanted = nominated(first);
    assert.equal(first.nominations.length, waiting.length);
    for (const cleared of waiting) {
      const marked = waiting.map((each) => ({
        ...each,
        nominatedNodeName: each === cleared ? undefined : wanted[each.name],
      }));
      const next = planFor(world({}, { groups: [booting("d", "c", "b", "a")], pods: marked, memory: first.stored }));
      assert.deepEqual([nominated(next), bought(next)], [wanted, {}]);
    }
  });

  test("does not take a new node that is held for a nominee for one that is too small", () => {
    const first = planFor({ groups: [{ name: "g", cpu: 4 }], pods: pair(), flags: [FLAG] });
    const groups = [{ name: "g", cpu: 4, size: 1, target: 2, node: () => ({ createdMs: NOW_MS + MINUTE_MS }) }];
    const landed = { groups, memory: first.stored, nowMs: NOW_MS + MINUTE_MS };
    const { stored: memory } = planFor(world({ nominatedNodeName: "g-0" }, landed));
    assert.equal(memory.groups.get("g").mispredictions, undefined);
  });

  test("moves the pods of a wrong guess to the name that the node turns out to have", () => {
    const first = planFor(world());
    const marked = pair().map((each) => ({ ...each, nominatedNodeName: nominated(first)[each.name] }));
    const next = planFor(world({}, { groups: [booting("real", "b")], pods: marked, memory: first.stored }));
    assert.deepEqual(nominated(next), { big: "b", bigger: "real" });
  });
});

describe("in a simulated cluster", () => {
  const groups = [2, 4, 8].flatMap((ratio, family) =>
    [8, 32].map((cpu, i) => ({
      name: `r${ratio}c${cpu}`,
      cpu,
      memory: cpu * ratio,
      max: 100,
      bootMs: (60 + 21 * family + 9 * i) * SECOND_MS,
    })),
  );

  const passingTaint = {
    taint: { key: "startup-taint.cluster-autoscaler.kubernetes.io/x", effect: "NoSchedule" },
    ms: 5 * MINUTE_MS,
  };

  async function settled(flags, arrange, count = 15) {
    const { sim, bellows } = simulate(groups, ["--scale-down-enabled=false", ...flags]);
    arrange?.(sim);
    for (const { name, replicas, cores, gib } of services(5, count))
      sim.deploy(name, { replicas, cpu: cores, memory: gib });
    await sim.run(10 * MINUTE_MS);
    assert.deepEqual(sim.pendingPods, []);
    const purchases = new Set(sim.journal.of("grow").map(({ atMs }) => Math.round(atMs / (10 * SECOND_MS)))).size;
    return { perHour: bellows.plan.bill.current, purchases };
  }

  test("one purchase holds all pods, and its slack costs about what is paid without nominations", async () => {
    const [plain, nominating] = [await settled([]), await settled([FLAG])];
    assert.equal(nominating.purchases, 1);
    assert.ok(nominating.perHour < 1.01 * plain.perHour, `${nominating.perHour} against ${plain.perHour}`);
  });

  test("a larger purchase costs less than is paid without nominations, slack and all", async () => {
    const [plain, nominating] = [await settled([], undefined, 30), await settled([FLAG], undefined, 30)];
    assert.equal(nominating.purchases, 1);
    assert.ok(nominating.perHour < 0.97 * plain.perHour, `${nominating.perHour} against ${plain.perHour}`);
  });

  test("every pod still gets a node when nominating is forbidden", async () => {
    const deny = (sim) =>
      sim.faults.script(({ operation }) => (operation === "nominate" ? { kind: "deny" } : undefined));
    assert.ok((await settled([FLAG], deny)).purchases > 1);
  });

  test("a cleared nomination is written again at once, while the write for another pod hangs", async () => {
    const { sim } = simulate([{ name: "g", cpu: 4, bootMs: 10 * SECOND_MS, real: { passingTaint } }], [FLAG]);
    let writes = 0;
    sim.faults.script(({ operation }) =>
      operation === "nominate" && ++writes === 1 ? { kind: "delay", ms: MINUTE_MS } : undefined,
    );
    sim.deploy("web", { replicas: 2, cpu: 1 });
    await sim.run(30 * SECOND_MS);
    const nominees = () => sim.pendingPods.filter(({ nominatedNodeName }) => nominatedNodeName).map(({ key }) => key);
    const [key, ...others] = nominees();
    assert.deepEqual(others, []);
    sim.world.patch("pods", key, { nominatedNodeName: undefined });
    await sim.run(40);
    assert.deepEqual(nominees(), [key]);
  });

  test("a write that failed is not tried again within a second", async () => {
    const { sim } = simulate([{ name: "g", cpu: 4, bootMs: 5 * MINUTE_MS }], [FLAG]);
    const timesMs = [];
    sim.faults.script(({ operation }) => {
      if (operation !== "nominate") return undefined;
      timesMs.push(sim.clock.now());
      return { kind: "deny" };
    });
    sim.deploy("web", { replicas: 1, cpu: 1 });
    await sim.run(30 * SECOND_MS);
    assert.ok(timesMs[1] - timesMs[0] >= SECOND_MS, timesMs.join());
  });

  test("a nomination that is cleared again and again is written 40 times, and twice before its node exists", async () => {
    const { sim } = simulate([{ name: "g", cpu: 4, real: { passingTaint } }], [FLAG]);
    const writes = [];
    sim.faults.script(({ operation }) => {
      if (operation === "nominate") writes.push(sim.nodes.length);
    });
    sim.deploy("web", { replicas: 1, cpu: 3 });
    for (let second = 0; second < 240; second++) {
      await sim.run(SECOND_MS);
      for (const { key } of sim.pendingPods) sim.world.patch("pods", key, { nominatedNodeName: undefined });
    }
    assert.deepEqual([writes.length, writes.filter((nodes) => nodes === 0).length], [40, 2]);
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual([sim.pendingPods, growths(sim)], [[], ["g 0->1"]]);
  });
});
