import { BATCH_API_GROUP, type Condition, type Conditioned, type ConditionedKind, isShown } from "../model/batch.ts";
import { SECOND_MS } from "../model/duration.ts";
import type { Clock } from "../ports/clock.ts";
import type { ClusterPort } from "../ports/cluster.ts";
import type { Log } from "../ports/log.ts";
import type { Observer, Pass } from "../ports/observer.ts";
import { bufferCondition, requestConditions } from "./batch-conditions.ts";
import { explainBuffer } from "./wording/batch.ts";
import { sentence, someOf } from "./wording/phrases.ts";

export interface BatchStatusOptions {
  readonly cluster: Pick<ClusterPort, "setConditions" | "recordEvent">;
  readonly clock: Clock;
  readonly log: Log;
}

const MOST_IN_FLIGHT = 10;
const RETRY_MS = 5 * SECOND_MS;

/** Keeps the conditions of ProvisioningRequests and CapacityBuffers in step with the latest plan. */
export class BatchStatusWriter implements Observer {
  readonly #options: BatchStatusOptions;
  /** UIDs. An object has one write at a time, so that an older word never lands on a newer. */
  readonly #writing = new Set<string>();
  #leading: AbortSignal | undefined;
  #failing = false;

  constructor(options: BatchStatusOptions) {
    this.#options = options;
  }

  /** It writes from now until the signal aborts. */
  lead(signal: AbortSignal): void {
    this.#leading = signal;
  }

  passed({ plan: { batch }, nowMs }: Pass): void {
    for (const { request, state } of batch.requests)
      this.#keep("provisioningrequests", request, requestConditions(request, state, nowMs));
    for (const { buffer, state } of batch.buffers) {
      const isNews = this.#keep("capacitybuffers", buffer, [bufferCondition(state, nowMs)]);
      if (state.kind !== "held") continue;
      if (state.buying.length > 0)
        this.#tell(buffer, "TriggeredScaleUp", `capacity buffer triggered scale-up of ${someOf(state.buying)}`);
      if (isNews && state.shortage) this.#tell(buffer, "NotTriggerScaleUp", sentence(explainBuffer(state, nowMs)));
    }
  }

  happened(): void {}

  #tell({ namespace, name, uid }: Conditioned, reason: string, message: string): void {
    const about = { apiVersion: `${BATCH_API_GROUP}/v1beta1`, kind: "CapacityBuffer", namespace, name, uid };
    this.#options.cluster.recordEvent({ about, type: "Normal", reason, message });
  }

  /** Returns whether a write was begun. One that was not, or that fails, is asked for again by a later plan. */
  #keep(kind: ConditionedKind, object: Conditioned, conditions: readonly Condition[]): boolean {
    const signal = this.#leading;
    const busy = this.#writing.has(object.uid) || this.#writing.size >= MOST_IN_FLIGHT;
    if (!signal || busy || conditions.every((condition) => isShown(object, condition))) return false;
    this.#writing.add(object.uid);
    const ended = (): void => void this.#writing.delete(object.uid);
    this.#write(kind, object, conditions, signal).then(ended, ended);
    return true;
  }

  /** Rejects only when the signal aborts. */
  async #write(
    kind: ConditionedKind,
    object: Conditioned,
    conditions: readonly Condition[],
    signal: AbortSignal,
  ): Promise<void> {
    const { cluster, clock, log } = this.#options;
    // The pause lets the lease's timer fire first, in case a long plan has outlasted it.
    await clock.sleep(0, signal);
    const outcome = await cluster.setConditions(kind, object, conditions, signal);
    signal.throwIfAborted();
    if (outcome.kind === "failed" && !this.#failing)
      log.warn(`Cannot write the status of ${kind} ${object.key}: ${outcome.message}`);
    this.#failing = outcome.kind === "failed";
    if (this.#failing) await clock.sleep(RETRY_MS, signal);
  }
}
