// An upgrade in the midst of work. The states are as the first release wrote them in these clusters, with their times shifted.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { decodeState, encodeState, STATE_KEY } from "../../src/model/stored/format.ts";
import { DELETION_TAINT, hasTaint } from "../../src/model/taints.ts";
import { Simulation } from "../../src/simulator/simulation.ts";
import { taint } from "../support/facts.ts";
import { NOW_MS, planFor } from "../support/planning.ts";
import { autoscale, evictions, growths, nodeNames, on } from "../support/simulated.ts";

const storedText = (savedMs, memory) => JSON.stringify({ version: 1, savedMs, memory });
const removal = (cause, startedMs, phase = "evicting") => ({ group: "old", cause, startedMs, empty: false, phase });
const grow = (to, state, atMs) => ({ kind: "grow", to, instances: [], state, atMs });
const FOUR_CORES = { digest: "0zsr2yc1c0053o", changedMs: 0 };
const EIGHT_CORES = { digest: "14ttd6u18xez9o", changedMs: 0 };

function upgrade(sim, memory, flags) {
  const text = storedText(sim.clock.now(), memory);
  assert.deepEqual(decodeState(text).dropped, []);
  sim.world.status = { annotations: {}, data: { [STATE_KEY]: text } };
  return autoscale(sim, flags);
}

const markForDeletion = (sim, name) =>
  sim.kubelets.editNode(name, { addTaints: [taint(DELETION_TAINT, "1")], unschedulable: true });

describe("a scale-up of the first release", () => {
  const SHAPES = ["1fwbv0d107vc66", "0yhnhlp0zr01k4"];

  for (const [name, state, landsAfterMs, purchases] of [
    ["whose nodes are booting is not repeated", "seen", 0, []],
    ["whose call is still under way is not repeated", "sent", 10 * SECOND_MS, []],
    ["that was recorded and never sent is made once", "sent", undefined, ["g 0->2"]],
  ]) {
    test(name, async () => {
      const sim = new Simulation({ groups: [{ name: "g", bootMs: 2 * MINUTE_MS }] });
      const workloads = [sim.deploy("big", { cpu: 2.5, replicas: 2 }), sim.deploy("small", { cpu: 1.5, replicas: 2 })];
      if (landsAfterMs !== undefined) sim.clock.after(landsAfterMs, () => sim.group("g").resize(2));
      await sim.run(4 * SECOND_MS);
      const atMs = sim.clock.now() - 4 * SECOND_MS;
      const group = {
        definition: FOUR_CORES,
        ...(state === "seen" && { missing: { count: 2, sinceMs: atMs } }),
        write: grow(2, state, atMs),
        requestedMs: atMs,
        fills: [{ nodes: 2, pods: SHAPES.map((shape) => [shape, 1]) }],
        purchase: { shapes: SHAPES, firstMs: atMs, lastMs: atMs },
        nodeless: 2,
      };
      const bellows = upgrade(sim, { groups: [["g", group]] });

      await sim.run(5 * SECOND_MS);
      // The ids of shapes and definitions must stay the same, or these would be dropped.
      const { purchase, upcomingAssignments, definition } = bellows.plan.stored.groups.get("g");
      assert.deepEqual([purchase, upcomingAssignments, definition.changedMs], [group.purchase, group.fills, 0]);
      assert.deepEqual(growths(sim), []);
      await sim.run(4 * MINUTE_MS);
      assert.deepEqual([growths(sim), sim.targets, bellows.notices], [purchases, { g: 2 }, []]);
      assert.deepEqual(
        workloads.map(({ ready }) => ready),
        [2, 2],
      );
    });
  }
});

describe("a move of the first release", () => {
  const OLD = ["old-0", "old-1", "old-2"];

  function cluster() {
    const sim = new Simulation({
      groups: [
        { name: "old", size: 3 },
        { name: "next", cpu: 8 },
      ],
    });
    return { sim, web: sim.deploy("web", { cpu: 2.5, stopMs: 20 * SECOND_MS, ...on(...OLD) }) };
  }

  function upgradeInMove(sim, phase, { old, next, removals = [] } = {}) {
    const atMs = sim.clock.now();
    const buy = [{ group: "next", count: 1, ...(phase !== "proposed" && { afterMs: 0 }) }];
    const deadline = phase !== "proposed" && { deadlineMs: atMs + (phase === "buying" ? 30 : 10) * MINUTE_MS };
    const move = { retire: OLD, buy, receivers: [], phase, sinceMs: atMs, ...deadline };
    const memory = {
      groups: [
        ["old", { definition: FOUR_CORES, ...old }],
        ["next", { definition: EIGHT_CORES, ...next }],
      ],
      consolidation: [["cluster", { move, search: { offset: 0, digest: "1sql5kf0fpe3s2", atMs } }]],
      wastefulSinceMs: OLD.map((name) => [name, atMs - 9 * MINUTE_MS]),
      removals,
    };
    return upgrade(sim, memory, ["--consolidate"]);
  }

  /** It waits for less than the unneeded time, so nothing here comes of starting over. */
  async function assertFinishes({ sim, web }, bellows, purchases, evicted) {
    await sim.run(6 * MINUTE_MS);
    assert.deepEqual([sim.targets, web.ready, bellows.notices], [{ old: 0, next: 1 }, 3, []]);
    assert.deepEqual([growths(sim).length, evictions(sim).length], [purchases, evicted]);
  }

  test("that was only proposed is made", async () => {
    const world = cluster();
    await assertFinishes(world, upgradeInMove(world.sim, "proposed"), 1, 3);
  });

  for (const [state, landsAfterMs] of [
    ["seen", 0],
    ["sent", 10 * SECOND_MS],
  ]) {
    test(`whose purchase was ${state} is finished without another`, async () => {
      const world = cluster();
      const { sim } = world;
      sim.clock.after(landsAfterMs, () => sim.group("next").resize(1));
      await sim.run(SECOND_MS);
      const next = { nodeless: 1, write: grow(1, state, sim.clock.now()) };
      await assertFinishes(world, upgradeInMove(sim, "buying", { next }), 0, 3);
    });
  }

  test("whose purchase was never sent is dropped before any pod moves", async () => {
    const { sim, web } = cluster();
    const bellows = upgradeInMove(sim, "buying", { next: { nodeless: 1, write: grow(1, "sent", sim.clock.now()) } });
    await sim.runUntil(() => bellows.notices.length > 0, 2 * MINUTE_MS);
    assert.deepEqual([bellows.notices[0].kind, growths(sim), evictions(sim), web.ready], ["move-dropped", [], [], 3]);
    assert.ok(!sim.nodes.some(({ taints }) => hasTaint(taints, DELETION_TAINT)));
    await sim.run(6 * MINUTE_MS);
    assert.deepEqual([growths(sim), sim.targets, web.ready], [["next 0->1"], { old: 0, next: 1 }, 3]);
  });

  for (const phase of ["evicting", "drained"]) {
    test(`whose first node was ${phase} is finished, and no pod moves twice`, async () => {
      const world = cluster();
      const { sim, web } = world;
      sim.group("next").resize(1);
      await sim.run(2 * MINUTE_MS);
      for (const name of OLD) markForDeletion(sim, name);
      sim.kubelets.terminate(web.pods[0]);
      if (phase === "drained") await sim.run(25 * SECOND_MS);
      const atMs = sim.clock.now();
      const write = { kind: "remove", to: 2, instances: ["old-0"], state: "sent", atMs };
      const old = { shrankMs: atMs, ...(phase === "drained" && { write }) };
      const removals = [["old-0", removal("consolidated", atMs, phase)]];
      await assertFinishes(world, upgradeInMove(sim, "draining", { old, removals }), 0, 2);
    });
  }
});

describe("other state of the first release", () => {
  test("a drain is finished without a second wait", async () => {
    const sim = new Simulation({ groups: [{ name: "old", size: 2 }] });
    sim.deploy("big", { cpu: 2.5, ...on("old-0") });
    const web = sim.deploy("web", { cpu: 0.5, ...on("old-1", "old-1") });
    markForDeletion(sim, "old-1");
    sim.kubelets.terminate(web.pods[0]);
    const nowMs = sim.clock.now();
    const unneededSinceMs = [["old-1", nowMs - 10 * MINUTE_MS]];
    upgrade(sim, { unneededSinceMs, removals: [["old-1", removal("underutilized", nowMs)]] });
    await sim.run(2 * MINUTE_MS);
    assert.deepEqual([nodeNames(sim), web.ready, evictions(sim).length], [["old-0"], 2, 1]);
  });

  test("a snapshot taken in mid-drain still shows the drain", () => {
    const { stored: memory } = decodeState(
      storedText(NOW_MS, { removals: [["old-0", removal("underutilized", NOW_MS)]] }),
    );
    const groups = [{ name: "old", size: 1, node: () => ({ taints: [taint(DELETION_TAINT)] }) }];
    const plan = planFor({ groups, memory });
    assert.deepEqual(
      [plan.nodes.get("old-0").reason, plan.actions],
      [{ kind: "removing", cause: "underutilized" }, []],
    );
  });

  test("renamed fields keep their stored names", () => {
    const memory = { wastefulSinceMs: [["n", 5]], crowded: [["n", { reason: { kind: "deferred" }, atMs: 7 }]] };
    assert.deepEqual(JSON.parse(encodeState(decodeState(storedText(9, memory)).stored, 9)).memory, memory);
  });
});
