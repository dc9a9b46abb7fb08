import { formatDuration, MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import { messageOf } from "../model/errors.ts";
import type { DrainFailure } from "../model/inputs.ts";
import { DELAY_DELETION_PREFIX } from "../model/node.ts";
import type { Action } from "../model/plan.ts";
import { belongsToNode, type Pod, podPath } from "../model/pod.ts";
import type { DrainSettings } from "../model/settings.ts";
import { Budgets } from "../planner/disruption/budgets.ts";
import { objectionToDrain } from "../planner/disruption/drain-plan.ts";
import { markForDeletion } from "./node-marks.ts";
import type { ControllerOptions } from "./options.ts";
import { childOf } from "./wakeup.ts";

export type DrainOrder = Extract<Action, { kind: "drain" }>;

const POLL_MS = 200;
const REREAD_MS = 2 * SECOND_MS;
const FIRST_RETRY_MS = SECOND_MS;
const LONGEST_RETRY_MS = 10 * SECOND_MS;
/** How long after its grace period a pod may take to be gone. */
const EXIT_MARGIN_MS = 30 * SECOND_MS;

/** How long the replacement of an evicted pod may take to become ready and give a budget its disruption back. */
const BUDGET_RECOVERY_MS = 10 * MINUTE_MS;

/** The pod joins the highest band that its priority reaches, or else the lowest. */
const bandOf = ({ shape }: Pod, { bands }: DrainSettings): number =>
  Math.max(
    0,
    bands.findLastIndex(({ priority }) => priority <= shape.priority),
  );

function graceSecondsOf(pod: Pod, settings: DrainSettings): number {
  const band = settings.bands[bandOf(pod, settings)];
  const cap = band ? band.graceSeconds : settings.maxGraceSeconds;
  return cap > 0 ? Math.min(pod.traits.graceSeconds, cap) : pod.traits.graceSeconds;
}

/** Empties one node: taint, read its pods again, evict the applications, then the daemons that served them. */
export class Drain {
  readonly #options: ControllerOptions;
  readonly #order: DrainOrder;
  readonly #settings: DrainSettings;
  readonly #signal: AbortSignal;
  readonly #onEvicted: (pod: Pod) => void;
  /** The application pods that this drain has evicted. */
  readonly #evicted: Pod[] = [];

  constructor(options: ControllerOptions, order: DrainOrder, signal: AbortSignal, onEvicted: (pod: Pod) => void) {
    this.#onEvicted = onEvicted;
    this.#options = options;
    this.#order = order;
    this.#settings = options.settings().drain;
    this.#signal = signal;
  }

  /** Resolves to nothing when the node is empty. It throws only when it is aborted. */
  async run(onEvicting: () => void): Promise<DrainFailure | undefined> {
    const { cluster, clock } = this.#options;
    const { node } = this.#order;
    const tainted = await cluster.editNode(
      node,
      (fresh) => markForDeletion(fresh, this.#settings.cordon, clock.now()),
      this.#signal,
    );
    if (tainted.kind === "gone") return { message: "the node is gone" };
    if (tainted.kind === "failed") return { message: `it could not be tainted: ${tainted.message}`, taintFailed: true };

    try {
      await clock.sleep(this.#settings.delayAfterTaintMs, this.#signal);
      const pods = await this.#readPods(this.#order.pods);
      onEvicting();
      await this.#evictApplications(pods.filter((pod) => !belongsToNode(pod) && pod.phase !== "finished"));
      await this.#confirmEmpty();
      await this.#evictDaemons(pods.filter((pod) => this.#isDaemonToEvict(pod)));
      await this.#waitUntil(() => !this.#isDeletionDelayed(), this.#settings.deletionDelayTimeoutMs);
      return undefined;
    } catch (error) {
      this.#signal.throwIfAborted();
      return { message: messageOf(error) };
    }
  }

  /** The watch may lag, so what is really on the node is asked of the API server. */
  async #readPods(expected: readonly Pod[]): Promise<readonly Pod[]> {
    const { cluster, clock, settings } = this.#options;
    const pods = await cluster.readPodsOn(this.#order.node, this.#signal);
    const objection = objectionToDrain(cluster.state, settings(), clock.now(), expected, pods);
    if (objection !== undefined) throw new Error(objection);
    const planned = new Map(expected.map(({ key }, index) => [key, index]));
    return pods.toSorted((a, b) => (planned.get(a.key) ?? 0) - (planned.get(b.key) ?? 0));
  }

  /**
   * Pods that something else is deleting keep the grace period that they were given. It is counted from here,
   * since this machine's clock may not agree with the API server's.
   */
  async #confirmEmpty(): Promise<void> {
    const isStopping = (pod: Pod): boolean => !belongsToNode(pod) && pod.phase !== "finished";
    let stopping = (await this.#readPods([])).filter(isStopping);
    const graceMs = Math.max(0, ...stopping.map(({ traits }) => traits.graceSeconds)) * SECOND_MS;
    const longestMs = this.#order.force ? 0 : graceMs + EXIT_MARGIN_MS;
    for (let waitedMs = 0; stopping.length > 0 && waitedMs < longestMs; waitedMs += REREAD_MS) {
      await this.#options.clock.sleep(REREAD_MS, this.#signal);
      stopping = (await this.#readPods([])).filter(isStopping);
    }
  }

  async #evictApplications(pods: readonly Pod[]): Promise<void> {
    const staying = pods.filter(({ deletionMs }) => deletionMs === undefined);
    const bands = [...new Set(staying.map((pod) => bandOf(pod, this.#settings)))].sort((a, b) => a - b);
    for (const band of bands) {
      const batch = staying.filter((pod) => bandOf(pod, this.#settings) === band);
      // The first pod that cannot be evicted ends the retries of the others.
      const together = childOf(this.#signal);
      await Promise.all(batch.map((pod) => this.#evict(pod, together.signal))).finally(() => together.abort());
      const stuck = await this.#waitForExit(batch);
      if (stuck) throw new Error(`pod ${podPath(stuck)} did not stop within its grace period`);
    }
  }

  async #evict(pod: Pod, signal: AbortSignal): Promise<void> {
    const { cluster, clock, observer } = this.#options;
    const { node } = this.#order;
    const { evictionRetryMs } = this.#settings;
    let [refusedMs, excusedMs] = [0, 0];
    for (let pauseMs = FIRST_RETRY_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_RETRY_MS)) {
      const outcome = await cluster.evict(pod, graceSecondsOf(pod, this.#settings), signal);
      if (outcome.kind === "done") {
        this.#evicted.push(pod);
        this.#onEvicted(pod);
        observer.happened({ kind: "evicted", node, pod });
      }
      if (outcome.kind !== "failed") return;
      signal.throwIfAborted();
      const isExcused = excusedMs < this.#ownHoldMs(pod);
      if (!isExcused && refusedMs >= evictionRetryMs) {
        observer.happened({ kind: "eviction-failed", node, pod, message: outcome.message });
        throw new Error(
          `pod ${podPath(pod)} could not be evicted within ${formatDuration(evictionRetryMs)}: ${outcome.message}`,
        );
      }
      const sleepMs = isExcused ? pauseMs : Math.min(pauseMs, evictionRetryMs - refusedMs);
      await clock.sleep(sleepMs, signal);
      if (isExcused) excusedMs += sleepMs;
      else refusedMs += sleepMs;
    }
  }

  /** How long this drain's own evictions may keep the pod's budget from allowing another. Zero if it allows one. */
  #ownHoldMs(pod: Pod): number {
    const budgets = new Budgets(this.#options.cluster.state);
    const [budget] = budgets.selecting(pod);
    if (budget?.disruptionsAllowed !== 0) return 0;
    const own = this.#evicted.filter((other) => budgets.selecting(other).includes(budget));
    const holdMsOf = (other: Pod): number => graceSecondsOf(other, this.#settings) * SECOND_MS + BUDGET_RECOVERY_MS;
    return own.reduce((total, other) => total + holdMsOf(other), 0);
  }

  #isDaemonToEvict({ traits, deletionMs }: Pod): boolean {
    const { evictDaemonsOfEmptyNodes, evictDaemonsOfOccupiedNodes } = this.#settings;
    const byFlag = this.#order.pods.length === 0 ? evictDaemonsOfEmptyNodes : evictDaemonsOfOccupiedNodes;
    return traits.daemon && !traits.mirror && deletionMs === undefined && (traits.evictDaemon ?? byFlag);
  }

  /** A courtesy that lets daemons flush: one that refuses or lingers does not keep the node. */
  async #evictDaemons(daemons: readonly Pod[]): Promise<void> {
    const { cluster } = this.#options;
    const outcomes = await Promise.all(
      daemons.map((pod) => cluster.evict(pod, graceSecondsOf(pod, this.#settings), this.#signal)),
    );
    if (!this.#order.force) await this.#waitForExit(daemons.filter((_, i) => outcomes[i]?.kind === "done"));
  }

  /** Resolves to a pod that outstayed its time, if one did. */
  async #waitForExit(pods: readonly Pod[]): Promise<Pod | undefined> {
    const graceMs = Math.max(0, ...pods.map((pod) => graceSecondsOf(pod, this.#settings))) * SECOND_MS;
    const lingering = (): Pod | undefined => pods.find((pod) => !this.#isGone(pod));
    await this.#waitUntil(() => !lingering(), graceMs + EXIT_MARGIN_MS);
    // On a dead node no kubelet will ever confirm it.
    return this.#order.force ? undefined : lingering();
  }

  #isGone({ key }: Pod): boolean {
    const pod = this.#options.cluster.state.get("pods", key);
    return !pod || pod.phase === "finished";
  }

  #isDeletionDelayed(): boolean {
    const annotations = this.#options.cluster.state.get("nodes", this.#order.node)?.annotations ?? {};
    return Object.keys(annotations).some((key) => key.startsWith(DELAY_DELETION_PREFIX));
  }

  async #waitUntil(isDone: () => boolean, longestMs: number): Promise<void> {
    for (let waitedMs = 0; waitedMs < longestMs && !isDone(); waitedMs += POLL_MS) {
      await this.#options.clock.sleep(POLL_MS, this.#signal);
    }
  }
}
