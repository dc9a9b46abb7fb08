// A scale-up and a drain on other releases of Kubernetes: the oldest, or those in KUBE_RELEASES, such as "1.22.4 1.29.4".
import assert from "node:assert/strict";
import { test } from "node:test";
import { installClusterApi, startClusterApi } from "../fakes/clusterapi.ts";
import { BRISK_TIMERS, runBellows, startBellows } from "../support/bellows.ts";
import { startKubelets } from "../support/kubelets.ts";
import { disruptionBudget, replicaSet } from "../support/objects.ts";
import { startPlane } from "../support/plane.ts";
import { OLDEST_KUBERNETES_VERSION, serversOf, toolOrSkip } from "../support/tools.ts";

for (const release of (process.env.KUBE_RELEASES ?? OLDEST_KUBERNETES_VERSION).split(" ")) {
  test(`on Kubernetes ${release} it grows a group, obeys a budget and drains a node`, async (t) => {
    if (!(await toolOrSkip(t, `Kubernetes ${release}`, process.env, () => serversOf(release)))) return;
    const plane = await startPlane({ release, scheduler: true, controllers: true });
    const { api } = plane;
    const kubelets = await startKubelets(plane);
    let bellows;
    t.after(async () => {
      await bellows?.stop();
      kubelets.stop();
      await plane.stop();
    });
    await installClusterApi(plane);
    const cloud = await startClusterApi(plane, { kubelets });
    await cloud.addGroup({ name: "a" });
    const apiVersion = (await api.get("/apis/policy")).preferredVersion.groupVersion;
    const budget = await api.create({ ...disruptionBudget({ name: "web", minAvailable: 2 }), apiVersion });
    bellows = await startBellows(plane, { flags: ["--cloud-provider=clusterapi", ...BRISK_TIMERS] });
    const hasSize = (size) => bellows.until(`${size} nodes`, async () => (await cloud.target("a")) === size);
    const run = (app) => bellows.until(`${app} to run`, () => kubelets.running(app).length === 2);

    const filler = await api.create(replicaSet({ name: "filler", replicas: 2, cpu: 2.5 }));
    await hasSize(2);
    await cloud.settle();
    await run("filler");
    await api.create(replicaSet({ name: "web", replicas: 2, cpu: 1 }));
    await run("web");
    await api.patch(filler, { spec: { replicas: 0 } });
    await bellows.until("the budget to hold the nodes", async () =>
      (await api.list("/api/v1/events")).some(({ message }) => /protected by PodDisruptionBudget/.test(message)),
    );
    const explained = await runBellows(["plan", `--kubeconfig=${plane.kubeconfig}`]);
    assert.match(explained.stdout, /2 nodes held.*disruption budget/s, explained.stderr);

    await api.patch(budget, { spec: { minAvailable: 1 } });
    await hasSize(1);
    await cloud.settle();
    await run("web");
    const evictions = plane.calls(bellows.user.username).filter(({ path }) => path.endsWith("/eviction"));
    assert.deepEqual([evictions.map(({ status }) => status), kubelets.lost(), bellows.forbidden()], [[201], [], []]);
    assert.doesNotMatch(bellows.log(), /^[WE]\d{4} /m);
  });
}
