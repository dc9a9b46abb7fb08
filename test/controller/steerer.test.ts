// Steering from end to end on the simulator, and what becomes of its marks when things go wrong.
import assert from "node:assert/strict";
import { test } from "node:test";
import { MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { hasOurDeletionCost, SURPLUS_TAINT } from "../../src/model/steering.ts";
import { hasTaint } from "../../src/model/taints.ts";
import { evictions, on, simulate } from "../support/simulated.ts";

const FLAGS = ["--scale-down-unneeded-time=1m", "--scale-down-utilization-threshold=0.1", "--scan-interval=30s"];
const STEADY_MS = 14 * MINUTE_MS;
const nodesWith = (...loads) => loads.flatMap((count, n) => Array(count).fill(`g-${n}`));

const surplusNodes = (sim) =>
  sim.nodes.filter(({ taints }) => hasTaint(taints, SURPLUS_TAINT.key)).map(({ key }) => key);
const costlyPods = (sim) => [...sim.state.all("pods").values()].filter(hasOurDeletionCost);
const troubles = ({ activities }) => activities.flatMap(({ kind, id }) => (id?.startsWith("steering/") ? kind : []));
const marks = (sim) => [surplusNodes(sim), costlyPods(sim).length];

/** Six nodes of eight cores, of which `g-0` is the least used. `stir()` makes a trend, and with it that node surplus. */
function cluster({ mayPatchPods = true, ...options } = {}) {
  const { sim, bellows } = simulate([{ name: "g", cpu: 8, size: 6 }], FLAGS, options);
  sim.faults.mayPatchPods = mayPatchPods;
  const web = sim.deploy("web", { cpu: 1, ...on(...nodesWith(4, 7, 7, 7, 8, 8)) });
  const job = sim.deploy("job", { replicas: 0, cpu: 1, kind: "Job", pinnedTo: "g-1" });
  const calls = { editNode: 0, setDeletionCost: 0 };
  sim.faults.script(({ operation }) => {
    if (operation in calls) calls[operation]++;
  });
  const stir = async () => {
    for (const replicas of [0, 1, 0, 1]) {
      job.scale(replicas);
      await sim.run(70 * SECOND_MS);
    }
  };
  return { sim, bellows, web, stir, calls };
}

test("scale-in empties the surplus node, which then goes with no eviction", async () => {
  const { sim, web, stir } = cluster();
  await stir();
  assert.deepEqual(surplusNodes(sim), ["g-0"]);
  web.scale(37);
  await sim.run(3 * MINUTE_MS);
  assert.deepEqual([sim.group("g").machines, evictions(sim)], [["g-1", "g-2", "g-3", "g-4", "g-5"], []]);
});

test("new pods avoid the surplus node until they fit nowhere else, and no node is bought to spare it", async () => {
  const { sim, web, stir } = cluster();
  await stir();
  const from = sim.journal.of("pod-bound").length;
  web.scale(44);
  await sim.run(10 * SECOND_MS);
  const homes = sim.journal
    .of("pod-bound")
    .slice(from)
    .map(({ node }) => node);
  assert.deepEqual([homes.slice(0, 2).sort(), homes[2], sim.targets.g], [["g-2", "g-3"], "g-0", 6]);
});

test("without the right to patch pods it taints, writes to no pod and warns of nothing", async () => {
  const { sim, bellows, stir, calls } = cluster({ mayPatchPods: false });
  await stir();
  assert.deepEqual([marks(sim), calls.setDeletionCost], [[["g-0"], 0], 0]);
  assert.deepEqual(troubles(bellows), []);
});

test("--dry-run writes nothing", async () => {
  const { stir, calls } = cluster({ dryRun: true });
  await stir();
  assert.deepEqual(calls, { editNode: 0, setDeletionCost: 0 });
});

test("the next leader keeps the marks as they are, and lifts all once demand is steady", async () => {
  const { sim, stir, calls } = cluster();
  await stir();
  const before = [marks(sim), { ...calls }];
  assert.ok(costlyPods(sim).length > 0);
  sim.process.kill();
  await sim.run(2 * MINUTE_MS);
  assert.deepEqual([marks(sim), calls], before);
  await sim.run(STEADY_MS);
  assert.deepEqual(marks(sim), [[], 0]);
});

test("a leader that has lost the stored state lifts them too", async () => {
  const { sim, stir } = cluster();
  await stir();
  sim.process.kill();
  sim.world.status = undefined;
  await sim.run(MINUTE_MS);
  assert.deepEqual(marks(sim), [[], 0]);
});

test("a refused taint is a standing fault, is tried seldom, and is set when the refusals end", async () => {
  const { sim, bellows, stir, calls } = cluster({ reports: true });
  sim.faults.webhook = { editNode: () => "no taints here" };
  await stir();
  await stir();
  assert.ok(calls.editNode <= 6, `${calls.editNode} tries`);
  const { event } = sim.journal.of("event").find((each) => each.event.reason === "SteeringFailing");
  assert.match(event.message, /cannot be steered.*no taints here/);
  sim.faults.webhook = {};
  await stir();
  assert.deepEqual([surplusNodes(sim), troubles(bellows)], [["g-0"], ["trouble", "trouble-ended"]]);
});

test("a write that fails once is made again before anyone is warned", async () => {
  const { sim, bellows, stir, calls } = cluster({ reports: true });
  sim.faults.webhook = { editNode: () => (calls.editNode === 1 ? "busy" : undefined) };
  await stir();
  assert.deepEqual([surplusNodes(sim), bellows.logged.filter(({ level }) => level !== "info")], [["g-0"], []]);
});

test("it does not fight a controller that takes its marks off again", async () => {
  const { sim, web, stir, calls } = cluster();
  sim.world.onChange(({ kind, after }) => {
    if (kind === "nodes" && after?.taints.length > 0)
      sim.clock.after(100, () => sim.world.patch("nodes", after.key, { taints: [] }));
    if (kind === "pods" && after?.deletionCost !== undefined)
      sim.clock.after(100, () => sim.world.patch("pods", after.key, { deletionCost: undefined }));
  });
  await stir();
  assert.equal(calls.editNode, 1);
  assert.ok(calls.setDeletionCost > 0 && calls.setDeletionCost <= web.replicas, `${calls.setDeletionCost} patches`);
});

test("a cost that its owner sets just before Bellows's write stays", async () => {
  const { sim, web, stir } = cluster();
  let owned;
  sim.faults.script(({ operation }) => {
    if (operation !== "setDeletionCost" || owned) return;
    owned = web.pods;
    for (const { key } of owned) sim.world.patch("pods", key, { deletionCost: 100 });
  });
  await stir();
  assert.deepEqual(new Set(web.pods.map(({ deletionCost }) => deletionCost)), new Set([100]));
});
