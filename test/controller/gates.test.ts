// The nodes of a mixed purchase open together, and no fault leaves one shut.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { GATE_TAINT, isGated } from "../../src/model/gate.ts";
import { NOT_READY_TAINT } from "../../src/model/taints.ts";
import { explainNode } from "../../src/report/wording/node.ts";
import { toleration } from "../support/facts.ts";
import { simulate } from "../support/simulated.ts";

/** So near their maximums, no nodes are bought to open last. */
const SIZES = [
  { name: "general", cpu: 16, memory: 64, max: 7 },
  { name: "memory", cpu: 16, memory: 128, max: 7 },
];
const EVERYWHERE = { key: "", operator: "Exists", value: "", effect: "" };

/** Two services whose pods share each of about six nodes. The nth machine is ready after `bootSeconds(n)`. */
function deploying({ groups = SIZES, flags = [], bootSeconds = (n) => 60 + 4 * n, replicas = 6, ...options } = {}) {
  let launched = 0;
  const each = () => ({ bootMs: bootSeconds(launched++) * SECOND_MS, unreadyMs: 10 * SECOND_MS });
  const { sim, bellows } = simulate(
    groups.map((group) => ({ ...group, each })),
    flags,
    options,
  );
  sim.deploy("large", { replicas, cpu: 9, memory: 30 });
  sim.deploy("small", { replicas, cpu: 6, memory: 20 });
  const gated = () => sim.nodes.filter(isGated);
  const bindings = () => sim.journal.of("pod-bound").filter(({ pod }) => !pod.traits.daemon);
  return {
    sim,
    bellows,
    gated,
    bindings,
    untilHolding: () => sim.runUntil(() => gated().some(({ ready }) => ready), 2 * MINUTE_MS),
    untilOpen: (limitMs) => sim.runUntil(() => gated().length === 0, limitMs),
    /** From the first binding to the last, once all pods run. */
    bindingSpanMs: async () => {
      await sim.run(5 * MINUTE_MS);
      assert.deepEqual([sim.pendingPods, gated()], [[], []]);
      return bindings().at(-1).atMs - bindings()[0].atMs;
    },
    wasGated: () => sim.journal.of("edit-node").some(({ edit }) => edit.addTaints?.includes(GATE_TAINT)),
  };
}

describe("a mixed purchase", () => {
  test("takes all its pods at once, as soon as the last node is ready", async () => {
    const { sim, bindings, bindingSpanMs } = deploying();
    assert.equal(await bindingSpanMs(), 0);
    const launches = sim.journal.of("machine-launched");
    const lastReadyMs = launches.at(-1).atMs + (60 + 4 * (launches.length - 1)) * SECOND_MS;
    assert.ok(bindings()[0].atMs - lastReadyMs < SECOND_MS / 2);
    assert.equal(launches.length, 6);
  });

  test("says why a ready node takes no pods", async () => {
    const { sim, bellows, gated, untilHolding } = deploying();
    await untilHolding();
    const { cause, cure } = explainNode(bellows.nodeReason(gated()[0].key), sim.clock.now());
    assert.match(
      `${cause}; ${cure}`,
      /until the nodes that were bought with it are ready.*--open-nodes-together=false/,
    );
  });

  test("waits for a late node only as long as the first took to register", async () => {
    const { sim, bindings, untilHolding } = deploying({ bootSeconds: (n) => (n === 5 ? 600 : 40) });
    await untilHolding();
    const heldMs = await sim.runUntil(() => bindings().length > 0, MINUTE_MS);
    assert.ok(heldMs > 20 * SECOND_MS && heldMs < 24 * SECOND_MS, String(heldMs));
  });

  test("waits for a minute at most", async () => {
    const { sim, gated, bindings } = deploying({ bootSeconds: (n) => (n === 5 ? 800 : 300) });
    await sim.runUntil(() => gated().length > 0, 6 * MINUTE_MS);
    assert.ok((await sim.runUntil(() => bindings().length > 0, 2 * MINUTE_MS)) < 61 * SECOND_MS);
  });

  test("does not wait for a later purchase", async () => {
    const { sim, untilHolding, untilOpen } = deploying({ bootSeconds: (n) => 60 + 8 * n });
    await untilHolding();
    sim.deploy("later", { replicas: 2, cpu: 15 });
    await untilOpen(3 * SECOND_MS);
  });

  test("lets the daemons that tolerate everything start meanwhile", async () => {
    const { sim, gated, untilHolding } = deploying();
    sim.daemonSet("network", { cpu: 0.1, tolerations: [EVERYWHERE] });
    await untilHolding();
    assert.equal(sim.state.loadOf(gated()[0].key).pods.size, 1);
  });
});

describe("large pods at the end of the queue", () => {
  /** Spread over all nodes, the small pods would leave none with room for a large one. */
  async function queued(flags, sizes = SIZES) {
    const groups = sizes.map((group) => ({ ...group, max: 100, unreadyMs: 10 * SECOND_MS }));
    const { sim, bellows } = simulate(groups, ["--scale-down-enabled=false", ...flags]);
    sim.deploy("small", { replicas: 160, cpu: 1, memory: 4 });
    sim.deploy("large", { replicas: 4, cpu: 15, memory: 60 });
    await sim.run(30 * SECOND_MS);
    const opensLast = [...bellows.plan.stored.groups.values()].some((group) => group.opensLast);
    const atFirst = { launched: sim.journal.of("machine-launched").length, opensLast };
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual([sim.pendingPods, sim.nodes.filter(isGated)], [[], []]);
    const openings = sim.journal.of("edit-node").flatMap(({ edit, atMs }) => (edit.removeTaints ? atMs : []));
    const longestMs = Math.max(...sim.journal.of("pod-bound").map(({ waitedMs }) => waitedMs));
    const { stored } = bellows.plan;
    return { atFirst, nodes: sim.nodes.length, openings: new Set(openings).size, longestMs, stored };
  }

  test("get nodes that open once the others are full, and need no second boot", async () => {
    const { nodes, openings, longestMs, stored } = await queued([]);
    assert.deepEqual([nodes, openings], [14, 2]);
    assert.ok(longestMs < 70 * SECOND_MS, String(longestMs));
    assert.ok([...stored.groups.values()].every(({ opensLast }) => opensLast === undefined));
  });

  test("take more nodes without a gate", async () => {
    assert.ok((await queued(["--open-nodes-together=false"])).nodes > 14);
  });

  const ungated = {
    "all groups are of one size": [[], [SIZES[0], { ...SIZES[0], name: "cheaper", pods: 8, pricePerHour: 0.7 }]],
    "the client's burst could not open so many": [["--kube-client-burst=20"], SIZES],
  };
  for (const [name, [flags, sizes]] of Object.entries(ungated)) {
    test(`are bought for as without a gate where ${name}`, async () => {
      const [bought, without] = [await queued(flags, sizes), await queued(["--open-nodes-together=false"], sizes)];
      assert.deepEqual([bought.atFirst, bought.openings], [without.atFirst, 0]);
    });
  }
});

describe("no gate is shut", () => {
  const cases = {
    "with --open-nodes-together=false": { flags: ["--open-nodes-together=false"] },
    "for more nodes than the client's burst could open": { flags: ["--kube-client-burst=6"] },
    "where all groups are of one size": { groups: SIZES.slice(0, 1) },
    "for nodes with GPUs": { groups: SIZES.map((group) => ({ ...group, gpu: 1 })) },
    "for three nodes": { replicas: 3 },
    "if it would bar a daemon that runs on unready nodes": { daemon: [toleration(NOT_READY_TAINT)] },
  };
  for (const [name, { daemon, ...options }] of Object.entries(cases)) {
    test(name, async () => {
      const { sim, bindingSpanMs, wasGated } = deploying(options);
      if (daemon) sim.daemonSet("network", { cpu: 0.1, tolerations: daemon });
      assert.ok((await bindingSpanMs()) >= 8 * SECOND_MS);
      assert.equal(wasGated(), false);
    });
  }
});

describe("a gate opens", () => {
  const withLateNode = { bootSeconds: (n) => (n === 5 ? 600 : 60) };
  const cutOffCloud = (sim) => sim.faults.script(({ server }) => (server === "cloud" ? { kind: "outage" } : undefined));

  test("as soon as the next leader starts, though that cannot read the cloud", async () => {
    const { sim, untilHolding, untilOpen } = deploying({ ...withLateNode, restartMs: 5 * SECOND_MS });
    await untilHolding();
    cutOffCloud(sim);
    sim.process.kill();
    await untilOpen(6 * SECOND_MS);
  });

  test("in time though no plan can be made", async () => {
    const { sim, untilHolding, untilOpen } = deploying(withLateNode);
    await untilHolding();
    sim.faults.watchesBrokenUntilMs = sim.clock.now() + 10 * MINUTE_MS;
    await untilOpen(45 * SECOND_MS);
  });

  test("when the clock is set back", async () => {
    const { sim, untilHolding, untilOpen } = deploying(withLateNode);
    await untilHolding();
    sim.faults.clockSkewMs = -30 * MINUTE_MS;
    await untilOpen(11 * SECOND_MS);
  });

  test("for the others while one node refuses, which is told and tried again", async () => {
    const { sim, bellows, gated, untilHolding, untilOpen } = deploying();
    await untilHolding();
    const stuck = gated()[0].key;
    sim.faults.webhook = { editNode: ({ key }) => (key === stuck ? "not this one" : undefined) };
    await sim.run(30 * SECOND_MS);
    assert.deepEqual(
      gated().map(({ key }) => key),
      [stuck],
    );
    const trouble = bellows.activities.find(({ kind }) => kind === "trouble");
    assert.match(trouble.message, new RegExp(`${stuck} takes no pods.*not this one`));
    sim.faults.heal();
    await untilOpen(3 * SECOND_MS);
    await sim.run(SECOND_MS);
    assert.ok(bellows.activities.some(({ kind, id }) => kind === "trouble-ended" && id === trouble.id));
  });

  test("when its taint lands after all", async () => {
    const { sim, untilOpen } = deploying();
    await sim.run(5 * MINUTE_MS);
    sim.kubelets.taint(sim.nodes[0].key, GATE_TAINT);
    await untilOpen(SECOND_MS);
  });

  test("but not in a dry run", async () => {
    const { sim, gated } = deploying({ groups: [{ name: "g", size: 1 }], dryRun: true });
    sim.kubelets.taint("g-0", GATE_TAINT);
    await sim.run(MINUTE_MS);
    assert.equal(gated().length, 1);
  });
});
