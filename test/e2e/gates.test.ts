// Gates, with the real scheduler and nodes that become ready one by one.
import assert from "node:assert/strict";
import { test } from "node:test";
import { GATE_TAINT } from "../../src/model/gate.ts";
import { hasTaint, NOT_READY_TAINT } from "../../src/model/taints.ts";
import { installClusterApi, startClusterApi } from "../fakes/clusterapi.ts";
import { startBellows } from "../support/bellows.ts";
import { startKubelets } from "../support/kubelets.ts";
import { replicaSet } from "../support/objects.ts";
import { startPlane } from "../support/plane.ts";
import { until } from "../support/wait.ts";

const NODES = 4;

test("the nodes of a mixed purchase take no pod until the last is ready", async (t) => {
  const plane = await startPlane({ scheduler: true, controllers: true });
  const { api } = plane;
  const kubelets = await startKubelets(plane);
  await installClusterApi(plane);
  const join = (node) => kubelets.join({ ...node, taints: [{ key: NOT_READY_TAINT, effect: "NoSchedule" }] });
  const cloud = await startClusterApi(plane, { kubelets: { ...kubelets, join } });
  let bellows;
  t.after(async () => {
    await Promise.all([bellows?.stop(), cloud.stop()]);
    kubelets.stop();
    await plane.stop();
  });
  await cloud.addGroup({ name: "general", cpu: 4, memory: "16Gi" });
  await cloud.addGroup({ name: "memory", cpu: 4, memory: "32Gi" });
  cloud.run();
  await api.create(replicaSet({ name: "large", cpu: 2.5, replicas: NODES }));
  await api.create(replicaSet({ name: "small", cpu: 1.5, replicas: NODES }));
  await until("the pods", () => kubelets.pending().filter(({ status }) => status.conditions).length === 2 * NODES);
  bellows = await startBellows(plane, { flags: ["--cloud-provider=clusterapi", "--leader-elect=false"] });

  const gated = async () =>
    (await api.find("/api/v1/nodes")).items.filter(({ spec }) => hasTaint(spec.taints ?? [], GATE_TAINT.key));
  const makeReady = ({ metadata, spec }) =>
    api.patch(`/api/v1/nodes/${metadata.name}`, {
      spec: { taints: spec.taints.filter(({ key }) => key !== NOT_READY_TAINT) },
    });
  await bellows.until("all nodes to be gated", async () => (await gated()).length === NODES);
  const [last, ...others] = await gated();
  await Promise.all(others.map(makeReady));
  await api.create(replicaSet({ name: "probe", cpu: 64, replicas: 1 }));
  await until("the scheduler to try a later pod", () => kubelets.pending("probe")[0]?.status.conditions);
  assert.deepEqual([kubelets.pending().length, (await gated()).length], [2 * NODES + 1, NODES]);

  await makeReady(last);
  await bellows.until("the gate to open", async () => (await gated()).length === 0);
  await bellows.until("pods to run", () => kubelets.running().length >= NODES);
  assert.deepEqual(bellows.forbidden(), []);
});
