// One seeded run: a random cluster under changing load and faults, then calm, then rest.
import assert from "node:assert/strict";
import { MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { HOSTNAME_LABEL } from "../../src/model/labels.ts";
import { ALL_TROUBLES } from "../../src/simulator/chaos.ts";
import { Simulation } from "../../src/simulator/simulation.ts";
import { spread, taint, term, toleration } from "../support/facts.ts";
import { autoscale } from "../support/simulated.ts";
import { FEATURES } from "./features.ts";
import { unrestOf, watchInvariants } from "./invariants.ts";

// Short timers fit more of a cluster's life into each run.
const FLAGS = [
  "--scan-interval=20s",
  "--scale-down-unneeded-time=1m",
  "--scale-down-unready-time=3m",
  "--scale-down-delay-after-add=1m",
  "--scale-down-delay-after-failure=1m",
  "--unremovable-node-recheck-timeout=1m",
  "--max-node-provision-time=8m",
  "--max-node-startup-time=4m",
  "--initial-node-group-backoff-duration=1m",
  "--max-node-group-backoff-duration=4m",
  "--max-pod-eviction-time=30s",
];
const STORM_MS = 15 * MINUTE_MS;
/** A clock that was set back by an hour delays the timers by as much. */
const LONGEST_RECOVERY_MS = 120 * MINUTE_MS;
const REST_MS = 6 * MINUTE_MS;
const SOLO = { nodeSelector: { pool: "solo" }, tolerations: [toleration("solo")] };

function groupsOf(random) {
  const general = Array.from({ length: random.between(2, 3) }, (_, i) => {
    const [cpu, min] = [random.pick([4, 4, 8]), random.pick([0, 0, 1])];
    const size = min + random.between(0, 2);
    const bootMs = random.between(20, 90) * SECOND_MS;
    return { name: `g${i}`, zone: `z${i % 2}`, cpu, min, size, max: size + random.between(2, 6), bootMs };
  });
  // Each of its pods needs a whole node, so its size shows exactly whether anything was bought twice.
  return [...general, { name: "solo", labels: SOLO.nodeSelector, taints: [taint("solo")], max: 20 }];
}

function deployWorkloads(sim, random) {
  if (random.chance(0.5)) sim.daemonSet("agent", { cpu: 0.1 });
  return Array.from({ length: random.between(2, 4) }, (_, i) => {
    const app = `app${i}`;
    const character = random.pick([
      {},
      {},
      { budget: { maxUnavailable: 1 } },
      { kind: "StatefulSet", stopMs: 15 * SECOND_MS },
      { antiAffinity: [term({ app }, HOSTNAME_LABEL)] },
      { spread: [spread({ app })] },
      { safeToEvict: "false" },
      { priority: 100 },
    ]);
    return sim.deploy(app, { replicas: random.between(1, 5), cpu: random.pick([0.25, 0.5, 1, 1.5, 3]), ...character });
  });
}

/** Now and then a pod that may not be evicted lands on a node just as its deletion taint is sent. */
function raceTheTaint(sim, random, bellows) {
  let made = 0;
  return sim.faults.script(({ operation }) => {
    const started = bellows.activities.at(-1);
    if (operation !== "editNode" || started?.kind !== "drain-started" || !random.chance(0.15)) return;
    if (sim.state.get("nodes", started.node)?.unschedulable !== false) return;
    sim.barePod(`late${made++}`, { node: started.node, cpu: 0.05 });
  });
}

/** Throws when an invariant breaks. Returns the simulation, whose journal is the same for the same seed. */
export async function runScenario(seed, onStart) {
  const sim = new Simulation({ seed });
  onStart?.(sim);
  const random = sim.world.random("scenario");
  const groups = groupsOf(random);
  for (const group of groups) sim.cloud.add(group);
  const workloads = deployWorkloads(sim, random);
  const solo = sim.deploy("solo", { replicas: random.between(0, 3), cpu: 3, ...SOLO });

  const maxNodes = random.chance(0.3) ? sim.nodes.length + random.between(1, 5) : 1000;
  const options = [
    `--max-nodes-total=${maxNodes}`,
    ...random.pick([[], [], ["--expander=least-waste"], ["--expander=random"], ["--balance-similar-node-groups"]]),
    ...random.pick([[], ["--max-drain-parallelism=3"], ["--enforce-node-group-min-size"]]),
    ...(sim.world.random("nominating").chance(0.25) ? ["--nominate-nodes"] : []),
  ];
  const features = FEATURES.filter(() => random.chance(0.25)).map((feature) => feature(sim, random));
  const flags = [...FLAGS, ...options, ...features.flatMap((feature) => feature.flags ?? [])];
  const policy = features.find((feature) => feature.policy)?.policy;
  let latestClockMs = 0;
  const onPass = ({ nowMs }) => {
    if (nowMs > sim.clock.now()) latestClockMs = Math.max(latestClockMs, nowMs);
  };
  const bellows = autoscale(sim, flags, { policy, onPass });
  watchInvariants(sim, { maxNodes });

  // In a third of the runs only calls fail, and then no fault excuses a single spare machine.
  const troubles = random.chance(1 / 3) ? ["lagging-watch", "broken-watch"] : ALL_TROUBLES;
  const exact = troubles !== ALL_TROUBLES;
  const calm = sim.unleash({ troubles, everyMs: 2 * MINUTE_MS });
  const stopRacing = raceTheTaint(sim, random, bellows);
  let [mostSolo, twice] = [solo.replicas, false];
  const boughtTwice = () => sim.group("solo").target - unusableIn(sim, "solo") > mostSolo;
  sim.journal.onEntry(({ kind, group }) => (twice ||= exact && kind === "grow" && group === "solo" && boughtTwice()));

  for (let elapsedMs = 0; elapsedMs < STORM_MS; ) {
    const spanMs = random.between(30, 240) * SECOND_MS;
    await sim.run(spanMs);
    elapsedMs += spanMs;
    random.pick([...workloads, solo]).scale(random.between(0, 7));
    mostSolo = Math.max(mostSolo, solo.replicas);
    for (const feature of features) feature.stir?.();
    assert.ok(!twice, "Invariant 6: a node of solo was bought twice");
  }
  stopRacing();
  calm();
  await sim.run(3 * MINUTE_MS);
  // What a broken group still owes can never be settled, so only one that owes nothing breaks for good.
  const isSettled =
    unusableIn(sim, "g0") === 0 && sim.group("g0").machines.every((name) => sim.state.get("nodes", name)?.ready);
  if (random.chance(0.2) && isSettled && sim.group("g0").machines.length === sim.targets.g0)
    sim.group("g0").error = "this group stays broken";

  const restAndJudge = async () => {
    await comeToRest(sim, bellows);
    for (const feature of features) feature.atRest?.(bellows);
  };
  await restAndJudge().catch(async (error) => {
    // Timers that were set while the clock ran ahead are still to come, so this was no rest yet.
    if (sim.clock.now() > latestClockMs + REST_MS || error.message.startsWith("Invariant")) throw error;
    await sim.run(latestClockMs + REST_MS - sim.clock.now());
    await restAndJudge();
  });
  return sim;
}

/** Nodes that are marked for deletion, or were until a moment ago, rightly count for nothing. */
function unusableIn(sim, group) {
  const lately = sim.journal
    .of("edit-node")
    .filter(({ edit, atMs }) => edit.unschedulable === false && atMs > sim.clock.now() - MINUTE_MS);
  const isUnusable = (name) => sim.state.get("nodes", name)?.unschedulable || lately.some(({ node }) => node === name);
  return sim.group(group).machines.filter(isUnusable).length;
}

const DEEDS = new Set(["grow", "trim", "remove", "evict", "create-group", "delete-group"]);

/** Steady demand must reach a state with nothing left to do, and stay there. */
async function comeToRest(sim, bellows) {
  const deadlineMs = sim.clock.now() + LONGEST_RECOVERY_MS;
  for (let restingMs = 0; restingMs < REST_MS; ) {
    const from = sim.journal.entries.length;
    await sim.run(2 * MINUTE_MS);
    const deed = sim.journal.entries.slice(from).find(({ kind }) => DEEDS.has(kind));
    const unrest = deed
      ? `7: it still does ${deed.kind} on ${deed.group ?? deed.pod.name}`
      : bellows.plan
        ? unrestOf(sim, bellows)
        : "5: no plan";
    restingMs = unrest ? 0 : restingMs + 2 * MINUTE_MS;
    assert.ok(!unrest || sim.clock.now() < deadlineMs, `Invariant ${unrest}, two hours after the last fault`);
  }
}
