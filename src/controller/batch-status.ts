import {
  BATCH_API_GROUP,
  type BatchVerdicts,
  type Condition,
  type Conditioned,
  type ConditionedKind,
  isShown,
} from "../model/batch.ts";
import { SECOND_MS } from "../model/duration.ts";
import { bufferCondition, requestConditions } from "../report/batch-conditions.ts";
import { explainBuffer } from "../report/wording/batch.ts";
import { sentence, someOf } from "../report/wording/phrases.ts";
import type { ControllerOptions } from "./options.ts";
import type { Shell } from "./shell.ts";

const MOST_IN_FLIGHT = 10;
const RETRY_MS = 5 * SECOND_MS;

/** Keeps the conditions of ProvisioningRequests and CapacityBuffers in step with the latest plan. */
export class BatchStatus {
  readonly #options: ControllerOptions;
  readonly #shell: Shell;
  /** UIDs. An object has one write at a time, so that an older word never lands on a newer. */
  readonly #writing = new Set<string>();
  #failing = false;

  constructor(options: ControllerOptions, shell: Shell) {
    this.#options = options;
    this.#shell = shell;
  }

  follow({ requests, buffers }: BatchVerdicts, nowMs: number): void {
    if (this.#options.dryRun) return;
    for (const { request, state } of requests)
      this.#write("provisioningrequests", request, requestConditions(request, state, nowMs));
    for (const { buffer, state } of buffers) {
      const isNews = this.#write("capacitybuffers", buffer, [bufferCondition(state, nowMs)]);
      if (state.kind !== "held") continue;
      if (state.buying.length > 0)
        this.#tell(buffer, "TriggeredScaleUp", `capacity buffer triggered scale-up of ${someOf(state.buying)}`);
      if (isNews && state.shortage) this.#tell(buffer, "NotTriggerScaleUp", sentence(explainBuffer(state, nowMs)));
    }
  }

  #tell({ namespace, name, uid }: Conditioned, reason: string, message: string): void {
    const about = { apiVersion: `${BATCH_API_GROUP}/v1beta1`, kind: "CapacityBuffer", namespace, name, uid };
    this.#options.cluster.recordEvent({ about, type: "Normal", reason, message });
  }

  /** Returns whether a write was begun. One that was not, or that fails, is asked for again by a later plan. */
  #write(kind: ConditionedKind, object: Conditioned, conditions: readonly Condition[]): boolean {
    const busy = this.#writing.has(object.uid) || this.#writing.size >= MOST_IN_FLIGHT;
    if (busy || conditions.every((condition) => isShown(object, condition))) return false;
    const { cluster, clock, log } = this.#options;
    const { signal } = this.#shell;
    this.#writing.add(object.uid);
    const write = async (): Promise<void> => {
      const outcome = await cluster.setConditions(kind, object, conditions, signal);
      signal.throwIfAborted();
      if (outcome.kind === "failed" && !this.#failing)
        log.warn(`Cannot write the status of ${kind} ${object.key}: ${outcome.message}`);
      this.#failing = outcome.kind === "failed";
      if (this.#failing) await clock.sleep(RETRY_MS, signal);
    };
    void this.#shell.spawn(() => write().finally(() => this.#writing.delete(object.uid)));
    return true;
  }
}
