// Faults in the replacement of nodes that users report against other autoscalers.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { HOUR_MS, MINUTE_MS } from "../../src/model/duration.ts";
import { evictions, growths, on, simulate } from "../support/simulated.ts";

const FLAGS = ["--consolidate", "--scan-interval=1m"];

describe("replacing full nodes when the cheaper group is out of stock", () => {
  const outOfStock = (how) => {
    const groups = [
      { name: "dear", size: 10, pricePerHour: 1 },
      { name: "cheap", pricePerHour: 0.3 },
    ];
    const { sim, bellows } = simulate(groups, FLAGS);
    sim.group("cheap").stockOut = how;
    const web = sim.deploy("web", { cpu: 4, ...on(...sim.group("dear").machines) });
    return { sim, bellows, web };
  };

  for (const how of ["failed-instance", "refused", "silent"]) {
    test(`nothing is evicted, and the group is asked ever more rarely (${how})`, async () => {
      const { sim } = outOfStock(how);
      await sim.run(3 * HOUR_MS);
      assert.deepEqual([evictions(sim), sim.group("dear").peak, sim.targets.dear], [[], 10, 10]);
      const asked = sim.journal.of("grow").map(({ atMs }) => atMs);
      assert.ok(asked.length >= 3 && asked.length <= 7, `it was asked ${asked.length} times`);
      assert.ok(asked.at(-1) - asked.at(-2) >= 30 * MINUTE_MS);
    });
  }

  test("once there is stock, each pod moves once, and only to a cheaper node that is Ready", async () => {
    const { sim, web } = outOfStock("failed-instance");
    await sim.run(30 * MINUTE_MS);
    sim.group("cheap").stockOut = undefined;
    await sim.run(2 * HOUR_MS);
    assert.deepEqual([sim.targets, web.ready, evictions(sim).length], [{ dear: 0, cheap: 10 }, 10, 10]);
    assert.ok(sim.journal.of("pod-bound").every(({ waitedMs }) => waitedMs < 1000));
  });
});

describe("a big node that runs one small pod", () => {
  const bigNode = (flags) => {
    const groups = [
      { name: "big", cpu: 32, max: 5, size: 1 },
      { name: "small", cpu: 2 },
    ];
    const { sim } = simulate(groups, flags);
    return { sim, web: sim.deploy("web", { cpu: 1, ...on("big-0") }) };
  };

  test("it is drained after a small one is Ready", async () => {
    const { sim, web } = bigNode(FLAGS);
    await sim.runUntil(() => evictions(sim).length > 0, HOUR_MS);
    assert.equal(sim.state.get("nodes", "small-0").ready, true);
    await sim.run(HOUR_MS);
    assert.deepEqual(sim.targets, { big: 0, small: 1 });
    assert.deepEqual([growths(sim), evictions(sim).length, web.ready], [["small 0->1"], 1, 1]);
  });

  test("it stays without --consolidate", async () => {
    const { sim } = bigNode(["--scan-interval=1m"]);
    await sim.run(HOUR_MS);
    assert.deepEqual([sim.targets, evictions(sim)], [{ big: 1, small: 0 }, []]);
  });
});
