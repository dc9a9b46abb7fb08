import { HOUR_MS, MINUTE_MS } from "../model/duration.ts";
import type { Node, NodeEdit } from "../model/node.ts";
import { type Steering, SURPLUS_TAINT } from "../model/steering.ts";
import { hasTaint } from "../model/taints.ts";
import type { WriteOutcome } from "../ports/cluster.ts";
import { unixSeconds } from "./node-marks.ts";
import type { ControllerOptions } from "./options.ts";
import { Wakeup } from "./wakeup.ts";

/** Steering only saves money, so it makes one write at a time and pauses after each. */
const PAUSE_MS = 20;
/** How long a right that is lacking is not asked for, and a write that was refused or undone is not made again. */
const RETRY_MS = 10 * MINUTE_MS;
const TROUBLE = "SteeringFailing";

/** Whether a node is to be surplus, or the cost that a pod is to have. */
type Wish = boolean | number | undefined;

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
  readonly #tried = new Map<string, { readonly wish: Wish; readonly atMs: number; readonly outcome: WriteOutcome }>();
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
      for (const [id, { atMs }] of this.#tried) if (this.#isOld(atMs)) this.#tried.delete(id);
      if (!steering) continue;
      await this.#taint(steering, signal);
      await this.#annotate(steering, signal);
      this.#report(steering);
    }
  }

  async #taint({ taints }: Steering, signal: AbortSignal): Promise<void> {
    const { cluster, clock, settings } = this.#options;
    const untried = taints.filter(({ node, isSurplus }) => !this.#outcomeOf(node, isSurplus));
    for (const { node: name, isSurplus } of untried.slice(0, settings().scaleDown.maxSoftTaints || Infinity)) {
      const edit = (node: Node): NodeEdit | undefined => surplusEdit(node, isSurplus, clock.now());
      await this.#write(name, isSurplus, signal, () => cluster.editNode(name, edit, signal));
    }
  }

  async #annotate(steering: Steering, signal: AbortSignal): Promise<void> {
    const { cluster, clock } = this.#options;
    if (steering.deletionCosts.length === 0) return;
    if (!this.#right || this.#isOld(this.#right.atMs))
      this.#right = { granted: await cluster.mayPatchPods(signal), atMs: clock.now() };
    for (const { pod: key, cost } of this.#right.granted ? steering.deletionCosts : []) {
      const pod = cluster.state.get("pods", key);
      if (!pod || pod.deletionCost === cost || this.#outcomeOf(key, cost)) continue;
      await this.#write(key, cost, signal, () => cluster.setDeletionCost(pod, cost, signal));
      if (this.#steering !== steering) return;
    }
  }

  async #write(id: string, wish: Wish, signal: AbortSignal, write: () => Promise<WriteOutcome>): Promise<void> {
    const { clock } = this.#options;
    signal.throwIfAborted();
    const outcome = await write();
    this.#tried.set(id, { wish, atMs: clock.now(), outcome });
    await clock.sleep(PAUSE_MS, signal);
  }

  /** How the latest write ended, if it was for this wish. */
  #outcomeOf(id: string, wish: Wish): WriteOutcome | undefined {
    const tried = this.#tried.get(id);
    return tried?.wish === wish ? tried?.outcome : undefined;
  }

  /** The trouble stands for as long as a write that failed is still wanted. */
  #report({ taints, deletionCosts }: Steering): void {
    const { observer } = this.#options;
    const failure = [
      ...taints.map(({ node, isSurplus }) => this.#outcomeOf(node, isSurplus)),
      ...deletionCosts.map(({ pod, cost }) => this.#outcomeOf(pod, cost)),
    ].find((outcome) => outcome?.kind === "failed");
    if (failure?.message === this.#failure) return;
    this.#failure = failure?.message;
    if (!failure) return observer.happened({ kind: "trouble-ended", id: TROUBLE });
    const message = `Pods cannot be steered off surplus nodes, so those may stay longer: ${failure.message}`;
    observer.happened({ kind: "trouble", id: TROUBLE, reason: TROUBLE, message });
  }

  #isOld(atMs: number): boolean {
    return Math.abs(this.#options.clock.now() - atMs) >= RETRY_MS;
  }
}
