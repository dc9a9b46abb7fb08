// Optional features, each switched on in about a quarter of the runs. A feature is a function of the simulation
// and its random source, and gives any of: `flags`, `policy`, `stir()` to change its demand during the faults,
// and `atRest(bellows)` to assert what must hold at the end.
import assert from "node:assert/strict";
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

export const FEATURES = [headroom];
