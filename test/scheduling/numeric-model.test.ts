// The packing search ranks nodes by arithmetic on shares. Here it chooses, and the exact model judges each choice.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { GKE_PACKING_PROFILE } from "../../src/model/profile.ts";
import { Random } from "../../src/model/random.ts";
import { CLASSIC_SCORING, numericScoringOf } from "../../src/planner/binpacking/node-score.ts";
import { PackingState } from "../../src/planner/binpacking/packing-state.ts";
import { parseSchedulerConfig } from "../../src/policy/scheduler-config.ts";
import { ClusterSimulation } from "../../src/scheduling/cluster-simulation.ts";
import { scoreHosts } from "../../src/scheduling/scoring.ts";
import { cluster, node, pod } from "../support/facts.ts";

const profiles = parseSchedulerConfig(fs.readFileSync(new URL("scheduler-config.yaml", import.meta.url), "utf8"), "");
const MACHINES = [
  [4, 16],
  [8, 16],
  [8, 64],
  [16, 32],
];

/** For each pod, by how many points the numeric choice trails the exact best. Both must agree on what fits. */
function shortfalls(controlPlane, schedulerName, scoring) {
  return Array.from({ length: 10 }).flatMap((_, seed) => {
    const random = new Random(seed, "numeric");
    const nodes = Array.from({ length: 8 }, (_, i) => {
      const [cpu, memory] = random.pick(MACHINES);
      return node(`n${i}`, { cpu, memory });
    });
    const waiting = Array.from({ length: 70 }, (_, i) =>
      pod(`p${i}`, { cpu: random.between(1, 20) / 8, memory: random.between(1, 24) / 4, schedulerName }),
    );
    const simulation = new ClusterSimulation(cluster({ nodes, controlPlane }));
    const state = new PackingState(
      waiting.map(({ shape: { requests } }) => ({ size: [requests.cpu, requests.memory], count: 1 })),
      nodes.map(({ allocatable }) => ({
        capacity: [allocatable.cpu, allocatable.memory],
        maxPodsPerNode: waiting.map(() => 1),
      })),
    );
    state.reset(nodes.length);
    for (const kind of nodes.keys()) state.add(kind);
    return waiting.flatMap((each, item) => {
      const feasible = [...simulation.hosts()].filter((host) => simulation.fits(each, host));
      const chosen = simulation.host(`n${state.assume(item, { ...scoring, spreadWeight: 0 })}`);
      assert.ok(chosen ? feasible.includes(chosen) : feasible.length === 0);
      if (!chosen) return [];
      const totals = scoreHosts(simulation, each, feasible);
      simulation.assumePod(each, chosen);
      return Math.max(...totals) - totals[feasible.indexOf(chosen)];
    });
  });
}

for (const [name, controlPlane, schedulerName, rounding] of [
  ["the default profile", { minor: 34 }, "default-scheduler", 2],
  ["the balance score of 1.36", { minor: 36 }, "default-scheduler", 2],
  ["GKE's packing profile", { minor: 36 }, GKE_PACKING_PROFILE.schedulerName, 2],
  ["a weighted MostAllocated", { profiles }, "packing", 5],
  ["RequestedToCapacityRatio", { profiles }, "ratio", 2],
] as const) {
  test(`under ${name}, the numeric model chooses the exact best but for rounding`, () => {
    const worst = (scoring) => Math.max(...shortfalls(controlPlane, schedulerName, scoring));
    const scoring = numericScoringOf(controlPlane, schedulerName);
    assert.ok(worst(scoring) <= rounding, `it trails by ${worst(scoring)}`);
    if (scoring !== CLASSIC_SCORING) assert.ok(worst(CLASSIC_SCORING) > 2 * rounding, "the profile makes a difference");
  });
}
