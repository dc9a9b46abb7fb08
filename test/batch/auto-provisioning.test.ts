import assert from "node:assert/strict";
import { test } from "node:test";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { killAtCall, putBuffer, putRequest } from "../support/batch.ts";
import { taint } from "../support/facts.ts";
import { growths, simulate } from "../support/simulated.ts";

const ON = ["--node-autoprovisioning-enabled", "--autoprovisioning-model-group=base"];
const QUICK = ["--scale-down-unneeded-time=1m", "--scale-down-delay-after-add=1m"];
const TYPES = [
  { name: "c4", cpu: 4, pricePerHour: 0.38 },
  { name: "c16", cpu: 16, pricePerHour: 1.6 },
  { name: "c32", cpu: 32, pricePerHour: 3.2 },
  { name: "lean", cpu: 4, memory: 4, pricePerHour: 0.2 },
];

const start = ({ flags = [], base = {}, groups = [] } = {}) =>
  simulate([{ name: "base", pricePerHour: 0.4, ...base }, ...groups], [...ON, ...QUICK, ...flags], {
    machineTypes: TYPES,
  });

const deeds = (sim) =>
  sim.journal.entries
    .filter(({ kind, outcome }) => kind.endsWith("-group") && outcome.kind === "accepted")
    .map(({ kind, group }) => `${kind.split("-")[0]} ${group.replace("base-auto-", "")}`);

test("a pod that no group fits gets the cheapest type that does, which is deleted once it has stayed empty", async () => {
  const { sim } = start();
  const big = sim.deploy("big", { cpu: 10 });
  await sim.runUntil(() => big.ready === 1, 2 * MINUTE_MS);
  await sim.run(20 * MINUTE_MS);
  assert.deepEqual([deeds(sim), growths(sim)], [["create c16"], ["base-auto-c16 0->1"]]);
  big.scale(0);
  await sim.runUntil(() => sim.targets["base-auto-c16"] === 0, 5 * MINUTE_MS);
  sim.process.kill();
  assert.ok((await sim.runUntil(() => deeds(sim).length === 2, 5 * MINUTE_MS)) >= MINUTE_MS);
  assert.deepEqual(sim.targets, { base: 0 });
});

for (const [behaviour, spec, options, expected] of [
  ["a clearly cheaper type gets a group, and the pods wait for it", { cpu: 3, memory: 2 }, {}, ["base-auto-lean 0->1"]],
  ["a slightly cheaper type gets none", { cpu: 3, memory: 12 }, {}, ["base 0->1"]],
  [
    "a named expander is not second-guessed",
    { cpu: 3, memory: 2 },
    { flags: ["--expander=least-waste"] },
    ["base 0->1"],
  ],
  ["a group's maximum is not worked around", { cpu: 3 }, { base: { max: 1, size: 1 } }, []],
  ["no group is created past a cluster limit", { cpu: 10 }, { flags: ["--cores-total=0:8"] }, []],
  ["no group is created for a pod that no type fits", { cpu: 64 }, {}, []],
  ["a copy has its model's taints", { cpu: 10 }, { base: { taints: [taint("team")] } }, []],
  ["no group is created at a cap of zero", { cpu: 10 }, { flags: ["--max-autoprovisioned-node-group-count=0"] }, []],
] as const) {
  test(behaviour, async () => {
    const { sim } = start(options);
    sim.deploy("web", { replicas: 1 + (options.base?.size ?? 0), ...spec });
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual([growths(sim), deeds(sim).length], [expected, expected.filter((g) => g.includes("auto")).length]);
  });
}

test("the cap on created groups holds, whichever call the leader dies at", async () => {
  for (let fatal = 1; fatal <= 14; fatal++) {
    const { sim } = start({ flags: ["--max-autoprovisioned-node-group-count=1"] });
    killAtCall(sim, fatal);
    const big = sim.deploy("big", { cpu: 10 });
    await sim.run(6 * MINUTE_MS);
    sim.deploy("huge", { cpu: 30 });
    await sim.run(3 * MINUTE_MS);
    assert.deepEqual([Object.keys(sim.targets).length, big.ready], [2, 1], `killed at call ${fatal}`);
  }
});

test("a group that Bellows did not mark is never deleted", async () => {
  const { sim } = start({ groups: [{ name: "base-auto-c16" }, { name: "marked", autoprovisioned: true }] });
  await sim.run(HOUR_MS);
  assert.deepEqual(
    sim.journal.of("delete-group").map(({ group }) => group),
    ["marked"],
  );
});

test("a creation that is refused is told of, is tried ever more rarely, and holds no pod up", async () => {
  const { sim, bellows } = start();
  let tries = 0;
  sim.faults.script(({ operation }) => (operation === "create" && ++tries ? { kind: "deny" } : undefined));
  const web = sim.deploy("web", { cpu: 3, memory: 2 });
  sim.deploy("big", { cpu: 10 });
  await sim.runUntil(() => web.ready === 1, 90 * SECOND_MS);
  assert.ok(bellows.plan.notices.some(({ reason }) => reason === "FailedToCreateGroup"));
  await sim.run(HOUR_MS);
  assert.ok(tries > 2 && tries < 9, `${tries} tries`);
});

test("a created group that is out of stock is followed by another type, and is not deleted and made again", async () => {
  const { sim } = start();
  sim.afterEachStep(() => {
    const group = sim.cloud.groups.get("base-auto-c16");
    if (group) group.stockOut = "refused";
  });
  const big = sim.deploy("big", { cpu: 10 });
  await sim.run(HOUR_MS);
  assert.deepEqual([big.ready, deeds(sim)], [1, ["create c16", "create c32", "delete c16"]]);
});

test("a group whose nodes never join is kept while its pod waits, and no other is tried", async () => {
  const { sim } = start({ flags: ["--max-node-provision-time=2m"] });
  sim.afterEachStep(() => {
    for (const group of sim.cloud.groups.values()) group.neverJoins = true;
  });
  sim.deploy("big", { cpu: 10 });
  await sim.run(HOUR_MS);
  assert.deepEqual(deeds(sim), ["create c16"]);
});

test("gangs and buffers get groups too, and a gang that cannot be met makes no cycle", async () => {
  const flags = ["--enable-provisioning-requests", "--capacity-buffer-pod-injection-enabled"];
  const { sim } = start({ flags, base: { max: 2 } });
  const request = putRequest(sim, "train", [{ count: 1, cpu: 15 }]);
  await sim.runUntil(() => request.is("Provisioned"), 3 * MINUTE_MS);
  putRequest(sim, "hopeless", [{ count: 3, cpu: 30 }]);
  await sim.run(HOUR_MS);
  assert.deepEqual(deeds(sim), ["create c16", "create c32", "delete c16"]);
  putBuffer(sim, "spare", { replicas: 1, cpu: 10 });
  await sim.run(3 * MINUTE_MS);
  assert.equal(sim.targets["base-auto-c16"], 1);
});

test("a model group that does not exist is told of", async () => {
  const { sim, bellows } = start({ flags: ["--autoprovisioning-model-group=typo"] });
  await sim.run(MINUTE_MS);
  assert.match(bellows.plan.notices[0].message, /there is no group typo/);
});
