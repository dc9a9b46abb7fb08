// What a purchase costs: prices, ties, and the bill once the scheduler has placed the pods.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { priceOf as priceOfPool } from "../../src/planner/state/price.ts";
import { machine, pods, requirement } from "../support/facts.ts";
import { bought, planFor } from "../support/planning.ts";
import { MACHINES, priceOf, services } from "../support/services.ts";
import { simulate } from "../support/simulated.ts";

const sum = (values) => values.reduce((total, value) => total + value, 0);
const podsOf = (workloads) =>
  workloads.flatMap(({ name, replicas, cpu, memory }) => pods(replicas, name, { cpu, memory }));

describe("prices", () => {
  const spec = { cpu: 4, memory: 16 };
  const estimate = priceOf(spec);
  const rows = [
    ["a plain group is estimated", {}, [], estimate, "estimate"],
    ["a spot group with no price gets half the estimate", { spot: true }, [], estimate / 2, "estimate"],
    ["the provider's spot price is taken as it is", { spot: true, pricePerHour: 0.1 }, [], 0.1, "provider"],
    ["a stated discount replaces the guessed one", { spot: true }, [{ discount: 0.75 }], estimate / 4, "override"],
    ["a stated price beats the provider's", { spot: true, pricePerHour: 0.1 }, [{ perHour: 2 }], 2, "override"],
  ];
  for (const [name, group, rules, perHour, source] of rows) {
    test(name, () => {
      const price = priceOfPool(
        { id: "g", reading: group, template: machine(spec) },
        rules.map((rule) => ({ group: "g", ...rule })),
      );
      assert.deepEqual([price.perHour.toFixed(9), price.source], [perHour.toFixed(9), source]);
    });
  }

  test("of two like groups, the spot one is bought", () => {
    const groups = [{ name: "regular" }, { name: "spot", reading: { spot: true } }];
    assert.deepEqual(bought(planFor({ groups, pods: pods(2, "web", { cpu: 3 }) })), { spot: 2 });
  });

  test("a plan's bound is close under what it buys", () => {
    const { bill } = planFor({ groups: [{ name: "a", cpu: 4, pricePerHour: 1 }], pods: pods(10, "web", { cpu: 3 }) });
    assert.deepEqual([bill.bought, bill.boughtLowerBound.toFixed(2)], [10, "10.00"]);
  });
});

describe("preferred node affinity", () => {
  const group = (name, cpu, pricePerHour) => ({ name, cpu, memory: 4 * cpu, pricePerHour, labels: { pool: name } });
  const preferring = (name) => [{ weight: 10, term: { labels: [requirement("pool", "In", name)], fields: [] } }];
  const buys = (groups, name) =>
    bought(planFor({ groups, pods: pods(4, "web", { cpu: 4, memory: 1, preferredNodeAffinity: preferring(name) }) }));

  test("chooses between like groups", () => {
    const groups = [group("a", 4, 1), group("b", 4, 1)];
    assert.deepEqual([buys(groups, "a"), buys(groups, "b")], [{ a: 4 }, { b: 4 }]);
  });

  test("chooses between unlike mixes of one price", () => {
    const groups = [group("small", 4, 1), group("large", 16, 4)];
    assert.deepEqual([buys(groups, "small"), buys(groups, "large")], [{ small: 4 }, { large: 1 }]);
  });

  test("never pays more", () => {
    assert.deepEqual(buys([group("small", 4, 1.01), group("large", 16, 4)], "small"), { large: 1 });
  });
});

describe("thirty services on twelve groups", () => {
  test("one plan buys for every pod", () => {
    const plan = planFor({ groups: MACHINES, pods: podsOf(services(1, 30)) });
    assert.deepEqual(new Set(plan.pods.map(({ reason }) => reason.kind)), new Set(["buying"]));
    assert.ok(plan.bill.boughtLowerBound <= plan.bill.bought && plan.bill.bought < 1.2 * plan.bill.boughtLowerBound);
  });

  test("a limit that a tight mix stays within leaves no pod out", () => {
    const workloads = services(2, 30);
    const cores = Math.ceil(1.1 * sum(workloads.map(({ cpu, replicas }) => cpu * replicas)));
    const plan = planFor({ groups: MACHINES, pods: podsOf(workloads), flags: [`--cores-total=0:${cores}`] });
    assert.deepEqual(new Set(plan.pods.map(({ reason }) => reason.kind)), new Set(["buying"]));
    assert.ok(sum(MACHINES.map(({ name, cpu }) => cpu * (bought(plan)[name] ?? 0))) <= cores);
  });

  async function deployed(seed) {
    const { sim } = simulate(MACHINES, ["--scale-down-enabled=false"], { seed });
    sim.daemonSet("agent", { cpu: 0.2, memory: 0.25 });
    const workloads = services(seed, 30);
    for (const { name, ...spec } of workloads) sim.deploy(name, spec);
    await sim.run(10 * SECOND_MS);
    await sim.runUntil(() => sim.pendingPods.every(({ traits }) => traits.daemon), 10 * MINUTE_MS);
    const paid = sum(MACHINES.map((group) => sim.targets[group.name] * priceOf(group)));
    const ratio = paid / sum(workloads.map((workload) => workload.replicas * priceOf(workload)));
    return { ratio, bootedTwice: sim.journal.of("pod-bound").some(({ waitedMs }) => waitedMs > 2 * MINUTE_MS) };
  }

  test("cost at most 15% over what they ask for once they are placed, and seldom wait for a second boot", async () => {
    const runs = [];
    for (const seed of [1, 2, 3, 4]) runs.push(await deployed(seed));
    assert.ok(sum(runs.map(({ ratio }) => ratio)) / runs.length <= 1.15, JSON.stringify(runs));
    assert.ok(runs.filter(({ bootedTwice }) => bootedTwice).length <= 1, JSON.stringify(runs));
  });
});
