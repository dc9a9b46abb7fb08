import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import type { Node, NodeEdit } from "../model/node.ts";
import { type Steering, SURPLUS_TAINT } from "../model/steering.ts";
import { hasTaint } from "../model/taints.ts";
import type { WriteOutcome } from "../ports/cluster.ts";
import { unixSeconds } from "./node-marks.ts";
import type { ControllerOptions } from "./options.ts";
import { Wakeup } from "./wakeup.ts";

/** Steering only saves money, so it makes one write at a time and pauses after each. */
const PAUSE_MS = 20;
/** How long a right that is lacking is not asked for, and a write that somebody has undone is not made again. */
const RETRY_MS = 10 * MINUTE_MS;
/** After a write that failed, the wait begins with this and doubles up to that. */
const FIRST_RETRY_MS = 10 * SECOND_MS;

/** Whether a node is to be surplus, or the cost that a pod is to have. */
type Wish = boolean | number | undefined;

interface Attempt {
  readonly wish: Wish;
  readonly atMs: number;
  readonly waitMs: number;
  readonly failure: string | undefined;
}

function surplusEdit(node: Node, isSurplus: boolean, nowMs: number): NodeEdit | undefined {
  if (hasTaint(node.taints, SURPLUS_TAINT.key) === isSurplus) return undefined;
  return isSurplus
    ? { addTaints: [{ ...SURPLUS_TAINT, value: unixSeconds(nowMs) }] }
    : { removeTaints: [SURPLUS_TAINT.key] };
}

/** Brings the surplus taints and the deletion costs in line with the latest plan. */
export class Steerer {
  readonly #options: ControllerOptions;
  readonly #wakeup: Wakeup;
  #steering: Steering | undefined;
  #right: { readonly granted: boolean; readonly atMs: number } | undefined;
  /** The latest write to each node and pod, by its key. */
  readonly #attempts = new Map<string, Attempt>();
  #failure: string | undefined;

  constructor(options: ControllerOptions) {
    this.#options = options;
    this.#wakeup = new Wakeup(options.clock);
  }

  want(steering: Steering | undefined): void {
    this.#steering = steering;
    if (steering) this.#wakeup.ringBy(this.#options.clock.now());
  }

  async run(signal: AbortSignal): Promise<never> {
    for (;;) {
      await this.#wakeup.wait(HOUR_MS, signal);
      const steering = this.#steering;
      for (const [id, { atMs }] of this.#attempts) if (this.#ageOf(atMs) >= 2 * RETRY_MS) this.#attempts.delete(id);
      if (!steering) continue;
      await this.#taint(steering, signal);
      await this.#annotate(steering, signal);
      this.#followFailures(steering);
    }
  }

  async #taint({ taints }: Steering, signal: AbortSignal): Promise<void> {
    const { cluster, clock, settings } = this.#options;
    const untried = taints.filter(({ node, isSurplus }) => this.#isDue(node, isSurplus));
    for (const { node: name, isSurplus } of untried.slice(0, settings().scaleDown.maxSoftTaints || Infinity)) {
      const edit = (node: Node): NodeEdit | undefined => surplusEdit(node, isSurplus, clock.now());
      await this.#write(name, isSurplus, signal, () => cluster.editNode(name, edit, signal));
    }
  }

  async #annotate(steering: Steering, signal: AbortSignal): Promise<void> {
    const { cluster, clock } = this.#options;
    if (steering.deletionCosts.length === 0) return;
    if (!this.#right || this.#ageOf(this.#right.atMs) >= RETRY_MS)
      this.#right = { granted: await cluster.mayPatchPods(signal), atMs: clock.now() };
    for (const { pod: key, cost } of this.#right.granted ? steering.deletionCosts : []) {
      const pod = cluster.state.get("pods", key);
      if (!pod || pod.deletionCost === cost || !this.#isDue(key, cost)) continue;
      await this.#write(key, cost, signal, () => cluster.setDeletionCost(pod, cost, signal));
      if (this.#steering !== steering) return;
    }
  }

  async #write(id: string, wish: Wish, signal: AbortSignal, write: () => Promise<WriteOutcome>): Promise<void> {
    const { clock } = this.#options;
    signal.throwIfAborted();
    const outcome = await write();
    const failure = outcome.kind === "failed" ? outcome.message : undefined;
    const before = this.#attemptAt(id, wish);
    const backoffMs = before?.failure === undefined ? FIRST_RETRY_MS : Math.min(RETRY_MS, 2 * before.waitMs);
    this.#attempts.set(id, { wish, atMs: clock.now(), waitMs: failure === undefined ? RETRY_MS : backoffMs, failure });
    await clock.sleep(PAUSE_MS, signal);
  }

  #attemptAt(id: string, wish: Wish): Attempt | undefined {
    const attempt = this.#attempts.get(id);
    return attempt?.wish === wish ? attempt : undefined;
  }

  #isDue(id: string, wish: Wish): boolean {
    const attempt = this.#attemptAt(id, wish);
    return !attempt || this.#ageOf(attempt.atMs) >= attempt.waitMs;
  }

  /** While a write that failed is still wanted, it is a trouble, and is tried again even if no plan comes. */
  #followFailures({ taints, deletionCosts }: Steering): void {
    const { observer, clock } = this.#options;
    const failure = [
      ...taints.map(({ node, isSurplus }) => this.#attemptAt(node, isSurplus)?.failure),
      ...deletionCosts.map(({ pod, cost }) => this.#attemptAt(pod, cost)?.failure),
    ].find((each) => each !== undefined);
    if (failure !== undefined) this.#wakeup.ringBy(clock.now() + FIRST_RETRY_MS);
    if (failure === this.#failure) return;
    // Another cause is another trouble, so that it is told too.
    if (this.#failure !== undefined) observer.happened({ kind: "trouble-ended", id: `steering/${this.#failure}` });
    this.#failure = failure;
    if (failure === undefined) return;
    const message = `Pods cannot be steered off surplus nodes, so those may stay longer: ${failure}`;
    observer.happened({ kind: "trouble", id: `steering/${failure}`, reason: "SteeringFailing", message });
  }

  #ageOf(atMs: number): number {
    return Math.abs(this.#options.clock.now() - atMs);
  }
}
