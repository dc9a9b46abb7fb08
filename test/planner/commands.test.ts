// Commands: many at a time and on one simulation of the scheduler.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { decodeState } from "../../src/model/stored/format.ts";
import { EMPTY_STORED_STATE } from "../../src/model/stored-state.ts";
import { DELETION_TAINT } from "../../src/model/taints.ts";
import { pod, taint } from "../support/facts.ts";
import { NOW_MS, planFor } from "../support/planning.ts";
import { growths, nodeNames, simulate } from "../support/simulated.ts";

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
