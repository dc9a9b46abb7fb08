// One seeded run: a random cluster under changing load and faults, then calm, then rest.
import { MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { ZONE_LABEL } from "../../src/model/labels.ts";
import { EMPTY_POLICY } from "../../src/model/policy.ts";
import { ALL_TROUBLES } from "../../src/simulator/chaos.ts";
import { Simulation } from "../../src/simulator/simulation.ts";
import { taint, toleration } from "../support/facts.ts";
import { autoscale } from "../support/simulated.ts";
import { watchChurn } from "./churn.ts";
import { deployWorkloads, generalGroups, MOST_REPLICAS } from "./cluster.ts";
import { FEATURES } from "./features.ts";
import { checker, watchInvariants } from "./invariants.ts";
import { assertWaitsExplained, LASTING_FAULTS } from "./lasting.ts";
import { comeToRest, REST_MS } from "./rest.ts";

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
/** Long enough for a loop that a back-off has only slowed to come round several times. */
const STEADY_MS = 60 * MINUTE_MS;
/** Troubles that touch no machine. */
const CALL_TROUBLES = ["lagging-watch", "broken-watch", "deaf-watch", "frozen-leader"];
const SOLO = { nodeSelector: { pool: "solo" }, tolerations: [toleration("solo")] };

const note = (sim, what) => sim.journal.record({ kind: "note", what });

/** Strikes at the worst moments: a bare pod lands just as the deletion taint is sent, or the leader freezes at a write. */
function race(sim, random, bellows) {
  let made = 0;
  return sim.faults.script(({ operation, write }) => {
    if (write && operation !== "writeStatus" && random.chance(0.02))
      sim.clock.after(random.pick([0, 200]), () => sim.freeze(random.between(5, 60) * SECOND_MS));
    const started = bellows.activities.at(-1);
    if (operation !== "editNode" || started?.kind !== "drain-started" || !random.chance(0.15)) return;
    if (sim.state.get("nodes", started.node)?.unschedulable !== false) return;
    const { watchLagMs } = sim.faults;
    // A watch that showed the pod in time would have the planner call the drain off.
    sim.faults.watchLagMs = { ...watchLagMs, pods: 10 * SECOND_MS };
    sim.barePod(`late${made++}`, { node: started.node, cpu: 0.05 });
    sim.faults.watchLagMs = watchLagMs;
  });
}

/** Each pod of `solo` needs a whole node, so the size of its group shows exactly whether anything was bought twice. */
function deploySolo(sim, random, exact) {
  sim.cloud.add({ name: "solo", labels: SOLO.nodeSelector, taints: [taint("solo")], max: 20 });
  const workload = sim.deploy("solo", { replicas: random.between(0, 3), cpu: 3, ...SOLO });
  const expect = checker(sim);
  const releasedMs = new Map();
  let most = workload.replicas;
  // Nodes that are marked for deletion, or were until a moment ago, rightly count for nothing.
  const isUnusable = (name) =>
    sim.state.get("nodes", name)?.unschedulable || releasedMs.get(name) > sim.clock.now() - MINUTE_MS;
  sim.journal.onEntry(({ kind, group, node, edit, atMs }) => {
    if (kind === "edit-node" && edit.unschedulable === false) releasedMs.set(node, atMs);
    if (!exact || kind !== "grow" || group !== "solo") return;
    const { target, machines } = sim.group("solo");
    expect(target - machines.filter(isUnusable).length <= most, "Invariant 6: a node of solo was bought twice");
  });
  const stir = () => {
    workload.scale(random.between(0, MOST_REPLICAS));
    most = Math.max(most, workload.replicas);
  };
  return { workload, character: "solo", stir };
}

const optionsOf = (random) => [
  ...random.pick([[], [], ["--expander=least-waste"], ["--expander=random"], ["--balance-similar-node-groups"]]),
  ...random.pick([[], ["--max-drain-parallelism=3"], ["--enforce-node-group-min-size"]]),
  ...(random.chance(0.25) ? ["--nominate-nodes"] : []),
];

/** Builds the cluster and starts Bellows on it. Each part draws from a stream of its own, so a new one shifts no other. */
function setUp(sim) {
  const stream = (purpose) => sim.world.random(purpose);
  const random = stream("setup");
  // In an exact run only calls fail, so no fault excuses a spare machine. Reports are dear, so most runs go without.
  const [tidy, exact, reports] = [random.chance(0.25), random.chance(1 / 3), random.chance(0.3)];
  const groups = generalGroups(stream("groups"), tidy);
  for (const group of groups) sim.cloud.add(group);
  const workloads = [...deployWorkloads(sim, stream("workloads"), tidy), deploySolo(sim, stream("solo"), exact)];
  const maxNodes = random.chance(0.3) ? sim.nodes.length + random.between(1, 5) : 1000;
  const chosen = Object.keys(FEATURES).filter((name) => stream(`with ${name}`).chance(0.25));
  const features = chosen.map((name) => FEATURES[name](sim, stream(name), { exact, maxNodes }));
  const options = [`--max-nodes-total=${maxNodes}`, ...optionsOf(random)];
  const characters = workloads.map(({ character }) => character);
  note(sim, JSON.stringify({ tidy, exact, reports, options, features: chosen, characters, groups }));

  const run = {
    tidy,
    exact,
    reports,
    maxNodes,
    workloads,
    features,
    keptRoom: () => features.reduce((total, { keptRoom }) => total + (keptRoom?.() ?? 0), 0),
    keepsRoomIn: (group) => features.some(({ keepsRoomIn }) => keepsRoomIn?.test(group)),
    latestClockMs: 0,
  };
  const onPass = ({ nowMs }) => {
    if (nowMs > sim.clock.now()) run.latestClockMs = Math.max(run.latestClockMs, nowMs);
  };
  const flags = [...FLAGS, ...options, ...features.flatMap((feature) => feature.flags ?? [])];
  const policy = Object.assign({ ...EMPTY_POLICY }, ...features.map((feature) => feature.policy));
  run.bellows = autoscale(sim, flags, { policy, onPass, reports });
  return run;
}

async function storm(sim, { bellows, exact, workloads, features }, demandChanged) {
  const random = sim.world.random("storm");
  const calm = sim.unleash({ troubles: exact ? CALL_TROUBLES : ALL_TROUBLES, everyMs: (exact ? 120 : 90) * SECOND_MS });
  const stopRacing = race(sim, sim.world.random("races"), bellows);
  for (let elapsedMs = 0; elapsedMs < STORM_MS; ) {
    const spanMs = random.between(30, 240) * SECOND_MS;
    await sim.run(spanMs);
    elapsedMs += spanMs;
    random.pick(workloads).stir();
    for (const feature of features) feature.stir?.();
    demandChanged?.();
    note(sim, `replicas: ${workloads.map(({ workload }) => workload.replicas).join()}`);
  }
  stopRacing();
  calm();
  // What Bellows has learned may stop being true, with no sign of that in the group's definition.
  for (const group of sim.cloud.groups.values())
    if (group.spec.real?.taints && random.chance(0.5)) group.redefine({ real: { ...group.spec.real, taints: [] } });
  note(sim, "calm");
}

async function rest(sim, run) {
  const restAndJudge = async () => {
    await comeToRest(sim, run);
    for (const feature of run.features) feature.atRest?.(run.bellows);
  };
  await restAndJudge().catch(async (error) => {
    // Timers that were set while the clock ran ahead are still to come, so this was no rest yet.
    if (sim.clock.now() > run.latestClockMs + REST_MS || error.message.startsWith("Invariant")) throw error;
    await sim.run(run.latestClockMs + REST_MS - sim.clock.now());
    await restAndJudge();
  });
}

async function play(sim, run) {
  watchInvariants(sim, run);
  await storm(sim, run, run.exact ? watchChurn(sim, run) : undefined);
  await sim.run(3 * MINUTE_MS);

  watchChurn(sim, run);
  const calmMs = sim.clock.now();
  const random = sim.world.random("lasting");
  if (run.reports && random.chance(0.75)) {
    const name = random.pick(Object.keys(LASTING_FAULTS));
    sim.journal.record({ kind: "fault", what: `lasting: ${name}` });
    await LASTING_FAULTS[name](sim, run.bellows, random);
  }
  await rest(sim, run);
  if (run.reports) assertWaitsExplained(sim);
  // A loop that a back-off has slowed needs a waiting pod, and has come round at least once.
  const mayLoop = sim.pendingPods.length > 0 && sim.journal.of("machine-ending").some(({ atMs }) => atMs > calmMs);
  if (mayLoop || random.chance(0.05)) await sim.run(Math.max(0, calmMs + STEADY_MS - sim.clock.now()));
}

/** Ends the journal of a failed run with the true state, and what Bellows made of it. */
function noteState(sim, { plan }) {
  const named = (pods) => [...pods].map(({ name, shape }) => `${name} (${shape.requests.cpu ?? 0}m)`).join(", ");
  for (const { key, ready, labels, taints, allocatable } of sim.nodes) {
    const traits = [
      ready ? "ready" : "unready",
      labels[ZONE_LABEL],
      `${allocatable.cpu}m`,
      ...taints.map((each) => each.key),
    ];
    const reason = JSON.stringify(plan?.nodes.get(key)?.reason);
    note(sim, `node ${key}, ${traits.join(" ")}: ${named(sim.state.loadOf(key).pods)}: ${reason}`);
  }
  for (const [id, stored] of plan?.stored.groups ?? []) note(sim, `group ${id}: ${JSON.stringify(stored)}`);
  for (const { pods, reason } of plan?.pods ?? []) note(sim, `waiting: ${named(pods)}: ${JSON.stringify(reason)}`);
  for (const { request, state } of plan?.batch.requests ?? [])
    note(sim, `request ${JSON.stringify(request)}: ${JSON.stringify(state)}`);
}

/** Throws when an invariant breaks. The journal is the same for the same seed. */
export async function runScenario(seed, onStart) {
  const sim = new Simulation({ seed });
  onStart?.(sim);
  const run = setUp(sim);
  await play(sim, run).catch((error) => {
    noteState(sim, run.bellows);
    throw error;
  });
}
