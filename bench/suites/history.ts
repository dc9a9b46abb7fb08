// What --history-dir costs in a busy cluster: one process with it and one without watch the same changes.
// Runs that follow each other differ by more than the history costs.
import { randomBytes, randomUUID } from "node:crypto";
import { listSegments } from "../../src/history/segments.ts";
import { readExcerpt } from "../../src/history/story/tell.ts";
import { startBellows } from "../../test/support/bellows.ts";
import { temporaryFolder } from "../../test/support/processes.ts";
import { sleep } from "../../test/support/wait.ts";
import { largeCluster } from "../clusters.ts";
import { PATIENCE_MS, runTrial } from "../trial.ts";
import { podMaker, round, STATUSES, sum } from "../workloads.ts";

const NODES = 1000;
const DAY_SECONDS = 86_400;
/** Every pod is replaced about once in an hour and a half. */
const PODS_A_DAY = 500_000;
/** One new pod in this many is a Job of its own. The others are replicas of services that have budgets. */
const JOB_EVERY = 3;
/** So many pods are at some step of their start at any time. */
const PODS_STARTING = 60;
/** A segment ends at 16 MiB or after six hours, and the next starts with the whole state. */
const SEGMENT = { bytes: 16 * 2 ** 20, leastADay: 4 };
const SETTLE_MS = 4000;

const suffix = () => randomBytes(4).readUInt32BE().toString(36).padStart(5, "0").slice(-5);

/** Real names end in random letters, which do not compress. */
const renamed = (pod, name) => ({ ...pod, metadata: { ...pod.metadata, name: `${name}-${suffix()}` } });

function* withRealNames(objects) {
  for (const object of objects)
    yield object.kind === "Pod" ? renamed(object, object.metadata.ownerReferences[0].name) : object;
}

function jobPod(old, serial) {
  const [name, uid] = [`task-${serial}-${suffix()}`, randomUUID()];
  const labels = { "batch.kubernetes.io/controller-uid": uid, "controller-uid": uid, "job-name": name };
  const pod = renamed(podMaker({ name: "task", cores: 0.5, gib: 1 })(0, old.spec.nodeName), name);
  const ownerReferences = [{ apiVersion: "batch/v1", kind: "Job", name, uid, controller: true }];
  const template = { metadata: { labels }, spec: { ...pod.spec, nodeName: undefined } };
  const spec = { completions: 1, selector: { matchLabels: { "batch.kubernetes.io/controller-uid": uid } }, template };
  const job = { apiVersion: "batch/v1", kind: "Job", metadata: { name, namespace: "default", uid }, spec };
  return { job, pod: { ...pod, metadata: { ...pod.metadata, labels, ownerReferences } } };
}

/** One pod ends and another takes its room, in the steps that a controller, the scheduler and a kubelet take. */
function* turnover(store, old, serial) {
  const { name: service } = old.metadata.ownerReferences[0];
  const { uid: _, resourceVersion: __, ...metadata } = old.metadata;
  const { job, pod } = serial % JOB_EVERY === 0 ? jobPod(old, serial) : { pod: renamed({ ...old, metadata }, service) };
  pod.metadata.creationTimestamp = new Date().toISOString().replace(/\.\d+/, "");
  const budget = store.get("poddisruptionbudgets", { namespace: "default", name: service });
  const setHealthy = (missing) =>
    store.put({
      ...budget,
      status: { ...budget.status, currentHealthy: 100 - missing, disruptionsAllowed: 10 - missing },
    });

  const ending = { ...old, metadata: { ...old.metadata, deletionTimestamp: pod.metadata.creationTimestamp } };
  store.put(ending);
  yield setHealthy(1);
  yield store.put({ ...ending, status: { phase: "Succeeded" } });
  yield store.delete(ending);
  if (job) store.put(job);
  yield store.put({ ...pod, spec: { ...pod.spec, nodeName: undefined }, status: STATUSES.untried });
  yield store.put({ ...pod, status: STATUSES.bound });
  yield store.put({ ...pod, status: { ...STATUSES.bound, phase: "Running" } });
  store.put(pod);
  setHealthy(0);
  // A Job's own end would come after the run, so it is put here to be counted.
  if (job)
    store.delete(store.put({ ...job, status: { succeeded: 1, conditions: [{ type: "Complete", status: "True" }] } }));
}

/** Returns how many pods were replaced. */
async function churn(store, seconds) {
  const pods = [...store.collection("pods").objects.values()];
  const under = [];
  const startedMs = Date.now();
  let begun = 0;
  for (let elapsed = 0; elapsed < seconds || under.length > 0; elapsed = (Date.now() - startedMs) / 1000) {
    for (; begun < (Math.min(elapsed, seconds) * PODS_A_DAY) / DAY_SECONDS; begun++)
      under.push(turnover(store, pods.splice(Math.floor(Math.random() * pods.length), 1)[0], begun));
    const steps = elapsed < seconds ? Math.ceil(under.length / PODS_STARTING) : under.length;
    for (let step = 0; step < steps; step++) {
      const index = Math.floor(Math.random() * under.length);
      if (under[index]?.next().done) under.splice(index, 1);
    }
    await sleep(25);
  }
  return begun;
}

/** Each keeps a status of its own, and neither waits for the other's lease. */
const flagsOf = (name) => ["--leader-elect=false", `--status-config-map-name=${name}`];

function trial(command, seconds, directory) {
  const { groups, objects } = largeCluster(NODES, { budgets: true });
  const bytes = async () => sum((await listSegments(directory)).map((segment) => segment.bytes));
  return runTrial(command, { server: "light", groups, objects: withRealNames(objects) }, async ({ plane, start }) => {
    const recording = await start([...flagsOf("with"), `--history-dir=${directory}`]);
    const flags = ["--cloud-provider=clusterapi", ...flagsOf("without")];
    const control = await startBellows(plane, { command, flags, user: plane, hurry: false, timeoutMs: PATIENCE_MS });
    try {
      await sleep(SETTLE_MS);
      const stateBytes = await bytes();
      const [pair, startedMs] = [[control, recording], Date.now()];
      const before = pair.map((each) => each.cpuSeconds());
      const pods = await churn(plane.objects, seconds);
      await sleep(1500);
      const cores = pair.map((each, i) => (each.cpuSeconds() - before[i]) / ((Date.now() - startedMs) / 1000));
      return { cores, stateBytes, bytesPerPod: ((await bytes()) - stateBytes) / pods, controlMiB: control.peakMiB() };
    } finally {
      await control.stop();
    }
  });
}

export async function history(command, seconds) {
  const { dir, remove } = temporaryFolder("history");
  try {
    const { cores, stateBytes, bytesPerPod, peakMiB, controlMiB } = await trial(command, seconds, dir);
    const [coresWithout, coresWith] = cores;
    const changeBytes = bytesPerPod * PODS_A_DAY;
    const segments = Math.max(SEGMENT.leastADay, changeBytes / (SEGMENT.bytes - stateBytes));
    const readFromMs = performance.now();
    await readExcerpt(dir, { kind: "node", name: "any" });
    return {
      coresWithout: round(coresWithout, 4),
      coresWith: round(coresWith, 4),
      percentMoreCpu: round(100 * (coresWith / coresWithout - 1), 1),
      peakMiBWithout: controlMiB,
      peakMiBWith: peakMiB,
      stateMB: round(stateBytes / 1e6),
      bytesPerPod: Math.round(bytesPerPod),
      megabytesADay: Math.round((changeBytes + segments * stateBytes) / 1e6),
      storySeconds: round((performance.now() - readFromMs) / 1000),
    };
  } finally {
    remove();
  }
}
