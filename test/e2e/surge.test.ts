// Lone replicas on nodes that are retired, with the real Deployment, ReplicaSet and disruption controllers.
import assert from "node:assert/strict";
import { test } from "node:test";
import { EXTRA_RULES } from "../../src/manifests/rbac.ts";
import { NO_LOAD_BALANCER_LABEL } from "../../src/model/node.ts";
import { isSurged } from "../../src/model/pod.ts";
import { installClusterApi, startClusterApi } from "../fakes/clusterapi.ts";
import { pathOf } from "../support/api.ts";
import { startBellows } from "../support/bellows.ts";
import { startKubelets } from "../support/kubelets.ts";
import { deployment, disruptionBudget } from "../support/objects.ts";
import { startPlane } from "../support/plane.ts";
import { until } from "../support/wait.ts";

const FLAGS = [
  "--cloud-provider=clusterapi",
  "--surge-lone-replicas",
  "--scale-down-utilization-threshold=0",
  "--leader-elect=false",
];
const isReady = ({ status }) => status.conditions?.some(({ type, status }) => type === "Ready" && status === "True");

test("a lone replica moves with no downtime", async (t) => {
  const plane = await startPlane({ scheduler: true, controllers: true });
  const { api } = plane;
  const kubelets = await startKubelets(plane);
  await installClusterApi(plane);
  const cloud = await startClusterApi(plane, { kubelets });
  let bellows;
  t.after(async () => {
    await Promise.all([bellows?.stop(), cloud.stop()]);
    kubelets.stop();
    await plane.stop();
  });
  await cloud.addGroup({ name: "g", min: 1, size: 1 });
  await cloud.settle();
  cloud.run();

  // Pods of `web` become ready only when the test says so.
  const web = await api.create(deployment({ name: "web", cpu: 0.1, ready: false }));
  const once = deployment({ name: "once", cpu: 0.1 });
  await api.create({ ...once, spec: { ...once.spec, strategy: { type: "Recreate" } } });
  await api.create(disruptionBudget({ name: "web", minAvailable: 1 }));
  const makeReady = (pod) =>
    api.patch(`/api/v1/namespaces/default/pods/${pod.metadata.name}/status`, {
      status: { conditions: [{ type: "Ready", status: "True" }] },
    });
  const first = await until("both pods to run", () => kubelets.running("once")[0] && kubelets.running("web")[0]);
  await makeReady(first);
  // Without its revision label, this pod would drop out of its Service.
  await api.create(deployment({ name: "canary", cpu: 0.1 }));
  const canary = await until("the canary to run", () => kubelets.running("canary")[0]);
  const spec = { selector: canary.metadata.labels, ports: [{ port: 80 }] };
  await api.create({ apiVersion: "v1", kind: "Service", metadata: { name: "canary", namespace: "default" }, spec });
  const nodePath = `/api/v1/nodes/${first.spec.nodeName}`;
  const surged = () =>
    kubelets
      .pods()
      .filter(({ metadata }) => isSurged(metadata))
      .map(({ metadata }) => metadata.name);
  const retire = (value) => api.patch(nodePath, { metadata: { annotations: { "kube-bellows/retire": value } } });
  const second = () => kubelets.running("web").find(({ metadata }) => metadata.uid !== first.metadata.uid);

  bellows = await startBellows(plane, { flags: FLAGS });
  const { user } = bellows;
  await plane.grant(user.username, EXTRA_RULES.surgeLoneReplicas);

  await t.test("a second pod starts, and nothing is evicted while it is not ready", async () => {
    await retire("true");
    await bellows.until("a second pod", second);
    assert.deepEqual([surged(), kubelets.evictions()], [[first.metadata.name], []]);
    assert.equal((await api.find(nodePath)).metadata.labels[NO_LOAD_BALANCER_LABEL], undefined);
  });

  await t.test("after a kill, the next leader gives the pod back, even without the flag", async () => {
    await bellows.stop("SIGKILL");
    await retire(null);
    bellows = await startBellows(plane, { flags: FLAGS.filter((flag) => !flag.includes("surge")), user });
    await bellows.until("one pod", () => surged().length === 0 && kubelets.pods("web").length === 1);
    const [{ metadata }] = kubelets.pods("web");
    const gist = ({ uid, labels, ownerReferences }) => ({ uid, labels, ownerReferences });
    assert.deepEqual(gist(metadata), gist(first.metadata));
    await bellows.stop();
  });

  await t.test("the first pod is evicted once the second is ready, under a budget of minAvailable: 1", async () => {
    bellows = await startBellows(plane, { flags: FLAGS, user });
    await retire("true");
    const next = await bellows.until("a second pod", second);
    assert.deepEqual([surged(), kubelets.evictions()], [[first.metadata.name], []]);
    await makeReady(next);
    await bellows.until("the node to go", async () => !(await api.find(nodePath)));
    assert.deepEqual(
      kubelets
        .evictions()
        .map(({ app }) => app)
        .sort((a, b) => a.localeCompare(b)),
      ["canary", "once", "web"],
    );
    assert.deepEqual(
      kubelets.pods("web").map((pod) => [pod.metadata.name, isReady(pod)]),
      [[next.metadata.name, true]],
    );
    assert.deepEqual([kubelets.lost(), bellows.forbidden()], [[], []]);
  });

  await t.test("the Deployment was never written to", async () => {
    assert.equal((await api.find(pathOf(web))).metadata.generation, web.metadata.generation);
  });
});
