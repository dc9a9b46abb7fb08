import assert from "node:assert/strict";
import { test } from "node:test";
import { Cluster } from "../../src/model/cluster.ts";
import { MINUTE_MS } from "../../src/model/duration.ts";
import { Random } from "../../src/model/random.ts";
import { EMPTY_STORED_STATE } from "../../src/model/stored-state.ts";
import { plan } from "../../src/planner/plan.ts";
import { Simulation } from "../../src/simulator/simulation.ts";
import { spread, term } from "../support/facts.ts";
import { settings } from "../support/settings.ts";

const FLAGS = ["--consolidate", "--scale-down-unneeded-time=0s", "--max-drain-parallelism=5"];

/** Few sizes and equal prices, so that nearly every choice is a tie. */
async function worldOf(random, seed) {
  const groups = ["a", "b", "c"].map((name) => ({
    name,
    zone: name,
    size: random.between(0, 4),
    cpu: random.pick([4, 8]),
  }));
  const sim = new Simulation({ seed, groups });
  for (let i = random.between(2, 6); i > 0; i--) {
    const app = `app${i}`;
    const rules = random.pick([
      {},
      {},
      { spread: [spread({ app })] },
      { antiAffinity: [term({ app })] },
      { localVolumes: ["tmp"] },
    ]);
    const budget = random.pick([undefined, { maxUnavailable: 1 }]);
    sim.deploy(app, { replicas: random.between(1, 6), cpu: random.pick([0.5, 1, 3]), budget, ...rules });
  }
  await sim.run(MINUTE_MS);
  return sim;
}

test("the order in which facts and groups arrive changes no plan", async () => {
  let acting = 0;
  for (let seed = 1; seed <= 60; seed++) {
    const random = new Random(seed, "order");
    const sim = await worldOf(random, seed);
    const shuffled = (items) =>
      [...items]
        .map((item) => [random.next(), item])
        .sort(([a], [b]) => a - b)
        .map(([, item]) => item);
    const [first, second] = [0, 1].map(() => {
      const cluster = new Cluster();
      for (const kind of sim.state.kinds())
        for (const fact of shuffled(sim.state.all(kind).values())) cluster.put(kind, fact);
      const groups = shuffled("abc")
        .map((name) => sim.group(name).read())
        .map((group) => ({ ...group, instances: shuffled(group.instances) }));
      const snapshot = { cluster, groups, cloud: { name: "test", balancingIgnoredLabels: [] } };
      const { actions, pods, nodes } = plan(snapshot, EMPTY_STORED_STATE, settings(...FLAGS), sim.clock.now());
      return { actions, pods, nodes: [...nodes] };
    });
    assert.deepEqual(first, second, `seed ${seed}`);
    acting += Number(first.actions.length > 0);
  }
  assert.ok(acting > 40);
});
