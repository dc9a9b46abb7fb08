import type { Cluster } from "../model/cluster.ts";
import type { DrainWait } from "../model/command.ts";
import { formatDuration, MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import { messageOf } from "../model/errors.ts";
import type { DrainFailure } from "../model/inputs.ts";
import { DELAY_DELETION_PREFIX, type Node, type NodeEdit } from "../model/node.ts";
import type { Action } from "../model/plan.ts";
import { belongsToNode, type Pod, podPath } from "../model/pod.ts";
import type { DrainSettings } from "../model/settings.ts";
import { Budgets } from "../planner/disruption/budgets.ts";
import { objectionToDrain, surges } from "../planner/disruption/drain-plan.ts";
import { blockOf, type DrainContext } from "../planner/disruption/drain-rules.ts";
import { hasReadyPeer, needsReadyPeer } from "../planner/disruption/replicas.ts";
import { DrainWaits } from "./drain-waits.ts";
import { excludeFromLoadBalancers, markForDeletion } from "./node-marks.ts";
import type { ControllerOptions } from "./options.ts";
import { childOf } from "./wakeup.ts";

export type DrainOrder = Extract<Action, { kind: "drain" }>;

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

/** The volumes of pods that go down with the node, such as its daemons, never detach and do not count. */
function hasVolumesToDetach(cluster: Cluster, node: string): boolean {
  const inUse = [...cluster.loadOf(node).pods].flatMap(({ shape, volumes }) =>
    volumes.map(({ claim }) => cluster.get("persistentvolumeclaims", `${shape.namespace}/${claim}`)?.volumeName),
  );
  return [...cluster.all("volumeattachments").values()].some(
    ({ nodeName, volumeName }) => nodeName === node && volumeName !== undefined && !inUse.includes(volumeName),
  );
}

class Objection extends Error {}

export interface DrainListener {
  evicting(): void;
  evicted(pod: Pod): void;
  waiting(what: DrainWait | undefined): void;
}

/**
 * Empties one node: taint it, take it out of load balancers, read its pods again, evict the applications, wait for
 * their volumes, then evict the daemons that served them.
 */
export class Drain {
  readonly #options: ControllerOptions;
  readonly #order: DrainOrder;
  readonly #settings: DrainSettings;
  readonly #signal: AbortSignal;
  readonly #leaving: Set<string>;
  readonly #listener: DrainListener;
  readonly #waits: DrainWaits;
  /** The application pods that this drain has evicted. */
  readonly #evicted: Pod[] = [];
  readonly #surged = new Set<string>();

  /** `leaving` is shared by all drains, so that no two count on each other's pod to stay ready. */
  constructor(
    options: ControllerOptions,
    order: DrainOrder,
    signal: AbortSignal,
    leaving: Set<string>,
    listener: DrainListener,
  ) {
    this.#options = options;
    this.#order = order;
    this.#settings = options.settings().drain;
    this.#signal = signal;
    this.#leaving = leaving;
    this.#listener = listener;
    this.#waits = new DrainWaits(options.clock, order.policy.forceAfterMs, signal, (what) => listener.waiting(what));
  }

  /** Resolves to nothing when the node is empty or its deadline has come. It throws only when it is aborted. */
  async run(): Promise<DrainFailure | undefined> {
    const { cluster, clock } = this.#options;
    const { node, force } = this.#order;
    const { cordon, delayAfterTaintMs, volumeDetachTimeoutMs } = this.#settings;
    // A pod that is surged serves until its replacement is ready, so its node stays in the load balancers until then.
    const surgesFirst = this.#order.pods.some((pod) => surges(this.#rules(), pod));
    const mark = (fresh: Node): NodeEdit | undefined => {
      const taint = markForDeletion(fresh, cordon, clock.now());
      const label = surgesFirst ? undefined : excludeFromLoadBalancers(fresh);
      return (taint ?? label) && { ...taint, ...label };
    };
    const tainted = await cluster.editNode(node, mark, this.#signal);
    if (tainted.kind === "gone") return { message: "the node is gone" };
    if (tainted.kind === "failed") return { message: `it could not be tainted: ${tainted.message}`, taintFailed: true };

    try {
      await clock.sleep(delayAfterTaintMs, this.#signal);
      if (surgesFirst) await this.#surge();
      await this.#waitForLoadBalancers(surgesFirst ? 0 : delayAfterTaintMs);
      const pods = await this.#readPods(this.#order.pods);
      this.#listener.evicting();
      await this.#evictApplications(pods.filter((pod) => !belongsToNode(pod) && pod.phase !== "finished"));
      await this.#confirmEmpty();
      // The CSI driver that unmounts them is one of the daemons.
      if (!force)
        await this.#waits.showing("volumes", () => !hasVolumesToDetach(cluster.state, node), volumeDetachTimeoutMs);
      await this.#evictDaemons(pods.filter((pod) => this.#isDaemonToEvict(pod)));
      await this.#waits.until(() => !this.#isDeletionDelayed(), this.#settings.deletionDelayTimeoutMs);
      return undefined;
    } catch (error) {
      this.#signal.throwIfAborted();
      return { message: messageOf(error), calledOff: error instanceof Objection };
    }
  }

  #rules(): DrainContext {
    const { cluster, clock, settings } = this.#options;
    const { policy } = this.#order;
    return {
      cluster: cluster.state,
      settings: settings(),
      nowMs: clock.now(),
      budgets: new Budgets(cluster.state),
      policy,
    };
  }

  /** Starts a second pod for each lone replica, waits until those are ready, and then leaves the load balancers. */
  async #surge(): Promise<void> {
    const { cluster } = this.#options;
    const rules = this.#rules();
    const lone = (await this.#readPods(this.#order.pods)).filter(
      (pod) => pod.deletionMs === undefined && surges(rules, pod) && !blockOf(rules, pod),
    );
    this.#listener.evicting();
    for (const pod of lone) {
      const outcome = await cluster.setSurged(pod, true, this.#signal);
      if (outcome.kind === "done") this.#surged.add(pod.key);
      else if (outcome.kind === "failed" && !this.#waits.hasDeadline)
        throw new Error(`no second pod could be started beside ${podPath(pod)}: ${outcome.message}`);
    }
    for (const pod of lone) await this.#waitForPeer(pod, this.#signal, () => !this.#isLastReady(pod));
    const outcome = await cluster.editNode(this.#order.node, excludeFromLoadBalancers, this.#signal);
    if (outcome.kind === "failed") throw new Error(`it could not be taken out of load balancers: ${outcome.message}`);
  }

  async #waitForLoadBalancers(passedMs: number): Promise<void> {
    const leftMs = this.#order.force ? 0 : this.#settings.loadBalancerDelayMs - passedMs;
    if (leftMs > 0) await this.#waits.showing("load-balancers", () => false, leftMs);
  }

  /** The watch may lag, so what is really on the node is asked of the API server. */
  async #readPods(expected: readonly Pod[]): Promise<readonly Pod[]> {
    const pods = await this.#options.cluster.readPodsOn(this.#order.node, this.#signal);
    const objection = objectionToDrain(this.#rules(), expected, pods);
    if (objection !== undefined) throw new Objection(objection);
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
    const isStaying = ({ deletionMs }: Pod): boolean => deletionMs === undefined;
    const waits = (waitedMs: number): boolean =>
      stopping.length > 0 && (waitedMs < longestMs || stopping.some(isStaying));
    for (let waitedMs = 0; waits(waitedMs) && !this.#waits.isDue(); waitedMs += REREAD_MS) {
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
      await Promise.all(batch.map((pod) => this.#evictInTurn(pod, together.signal))).finally(() => together.abort());
      const stuck = await this.#waitForExit(batch);
      if (stuck && !this.#waits.hasDeadline)
        throw new Error(`pod ${podPath(stuck)} did not stop within its grace period`);
    }
  }

  /** A pod that would hold the node, or that is its workload's last ready one, goes its grace period before the deadline. */
  async #evictInTurn(pod: Pod, signal: AbortSignal): Promise<void> {
    if (this.#waits.hasDeadline) await this.#waits.showing("held-pod", () => !this.#isHeld(pod), Infinity, signal);
    // The claim is made with the check, before any other eviction can look.
    await this.#waitForPeer(pod, signal, () => !this.#isLastReady(pod) && Boolean(this.#leaving.add(pod.key)));
    try {
      await this.#evict(pod, signal);
    } finally {
      if (!this.#evicted.includes(pod)) this.#leaving.delete(pod.key);
    }
  }

  /** The pod as it is now, unless it has begun to leave or must do so for the deadline. */
  #ifStaying(pod: Pod): Pod | undefined {
    const now = this.#options.cluster.state.get("pods", pod.key);
    const mustGo = this.#waits.isDue(graceSecondsOf(pod, this.#settings) * SECOND_MS);
    return mustGo || now?.phase === "finished" || now?.deletionMs !== undefined ? undefined : now;
  }

  #isHeld(pod: Pod): boolean {
    const now = this.#ifStaying(pod);
    return now !== undefined && blockOf(this.#rules(), now) !== undefined;
  }

  #isLastReady(pod: Pod): boolean {
    const { state } = this.#options.cluster;
    const now = this.#order.policy.keepsServing ? this.#ifStaying(pod) : undefined;
    if (!now || !(this.#surged.has(pod.key) || needsReadyPeer(state, now))) return false;
    return !hasReadyPeer(state, now, this.#leaving);
  }

  async #waitForPeer(pod: Pod, signal: AbortSignal, isDone: () => boolean): Promise<void> {
    const longestMs = this.#waits.hasDeadline
      ? Infinity
      : graceSecondsOf(pod, this.#settings) * SECOND_MS + BUDGET_RECOVERY_MS;
    if (!(await this.#waits.showing("ready-pod", isDone, longestMs, signal)))
      throw new Error(
        `pod ${podPath(pod)} is its workload's last ready pod, and no other became ready within ${formatDuration(longestMs)}`,
      );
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
        this.#listener.evicted(pod);
        observer.happened({ kind: "evicted", node, pod });
      }
      if (outcome.kind !== "failed") return;
      signal.throwIfAborted();
      if (this.#waits.isDue())
        return observer.happened({ kind: "eviction-failed", node, pod, message: outcome.message });
      const isExcused = this.#waits.hasDeadline || excusedMs < this.#ownHoldMs(pod);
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
    await this.#waits.until(() => !lingering(), graceMs + EXIT_MARGIN_MS);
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
}
