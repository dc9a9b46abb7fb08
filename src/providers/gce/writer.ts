import { randomInt, randomUUID } from "node:crypto";
import type { Instance, Outcome } from "../../model/group.ts";
import type { Resize } from "../../ports/provider.ts";
import { batches } from "../shared/batch.ts";
import { ACCEPTED, attempt, attemptEach, outcomeOfError } from "../shared/outcome.ts";
import type { Change } from "../shared/own-writes.ts";
import type { Writer } from "../shared/writes.ts";
import { type ComputeApi, managerParams, type Operation, type Send } from "./api.ts";
import { faultOf } from "./errors.ts";
import type { Inventory, MigReading } from "./inventory.ts";
import { instanceUrl } from "./names.ts";

interface CreateRequest {
  requestId: string;
  readonly names: readonly string[];
}

const MOST_PER_CALL = 1000;
const SUFFIX_LENGTH = 4;

const randomSuffix = (): string =>
  randomInt(36 ** SUFFIX_LENGTH)
    .toString(36)
    .padStart(SUFFIX_LENGTH, "0");

function createRequests({ manager, instances }: MigReading, count: number): CreateRequest[] {
  const taken = new Set(instances.map(({ id }) => id));
  const used = taken.size;
  while (taken.size < used + count) taken.add(`${manager.baseInstanceName}-${randomSuffix()}`);
  return batches([...taken].slice(used), MOST_PER_CALL).map((names) => ({ requestId: randomUUID(), names }));
}

export function migWriter(api: ComputeApi, inventory: Inventory): Writer<MigReading> {
  /** Each group's last increase, if its outcome is unknown. Sent again under the same ids, it is applied only once. */
  const unanswered = new Map<string, Resize & { readonly requests: readonly CreateRequest[] }>();

  /** An operation that outlasts the wait counts as accepted. `begun` learns of it, and whether it has ended. */
  function send(
    mig: MigReading,
    change: Change,
    method: string,
    call: Send<Operation>,
    signal: AbortSignal,
    begun?: (operation: Operation, ended: boolean) => void,
  ) {
    async function run(): Promise<Outcome> {
      const operation = await api.call(`instanceGroupManagers.${method}`, signal, call);
      unanswered.delete(mig.id);
      const outcome = await api.finish(mig.ref.project, operation, signal);
      begun?.(operation, outcome !== undefined);
      return outcome ?? ACCEPTED;
    }
    return inventory.ownWrites.send(mig.id, change, () => attempt(run, faultOf));
  }

  /** Adds named instances. Unlike a resize, that cannot shrink a group that someone has just enlarged. */
  async function create(mig: MigReading, size: Resize, signal: AbortSignal): Promise<Outcome> {
    const earlier = unanswered.get(mig.id);
    const repeats = earlier?.from === size.from && earlier.to === size.to;
    const requests = repeats ? earlier.requests : createRequests(mig, size.to - size.from);
    let target = size.from;
    inventory.increases.begin(mig.id);
    const outcome = await attemptEach(requests, (request) => {
      const { requestId, names } = request;
      const params = {
        ...managerParams(mig.ref),
        requestId,
        requestBody: { instances: names.map((name) => ({ name })) },
      };
      const call: Send<Operation> = (compute, options) =>
        compute.instanceGroupManagers.createInstances(params, options);
      const begun = ({ name }: Operation, ended: boolean): void => {
        // Its id would only fetch the same failure again. The names still keep a repeat from adding machines twice.
        if (ended) request.requestId = randomUUID();
        else inventory.increases.follow(mig.id, { ...mig.ref, name: name ?? "" });
      };
      return send(mig, { from: target, to: (target += names.length) }, "createInstances", call, signal, begun);
    });
    if (outcome.kind === "unknown") unanswered.set(mig.id, { ...size, requests });
    return outcome;
  }

  function lowerTarget(mig: MigReading, size: Resize, signal: AbortSignal): Promise<Outcome> {
    const running = size.to - (mig.manager.targetSuspendedSize ?? 0);
    const params = { ...managerParams(mig.ref), requestId: randomUUID(), size: running };
    const call: Send<Operation> = (compute, options) => compute.instanceGroupManagers.resize(params, options);
    return send(mig, size, "resize", call, signal);
  }

  function remove(mig: MigReading, victims: readonly Instance[], signal: AbortSignal): Promise<Outcome> {
    let { target } = mig;
    return attemptEach(batches(victims, MOST_PER_CALL), (batch) => {
      const removed = batch.map(({ id }) => id);
      const instances = removed.map((name) => instanceUrl({ ...mig.ref, name }));
      // One machine that vanished a moment ago must not save the others.
      const requestBody = { instances, skipInstancesOnValidationError: true };
      const params = { ...managerParams(mig.ref), requestId: randomUUID(), requestBody };
      const call: Send<Operation> = (compute, options) =>
        compute.instanceGroupManagers.deleteInstances(params, options);
      return send(mig, { from: target, to: (target -= removed.length), removed }, "deleteInstances", call, signal);
    });
  }

  return {
    readAfresh: (id, signal) => inventory.readAfresh(id, signal),
    isLaunching: ({ manager: { currentActions } }) =>
      Boolean(currentActions?.creating || currentActions?.creatingWithoutRetries),
    resize: (mig, size, signal) => (size.to > size.from ? create : lowerTarget)(mig, size, signal),
    remove,
    outcomeOf: (error) => outcomeOfError(error, faultOf),
  };
}
