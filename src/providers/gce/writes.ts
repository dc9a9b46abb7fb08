import { randomInt, randomUUID } from "node:crypto";
import type { Outcome } from "../../model/group.ts";
import type { Resize } from "../../ports/provider.ts";
import { batches } from "../shared/batch.ts";
import { refuseGrow, refuseRemove, refuseTrim, removable, unknownGroup } from "../shared/guards.ts";
import { ACCEPTED, attempt, attemptEach } from "../shared/outcome.ts";
import { type ComputeApi, managerParams, type Operation } from "./api.ts";
import { faultOf } from "./errors.ts";
import type { Inventory, MigReading } from "./inventory.ts";
import { instanceUrl } from "./names.ts";

interface CreateRequest {
  readonly requestId: string;
  readonly names: readonly string[];
}

const MOST_PER_CALL = 1000;
const SUFFIX_LENGTH = 4;

function unusedNames({ manager, instances }: MigReading, count: number): string[] {
  const names = new Set(instances.map(({ id }) => id));
  const used = names.size;
  while (names.size < used + count) {
    names.add(
      `${manager.baseInstanceName}-${randomInt(36 ** SUFFIX_LENGTH)
        .toString(36)
        .padStart(SUFFIX_LENGTH, "0")}`,
    );
  }
  return [...names].slice(used);
}

/** Changes the size of groups, each time from a fresh reading. */
export class Writes {
  readonly #api: ComputeApi;
  readonly #inventory: Inventory;
  /** Each group's last increase, if its outcome is unknown. Sent again under the same ids, it is applied only once. */
  readonly #unanswered = new Map<string, Resize & { readonly requests: readonly CreateRequest[] }>();

  constructor(api: ComputeApi, inventory: Inventory) {
    this.#api = api;
    this.#inventory = inventory;
  }

  /** Adds named instances. Unlike a resize, that cannot shrink a group that someone has just enlarged. */
  grow(id: string, size: Resize, signal: AbortSignal): Promise<Outcome> {
    return this.#afterReading(id, signal, async (mig) => {
      const refusal = refuseGrow(mig, size) ?? this.#inventory.ownWrites.refuseLagging(id);
      if (refusal) return refusal;
      const earlier = this.#unanswered.get(id);
      const requests =
        earlier?.from === size.from && earlier.to === size.to
          ? earlier.requests
          : batches(unusedNames(mig, size.to - size.from), MOST_PER_CALL).map((names) => ({
              requestId: randomUUID(),
              names,
            }));
      let target = size.from;
      const outcome = await attemptEach(
        requests,
        async ({ requestId, names }) => {
          const requestBody = { instances: names.map((name) => ({ name })) };
          const operation = await this.#api.call("instanceGroupManagers.createInstances", signal, (compute, options) =>
            compute.instanceGroupManagers.createInstances(
              { ...managerParams(mig.ref), requestId, requestBody },
              options,
            ),
          );
          return this.#conclude(mig, operation, { from: target, to: (target += names.length) }, [], signal);
        },
        faultOf,
      );
      if (outcome.kind === "unknown") this.#unanswered.set(id, { ...size, requests });
      return outcome;
    });
  }

  trim(id: string, size: Resize, signal: AbortSignal): Promise<Outcome> {
    return this.#afterReading(id, signal, async (mig) => {
      const { currentActions: actions, targetSuspendedSize } = mig.manager;
      const launching = Boolean(actions?.creating || actions?.creatingWithoutRetries);
      const refusal = refuseTrim(mig, size, launching) ?? this.#inventory.ownWrites.refuseLagging(id);
      if (refusal) return refusal;
      const params = { ...managerParams(mig.ref), requestId: randomUUID(), size: size.to - (targetSuspendedSize ?? 0) };
      const operation = await this.#api.call("instanceGroupManagers.resize", signal, (compute, options) =>
        compute.instanceGroupManagers.resize(params, options),
      );
      return this.#conclude(mig, operation, size, [], signal);
    });
  }

  remove(id: string, instanceIds: readonly string[], signal: AbortSignal): Promise<Outcome> {
    return this.#afterReading(id, signal, async (mig) => {
      const victims = removable(mig, instanceIds);
      const refusal = refuseRemove(mig, victims);
      if (refusal) return refusal;
      let { target } = mig;
      return attemptEach(
        batches(
          victims.map((victim) => victim.id),
          MOST_PER_CALL,
        ),
        async (names) => {
          const instances = names.map((name) => instanceUrl({ ...mig.ref, name }));
          // One machine that vanished a moment ago must not save the others.
          const requestBody = { instances, skipInstancesOnValidationError: true };
          const operation = await this.#api.call("instanceGroupManagers.deleteInstances", signal, (compute, options) =>
            compute.instanceGroupManagers.deleteInstances(
              { ...managerParams(mig.ref), requestId: randomUUID(), requestBody },
              options,
            ),
          );
          return this.#conclude(mig, operation, { from: target, to: (target -= names.length) }, names, signal);
        },
        faultOf,
      );
    });
  }

  #afterReading(id: string, signal: AbortSignal, write: (mig: MigReading) => Promise<Outcome>): Promise<Outcome> {
    return attempt(async () => {
      const mig = await this.#inventory.readAfresh(id, signal);
      return mig ? write(mig) : unknownGroup(id);
    }, faultOf);
  }

  /** An operation that outlasts the wait counts as accepted. Should it fail later, the readings will show it. */
  async #conclude(
    mig: MigReading,
    operation: Operation,
    size: Resize,
    removed: readonly string[],
    signal: AbortSignal,
  ): Promise<Outcome> {
    this.#unanswered.delete(mig.id);
    const outcome = (await this.#api.finish(mig.ref.project, operation, signal)) ?? ACCEPTED;
    if (outcome.kind === "accepted") this.#inventory.ownWrites.record(mig.id, size, removed);
    return outcome;
  }
}
