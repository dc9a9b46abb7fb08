import { MINUTE_MS } from "../../model/duration.ts";
import { messageOf } from "../../model/errors.ts";
import type { Group, LaunchFailure } from "../../model/group.ts";
import type { ProviderContext } from "../context.ts";
import { mapLimited } from "../shared/batch.ts";
import { liveInstances, type Reading } from "../shared/guards.ts";
import { type Change, OwnWrites } from "../shared/own-writes.ts";
import type { OperationState, ScaleSetApi } from "./api.ts";
import { ArmError, failureOf } from "./errors.ts";

interface Running {
  readonly group: string;
  readonly url: string;
  readonly grows: boolean;
  readonly deletes: boolean;
  readonly abandonAtMs: number;
  readonly to: number;
}

interface FailedIncrease {
  readonly failure: LaunchFailure;
  readonly to: number;
  /** The capacity as last read. A rise is somebody's new increase. */
  target: number;
}

const LONGEST_OPERATION_MS = 30 * MINUTE_MS;
const PARALLEL_POLLS = 8;

/** Our writes that Azure is still working on. A stock-out shows only in how such an operation ends. */
export class Operations {
  readonly ownWrites: OwnWrites;
  readonly #context: ProviderContext;
  readonly #api: ScaleSetApi;
  readonly #running = new Set<Running>();
  readonly #failures = new Map<string, FailedIncrease>();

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
    if (url) this.#running.add({ group, url, grows: to > from, deletes: removed !== undefined, abandonAtMs, to });
  }

  /** In the group, or in any. */
  isRunning(group?: string): boolean {
    return [...this.#running].some((operation) => group === undefined || operation.group === group);
  }

  /**
   * How the last increase stands. When it fails, Azure may lower the capacity again, even before the operation ends.
   * The lower target is held back until the cause is known, and the cause is kept until the next increase.
   */
  followIncrease({ id, target, instances }: Reading): Pick<Group, "target" | "shortfallFailure"> {
    const latest = [...this.#running].findLast(({ group }) => group === id);
    if (latest?.grows) return { target: Math.max(target, latest.to) };
    const failed = this.#failures.get(id);
    if (!failed || target > failed.target || liveInstances(instances).length >= failed.to) {
      this.#failures.delete(id);
      return { target };
    }
    failed.target = target;
    return { target, shortfallFailure: failed.failure };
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
    const { group, grows, deletes, to } = operation;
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
    else if (grows && !preempted) this.#failures.set(group, { failure, to, target: to });
  }
}
