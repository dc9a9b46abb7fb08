import { STORY_PATH, storyRoute } from "../history/story/route.ts";
import type { SnapshotRoute } from "../inspect/snapshot-route.ts";
import type { Clock } from "../ports/clock.ts";
import type { ClusterPort } from "../ports/cluster.ts";
import type { Log } from "../ports/log.ts";
import type { Observer } from "../ports/observer.ts";
import { BatchStatusWriter } from "../report/batch-status.ts";
import type { Board } from "../report/dashboard/board.ts";
import { DecisionLog } from "../report/decisions.ts";
import { DryRunReport } from "../report/dry-run.ts";
import { EventReporter } from "../report/events/reporter.ts";
import { Health } from "../report/health.ts";
import { probeRoutes, type Routes } from "../report/http.ts";
import { MetricsReporter } from "../report/metrics/reporter.ts";
import { allOf } from "../report/observers.ts";
import { SETUP_KEY, SetupEncoder } from "../report/status/setup.ts";
import { type OwnKeys, StatusWriter } from "../report/status/writer.ts";
import type { Flags } from "./flags/parse.ts";
import type { History } from "./history.ts";
import { plannerFlagsOf } from "./planner-flags.ts";
import { VERSION } from "./version.ts";

export interface ReporterContext {
  readonly cluster: Pick<ClusterPort, "writeStatus" | "setConditions" | "recordEvent" | "problem">;
  readonly clock: Clock;
  readonly log: Log;
  /** What keeps this process from its work, for the health check. */
  readonly problem: () => string | undefined;
  readonly missingRight?: () => string | undefined;
  readonly history?: History;
}

export interface Reporters {
  readonly observer: Observer;
  readonly metrics: MetricsReporter;
  readonly routes: Routes;
  /** Does nothing without --dashboard-address. */
  serveDashboard(signal: AbortSignal): Promise<void>;
  /** Reports as the leader until the signal aborts. */
  lead(signal: AbortSignal): Promise<void>;
}

async function boardFor(flags: Flags, clock: Clock, history?: History): Promise<Board | undefined> {
  if (!flags["dashboard-address"]) return undefined;
  const { Board } = await import("../report/dashboard/board.ts");
  return new Board(
    clock,
    `${flags["dry-run"] ? "Dry run on " : ""}${flags["cloud-provider"]} · v${VERSION}`,
    history?.archive,
  );
}

async function snapshotsFor(flags: Flags, clock: Clock): Promise<SnapshotRoute | undefined> {
  if (!flags["debugging-snapshot-enabled"]) return undefined;
  const { SnapshotRoute } = await import("../inspect/snapshot-route.ts");
  return new SnapshotRoute(plannerFlagsOf(flags), clock, VERSION);
}

export async function createReporters(
  flags: Flags,
  { cluster, clock, log, problem, missingRight, history }: ReporterContext,
): Promise<Reporters> {
  const board = await boardFor(flags, clock, history);
  const shown = board?.tap(log) ?? log;
  const decisions = history?.recorder.tap(shown) ?? shown;
  const dryRun = flags["dry-run"] ? new DryRunReport(decisions) : undefined;
  const setup = new SetupEncoder(plannerFlagsOf(flags));
  const ownKeys: OwnKeys = (pass) => ({ [SETUP_KEY]: setup.encode(pass), ...history?.statusKeys() });
  const status =
    flags["write-status-configmap"] && !dryRun ? new StatusWriter(cluster, clock, log, ownKeys) : undefined;
  const batch = dryRun ? undefined : new BatchStatusWriter({ cluster, clock, log });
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
    costBy: flags["cost-metric-by"],
    removalLatency: flags["node-removal-latency-tracking-enabled"],
    skippedEvaluations: flags["max-node-skip-eval-time-tracker-enabled"],
  });
  const health = new Health({
    clock,
    problem,
    missingRight,
    maxInactivityMs: flags["max-inactivity"],
    maxFailingMs: flags["max-failing-time"],
    maxStartupMs: flags["max-startup-time"],
  });
  const profiling = flags.profiling ? (await import("../report/profiling.ts")).profilingRoutes() : [];
  const snapshots = await snapshotsFor(flags, clock);
  const observers = [
    health,
    history?.recorder,
    new DecisionLog(decisions, clock),
    metrics,
    dryRun ?? events,
    status,
    batch,
    board,
    snapshots,
  ];
  return {
    observer: allOf(
      observers.filter((observer) => observer !== undefined),
      log,
    ),
    metrics,
    routes: new Map([
      ...probeRoutes(health, metrics),
      ...profiling,
      ...(snapshots?.routes ?? []),
      ...(history?.routes ?? []),
    ]),
    async serveDashboard(signal) {
      const address = flags["dashboard-address"];
      if (!board || !address) return;
      const { serveDashboard } = await import("../report/dashboard/server.ts");
      const routes = board.archive && new Map([[STORY_PATH, storyRoute(board.archive)]]);
      log.info(`The dashboard is at ${await serveDashboard(board, { address, routes }, signal)}`);
    },
    async lead(signal) {
      health.lead();
      batch?.lead(signal);
      if (dryRun) signal.addEventListener("abort", () => log.info(dryRun.summary), { once: true });
      await Promise.all([status?.run(signal), history?.lead(signal)]);
    },
  };
}
