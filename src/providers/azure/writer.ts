import type { Outcome } from "../../model/group.ts";
import { batches } from "../shared/batch.ts";
import { liveInstances } from "../shared/guards.ts";
import { ACCEPTED, attemptEach, refused } from "../shared/outcome.ts";
import type { Change } from "../shared/own-writes.ts";
import type { Writer } from "../shared/writes.ts";
import type { ScaleSetApi } from "./api.ts";
import { outcomeOf } from "./errors.ts";
import { memberIdOf } from "./instances.ts";
import type { Inventory, SetReading } from "./inventory.ts";
import type { Operations } from "./operations.ts";

const MOST_PER_DELETE = 100;

export function scaleSetWriter(api: ScaleSetApi, inventory: Inventory, operations: Operations): Writer<SetReading> {
  /** `begin` gives the URL of the operation that it started. */
  const send = (id: string, change: Change, begin: () => Promise<string | undefined>): Promise<Outcome> =>
    operations.ownWrites.send(id, change, () =>
      begin().then((url) => {
        operations.begun(id, url, change);
        return ACCEPTED;
      }, outcomeOf),
    );

  return {
    readAfresh: (id, signal) => inventory.readAfresh(id, signal),

    isLaunching({ id, set, instances }) {
      const resting = /^(Succeeded|Failed|Canceled)$/i.test(set.provisioningState ?? "");
      // Until a deletion ends, the capacity may or may not count its machines.
      return !resting || operations.isRunning(id) || instances.some(({ state }) => state === "deleting");
    },

    /** Capacity is absolute: set below the number of machines, it has Azure delete some of its own choice. */
    async resize({ id, set, instances }, size, signal) {
      const machines = liveInstances(instances).length;
      if (machines > size.to) return refused("stale", `${id} has ${machines} machines, more than ${size.to}`);
      return send(id, size, () => api.setCapacity(set, size.to, signal));
    },

    remove({ id, set, target }, victims, signal) {
      let left = target;
      return attemptEach(batches(victims, MOST_PER_DELETE), (batch) => {
        const change = { from: left, to: (left -= batch.length), removed: batch.map((victim) => victim.id) };
        return send(id, change, () => api.deleteMachines(set, batch.map(memberIdOf), signal));
      });
    },

    outcomeOf,
  };
}
