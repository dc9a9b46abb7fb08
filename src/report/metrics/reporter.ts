import { SECOND_MS } from "../../model/duration.ts";
import type { Clock } from "../../ports/clock.ts";
import type { Activity, Observer, Pass } from "../../ports/observer.ts";
import { type Call, CloudCalls } from "./calls.ts";
import { costGauges } from "./cost.ts";
import { ActionCounters } from "./counters.ts";
import { FaultGauge } from "./faults.ts";
import { CLUSTER_GAUGES, GROUP_GAUGES, type PassGauge } from "./gauges.ts";
import { exposition, gauge, type Metric, type Sample } from "./registry.ts";
import { LoopTimings } from "./timings.ts";
import { RemovalLatency, SkippedEvaluations } from "./waits.ts";

export interface MetricsOptions {
  readonly clock: Clock;
  readonly version: string;
  readonly provider: string;
  readonly perGroup: boolean;
  readonly removalLatency: boolean;
  readonly skippedEvaluations: boolean;
  /** What the bill is divided by, as `bellows cost --by` takes it. Without one there is no such metric. */
  readonly costBy?: string | undefined;
}

function cpuSeconds(): Sample[] {
  const { user, system } = process.cpuUsage();
  return [[(user + system) / 1e6]];
}

const PROCESS_METRICS: readonly Metric[] = [
  { name: "process_cpu_seconds_total", type: "counter", help: "CPU time used.", samples: cpuSeconds },
  gauge("process_resident_memory_bytes", "Resident memory.", () => [[process.memoryUsage.rss()]]),
  gauge("process_start_time_seconds", "Unix time of the start.", () => [[performance.timeOrigin / SECOND_MS]]),
];

/** All metrics: Cluster Autoscaler's under their own names, and Bellows's. */
export class MetricsReporter implements Observer {
  readonly metrics: readonly Metric[];
  readonly #parts: readonly (Observer & { readonly metrics: readonly Metric[] })[];
  readonly #calls: CloudCalls;
  #pass: Pass | undefined;

  constructor({ clock, version, provider, perGroup, removalLatency, skippedEvaluations, costBy }: MetricsOptions) {
    this.#calls = new CloudCalls(provider);
    this.#parts = [
      new ActionCounters(),
      new LoopTimings(clock),
      new FaultGauge(clock),
      ...(removalLatency ? [new RemovalLatency(() => clock.now())] : []),
      ...(skippedEvaluations ? [new SkippedEvaluations()] : []),
    ];
    this.metrics = [
      ...[...CLUSTER_GAUGES, ...(perGroup ? GROUP_GAUGES : []), ...costGauges(costBy)].map((definition) =>
        this.#ofLatestPass(definition),
      ),
      ...this.#parts.flatMap((part) => part.metrics),
      ...this.#calls.metrics,
      gauge("bellows_build_info", "Always 1.", () => [[1, { version, provider }]]),
      ...PROCESS_METRICS,
    ];
  }

  passed(pass: Pass): void {
    this.#pass = pass;
    for (const part of this.#parts) part.passed(pass);
  }

  happened(activity: Activity): void {
    for (const part of this.#parts) part.happened(activity);
  }

  recordCall(call: Call): void {
    this.#calls.record(call);
  }

  /** The answer to a scrape. */
  text(): string {
    return exposition(this.metrics);
  }

  // A standby has made no pass, and its zeros would look like an unhealthy, empty cluster.
  #ofLatestPass([name, help, read]: PassGauge): Metric {
    return gauge(name, help, () => {
      const value = this.#pass ? read(this.#pass) : [];
      return typeof value === "number" ? [[value]] : value;
    });
  }
}
