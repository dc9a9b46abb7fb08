import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { overviewOf } from "../../src/inspect/overview.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { parsePolicy } from "../../src/policy/parse.ts";
import { UnreadyNodes } from "../../src/report/dashboard/unready.ts";
import { clusterView } from "../../src/report/dashboard/view.ts";
import { CLUSTER_GAUGES } from "../../src/report/metrics/gauges.ts";
import { taint } from "../../src/simulator/builders.ts";
import { explainedNode } from "../support/explained.ts";
import { eventsOf, evictions, growths, nodeNames, on, simulate } from "../support/simulated.ts";

const ROLL = ["--replace-outdated-nodes"];
const policyOf = (disruption) => parsePolicy(JSON.stringify({ version: 1, disruption }), "policy");
const retire = (sim, name) => sim.kubelets.editNode(name, { annotations: { "kube-bellows/retire": "true" } });
const setConditions = (sim, name, conditions) => sim.world.patch("nodes", name, { conditions });
const holdOf = (bellows, name) => bellows.nodeReason(name).hold;
const warningsOf = ({ plan }) => plan.notices.map(({ reason }) => reason);

/** Group `g` has `size` nodes, and each is full with one pod of `web`. */
function full(size, flags = [], { group, others = [], disruption, web } = {}) {
  const policy = policyOf(disruption);
  const { sim, bellows } = simulate([{ name: "g", size, ...group }, ...others], flags, { policy });
  const old = nodeNames(sim).filter((name) => name.startsWith("g-"));
  sim.deploy("web", { cpu: 3, ...on(...old), ...web });
  const seen = { refused: 0, mostAtOnce: 0 };
  sim.afterEachStep(() => {
    seen.refused += sim.pendingPods.filter(({ scheduling }) => scheduling === "unschedulable").length;
    seen.mostAtOnce = Math.max(seen.mostAtOnce, bellows.plan?.stored.commands.size ?? 0);
  });
  const left = () => old.filter((name) => sim.state.get("nodes", name));
  return { sim, bellows, seen, left };
}

describe("retire", () => {
  for (const [where, group] of Object.entries({ "above its minimum": {}, "at its minimum": { min: 3 } }))
    test(`a full node of a group ${where} is replaced before its pod is evicted`, async () => {
      const { sim, seen } = full(3, [], { group });
      retire(sim, "g-1");
      await sim.run(5 * MINUTE_MS);
      assert.deepEqual([nodeNames(sim), evictions(sim).length, seen.refused], [["g-0", "g-2", "g-3"], 1, 0]);
    });

  test("a replacement that other pods take is bought again at once, and after a back-off from the third on", async () => {
    const { sim, bellows } = full(1);
    retire(sim, "g-0");
    const backedOff = [];
    for (const replacement of ["g-1", "g-2", "g-3"]) {
      await sim.runUntil(() => sim.state.get("nodes", replacement), HOUR_MS);
      sim.deploy(`on-${replacement}`, { cpu: 3, ...on(replacement) });
      await sim.run(30 * SECOND_MS);
      backedOff.push(bellows.plan.stored.drainFailures.has("g-0"));
    }
    assert.deepEqual([backedOff, evictions(sim)], [[false, false, true], []]);
  });

  test("a drain whose room is taken between the taint and the first eviction is undone", async () => {
    const { sim, bellows, seen } = full(1);
    retire(sim, "g-0");
    await sim.runUntil(() => bellows.plan?.stored.removals.has("g-0"), HOUR_MS);
    sim.deploy("rush", { cpu: 3, ...on("g-1") });
    await sim.run(10 * MINUTE_MS);
    assert.deepEqual([nodeNames(sim), evictions(sim).length, seen.refused], [["g-1", "g-2"], 1, 0]);
  });

  test("the log and explain node name the cause, from the purchase to its withdrawal", async () => {
    const { sim, bellows } = simulate([{ name: "g", size: 1 }], [], { reports: true });
    sim.deploy("web", { cpu: 3, ...on("g-0") });
    retire(sim, "g-0");
    await sim.run(20 * SECOND_MS);
    assert.match(await explainedNode(sim, "g-0"), /^Node g-0 is on its way out.*retire/s);
    sim.kubelets.editNode("g-0", { annotations: { "kube-bellows/retire": null } });
    await sim.run(20 * SECOND_MS);
    const log = bellows.logged.map(({ message }) => message).join("\n");
    assert.match(log, /Replacing g-0.*retire.*\nNot replacing g-0 for now: it no longer needs to be replaced/s);
  });

  test("a node whose pods fit elsewhere is just removed", async () => {
    const { sim } = full(3, ["--scale-down-utilization-threshold=0.1"], { web: { cpu: 1 } });
    retire(sim, "g-1");
    await sim.run(3 * MINUTE_MS);
    assert.deepEqual([nodeNames(sim), growths(sim)], [["g-0", "g-2"], []]);
  });

  test("taking the annotation back before the drain keeps the node", async () => {
    const { sim } = full(3);
    retire(sim, "g-1");
    await sim.run(20 * SECOND_MS);
    sim.kubelets.editNode("g-1", { annotations: { "kube-bellows/retire": "no" } });
    await sim.run(30 * MINUTE_MS);
    assert.deepEqual([nodeNames(sim), evictions(sim)], [["g-0", "g-1", "g-2"], []]);
  });

  test("at a maximum another group stands in, but not a spot group", async () => {
    const others = [
      { name: "spot", spot: true, pricePerHour: 0.1 },
      { name: "labelled", labels: { "cluster.x-k8s.io/interruptible": "" } },
      { name: "small", cpu: 2, pricePerHour: 0.2 },
      { name: "other", pricePerHour: 1 },
    ];
    const { sim, seen } = full(2, [], { group: { max: 2 }, others });
    retire(sim, "g-0");
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual([nodeNames(sim), seen.refused], [["g-1", "other-0"], 0]);
  });

  test("at a maximum nodes wait, or go one at a time if the policy allows", async () => {
    const { sim, bellows, seen, left } = full(3, [], { group: { max: 3 } });
    for (const name of ["g-0", "g-1"]) retire(sim, name);
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual(holdOf(bellows, "g-0"), { why: "no-replacement", obstacle: "maximum" });
    bellows.policy = policyOf({ drainFirstAtMaximum: true, budgets: [{ nodes: "100%" }] });
    sim.afterEachStep(() => assert.ok(sim.pendingPods.length <= 1));
    await sim.run(10 * MINUTE_MS);
    assert.deepEqual([left(), sim.pendingPods, sim.group("g").peak, seen.mostAtOnce], [["g-2"], [], 3, 1]);
  });
});

describe("age", () => {
  test("nodes of one age go at different times, within the last tenth of it", async () => {
    const { sim, left } = full(6, ["--max-node-age=4h"], { disruption: { budgets: [{ nodes: "100%" }] } });
    await sim.run(2.6 * HOUR_MS - SECOND_MS);
    assert.deepEqual(growths(sim), []);
    await sim.run(0.5 * HOUR_MS);
    assert.deepEqual([left(), growths(sim).length], [[], 6]);
  });

  test("old nodes wait for the window, and a retired one does not", async () => {
    const { sim, bellows, left } = full(3, ["--max-node-age=1h"]);
    const hour = new Date(sim.clock.now()).getUTCHours();
    bellows.policy = policyOf({ windows: [{ start: `${(hour + 2) % 24}:00`, end: `${(hour + 3) % 24}:00` }] });
    retire(sim, "g-0");
    await sim.run(30 * MINUTE_MS);
    assert.deepEqual([left(), bellows.nodeReason("g-1").due], [["g-1", "g-2"], "age"]);
    assert.equal(holdOf(bellows, "g-1").why, "outside-window");
    await sim.run(2 * HOUR_MS);
    assert.deepEqual(left(), []);
  });
});

describe("outdated", () => {
  test("nothing is replaced without the flag, or while the cloud rolls the group", async () => {
    for (const flags of [[], ROLL]) {
      const { sim } = full(3, flags);
      sim.group("g").publishRevision();
      if (flags.length > 0) sim.group("g").rollingItself = "an instance refresh runs";
      await sim.run(20 * MINUTE_MS);
      assert.deepEqual([growths(sim), sim.nodes.flatMap(({ taints }) => taints)], [[], []]);
    }
  });

  test("one node goes first, then 10% at once, and each pod moves once", async () => {
    const { sim, bellows, seen, left } = full(20, ROLL, { group: { min: 20 } });
    sim.group("g").publishRevision();
    await sim.run(30 * SECOND_MS);
    assert.deepEqual(bellows.plan.groups[0].roll, { outdated: 20, upToDate: 0, replacing: 1, stopped: undefined });
    await sim.runUntil(() => left().length === 0, HOUR_MS);
    assert.deepEqual([seen, evictions(sim).length, sim.targets], [{ refused: 0, mostAtOnce: 2 }, 20, { g: 20 }]);
  });

  test("pods do not move onto outdated nodes that have room", async () => {
    const { sim, left } = full(8, [...ROLL, "--scale-down-utilization-threshold=0.1"], { web: { cpu: 1 } });
    sim.group("g").publishRevision();
    await sim.runUntil(() => left().length === 0, HOUR_MS);
    assert.deepEqual([evictions(sim).length, sim.targets], [8, { g: 2 }]);
  });

  test("an image that never joins stops the roll with no eviction, and starves no other group", async () => {
    const { sim, bellows } = full(3, ROLL, { others: [{ name: "h", min: 2, taints: [taint("h")] }] });
    sim.group("g").neverJoins = true;
    for (const name of ["g", "h"]) sim.group(name).publishRevision();
    await sim.run(17 * MINUTE_MS);
    assert.deepEqual([nodeNames(sim), evictions(sim)], [["g-0", "g-1", "g-2", "h-2", "h-3"], []]);
    assert.ok(warningsOf(bellows).includes("RollStopped"));
  });

  test("an image on which pods do not start stops the roll after one node", async () => {
    const { sim, bellows, left } = full(20, ROLL, { web: { startMs: 5 * HOUR_MS } });
    sim.group("g").publishRevision();
    await sim.run(HOUR_MS);
    assert.deepEqual([evictions(sim).length, holdOf(bellows, left()[0]).why], [1, "roll-stopped"]);
  });
});

describe("repair", () => {
  const REPAIR = ["--repair-nodes"];

  test("one faulty node of two is replaced once its toleration is over", async () => {
    const { sim, seen, left } = full(2, REPAIR);
    setConditions(sim, "g-0", { KernelDeadlock: "True" });
    setConditions(sim, "g-1", { KernelDeadlock: "False" });
    await sim.run(9 * MINUTE_MS);
    assert.deepEqual(growths(sim), []);
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual([left(), evictions(sim).length, seen.refused], [["g-1"], 1, 0]);
  });

  test("a budget that allows no eviction holds a faulty node for ten minutes, and no longer", async () => {
    const { sim, left } = full(2, REPAIR, { web: { budget: { minAvailable: 2 } } });
    setConditions(sim, "g-0", { KernelDeadlock: "True" });
    await sim.run(20 * MINUTE_MS);
    assert.deepEqual(left(), ["g-0", "g-1"]);
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual([left(), sim.pendingPods, sim.targets], [["g-1"], [], { g: 2 }]);
  });

  test("a fault that clears ends its forcing drain, though the node is too old as well", async () => {
    const { sim, left } = full(2, [...REPAIR, "--max-node-age=1h"], { web: { budget: { minAvailable: 2 } } });
    setConditions(sim, "g-0", { KernelDeadlock: "True" });
    await sim.runUntil(() => sim.state.get("nodes", "g-0").unschedulable, 15 * MINUTE_MS);
    setConditions(sim, "g-0", { KernelDeadlock: "False" });
    await sim.run(15 * MINUTE_MS);
    assert.deepEqual([left(), sim.state.get("nodes", "g-0").unschedulable], [["g-0", "g-1"], false]);
  });

  test("a dead node is replaced at a maximum too", async () => {
    const { sim, left } = full(2, REPAIR, { group: { max: 2 } });
    sim.kubelets.fail("g-0");
    setConditions(sim, "g-0", { Ready: "Unknown" });
    await sim.run(14 * MINUTE_MS);
    assert.deepEqual([left(), sim.pendingPods, sim.targets], [["g-1"], [], { g: 2 }]);
  });

  test("a fault that clears starts its toleration again", async () => {
    const { sim } = full(2, REPAIR);
    for (const status of ["True", "False", "True"]) {
      setConditions(sim, "g-0", { ReadonlyFilesystem: status });
      await sim.run(8 * MINUTE_MS);
    }
    assert.deepEqual(growths(sim), []);
  });

  test("many faults at once are a false alarm", async () => {
    const { sim, bellows } = full(10, REPAIR);
    for (const name of ["g-0", "g-1", "g-2"]) setConditions(sim, name, { StorageReady: "False" });
    await sim.run(HOUR_MS);
    assert.deepEqual([growths(sim), warningsOf(bellows)], [[], ["RepairStopped"]]);
    assert.deepEqual(holdOf(bellows, "g-0"), { why: "false-alarm", faulty: 3, nodes: 10 });
  });

  test("the policy file adds a condition, and switches a default off", async () => {
    const repairConditions = [
      { type: "FanBroken", status: true, after: "1m" },
      { type: "KernelDeadlock", status: "True", after: "never" },
    ];
    const { sim, left } = full(3, REPAIR, { disruption: { repairConditions } });
    setConditions(sim, "g-0", { FanBroken: "True" });
    setConditions(sim, "g-1", { KernelDeadlock: "True" });
    await sim.run(20 * MINUTE_MS);
    assert.deepEqual(left(), ["g-1", "g-2"]);
  });
});

describe("interruption", () => {
  const SPOT_TAINT = taint("aws-node-termination-handler/spot-itn");

  test("a handler's taint buys one node at once, and evicts nothing", async () => {
    const { sim } = full(2);
    await sim.run(MINUTE_MS);
    sim.kubelets.taint("g-0", SPOT_TAINT);
    await sim.run(3 * SECOND_MS);
    assert.deepEqual(growths(sim), ["g 2->3"]);
    await sim.run(40 * MINUTE_MS);
    assert.deepEqual([growths(sim), sim.targets, evictions(sim)], [["g 2->3"], { g: 3 }, []]);
  });

  test("nothing is bought where the pods fit, or with the flag off", async () => {
    for (const { sim } of [full(2, [], { web: { cpu: 1 } }), full(2, ["--buy-for-interrupted-nodes=false"])]) {
      sim.kubelets.taint("g-0", SPOT_TAINT);
      await sim.run(2 * MINUTE_MS);
      assert.deepEqual(growths(sim), []);
    }
  });

  test("with the drain on, the pods of many nodes move in time, past every budget", async () => {
    const group = { bootMs: 40 * SECOND_MS, min: 4 };
    const { sim, seen } = full(4, ["--drain-interrupted-nodes"], { group, disruption: { budgets: [{ nodes: 0 }] } });
    for (const name of ["g-0", "g-1", "g-2"]) sim.group("g").announceInterruption(name);
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual([evictions(sim).length, sim.journal.of("pod-lost"), seen.refused], [3, [], 0]);
    assert.deepEqual(sim.targets, { g: 4 });
  });

  test("at the minimum the node is drained, and its machine is left to the cloud", async () => {
    const { sim } = full(2, ["--drain-interrupted-nodes"], { group: { min: 2 }, web: { cpu: 1 } });
    sim.group("g").announceInterruption("g-0");
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual([evictions(sim).length, sim.journal.of("remove"), nodeNames(sim)], [1, [], ["g-1", "g-2"]]);
  });

  test("a spot group that keeps losing nodes is bought from last", async () => {
    const others = [{ name: "steady", pricePerHour: 1, max: 2 }];
    const { sim } = full(4, [], { group: { spot: true, pricePerHour: 0.1 }, others });
    for (const name of ["g-0", "g-1", "g-2"]) sim.kubelets.taint(name, SPOT_TAINT);
    await sim.run(MINUTE_MS);
    assert.deepEqual(sim.targets, { g: 5, steady: 2 });
  });
});

test("events, explanations and the dashboard tell of a roll and of what holds it", async () => {
  let pass;
  const { sim } = simulate([{ name: "g", size: 2, max: 2 }], ROLL, {
    reports: true,
    onPass: (latest) => (pass = latest),
  });
  sim.deploy("web", { cpu: 3, ...on("g-0", "g-1") });
  sim.group("g").publishRevision();
  await sim.run(2 * MINUTE_MS);
  const told = (name) =>
    eventsOf(sim, name)
      .map(({ reason, message }) => `${reason}: ${message}`)
      .join("\n");
  assert.match(told("g-0"), /NodeReplacementDue: node is due to go because its group has a newer template/);
  assert.match(told("g-0"), /ScaleDownBlocked: .* newer template; a maximum leaves no room .* raise the maximum/);
  assert.match(told("cluster-autoscaler"), /RollProgress: Group g: 0 of 2 nodes up to date, 0 being replaced/);
  const [{ title, names, stuck }] = overviewOf(pass.plan, pass.nowMs).nodes;
  assert.deepEqual([title, names, stuck], ["outdated: no replacement", ["g-0", "g-1"], true]);
  assert.match(clusterView(pass, new UnreadyNodes()).groups[0].roll, /0 of 2 nodes up to date/);
  const gauge = (wanted) => CLUSTER_GAUGES.find(([name]) => name === wanted)[2](pass);
  assert.deepEqual(gauge("bellows_roll_nodes")[0], [2, { node_group: "g", state: "waiting" }]);
});

describe("budgets and opt-outs", () => {
  // biome-ignore format: one case a line
  const CASES = [
    { name: "a count", most: 3, budgets: [{ nodes: 3 }] },
    { name: "the least of several", most: 2, budgets: [{ nodes: "50%" }, { group: "^g$", causes: ["retire"], nodes: 2 }] },
    { name: "10% where no rule applies", most: 1, budgets: [{ group: "h", nodes: 5 }, { causes: ["age"], nodes: 5 }] },
    { name: "none", most: 0, budgets: [{ nodes: "0%" }] },
  ];
  for (const { name, budgets, most } of CASES)
    test(`a budget allows ${name}`, async () => {
      const { sim, seen, left } = full(8, [], { disruption: { budgets } });
      for (const node of left()) retire(sim, node);
      await sim.run(20 * MINUTE_MS);
      assert.deepEqual([seen.mostAtOnce, left().length], [most, most === 0 ? 8 : 0]);
    });

  test("a namespace that opts out keeps its node, and no other", async () => {
    const { sim, bellows, left } = full(3, ROLL, { disruption: { optOuts: [{ namespace: "db" }] } });
    sim.deploy("postgres", { namespace: "db", cpu: 0.5, ...on("g-1") });
    sim.group("g").publishRevision();
    await sim.run(20 * MINUTE_MS);
    assert.deepEqual([left(), holdOf(bellows, "g-1")], [["g-1"], { why: "policy-opt-out", namespace: "db" }]);
  });

  test("they bind consolidation, and not the removal of an unneeded node", async () => {
    const disruption = { optOuts: [{ group: "^g$" }], budgets: [{ nodes: 0 }] };
    const others = [{ name: "cheap", pricePerHour: 0.1 }];
    const { sim, bellows } = full(2, ["--consolidate"], { group: { pricePerHour: 1 }, others, disruption });
    sim.group("g").resize(3);
    await sim.run(HOUR_MS);
    assert.deepEqual([nodeNames(sim), holdOf(bellows, "g-0").why], [["g-0", "g-1"], "policy-opt-out"]);
    bellows.policy = policyOf({});
    await sim.run(2 * HOUR_MS);
    assert.deepEqual(sim.targets, { g: 0, cheap: 2 });
  });
});
