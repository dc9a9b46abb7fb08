// Faults in scale-up that users report against other autoscalers, each with the real controller on the simulator.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { ARCH_LABEL, HOSTNAME_LABEL, selectorOf } from "../../src/model/labels.ts";
import { GIB } from "../../src/model/quantity.ts";
import { STOCK_OUTS } from "../../src/simulator/group.ts";
import { claim, nodeTerm, requirement, spread, storageClass, taint, term, volume } from "../support/facts.ts";
import { eventsOf, growths, on, priorities, simulate } from "../support/simulated.ts";

const zonal = (spec) => ["a", "b", "c"].map((zone) => ({ name: zone, zone, ...spec }));
const DRIVER = "disk.example.com";

describe("the wrong scale-up", () => {
  for (const flags of [[], ["--expander=least-waste"], ["--expander=price"]]) {
    test(`a plain pod buys no GPU node (${flags[0] ?? "by cost"})`, async () => {
      const { sim } = simulate(
        [
          { name: "gpu", cpu: 4, gpu: 1 },
          { name: "cpu", cpu: 8 },
        ],
        flags,
      );
      sim.deploy("web", { cpu: 3 });
      await sim.run(3 * MINUTE_MS);
      assert.deepEqual(sim.targets, { gpu: 0, cpu: 1 });
    });

    test(`one pass asks every zone for its share of a spread (${flags[0] ?? "by cost"})`, async () => {
      const { sim } = simulate(zonal({ min: 1, max: 10 }), flags);
      sim.deploy("full", { cpu: 4, ...on("a-0", "b-0", "c-0") });
      const web = sim.deploy("web", { replicas: 12, cpu: 3, spread: [spread({ app: "web" })] });
      await sim.run(3 * MINUTE_MS);
      assert.deepEqual(growths(sim).sort(), ["a 1->5", "b 1->5", "c 1->5"]);
      assert.equal(web.pending, 0);
    });
  }

  test("an odd large member is not taken for the group's next node", async () => {
    const { sim } = simulate([
      { name: "mix", size: 3 },
      { name: "big", cpu: 8 },
    ]);
    const large = { cpu: 8000, memory: 32 * GIB, pods: 110 };
    sim.world.patch("nodes", "mix-2", {
      capacity: large,
      allocatable: large,
      createdMs: sim.clock.now() - HOUR_MS / 2,
    });
    sim.deploy("full", { cpu: 4, ...on("mix-0", "mix-1", "mix-2", "mix-2") });
    sim.deploy("web", { cpu: 6 });
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual(growths(sim), ["big 0->1"]);
  });

  test("new nodes have the attach limit of the group's real ones", async () => {
    const { sim } = simulate([{ name: "g", cpu: 16, min: 1, max: 10, real: { attachLimits: { [DRIVER]: 25 } } }]);
    for (let i = 0; i < 85; i++) {
      sim.world.put("persistentvolumes", volume(`v${i}`, { claim: `default/c${i}`, driver: DRIVER, handle: `v${i}` }));
      sim.world.put("persistentvolumeclaims", claim(`c${i}`, { volumeName: `v${i}` }));
    }
    sim.deploy("old", { replicas: 25, cpu: 0.01, each: (i) => ({ node: "g-0", claims: [`c${i}`] }) });
    const db = sim.deploy("db", { replicas: 60, cpu: 0.01, each: (i) => ({ claims: [`c${25 + i}`] }) });
    await sim.run(3 * MINUTE_MS);
    assert.deepEqual([growths(sim), db.pending], [["g 1->4"], 0]);
  });
});

describe("over-buying", () => {
  for (const sizes of [
    [3, 6, 3, 6],
    [6, 6, 3, 3],
    [3, 3, 6, 6],
  ]) {
    test(`pods of ${sizes.join(", ")} CPUs keep their upcoming nodes, across a restart too`, async () => {
      const { sim } = simulate([{ name: "g", cpu: 8, bootMs: 3 * MINUTE_MS }]);
      sizes.forEach((cpu, i) => sim.deploy(`web${i}`, { cpu }));
      await sim.run(MINUTE_MS);
      sim.process.kill();
      await sim.run(110 * SECOND_MS);
      assert.deepEqual(growths(sim), ["g 0->3"]);
    });
  }

  for (const [what, real] of Object.entries({
    "GPU appears late": { lateGpuMs: 90 * SECOND_MS },
    "undeclared taint passes": { passingTaint: { taint: taint("cni/not-ready"), ms: 90 * SECOND_MS } },
  })) {
    test(`a Ready node whose ${what} still counts as upcoming`, async () => {
      const { sim } = simulate([{ name: "gpu", cpu: 8, gpu: 1, real }]);
      const train = sim.deploy("train", { gpu: 1 });
      await sim.run(10 * MINUTE_MS);
      assert.deepEqual([sim.group("gpu").peak, train.ready], [1, 1]);
    });
  }

  test("pods that repel each other and come late share the nodes that are on their way", async () => {
    const { sim } = simulate([{ name: "g", cpu: 8 }]);
    sim.deploy("web", { replicas: 40, cpu: 1 });
    await sim.run(10 * SECOND_MS);
    sim.deploy("db", { replicas: 6, cpu: 1, antiAffinity: [term({ app: "db" })] });
    await sim.run(40 * SECOND_MS);
    assert.deepEqual(growths(sim), ["g 0->5", "g 5->6"]);
  });

  test("a hostname spread buys only the nodes that its pods fill", async () => {
    const { sim } = simulate([{ name: "g", min: 3, max: 200, labels: { pool: "g" } }]);
    const constraints = { nodeSelector: { pool: "g" }, spread: [spread({ app: "web" }, HOSTNAME_LABEL)] };
    const web = sim.deploy("web", { replicas: 44, cpu: 0.45, ...constraints });
    await sim.run(10 * MINUTE_MS);
    assert.deepEqual([sim.group("g").peak, web.pending], [6, 0]);
  });
});

describe("no scale-up", () => {
  test("ephemeral storage comes from the disk size", async () => {
    const { sim } = simulate([{ name: "g", resources: { "ephemeral-storage": 100 * GIB } }]);
    sim.deploy("web", { requests: { "ephemeral-storage": 10 * GIB } });
    await sim.run(3 * MINUTE_MS);
    assert.deepEqual(sim.targets, { g: 1 });
  });

  test("a resource that the template lacks is named in an event, with how to declare it", async () => {
    const { sim } = simulate([{ name: "g" }], [], { reports: true });
    sim.deploy("web", { requests: { "ephemeral-storage": 10 * GIB } });
    await sim.run(MINUTE_MS);
    assert.match(eventsOf(sim, "web")[0].message, /ephemeral-storage.*`resources` in the group's spec/);
  });

  test("a CSI driver's own zone key needs no tag", async () => {
    const key = "topology.disk.example.com/zone";
    const group = (zone) => ({
      name: zone,
      zone,
      labels: { [ARCH_LABEL]: "arm64" },
      real: { labels: { [key]: zone } },
    });
    const { sim } = simulate([group("a"), group("b")]);
    const nodeAffinity = [nodeTerm(requirement(key, "In", "b"))];
    sim.world.put("persistentvolumes", volume("v", { claim: "default/c", nodeAffinity }));
    sim.world.put("persistentvolumeclaims", claim("c", { volumeName: "v" }));
    const db = sim.deploy("db", { cpu: 1, claims: ["c"], nodeSelector: { [ARCH_LABEL]: "arm64" } });
    await sim.run(3 * MINUTE_MS);
    assert.deepEqual([sim.targets, db.ready], [{ a: 0, b: 1 }, 1]);
  });

  test("a changed definition voids what was learned", async () => {
    const { sim } = simulate([{ name: "g", size: 1, taints: [taint("dedicated")] }]);
    await sim.runUntil(() => sim.nodes.length === 0, 15 * MINUTE_MS);
    sim.group("g").redefine({ taints: [] });
    sim.deploy("web", { cpu: 1 });
    await sim.runUntil(() => sim.targets.g === 1, 11 * SECOND_MS);
  });

  test("a future node has the node-local storage that the present one has run out of", async () => {
    const { sim } = simulate([{ name: "g", min: 1, max: 5 }]);
    sim.world.put("storageclasses", storageClass());
    sim.world.put("csidrivers", { key: DRIVER, tracksCapacity: true });
    const topology = selectorOf({ [HOSTNAME_LABEL]: "g-0" });
    sim.world.put("csistoragecapacities", { key: "csi/g-0", className: "standard", topology, largestBytes: 20 * GIB });
    sim.world.put("persistentvolumeclaims", claim("c", { size: 50 }));
    sim.deploy("db", { cpu: 1, claims: ["c"] });
    // No capacity is ever published for the new node, so it turns out no use: that must not buy a third.
    await sim.run(HOUR_MS);
    assert.deepEqual(growths(sim), ["g 1->2"]);
  });

  for (const [takes, name] of [
    [true, "takes"],
    [false, "refuses"],
  ]) {
    test(`a scheduler that refuses a node with room gets one more, which it ${name}`, async () => {
      const { sim } = simulate([{ name: "g", min: 1, max: 5 }], [], { reports: true });
      sim.scheduler.extend((_, node) => takes && node.key !== "g-0");
      const web = sim.deploy("web", { cpu: 1 });
      await sim.run(115 * SECOND_MS);
      assert.deepEqual(growths(sim), []);
      await sim.run(2 * HOUR_MS);
      assert.deepEqual([growths(sim), web.ready], [["g 1->2"], Number(takes)]);
      assert.ok(eventsOf(sim, "web").some(({ message }) => /scheduler/.test(message)));
    });
  }
});

describe("stock-outs", () => {
  for (const style of STOCK_OUTS.filter((each) => each !== "silent")) {
    test(`six spot groups that fail (${style}) give way within two minutes`, async () => {
      const spots = [1, 2, 3, 4, 5, 6].map((i) => ({ name: `spot${i}` }));
      const { sim } = simulate([...spots, { name: "regular" }], ["--expander=priority"]);
      sim.world.put("configmaps", priorities("50:\n  - spot\n10:\n  - .*\n"));
      for (const { name } of spots) sim.group(name).stockOut = style;
      sim.deploy("web", { replicas: 5, cpu: 3 });
      await sim.runUntil(() => sim.targets.regular === 5, 2 * MINUTE_MS);
      await sim.run(MINUTE_MS);
      assert.deepEqual(Object.values(sim.targets), [0, 0, 0, 0, 0, 0, 5]);
    });
  }

  test("a failed machine without an id is dropped, and the group's real nodes can still go", async () => {
    const { sim } = simulate([
      { name: "a", max: 5, size: 2, pricePerHour: 1 },
      { name: "b", pricePerHour: 2 },
    ]);
    sim.group("a").stockOut = "failed-without-id";
    const full = sim.deploy("full", { cpu: 3, ...on("a-0", "a-1") });
    sim.deploy("web", { cpu: 3 });
    await sim.run(2 * MINUTE_MS);
    assert.deepEqual(sim.targets, { a: 2, b: 1 });
    full.scale(0);
    await sim.run(15 * MINUTE_MS);
    assert.deepEqual(sim.targets, { a: 0, b: 1 });
  });

  test("a group whose every call fails stops no other", async () => {
    const { sim, bellows } = simulate([
      { name: "a", cpu: 8 },
      { name: "b", cpu: 4 },
      { name: "c", cpu: 2, size: 1 },
    ]);
    sim.group("a").error = "internal error";
    sim.deploy("web", { cpu: 3 });
    await sim.run(15 * MINUTE_MS);
    assert.deepEqual(sim.targets, { a: 0, b: 1, c: 0 });
    assert.match(bellows.plan.groups[0].group.error, /internal error/);
  });
});

describe("flapping", () => {
  test("a template that is too large costs one node, once", async () => {
    const { sim } = simulate([
      { name: "g", memory: 16, real: { memory: 14.5 } },
      { name: "big", cpu: 8, memory: 32 },
    ]);
    const web = sim.deploy("web", { memory: 15 });
    await sim.run(HOUR_MS);
    assert.deepEqual([growths(sim), sim.targets, web.ready], [["g 0->1", "big 0->1"], { g: 0, big: 1 }, 1]);
  });

  test("a second writer gets the group backed off after two reversals", async () => {
    const groups = [
      { name: "g", size: 1, pricePerHour: 1 },
      { name: "other", pricePerHour: 2 },
    ];
    const { sim } = simulate(groups, [], { reports: true });
    sim.group("g").heldAt = 1;
    const web = sim.deploy("web", { replicas: 3, cpu: 3 });
    await sim.run(4 * MINUTE_MS);
    assert.deepEqual([growths(sim).filter((each) => each.startsWith("g 1->")).length, web.pending], [2, 0]);
    assert.ok(
      eventsOf(sim, "").some(({ type, message }) => type === "Warning" && /something else sets its size/.test(message)),
    );
  });
});

describe("a cloud that misbehaves", () => {
  test("no size is written while reads are throttled", async () => {
    const { sim } = simulate([{ name: "g", size: 120, max: 200 }]);
    sim.deploy("web", { replicas: 126, cpu: 3 });
    sim.faults.once("observe", { kind: "throttle", retryAfterSeconds: 60 });
    let calls = 0;
    sim.faults.script(({ server }) => void (calls += Number(server === "cloud")));
    await sim.run(59 * SECOND_MS);
    assert.deepEqual([calls, growths(sim)], [1, []]);
    await sim.run(MINUTE_MS);
    assert.deepEqual(growths(sim), ["g 120->126"]);
  });

  test("an option that a group leaves out takes the flag's value", async () => {
    const { sim } = simulate([
      { name: "g", bootMs: 2 * MINUTE_MS, options: { provisionMs: undefined, unneededMs: MINUTE_MS } },
    ]);
    const web = sim.deploy("web", { cpu: 3 });
    await sim.run(3 * MINUTE_MS);
    assert.deepEqual([growths(sim), web.ready], [["g 0->1"], 1]);
  });
});

test("nine thousand pods that only look different are one verdict and one request", async () => {
  const { sim, bellows } = simulate([{ name: "g", cpu: 64, max: 1000 }]);
  sim.deploy("job", { kind: "Job", replicas: 9000, cpu: 1, each: (i) => ({ labels: { app: "job", index: `${i}` } }) });
  await sim.run(5 * SECOND_MS);
  assert.deepEqual([growths(sim), bellows.plan.pods.length], [["g 0->141"], 1]);
});

test("a pod's event leads with the group that fits and its maximum", async () => {
  const others = Array.from({ length: 12 }, (_, i) => ({ name: `other${i}` }));
  const { sim } = simulate([...others, { name: "team", size: 5, max: 5, labels: { team: "x" } }], [], {
    reports: true,
  });
  sim.deploy("web", { replicas: 6, cpu: 3, nodeSelector: { team: "x" } });
  await sim.run(MINUTE_MS);
  const { reason, message } = eventsOf(sim, "web")[0];
  assert.equal(reason, "NotTriggerScaleUp");
  assert.match(message, /^pod didn't trigger scale-up: team[^;]*maximum of 5/);
});
