import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { REVISION_LABEL } from "../../src/model/pod.ts";
import { UNUSED_PREPAID } from "../../src/replay/figures.ts";
import { htmlOf } from "../../src/replay/views/html.ts";
import { verdictOf } from "../../src/replay/views/words.ts";
import { node, pod } from "../../src/simulator/builders.ts";
import { claimSpec } from "../../src/simulator/devices.ts";
import { inScaleInOrder } from "../../src/simulator/scale-in.ts";
import { record, scratch } from "../history/support.ts";
import { GPU } from "../support/devices.ts";
import { MINUTE, recorded, recordingIn, replayed } from "./support.ts";

const GROUP = { name: "g", cpu: 4, pricePerHour: 1, bootMs: 2 * MINUTE, launchMs: 0, shutdownMs: 0 };

const assertNear = (actual, expected, share) =>
  assert.ok(Math.abs(actual - expected) <= share * expected, `${actual} is not within ${share} of ${expected}`);

const stepsOf = async (directory, kind) =>
  (await recordingIn(directory)).stretches.flatMap(({ steps }) => steps).filter((step) => step.kind === kind);

function shop(sim, at) {
  sim.daemonSet("agent", { cpu: 0.2 });
  // One to a node, since the simulator's own ReplicaSets scale in by another order than real ones.
  const web = sim.deploy("web", { replicas: 2, cpu: 3, budget: { maxUnavailable: 1 } });
  const queue = sim.deploy("queue", { replicas: 2, cpu: 0.4, kind: "StatefulSet" });
  at(10, () => [web.scale(6), queue.scale(4)]);
  at(35, () => [web.scale(2), queue.scale(1)]);
  for (const minute of [5, 50, 52]) at(minute, () => sim.barePod(`batch${minute}`, { cpu: 3, runMs: 12 * MINUTE }));
}

test("a replay pays what a real run pays", async (t) => {
  const quick = ["--scale-down-unneeded-time=1m", "--scale-down-delay-after-add=1m"];
  const usual = await recorded(t, [{ ...GROUP, size: 2 }], 100, shop);
  const hurried = await recorded(t, [{ ...GROUP, size: 2 }], 100, shop, quick);
  const same = await replayed(usual.directory);

  await t.test("the recorded bill is the cloud's", () =>
    assertNear(same.recorded.dollars, usual.sim.cloud.cost, 0.005),
  );
  await t.test("under the recorded flags", () => {
    assertNear(same.replayed.dollars, usual.sim.cloud.cost, 0.03);
    assertNear(same.replayed.waitMinutes, same.recorded.waitMinutes, 0.05);
  });
  await t.test("under other flags", async () => {
    assert.ok(hurried.sim.cloud.cost < 0.9 * usual.sim.cloud.cost);
    assertNear((await replayed(usual.directory, quick)).replayed.dollars, hurried.sim.cloud.cost, 0.03);
  });
  await t.test("whose defaults are the recorded ones", async () =>
    assertNear((await replayed(hurried.directory)).replayed.dollars, hurried.sim.cloud.cost, 0.03),
  );
  await t.test("in steps of half a minute", async () => {
    const stepped = (await replayed(usual.directory, [], MINUTE / 2)).replayed;
    assertNear(stepped.dollars, same.replayed.dollars, 0.04);
    assertNear(stepped.waitMinutes, same.replayed.waitMinutes, 0.05);
  });
  await t.test("with a cheaper group that does not exist yet", async () => {
    const { groups } = await replayed(usual.directory, ["--add-group=name=cheap,like=g,price=0.5"]);
    assert.ok(groups.find(({ id }) => id === "cheap").replayed > 1);
  });
  await t.test("with pods left stuck when their only group is dropped", async () => {
    assert.equal(same.replayed.stuckPods, 0);
    const dropped = await replayed(usual.directory, ["--drop-group=g"]);
    assert.ok(dropped.replayed.stuckPods >= 4);
    assert.match(verdictOf(dropped), /less than was really paid\. But \d+ pods waited for over five boots\.$/);
    assert.doesNotMatch(verdictOf(same), /But/);
  });
  await t.test("with a note that it is short", () => assert.match(same.notes.join(), /less than a day/));
  await t.test("but not in a few steps, or from a day that there is not", async () => {
    await assert.rejects(replayed(usual.directory, ["--step=1h"]), /--step is too long/);
    await assert.rejects(replayed(usual.directory, ["--since=2020-02-30"]), /--since: "2020-02-30" is not like/);
  });
  await t.test("and the page does not call its own error a saving", () =>
    assert.match(htmlOf(same), /<span>Difference<\/span>/),
  );
  await t.test("and the page keeps names as text", () => {
    const hostile = '<script>alert("x")</script>';
    const groups = [{ ...same.groups[0], id: hostile }];
    const page = htmlOf({ ...same, groups, changes: [hostile], notes: [hostile] });
    assert.doesNotMatch(page, /<script|NaN|undefined/);
    assert.equal(page.match(/&#60;script&#62;/g).length, 3);
  });
});

test("the replacements of evicted pods are no new demand", async (t) => {
  const { directory } = await recorded(t, [{ ...GROUP, size: 3 }], 40, (sim) => {
    sim.deploy("web", { cpu: 0.5, node: "g-0" });
    sim.deploy("db", { cpu: 0.5, node: "g-1", kind: "StatefulSet" });
    sim.deploy("report", { cpu: 0.5, node: "g-1", kind: "Job" });
    sim.deploy("large", { cpu: 2.2, node: "g-2" });
  });
  const { recorded: really, replayed: again } = await replayed(directory);
  assert.deepEqual([really.evictions, again.evictions], [3, 3]);
  assert.deepEqual(
    (await stepsOf(directory, "scale")).map(({ replicas }) => replicas),
    [1, 1],
  );
  assert.deepEqual(
    (await stepsOf(directory, "task")).map(({ task }) => [task.pod.name, task.runMs, task.untilMs]),
    [
      ["db-0", Infinity, Infinity],
      ["report-0", Infinity, Infinity],
    ],
  );
});

test("a job's run time counts from its start, and not from its wait", async (t) => {
  const { directory } = await recorded(t, [{ ...GROUP, bootMs: 8 * MINUTE }], 30, (sim, at) =>
    at(1, () => sim.barePod("job", { cpu: 3, startMs: 0, runMs: 5 * MINUTE })),
  );
  const [{ task }] = await stepsOf(directory, "task");
  assertNear(task.runMs, 5 * MINUTE, 0.001);
  const { boots } = (await recordingIn(directory)).timings;
  assertNear(boots.get("g")[0].bootMs, 8 * MINUTE, 0.01);
});

test("a rollout keeps its old pods until the new ones are ready", async (t) => {
  const revision = (hash, replicas) => [`web-${hash}`, { replicas, cpu: 3, labels: { [REVISION_LABEL]: hash } }];
  const { directory } = await recorded(
    t,
    [{ ...GROUP, size: 2 }],
    40,
    (sim, at) => {
      const old = sim.deploy(...revision("a", 1));
      at(20, () => sim.deploy(...revision("b", 1)));
      at(20.2, () => old.scale(0));
    },
    ["--scale-down-enabled=false"],
  );
  // Without the spare node, the old pod's room would serve the new pod after 12 s.
  const { recorded: really, replayed: again } = await replayed(directory, ["--scale-down-enabled=true"]);
  assert.ok(really.longestWaitSeconds < 1);
  assertNear(again.longestWaitSeconds, 90, 0.05);
});

test("a group that was out of stock is so in the replay", async (t) => {
  const groups = [{ ...GROUP, name: "cheap", pricePerHour: 0.1 }, GROUP];
  const { directory } = await recorded(t, groups, 30, (sim, at) => {
    sim.group("cheap").stockOut = "failed-instance";
    at(1, () => sim.deploy("web", { cpu: 3 }));
  });
  const { recorded: really, replayed: again } = await replayed(directory);
  assertNear(again.dollars, really.dollars, 0.05);
});

test("a budget that holds a node is named, and can be lifted", async (t) => {
  const { directory } = await recorded(t, [{ ...GROUP, size: 2 }], 60, (sim) => {
    sim.deploy("web", { cpu: 1, node: "g-0", budget: { minAvailable: 1 } });
    sim.deploy("large", { cpu: 2.5, node: "g-1" });
  });
  const [holder] = (await replayed(directory)).holders;
  assert.equal(holder.name, "PodDisruptionBudget default/web");
  assertNear(holder.dollars, 1, 0.02);
  assertNear((await replayed(directory, [`--unblock=${holder.name}`])).replayed.dollars, 1 + 1 / 6, 0.02);
});

for (const rule of ["nodes: 2", "perHour: 2"]) {
  test(`capacity that is prepaid with ${rule} is paid for after its nodes have gone`, async (t) => {
    const { directory } = await recorded(t, [{ ...GROUP, size: 3 }], 30, (sim) => sim.deploy("web", { cpu: 3 }));
    const policy = join(await scratch(t), "policy.yaml");
    await writeFile(policy, `version: 1\nprepaid: [{ group: g, ${rule} }]`);
    const sides = await replayed(directory, [`--policy-file=${policy}`, "--scale-down-unneeded-time=1m"]);
    // Two nodes for half an hour, and the third until it is removed.
    assertNear(sides.recorded.dollars, 1 + 10 / 60, 0.01);
    assertNear(sides.replayed.dollars, 1 + 1 / 60, 0.01);
    assertNear(sides.groups.find(({ id }) => id === UNUSED_PREPAID).recorded, 20 / 60, 0.01);
  });
}

for (const [gapMinutes, stretches, minutes] of [
  [2, 1, 42],
  [120, 2, 40],
]) {
  test(`a gap of ${gapMinutes} minutes leaves ${minutes} to be paid for`, async (t) => {
    const { sim, directory } = await recorded(t, [{ ...GROUP, size: 1 }], 20, (sim) => sim.deploy("web", { cpu: 3 }));
    await sim.run(gapMinutes * MINUTE);
    const next = record(sim, directory);
    await next.run(20 * MINUTE);
    await next.stop();
    assert.equal((await recordingIn(directory)).stretches.length, stretches);
    const { recorded: really, replayed: again } = await replayed(directory);
    for (const { dollars } of [really, again]) assertNear(dollars, minutes / 60, 0.01);
  });
}

test("a ReplicaSet gives up its pods in the controller's order", () => {
  const nowMs = 1000 * MINUTE;
  const pods = [
    pod("old", { node: "a" }),
    pod("young", { node: "b", createdMs: nowMs - MINUTE }),
    pod("crowded", { node: "c" }),
    { ...pod("cheap", { node: "d" }), deletionCost: -1 },
    pod("unready", { node: "e", ready: false }),
    pod("unbound"),
  ];
  const order = inScaleInOrder(pods, [...pods, pod("sibling", { node: "c" })], nowMs);
  assert.deepEqual(order, pods.toReversed());
});

test("zones, volumes, devices, gates and nodes of no group are played too", async (t) => {
  const zonal = { ...GROUP, zones: ["a", "b"], size: 1, real: { cpu: 3.5, labels: { undeclared: "yes" } } };
  const cards = {
    ...GROUP,
    name: "cards",
    pricePerHour: 5,
    devices: [{ driver: GPU, count: 1, attributes: {}, capacity: {} }],
  };
  const { sim, directory } = await recorded(t, [zonal, cards], 60, (sim, at) => {
    sim.volumes.storageClass("disk");
    sim.devices.driver(GPU);
    sim.devices.template("card", claimSpec([{ className: GPU }]));
    const each = (i) => (sim.volumes.claim(`data${i}`, "disk"), { claims: [`data${i}`] });
    const db = sim.deploy("db", { kind: "StatefulSet", cpu: 2, nodeSelector: { undeclared: "yes" }, each });
    at(2, () => db.scale(3));
    at(5, () => sim.barePod("train", { cpu: 1, devices: [{ template: "card" }], runMs: 10 * MINUTE }));
    at(6, () => sim.barePod("gated", { cpu: 3, scheduling: "gated" }));
    at(40, () => sim.world.put("nodes", node("own", { cpu: 8 })));
    at(41, () => sim.deploy("web", { cpu: 7 }));
  });
  const { recorded: really, replayed: again } = await replayed(directory);
  assert.deepEqual([really.launches, again.launches, again.stuckPods], [3, 3, 0]);
  assertNear(again.dollars, sim.cloud.cost, 0.01);
  assertNear(again.waitMinutes, really.waitMinutes, 0.05);
});
