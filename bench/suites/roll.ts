// A roll takes a dozen boots of a machine, so it runs on the simulator's clock and scheduler.
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { Random } from "../../src/model/random.ts";
import { evictions, on, simulate } from "../../test/support/simulated.ts";
import { BUILT } from "../built.ts";
import { range, round } from "../workloads.ts";

const BOOT_MS = 2 * MINUTE_MS;
const NODE = { cpu: 8, agent: 0.2 };
/** The cores of each service's pods. */
const SERVICES = range(30).map((i) => [0.25, 0.5, 0.5, 1, 1, 2][i % 6]);

/** The nodes of each service's pods. A node takes pods at random until not even the smallest fits. */
function fill(nodes, random) {
  const placed = SERVICES.map(() => []);
  for (const node of range(nodes)) {
    for (let free = NODE.cpu - NODE.agent; ; ) {
      const service = random.pick(range(SERVICES.length).filter((i) => SERVICES[i] <= free));
      if (service === undefined) break;
      placed[service].push(`pool-${node}`);
      free -= SERVICES[service];
    }
  }
  return placed;
}

export async function roll(command, nodes, seed = 1) {
  if (command !== BUILT) throw new Error("it runs on the simulator, and cannot measure another command");
  const group = { name: "pool", cpu: NODE.cpu, size: nodes, max: 2 * nodes, bootMs: BOOT_MS };
  const { sim } = simulate([group], ["--replace-outdated-nodes"], { seed });
  sim.daemonSet("agent", { cpu: NODE.agent });
  const services = fill(nodes, new Random(seed, "pods")).map((homes, i) =>
    sim.deploy(`service${i}`, {
      cpu: SERVICES[i],
      memory: 1,
      budget: { maxUnavailable: Math.ceil(homes.length / 4) },
      ...on(...homes),
    }),
  );
  const refused = new Set();
  sim.world.onChange(({ kind, after }) => {
    if (kind === "pods" && after?.scheduling === "unschedulable") refused.add(after.key);
  });
  await sim.run(30 * SECOND_MS);

  const old = sim.group("pool").machines;
  sim.group("pool").publishRevision();
  const isDone = () =>
    old.every((name) => !sim.state.get("nodes", name)) && services.every(({ ready, replicas }) => ready === replicas);
  const tookMs = await sim.runUntil(isDone, 3 * HOUR_MS);
  const pods = services.reduce((total, { replicas }) => total + replicas, 0);
  return {
    pods,
    refusedPods: refused.size,
    evictionsPerPod: round(evictions(sim).filter(({ pod }) => !pod.traits.daemon).length / pods, 3),
    bootTimes: round(tookMs / BOOT_MS, 1),
    mostNodes: sim.group("pool").peak,
    nodesAtEnd: sim.targets.pool,
  };
}
