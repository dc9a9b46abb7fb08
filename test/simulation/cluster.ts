// The random cluster of a run: its general groups and its workloads. A tidy one is just as its definitions say.
import { MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { HOSTNAME_LABEL, ZONE_LABEL } from "../../src/model/labels.ts";
import { spread, taint, term } from "../support/facts.ts";

/** A storage driver's label, with each node's own name. */
const OWN_LABEL = "topology.local.example.com/node";
const CORES = [0.25, 0.5, 1, 1.5, 3];
export const MOST_REPLICAS = 7;
/** The scheduler that refuses every node. */
export const PICKY = "picky-scheduler";

/** What a group's spec gains. Each is a way in which its next node is not what the last one or the template shows. */
const GROUP_QUIRKS = {
  zones: (random) => ({ zones: ["z0", "z1", "z2"].slice(0, random.between(2, 3)), hidesChoices: random.chance(0.3) }),
  mixed: (random) => ({
    instanceTypes: (random.chance(0.5) ? [4, 8] : [8, 4]).map((cpu) => ({ name: `c${cpu}`, cpu })),
    hidesChoices: random.chance(0.3),
  }),
  passingTaint: (random) => ({
    real: { passingTaint: { taint: taint("cni/not-ready"), ms: random.between(10, 150) * SECOND_MS } },
  }),
  undeclaredTaint: () => ({ real: { taints: [taint("dedicated")] } }),
  smaller: () => ({ real: { cpu: 2.9 } }),
};

export function generalGroups(random, tidy) {
  const labels = !tidy && random.chance(0.5) && { labelsOf: (name) => ({ [OWN_LABEL]: name }) };
  return Array.from({ length: random.between(2, 3) }, (_, i) => {
    const [cpu, min] = [random.pick([4, 4, 8]), random.pick([0, 0, 1])];
    const size = min + random.between(0, 2);
    const bootMs = random.between(20, 90) * SECOND_MS;
    const quirk = !tidy && random.chance(0.5) ? random.pick(Object.values(GROUP_QUIRKS))(random) : {};
    const max = size + random.between(2, 6);
    return {
      name: `g${i}`,
      zone: `z${i % 2}`,
      cpu,
      min,
      size,
      max,
      bootMs,
      ...quirk,
      real: { ...labels, ...quirk.real },
    };
  });
}

function withVolumes({ sim, app }, storage) {
  sim.volumes.storageClass(app, storage);
  for (let i = 0; i < MOST_REPLICAS; i++) sim.volumes.claim(`${app}-${i}`, app);
  return { kind: "StatefulSet", each: (i) => ({ claims: [`${app}-${i}`] }) };
}

/** What a workload's spec gains. `change(workload)` stands in for half of its changes of scale. */
const TIDY_WORKLOADS = {
  plain: () => ({}),
  alsoPlain: () => ({}),
  budgeted: () => ({ budget: { maxUnavailable: 1 } }),
  unevictable: () => ({ budget: { maxUnavailable: 0 } }),
  stateful: () => ({ kind: "StatefulSet", stopMs: 15 * SECOND_MS }),
  apart: ({ app }) => ({ antiAffinity: [term({ app }, HOSTNAME_LABEL)] }),
  spread: ({ app }) => ({ spread: [spread({ app })] }),
  optedOut: () => ({ safeToEvict: "false" }),
  important: () => ({ priority: 100 }),
};

const UNTIDY_WORKLOADS = {
  slowToStop: () => ({
    kind: "StatefulSet",
    budget: { maxUnavailable: 1 },
    stopMs: 100 * SECOND_MS,
    graceSeconds: 120,
  }),
  foreignOwner: () => ({ kind: "StatefulSet", apiGroup: "apps.example.com", safeToEvict: "true" }),
  foreignScheduler({ sim }) {
    sim.scheduler.extend(undefined, "other-scheduler");
    return { schedulerName: "other-scheduler" };
  },
  refused({ sim, random }) {
    sim.scheduler.extend(() => false, PICKY);
    return { schedulerName: PICKY, pendingLimitMs: random.pick([undefined, 130 * SECOND_MS]) };
  },
  revised: ({ random }) => ({
    change: (workload) =>
      workload.revise(random.pick([{ cpu: random.pick(CORES) }, { nodeSelector: { [ZONE_LABEL]: "z0" } }])),
  }),
  resized: ({ random }) => ({ cpu: random.pick([1.5, 3]), change: (workload) => workload.resize({ cpu: 0.25 }) }),
  injected: ({ random }) => ({ cpu: 0.25, injected: { cpu: random.pick(CORES) } }),
  slowVolumes: (scene) => withVolumes(scene, { provisionMs: scene.random.pick([40 * SECOND_MS, 4 * MINUTE_MS]) }),
  localVolumes: (scene) => withVolumes(scene, { topologyKey: OWN_LABEL }),
};

/** Returns each workload with `stir`, which changes its demand. */
export function deployWorkloads(sim, random, tidy) {
  if (random.chance(0.5)) sim.daemonSet("agent", { cpu: 0.1 });
  if (!tidy && random.chance(0.15)) sim.daemonSet("scanner", { memory: 24 });
  const home = random.pick(sim.nodes);
  if (!tidy && home && random.chance(0.15)) sim.deploy("pinned", { cpu: 0.05, pinnedTo: home.key });

  return Array.from({ length: random.between(2, 4) }, (_, i) => {
    const app = `app${i}`;
    const kinds = !tidy && random.chance(0.5) ? UNTIDY_WORKLOADS : TIDY_WORKLOADS;
    const character = random.pick(Object.keys(kinds));
    const { change, ...spec } = kinds[character]({ sim, random, app });
    const workload = sim.deploy(app, { replicas: random.between(1, 5), cpu: random.pick(CORES), ...spec });
    const stir = () =>
      change && random.chance(0.5) ? change(workload) : workload.scale(random.between(0, MOST_REPLICAS));
    return { workload, character, stir };
  });
}
