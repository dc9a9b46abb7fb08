// Bursts that are large enough for pods to share their checks.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { MINUTE_MS } from "../../src/model/duration.ts";
import { pod, taint, toleration } from "../support/facts.ts";
import { bought, NOW_MS, planFor, reasonOf } from "../support/planning.ts";

const differing = (count, name, spec) =>
  Array.from({ length: count }, (_, i) => pod(`${name}-${i}`, { cpu: 3, memory: 1 + i / 1024, ...spec }));

test("pods that differ in more than their size do not share a group's verdict", () => {
  const groups = [
    { name: "plain", cpu: 4 },
    { name: "blue", cpu: 4, labels: { team: "blue" }, pricePerHour: 5 },
    { name: "tainted", cpu: 8, taints: [taint("own")], pricePerHour: 20 },
  ];
  const pods = [
    ...differing(30, "any"),
    ...differing(30, "blue", { nodeSelector: { team: "blue" } }),
    ...differing(30, "tolerant", { cpu: 7, tolerations: [toleration("own")] }),
    ...differing(30, "large", { cpu: 7 }),
  ];
  const plan = planFor({ groups, pods });
  assert.deepEqual(bought(plan), { plain: 30, blue: 30, tainted: 30 });
  assert.equal(reasonOf(plan, "large-0").kind, "no-group");
});

test("with too many misses to list, each pod still hears of the nearest group in its own figures", () => {
  const groups = Array.from({ length: 120 }, (_, i) => ({ name: `g${i}`, cpu: 1 + i, memory: 2000 }));
  const pods = Array.from({ length: 1000 }, (_, i) => pod(`p${i}`, { cpu: 200 + i }));
  const plan = planFor({ groups, pods });
  for (const i of [0, 500, 999]) {
    const { misses } = reasonOf(plan, `p${i}`);
    const misfit = { rule: "resource", resource: "cpu", needed: (200 + i) * 1000, free: 120_000 };
    assert.deepEqual([misses.length, misses[0].group, misses[0].obstacle.misfit], [100, "g119", misfit]);
  }
});

test("an expander still rules, and every pod is bought for, when groups are compared on a sample", () => {
  const groups = Array.from({ length: 400 }, (_, i) => ({ name: `g${i}`, cpu: 3 + (i % 3), memory: 3 + i, max: 2000 }));
  const pods = differing(1000, "p");
  assert.deepEqual(bought(planFor({ groups, pods, flags: ["--expander=least-waste"] })), { g0: 1000 });
  assert.deepEqual(bought(planFor({ groups, pods })), { g0: 1000 });
});

describe("a burst of thousands of different pods", () => {
  const rest = differing(1600, "rest");
  const urgent = (spec) => differing(500, "urgent", { priority: 10, ...spec });
  const groupsWith = (target) => [
    { name: "g", max: 5000, target },
    { name: "idle", size: 1, taints: [taint("own")] },
  ];
  const flags = ["--scale-down-unneeded-time=0s", "--scale-down-delay-after-add=0s"];

  test("gets nodes for its most urgent pods first, and for all the others in the next pass", () => {
    const pods = [...rest, ...urgent()];
    const first = planFor({ groups: groupsWith(0), pods, flags });
    assert.deepEqual([bought(first), first.actions.length, first.wakeAtMs], [{ g: 500 }, 1, NOW_MS + 1]);
    assert.deepEqual([reasonOf(first, "urgent-0").kind, reasonOf(first, "rest-0").kind], ["buying", "deferred"]);

    const stored = first.stored.groups.get("g");
    stored.write = { ...stored.write, state: "accepted" };
    const second = planFor({ groups: groupsWith(500), pods, flags, memory: first.stored, nowMs: NOW_MS + MINUTE_MS });
    assert.deepEqual(bought(second), { g: 1600 });
    assert.equal(second.nodes.get("idle-0").reason.kind, "removing");
  });

  test("does not wait behind urgent pods that no group takes", () => {
    const plan = planFor({ groups: groupsWith(0), pods: [...rest, ...urgent({ cpu: 100 })] });
    assert.deepEqual([bought(plan), reasonOf(plan, "urgent-0").kind], [{ g: 1600 }, "no-group"]);
  });
});
