// Small clusters on a whole control plane: how soon nodes are asked for, and what is paid once the scheduler is done.
import { HURRIED_TIMERS } from "../../test/support/bellows.ts";
import { daemonSet, pod, replicaSet } from "../../test/support/objects.ts";
import { inParallel, sleep, until } from "../../test/support/wait.ts";
import { PATIENCE_MS, runTrial } from "../trial.ts";
import {
  AGENT,
  CRITICAL_AGENT,
  catalogue,
  picker,
  priceOfAll,
  range,
  round,
  services,
  sum,
  withQuantities,
} from "../workloads.ts";

const SERVICES = 30;

/** Pods that `on` names a node for are bound first, and their controller adopts them. */
async function apply({ api }, { on = [], ...workload }) {
  const written = withQuantities(workload);
  const labels = { app: workload.name };
  await inParallel(on.entries(), ([i, nodeName]) =>
    api.create(pod({ ...written, name: `${workload.name}-${i}`, labels, nodeName })),
  );
  await api.create(replicaSet(written));
}

/** As `runTrial`, and `work` also gets the replicas so far, when pods were marked unschedulable, and `settle`. */
const withScheduler = (command, options, work) =>
  runTrial(command, { server: "scheduling", ...options }, async (trial) => {
    const { plane, cloud, kubelets } = trial;
    const markedMs = new Map();
    const replicas = new Set();
    let boundMs = 0;
    await plane.api.watch("/api/v1/pods", (_, { metadata, spec, status }) => {
      if (metadata.ownerReferences?.[0]?.kind === "ReplicaSet") replicas.add(metadata.uid);
      const marked = status.conditions?.some(({ reason }) => reason === "Unschedulable");
      if (marked && !markedMs.has(metadata.uid)) markedMs.set(metadata.uid, Date.now());
      if (spec.nodeName && status.phase === "Pending") boundMs = Date.now();
    });
    /** Resolves to the time of the last change. */
    async function settle(subject, quietMs) {
      const startedMs = Date.now();
      const changedMs = () => Math.max(startedMs, boundMs, cloud.requests.at(-1)?.atMs ?? 0);
      const isQuiet = () => kubelets.pending().length === 0 && Date.now() - changedMs() >= quietMs;
      await subject.until("the cluster to settle", isQuiet, PATIENCE_MS);
      return changedMs();
    }
    return work({ ...trial, markedMs, replicas, settle });
  });

export function react(command, trials) {
  const groups = [{ name: "a", cores: 4, gib: 16 }];
  return withScheduler(command, { groups, bootMs: 200 }, async ({ plane, cloud, start, markedMs, settle }) => {
    const subject = await start();
    const delays = [];
    for (const i of range(trials)) {
      // Uneven pauses, so that the pods meet every phase of a polling loop.
      await sleep(1000 + ((i * 1618) % 2500));
      await apply(plane, { name: `web${i}`, cores: 3, gib: 0 });
      const request = await subject.until("a scale-up", () => cloud.requests[i]);
      delays.push((request.atMs - Math.max(...markedMs.values())) / 1000);
      await settle(subject, 0);
    }
    delays.sort((a, b) => a - b);
    return { medianSeconds: round(delays[trials >> 1], 3), worstSeconds: round(delays.at(-1), 3) };
  });
}

export function fanout(command, count) {
  const groups = range(count).map((i) => ({ name: `g${i}`, cores: 4, gib: 16, labels: { team: `t${i}` } }));
  return withScheduler(command, { groups }, async ({ plane, cloud, start, markedMs }) => {
    const subject = await start();
    const workloadOf = ({ name, labels }) => ({ name, replicas: 3, cores: 3, gib: 0, spec: { nodeSelector: labels } });
    await Promise.all(groups.map((group) => apply(plane, workloadOf(group))));
    const needed = 3 * count;
    await subject.until("every group to grow", () => cloud.nodes() >= needed, PATIENCE_MS);
    const seconds = round((cloud.requests.at(-1).atMs - Math.max(...markedMs.values())) / 1000);
    return { seconds, bought: cloud.nodes(), needed };
  });
}

async function deployAll(plane, workloads) {
  await plane.api.create(daemonSet(withQuantities(AGENT)));
  for (const workload of workloads) await apply(plane, workload);
}

const billOf = (cloud, workloads) => ({
  pods: sum(workloads.map(({ replicas }) => replicas)),
  nodes: cloud.nodes(),
  dollarsPerHour: round(cloud.perHour()),
  paidOverAsked: round(cloud.perHour() / priceOfAll(workloads), 3),
});

const costBenchmark = (booting) => (command, seed) => {
  const workloads = services(seed, SERVICES);
  const options = { groups: catalogue(), ...booting };
  return withScheduler(command, options, async ({ plane, cloud, start, markedMs, settle }) => {
    await deployAll(plane, workloads);
    await until("the scheduler to try every pod", () => markedMs.size >= billOf(cloud, workloads).pods);
    const settledMs = await settle(await start(["--scan-interval=1s", "--scale-down-enabled=false"]), 4000);
    return { ...billOf(cloud, workloads), seconds: round((settledMs - cloud.requests[0].atMs) / 1000, 1) };
  });
};

export const cost = costBenchmark({ bootMs: 2000 });
/** As on a cloud, nodes come one by one and in no order, and register before they are ready. */
export const trickle = costBenchmark({ bootMs: 2000, scatterMs: 20_000, unreadyMs: 4000 });

/** The services are applied three a second while the autoscaler runs, and a node is ready after 18 to 28 s. */
export function deploy(command, seed) {
  const workloads = services(seed, SERVICES);
  const options = { groups: catalogue(), bootMs: 15_000, scatterMs: 10_000, unreadyMs: 3000 };
  return withScheduler(command, options, async ({ plane, cloud, start, replicas, settle }) => {
    await plane.api.create(daemonSet(withQuantities(CRITICAL_AGENT)));
    const subject = await start(["--scan-interval=1s", "--scale-down-enabled=false"]);
    const startedMs = Date.now();
    for (const workload of workloads) await Promise.all([apply(plane, workload), sleep(333)]);
    // A late pod may find a node at once, and is then never marked unschedulable.
    await subject.until("every pod to exist", () => replicas.size >= billOf(cloud, workloads).pods, PATIENCE_MS);
    const settledMs = await settle(subject, 4000);
    return { ...billOf(cloud, workloads), seconds: round((settledMs - startedMs) / 1000, 1) };
  });
}

/** The morning after a peak: the services lie scattered over large nodes that are about half full. */
function scattered(seed) {
  const pick = picker(seed);
  const workloads = services(seed, SERVICES).map((workload) => ({ ...workload, on: [] }));
  const groups = catalogue();
  const rooms = [];
  for (const { cores, gib, replicas, on } of workloads) {
    const fits = (room) => room.cores >= cores && room.gib >= gib;
    while (on.length < replicas) {
      while (!rooms.some(fits)) {
        const [group, share] = [pick(groups.filter((kind) => kind.cores >= 16)), pick([0.3, 0.45, 0.6, 0.8])];
        rooms.push({ name: `${group.name}-${group.size++}`, cores: group.cores * share, gib: group.gib * share });
      }
      const room = pick(rooms.filter(fits));
      room.cores -= cores;
      room.gib -= gib;
      on.push(room.name);
    }
  }
  return { groups, workloads };
}

export function shrink(command, seed) {
  const { groups, workloads } = scattered(seed);
  return withScheduler(command, { groups, bootMs: 2000 }, async ({ plane, cloud, kubelets, start, settle }) => {
    await deployAll(plane, workloads);
    const before = billOf(cloud, workloads).paidOverAsked;
    const subject = await start(HURRIED_TIMERS);
    const startedMs = Date.now();
    const seconds = round(((await settle(subject, 20_000)) - startedMs) / 1000, 1);
    const evictions = kubelets.evictions().filter(({ daemon }) => !daemon).length + kubelets.lost().length;
    return { before, ...billOf(cloud, workloads), evictions, seconds };
  });
}
