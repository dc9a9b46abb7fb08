// Whether the autoscaler stays responsive, as the kubelet and a standby would see it.
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { round } from "./workloads.ts";

const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";

/** Probes `url` and follows the lease. Resolves to a function that ends both and gives the worst that they saw. */
export async function watchVitals(plane, url) {
  // A thread of its own, so that the benchmark's work does not count as the autoscaler's delay.
  const prober = new Worker(new URL("prober.mjs", import.meta.url), { workerData: url, execArgv: [] });
  prober.unref();
  let renewedMs;
  let longestGapMs = 0;
  const leases = await plane.api.watch(LEASES, (_, { metadata, spec }) => {
    if (metadata.name !== "cluster-autoscaler") return;
    const nowMs = Date.parse(spec.renewTime);
    longestGapMs = Math.max(longestGapMs, nowMs - (renewedMs ?? nowMs));
    renewedMs = nowMs;
  });

  return async () => {
    prober.postMessage("stop");
    const [{ slowestMs, failures }] = await once(prober, "message");
    leases.stop();
    await prober.terminate();
    return {
      slowestProbeSeconds: round(slowestMs / 1000),
      failedProbes: failures,
      longestLeaseGapSeconds: round(Math.max(longestGapMs, Date.now() - (renewedMs ?? Date.now())) / 1000),
    };
  };
}
