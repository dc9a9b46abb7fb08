import type { LaunchFailure } from "../../model/group.ts";
import type { OwnWrites } from "../shared/own-writes.ts";
import { type ComputeApi, failureOfOperation } from "./api.ts";
import { faultOf } from "./errors.ts";
import type { ZonalName } from "./names.ts";

/** Increases whose operations outlasted the wait. One that fails leaves no instance, so only the operation tells why. */
export class SlowIncreases {
  readonly #api: ComputeApi;
  readonly #ownWrites: OwnWrites;
  /** By group. */
  readonly #running = new Map<string, Set<ZonalName>>();
  readonly #failures = new Map<string, LaunchFailure>();

  constructor(api: ComputeApi, ownWrites: OwnWrites) {
    this.#api = api;
    this.#ownWrites = ownWrites;
  }

  /** A new increase ends the report of an earlier one's failure. */
  begin(group: string): void {
    this.#failures.delete(group);
  }

  follow(group: string, operation: ZonalName): void {
    this.#running.set(group, (this.#running.get(group) ?? new Set()).add(operation));
  }

  /** Asks after the group's operations, and never throws. */
  async failure(group: string, signal: AbortSignal): Promise<LaunchFailure | undefined> {
    const running = this.#running.get(group) ?? new Set();
    for (const name of running) {
      try {
        const operation = await this.#api.getOperation(name, signal);
        if (operation.status !== "DONE") continue;
        running.delete(name);
        const failure = failureOfOperation(operation);
        if (!failure) continue;
        this.#failures.set(group, failure);
        this.#ownWrites.forget(group);
      } catch (error) {
        if ([403, 404].includes(faultOf(error).status ?? 0)) running.delete(name);
      }
    }
    return this.#failures.get(group);
  }
}
