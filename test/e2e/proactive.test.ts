// The real controllers and scheduler. A ResourceQuota keeps a ReplicaSet from creating all but its first pod.
import assert from "node:assert/strict";
import { test } from "node:test";
import { installClusterApi, startClusterApi } from "../fakes/clusterapi.ts";
import { startBellows } from "../support/bellows.ts";
import { startKubelets } from "../support/kubelets.ts";
import { replicaSet } from "../support/objects.ts";
import { startPlane } from "../support/plane.ts";
import { until } from "../support/wait.ts";

test("nodes are ready before a ReplicaSet has created their pods, up to the limit, and go with it", async (t) => {
  const plane = await startPlane({ scheduler: true, controllers: ["replicaset", "resourcequota"] });
  let kubelets, cloud, bellows;
  t.after(async () => {
    await Promise.all([bellows?.stop(), cloud?.stop()]);
    kubelets?.stop();
    await plane.stop();
  });
  const { api } = plane;
  const metadata = { name: "pods", namespace: "default" };
  const quota = await api.create({ apiVersion: "v1", kind: "ResourceQuota", metadata, spec: { hard: { pods: "1" } } });
  kubelets = await startKubelets(plane);
  await installClusterApi(plane);
  cloud = await startClusterApi(plane, { kubelets });
  await cloud.addGroup({ name: "pool", max: 9 });
  await cloud.settle();
  cloud.run();
  await until("the quota to apply", async () => (await api.get(quota)).status?.used?.pods === "0");
  const flags = ["--cloud-provider=clusterapi", "--enable-proactive-scaleup", "--pod-injection-limit=3"];
  bellows = await startBellows(plane, { flags });
  const sized = (count) =>
    bellows.until(`${count} nodes`, async () => (await api.list("/api/v1/nodes")).length === count);

  // One pod runs, and the limit allows for three of the other four.
  const web = await api.create(replicaSet({ name: "web", replicas: 5, cpu: 3 }));
  await sized(4);
  assert.equal(kubelets.pods("web").length, 1);

  await api.delete(quota);
  await api.patch(web, { spec: { replicas: 4 } });
  await bellows.until("4 pods to run", () => kubelets.running("web").length === 4);
  await api.patch(web, { spec: { replicas: 0 } });
  await sized(0);
  assert.deepEqual([cloud.peak("pool"), kubelets.evictions(), bellows.forbidden()], [4, [], []]);
  const events = await api.list("/api/v1/events?fieldSelector=involvedObject.kind=Pod");
  assert.deepEqual(
    events.filter(({ involvedObject }) => !involvedObject.name.startsWith("web-")),
    [],
  );
});
