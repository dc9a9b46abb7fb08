import type { Node, NodeEdit } from "../model/node.ts";
import type { Action } from "../model/plan.ts";
import { afterDrainFailure, afterDrainStep } from "../planner/outcomes.ts";
import { childOf } from "./alarm.ts";
import { Drain, type DrainOrder } from "./drain.ts";
import { markCandidate, markForDeletion, unmarkForDeletion } from "./node-marks.ts";
import type { ControllerOptions } from "./options.ts";
import type { Shell } from "./shell.ts";

export type NodeAction = Extract<Action, { kind: "drain" | "fence" | "release" | "mark-candidate" }>;

interface Job {
  readonly kind: NodeAction["kind"];
  readonly stop: AbortController;
  readonly ended: Promise<void>;
}

/** Carries out the actions on nodes, one at a time for each node. */
export class NodeWorker {
  readonly #options: ControllerOptions;
  readonly #shell: Shell;
  readonly #jobs = new Map<string, Job>();

  constructor(options: ControllerOptions, shell: Shell) {
    this.#options = options;
    this.#shell = shell;
  }

  take(action: NodeAction): void {
    const running = this.#jobs.get(action.node);
    // Plans repeat an edit until the watch shows it.
    if (running && action.kind !== "drain" && (running.kind === action.kind || action.kind === "mark-candidate"))
      return;
    if (running?.kind === "drain") running.stop.abort();

    const stop = childOf(this.#shell.signal);
    const ended = this.#shell.spawn(async () => {
      await running?.ended;
      try {
        stop.signal.throwIfAborted();
        await this.#perform(action, stop.signal);
      } catch (error) {
        if (!stop.signal.aborted) throw error;
      } finally {
        stop.abort();
        if (this.#jobs.get(action.node)?.stop === stop) this.#jobs.delete(action.node);
      }
    });
    this.#jobs.set(action.node, { kind: action.kind, stop, ended });
  }

  /** Stops the drains whose removals have ended some other way, such as by the node's deletion. */
  stopDrainsBut(removals: ReadonlyMap<string, unknown>): void {
    for (const [node, { kind, stop }] of this.#jobs) if (kind === "drain" && !removals.has(node)) stop.abort();
  }

  async #perform(action: NodeAction, signal: AbortSignal): Promise<void> {
    const { cluster, observer, log } = this.#options;
    if (action.kind === "drain") return this.#drain(action, signal);

    let changed = false;
    const edit = (node: Node): NodeEdit | undefined => {
      const change = this.#editFor(action, node);
      changed = change !== undefined;
      return change;
    };
    const outcome = await cluster.editNode(action.node, edit, signal);
    if (outcome.kind === "failed")
      log.debug(`The taints of node ${action.node} could not be changed: ${outcome.message}`);
    if (outcome.kind === "done" && changed && action.kind === "release") {
      observer.happened({ kind: "released", node: action.node, why: action.why });
    }
  }

  #editFor(action: Exclude<NodeAction, DrainOrder>, node: Node): NodeEdit | undefined {
    const { settings, clock } = this.#options;
    switch (action.kind) {
      case "fence":
        return markForDeletion(node, settings().drain.cordon, clock.now());
      case "release":
        return unmarkForDeletion(node, settings().drain.cordon);
      case "mark-candidate":
        return markCandidate(node, action.sinceMs);
    }
  }

  async #drain(order: DrainOrder, signal: AbortSignal): Promise<void> {
    const { observer, settings, clock } = this.#options;
    const { node, group, cause, pods } = order;
    observer.happened({ kind: "drain-started", node, group, cause, pods });
    const failure = await new Drain(this.#options, order, signal).run(() => {
      signal.throwIfAborted();
      this.#shell.remember((memory) => afterDrainStep(memory, node, "evicting"));
    });
    signal.throwIfAborted();
    if (failure) observer.happened({ kind: "drain-failed", node, message: failure.message });
    this.#shell.remember((memory) =>
      failure
        ? afterDrainFailure(memory, node, failure, settings(), clock.now())
        : afterDrainStep(memory, node, "drained"),
    );
  }
}
