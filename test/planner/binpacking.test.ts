// The cutting-stock problem in numbers alone.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import fc from "fast-check";
import { greedyPacking } from "../../src/planner/binpacking/greedy.ts";
import { onFewerNodes, withoutPadding } from "../../src/planner/binpacking/nominees.ts";
import {
  bestPacking,
  lowerBoundPerHour,
  MOST_ITEMS,
  packingForNominees,
  tightestPacking,
} from "../../src/planner/binpacking/optimize.ts";
import {
  costOfNodeCounts,
  countNodes,
  countPods,
  itemsLeftBy,
  nodeCountsOf,
  timesFitting,
} from "../../src/planner/binpacking/packing.ts";
import { SchedulerEstimate } from "../../src/planner/binpacking/scheduler-estimate.ts";
import { queuePositionsOf } from "../../src/planner/scaleup/queue-order.ts";
import { pod } from "../support/facts.ts";
import { MACHINES, priceOf, services } from "../support/services.ts";

const item = (cpu, memory, count, position) => ({
  size: [cpu, memory, 1],
  count,
  queuePositions: position && [position],
});

function kindsFor(items, machines) {
  return machines.map(({ cpu, memory, perHour = priceOf({ cpu, memory }), available = Infinity, caps = [] }) => {
    const capacity = [cpu, memory, 110];
    const maxPodsPerNode = items.map(({ size }, i) => Math.min(caps[i] ?? Infinity, timesFitting(size, capacity)));
    return { capacity, perHour, available, maxPodsPerNode };
  });
}

const priceOfMix = (mix, kinds) => costOfNodeCounts(nodeCountsOf(mix, kinds), kinds);
const near = (got, want) => assert.ok(Math.abs(got - want) <= 0.005 * want, `${got} is not near ${want}`);

function assertSound(mix, items, kinds) {
  for (const { kind, nodes, counts } of mix) {
    const { capacity, maxPodsPerNode } = kinds[kind];
    assert.ok(Number.isInteger(nodes) && nodes > 0 && counts.length > 0);
    assert.ok(counts.every(([i, count]) => Number.isInteger(count) && count > 0 && count <= maxPodsPerNode[i]));
    assert.ok(capacity.every((free, r) => counts.reduce((sum, [i, n]) => sum + n * items[i].size[r], 0) <= free));
  }
  assert.ok(nodeCountsOf(mix, kinds).every((nodes, kind) => nodes <= kinds[kind].available));
  assert.ok(itemsLeftBy(mix, items).every(({ count }) => count >= 0));
}

const upTo = (max, min = 0) => fc.integer({ min, max });
const maybe = (values) => fc.option(values, { nil: undefined, freq: 2 });

const problems = (mostPods, mostItems) =>
  fc
    .tuple(
      fc.array(fc.tuple(upTo(7), upTo(20), upTo(mostPods)), { minLength: 1, maxLength: mostItems }),
      fc.array(
        fc.record({
          cpu: upTo(16, 1),
          memory: upTo(64, 1),
          perHour: maybe(upTo(5)),
          available: maybe(upTo(mostPods)),
          caps: fc.array(maybe(upTo(2)), { maxLength: mostItems }),
        }),
        { minLength: 1, maxLength: 4 },
      ),
    )
    .map(([sizes, machines]) => {
      const items = sizes.map((size) => item(...size));
      return [items, kindsFor(items, machines)];
    });

const holds = (arbitrary, numRuns, check) => fc.assert(fc.property(arbitrary, check), { seed: 1, numRuns });

/** Tries every load of every kind of node. */
function optimum(items, kinds, left = items.map(({ count }) => count), known = new Map()) {
  if (left.every((count) => count === 0)) return 0;
  if (!known.has(String(left))) {
    const choices = (count) => Array.from({ length: count + 1 }, (_, n) => n);
    const loads = left.reduce((all, count) => all.flatMap((load) => choices(count).map((n) => [...load, n])), [[]]);
    const takes = ({ capacity, maxPodsPerNode }, load) =>
      load.every((n, i) => n <= maxPodsPerNode[i]) &&
      capacity.every((free, r) => load.reduce((sum, n, i) => sum + n * items[i].size[r], 0) <= free);
    const costs = loads.slice(1).map((load) => {
      const node = Math.min(...kinds.filter((kind) => takes(kind, load)).map(({ perHour }) => perHour));
      return (
        node +
        optimum(
          items,
          kinds,
          left.map((count, i) => count - load[i]),
          known,
        )
      );
    });
    known.set(String(left), Math.min(...costs));
  }
  return known.get(String(left));
}

describe("any problem", () => {
  test("gets mixes that fit, within what is available, for as many pods as the greedy one", () => {
    holds(problems(12, 5), 80, ([items, kinds]) => {
      const greedy = greedyPacking(items, kinds);
      for (const mix of [bestPacking, tightestPacking, packingForNominees].map((pack) => pack(items, kinds))) {
        assertSound(mix, items, kinds);
        assert.equal(countPods(itemsLeftBy(mix, items)), countPods(itemsLeftBy(greedy, items)));
      }
      assert.ok(priceOfMix(tightestPacking(items, kinds), kinds) <= priceOfMix(greedy, kinds) + 1e-9);
    });
  });

  test("has no mix under its lower bound", () => {
    holds(problems(3, 3), 300, ([items, kinds]) => {
      const plenty = kinds.map((kind) => ({ ...kind, available: Infinity }));
      assert.ok(lowerBoundPerHour(items, plenty) <= optimum(items, plenty) + 1e-9);
    });
  });
});

describe("with pods placed as planned", () => {
  test("the bound counts the room that no pod can use", () => {
    const items = [item(3, 1, 10)];
    near(lowerBoundPerHour(items, kindsFor(items, [{ cpu: 4, memory: 16, perHour: 1 }])), 10);
  });

  test("the bound counts CPU and memory together", () => {
    const items = [item(1, 4, 64)];
    near(lowerBoundPerHour(items, kindsFor(items, MACHINES)), 64 * priceOf({ cpu: 1, memory: 4 }));
  });

  test("the tightest mix finds the packing that largest-first misses", () => {
    const items = [item(51, 1, 6), item(27, 1, 6), item(26, 1, 6), item(23, 1, 12)];
    const kinds = kindsFor(items, [{ cpu: 100, memory: 100, perHour: 1 }]);
    assert.deepEqual(
      [greedyPacking, tightestPacking].map((mix) => priceOfMix(mix(items, kinds), kinds)),
      [11, 9],
    );
  });
});

describe("the estimate of the scheduler", () => {
  const [early, late] = [
    { from: 0, to: 0 },
    { from: 1, to: 1 },
  ];
  const secondPurchase = (items) =>
    new SchedulerEstimate(items, kindsFor(items, [{ cpu: 40, memory: 160, perHour: 1 }])).secondPurchase([2], 0);

  test("sees that small pods, spread first, leave a large one no room", () => {
    assert.ok(secondPurchase([item(1, 1, 40, early), item(40, 1, 1, late)]) >= 1);
  });

  test("sees that the same nodes do when the large one goes first", () => {
    assert.equal(secondPurchase([item(1, 1, 40, late), item(40, 1, 1, early)]), 0);
  });

  const positionsFor = (...facts) =>
    queuePositionsOf(
      facts.map(({ priority = 0, ...fields }) => ({ waiting: [{ ...pod("p", { priority }), ...fields }] })),
    );
  const queues = {
    "by priority first": [{ triedRevision: 1 }, { triedRevision: 2, priority: 1 }],
    "then by the scheduler's last try": [
      { triedRevision: 9, createdMs: 1 },
      { triedRevision: 8, createdMs: 2 },
    ],
    "then by age": [{ createdMs: 2 }, { createdMs: 1 }],
  };
  for (const [name, [second, first]] of Object.entries(queues)) {
    test(`queues pods ${name}`, () => {
      assert.deepEqual(positionsFor(second, first), [[{ from: 0.5, to: 1 }], [{ from: 0, to: 0.5 }]]);
    });
  }

  test("takes pods that tie to be anywhere among themselves", () => {
    assert.deepEqual(positionsFor({ createdMs: 1 }, { createdMs: 1 }), [[{ from: 0, to: 1 }], [{ from: 0, to: 1 }]]);
  });
});

describe("a deploy", () => {
  const workloads = services(7, 20);
  const items = workloads.map(({ cpu, memory, replicas }, i) =>
    item(cpu, memory, replicas, { from: i / workloads.length, to: (i + 1) / workloads.length }),
  );
  const kinds = kindsFor(items, MACHINES);

  test("of nominees gets a little more room than the tightest mix, on fewer nodes", () => {
    const [mix, tight] = [packingForNominees(items, kinds), tightestPacking(items, kinds)];
    assertSound(mix, items, kinds);
    assert.equal(countPods(itemsLeftBy(mix, items)), 0);
    const ratio = priceOfMix(mix, kinds) / priceOfMix(tight, kinds);
    assert.ok(ratio > 1.01 && ratio < 1.07, String(ratio));
    assert.ok(countNodes(nodeCountsOf(mix, kinds)) < countNodes(nodeCountsOf(tight, kinds)));
  });
});

describe("the nodes of nominees", () => {
  const items = [item(3, 1, 5)];
  const merged = (large) => {
    const kinds = kindsFor(items, [
      { cpu: 4, memory: 4 },
      { cpu: 8, memory: 8, ...large },
    ]);
    return nodeCountsOf(onFewerNodes([{ kind: 0, nodes: 5, counts: [[0, 1]] }], items, kinds), kinds);
  };

  test("are merged in pairs into larger ones of the same price", () => {
    assert.deepEqual(merged({}), [1, 2]);
  });

  test("are not merged at a higher price, or beyond a limit on nodes or on pods per node", () => {
    assert.deepEqual([{ perHour: 1 }, { available: 1 }, { caps: [1] }].map(merged), [
      [5, 0],
      [3, 1],
      [5, 0],
    ]);
  });

  test("lose the pods that were packed only to leave room, and go if they had no others", () => {
    const holding = (count) => ({ kind: 0, nodes: 1, counts: [[0, count]] });
    assert.deepEqual(withoutPadding([{ ...holding(2), nodes: 4 }], items), [1, 2, 2].map(holding));
  });
});

describe("large problems", () => {
  const itemsOf = (count, times) =>
    services(1, count).map(({ cpu, memory, replicas }) => item(cpu, memory, replicas * times));

  test("thousands of pods are all covered, and the same way every time", () => {
    const items = itemsOf(100, 6);
    const kinds = kindsFor(items, MACHINES);
    const mix = bestPacking(items, kinds);
    assertSound(mix, items, kinds);
    assert.equal(countPods(itemsLeftBy(mix, items)), 0);
    assert.deepEqual(bestPacking(items, kinds), mix);
  });

  test("too many shapes get the greedy mix", () => {
    const items = itemsOf(MOST_ITEMS + 1, 1);
    const kinds = kindsFor(items, MACHINES);
    assert.deepEqual(bestPacking(items, kinds), greedyPacking(items, kinds));
  });
});
