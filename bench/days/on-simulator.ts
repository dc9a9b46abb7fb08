// A day in true time, with Bellows's default timers and boots of about two minutes. It also tells where the waste is.

import { MINUTE_MS } from "../../src/model/duration.ts";
import { HOSTNAME_LABEL, selectorOf } from "../../src/model/labels.ts";
import { GIB } from "../../src/model/quantity.ts";
import { Random } from "../../src/model/random.ts";
import { toleration } from "../../src/simulator/builders.ts";
import { evictions, simulate } from "../../test/support/simulated.ts";
import { AGENT, GPU, price, sum, ZONE } from "../workloads.ts";
import { MINUTES, perHourOf } from "./demand.ts";
import { Deployment } from "./deployment.ts";
import { Meter } from "./meter.ts";

const BOOT_MS = { least: 100_000, most: 140_000, unready: 15_000 };
const SAMPLES_PER_MINUTE = 4;

function groupSpecOf(group, random) {
  const { name, cores, gib, gpu, labels, taints, allocatable = { cores, gib } } = group;
  const size = { cpu: allocatable.cores, memory: allocatable.gib, gpu };
  const each = () => ({ bootMs: random.between(BOOT_MS.least, BOOT_MS.most), unreadyMs: BOOT_MS.unready });
  return { name, ...size, labels, taints, max: 200, each, pricePerHour: perHourOf(group) };
}

function podSpecOf({ name, cores, gib, gpu, placement }) {
  const selector = selectorOf({ app: name });
  const spread = {
    selector,
    topologyKey: ZONE,
    maxSkew: 1,
    required: true,
    minDomains: 1,
    honorsAffinity: true,
    honorsTaints: false,
  };
  return {
    cpu: cores,
    memory: gib,
    ...(gpu && { gpu, tolerations: [toleration(GPU)] }),
    ...(placement === "over-zones" && { spread: [spread] }),
    ...(placement === "one-per-host" && {
      antiAffinity: [{ selector, namespaces: ["default"], topologyKey: HOSTNAME_LABEL }],
    }),
  };
}

const sizeOf = ({ shape: { requests } }) => ({
  cores: requests.cpu / 1000,
  gib: requests.memory / GIB,
  gpu: requests[GPU],
});
const isLive = (pod) => !pod.traits.daemon && pod.deletionMs === undefined && pod.phase !== "finished";

/** What a node's unused part is put down to. */
function causeOf(node, pods) {
  if (!node?.ready) return "booting";
  if (pods.length === 0) return "empty";
  const shareOf = (name) => sum(pods.map(({ shape }) => shape.requests[name] ?? 0)) / node.allocatable[name];
  const use = node.allocatable[GPU] ? shareOf(GPU) : Math.max(shareOf("cpu"), shareOf("memory"));
  return use <= 0.5 ? "halfEmpty" : use <= 0.85 ? "partlyFull" : "full";
}

export async function playOnSimulator({ groups, deployments, rollouts, jobs }, flags, options = {}) {
  const random = new Random(options.seed ?? 1, "boots");
  const { sim } = simulate(
    groups.map((group) => groupSpecOf(group, random)),
    flags,
    options,
  );
  sim.faults.mayPatchPods = true;
  const everywhere = [{ key: "", operator: "Exists", value: "", effect: "" }];
  sim.daemonSet(AGENT.name, { ...podSpecOf(AGENT), priority: 2_000_001_000, tolerations: everywhere });
  const running = new Map(deployments.map((each) => [each.name, new Deployment(sim, each.name, podSpecOf(each))]));
  const scale = (minute) => deployments.forEach(({ name, replicasAt }) => running.get(name).scale(replicasAt(minute)));
  for (const each of running.values()) {
    sim.protect(each, {
      get maxUnavailable() {
        return Math.ceil(each.replicas / 4);
      },
    });
  }
  scale(0);
  await sim.runUntil(() => !sim.pendingPods.some(isLive), 30 * MINUTE_MS);

  const [meter, waste, launched] = [new Meter(), {}, sim.journal.of("machine-launched").length];
  const sample = (minutes) => {
    const seen = { perHour: 0, nodes: 0, placed: [], waiting: sim.pendingPods.filter(isLive).length };
    for (const group of groups) {
      const { target, machines } = sim.group(group.name);
      for (let i = 0; i < target; i++) {
        const pods = [...sim.state.loadOf(machines[i] ?? "").pods].filter(isLive);
        const [cause, sizes] = [causeOf(sim.state.get("nodes", machines[i] ?? ""), pods), pods.map(sizeOf)];
        waste[cause] = (waste[cause] ?? 0) + minutes * (perHourOf(group) - sum(sizes.map(price)));
        seen.placed.push(...sizes);
      }
      seen.perHour += target * perHourOf(group);
      seen.nodes += target;
    }
    meter.sample(minutes, seen);
  };
  for (let minute = 0; minute < MINUTES; minute++) {
    scale(minute);
    for (const { name } of rollouts.filter((each) => each.minute === minute)) running.get(name).rollOut();
    for (const job of jobs.filter((each) => each.minute === minute))
      sim.barePod(job.name, {
        ...podSpecOf(job),
        safeToEvict: "false",
        startMs: 0,
        runMs: job.runsMinutes * MINUTE_MS,
      });
    for (let i = 0; i < SAMPLES_PER_MINUTE; i++) {
      await sim.run(MINUTE_MS / SAMPLES_PER_MINUTE / 2);
      sample(1 / SAMPLES_PER_MINUTE);
      await sim.run(MINUTE_MS / SAMPLES_PER_MINUTE / 2);
    }
    options.eachMinute?.(sim, minute);
  }
  return {
    ...meter.figures(),
    evictions: evictions(sim).filter(({ pod }) => !pod.traits.daemon).length,
    lost: sim.journal.of("pod-lost").length,
    bought: sim.journal.of("machine-launched").length - launched,
    waste: Object.fromEntries(Object.entries(waste).map(([cause, amount]) => [cause, meter.shareOf(amount)])),
  };
}
