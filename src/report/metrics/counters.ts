import { SECOND_MS } from "../../model/duration.ts";
import type { Outcome } from "../../model/group.ts";
import type { GroupWrite } from "../../model/plan.ts";
import type { Activity, Observer, Pass } from "../../ports/observer.ts";
import { isTimeout, limitsReached } from "../findings.ts";
import type { Stall } from "../stall.ts";
import { isFailure } from "../wording/action.ts";
import { devicesOf, eachOf, NO_DEVICES } from "./labels.ts";
import { Counter, Histogram, type Metric } from "./registry.ts";

const FAILURES = ["cloudProviderError", "apiCallError", "timeout"];
const ERROR_TYPES: Record<Stall["source"], string> = {
  cloud: "cloudProviderError",
  cluster: "apiCallError",
  internal: "internalError",
};
const UNUSED_ERROR_TYPES = [
  "transientError",
  "configurationError",
  "nodeGroupDoesNotExistError",
  "unexpectedScaleDownStateError",
];
const LIMIT_REASONS = new Map([
  ["cores", "CpuResourceLimit"],
  ["memory", "MemoryResourceLimit"],
]);

/** A counter of nodes, with the older twin that counts only those with GPUs. */
class NodeCounter {
  readonly all: Counter;
  readonly gpu: Counter;

  constructor(all: Counter, gpuName: string) {
    this.all = all;
    this.gpu = new Counter(gpuName, `The part of ${all.name} that has GPUs.`);
  }

  add(devices: typeof NO_DEVICES, labels: { reason?: string }, amount = 1): void {
    const { gpu_resource_name, gpu_name } = devices;
    this.all.add({ ...labels, ...devices }, amount);
    if (gpu_resource_name) this.gpu.add({ ...labels, gpu_resource_name, gpu_name }, amount);
  }
}

/** Counts what the controller does. */
export class ActionCounters implements Observer {
  readonly #scaledUp = new NodeCounter(
    new Counter("cluster_autoscaler_scaled_up_nodes_total", "Nodes asked for.", [NO_DEVICES]),
    "cluster_autoscaler_scaled_up_gpu_nodes_total",
  );
  readonly #failedScaleUps = new NodeCounter(
    new Counter(
      "cluster_autoscaler_failed_scale_ups_total",
      "Scale-ups that failed.",
      eachOf("reason", FAILURES, NO_DEVICES),
    ),
    "cluster_autoscaler_failed_gpu_scale_ups_total",
  );
  readonly #scaledDown = new NodeCounter(
    new Counter(
      "cluster_autoscaler_scaled_down_nodes_total",
      "Nodes removed.",
      eachOf("reason", ["underutilized", "empty", "unready"], NO_DEVICES),
    ),
    "cluster_autoscaler_scaled_down_gpu_nodes_total",
  );
  readonly #failedNodes = new Counter(
    "cluster_autoscaler_failed_node_creations_total",
    "Nodes that were asked for and never came.",
    eachOf("reason", FAILURES),
  );
  readonly #errors = new Counter(
    "cluster_autoscaler_errors_total",
    "Passes and calls to the cloud that failed.",
    eachOf("type", [...Object.values(ERROR_TYPES), ...UNUSED_ERROR_TYPES]),
  );
  readonly #evictions = new Counter(
    "cluster_autoscaler_evicted_pods_total",
    "Evictions.",
    eachOf("eviction_result", ["succeeded", "failed"]),
  );
  readonly #unregistered = new Counter(
    "cluster_autoscaler_old_unregistered_nodes_removed_count",
    "Machines deleted because they never joined.",
    [{}],
  );
  readonly #skipped = new Counter(
    "cluster_autoscaler_skipped_scale_events_count",
    "Passes in which a cluster limit held scaling back.",
    ["up", "down"].flatMap((direction) => eachOf("reason", [...LIMIT_REASONS.values()], { direction })),
  );
  readonly #createdGroups = new Counter("cluster_autoscaler_created_node_groups_total", "Groups created.");
  readonly #deletedGroups = new Counter(
    "cluster_autoscaler_deleted_node_groups_total",
    "Created groups deleted again.",
  );
  readonly #consolidated = new Counter("bellows_consolidated_nodes_total", "Nodes removed by consolidation.", [{}]);
  readonly #reaction = new Histogram(
    "bellows_reaction_seconds",
    "Time from seeing that a pod is unschedulable to the cloud accepting the request for its node.",
    [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300],
  );
  #pass: Pass | undefined;

  readonly metrics: readonly Metric[] = [
    ...[this.#scaledUp, this.#failedScaleUps, this.#scaledDown].flatMap(({ all, gpu }) => [all, gpu]),
    this.#failedNodes,
    this.#errors,
    this.#evictions,
    this.#unregistered,
    this.#skipped,
    this.#createdGroups,
    this.#deletedGroups,
    this.#consolidated,
    this.#reaction,
  ];

  passed(pass: Pass): void {
    this.#pass = pass;
    for (const notice of pass.plan.notices) {
      if (notice.kind !== "scale-up-failed") continue;
      const reason = isTimeout(notice.failure) ? "timeout" : notice.failure.code;
      this.#countFailure(notice.group, reason, notice.nodes);
    }
    const minimums = new Set<string>();
    for (const { reason } of pass.plan.nodes.values()) if (reason.kind === "cluster-min") minimums.add(reason.limit);
    const reached: Record<string, ReadonlySet<string>> = { up: limitsReached(pass.plan), down: minimums };
    for (const [direction, limits] of Object.entries(reached)) {
      for (const [limit, reason] of LIMIT_REASONS) if (limits.has(limit)) this.#skipped.add({ direction, reason });
    }
  }

  happened(activity: Activity): void {
    switch (activity.kind) {
      case "wrote-group":
        return this.#countWrite(activity.write, activity.outcome, activity.reactionMs);
      case "managed-group": {
        const counter = activity.action.kind === "create-group" ? this.#createdGroups : this.#deletedGroups;
        if (activity.outcome.kind === "accepted") counter.add({ group_type: "" });
        return;
      }
      case "evicted":
        return this.#evictions.add({ eviction_result: "succeeded" });
      case "eviction-failed":
        return this.#evictions.add({ eviction_result: "failed" });
      case "node-removed": {
        const consolidated = activity.cause === "consolidated";
        if (consolidated) this.#consolidated.add();
        const reason = consolidated ? "underutilized" : activity.cause;
        return this.#scaledDown.add(devicesOf(this.#pass, activity.group), { reason });
      }
      case "stalled":
        return this.#errors.add({ type: ERROR_TYPES[activity.source] });
      default:
    }
  }

  #countFailure(group: string, reason: string, nodes: number): void {
    this.#failedScaleUps.add(devicesOf(this.#pass, group), { reason });
    this.#failedNodes.add({ reason }, nodes);
  }

  #countWrite(write: GroupWrite, outcome: Outcome, reactionMs: number | undefined): void {
    if (isFailure(outcome)) this.#errors.add({ type: ERROR_TYPES.cloud });
    // The planner gives notice only of machines that fail later. A call with an unknown outcome may yet deliver.
    if (write.kind === "grow" && outcome.kind === "refused" && isFailure(outcome)) {
      this.#countFailure(write.group, ERROR_TYPES.cloud, write.to - write.from);
    }
    if (outcome.kind !== "accepted") return;
    if (write.kind === "remove" && write.why === "unregistered") this.#unregistered.add({}, write.instances.length);
    if (write.kind !== "grow") return;
    this.#scaledUp.add(devicesOf(this.#pass, write.group), {}, write.to - write.from);
    if (reactionMs !== undefined) this.#reaction.observe({}, reactionMs / SECOND_MS);
  }
}
