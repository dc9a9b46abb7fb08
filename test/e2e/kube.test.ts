import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { createClient } from "../../src/kube/client.ts";
import { KubeCluster } from "../../src/kube/cluster.ts";
import { collectionOf } from "../../src/kube/follow.ts";
import { leadWhile } from "../../src/kube/lease.ts";
import { KINDS } from "../../src/kube/project/resources.ts";
import { projectTemplate } from "../../src/kube/project/template.ts";
import { list, reflect } from "../../src/kube/watch.ts";
import { EXTRA_RULES } from "../../src/manifests/rbac.ts";
import { DELETION_COST_ANNOTATION } from "../../src/model/steering.ts";
import { PRIORITY_CONFIG_MAP } from "../../src/model/workloads.ts";
import { systemClock } from "../../src/ports/clock.ts";
import { childOf } from "../../src/ports/signal.ts";
import { richNode, richPod, richStatus, richTemplate, SECRET } from "../kube/rich-objects.ts";
import { configMap, disruptionBudget, node, pod, rule } from "../support/objects.ts";
import { startPlane } from "../support/plane.ts";
import { recordingLog } from "../support/provider-context.ts";
import { upstreamRights } from "../support/upstream-rights.ts";
import { eventually, sleep, until } from "../support/wait.ts";

const LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/cluster-autoscaler";
const STATUS = "cluster-autoscaler-status";
const BULK_PODS = 2100;
const hurried = { now: Date.now, sleep: (ms, signal) => systemClock.sleep(Math.min(ms, 300), signal) };
let plane, api, chartUser;

before(async () => {
  const preload = Array.from({ length: BULK_PODS }, (_, i) => pod({ name: `bulk-${i}`, nodeName: "bulk" }));
  plane = await startPlane({ preload, apiServerFlags: ["--disable-admission-plugins=DefaultTolerationSeconds"] });
  api = plane.api;
  chartUser = await plane.user("chart", upstreamRights());
});
after(() => plane?.stop());

const clientOf = (user, protobuf = true) =>
  createClient({ kubeconfig: user.kubeconfig, protobuf, userAgent: "test" }, { env: {} });

async function open(t, user = chartUser, protobuf = true) {
  const [stopping, log, changes] = [new AbortController(), recordingLog(), []];
  t.after(() => stopping.abort());
  const client = await clientOf(user, protobuf);
  const cluster = new KubeCluster({ client, namespace: "kube-system", statusName: STATUS, log, clock: hurried });
  cluster.onChange((change) => changes.push(change));
  const started = cluster.start(stopping.signal);
  started.catch(() => {});
  const complaints = () => log.lines.filter((line) => /^(warn|error)/.test(line));
  const podNamed = (name) => [...cluster.state.all("pods").values()].find((fact) => fact.name === name);
  return { cluster, started, changes, complaints, podNamed, signal: stopping.signal };
}

async function started(...args) {
  const view = await open(...args);
  await view.started;
  return view;
}

test("protobuf and JSON give equal facts, by list and by watch", async (t) => {
  const watching = await started(t);
  const scheduling = "scheduling.k8s.io/v1";
  const low = { metadata: { name: "low" }, value: -20, preemptionPolicy: "Never" };
  await api.create({ apiVersion: scheduling, kind: "PriorityClass", ...low });
  const runtime = { metadata: { name: "vm" }, handler: "vm", overhead: { podFixed: { memory: "64Mi" } } };
  await api.create({ apiVersion: "node.k8s.io/v1", kind: "RuntimeClass", ...runtime });
  const ownerReferences = [{ apiVersion: "apps/v1", kind: "ReplicaSet", name: "rich", uid: "u1", controller: true }];
  const spec = { nodeName: "rich", priorityClassName: "low", runtimeClassName: "vm" };
  const bound = await api.create(richPod("bound", spec, { ownerReferences }));
  await api.patchStatus(bound, richStatus);
  await api.delete(bound);
  await api.create(richPod("gated", { schedulingGates: [{ name: "quota" }] }));
  const conditions = [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }];
  await api.patchStatus(await api.create(richPod("stuck")), { conditions, nominatedNodeName: "rich" });
  await api.create(richNode("rich", "cloud:///rich"));
  await api.create(richNode("anonymous", undefined));

  const [binary, text] = [await started(t), await started(t, chartUser, false)];
  for (const kind of ["pods", "nodes"]) {
    assert.deepEqual(binary.cluster.state.all(kind), text.cluster.state.all(kind));
    await eventually(() => assert.deepEqual(watching.cluster.state.all(kind), text.cluster.state.all(kind)));
  }
  const { shape, traits, devices, deletionMs } = binary.podNamed("bound");
  const requests = { cpu: 2100, "ephemeral-storage": 4e9, memory: 2 ** 33 + 2 ** 26, "nvidia.com/gpu": 1 };
  assert.deepEqual([shape.requests, shape.priority, shape.preempts], [requests, -20, false]);
  assert.deepEqual([traits.localVolumes, devices[1].claim, shape.inlineDisks.length], [["logs"], "own-x7", 5]);
  assert.ok(deletionMs > Date.now());
  assert.deepEqual(
    ["gated", "stuck"].map((name) => binary.podNamed(name).scheduling),
    ["gated", "unschedulable"],
  );
  assert.deepEqual(binary.cluster.state.get("nodes", "anonymous").addresses, ["10.0.0.7"]);
  assert.equal(binary.cluster.state.loadOf("bulk").pods.size, BULK_PODS);
  assert.ok(!JSON.stringify(text.podNamed("bound")).includes(SECRET));
  assert.deepEqual(binary.complaints(), []);

  const client = await clientOf(chartUser);
  const seen = [];
  await list(client, collectionOf(client, "pods"), (object) => seen.push(object), binary.signal);
  assert.ok(
    seen.every(({ spec }) => spec.containers[0].image === undefined),
    "the list came as protobuf",
  );
});

test("a template has the shape of the pod that the API server makes from it", async (t) => {
  await api.create(richPod("from-template"));
  const { podNamed } = await started(t);
  assert.deepEqual(projectTemplate(richTemplate, "default").shape, podNamed("from-template").shape);
});

test("every write works within the rights of the upstream chart", async (t) => {
  await api.create(node({ name: "n1", annotations: { keep: "me" }, taints: [{ key: "own", effect: "NoSchedule" }] }));
  await api.create(pod({ name: "waiting" }));
  const { cluster, signal } = await started(t);

  const edits = ["a", "b", "c"].map((key) => ({ addTaints: [{ key, value: "1", effect: "NoSchedule" }] }));
  edits.push({ unschedulable: true, annotations: { "kube-bellows/note": "x" } });
  const outcomes = await Promise.all(edits.map((edit) => cluster.editNode("n1", () => edit, signal)));
  assert.deepEqual(outcomes, Array(4).fill({ kind: "done" }));
  const edited = cluster.state.get("nodes", "n1");
  assert.deepEqual([edited.taints.map(({ key }) => key).sort(), edited.unschedulable], [["a", "b", "c", "own"], true]);
  const undo = { removeTaints: ["a", "b", "c"], unschedulable: false, annotations: { "kube-bellows/note": null } };
  await cluster.editNode("n1", () => undo, signal);
  const { metadata, spec } = await api.get("/api/v1/nodes/n1");
  assert.deepEqual([metadata.annotations, spec], [{ keep: "me" }, { taints: [{ key: "own", effect: "NoSchedule" }] }]);
  assert.deepEqual(await cluster.editNode("n2", () => undo, signal), { kind: "gone" });

  assert.equal(await cluster.readStatus(signal), undefined);
  const documents = [{ a: "1", b: "1" }, { b: "2" }, { b: "3" }].map((data) => ({ annotations: { at: data.b }, data }));
  await Promise.all(documents.map((document) => cluster.writeStatus(document, signal)));
  assert.deepEqual(await cluster.readStatus(signal), { annotations: { at: "3" }, data: { a: "1", b: "3" } });

  const aboutStatus = { apiVersion: "v1", kind: "ConfigMap", name: STATUS, namespace: "kube-system" };
  for (const about of [aboutStatus, { apiVersion: "v1", kind: "Node", name: "n1" }]) {
    cluster.recordEvent({ about, type: "Normal", reason: "ScaleDown", message: "m" });
  }
  const events = () => api.list("/api/v1/events?fieldSelector=source=cluster-autoscaler");
  await until("both events", async () => (await events()).length === 2);
  const { uid } = (await api.get(configMap(STATUS))).metadata;
  assert.ok((await events()).some(({ involvedObject }) => involvedObject.uid === uid));
  assert.deepEqual(plane.forbidden(chartUser.username), []);
});

test("a nomination needs no further right, and yields to whatever happened to the pod since it was read", async (t) => {
  const names = ["open", "preempting", "placed", "replaced"];
  const made = await Promise.all(names.map((name) => api.create(richPod(name))));
  const { cluster, podNamed, signal } = await started(t);
  const stale = names.map(podNamed);
  await api.patchStatus(made[1], { nominatedNodeName: "theirs" });
  const target = { kind: "Node", name: "elsewhere" };
  await api.call("POST", "/api/v1/namespaces/default/pods/placed/binding", { metadata: { name: "placed" }, target });
  await api.delete(made[3]);
  await api.create(richPod("replaced"));

  const outcomes = await Promise.all(stale.map((each) => cluster.nominate(each, "ours", signal)));
  assert.deepEqual(
    outcomes.map(({ kind }) => kind),
    ["done", "done", "done", "gone"],
  );
  const now = await Promise.all(made.map((each) => api.get(each)));
  assert.deepEqual(
    now.map(({ status }) => status.nominatedNodeName),
    ["ours", "theirs", undefined, undefined],
  );
  assert.deepEqual([now[0].spec, now[0].metadata.annotations], [made[0].spec, made[0].metadata.annotations]);
  assert.deepEqual(plane.forbidden(chartUser.username), []);
});

test("a deletion cost needs the right to patch pods, and yields to one that was set since the pod was read", async (t) => {
  const names = ["costless", "ranked", "reborn"];
  const made = await Promise.all(names.map((name) => api.create(pod({ name, annotations: { other: "kept" } }))));
  const chart = await started(t);
  const stale = names.map(chart.podNamed);
  const patcher = await plane.user("patcher", upstreamRights());
  await plane.grant(patcher.username, EXTRA_RULES.podDeletionCost);
  const { cluster, signal } = await started(t, patcher);
  assert.deepEqual([await chart.cluster.mayPatchPods(signal), await cluster.mayPatchPods(signal)], [false, true]);

  await api.patch(made[1], { metadata: { annotations: { [DELETION_COST_ANNOTATION]: "7" } } });
  await api.delete(made[2]);
  await api.create(pod({ name: "reborn" }));
  const annotationsAfter = async (cost) => {
    const outcomes = await Promise.all(stale.map((each) => cluster.setDeletionCost(each, cost, signal)));
    assert.deepEqual(
      outcomes.map(({ kind }) => kind),
      ["done", "done", "gone"],
    );
    return Promise.all(made.map(async (each) => (await api.get(each)).metadata.annotations));
  };
  const costing = (cost) => ({ other: "kept", [DELETION_COST_ANNOTATION]: cost });
  assert.deepEqual(await annotationsAfter(-1002), [costing("-1002"), costing("7"), undefined]);
  assert.deepEqual(await annotationsAfter(undefined), [{ other: "kept" }, costing("7"), undefined]);
});

test("an eviction obeys budgets and spares a namesake", async (t) => {
  const { cluster, signal } = await started(t);
  const run = async () => api.patchStatus(await api.create(pod({ name: "db", nodeName: "e1" })), { phase: "Running" });
  const first = await run();
  const [old] = await cluster.readPodsOn("e1", signal);
  await api.delete(first, { gracePeriodSeconds: 0 });
  assert.deepEqual(await cluster.evict(old, 30, signal), { kind: "gone" });
  const second = await run();
  assert.deepEqual(await cluster.evict(old, 30, signal), { kind: "gone" });
  assert.equal((await api.get(second)).metadata.deletionTimestamp, undefined);

  const [current] = await cluster.readPodsOn("e1", signal);
  const budget = await api.create(disruptionBudget({ name: "db", minAvailable: 1 }));
  await api.patchStatus(budget, { observedGeneration: 1, desiredHealthy: 1 });
  assert.match((await cluster.evict(current, 30, signal)).message, /disruption budget db needs 1/);
  assert.deepEqual(await cluster.evict(old, 30, signal), { kind: "gone" });
  await api.delete(budget);
  assert.deepEqual(await cluster.evict(current, 7, signal), { kind: "done" });
  assert.equal((await api.get(second)).metadata.deletionGracePeriodSeconds, 7);
});

test("missing rights are named: essential ones stop the start, and optional ones do not", async (t) => {
  const withheld = ["pods", "volumeattachments", "configmaps"];
  const granted = KINDS.filter((kind) => !withheld.includes(kind));
  const namespaced = { "kube-system": [rule("", ["configmaps"], ["get"], [PRIORITY_CONFIG_MAP])] };
  const rules = [
    {
      apiGroups: ["", "apps", "batch", "policy", "storage.k8s.io", "resource.k8s.io"],
      resources: granted,
      verbs: ["list", "watch"],
    },
  ];
  const user = await plane.user("older", { rules, namespaced });
  const { cluster, started, complaints } = await open(t, user);
  await eventually(() => assert.match(cluster.problem(), /^cannot list pods: pods is forbidden[^;]*$/));

  await plane.grant(user.username, [rule("", ["pods"], ["list", "watch"])]);
  await started;
  assert.equal(cluster.problem(), undefined);
  assert.deepEqual([...cluster.state.unread], ["volumeattachments"]);
  await api.create(configMap(PRIORITY_CONFIG_MAP, { priorities: "1: [a]" }));
  await until("the polled ConfigMap", () => cluster.state.get("configmaps", PRIORITY_CONFIG_MAP));

  await plane.grant(user.username, [rule("storage.k8s.io", ["volumeattachments"], ["list", "watch"])]);
  await until("the new right", () => cluster.state.unread.size === 0);
  assert.deepEqual(
    complaints()
      .map((line) => /^\w+: [\w ]+/.exec(line)[0])
      .sort(),
    ["error: Not allowed to list pods", "warn: Not allowed to list volumeattachments"],
  );
});

async function candidate(t, identity, timing = {}) {
  const stopping = new AbortController();
  const self = { leading: undefined, stop: () => (stopping.abort(), self.ended) };
  const options = {
    namespace: "kube-system",
    name: "cluster-autoscaler",
    leaseMs: 60_000,
    renewMs: 40_000,
    retryMs: 100,
  };
  const client = await clientOf(chartUser);
  self.ended = leadWhile(
    { ...options, ...timing, client, identity, log: recordingLog() },
    stopping.signal,
    (leading) => {
      self.leading = leading;
      return systemClock.sleep(Infinity, leading);
    },
  );
  t.after(self.stop);
  return self;
}

test("a lease passes on at once at a clean stop, and a usurped leader stops", async (t) => {
  const first = await candidate(t, "first");
  await until("the first to lead", () => first.leading);
  const second = await candidate(t, "second");
  await sleep(400);
  assert.equal(second.leading, undefined);
  assert.equal(await first.stop(), "stopped");
  await until("the second to lead", () => second.leading, 30_000);
  const { spec } = await api.get(LEASE);
  assert.deepEqual([spec.holderIdentity, spec.leaseTransitions, spec.leaseDurationSeconds], ["second", 1, 60]);

  await api.patch(LEASE, { spec: { holderIdentity: "usurper" } });
  assert.equal(await second.ended, "lost");
  assert.equal((await api.get(LEASE)).spec.holderIdentity, "usurper");
});

test("a leader that was frozen past its deadline writes nothing, though no timer has fired yet", async (t) => {
  await api.delete(LEASE);
  const { cluster } = await started(t);
  const leader = await candidate(t, "frozen", { leaseMs: 3000, renewMs: 2000 });
  await until("the lead", () => leader.leading);
  const { signal } = childOf(leader.leading);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2100);
  assert.equal(signal.aborted, true);
  const outcome = await cluster.writeStatus({ annotations: {}, data: { late: "1" } }, signal);
  assert.match(outcome.message, /not renewed in time/);
  assert.equal(await leader.ended, "lost");
});

test("a watch that works passes its probe, also when the server has moved on without it", async (t) => {
  const finished = await api.patchStatus(await api.create(pod({ name: "finished" })), { phase: "Succeeded" });
  const { cluster, signal } = await started(t);
  await api.delete(finished);
  assert.deepEqual(new Set(await Promise.all(KINDS.map((kind) => cluster.probeWatch(kind, signal)))), new Set([true]));
});

test("a lease expires by the local clock, whatever time it states", async (t) => {
  for (const renewTime of ["2001-01-01T00:00:00.000000Z", "2099-01-01T00:00:00.000000Z"]) {
    await api.patch(LEASE, { spec: { holderIdentity: "dead", leaseDurationSeconds: 1, renewTime } });
    const beganMs = performance.now();
    const heir = await candidate(t, "heir");
    await until("the heir to lead", () => heir.leading);
    assert.ok(performance.now() - beganMs > 1000);
    await heir.stop();
  }
});

test("a restart of the API server ends the lead, and the view recovers without losing a fact", async (t) => {
  const { cluster, changes, podNamed, signal } = await started(t);
  const client = await clientOf(chartUser);
  const faults = [];
  await new Promise((live) => {
    const sink = { beginList() {}, put() {}, remove() {}, endList() {}, live, failed: (f) => faults.push(f.status) };
    void reflect(client, collectionOf(client, "pods"), sink, { signal, clock: hurried });
  });
  const leader = await candidate(t, "leader", { leaseMs: 4000, renewMs: 3000 });
  await until("the lead", () => leader.leading);
  changes.length = 0;

  await plane.restartApiServer(async () => {
    await until("the problem", () => /cannot watch/.test(cluster.problem() ?? ""));
    await plane.store([pod({ name: "meanwhile" })]);
    assert.equal(await leader.ended, "lost");
  });
  await until("the pod that came meanwhile", () => podNamed("meanwhile") && cluster.problem() === undefined);
  await until(
    () => `410 after ${faults.join()}`,
    () => faults.includes(410),
  );
  const podChanges = changes.filter(({ kind }) => kind === "pods");
  assert.deepEqual(
    podChanges.map(({ before, after }) => [before, after.name]),
    [[undefined, "meanwhile"]],
  );
  await api.delete(pod({ name: "meanwhile" }));
  await until("the deletion", () => !podNamed("meanwhile") && cluster.state.unread.size === 0);
});
