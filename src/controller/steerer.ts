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
/** How long a right that is lacking, or a node or pod that could not be written to, is left alone. */
const RETRY_MS = 10 * MINUTE_MS;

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
  /** By the name of the node or the key of the pod. */
  readonly #failedMs = new Map<string, number>();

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
      for (const [id, atMs] of this.#failedMs) if (this.#isOld(atMs)) this.#failedMs.delete(id);
      if (!steering) continue;
      await this.#taint(steering, signal);
      await this.#annotate(steering, signal);
    }
  }

  async #taint({ taints }: Steering, signal: AbortSignal): Promise<void> {
    const { cluster, clock, settings } = this.#options;
    const untried = taints.filter(({ node }) => !this.#failedMs.has(node));
    for (const { node: name, isSurplus } of untried.slice(0, settings().scaleDown.maxSoftTaints || Infinity)) {
      const edit = (node: Node): NodeEdit | undefined => surplusEdit(node, isSurplus, clock.now());
      await this.#write(name, signal, () => cluster.editNode(name, edit, signal));
    }
  }

  async #annotate(steering: Steering, signal: AbortSignal): Promise<void> {
    const { cluster, clock } = this.#options;
    if (steering.deletionCosts.length === 0) return;
    if (!this.#right || this.#isOld(this.#right.atMs))
      this.#right = { granted: await cluster.mayPatchPods(signal), atMs: clock.now() };
    for (const { pod: key, cost } of this.#right.granted ? steering.deletionCosts : []) {
      const pod = cluster.state.get("pods", key);
      if (!pod || pod.deletionCost === cost || this.#failedMs.has(key)) continue;
      await this.#write(key, signal, () => cluster.setDeletionCost(pod, cost, signal));
      if (this.#steering !== steering) return;
    }
  }

  async #write(id: string, signal: AbortSignal, write: () => Promise<WriteOutcome>): Promise<void> {
    const { clock, log } = this.#options;
    signal.throwIfAborted();
    const outcome = await write();
    if (outcome.kind === "failed" && !signal.aborted) {
      if (this.#failedMs.size === 0)
        log.warn(`Pods cannot be steered off surplus nodes, so those may stay longer: ${outcome.message}`);
      this.#failedMs.set(id, clock.now());
    }
    await clock.sleep(PAUSE_MS, signal);
  }

  #isOld(atMs: number): boolean {
    return Math.abs(this.#options.clock.now() - atMs) >= RETRY_MS;
  }
}
