import { MINUTE_MS } from "../../model/duration.ts";
import { messageOf } from "../../model/errors.ts";
import type { LaunchFailure } from "../../model/group.ts";
import type { ProviderContext } from "../context.ts";
import { mapLimited } from "../shared/batch.ts";
import { type Change, OwnWrites } from "../shared/own-writes.ts";
import type { OperationState, ScaleSetApi } from "./api.ts";
import { ArmError, failureOf } from "./errors.ts";

interface Running {
  readonly group: string;
  readonly url: string;
  readonly deletes: boolean;
  readonly abandonAtMs: number;
}

const LONGEST_OPERATION_MS = 30 * MINUTE_MS;
const PARALLEL_POLLS = 8;

/** Our writes that Azure is still working on. A stock-out shows only in how such an operation ends. */
export class Operations {
  readonly ownWrites: OwnWrites;
  readonly #context: ProviderContext;
  readonly #api: ScaleSetApi;
  readonly #running = new Set<Running>();
  readonly #failures = new Map<string, LaunchFailure>();

  constructor(context: ProviderContext, api: ScaleSetApi) {
    this.#context = context;
    this.#api = api;
    this.ownWrites = new OwnWrites(context.clock);
  }

  begun(group: string, url: string | undefined, { from, to, removed }: Change): void {
    if (to > from) {
      // An earlier increase that ends now, or has ended unseen, says nothing about this one.
      for (const each of this.#running) if (each.group === group && !each.deletes) this.#running.delete(each);
      this.#failures.delete(group);
    }
    const abandonAtMs = this.#context.clock.now() + LONGEST_OPERATION_MS;
    if (url) this.#running.add({ group, url, deletes: removed !== undefined, abandonAtMs });
  }

  /** In the group, or in any. */
  isRunning(group?: string): boolean {
    return [...this.#running].some((operation) => group === undefined || operation.group === group);
  }

  /** Why the last increase failed. It is forgotten once the group lacks no machine. */
  shortfallFailure(group: string, shortfall: number): LaunchFailure | undefined {
    if (shortfall <= 0) this.#failures.delete(group);
    return this.#failures.get(group);
  }

  /** Asks once after each operation. */
  async poll(signal: AbortSignal): Promise<void> {
    await mapLimited([...this.#running], PARALLEL_POLLS, async (operation) => {
      try {
        this.#note(operation, await this.#api.operation(operation.url, signal));
      } catch (error) {
        this.#context.log.debug(`An operation on ${operation.group} cannot be followed: ${messageOf(error)}`);
        if (error instanceof ArmError && [403, 404].includes(error.status)) this.#running.delete(operation);
      }
      if (this.#context.clock.now() > operation.abandonAtMs) this.#running.delete(operation);
    });
  }

  #note(operation: Running, { status = "", error = {} }: OperationState): void {
    const { group, deletes } = operation;
    if (!/^(Succeeded|Failed|Canceled)$/i.test(status)) {
      // The capacity may count a machine until its deletion ends.
      if (deletes) this.ownWrites.prolong(group);
      return;
    }
    if (!this.#running.delete(operation) || /^Succeeded$/i.test(status)) return;
    const failure = failureOf(error);
    // A later write takes over from the one that it preempts, and that is no failure.
    const preempted = /^Canceled$/i.test(status) || failure.code === "OperationPreempted";
    if (deletes || !preempted) this.ownWrites.forget(group);
    if (deletes)
      this.#context.log.warn(
        `Azure did not finish deleting machines of ${group}: ${failure.code}: ${failure.message}`,
        { group },
      );
    else if (!preempted) this.#failures.set(group, failure);
  }
}
