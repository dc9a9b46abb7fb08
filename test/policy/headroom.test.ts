import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { withinWindows } from "../../src/model/time-windows.ts";
import { headroomSlots } from "../../src/planner/scaleup/demand/headroom-size.ts";

const GIB = 2 ** 30;
const linear = (rule) => ({
  kind: "linear",
  coresPerSlot: 0,
  nodesPerSlot: 0,
  min: 0,
  max: 0,
  preventSinglePointFailure: false,
  ...rule,
});
const ladder = (cores, nodes) => ({ kind: "ladder", cores: JSON.parse(cores), nodes: JSON.parse(nodes) });
const percent = (share) => ({ kind: "percent", percent: share });

const sizes = [
  ["a fixed number needs no nodes", { kind: "fixed", slots: 3 }, 0, 0, 3],
  ["the larger of the linear terms wins", linear({ coresPerSlot: 2, nodesPerSlot: 1 }), 4, 13, 7],
  ["max caps a line", linear({ coresPerSlot: 4, max: 3 }), 10, 40, 3],
  ["min holds in an empty cluster", linear({ coresPerSlot: 4, min: 5 }), 0, 0, 5],
  ["two nodes get two slots on request", linear({ nodesPerSlot: 16, preventSinglePointFailure: true }), 2, 8, 2],
  ["a fractional ratio divides exactly", linear({ coresPerSlot: 0.7 }), 3, 21, 30],
  ["the larger of the ladders wins", ladder("[[512,5],[1,1],[64,3]]", "[[1,1],[2,2]]"), 100, 400, 3],
  ["the first step holds below its threshold", ladder("[]", "[[5,2],[10,4]]"), 1, 4, 2],
  ["a ladder can give none", ladder("[]", "[[0,0],[10,4]]"), 9, 36, 0],
  ["a percentage rounds up", percent(11), 2, 8, 5],
  ["a percentage of nothing is none", percent(50), 0, 0, 0],
];

for (const [name, amount, nodes, cores, want] of sizes) {
  test(name, () => {
    assert.equal(
      headroomSlots({ amount, slot: { cpu: 100 } }, { nodes, cores, requested: { cpu: cores * 500 } }),
      want,
    );
  });
}

test("a percentage is measured in what the slot is mostly made of", () => {
  const basis = { nodes: 5, cores: 40, requested: { cpu: 20_000, memory: 160 * GIB, "nvidia.com/gpu": 2 } };
  const slots = (slot) => headroomSlots({ amount: percent(50), slot }, basis);
  assert.equal(slots({ cpu: 1000, memory: 1 }), 10);
  assert.equal(slots({ cpu: 1, memory: 16 * GIB }), 5);
  assert.equal(slots({ cpu: 1000, "nvidia.com/gpu": 1 }), 1);
});

test("headroom does not feed on itself, even when pods spread onto every spare node", () => {
  const rules = fc.oneof(
    fc.integer({ min: 1, max: 8 }).map((coresPerSlot) => linear({ coresPerSlot })),
    fc.integer({ min: 1, max: 3 }).map((nodesPerSlot) => linear({ nodesPerSlot })),
    fc.constant({ kind: "ladder", cores: [], nodes: Array.from({ length: 99 }, (_, step) => [step, step]) }),
  );
  const settles = (amount, slotCores, workloadNodes) => {
    const requested = { cpu: workloadNodes * 4000 };
    let nodes = workloadNodes;
    for (let round = 0; round < 50; round++) {
      const slots = headroomSlots({ amount, slot: { cpu: slotCores * 1000 } }, { nodes, cores: nodes * 4, requested });
      nodes = workloadNodes + Math.ceil((slots * slotCores) / 4);
    }
    assert.ok(nodes <= workloadNodes + Math.max(workloadNodes + 1, 4), `${workloadNodes} grew to ${nodes}`);
  };
  fc.assert(fc.property(rules, fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 20 }), settles), { seed: 1 });
});

const window = (days, start, end, timeZone = "UTC") => ({
  days,
  startMinute: start * 60,
  endMinute: end * 60,
  timeZone,
});
const WEEKDAYS = [1, 2, 3, 4, 5];
const BERLIN = "Europe/Berlin";

// 2026-03-27 is a Friday. Berlin's clocks go forward on 03-29 and back on 10-25, both at 01:00 UTC.
const moments = [
  ["a window includes its start", [window(WEEKDAYS, 8, 18)], "03-27T08:00", true, "03-27T18:00"],
  ["a window excludes its end", [window(WEEKDAYS, 8, 18)], "03-27T18:00", false, "03-30T08:00"],
  ["a night belongs to the day on which it starts", [window([5], 22, 6)], "03-28T05:00", true, "03-28T06:00"],
  ["whole days join up", [window(WEEKDAYS, 0, 24)], "03-24T12:00", true, "03-28T00:00"],
  ["windows that touch are one", [window([5], 8, 12), window([5], 12, 14)], "03-27T09:00", true, "03-27T14:00"],
  ["a start follows daylight saving", [window(WEEKDAYS, 8, 18, BERLIN)], "03-27T17:00", false, "03-30T06:00"],
  ["a start in the skipped hour comes at the jump", [window([0], 2.5, 4, BERLIN)], "03-29T00:00", false, "03-29T01:00"],
  ["the repeated hour counts twice", [window([0], 2, 2.5, BERLIN)], "10-25T00:45", false, "10-25T01:00"],
  ["a zone may be off by part of an hour", [window([5], 9, 10, "Asia/Kathmandu")], "03-27T03:15", true, "03-27T04:15"],
  ["a zone may be a day behind", [window([5], 20, 21, "America/Los_Angeles")], "03-28T03:30", true, "03-28T04:00"],
];

for (const [name, windows, now, inside, changesAt] of moments) {
  const ms = (time) => Date.parse(`2026-${time}Z`);
  test(name, () => assert.deepEqual(withinWindows(windows, ms(now)), { inside, changesAtMs: ms(changesAt) }));
}

test("no windows means always", () => assert.deepEqual(withinWindows([], 0), { inside: true, changesAtMs: Infinity }));

test("the answer holds until the moment that it names, and a remembered answer equals a fresh one", () => {
  const hour = fc.integer({ min: 0, max: 24 });
  const zone = fc.constantFrom("UTC", BERLIN, "Australia/Lord_Howe");
  const one = fc.tuple(fc.subarray([0, ...WEEKDAYS, 6], { minLength: 1 }), hour, hour, zone);
  const windowLists = fc.array(
    one.map((parts) => window(...parts)),
    { minLength: 1, maxLength: 3 },
  );
  const moment = fc.integer({ min: Date.parse("2026-03-25"), max: Date.parse("2026-04-07") });
  const holds = (windows, nowMs, otherMs) => {
    const { inside, changesAtMs } = withinWindows(windows, nowMs);
    assert.ok(changesAtMs > nowMs);
    assert.equal(withinWindows([...windows], nowMs + (otherMs % (changesAtMs - nowMs))).inside, inside);
    assert.equal(withinWindows(windows, otherMs).inside, withinWindows([...windows], otherMs).inside);
  };
  fc.assert(fc.property(windowLists, moment, moment, holds), { seed: 1 });
});
