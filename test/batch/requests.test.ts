import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { CHECK_CAPACITY_CLASS } from "../../src/model/batch.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { STATE_KEY } from "../../src/model/stored/format.ts";
import { STOCK_OUTS } from "../../src/simulator/group.ts";
import { killAtCall, putRequest, putTemplate } from "../support/batch.ts";
import { evictions, growths, on, simulate } from "../support/simulated.ts";

const ON = "--enable-provisioning-requests";
const QUICK = ["--scale-down-unneeded-time=1m", "--scale-down-delay-after-add=1m"];
const CHECK = { className: CHECK_CAPACITY_CLASS };
const labelled = (name, more = {}) => ({ name, labels: { pool: name }, ...more });
const whole = (count, pool) => ({ count, cpu: 3, ...(pool && { nodeSelector: { pool } }) });
const provisioned = (sim, request) => sim.runUntil(() => request.is("Provisioned"), 20 * MINUTE_MS);

describe("an atomic request", () => {
  test("gets one increase, and is provisioned only once its nodes are ready", async () => {
    const { sim } = simulate([{ name: "a" }], [ON]);
    const request = putRequest(sim, "train", [whole(3)]);
    await sim.run(10 * SECOND_MS);
    assert.deepEqual([request.is("Accepted"), request.is("Provisioned")], [true, false]);
    assert.match(request.condition("Provisioned").message, /on their way from a/);
    await provisioned(sim, request);
    assert.equal(sim.nodes.filter(({ ready }) => ready).length, 3);
    assert.deepEqual([growths(sim), request.condition("Provisioned").reason], [["a 0->3"], "CapacityIsProvisioned"]);
  });

  for (const [bound, groups, flags, words] of [
    ["a group's maximum", [labelled("a"), labelled("b", { max: 1 })], [], /1 of its 4 pods: b fits but is at its max/],
    ["a cluster limit", [labelled("a"), labelled("b")], ["--max-nodes-total=3"], /limit of 3 nodes/],
    ["a missing group", [labelled("a")], [], /2 of its 4 pods/],
  ] as const) {
    test(`buys nothing when ${bound} leaves a pod out, and says why`, async () => {
      const { sim } = simulate(groups, [ON, ...flags]);
      const request = putRequest(sim, "train", [whole(2, "a"), whole(2, "b")]);
      await sim.run(30 * MINUTE_MS);
      assert.deepEqual([growths(sim), request.condition("Provisioned").reason], [[], "CapacityIsNotFound"]);
      assert.match(request.condition("Provisioned").message, words);
    });
  }

  test("is tried again after a wait that doubles", async () => {
    const { sim, bellows } = simulate([{ name: "a", max: 1 }], [ON]);
    const request = putRequest(sim, "train", [whole(2)]);
    await sim.run(90 * SECOND_MS);
    const { triedMs, retryMs } = bellows.plan.batch.requests[0].state;
    assert.equal(retryMs - triedMs, 2 * MINUTE_MS);
    sim.group("a").redefine({ max: 2 });
    await provisioned(sim, request);
    assert.ok(sim.journal.of("grow")[0].atMs >= retryMs);
  });

  for (const stockOut of STOCK_OUTS) {
    test(`gives its other nodes back at once after a stock-out of the kind ${stockOut}`, async () => {
      const { sim } = simulate([labelled("a"), labelled("b")], [ON, "--max-node-provision-time=3m"]);
      sim.group("b").stockOut = stockOut;
      const request = putRequest(sim, "train", [whole(2, "a"), whole(2, "b")]);
      await sim.run(4 * MINUTE_MS);
      assert.deepEqual([sim.group("a").peak, sim.targets, request.is("Provisioned")], [2, { a: 0, b: 0 }, false]);
      sim.group("b").stockOut = undefined;
      await provisioned(sim, request);
      assert.deepEqual(sim.targets, { a: 2, b: 2 });
    });
  }

  test("turns to another group when the first is out of stock", async () => {
    const { sim } = simulate(
      [
        { name: "cheap", pricePerHour: 1 },
        { name: "dear", pricePerHour: 2 },
      ],
      [ON],
    );
    sim.group("cheap").stockOut = "failed-instance";
    await provisioned(sim, putRequest(sim, "train", [whole(2)]));
    assert.deepEqual(sim.targets, { cheap: 0, dear: 2 });
  });

  test("gives its nodes back when it is deleted while they boot, and leaves older ones their time", async () => {
    const { sim } = simulate([{ name: "a", size: 1 }], [ON]);
    const request = putRequest(sim, "train", [whole(3)]);
    await sim.run(20 * SECOND_MS);
    request.delete();
    await sim.run(2 * MINUTE_MS);
    assert.deepEqual([sim.group("a").peak, sim.nodes.map(({ key }) => key)], [3, ["a-0"]]);
  });

  for (const stockOut of [undefined, "refused"]) {
    test(`ends with ${stockOut ? "no" : "all"} nodes, none bought twice, whichever call its leader dies at`, async () => {
      for (let fatal = 1; fatal <= 16; fatal++) {
        const { sim } = simulate([labelled("a"), labelled("b")], [ON, "--initial-node-group-backoff-duration=20m"]);
        sim.group("b").stockOut = stockOut;
        killAtCall(sim, fatal);
        const request = putRequest(sim, "train", [whole(2, "a"), whole(2, "b")]);
        await sim.run(4 * MINUTE_MS);
        const size = stockOut ? 0 : 2;
        assert.equal(sim.journal.of("process").length, 3, `killed at call ${fatal}`);
        assert.deepEqual([sim.targets, request.is("Provisioned")], [{ a: size, b: size }, !stockOut], `call ${fatal}`);
        assert.equal(sim.group("a").peak, 2);
      }
    });
  }

  test("goes after older ones when there is room for only some", async () => {
    const { sim } = simulate([{ name: "a", max: 3 }], [ON]);
    const older = putRequest(sim, "z", [whole(2)], { createdMs: sim.clock.now() - SECOND_MS });
    const newer = putRequest(sim, "a", [whole(2)]);
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual([older.is("Provisioned"), newer.is("Provisioned"), sim.targets.a], [true, false, 2]);
  });
});

describe("a booking", () => {
  test("outlasts scale-down and a restart for ten minutes, and then expires", async () => {
    const { sim, bellows } = simulate([{ name: "a" }], [ON, ...QUICK]);
    const request = putRequest(sim, "train", [whole(2)]);
    await provisioned(sim, request);
    sim.process.kill();
    await sim.run(9.5 * MINUTE_MS);
    assert.deepEqual(bellows.nodeReason("a-0"), { kind: "reserved", holder: "ProvisioningRequest default/train" });
    assert.deepEqual([sim.targets.a, request.is("BookingExpired")], [2, false]);
    await sim.run(3 * MINUTE_MS);
    assert.deepEqual(
      [sim.targets.a, request.condition("BookingExpired").reason],
      [0, "CapacityReservationTimeExpired"],
    );
    assert.ok(request.is("Provisioned"));
  });

  test("is not promised to another request, even before its status shows", async () => {
    const { sim } = simulate([{ name: "a", min: 2 }], [ON]);
    sim.faults.watchLagMs.provisioningrequests = 5 * SECOND_MS;
    const first = putRequest(sim, "first", [whole(2)], CHECK);
    await provisioned(sim, first);
    const second = putRequest(sim, "second", [whole(1)], { ...CHECK, createdMs: sim.clock.now() - HOUR_MS });
    await sim.run(9 * MINUTE_MS);
    assert.match(second.condition("Provisioned").message, /existing nodes have no room for 1 of its 1 pod/);
    await provisioned(sim, second);
    assert.deepEqual([first.is("BookingExpired"), growths(sim)], [true, []]);
  });

  test("shrinks as its pods arrive, stays so when they finish, and ends when all have come", async () => {
    const { sim } = simulate([{ name: "a" }], [ON, ...QUICK]);
    const request = putRequest(sim, "train", [whole(3)]);
    await provisioned(sim, request);
    const job = sim.deploy("job", { replicas: 2, cpu: 3, provisioningRequest: "train" });
    await sim.run(MINUTE_MS);
    job.scale(0);
    await sim.run(3 * MINUTE_MS);
    assert.deepEqual([growths(sim), sim.targets.a], [["a 0->3"], 1]);

    const other = putRequest(sim, "other", [whole(1)]);
    await provisioned(sim, other);
    sim.deploy("second", { cpu: 3, provisioningRequest: "other" });
    await sim.run(10 * SECOND_MS);
    assert.equal(other.condition("BookingExpired").reason, "CapacityBookingConsumed");
  });

  test("is made good when the scheduler gives its room to other pods", async () => {
    const { sim } = simulate([{ name: "a" }], [ON]);
    await provisioned(sim, putRequest(sim, "train", [whole(2)]));
    sim.deploy("intruder", { cpu: 3 });
    await sim.run(2 * MINUTE_MS);
    assert.deepEqual(growths(sim), ["a 0->2", "a 2->3"]);
  });
});

describe("a request fails", () => {
  for (const [when, sets, fields, reason, words] of [
    ["for want of room with noRetry", [whole(1)], { ...CHECK, noRetry: true }, "CapacityIsNotFound", /no room/],
    ["when its template never comes", [{ count: 1, template: "lost" }], {}, "FailedToCreatePods", /PodTemplate lost/],
    ["when it is too large", [whole(2 ** 31 - 1)], {}, "FailedToCreatePods", /may have 20000/],
    ["when its time is up", [{ count: 1, cpu: 99 }], { validForMs: 90 * SECOND_MS }, "Expired", /valid for/],
  ]) {
    test(when, async () => {
      const { sim } = simulate([{ name: "a" }], [ON]);
      const request = putRequest(sim, "train", sets, fields);
      await sim.run(3 * MINUTE_MS);
      assert.deepEqual([request.is("Failed"), request.condition("Failed").reason, growths(sim)], [true, reason, []]);
      assert.match(request.condition("Failed").message, words);
    });
  }

  test("not when its template is only late", async () => {
    const { sim } = simulate([{ name: "a" }], [ON]);
    const request = putRequest(sim, "train", [{ count: 1, template: "late" }]);
    await sim.run(MINUTE_MS);
    putTemplate(sim, "late", { cpu: 1 });
    await provisioned(sim, request);
    assert.ok(!request.is("Failed"));
  });
});

test("requests of other classes and instances are left alone, and all are without the flag", async () => {
  for (const [flags, fields, answered] of [
    [[], {}, false],
    [[ON], { className: "queued-provisioning.gke.io" }, false],
    [[ON], { ...CHECK, processorInstance: "blue" }, false],
    [[ON, "--check-capacity-processor-instance=blue"], {}, false],
    [[ON, "--check-capacity-processor-instance=blue"], { ...CHECK, processorInstance: "blue" }, true],
  ]) {
    const { sim } = simulate([{ name: "a", min: 1 }], flags);
    const request = putRequest(sim, "train", [whole(1)], fields);
    await sim.run(10 * SECOND_MS);
    assert.equal(request.read().conditions.length > 0, answered, JSON.stringify([flags, fields]));
  }
});

test("a consuming pod buys nothing, and its reason tells where its request stands", async () => {
  const { sim, bellows } = simulate([{ name: "a", max: 1 }], [ON]);
  sim.deploy("job", { replicas: 2, cpu: 3, provisioningRequest: "train" });
  await sim.run(10 * SECOND_MS);
  assert.deepEqual(bellows.podReason("job"), { kind: "provisioning-request", request: "train", state: undefined });
  putRequest(sim, "train", [whole(2)]);
  await sim.run(10 * SECOND_MS);
  assert.deepEqual([bellows.podReason("job").state.kind, growths(sim)], ["no-room", []]);
});

test("a long queue of requests is answered in full", async () => {
  const { sim } = simulate([{ name: "a", min: 1, cpu: 100 }], [ON]);
  const requests = Array.from({ length: 80 }, (_, i) => putRequest(sim, `r${i}`, [{ count: 1, cpu: 1 }], CHECK));
  await sim.run(20 * SECOND_MS);
  assert.equal(requests.filter((request) => request.is("Provisioned")).length, 80);
});

test("a queue of requests that find no room does not outgrow the status ConfigMap", async () => {
  const groups = ["a", "b", "c", "d", "e"].map((letter) => ({ name: letter.repeat(1000) }));
  const { sim, bellows } = simulate(groups, [ON]);
  for (let i = 0; i < 120; i++) putRequest(sim, `r${i}`, [{ count: 1, cpu: 99 }]);
  await sim.run(30 * SECOND_MS);
  assert.ok(JSON.stringify([...bellows.plan.stored.requests]).length > 500_000);
  assert.ok(sim.world.status.data[STATE_KEY].length <= 500_000);
});

describe("a zero-or-max group", () => {
  const slice = (more = {}) => labelled("slice", { max: 4, options: { zeroOrMax: true }, ...more });
  const removals = (sim) => sim.journal.of("remove").map(({ group, instances }) => `${group} ${instances.length}`);

  test("grows whole for one pod, stays whole while one node is in use, and goes in one call", async () => {
    const { sim, bellows } = simulate([slice()], QUICK);
    const job = sim.deploy("job", { cpu: 3 });
    await sim.run(10 * MINUTE_MS);
    const idle = sim.nodes.find(({ key }) => key !== job.pods[0].nodeName);
    assert.match(bellows.nodeReason(idle.key).why, /all of its nodes at once/);
    job.scale(0);
    await sim.run(3 * MINUTE_MS);
    assert.deepEqual([growths(sim), removals(sim)], [["slice 0->4"], ["slice 4"]]);
  });

  test("does not grow when a limit has room for only part of it", async () => {
    const { sim, bellows } = simulate([slice()], ["--max-nodes-total=3"]);
    sim.deploy("job", { cpu: 3 });
    await sim.run(MINUTE_MS);
    assert.deepEqual([growths(sim), bellows.podReason("job").misses[0].obstacle.kind], [[], "limit"]);
  });

  test("comes after ordinary groups, and is then used to the full", async () => {
    for (const [replicas, expected] of [
      [2, ["plain 0->2"]],
      [4, ["slice 0->4"]],
    ]) {
      const { sim } = simulate([slice(), { name: "plain", max: 2 }]);
      sim.deploy("job", { replicas, cpu: 3 });
      await sim.run(3 * MINUTE_MS);
      assert.deepEqual(growths(sim), expected);
    }
  });

  test("serves a gang whole", async () => {
    const { sim } = simulate([slice()], [ON]);
    await provisioned(sim, putRequest(sim, "train", [whole(3)]));
    assert.deepEqual(growths(sim), ["slice 0->4"]);
  });

  test("is drained only when all of its pods fit outside it", async () => {
    for (const [cpu, size] of [
      [1, 4],
      [4, 0],
    ]) {
      const { sim } = simulate([slice({ size: 4 }), { name: "plain", min: 1, max: 1, cpu }], QUICK);
      const web = sim.deploy("web", { cpu: 0.75, ...on("slice-0", "slice-1") });
      await sim.run(10 * MINUTE_MS);
      assert.deepEqual([sim.targets.slice, evictions(sim).length, web.ready], [size, size ? 0 : 2, 2]);
    }
  });

  test("keeps every node when one drain is called off", async () => {
    const { sim, bellows } = simulate([slice({ size: 4 })], QUICK);
    await sim.runUntil(() => bellows.activities.some(({ kind }) => kind === "drain-started"), 5 * MINUTE_MS);
    sim.barePod("late", { node: "slice-2", cpu: 0.1 });
    await sim.run(10 * MINUTE_MS);
    assert.deepEqual([removals(sim), sim.nodes.filter(({ unschedulable }) => unschedulable)], [[], []]);
  });

  test("is given back at once when only part of it came", async () => {
    const { sim } = simulate([slice({ size: 3 })]);
    await sim.run(MINUTE_MS);
    assert.deepEqual(removals(sim), ["slice 3"]);
  });
});
