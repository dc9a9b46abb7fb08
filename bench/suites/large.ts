// Large clusters, on which no scheduler runs and nothing boots: what a decision costs, and whether all else stays on time.
import fs from "node:fs";
import { HURRIED_TIMERS } from "../../test/support/bellows.ts";
import { sleep } from "../../test/support/wait.ts";
import {
  burstOnManyGroups,
  constrainedBurst,
  distinctBurst,
  halfEmptyCluster,
  largeCluster,
  usualBurst,
} from "../clusters.ts";
import { PATIENCE_MS, runTrial } from "../trial.ts";
import { watchVitals } from "../vitals.ts";
import { onePerHost, podMaker, priceOfAll, range, round, STATUSES, sum } from "../workloads.ts";

/** No request for this long, and the autoscaler is taken to have asked for all that it wants. */
const QUIET_MS = 3000;

/** Runs `work` while the probes and the lease are watched, and adds the CPU time that it cost the autoscaler. */
async function measured(plane, subject, work) {
  const endWatch = await watchVitals(plane, `${subject.url}/health-check`);
  const cpuBefore = subject.cpuSeconds();
  const figures = await work();
  return { ...figures, cpuSeconds: round(subject.cpuSeconds() - cpuBefore), ...(await endWatch()) };
}

const onLightServer = (command, cluster, flags, work) =>
  runTrial(command, { server: "light", ...cluster }, async (trial) => {
    const subject = await trial.start(flags);
    const figures = await measured(trial.plane, subject, () => work({ ...trial, subject }));
    return { startSeconds: round(subject.startSeconds, 1), ...figures };
  });

/** Times a burst from when its last pod is stored to the last request. No pending pod fits a node that exists. */
async function strike({ plane, cloud, subject }, burst) {
  const before = { nodes: cloud.nodes(), cores: cloud.cores(), perHour: cloud.perHour() };
  const pods = burst.flatMap((workload) => {
    const podOf = podMaker(workload);
    return range(workload.replicas).map((i) => podOf(i));
  });
  await plane.store(pods);
  const storedMs = Date.now();
  const askedCores = sum(burst.map(({ cores, replicas }) => cores * replicas));
  const isOver = () => cloud.cores() - before.cores >= askedCores && Date.now() - cloud.requests.at(-1).atMs > QUIET_MS;
  await subject.until("nodes for every pod", isOver, PATIENCE_MS);
  const secondsUntil = ({ atMs }) => round((atMs - storedMs) / 1000);
  return {
    pods: pods.length,
    firstRequestSeconds: secondsUntil(cloud.requests[0]),
    seconds: secondsUntil(cloud.requests.at(-1)),
    bought: cloud.nodes() - before.nodes,
    paidOverAsked: round((cloud.perHour() - before.perHour) / priceOfAll(burst), 3),
  };
}

export function scale(command, nodes) {
  const { burst, ...cluster } = usualBurst(nodes);
  return runTrial(command, { server: "real", ...cluster }, async (trial) => {
    const subject = await trial.start();
    await sleep(5000);
    const idleFrom = subject.cpuSeconds();
    await sleep(30_000);
    const idleCores = round((subject.cpuSeconds() - idleFrom) / 30, 3);
    const figures = await measured(trial.plane, subject, () => strike({ ...trial, subject }, burst));
    const needed = Math.max(Math.ceil(nodes / 8), burst[0].replicas);
    return { startSeconds: round(subject.startSeconds, 1), idleCores, needed, ...figures };
  });
}

const burstBenchmark = (describe) => (command, size) => {
  const { burst, ...cluster } = describe(size);
  return onLightServer(command, cluster, [], (trial) => strike(trial, burst));
};

export const burst = burstBenchmark(usualBurst);
export const distinct = burstBenchmark(distinctBurst);
export const constrained = burstBenchmark(constrainedBurst);
export const groups = burstBenchmark(burstOnManyGroups);

/** The watch of pods expires, and a pod turns up that only the new list shows. */
export const relist = (command, pods) =>
  onLightServer(command, largeCluster(Math.ceil(pods / 30)), [], async (trial) => {
    trial.plane.objects.expire("pods");
    const { seconds } = await strike(trial, [{ name: "late", replicas: 1, cores: 2, gib: 1 }]);
    return { seconds };
  });

const CHANGES_PER_SECOND = 500;
const CHURNING_NODES = 1000;

/** Pods are replaced one by one, by those of services that never existed before. Each replacement is five changes. */
function* replacements(store) {
  const running = [...store.collection("pods").objects.values()];
  for (let serial = 0, podOf; ; serial++) {
    const name = `rollout${Math.floor(serial / 20)}`;
    if (serial % 20 === 0) podOf = podMaker({ name, cores: 0.5, gib: 1, spec: serial % 100 ? {} : onePerHost(name) });
    const slot = serial % running.length;
    const { metadata, spec } = running[slot];
    yield store.put(podOf(serial, undefined, STATUSES.untried));
    yield store.put(podOf(serial, spec.nodeName, STATUSES.bound));
    const successor = store.put(podOf(serial, spec.nodeName));
    yield successor;
    yield store.put({ ...running[slot], metadata: { ...metadata, deletionTimestamp: new Date().toISOString() } });
    yield store.delete(running[slot]);
    running[slot] = successor;
  }
}

const residentMiB = ({ pid }) =>
  Math.round(/VmRSS:\s+(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, "utf8"))[1] / 1024);

export const churn = (command, seconds) =>
  onLightServer(command, largeCluster(CHURNING_NODES), [], async ({ plane, subject }) => {
    const [changes, startedMs] = [replacements(plane.objects), Date.now()];
    const mostMiBByTenth = range(10).map(() => 0);
    let made = 0;
    for (let elapsed = 0; elapsed < seconds; elapsed = (Date.now() - startedMs) / 1000) {
      for (; made < elapsed * CHANGES_PER_SECOND; made++) changes.next();
      subject.assertAlive();
      const tenth = Math.floor((10 * elapsed) / seconds);
      mostMiBByTenth[tenth] = Math.max(mostMiBByTenth[tenth], residentMiB(subject));
      await sleep(20);
    }
    return { changes: made, mostMiBByTenth };
  });

const NODES_TO_REMOVE = 3;

/** Times the first removals. Evicted pods are not replaced here, so a longer run would measure another cluster. */
const removalBenchmark = (podCores, flags) => (command, nodes) => {
  const cluster = { ...halfEmptyCluster(nodes, podCores), bootMs: 0 };
  return onLightServer(command, cluster, [...HURRIED_TIMERS, ...flags], async ({ cloud, subject }) => {
    const startedMs = Date.now();
    await subject.until("the first removals", () => cloud.nodes() <= nodes - NODES_TO_REMOVE, PATIENCE_MS);
    return { removed: nodes - cloud.nodes(), seconds: round((Date.now() - startedMs) / 1000) };
  });
};

/** Nodes are 47% full, just under the threshold of scale-down. */
export const drain = removalBenchmark(0.25, []);
/** Nodes are 56% full, so only consolidation removes any. */
export const consolidate = removalBenchmark(0.3, ["--consolidate"]);
