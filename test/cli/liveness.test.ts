// At a tenth of a core, one search among a few hundred pods outlasts the lease's renew deadline.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Liveness } from "../../src/cli/liveness/liveness.ts";
import { Cluster } from "../../src/model/cluster.ts";
import { pods } from "../support/facts.ts";

const cases = [
  ["a deploy of 30 pods", pods(30, "web"), 0, true],
  ["200 running pods", pods(200, "web", { node: "n" }), 0, true],
  ["a slow plan", [], 1000, true],
  ["a few pods", [...pods(50, "web", { node: "n" }), ...pods(5, "api")], 50, false],
];

for (const [name, all, planningMs, moves] of cases) {
  test(`the lease ${moves ? "moves to a thread" : "needs no thread"} for ${name}`, (t) => {
    const [liveness, cluster] = [new Liveness({}), new Cluster()];
    const move = t.mock.method(liveness, "move", async () => {});
    for (const pod of all) cluster.put("pods", pod);
    liveness.consider(cluster, planningMs);
    assert.equal(move.mock.callCount(), Number(moves));
  });
}
