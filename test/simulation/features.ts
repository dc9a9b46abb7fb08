// Optional features, each switched on in about a quarter of the runs. A feature is a function of the simulation
// and its random source, and gives any of: `flags`, `policy`, `stir()` to change its demand during the faults,
// and `atRest(bellows)` to assert what must hold at the end.
import assert from "node:assert/strict";
import { moveOf } from "../../src/model/move.ts";
import { EMPTY_POLICY } from "../../src/model/policy.ts";

function headroom(sim, random) {
  const amount = { kind: "fixed", slots: random.between(1, 3) };
  const rule = { name: "spare", slot: { cpu: 1000 }, amount, nodeSelector: {}, tolerations: [], windows: [] };
  const freeSlots = (node) =>
    Math.floor((node.allocatable.cpu - (sim.state.loadOf(node.key).requested.cpu ?? 0)) / rule.slot.cpu);
  return {
    policy: { ...EMPTY_POLICY, headroom: [rule] },
    atRest({ plan }) {
      const excused = plan.pods.length > 0 || plan.notices.some(({ reason }) => reason === "HeadroomShort");
      const free = sim.nodes.reduce((total, node) => total + freeSlots(node), 0);
      assert.ok(excused || free >= amount.slots, `Headroom: ${free} of ${amount.slots} slots are free`);
    },
  };
}

function consolidation(sim, random) {
  const thrifty = { name: "thrifty", zone: "z0", cpu: random.pick([2, 4, 8]), max: random.between(2, 6) };
  sim.cloud.add({ ...thrifty, pricePerHour: 0.02 * thrifty.cpu });
  return {
    flags: ["--consolidate", `--consolidate-max-nodes=${random.pick([1, 3, 5])}`],
    atRest: ({ plan }) => assert.equal(moveOf(plan.memory), undefined, "Consolidation: a move is still under way"),
  };
}

export const FEATURES = [consolidation, headroom];
