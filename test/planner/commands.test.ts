// Commands: many at a time, on one simulation of the scheduler, and across an upgrade from the first release.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { decodeState, encodeState, STATE_KEY } from "../../src/model/stored/format.ts";
import { EMPTY_STORED_STATE } from "../../src/model/stored-state.ts";
import { DELETION_TAINT } from "../../src/model/taints.ts";
import { Simulation } from "../../src/simulator/simulation.ts";
import { pod, taint } from "../support/facts.ts";
import { NOW_MS, planFor } from "../support/planning.ts";
import { autoscale, evictions, growths, nodeNames, on, simulate } from "../support/simulated.ts";

const storedText = (savedMs, memory) => JSON.stringify({ version: 1, savedMs, memory });
const kindsOf = ({ nodes }) => [...nodes.values()].map(({ reason }) => reason.kind);

describe("commands that buy from one group at once", () => {
  const twoDead = async (max) => {
    const run = simulate([{ name: "g", min: 3, max }], ["--scale-down-unready-time=2m"]);
    await run.sim.run(MINUTE_MS);
    for (const name of ["g-0", "g-1"]) run.sim.kubelets.fail(name);
    return run;
  };

  test("share one write, and each waits for a node of its own", async () => {
    const { sim, bellows } = await twoDead(10);
    const claimed = () => [...bellows.plan.stored.commands.values()].flatMap((each) => each.replacements[0].node ?? []);
    await sim.runUntil(() => claimed().length === 2, 10 * MINUTE_MS);
    assert.deepEqual(new Set(claimed()), new Set(["g-3", "g-4"]));
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual([growths(sim), nodeNames(sim)], [["g 3->5"], ["g-2", "g-3", "g-4"]]);
  });

  test("never take the replacement of one that has ended for their own", async () => {
    const { sim } = simulate([{ name: "g", min: 3, bootMs: 2 * MINUTE_MS }], ["--scale-down-unready-time=2m"]);
    for (const name of ["g-0", "g-1"]) {
      await sim.run(MINUTE_MS);
      sim.kubelets.fail(name);
    }
    await sim.runUntil(() => sim.state.get("nodes", "g-1").unschedulable, 10 * MINUTE_MS);
    assert.equal(sim.state.get("nodes", "g-4")?.ready, true);
  });

  test("go one by one where the maximum has room for one", async () => {
    const { sim } = await twoDead(4);
    await sim.run(15 * MINUTE_MS);
    assert.deepEqual([sim.group("g").peak, nodeNames(sim)], [4, ["g-2", "g-3", "g-4"]]);
  });

  test("are carried on by the next leader, which buys nothing twice", async () => {
    const { sim } = await twoDead(10);
    await sim.runUntil(() => sim.targets.g === 5, 10 * MINUTE_MS);
    sim.process.kill();
    await sim.run(10 * MINUTE_MS);
    assert.deepEqual([growths(sim), nodeNames(sim)], [["g 3->5"], ["g-2", "g-3", "g-4"]]);
  });
});

test("a command that is aborted after its purchase backs its node off, with a warning", async () => {
  const { sim, bellows } = simulate([{ name: "g", min: 1 }], ["--scale-down-unready-time=2m"]);
  sim.kubelets.fail("g-0");
  await sim.runUntil(() => sim.targets.g === 2, 5 * MINUTE_MS);
  sim.barePod("late", { node: "g-0" });
  await sim.run(2 * MINUTE_MS);
  assert.match(bellows.plan.notices.find(({ reason }) => reason === "DrainFailing").message, /g-0.*default\/late/);
});

test("a group does not grow while that would cancel a removal that the cloud has yet to act on", () => {
  const growsAfter = (sinceRemovalMs, removalPending) => {
    const removed = [{ id: "g-9", atMs: NOW_MS - sinceRemovalMs }];
    const memory = { ...EMPTY_STORED_STATE, groups: new Map([["g", { removed }]]) };
    const { actions } = planFor({ groups: [{ name: "g", reading: { removalPending } }], pods: [pod("web")], memory });
    return actions.some(({ kind }) => kind === "grow");
  };
  assert.deepEqual(
    [growsAfter(SECOND_MS, true), growsAfter(SECOND_MS, false), growsAfter(6 * MINUTE_MS, true)],
    [false, true, true],
  );
});

describe("a machine that its provider holds", () => {
  const instance = (id, more) => ({ id, providerId: `sim://${id}`, state: "running", ...more });
  const HELD = { removalHold: "another would go instead" };
  const removedBy = ({ actions }) => actions.flatMap(({ kind, instances }) => (kind === "remove" ? instances : []));

  test("stays with that reason, while others of its group go", () => {
    const groups = [{ name: "g", size: 2, reading: { instances: [instance("g-0", HELD), instance("g-1")] } }];
    const plan = planFor({ groups, flags: ["--scale-down-unneeded-time=0"] });
    assert.deepEqual([plan.nodes.get("g-0").reason.why, kindsOf(plan)[1]], [HELD.removalHold, "removing"]);
  });

  test("is not deleted when it is drained already", () => {
    const node = () => ({ taints: [taint(DELETION_TAINT)] });
    const groups = [{ name: "g", size: 2, node, reading: { instances: [instance("g-0", HELD), instance("g-1")] } }];
    const drained = { group: "g", cause: "empty", startedMs: NOW_MS, empty: true, phase: "drained" };
    const { stored: memory } = decodeState(
      storedText(NOW_MS, { removals: ["g-0", "g-1"].map((name) => [name, drained]) }),
    );
    assert.deepEqual(removedBy(planFor({ groups, memory })), ["g-1"]);
  });

  test("is not deleted when its launch has failed", () => {
    const failed = { state: "creating", failure: { kind: "capacity", code: "none", message: "none left" } };
    const instances = [instance("a", { ...failed, ...HELD }), instance("b", failed)];
    assert.deepEqual(removedBy(planFor({ groups: [{ name: "g", target: 2, reading: { instances } }] })), ["b"]);
  });
});

describe("room elsewhere", () => {
  // First fit packs 2 into the 2 free cores and 1.5 + 1.5 into the 3. The scheduler spreads them, and strands one.
  for (const zeroOrMax of [false, true]) {
    test(`is judged as the scheduler would${zeroOrMax ? ", also for a group that goes whole" : ""}`, () => {
      const groups = [
        { name: "g", cpu: 16, size: 1, max: 1, options: { zeroOrMax } },
        { name: "home", min: 2 },
      ];
      const pods = [
        ...[2, 1.5, 1.5].map((cpu, i) => pod(`p${i}`, { cpu, node: "g-0" })),
        ...[1, 2].map((cpu, i) => pod(`resident${i}`, { cpu, node: `home-${i}` })),
      ];
      assert.equal(kindsOf(planFor({ groups, pods }))[0], "no-room");
    });
  }

  test("in a long queue, first fit only runs timers, and each node that is due is still simulated", () => {
    // The pods of `last` pass first fit and fail the scheduler, as above.
    const pool = (name) => ({ labels: { pool: name }, nodeSelector: { pool: name } });
    const groups = [
      { name: "many", size: 400, ...pool("many") },
      { name: "last", cpu: 16, size: 1, ...pool("last") },
      { name: "home", min: 2, ...pool("last") },
    ];
    const pods = [
      ...Array.from({ length: 400 }, (_, i) => pod(`m${i}`, { cpu: 0.1, node: `many-${i}`, ...pool("many") })),
      ...[2, 1.5, 1.5].map((cpu, i) => pod(`p${i}`, { cpu, node: "last-0", ...pool("last") })),
      ...[1, 2].map((cpu, i) => pod(`resident${i}`, { cpu, node: `home-${i}` })),
    ];
    const verdictAfter = (unneededMs) => {
      const timed = groups.with(1, { ...groups[1], options: { unneededMs } });
      return planFor({ groups: timed, pods }).nodes.get("last-0").reason.kind;
    };
    assert.deepEqual([verdictAfter(MINUTE_MS), verdictAfter(0)], ["unneeded", "no-room"]);
  });

  test("leaves out what a pod that the scheduler has yet to try will take", () => {
    const groups = [
      { name: "g", size: 1, labels: { pool: "g" } },
      { name: "home", min: 1, labels: { pool: "home" } },
    ];
    const fresh = pod("fresh", { cpu: 3, scheduling: "untried", createdMs: NOW_MS, nodeSelector: { pool: "home" } });
    const web = pod("web", { cpu: 2, node: "g-0" });
    const verdicts = [[web], [web, fresh]].map((pods) => kindsOf(planFor({ groups, pods }))[0]);
    assert.deepEqual(verdicts, ["unneeded", "no-room"]);
  });
});

describe("state that the first release stored", () => {
  const OLD = ["old-0", "old-1", "old-2"];
  const removal = (cause, startedMs) => ({ group: "old", cause, startedMs, empty: false, phase: "evicting" });

  function inMove(phase, atMs, more) {
    const buy = [{ group: "next", count: 1, ...(phase !== "proposed" && { afterMs: 0 }) }];
    const deadline = phase !== "proposed" && { deadlineMs: atMs + 10 * MINUTE_MS };
    const move = { retire: OLD, buy, receivers: [], phase, sinceMs: atMs, ...deadline };
    return storedText(atMs, {
      consolidation: [["cluster", { move, search: { digest: "1n0k4x405b6pem", atMs, offset: 0 } }]],
      wastefulSinceMs: OLD.map((name) => [name, atMs - 9 * MINUTE_MS]),
      ...more,
    });
  }

  function upgrade(sim, text, flags) {
    sim.world.status = { annotations: {}, data: { [STATE_KEY]: text } };
    return autoscale(sim, flags);
  }

  const markForDeletion = (sim, name) =>
    sim.kubelets.editNode(name, { addTaints: [taint(DELETION_TAINT, "1")], unschedulable: true });

  for (const phase of ["proposed", "buying", "draining"]) {
    test(`a move that was ${phase} ends with one purchase, and each pod moved once`, async () => {
      const groups = [
        { name: "old", size: 3 },
        { name: "next", cpu: 8 },
      ];
      const sim = new Simulation({ groups });
      const web = sim.deploy("web", { cpu: 2.5, stopMs: 20 * SECOND_MS, ...on(...OLD) });
      if (phase !== "proposed") sim.group("next").resize(1);
      await sim.run(phase === "draining" ? 2 * MINUTE_MS : SECOND_MS);
      const nowMs = sim.clock.now();
      if (phase === "draining") {
        for (const name of OLD) markForDeletion(sim, name);
        sim.kubelets.terminate(web.pods[0]);
      }
      const removals = phase === "draining" ? [["old-0", removal("consolidated", nowMs)]] : [];
      const bellows = upgrade(sim, inMove(phase, nowMs, { removals }), ["--consolidate"]);
      // Less than the unneeded time, so nothing here comes of starting over.
      await sim.run(6 * MINUTE_MS);
      assert.deepEqual([sim.targets, web.ready, bellows.notices], [{ old: 0, next: 1 }, 3, []]);
      assert.deepEqual(
        [growths(sim).length, evictions(sim).length],
        [phase === "proposed" ? 1 : 0, phase === "draining" ? 2 : 3],
      );
    });
  }

  test("a drain is finished without a second wait", async () => {
    const sim = new Simulation({ groups: [{ name: "old", size: 2 }] });
    sim.deploy("big", { cpu: 2.5, ...on("old-0") });
    const web = sim.deploy("web", { cpu: 0.5, ...on("old-1", "old-1") });
    markForDeletion(sim, "old-1");
    sim.kubelets.terminate(web.pods[0]);
    const nowMs = sim.clock.now();
    const unneededSinceMs = [["old-1", nowMs - 10 * MINUTE_MS]];
    upgrade(sim, storedText(nowMs, { unneededSinceMs, removals: [["old-1", removal("underutilized", nowMs)]] }));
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
