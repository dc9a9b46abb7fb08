// What one node happens to have is not its group's definition. Each case runs the real controller on the simulator.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { checkGroups } from "../../src/inspect/doctor/groups.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { INSTANCE_TYPE_LABEL, ZONE_LABEL } from "../../src/model/labels.ts";
import { FORGET_ANNOTATION } from "../../src/model/prediction.ts";
import { GIB } from "../../src/model/quantity.ts";
import { STATE_KEY } from "../../src/model/stored/format.ts";
import { explainPod } from "../../src/report/wording/pod.ts";
import { putBuffer, putRequest } from "../support/batch.ts";
import {
  claim,
  daemonSet,
  machine,
  nodeTerm,
  pod,
  pods,
  requirement,
  spread,
  taint,
  toleration,
  volume,
} from "../support/facts.ts";
import { bought, planFor, reasonOf } from "../support/planning.ts";
import { growths, on, simulate } from "../support/simulated.ts";

const QUICK = ["--scale-down-unneeded-time=1m", "--scale-down-delay-after-add=1m"];
const byHand = taint("maintenance");
const label = (sim, name, labels) =>
  sim.world.patch("nodes", name, { labels: { ...sim.state.get("nodes", name).labels, ...labels } });

describe("a taint", () => {
  for (const [when, watchedMs] of [
    ["while Bellows watches", MINUTE_MS],
    ["before Bellows starts", 0],
  ]) {
    test(`that the only node gets ${when} does not outlive it`, async () => {
      const { sim } = simulate([{ name: "g", size: 1 }], QUICK);
      if (watchedMs) await sim.run(watchedMs / 2);
      sim.kubelets.taint("g-0", byHand);
      await sim.runUntil(() => sim.nodes.length === 0, 10 * MINUTE_MS);
      sim.process.kill();
      const web = sim.deploy("web", { replicas: 3, cpu: 3 });
      await sim.runUntil(() => web.ready === 3, 4 * MINUTE_MS);
      assert.deepEqual(growths(sim), watchedMs ? ["g 0->3"] : ["g 0->1", "g 1->3"]);
    });
  }

  test("that every node gets for maintenance does not stop the group", async () => {
    const { sim } = simulate([{ name: "g", min: 3 }]);
    await sim.run(MINUTE_MS);
    for (const { key } of sim.nodes) sim.kubelets.taint(key, byHand);
    sim.deploy("web", { replicas: 2, cpu: 3 });
    await sim.run(5 * SECOND_MS);
    assert.deepEqual(growths(sim), ["g 3->5"]);
  });

  test("that a young node got after its pods does not make it upcoming", async () => {
    const { sim } = simulate([{ name: "g", size: 1 }]);
    sim.world.patch("nodes", "g-0", { createdMs: sim.clock.now() - MINUTE_MS });
    sim.deploy("old", { cpu: 0.5, ...on("g-0") });
    sim.kubelets.taint("g-0", byHand);
    sim.deploy("web", { cpu: 3 });
    await sim.run(5 * SECOND_MS);
    assert.deepEqual(growths(sim), ["g 1->2"]);
  });

  const dedicated = () => {
    const { sim, bellows } = simulate([{ name: "g", min: 2, real: { taints: [taint("dedicated")] } }]);
    return { sim, bellows, web: sim.deploy("web", { replicas: 9, cpu: 3 }) };
  };

  test("that all old nodes have is believed, tested with one node, and then tested ever more rarely", async () => {
    const { sim, bellows } = dedicated();
    const told = () => explainPod(bellows.podReason("web"), 0).cause;
    await sim.run(110 * SECOND_MS);
    assert.deepEqual(growths(sim), []);
    assert.match(told(), /dedicated.*seen on nodes that were there already/);
    await sim.run(50 * MINUTE_MS);
    assert.deepEqual(growths(sim), ["g 2->3"]);
    assert.match(told(), /dedicated.*seen on a node as it joined/);
    await sim.run(8 * HOUR_MS);
    assert.deepEqual([growths(sim).length, sim.group("g").peak], [4, 3]);
  });

  test("that new nodes no longer come with is refuted by the next trial", async () => {
    const { sim, web } = dedicated();
    await sim.run(30 * MINUTE_MS);
    sim.group("g").redefine({ real: {} });
    await sim.runUntil(() => web.ready === 9, HOUR_MS);
  });

  const demands = {
    "a ProvisioningRequest": (sim) => putRequest(sim, "train", [{ count: 3, cpu: 3 }]),
    "a CapacityBuffer": (sim) => putBuffer(sim, "spare", { replicas: 3, cpu: 3 }),
    "a gang": (sim) => {
      sim.world.put("podgroups", { key: "default/train", minCount: 3 });
      sim.deploy("train", { replicas: 3, cpu: 3, podGroup: { name: "train" } });
    },
  };
  for (const [name, ask] of Object.entries(demands)) {
    const growthsWith = async (real) => {
      const flags = ["--enable-provisioning-requests", "--capacity-buffer-pod-injection-enabled"];
      const { sim } = simulate([{ name: "g", min: 2, real: { taints: [taint("dedicated")] } }], flags);
      sim.group("g").redefine({ real });
      ask(sim);
      await sim.run(20 * MINUTE_MS);
      return growths(sim);
    };

    test(`that keeps ${name} from a group is tested with one node too`, async () => {
      assert.deepEqual(await growthsWith({}), ["g 2->3", "g 3->5"]);
      assert.deepEqual(await growthsWith({ taints: [taint("dedicated")] }), ["g 2->3"]);
    });
  }

  test("is forgotten at an operator's word, and doctor says how", async () => {
    let pass;
    const group = { name: "g", min: 2, real: { taints: [taint("dedicated")] } };
    const { sim } = simulate([group], [], { onPass: (each) => (pass = each) });
    const web = sim.deploy("web", { replicas: 9, cpu: 3 });
    await sim.run(30 * MINUTE_MS);
    const [{ message, fix }] = checkGroups({ ...pass, origin: { groups: "provider" } }, pass.plan);
    assert.match(`${message}; ${fix}`, /taint dedicated:NoSchedule.*as it joined.*kube-bellows\/forget=g$/);
    sim.group("g").redefine({ real: {} });
    sim.world.status.annotations[FORGET_ANNOTATION] = "g";
    await sim.runUntil(() => web.ready === 9, 2 * MINUTE_MS);
    assert.equal(sim.world.status.annotations[FORGET_ANNOTATION], "");
  });

  test("that new nodes arrive with and keep is learned, though old ones lack it", async () => {
    const { sim } = simulate([{ name: "g", min: 1 }]);
    sim.deploy("full", { cpu: 4, ...on("g-0") });
    sim.group("g").redefine({ real: { taints: [taint("dedicated")] } });
    sim.deploy("web", { cpu: 3 });
    await sim.run(20 * MINUTE_MS);
    sim.deploy("other", { replicas: 2, cpu: 2.5 });
    await sim.run(30 * MINUTE_MS);
    assert.deepEqual(growths(sim), ["g 1->2"]);
  });

  test("whose value differs from the declared one does not hold a node as starting", async () => {
    const { sim, bellows } = simulate([{ name: "g", taints: [taint("spot", "present")] }]);
    sim.deploy("web", { tolerations: [toleration("spot")] });
    await sim.runUntil(() => sim.nodes.length === 1, 2 * MINUTE_MS);
    sim.world.patch("nodes", "g-0", { taints: [taint("spot")] });
    await sim.run(MINUTE_MS);
    assert.equal(bellows.plan.nodes.get("g-0").state, "ready");
  });
});

describe("what the first release learned wrongly", () => {
  const upgraded = (spec, group, flags) => {
    const { sim } = simulate([{ name: "g", ...spec }], flags);
    const memory = JSON.stringify({ version: 1, savedMs: sim.clock.now(), memory: { groups: [["g", group]] } });
    sim.world.status = { annotations: {}, data: { [STATE_KEY]: memory } };
    return sim;
  };
  const tainted = { learned: { template: machine({ taints: [byHand] }), orphanedMs: Date.UTC(2100, 0) } };

  test("is tested at once when it is a taint", async () => {
    const sim = upgraded({}, tainted);
    const web = sim.deploy("web", { replicas: 3, cpu: 3 });
    await sim.runUntil(() => web.ready === 3, 3 * MINUTE_MS);
    assert.deepEqual(growths(sim), ["g 0->1", "g 1->3"]);
  });

  test("yields to --status-taint", async () => {
    const sim = upgraded({}, tainted, ["--status-taint=maintenance"]);
    sim.deploy("web", { replicas: 3, cpu: 3 });
    await sim.run(5 * SECOND_MS);
    assert.deepEqual(growths(sim), ["g 0->3"]);
  });

  test("is learned anew from nodes that a changed tag had made it ignore", async () => {
    const definition = { digest: "of an earlier tag", changedMs: Date.UTC(2100, 0) };
    const sim = upgraded({ min: 1, real: { labels: { team: "data" } } }, { definition });
    const web = sim.deploy("web", { replicas: 2, cpu: 3, nodeSelector: { team: "data" } });
    await sim.runUntil(() => web.ready === 2, 2 * MINUTE_MS);
  });
});

describe("a label", () => {
  const KEY = "topology.lvm.example.com/node";
  for (const [what, size, valueOf] of [
    ["is the only node's name", 1, (name) => name],
    ["differs between nodes", 2, (name) => `volume-group-${name.at(-1)}`],
  ] as const) {
    test(`that ${what} buys nothing for a pod whose volume is on a full node`, async () => {
      const { sim } = simulate([{ name: "g", min: size, real: { labelsOf: (name) => ({ [KEY]: valueOf(name) }) } }]);
      for (const { key } of sim.nodes) {
        const nodeAffinity = [nodeTerm(requirement(KEY, "In", valueOf(key)))];
        sim.world.put("persistentvolumes", volume(key, { claim: `default/${key}`, nodeAffinity }));
        sim.world.put("persistentvolumeclaims", claim(key, { volumeName: key }));
        sim.deploy(`full-${key}`, { cpu: 3, ...on(key) });
        sim.deploy(`db-${key}`, { cpu: 2, claims: [key] });
      }
      await sim.run(2 * HOUR_MS);
      assert.deepEqual(growths(sim), []);
    });
  }

  test("that each node has its own value of can still be spread over", async () => {
    const { sim } = simulate([{ name: "g", min: 2, real: { labelsOf: (name) => ({ [KEY]: name }) } }]);
    const web = sim.deploy("web", { replicas: 4, cpu: 3, spread: [spread({ app: "web" }, KEY)] });
    await sim.runUntil(() => web.ready === 4, 2 * MINUTE_MS);
  });

  test("that is changed by hand on one node stays the group's", async () => {
    const { sim } = simulate([{ name: "g", min: 2, real: { labels: { team: "data" } } }]);
    await sim.run(MINUTE_MS);
    label(sim, "g-1", { team: "debug" });
    const web = sim.deploy("web", { replicas: 3, cpu: 3, nodeSelector: { team: "data" } });
    await sim.runUntil(() => web.ready === 3, 2 * MINUTE_MS);
  });

  test("that the only node is given by hand costs one node at most", async () => {
    const { sim } = simulate([{ name: "g", min: 1 }]);
    await sim.run(MINUTE_MS);
    label(sim, "g-0", { special: "yes" });
    sim.deploy("web", { replicas: 9, cpu: 3, nodeSelector: { special: "yes" } });
    await sim.run(50 * MINUTE_MS);
    assert.deepEqual(growths(sim), ["g 1->2"]);
  });

  test("that only nodes show outlasts an edit of the group's tags", async () => {
    const { sim } = simulate([{ name: "g", min: 1, labels: { max: "1" }, real: { labels: { team: "data" } } }]);
    await sim.run(MINUTE_MS);
    sim.group("g").redefine({ labels: { max: "5", "cost-centre": "7" } });
    await sim.run(MINUTE_MS);
    sim.deploy("web", { replicas: 3, cpu: 3, nodeSelector: { team: "data" } });
    await sim.run(5 * SECOND_MS);
    assert.deepEqual(growths(sim), ["g 1->3"]);
  });
});

describe("a group that spans zones", () => {
  for (const hidesChoices of [false, true]) {
    const zonal = (min) => simulate([{ name: "g", min, zones: ["a", "b", "c"], hidesChoices }]);
    const told = hidesChoices ? "as its nodes show" : "as its cloud says";

    test(`${told} grows for a spread in one request`, async () => {
      const { sim } = zonal(4);
      const web = sim.deploy("web", { replicas: 12, cpu: 3, spread: [spread({ app: "web" })] });
      await sim.run(5 * MINUTE_MS);
      assert.deepEqual([growths(sim), web.pending], [["g 4->12"], 0]);
    });

    test(`${told} grows until the cloud reaches the zone that a pod needs`, async () => {
      const { sim } = zonal(3);
      sim.deploy("full", { cpu: 4, ...on("g-0", "g-1", "g-2") });
      const db = sim.deploy("db", { cpu: 3, nodeSelector: { [ZONE_LABEL]: "c" } });
      await sim.run(6 * MINUTE_MS);
      assert.deepEqual([sim.group("g").peak, db.ready], [6, 1]);
    });
  }

  test("stops growing when the cloud keeps launching elsewhere", async () => {
    const { sim } = simulate([{ name: "g", min: 3, zones: ["a", "b", "c"], hidesChoices: true }]);
    sim.deploy("full", { cpu: 4, ...on("g-0", "g-1", "g-2") });
    sim.group("g").redefine({ zones: ["a", "b"] });
    sim.deploy("db", { cpu: 3, nodeSelector: { [ZONE_LABEL]: "c" } });
    await sim.run(2 * HOUR_MS);
    assert.deepEqual([growths(sim).length, sim.targets.g], [3, 3]);
  });
});

describe("a group of several instance types", () => {
  const mixed = (node, waiting) => ({
    groups: [
      {
        name: "g",
        size: 2,
        labels: { [INSTANCE_TYPE_LABEL]: "first" },
        node: () => ({ ...node, labels: { [INSTANCE_TYPE_LABEL]: "second", team: "data" } }),
        reading: { instanceTypes: ["first", "second"] },
      },
    ],
    pods: [...pods(2, "full", (i) => ({ cpu: 4, node: `g-${i}` })), pod("web", { cpu: 3, ...waiting })],
  });

  test("has the labels of nodes of any of them", () =>
    assert.deepEqual(bought(planFor(mixed({}, { nodeSelector: { team: "data" } }))), { g: 1 }));

  test("has their taints too", () => assert.deepEqual(bought(planFor(mixed({ taints: [taint("x")] }, {}))), {}));

  test("may still deliver its smaller first type", () =>
    assert.deepEqual(bought(planFor(mixed({ cpu: 8 }, { cpu: 6 }))), {}));
});

describe("a group's overhead", () => {
  const daemon = (node, spec) => pod(`agent-${node}`, { node, daemon: true, labels: { app: "agent" }, ...spec });
  const AGENT = { owner: { kind: "DaemonSet", name: "agent" } };
  const groups = ["a", "b"].map((name) => ({ name, size: 1, labels: { pool: name } }));
  const full = pods(2, "full", (i) => ({ cpu: 3, node: `${"ab"[i]}-0` }));
  const web = (pool) => pods(4, `web-${pool}`, { cpu: 1.9, nodeSelector: { pool } });

  test("leaves out a DaemonSet that is too large for its nodes", () => {
    const daemonsets = [daemonSet("scanner", { memory: 24 })];
    assert.deepEqual(
      bought(planFor({ groups: [{ name: "g" }], daemonsets, pods: pods(2, "web", { cpu: 3, memory: 1 }) })),
      { g: 2 },
    );
  });

  test("comes from its own daemon pods, not another group's", () => {
    const running = [daemon("a-0", { cpu: 1, ...AGENT }), daemon("b-0", { cpu: 0.1, ...AGENT })];
    const world = {
      groups,
      daemonsets: [daemonSet("agent", { cpu: 0.1 })],
      pods: [...running, ...full, ...web("a"), ...web("b")],
    };
    assert.deepEqual(bought(planFor(world)), { a: 4, b: 2 });
  });

  test("counts the DaemonSets of another API group, also once its nodes are gone", () => {
    const owner = { apiGroup: "apps.kruise.io", kind: "DaemonSet", name: "agent" };
    const first = planFor({ groups, pods: [daemon("a-0", { cpu: 1, owner }), ...full] });
    assert.deepEqual(bought(planFor({ groups, pods: [daemon("a-0", { cpu: 1, owner }), ...full, ...web("a")] })), {
      a: 4,
    });
    const empty = groups.map((group) => ({ ...group, size: 0 }));
    assert.deepEqual(bought(planFor({ groups: empty, pods: web("a"), memory: first.stored })), { a: 4 });
  });
});

test("groups of one definition are balanced, though only real nodes report a disk", () => {
  const node = () => ({ resources: { "ephemeral-storage": 50 * GIB }, labels: { "beta.kubernetes.io/os": "linux" } });
  const groups = ["a", "b", "c"].map((zone, i) => ({ name: zone, zone, size: i === 0 ? 1 : 0, node }));
  const plan = planFor({ groups, pods: pods(6, "web", { cpu: 3 }), flags: ["--balance-similar-node-groups"] });
  assert.deepEqual(bought(plan), { a: 1, b: 2, c: 2 });
});

for (const resource of ["nvidia.com/mig-3g.20gb", "nvidia.com/gpu.shared", "aliyun.com/gpu-mem"]) {
  test(`labelled GPU nodes that offer only ${resource} are ready, and promise no whole GPU`, () => {
    const node = () => ({ gpu: 0, resources: { [resource]: 2 } });
    const groups = [{ name: "g", size: 4, gpu: 1, labels: { accelerator: "card" }, node }];
    const plan = planFor({
      groups,
      pods: [...pods(9, "infer", { requests: { [resource]: 1 } }), pod("whole", { gpu: 1 })],
    });
    assert.deepEqual([plan.counts.ready, bought(plan), reasonOf(plan, "whole").kind], [4, { g: 1 }, "no-group"]);
  });
}

test("a node that has lost a GPU does not strand pods that need all", async () => {
  const { sim } = simulate([{ name: "g", min: 1, gpu: 8 }]);
  const { capacity, allocatable } = machine({ gpu: 7 });
  sim.world.patch("nodes", "g-0", { capacity, allocatable });
  const train = sim.deploy("train", { gpu: 8 });
  await sim.runUntil(() => train.ready === 1, 4 * MINUTE_MS);
});
