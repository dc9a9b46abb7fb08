// Optional features, each switched on in about a quarter of the runs. A feature is a function of the simulation
// and its random source, and gives any of: `flags`, parts of the `policy`, `stir()` to change its demand during the faults,
// and `atRest(bellows)` to assert what must hold at the end. One that keeps nodes for no pod says how many at most,
// in `keptRoom()`, and in which groups, in `keepsRoomIn`.
import assert from "node:assert/strict";
import { isInProgress } from "../../src/model/command.ts";
import { SECOND_MS } from "../../src/model/duration.ts";
import { claimSpec } from "../../src/simulator/devices.ts";
import { taint, term, toleration } from "../support/facts.ts";
import { autoProvisioning, buffers, fencedGroup, gangs, wholeGroup } from "./batch-features.ts";
import { deletionCosts, waves } from "./steering.ts";

function headroom(sim, random) {
  const amount = { kind: "fixed", slots: random.between(1, 3) };
  const rule = { name: "spare", slot: { cpu: 1000 }, amount, nodeSelector: {}, tolerations: [], windows: [] };
  const freeSlots = (node) =>
    Math.floor((node.allocatable.cpu - (sim.state.loadOf(node.key).requested.cpu ?? 0)) / rule.slot.cpu);
  return {
    policy: { headroom: [rule] },
    keptRoom: () => amount.slots,
    keepsRoomIn: /^(g\d|thrifty)$/,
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
    atRest: ({ plan }) =>
      assert.ok(
        !plan.stored.consolidation.get("cluster")?.proposal && ![...plan.stored.commands.values()].some(isInProgress),
        "Consolidation: a move is still under way",
      ),
  };
}

// Each pod claims one of a node's two devices, and the driver publishes them a while after the node is ready.
function devices(sim, random) {
  const driver = "gpu.example.com";
  const fence = { nodeSelector: { pool: "devices" }, tolerations: [toleration("devices")] };
  sim.devices.driver(driver);
  sim.devices.template("one", claimSpec([{ className: driver }]));
  sim.cloud.add({
    name: "devices",
    labels: fence.nodeSelector,
    taints: [taint("devices")],
    devices: [{ driver, count: 2, attributes: {} }],
    real: { lateDevicesMs: random.between(1, 60) * SECOND_MS },
    max: 6,
  });
  const trainer = sim.deploy("trainer", {
    replicas: random.between(0, 5),
    cpu: 0.1,
    devices: [{ template: "one" }],
    ...fence,
  });
  return {
    stir: () => random.chance(0.5) && trainer.scale(random.between(0, 5)),
    atRest() {
      const taken = [...sim.state.all("resourceclaims").values()].flatMap(
        ({ allocation }) => allocation?.devices ?? [],
      );
      assert.equal(new Set(taken).size, trainer.replicas - trainer.pending, "Devices: each running pod has its own");
    },
  };
}

// Three pods must share a host. Each alone fits the small and cheaper group, and only the large one holds them all.
function sharedHost(sim, random, { exact, maxNodes }) {
  const place = fencedGroup(sim, "small", { cpu: 2, max: 2 }, "shared");
  fencedGroup(sim, "large", { cpu: 8, max: 2 }, "shared");
  const trio = sim.deploy("trio", { replicas: 0, cpu: 1.5, affinity: [term({ app: "trio" })], ...place });
  return {
    stir: () => random.chance(0.5) && trio.scale(random.pick([0, 3])),
    // When the large group fails or is out of bounds, a small node for one of them is better than none.
    atRest: () => assert.ok(trio.pending === 0 || !exact || maxNodes < 100, "Shared host: part of the set is stranded"),
  };
}

// Which nodes are prepaid changes as nodes come and go, so a loop of purchases and removals is what could go wrong.
function prepaid(_sim, random) {
  const amount = random.pick([{ nodes: random.between(1, 4) }, { perHour: 0.1 * random.between(1, 10) }]);
  return { policy: { prepaid: [{ group: random.pick(["^g0$", "^g[01]$", "^g\\d$"]), ...amount }] } };
}

/** Two sizes of node that are ready at scattered times, and bursts of mixed pods, so that gates are shut. */
function mixedPurchases(sim, random) {
  const each = () => ({ bootMs: random.between(40, 90) * SECOND_MS, unreadyMs: 10 * SECOND_MS });
  const [place] = [32, 64].map((memory) =>
    fencedGroup(sim, `mixed${memory}`, { cpu: 8, memory, max: 6, each }, "mixed"),
  );
  const workloads = [5, 2.5].map((cpu, i) => sim.deploy(`mixed${i}`, { replicas: 5, cpu, memory: 3 * cpu, ...place }));
  return {
    stir() {
      const replicas = random.pick([0, 5, 10]);
      for (const workload of workloads) workload.scale(replicas);
    },
  };
}

export const FEATURES = {
  consolidation,
  devices,
  headroom,
  gangs,
  wholeGroup,
  buffers,
  autoProvisioning,
  sharedHost,
  prepaid,
  deletionCosts,
  waves,
  mixedPurchases,
};
