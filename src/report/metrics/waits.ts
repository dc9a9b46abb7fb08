/** Two optional measures that follow single nodes from pass to pass. */

import { SECOND_MS } from "../../model/duration.ts";
import type { Activity, Observer, Pass } from "../../ports/observer.ts";
import { isUnneeded } from "../findings.ts";
import { gauge, geometric, Histogram, type Metric } from "./registry.ts";

interface Wait {
  readonly dueMs: number;
  /** What last held the node back. */
  readonly delay: string;
}

/** How long a node is due for removal before it goes, or is needed again. */
export class RemovalLatency implements Observer {
  readonly #waits = new Map<string, Wait>();
  readonly #now: () => number;
  readonly #latency = new Histogram(
    "cluster_autoscaler_node_removal_latency_seconds",
    "Time from a node being due for removal to its going, or to its being needed again.",
    geometric(1, 1.5, 19),
  );
  readonly metrics: readonly Metric[] = [this.#latency];

  constructor(now: () => number) {
    this.#now = now;
  }

  passed({ plan, nowMs }: Pass): void {
    for (const node of this.#waits.keys()) {
      const reason = plan.nodes.get(node)?.reason;
      if (!reason) this.#waits.delete(node);
      else if (!isUnneeded(reason) && reason.kind !== "deleting") this.#end(node, false, nowMs);
    }
    for (const [node, { reason }] of plan.nodes) {
      if (!isUnneeded(reason)) continue;
      const known = this.#waits.get(node) ?? { dueMs: nowMs, delay: "none" };
      if (reason.kind === "unneeded") this.#waits.set(node, { dueMs: reason.untilMs, delay: "none" });
      else this.#waits.set(node, reason.kind === "removing" ? known : { ...known, delay: reason.kind });
    }
  }

  happened(activity: Activity): void {
    if (activity.kind === "node-removed") this.#end(activity.node, true, this.#now());
  }

  #end(node: string, deleted: boolean, nowMs: number): void {
    const wait = this.#waits.get(node);
    this.#waits.delete(node);
    if (!wait || nowMs < wait.dueMs) return;
    this.#latency.observe({ deleted: String(deleted), delay_reason: wait.delay }, (nowMs - wait.dueMs) / SECOND_MS);
  }
}

/** How long passes have been putting off the question of whether a node could go. */
export class SkippedEvaluations implements Observer {
  #sinceMs = new Map<string, number>();
  #longestMs = 0;

  readonly metrics: readonly Metric[] = [
    gauge(
      "cluster_autoscaler_max_node_skip_eval_duration_seconds",
      "The longest that a node has waited to be considered for removal.",
      () => [[this.#longestMs / SECOND_MS]],
    ),
  ];

  passed({ plan, nowMs }: Pass): void {
    const before = this.#sinceMs;
    this.#sinceMs = new Map();
    this.#longestMs = 0;
    for (const [node, { reason }] of plan.nodes) {
      if (reason.kind !== "deferred") continue;
      const sinceMs = before.get(node) ?? nowMs;
      this.#sinceMs.set(node, sinceMs);
      this.#longestMs = Math.max(this.#longestMs, nowMs - sinceMs);
    }
  }

  happened(): void {}
}
