// One configuration file, given to the real kube-scheduler and to a running Bellows.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { installClusterApi, startClusterApi } from "../fakes/clusterapi.ts";
import { runBellows, startBellows } from "../support/bellows.ts";
import { startKubelets } from "../support/kubelets.ts";
import { pod } from "../support/objects.ts";
import { startPlane } from "../support/plane.ts";
import { launch } from "../support/processes.ts";
import { kubeBinaries } from "../support/tools.ts";

const blue = { nodeSelectorTerms: [{ matchExpressions: [{ key: "colour", operator: "In", values: ["blue"] }] }] };
const pluginConfig = [
  { name: "NodeAffinity", args: { addedAffinity: { requiredDuringSchedulingIgnoredDuringExecution: blue } } },
  { name: "NodeResourcesFit", args: { ignoredResources: ["example.com/licence"] } },
];

test("a running Bellows buys what the scheduler's profile accepts, and explain knows the profile", async (t) => {
  const stops = [];
  t.after(async () => {
    for (const part of stops.toReversed()) await part.stop();
  });
  const started = async (part) => stops[stops.push(await part) - 1];
  const plane = await started(startPlane());
  const { api, kubeconfig } = plane;
  const file = path.join(plane.dir, "scheduler.json");
  fs.writeFileSync(
    file,
    JSON.stringify({
      apiVersion: "kubescheduler.config.k8s.io/v1",
      kind: "KubeSchedulerConfiguration",
      clientConnection: { kubeconfig },
      leaderElection: { leaderElect: false },
      profiles: [{ schedulerName: "only-blue", pluginConfig }],
    }),
  );
  const program = path.join(await kubeBinaries(), "kube-scheduler");
  await started(launch(program, [`--config=${file}`, "--secure-port=0"], { logFile: `${file}.log` }));
  const kubelets = await started(startKubelets(plane));
  await installClusterApi(plane);
  const cloud = await started(startClusterApi(plane, { kubelets }));
  await cloud.addGroup({ name: "plain", size: 1, min: 1 });
  await cloud.addGroup({ name: "blue", labels: { colour: "blue" } });
  await cloud.settle();
  cloud.run();

  const flags = ["--cloud-provider=clusterapi", "--leader-elect=false", `--scheduler-config-file=${file}`];
  const bellows = await started(startBellows(plane, { flags }));
  const spec = { schedulerName: "only-blue" };
  await api.create(pod({ name: "p", cpu: 1, extended: { "example.com/licence": "1" }, spec }));
  await bellows.until("the pod's node", async () => (await api.get("/api/v1/namespaces/default/pods/p")).spec.nodeName);
  assert.deepEqual([await cloud.target("plain"), await cloud.target("blue")], [1, 1]);
  assert.deepEqual(bellows.forbidden(), []);

  const { stdout } = await runBellows(["explain", "pod/p"], { env: { KUBECONFIG: kubeconfig } });
  assert.match(stdout, /It follows the scheduler profile only-blue/);
});
