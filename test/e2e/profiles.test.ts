// Compares the filters and each plugin's score with the real kube-scheduler's, under five profiles.
// For a long run: SCHEDULER_ROUNDS=10, and SCHEDULER_SEED for the first round's seed.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { createClient } from "../../src/kube/client.ts";
import { KubeCluster } from "../../src/kube/cluster.ts";
import { checkRelease } from "../../src/kube/versions.ts";
import { parseSchedulerConfig } from "../../src/policy/scheduler-config.ts";
import { systemClock as clock } from "../../src/ports/clock.ts";
import { silentLog as log } from "../../src/ports/log.ts";
import { ClusterSimulation } from "../../src/scheduling/cluster-simulation.ts";
import { SCORE_PLUGINS, scoreHosts } from "../../src/scheduling/scoring.ts";
import { FIXTURES } from "../scheduling/random-objects.ts";
import { randomPreferences } from "../scheduling/random-preferences.ts";
import { startPlane } from "../support/plane.ts";
import { launch } from "../support/processes.ts";
import { kubeBinaries } from "../support/tools.ts";
import { inParallel, until } from "../support/wait.ts";

const ROUNDS = Number(process.env.SCHEDULER_ROUNDS ?? 1);
const FIRST_SEED = Number(process.env.SCHEDULER_SEED ?? 1);
const CONFIG = fs.readFileSync(new URL("../scheduling/scheduler-config.yaml", import.meta.url), "utf8");
const SCORE_LINE = /"Plugin scored node for pod" pod="[^/]+\/([^"]+)" plugin="(\w+)" node="([^"]+)" score=(\d+)/g;

/** The scheduler logs each weighted score. `scores` gives them by pod, node and plugin. */
async function startScheduler(plane, name) {
  const [config, logFile] = ["json", "log"].map((ending) => path.join(plane.dir, `${name}.${ending}`));
  const clientConnection = { kubeconfig: plane.kubeconfig, qps: 1000, burst: 1000 };
  fs.writeFileSync(config, JSON.stringify({ ...parse(CONFIG), clientConnection }));
  const flags = [`--config=${config}`, "--secure-port=0", "--vmodule=schedule_one=10"];
  const scheduler = launch(path.join(await kubeBinaries(), "kube-scheduler"), flags, { logFile });
  const scores = () => {
    const byPod = {};
    for (const [, pod, plugin, node, score] of fs.readFileSync(logFile, "utf8").matchAll(SCORE_LINE)) {
      ((byPod[pod] ??= {})[node] ??= {})[plugin] = Number(score);
    }
    return byPod;
  };
  return { scheduler, scores };
}

/** What Bellows makes of a pod that the scheduler has just bound or refused. */
function predict(state, pod) {
  const simulation = new ClusterSimulation(state);
  if (pod.nodeName) simulation.removePod(pod, simulation.host(pod.nodeName));
  const hosts = [...simulation.hosts()].filter((host) => simulation.fits(pod, host));
  assert.deepEqual(
    hosts,
    [...simulation.hosts()].filter((host) => !simulation.check(pod, host)),
  );
  const scores = SCORE_PLUGINS.map((plugin) => [plugin, scoreHosts(simulation, pod, hosts, undefined, [plugin])]);
  return { pod, nodes: hosts.map(({ name }) => name), scores };
}

test("Bellows and kube-scheduler agree on filters and scores under each profile", async (t) => {
  const plane = await startPlane();
  const { api, kubeconfig } = plane;
  const watching = new AbortController();
  t.after(() => {
    watching.abort();
    return plane.stop();
  });
  const profiles = parseSchedulerConfig(CONFIG, "config");
  const client = await createClient({ kubeconfig, protobuf: true, userAgent: "test" }, { env: {}, clock });
  const optionalKinds = ["services"];
  const view = new KubeCluster({ client, namespace: "kube-system", statusName: "status", optionalKinds, log, clock });
  const { state } = view;
  state.controlPlane = { minor: await checkRelease(client, watching.signal), profiles };
  await view.start(watching.signal);
  await inParallel(FIXTURES, api.create);

  const remove = (object) => api.delete(object, { gracePeriodSeconds: 0 });
  const [disagreements, telling] = [[], new Set()];
  const compared = { filters: 0, scores: 0 };

  function compare({ pod, nodes, scores }, logged) {
    const { schedulerName } = pod.shape;
    const differ = (what, ours, theirs) => {
      if (ours.join() !== theirs.join())
        disagreements.push(`${pod.name} (${schedulerName}) ${what}: ${ours} / ${theirs}`);
    };
    // With one node left, the scheduler scores nothing.
    const feasible: string[] = logged ? Object.keys(logged) : [pod.nodeName ?? []].flat();
    differ("nodes", nodes.toSorted(), feasible.toSorted());
    compared.filters += state.all("nodes").size;
    for (const [plugin, ours] of logged ? scores : []) {
      differ(
        plugin,
        ours,
        nodes.map((node) => logged[node]?.[plugin] ?? 0),
      );
      compared.scores += ours.length;
      if (new Set(ours).size > 1) telling.add(plugin).add(schedulerName);
    }
  }

  for (let seed = FIRST_SEED; seed < FIRST_SEED + ROUNDS; seed++) {
    const { nodes, owners, residents, newcomers } = randomPreferences(seed, profiles);
    await inParallel([...nodes, ...owners, ...residents.map(({ pod }) => pod)], async ({ status, ...object }) => {
      const made = await api.create(object);
      if (status) await api.patchStatus(made, status);
    });
    await inParallel(
      residents.filter(({ terminating }) => terminating),
      ({ pod }) => api.delete(pod, { gracePeriodSeconds: 3600 }),
    );
    // A scheduler that starts now has all of that in its cache, and it knows of its own bindings at once.
    const { scheduler, scores } = await startScheduler(plane, `scheduler-${seed}`);
    const predictions = [];
    try {
      for (const newcomer of newcomers) {
        const { uid } = (await api.create(newcomer)).metadata;
        const isJudged = () =>
          scheduler.assertAlive() ?? (state.get("pods", uid)?.scheduling ?? "untried") !== "untried";
        await until("the scheduler's verdict", isJudged, 90_000, 5);
        predictions.push(predict(state, state.get("pods", uid)));
        if (!state.get("pods", uid).nodeName) await remove(newcomer);
      }
    } finally {
      await scheduler.stop();
    }
    const logged = scores();
    for (const prediction of predictions) compare(prediction, logged[prediction.pod.name]);
    const bound = newcomers.filter((_, i) => predictions[i].pod.nodeName);
    await inParallel([...bound, ...residents.map(({ pod }) => pod), ...nodes, ...owners], remove);
  }

  t.diagnostic(`${compared.filters} verdicts of the filters and ${compared.scores} scores compared`);
  assert.deepEqual(disagreements, []);
  const expected = [...Object.keys(profiles[0].weights), ...profiles.map(({ schedulerName }) => schedulerName)];
  const idle = expected.filter((name) => name !== "DynamicResources" && !telling.has(name));
  assert.deepEqual(idle, [], "each plugin and each profile tells some nodes apart");
});
