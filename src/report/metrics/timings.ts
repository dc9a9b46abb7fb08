import { SECOND_MS } from "../../model/duration.ts";
import type { PodReason } from "../../model/reasons.ts";
import type { Clock } from "../../ports/clock.ts";
import type { Activity, Observer, Pass } from "../../ports/observer.ts";
import { StallTracker } from "../stall.ts";
import { gauge, geometric, Histogram, type Metric, Summary } from "./registry.ts";

/** Multiplies by repeated squaring as Go does, so that each `le` has the very digits of Cluster Autoscaler's. */
function power(base: number, exponent: number): number {
  let result = 1;
  for (let [square, rest] = [base, exponent]; rest > 0; square *= square, rest >>= 1) if (rest & 1) result *= square;
  return result;
}

const STAGE_BOUNDS = Array.from({ length: 150 }, (_, step) => 0.1 * power((1800 / 0.1) ** (1 / 149), step));

/** The reasons of pods for which a new node was looked for. */
const SOUGHT: ReadonlySet<PodReason["kind"]> = new Set(["buying", "group-coming", "no-group"]);

const triedScaleUp = ({ plan, settings }: Pass): boolean =>
  settings.scaleUp.enforceMinSize ||
  plan.actions.some(({ kind }) => kind === "grow") ||
  plan.pods.some(({ reason }) => SOUGHT.has(reason.kind));

/** When the loop last ran, and how long its stages take. */
export class LoopTimings implements Observer {
  readonly #clock: Clock;
  readonly #stalls = new StallTracker();
  readonly #lastMs = new Map<string, number>();
  readonly #stages = new Histogram(
    "cluster_autoscaler_function_duration_seconds",
    "Time taken by each stage.",
    STAGE_BOUNDS,
  );
  readonly #quantiles = new Summary(
    "cluster_autoscaler_function_duration_quantile_seconds",
    "The same, as quantiles of the past hour.",
    () => this.#clock.now(),
  );
  // Nearly every pass falls into the first of the buckets above.
  readonly #planning = new Histogram("bellows_planning_seconds", "Time taken to make a plan.", geometric(0.001, 2, 14));
  #idleSinceMs: number | undefined;

  readonly metrics: readonly Metric[] = [
    gauge("cluster_autoscaler_last_activity", "Unix time at which each stage last ran.", () =>
      Array.from(this.#lastMs, ([activity, atMs]) => [Math.floor(atMs / SECOND_MS), { activity }]),
    ),
    this.#stages,
    this.#quantiles,
    this.#planning,
  ];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  passed(pass: Pass): void {
    const { nowMs, planningMs, settings } = pass;
    this.#stalls.passed(pass);
    for (const activity of ["main", "autoscaling"]) this.#lastMs.set(activity, nowMs);
    // Both series exist from the first pass on, for panels that show their age.
    const mark = (activity: string, ran: boolean): unknown =>
      (ran || !this.#lastMs.has(activity)) && this.#lastMs.set(activity, nowMs);
    mark("scaleUp", triedScaleUp(pass));
    if (settings.scaleDown.enabled) mark("scaleDown", !pass.plan.coolingDown);
    if (!this.#stalls.current) this.#lastMs.set("mainSuccessful", nowMs);
    this.#planning.observe({}, planningMs / SECOND_MS);
    this.#time("main", planningMs);
    if (this.#idleSinceMs !== undefined) this.#time("loopWait", Math.max(0, nowMs - this.#idleSinceMs));
    this.#idleSinceMs = nowMs + planningMs;
  }

  happened(activity: Activity): void {
    this.#stalls.happened(activity);
    if (activity.kind === "stalled") this.#lastMs.set("main", this.#clock.now());
    if (activity.kind === "read-cloud") this.#time("cloudProviderRefresh", activity.tookMs);
    if (activity.kind === "node-removed") this.#time("scaleDown:nodeDeletion", activity.tookMs);
  }

  #time(stage: string, tookMs: number): void {
    for (const metric of [this.#stages, this.#quantiles]) metric.observe({ function: stage }, tookMs / SECOND_MS);
  }
}
