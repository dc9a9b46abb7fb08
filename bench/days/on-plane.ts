// A day on a real control plane, at a minute a second. The autoscaler's timers and the boots are cut to the same pace.
import { unlessGone } from "../../test/support/api.ts";
import { daemonSet, deployment, disruptionBudget, pod } from "../../test/support/objects.ts";
import { inParallel, sleep, until } from "../../test/support/wait.ts";
import { PATIENCE_MS, runTrial } from "../trial.ts";
import { CRITICAL_AGENT, GPU, onePerHost, overZones, sum, withQuantities } from "../workloads.ts";
import { MINUTES } from "./demand.ts";
import { Meter } from "./meter.ts";

const MINUTE_MS = 1000;
const BOOTS = { bootMs: 1000, scatterMs: 1000, unreadyMs: 500 };
const TIMERS = [
  "--scan-interval=1s",
  "--scale-down-unneeded-time=10s",
  "--scale-down-delay-after-add=10s",
  "--scale-down-delay-after-delete=0s",
  "--scale-down-delay-after-failure=3s",
  "--unremovable-node-recheck-timeout=5s",
  "--node-delete-delay-after-taint=100ms",
];
const PLACEMENTS = { "over-zones": overZones, "one-per-host": onePerHost };

const jobPod = (job) =>
  pod({
    ...withQuantities(job),
    annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" },
    ...(job.gpu && { extended: { [GPU]: String(job.gpu) }, spec: { tolerations: [{ key: GPU, operator: "Exists" }] } }),
  });

/** Each job ends so long after it got its node. */
function endJobs(api, jobs) {
  const waiting = new Map(jobs.map((job) => [job.name, job]));
  return api.watch("/api/v1/pods", (_, { metadata: { name }, spec }) => {
    const job = spec.nodeName && waiting.get(name);
    if (!job || !waiting.delete(name)) return;
    const end = () => api.delete(`/api/v1/namespaces/default/pods/${name}`, { gracePeriodSeconds: 0 });
    const endsMs = Math.min(job.runsMinutes, MINUTES) * MINUTE_MS;
    setTimeout(() => end().catch((error) => error.status && unlessGone(error)), endsMs).unref();
  });
}

/** `flags` win over the timers. */
export function playOnPlane({ groups, deployments, rollouts, jobs }, command, flags = []) {
  const sizes = new Map([...deployments, ...jobs].map((each) => [each.name, each]));
  return runTrial(
    command,
    { server: "scheduling", groups, ...BOOTS },
    async ({ plane: { api }, cloud, kubelets, start }) => {
      await api.create(daemonSet(withQuantities(CRITICAL_AGENT)));
      for (const { name, placement, replicasAt, ...size } of deployments) {
        const spec = PLACEMENTS[placement]?.(name);
        await api.create(deployment(withQuantities({ name, ...size, spec, replicas: replicasAt(0) })));
        await api.create(disruptionBudget({ name, maxUnavailable: "25%" }));
      }
      const firstPods = sum(deployments.map(({ replicasAt }) => replicasAt(0)));
      await until("the first pods", () => kubelets.pending().length === firstPods, PATIENCE_MS);
      const subject = await start([...TIMERS, ...flags]);
      await subject.until("the first pods to run", () => kubelets.pending().length === 0, PATIENCE_MS);
      await endJobs(api, jobs);

      const [meter, startedMs, earlier] = [new Meter(), Date.now(), cloud.requests.length];
      let sampledMs = startedMs;
      const sampling = setInterval(() => {
        const live = kubelets
          .pods()
          .filter(({ metadata }) => sizes.has(metadata.labels.app) && !metadata.deletionTimestamp);
        const placed = live.flatMap(({ metadata, spec }) => (spec.nodeName ? sizes.get(metadata.labels.app) : []));
        const minutes = (Date.now() - sampledMs) / MINUTE_MS;
        sampledMs = Date.now();
        meter.sample(minutes, {
          perHour: cloud.perHour(),
          nodes: cloud.nodes(),
          placed,
          waiting: live.length - placed.length,
        });
      }, MINUTE_MS / 10);
      const patch = (name, spec) => api.patch(`/apis/apps/v1/namespaces/default/deployments/${name}`, { spec });
      try {
        for (let minute = 0; minute < MINUTES; minute++) {
          const scaled = deployments.filter(({ replicasAt }) => replicasAt(minute) !== replicasAt(minute - 1));
          await inParallel(scaled, ({ name, replicasAt }) => patch(name, { replicas: replicasAt(minute) }));
          for (const { name } of rollouts.filter((each) => each.minute === minute))
            await patch(name, { template: { metadata: { annotations: { release: String(minute) } } } });
          await inParallel(
            jobs.filter((each) => each.minute === minute),
            (job) => api.create(jobPod(job)),
          );
          await sleep(startedMs + (minute + 1) * MINUTE_MS - Date.now());
        }
      } finally {
        clearInterval(sampling);
      }
      return {
        ...meter.figures(),
        evictions: kubelets.evictions().filter(({ daemon }) => !daemon).length,
        lost: kubelets.lost().length,
        bought: sum(cloud.requests.slice(earlier).map(({ change }) => Math.max(0, change))),
      };
    },
  );
}
