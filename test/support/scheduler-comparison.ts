// Asks Bellows and the real kube-scheduler "may this pod go on this node?", for every pod and node of each round.
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { json } from "node:stream/consumers";
import { createClient } from "../../src/kube/client.ts";
import { KubeCluster } from "../../src/kube/cluster.ts";
import { systemClock as clock } from "../../src/ports/clock.ts";
import { silentLog } from "../../src/ports/log.ts";
import { ClusterSimulation } from "../../src/scheduling/cluster-simulation.ts";
import { loadCel } from "../../src/scheduling/devices/selectors.ts";
import { startPlane } from "./plane.ts";
import { launch } from "./processes.ts";
import { kubeBinaries } from "./tools.ts";
import { inParallel, sleep, until } from "./wait.ts";

export const ROUNDS = Number(process.env.SCHEDULER_ROUNDS ?? 3);
const FIRST_SEED = Number(process.env.SCHEDULER_SEED ?? 1);
const CATCH_UP_MS = [1000, 5000];

/**
 * An extender is shown the nodes that passed all filters. This one notes them and refuses them all,
 * so a pod is judged on every node at once, and is never bound.
 */
async function startScheduler(t, plane, flags) {
  const feasible = new Map();
  const note = ({ Pod, NodeNames }) => feasible.set(Pod.metadata.uid, NodeNames);
  const extender = http.createServer((request, response) => {
    void json(request)
      .then(note)
      .finally(() => response.end('{"NodeNames":[]}'));
  });
  await once(extender.listen(0, "127.0.0.1"), "listening");
  const config = path.join(plane.dir, "scheduler.json");
  fs.writeFileSync(
    config,
    JSON.stringify({
      apiVersion: "kubescheduler.config.k8s.io/v1",
      kind: "KubeSchedulerConfiguration",
      clientConnection: { kubeconfig: plane.kubeconfig, qps: 1000, burst: 1000 },
      leaderElection: { leaderElect: false },
      extenders: [
        { urlPrefix: `http://127.0.0.1:${extender.address().port}`, filterVerb: "f", nodeCacheCapable: true },
      ],
    }),
  );
  const logFile = path.join(plane.dir, "scheduler.log");
  const program = path.join(await kubeBinaries(), "kube-scheduler");
  const scheduler = launch(program, [`--config=${config}`, "--secure-port=0", ...flags], { logFile });
  t.after(() => scheduler.stop().finally(() => extender.close()));
  return feasible;
}

async function watchCluster(t, { kubeconfig }) {
  const client = await createClient({ kubeconfig, protobuf: true, userAgent: "test" }, { env: {}, clock });
  const view = new KubeCluster({ client, namespace: "kube-system", statusName: "status", log: silentLog, clock });
  const watching = new AbortController();
  t.after(() => watching.abort());
  await view.start(watching.signal);
  return view.state;
}

/** `makers` each make a round's objects from a seed. For a long run: SCHEDULER_ROUNDS=100, and SCHEDULER_SEED for the first. */
export async function compareWithScheduler(t, { fixtures, makers, apiServerFlags = [], schedulerFlags = [] }) {
  const plane = await startPlane({ apiServerFlags });
  const { api } = plane;
  const feasible = await startScheduler(t, plane, schedulerFlags);
  const state = await watchCluster(t, plane);
  t.after(() => plane.stop());
  await inParallel(fixtures, api.create);
  await loadCel();

  const remove = (object) => api.delete(object, { gracePeriodSeconds: 0 });
  const judged = ({ metadata: { uid } }) => {
    const seen = () => (state.get("pods", uid)?.scheduling ?? "untried") !== "untried";
    return until("the scheduler's verdict", seen, 90_000, 10);
  };

  async function create({ status, ...object }) {
    const made = await api.create(object);
    if (object.kind === "Pod" && !object.spec.nodeName) await judged(made);
    if (status) await api.patchStatus(made, status);
    return made;
  }

  async function compare(newcomer) {
    const made = await create(newcomer);
    const simulation = new ClusterSimulation(state);
    const pod = state.get("pods", made.metadata.uid);
    const verdicts = [...simulation.hosts()].map((host) => ({
      node: host.name,
      misfit: simulation.check(pod, host),
      allowed: feasible.get(pod.key)?.includes(host.name) ?? false,
    }));
    await remove(made);
    return verdicts;
  }

  const agrees = ({ misfit, allowed }) => allowed === !misfit;
  const [byRule, disagreements] = [{}, []];
  let askedAgain = 0;
  const seeds = Array.from({ length: ROUNDS }, (_, i) => FIRST_SEED + i);
  const rounds = seeds.flatMap((seed) => makers.map((make) => ({ seed, ...make(seed) })));
  for (const {
    seed,
    nodes,
    storage = [],
    slices = [],
    claims = [],
    residents = [],
    nominees = [],
    newcomers,
  } of rounds) {
    await inParallel(
      [...nodes, ...storage, ...slices, ...claims, ...residents.map(({ pod }) => pod), ...nominees],
      create,
    );
    const terminating = residents.filter(({ terminating }) => terminating);
    await inParallel(terminating, ({ pod }) => api.delete(pod, { gracePeriodSeconds: 3600 }));

    await inParallel(newcomers, async (newcomer) => {
      let verdicts = await compare(newcomer);
      // Both sides learn of the cluster through watches, and either may be behind. A real difference lasts.
      for (const waitMs of CATCH_UP_MS) {
        if (verdicts.length === nodes.length && verdicts.every(agrees)) break;
        askedAgain++;
        await sleep(waitMs);
        verdicts = await compare(newcomer);
      }
      for (const verdict of verdicts) {
        const rule = verdict.misfit?.rule ?? (newcomer.spec.resourceClaims ? "fits-devices" : "fits");
        byRule[rule] = (byRule[rule] ?? 0) + 1;
        if (!agrees(verdict)) disagreements.push(JSON.stringify({ seed, pod: newcomer.metadata.name, ...verdict }));
      }
    });
    await inParallel([...residents.map(({ pod }) => pod), ...nominees, ...nodes, ...slices], remove);
  }

  const total = Object.values<number>(byRule).reduce((sum, count) => sum + count, 0);
  t.diagnostic(`${total} comparisons, ${askedAgain} pods asked about again: ${JSON.stringify(byRule)}`);
  return { total, byRule, disagreements };
}
