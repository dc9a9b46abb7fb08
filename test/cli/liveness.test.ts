// At a tenth of a core, one search among a few hundred pods outlasts the lease's renew deadline.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Liveness } from "../../src/cli/liveness/liveness.ts";
import { Cluster } from "../../src/model/cluster.ts";
import { pods } from "../support/facts.ts";

const cases = {
  "a deploy of 30 pods": { all: pods(30, "web"), moves: true },
  "200 running pods": { all: pods(200, "web", { node: "n" }), moves: true },
  "a slow plan": { all: [], planningMs: 1000, moves: true },
  "a few pods": { all: [...pods(50, "web", { node: "n" }), ...pods(5, "api")], planningMs: 50, moves: false },
};

for (const [name, { all, planningMs, moves }] of Object.entries(cases)) {
  test(`the lease ${moves ? "moves to a thread" : "needs no thread"} for ${name}`, async (t) => {
    const [liveness, cluster] = [new Liveness({}), new Cluster()];
    const move = t.mock.method(liveness, "move", async () => {});
    for (const pod of all) cluster.put("pods", pod);
    await liveness.consider(cluster, planningMs);
    assert.equal(move.mock.callCount(), Number(moves));
  });
}
