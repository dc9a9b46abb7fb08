import type { Outcome } from "../../model/group.ts";
import type { Resize } from "../../ports/provider.ts";
import { batches } from "../shared/batch.ts";
import { liveInstances, refuseGrow, refuseRemove, refuseTrim, removable, unknownGroup } from "../shared/guards.ts";
import { attempt, attemptEach, refused } from "../shared/outcome.ts";
import type { ScaleSetApi } from "./api.ts";
import { ArmError, faultOf } from "./errors.ts";
import { memberIdOf } from "./instances.ts";
import type { Inventory, SetReading } from "./inventory.ts";
import type { Operations } from "./operations.ts";

const MOST_PER_DELETE = 100;

/** Changes the size of scale sets, each time from a fresh reading. */
export class Writes {
  readonly #api: ScaleSetApi;
  readonly #inventory: Inventory;
  readonly #operations: Operations;

  constructor(api: ScaleSetApi, inventory: Inventory, operations: Operations) {
    this.#api = api;
    this.#inventory = inventory;
    this.#operations = operations;
  }

  grow(id: string, size: Resize, signal: AbortSignal): Promise<Outcome> {
    return this.#afterReading(
      id,
      signal,
      (reading) => refuseGrow(reading, size) ?? this.#resize(reading, size, signal),
    );
  }

  trim(id: string, size: Resize, signal: AbortSignal): Promise<Outcome> {
    return this.#afterReading(id, signal, (reading) => {
      const resting = /^(Succeeded|Failed|Canceled)$/i.test(reading.set.provisioningState ?? "");
      // Until a deletion ends, the capacity may or may not count its machines.
      const busy =
        !resting || this.#operations.isRunning(id) || reading.instances.some(({ state }) => state === "deleting");
      return refuseTrim(reading, size, busy) ?? this.#resize(reading, size, signal);
    });
  }

  remove(id: string, instanceIds: readonly string[], signal: AbortSignal): Promise<Outcome> {
    return this.#afterReading(id, signal, (reading) => {
      const victims = removable(reading, instanceIds);
      let { target } = reading;
      return (
        refuseRemove(reading, victims) ??
        attemptEach(
          batches(victims, MOST_PER_DELETE),
          async (batch) => {
            const url = await this.#api.deleteMachines(reading.set, batch.map(memberIdOf), signal);
            const size = { from: target, to: (target -= batch.length) };
            this.#operations.begun(
              id,
              url,
              size,
              batch.map((victim) => victim.id),
            );
          },
          faultOf,
        )
      );
    });
  }

  #afterReading(
    id: string,
    signal: AbortSignal,
    write: (reading: SetReading) => Outcome | Promise<Outcome | void>,
  ): Promise<Outcome> {
    return attempt(async () => {
      const reading = await this.#inventory.readAfresh(id, signal);
      return reading ? write(reading) : unknownGroup(id);
    }, faultOf);
  }

  /** Capacity is absolute: set below the number of machines, it has Azure delete some of its own choice. */
  async #resize({ id, set, instances }: SetReading, size: Resize, signal: AbortSignal): Promise<Outcome | void> {
    const machines = liveInstances(instances).length;
    if (machines > size.to) return refused("stale", `${id} has ${machines} machines, more than ${size.to}`);
    const lagging = this.#operations.ownWrites.refuseLagging(id);
    if (lagging) return lagging;
    try {
      return this.#operations.begun(id, await this.#api.setCapacity(set, size.to, signal), size);
    } catch (error) {
      const soldOut = error instanceof ArmError && error.status < 500 && error.failure.kind === "capacity";
      if (soldOut) return refused("capacity", error.message);
      throw error;
    }
  }
}
