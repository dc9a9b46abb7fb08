import { doubledMs, MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import type { Node, NodeEdit } from "../model/node.ts";
import type { Plan } from "../model/plan.ts";
import type { Removal } from "../model/stored-state.ts";
import { Drain, type DrainOrder } from "./drain.ts";
import { editFor, type NodeAction } from "./node-marks.ts";
import type { ControllerOptions } from "./options.ts";
import { SurgeCleaner } from "./surges.ts";
import type { TaskRunner } from "./task-runner.ts";
import { childOf } from "./wakeup.ts";

interface Job {
  readonly kind: NodeAction["kind"];
  readonly stop: AbortController;
  readonly ended: Promise<void>;
}

const FIRST_RETRY_MS = SECOND_MS;
const LONGEST_RETRY_MS = 5 * MINUTE_MS;

/** An edit that keeps failing, as when an admission webhook refuses it. */
interface FailingEdit {
  readonly count: number;
  readonly atMs: number;
}

const editIdOf = ({ kind, node }: NodeAction): string => `${kind} ${node}`;

/** Carries out the actions on nodes, one at a time for each node. */
export class NodeWorker {
  readonly #options: ControllerOptions;
  readonly #tasks: TaskRunner;
  readonly #jobs = new Map<string, Job>();
  readonly #failing = new Map<string, FailingEdit>();
  /** The keys of the pods that drains are evicting, or have evicted ahead of the watch. */
  readonly #leaving = new Set<string>();
  readonly #surges: SurgeCleaner;

  constructor(options: ControllerOptions, tasks: TaskRunner) {
    this.#options = options;
    this.#tasks = tasks;
    this.#surges = new SurgeCleaner(options, tasks);
  }

  take(action: NodeAction): void {
    if (this.#isBackedOff(action)) return;
    const running = this.#jobs.get(action.node);
    // Plans repeat an edit until the watch shows it.
    if (running && action.kind !== "drain" && (running.kind === action.kind || action.kind === "mark-candidate"))
      return;
    if (running?.kind === "drain") running.stop.abort();

    const stop = childOf(this.#tasks.signal);
    const ended = this.#tasks.spawn(async () => {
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

  /** Stops the drains whose removals have ended some other way, ends their surges, and forgets what is out of date. */
  keepOnly({ stored, actions }: Plan): void {
    for (const [node, { kind, stop }] of this.#jobs) if (kind === "drain" && !stored.removals.has(node)) stop.abort();
    const wanted = new Set(actions.flatMap((action) => ("node" in action ? editIdOf(action) : [])));
    for (const id of this.#failing.keys()) if (!wanted.has(id)) this.#endTrouble(id);
    for (const key of this.#leaving) if (!this.#options.cluster.state.get("pods", key)) this.#leaving.delete(key);
    this.#surges.clean((node) => stored.removals.has(node));
  }

  #isBackedOff(action: NodeAction): boolean {
    const failing = this.#failing.get(editIdOf(action));
    if (!failing) return false;
    const sinceMs = Math.abs(this.#options.clock.now() - failing.atMs);
    return sinceMs < doubledMs(FIRST_RETRY_MS, failing.count - 1, LONGEST_RETRY_MS);
  }

  #endTrouble(id: string): void {
    if (this.#failing.delete(id)) this.#options.observer.happened({ kind: "trouble-ended", id });
  }

  async #perform(action: NodeAction, signal: AbortSignal): Promise<void> {
    const { cluster, observer, clock, settings } = this.#options;
    if (action.kind === "drain") return this.#drain(action, signal);

    let changed = false;
    const edit = (node: Node): NodeEdit | undefined => {
      const change = editFor(action, node, settings().drain.cordon, clock.now());
      changed = change !== undefined;
      return change;
    };
    const outcome = await cluster.editNode(action.node, edit, signal);
    const id = editIdOf(action);
    if (outcome.kind === "failed") {
      this.#failing.set(id, { count: (this.#failing.get(id)?.count ?? 0) + 1, atMs: clock.now() });
      const message = `The taints of node ${action.node} cannot be changed: ${outcome.message}`;
      observer.happened({ kind: "trouble", id, reason: "NodeUpdateFailing", message });
    } else this.#endTrouble(id);
    if (outcome.kind === "done" && changed && action.kind === "release") {
      observer.happened({ kind: "released", node: action.node, why: action.why });
    }
  }

  async #drain(order: DrainOrder, signal: AbortSignal): Promise<void> {
    const { observer } = this.#options;
    const { node, group, cause, pods } = order;
    observer.happened({ kind: "drain-started", node, group, cause, pods });
    let phase: Removal["phase"] = "tainting";
    const failure = await new Drain(this.#options, order, signal, this.#leaving, {
      evicting: () => {
        signal.throwIfAborted();
        phase = "evicting";
        this.#tasks.send({ kind: "drain-advanced", node, phase });
      },
      evicted: (pod) => this.#tasks.send({ kind: "pod-evicted", pod }),
      waiting: (waitsFor) => {
        if (!signal.aborted) this.#tasks.send({ kind: "drain-advanced", node, phase, waitsFor });
      },
    }).run();
    signal.throwIfAborted();
    if (failure)
      observer.happened({ kind: "drain-failed", node, message: failure.message, calledOff: failure.calledOff });
    this.#tasks.send(
      failure ? { kind: "drain-failed", node, failure } : { kind: "drain-advanced", node, phase: "drained" },
    );
  }
}
