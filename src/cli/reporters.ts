import type { Clock } from "../ports/clock.ts";
import type { ClusterPort } from "../ports/cluster.ts";
import type { Log } from "../ports/log.ts";
import type { Observer } from "../ports/observer.ts";
import { DecisionLog } from "../report/decisions.ts";
import { DryRunReport } from "../report/dry-run.ts";
import { EventReporter } from "../report/events/reporter.ts";
import { Health } from "../report/health.ts";
import { probeRoutes, type Routes } from "../report/http.ts";
import { MetricsReporter } from "../report/metrics/reporter.ts";
import { allOf } from "../report/observers.ts";
import { StatusWriter } from "../report/status/writer.ts";
import type { Flags } from "./flags/parse.ts";
import { VERSION } from "./version.ts";

export interface ReporterContext {
  readonly cluster: Pick<ClusterPort, "writeStatus" | "recordEvent" | "problem">;
  readonly clock: Clock;
  readonly log: Log;
  /** What keeps this process from its work, for the health check. */
  readonly problem: () => string | undefined;
}

export interface Reporters {
  readonly observer: Observer;
  readonly metrics: MetricsReporter;
  readonly routes: Routes;
  /** Reports as the leader until the signal aborts. */
  lead(signal: AbortSignal): Promise<void>;
}

export async function createReporters(
  flags: Flags,
  { cluster, clock, log, problem }: ReporterContext,
): Promise<Reporters> {
  const dryRun = flags["dry-run"] ? new DryRunReport(log) : undefined;
  const status = flags["write-status-configmap"] && !dryRun ? new StatusWriter(cluster, clock, log) : undefined;
  const events = new EventReporter({
    cluster,
    clock,
    namespace: flags.namespace,
    statusName: status && flags["status-config-map-name"],
    repeats: flags["record-duplicated-events"],
  });
  const metrics = new MetricsReporter({
    clock,
    version: VERSION,
    provider: flags["cloud-provider"],
    perGroup: flags["emit-per-nodegroup-metrics"],
    removalLatency: flags["node-removal-latency-tracking-enabled"],
    skippedEvaluations: flags["max-node-skip-eval-time-tracker-enabled"],
  });
  const health = new Health({
    clock,
    problem,
    maxInactivityMs: flags["max-inactivity"],
    maxFailingMs: flags["max-failing-time"],
    maxStartupMs: flags["max-startup-time"],
  });
  const profiling = flags.profiling ? (await import("../report/profiling.ts")).profilingRoutes() : [];
  return {
    observer: allOf([health, new DecisionLog(log, clock), metrics, dryRun ?? events, ...(status ? [status] : [])], log),
    metrics,
    routes: new Map([...probeRoutes(health, metrics), ...profiling]),
    async lead(signal) {
      health.lead();
      if (dryRun) signal.addEventListener("abort", () => log.info(dryRun.summary), { once: true });
      await status?.run(signal);
    },
  };
}
