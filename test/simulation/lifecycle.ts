// One seeded run of node lifecycle: nodes fall due for every cause under faults and kills, and then all must be done.
import assert from "node:assert/strict";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { RETIRE_ANNOTATION } from "../../src/model/lifecycle.ts";
import { DELETION_TAINT, hasTaint } from "../../src/model/taints.ts";
import { parsePolicy } from "../../src/policy/parse.ts";
import { taint, toleration } from "../support/facts.ts";
import { evictions, on, simulate } from "../support/simulated.ts";
import { checker, watchInvariants } from "./invariants.ts";
import {
  BALANCER_DELAY_MS,
  leftOverMarks,
  watchHold,
  watchLoadBalancers,
  watchLoneReplica,
  watchVolumes,
} from "./safeguards.ts";

const FLAGS = [
  "--replace-outdated-nodes",
  "--repair-nodes",
  "--drain-interrupted-nodes",
  "--surge-lone-replicas",
  `--load-balancer-drain-delay=${BALANCER_DELAY_MS}ms`,
  "--scan-interval=30s",
  "--scale-down-utilization-threshold=0",
  "--scale-down-unneeded-time=3m",
  "--scale-down-delay-after-add=1m",
  "--unremovable-node-recheck-timeout=1m",
  "--max-node-provision-time=5m",
  "--initial-node-group-backoff-duration=1m",
  "--max-node-group-backoff-duration=4m",
];
/** These leave every running machine alone, so a pod that waits or a service that is down is the work of Bellows. */
const TROUBLES = [
  "stock-out",
  "never-joins",
  "group-error",
  "webhook",
  "frozen-leader",
  "lagging-watch",
  "broken-watch",
];
const STORM_MS = 12 * MINUTE_MS;

/** A pool of its own, whose nodes are each nearly full of the pods of two services. */
function addPool(sim, random, name, size = random.between(2, 6)) {
  const min = random.pick([0, size]);
  const bootMs = random.between(30, 120) * SECOND_MS;
  const group = sim.cloud.add({
    name,
    size,
    min,
    max: size + random.pick([1, 10]),
    bootMs,
    labels: { pool: name },
    taints: [taint(name)],
  });
  const place = { nodeSelector: { pool: name }, tolerations: [toleration(name)], cpu: 0.9 };
  const homes = group.machines.flatMap((node) => [node, node]);
  const services = ["web", "api"].map((service) =>
    sim.deploy(`${name}-${service}`, {
      ...place,
      ...on(...homes),
      startMs: random.between(1, 20) * SECOND_MS,
      kind: random.pick(["ReplicaSet", "StatefulSet"]),
      budget: random.pick([undefined, { maxUnavailable: 2 }]),
    }),
  );
  return { name, group, size, services, old: group.machines };
}

/** A retired pool with a pod on each node that may not simply be evicted. Returns its nodes. */
function addGuardedPool(sim, random) {
  const name = "guarded";
  const group = sim.cloud.add({ name, size: 3, max: 9, labels: { pool: name }, taints: [taint(name)] });
  const [marked, busy, alone] = group.machines;
  const place = { nodeSelector: { pool: name }, tolerations: [toleration(name)], cpu: 3 };
  const [markedMs, busyMs] = [0, 1].map(() => random.between(MINUTE_MS, STORM_MS));
  const nowMs = sim.clock.now();
  sim.deploy("marked", { ...place, ...on(marked), doNotDisrupt: nowMs + markedMs });
  watchHold(sim, marked, nowMs + markedMs, "do-not-disrupt");
  const job = sim.deploy("job", { ...place, ...on(busy), kind: "Job" });
  sim.clock.after(busyMs, () => job.scale(0));
  watchHold(sim, busy, nowMs + busyMs, "a running Job");
  const budget = random.pick([undefined, { minAvailable: 1 }]);
  const startMs = random.between(1, 90) * SECOND_MS;
  watchLoneReplica(sim, sim.deploy("lone", { ...place, ...on(alone), maySurge: true, budget, startMs }), group);
  return group.machines;
}

/** What holds at every step for a pool whose nodes go for causes that can wait. */
function watchPool(sim, { name, group, size, services }, budget) {
  const expect = checker(sim);
  // A drain counts from its first eviction until its node is empty or released.
  const evicting = new Set();
  sim.journal.onEntry(({ kind, pod }) => {
    if (kind === "evict" && group.machines.includes(pod.nodeName)) evicting.add(pod.nodeName);
  });
  sim.afterEachStep(() => {
    for (const node of evicting)
      if (!hasTaint(sim.state.get("nodes", node)?.taints ?? [], DELETION_TAINT)) evicting.delete(node);
    const draining = [...evicting].filter((node) => sim.kubelets.workloadOn(node).length > 0);
    expect(draining.length <= budget, `Budget: ${draining.length} nodes of ${name} were drained at once`);
    const refused = sim.pendingPods.find((pod) => pod.scheduling === "unschedulable" && pod.name.startsWith(name));
    expect(!refused, `Room: ${refused?.name} was evicted before its node was Ready`);
    for (const service of services) expect(service.ready > 0, `Service: ${service.name} had no ready pod`);
    const ready = group.machines.filter((node) => sim.state.get("nodes", node)?.ready);
    expect(ready.length >= size, `Room: ${name} was down to ${ready.length} of ${size} Ready nodes`);
  });
}

/** Throws when a rule breaks. `flags` come last, so that a test can take a safeguard away. */
export async function runLifecycle(seed, { flags = [], onStart } = {}) {
  const { sim, bellows } = simulate([], [...FLAGS, ...flags], { seed });
  onStart?.(sim);
  const random = sim.world.random("lifecycle");
  const budget = random.between(1, 2);
  const [rolled, retired, broken, kept] = ["rolled", "retired", "broken", "kept"].map((name) =>
    addPool(sim, random, name),
  );
  const [faulty, spot] = ["faulty", "spot"].map((name) => addPool(sim, random, name, 3));
  const disruption = {
    budgets: [{ nodes: budget }],
    optOuts: [{ group: "kept" }],
    repairConditions: [{ type: "KernelDeadlock", status: "True", after: "2m" }],
  };
  bellows.policy = parsePolicy(JSON.stringify({ version: 1, disruption }), "policy");
  watchInvariants(sim, { maxNodes: Infinity });
  for (const pool of [rolled, retired, broken, kept]) watchPool(sim, pool, budget);

  const during = (work) => sim.clock.after(random.between(30 * SECOND_MS, STORM_MS / 2), work);
  const retiring = retired.old.filter(() => random.chance(0.6));
  const guarded = addGuardedPool(sim, random);
  watchLoadBalancers(sim, [...rolled.old, ...retiring, ...guarded]);
  watchVolumes(sim, random, retiring);
  for (const node of [...retiring, ...guarded])
    during(() => sim.kubelets.editNode(node, { annotations: { [RETIRE_ANNOTATION]: "true" } }));
  for (const { group } of [rolled, broken, kept]) during(() => group.publishRevision());
  during(() => sim.world.patch("nodes", faulty.old[0], { conditions: { KernelDeadlock: "True" } }));
  during(() => spot.group.announceInterruption(spot.old[0]));
  // No machine of this pool's new image ever joins, in the storm or after it.
  Object.defineProperty(broken.group, "neverJoins", { get: () => true, set() {} });

  const calm = sim.unleash({ troubles: TROUBLES, everyMs: 90 * SECOND_MS });
  await sim.run(STORM_MS);
  calm();

  const due = [...rolled.old, ...retiring, ...guarded, faulty.old[0], spot.old[0]];
  const left = () => due.filter((node) => sim.state.get("nodes", node));
  const isSettled = ({ group, size, services }) =>
    group.target === size && services.every(({ ready, replicas }) => ready === replicas);
  const unsettled = () => [
    ...[rolled, retired, faulty, spot].filter((pool) => !isSettled(pool)).map(({ name }) => name),
    ...leftOverMarks(sim),
  ];
  await sim.clock.run(1.5 * HOUR_MS, () => left().length + unsettled().length === 0);
  const reasons = left().map((node) => `${node}: ${JSON.stringify(bellows.nodeReason(node))}`);
  assert.deepEqual([...reasons, ...unsettled()], [], `Progress: ${[...reasons, ...unsettled()].join(", ")}`);

  const evictedFrom = ({ name }) => evictions(sim).filter(({ pod }) => pod.nodeName.startsWith(name));
  for (const pool of [broken, kept])
    assert.equal(evictedFrom(pool).length, 0, `Hold: a pod of ${pool.name} was evicted`);
  return { pods: 4 * rolled.size, evictions: evictedFrom(rolled).length };
}
