// How long `bellows replay` takes for a day. The history is written directly, as if its cluster had never been scaled.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { parseFlags } from "../../src/cli/flags/parse.ts";
import { plannerFlagsOf } from "../../src/cli/planner-flags.ts";
import { settingsFrom } from "../../src/cli/settings.ts";
import { SETUP_KEY } from "../../src/history/records.ts";
import { RecordedState } from "../../src/history/state.ts";
import { HistoryWriter } from "../../src/history/writer.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { selectorOf, ZONE_LABEL } from "../../src/model/labels.ts";
import { REVISION_LABEL } from "../../src/model/pod.ts";
import { GIB } from "../../src/model/quantity.ts";
import { Random } from "../../src/model/random.ts";
import { node, pod } from "../../src/simulator/builders.ts";
import { declaredTemplate } from "../../src/simulator/group-spec.ts";
import { temporaryFolder } from "../../test/support/processes.ts";
import { range, round } from "../workloads.ts";

/** The cluster that holds the peak, over the one that is needed on average. */
const PEAK_NODES = 1.2;
const DAY_MS = 24 * HOUR_MS;
const START_MS = Date.UTC(2026, 0, 5);
const TICK_MS = 10 * SECOND_MS;
const CORES = 16;
const SIZES = [0.1, 0.25, 0.25, 0.5, 0.5, 1];
/** For each node: Deployments, their cores at the peak, and Jobs in a day. */
const PER_NODE = { services: 0.3, cores: 18, jobs: 20 };

/** A cluster whose every change is written to a history. */
class RecordedCluster {
  atMs = START_MS;
  state = new RecordedState();
  free = new Map();
  names = [];
  made = 0;
  turn = 0;

  constructor(nodes) {
    const flags = parseFlags([]);
    const cloud = { name: "bench", balancingIgnoredLabels: [] };
    const setup = { release: "0", dryRun: true, scanIntervalMs: TICK_MS, controlPlane: {}, cloud, unread: [] };
    this.put("setup", { key: SETUP_KEY, ...setup, flags: plannerFlagsOf(flags), settings: settingsFrom(flags) });
    const agent = pod("agent", { cpu: 0.2, daemon: true, owner: { kind: "DaemonSet", name: "agent" } });
    this.put("daemonsets", { key: "default/agent", shape: agent.shape, labels: agent.labels });
    for (const i of range(9)) {
      const [id, template] = [
        `group${i}`,
        declaredTemplate({ cpu: CORES, memory: 64 + 32 * (i % 3), zone: "abc"[Math.floor(i / 3)] }),
      ];
      const own = range(nodes)
        .filter((each) => each % 9 === i)
        .map((each) => `node${each}`);
      const size = { min: 0, max: nodes, target: own.length };
      this.put("groups", { key: id, id, ...size, template, nextNode: template, options: {}, warnings: [] });
      for (const name of own) {
        this.put("instances", { key: `${id}/${name}`, group: id, id: name, nodeName: name, state: "running" });
        this.put("verdicts", { key: name, group: id, state: "ready" });
        this.put("nodes", node(name, { ...template, createdMs: START_MS - HOUR_MS }));
        this.put("pods", { ...agent, key: `agent-${name}`, nodeName: name, phase: "running", ready: true });
        this.free.set(name, CORES * 1000 - agent.shape.requests.cpu);
      }
    }
    this.names = range(nodes).map((i) => `node${i}`);
  }

  put(of, after, key = after.key) {
    const before = this.state.get(of, key);
    this.state.set(of, key, after);
    this.tell({ kind: "changed", of, before, after });
  }

  tell(record) {
    this.writer?.take({ atMs: this.atMs, ...record }, this.state);
  }

  /** On the next node that has room. */
  start(like) {
    const { names, free } = this;
    const { cpu } = like.shape.requests;
    for (let tries = 0; free.get(names[++this.turn % names.length]) < cpu && tries < names.length; tries++);
    const nodeName = names[this.turn % names.length];
    free.set(nodeName, free.get(nodeName) - cpu);
    const name = `${like.name}-${this.made++}`;
    const bound = { ...like, key: name, name, nodeName, createdMs: this.atMs, scheduling: "other" };
    this.put("pods", { ...bound, phase: "running", ready: true });
    return bound;
  }

  stop({ key, nodeName, shape }) {
    this.free.set(nodeName, this.free.get(nodeName) + shape.requests.cpu);
    this.put("pods", undefined, key);
  }
}

/** It follows a daily curve with noise, as under an HPA, and is rolled out once, a quarter at a time. */
function* deployment(cluster, index, random) {
  const [name, cpu] = [`service${index}`, SIZES[index % SIZES.length]];
  const [peak, rolloutMs] = [PER_NODE.cores / PER_NODE.services / cpu, START_MS + random.next() * DAY_MS];
  const selector = selectorOf({ app: name });
  const overZones = { selector, topologyKey: ZONE_LABEL, maxSkew: 1, minDomains: 1, required: true };
  const spread = index % 5 === 0 ? [{ ...overZones, honorsAffinity: true, honorsTaints: false }] : [];
  const replicaSet = (hash) => {
    const [labels, owner] = [
      { app: name, [REVISION_LABEL]: hash },
      { kind: "ReplicaSet", name: `${name}-${hash}` },
    ];
    const [like, pods] = [pod(name, { cpu, memory: cpu * (2 + (index % 4)), labels, owner, spread }), []];
    return (replicas) => {
      const template = { shape: like.shape, labels };
      cluster.put("replicasets", { key: `default/${owner.name}`, replicas, selector: selectorOf(labels), template });
      while (pods.length < replicas) pods.push(cluster.start(like));
      for (const each of pods.splice(replicas)) cluster.stop(each);
    };
  };
  let [scale, next] = [replicaSet("old"), replicaSet("new")];
  for (;;) {
    const curve = 0.7 - 0.3 * Math.cos((2 * Math.PI * (cluster.atMs - START_MS)) / DAY_MS + 2);
    const replicas = Math.ceil(peak * curve * (0.98 + 0.04 * random.next()));
    const desiredHealthy = Math.floor(0.75 * replicas);
    cluster.put("poddisruptionbudgets", { key: `default/${name}`, namespace: "default", selector, desiredHealthy });
    scale(replicas);
    yield random.between(5, 15) * MINUTE_MS;
    if (!next || cluster.atMs < rolloutMs) continue;
    for (const quarter of [1, 2, 3, 4]) {
      next(Math.ceil((replicas * quarter) / 4));
      yield 30 * SECOND_MS;
      scale(Math.floor((replicas * (4 - quarter)) / 4));
    }
    [scale, next] = [next, undefined];
  }
}

function* job(cluster, index, random) {
  yield random.next() * DAY_MS;
  const [name, key] = [`job${index}`, `default/job${index}`];
  cluster.put("jobs", { key, replicas: 1 });
  const running = cluster.start(pod(name, { cpu: random.pick(SIZES), memory: 1, owner: { kind: "Job", name } }));
  yield random.between(1, 20) * MINUTE_MS;
  cluster.put("pods", { ...running, phase: "finished" });
  cluster.stop(running);
  cluster.put("jobs", undefined, key);
}

/** Resolves to the number of pods. */
export async function writeDay(directory, nodes, lengthMs = DAY_MS) {
  const [cluster, random] = [new RecordedCluster(Math.ceil(nodes * PEAK_NODES)), new Random(1, "day")];
  const due = range(DAY_MS / TICK_MS + 1).map(() => []);
  due[0] = [
    ...range(Math.ceil(nodes * PER_NODE.services)).map((i) => deployment(cluster, i, random)),
    ...range(nodes * PER_NODE.jobs).map((i) => job(cluster, i, random)),
  ];
  const writer = new HistoryWriter({ directory, maxBytes: GIB, clock: { now: () => cluster.atMs } });
  for (let tick = 0; tick <= lengthMs / TICK_MS; tick++) {
    cluster.atMs = START_MS + tick * TICK_MS;
    for (const script of due[tick]) {
      const { value: pauseMs, done } = script.next();
      if (!done) due[tick + Math.ceil(pauseMs / TICK_MS)]?.push(script);
    }
    cluster.writer = writer;
    cluster.tell({ kind: "sample", nodes, pending: 0, perHour: 0 });
    if (tick % 30 === 0) await writer.flush();
  }
  await writer.flush();
  return cluster.made;
}

/** Of all children that have ended. On a shared machine it says more than the clock does. */
function childrenCpuSeconds() {
  const [userTicks, systemTicks] = readFileSync("/proc/self/stat", "utf8").split(") ").at(-1).split(" ").slice(13, 15);
  return (Number(userTicks) + Number(systemTicks)) / 100;
}

export async function replay([command, ...args], nodes) {
  const { dir, remove } = temporaryFolder("replay");
  try {
    const pods = await writeDay(dir, nodes);
    const [startedMs, earlierCpuSeconds] = [performance.now(), childrenCpuSeconds()];
    const replaying = promisify(execFile)(command, [...args, "replay", dir, "--runs=1", "-o", "json"]);
    replaying.child.stderr.pipe(process.stderr);
    const { stdout } = await replaying;
    const { meanNodes, launches, evictions } = JSON.parse(stdout).replayed;
    const seconds = round((performance.now() - startedMs) / 1000, 1);
    const cpuSeconds = round(childrenCpuSeconds() - earlierCpuSeconds, 1);
    return { pods, seconds, cpuSeconds, meanNodes: Math.round(meanNodes), launches, evictions };
  } finally {
    remove();
  }
}
