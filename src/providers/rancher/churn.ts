import type { LaunchFailure } from "../../model/group.ts";
import type { Machine } from "../clusterapi/machines.ts";

const CHURN: LaunchFailure = {
  kind: "other",
  code: "CreateError",
  message: "Rancher keeps replacing Machines that never become nodes; its provisioning log has the cause",
};

/**
 * Rancher deletes a Machine that it cannot create and makes another, without end, so none lives long enough to show
 * its failure or to time out. A pool is failing once a replacement has been lost as well.
 */
export class Churn {
  /** The Machines that were on their way at the last reading, and whether each came after a loss. */
  #waiting = new Map<string, boolean>();
  #target = 0;
  #hasLost = false;
  #isFailing = false;

  /** Takes a new reading of the pool, and gives replacements and the shortfall the failure that awaits them. */
  follow(machines: readonly Machine[], target: number): { machines: Machine[]; failure: LaunchFailure | undefined } {
    const live = machines.filter((machine) => !machine.deleting);
    const ids = new Set(live.map(({ id }) => id));
    const hasArrival = live.some(({ id, nodeName }) => nodeName && this.#waiting.get(id));
    const isFull = live.filter(({ nodeName }) => nodeName).length >= target;
    if (hasArrival || isFull || target < this.#target) {
      this.#hasLost = this.#isFailing = false;
      this.#waiting.clear();
    }
    for (const [id, isReplacement] of this.#waiting) {
      if (ids.has(id)) continue;
      this.#hasLost = true;
      this.#isFailing ||= isReplacement;
    }
    const waiting = live.filter(({ nodeName, mark }) => !nodeName && !mark);
    this.#waiting = new Map(waiting.map(({ id }) => [id, this.#waiting.get(id) ?? this.#hasLost]));
    this.#target = target;

    const failure = this.#isFailing ? CHURN : undefined;
    const isDoomed = (machine: Machine) => failure && !machine.failure && this.#waiting.get(machine.id);
    return {
      machines: machines.map((machine) => (isDoomed(machine) ? { ...machine, failure } : machine)),
      failure: live.length < target ? failure : undefined,
    };
  }
}
