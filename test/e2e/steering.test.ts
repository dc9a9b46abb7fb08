// Steering, with the real scheduler and the real ReplicaSet controller.
import assert from "node:assert/strict";
import { test } from "node:test";
import { EXTRA_RULES } from "../../src/manifests/rbac.ts";
import { DELETION_COST_ANNOTATION, SURPLUS_TAINT } from "../../src/model/steering.ts";
import { hasTaint } from "../../src/model/taints.ts";
import { installClusterApi, startClusterApi } from "../fakes/clusterapi.ts";
import { pathOf } from "../support/api.ts";
import { startBellows } from "../support/bellows.ts";
import { startKubelets } from "../support/kubelets.ts";
import { pod, replicaSet } from "../support/objects.ts";
import { startPlane } from "../support/plane.ts";
import { until } from "../support/wait.ts";

const FLAGS = ["--cloud-provider=clusterapi", "--scale-down-utilization-threshold=0.1", "--leader-elect=false"];
/** Pods of half a core on nodes of four. Left alone, the scheduler fills the last first and scale-in takes it last. */
const LOADS = [6, 6, 7, 4];

test("pods are steered off the least used node", async (t) => {
  const plane = await startPlane({ scheduler: true, controllers: true });
  const { api } = plane;
  const kubelets = await startKubelets(plane);
  await installClusterApi(plane);
  const cloud = await startClusterApi(plane, { kubelets });
  let bellows;
  let stirring;
  t.after(async () => {
    clearInterval(stirring);
    await Promise.all([bellows?.stop(), cloud.stop()]);
    kubelets.stop();
    await plane.stop();
  });
  await cloud.addGroup({ name: "g", min: 3, size: LOADS.length });
  await cloud.settle();
  cloud.run();

  const nodes = async () => (await api.find("/api/v1/nodes")).items;
  const names = (await nodes()).map(({ metadata }) => metadata.name);
  const last = names.at(-1);
  const surplus = async () =>
    (await nodes()).flatMap(({ metadata, spec }) =>
      hasTaint(spec.taints ?? [], SURPLUS_TAINT.key) ? metadata.name : [],
    );
  const podsOn = (name) => kubelets.running("web").filter(({ spec }) => spec.nodeName === name);
  const hasCost = ({ metadata }) => metadata.annotations?.[DELETION_COST_ANNOTATION] !== undefined;

  const web = { name: "web", cpu: 0.5 };
  for (const [n, nodeName] of names.entries())
    for (let i = 0; i < LOADS[n]; i++)
      await api.create(pod({ ...web, name: `web-${n}-${i}`, labels: { app: "web" }, nodeName }));
  const made = await api.create(replicaSet({ ...web, replicas: 23 }));
  const scale = async (replicas) => {
    await api.patch(pathOf(made), { spec: { replicas } });
    await until(`${replicas} pods to run`, () => kubelets.running("web").length === replicas);
  };
  await scale(23);

  // A pod that comes and goes keeps the trend alive.
  const ticker = await api.create(replicaSet({ name: "ticker", cpu: 0.25, replicas: 0, spec: { nodeName: names[2] } }));
  let ticks = 0;
  stirring = setInterval(
    () => void api.patch(pathOf(ticker), { spec: { replicas: ++ticks % 2 } }).catch(() => {}),
    1500,
  );

  bellows = await startBellows(plane, { flags: FLAGS });
  const { user } = bellows;

  await t.test("with Cluster Autoscaler's rights, the node is tainted and the scheduler fills the others", async () => {
    await bellows.until("a surplus node", async () => (await surplus()).length > 0);
    assert.deepEqual(await surplus(), [last]);
    await scale(24);
    assert.deepEqual([podsOn(last).length, kubelets.pods().filter(hasCost), bellows.forbidden()], [4, [], []]);
    assert.doesNotMatch(bellows.log(), /cannot be steered/);
  });

  await t.test(
    "with the right to patch pods, its pods get a cost, and --steer-pods=false removes every mark",
    async () => {
      await bellows.stop("SIGKILL");
      await plane.grant(user.username, EXTRA_RULES.podDeletionCost);
      bellows = await startBellows(plane, { flags: FLAGS, user });
      await bellows.until("the costs", () => podsOn(last).every(hasCost));
      await bellows.stop("SIGKILL");
      bellows = await startBellows(plane, { flags: [...FLAGS, "--steer-pods=false"], user });
      await bellows.until("no marks", async () => !kubelets.pods().some(hasCost) && (await surplus()).length === 0);
      await bellows.stop();
    },
  );

  await t.test("scale-in takes its pods first, and it goes with no eviction", async () => {
    bellows = await startBellows(plane, { flags: FLAGS, user });
    await bellows.until("the costs", () => podsOn(last).every(hasCost));
    await scale(20);
    assert.deepEqual(podsOn(last), []);
    await bellows.until("the node to go", async () => (await nodes()).length === 3);
    assert.deepEqual([kubelets.evictions(), kubelets.lost(), bellows.forbidden()], [[], [], []]);
  });
});
