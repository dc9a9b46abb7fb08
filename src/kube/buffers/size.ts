import { type CapacityBuffer, MOST_VIRTUAL_PODS } from "../../model/batch.ts";
import { InputError } from "../../model/errors.ts";
import { amountOf, type Resources } from "../../model/resources.ts";

/** How many pods the amounts allow. Infinity when they bound nothing that a pod asks for. */
export function timesWithin(amounts: Resources, each: Resources): number {
  const counts = Object.entries(amounts)
    .filter(([name]) => amountOf(each, name) > 0)
    .map(([name, amount]) => Math.max(0, Math.floor(amount / amountOf(each, name))));
  return Math.min(...counts);
}

/** The larger of `replicas` and the percentage of the target's, within `limits`. Limits alone are filled. */
export function sizeOf(spec: CapacityBuffer["spec"], requests: Resources, targetReplicas: number | undefined): number {
  const { replicas, percentage, limits } = spec;
  const share =
    percentage === undefined || targetReplicas === undefined
      ? undefined
      : Math.ceil((percentage * targetReplicas) / 100);
  const allowed = limits && timesWithin(limits, requests);
  if (allowed === Infinity) throw new InputError("spec.limits names no resource that the pod requests");
  const wanted = replicas === undefined && share === undefined ? allowed : Math.max(replicas ?? 0, share ?? 0);
  if (wanted === undefined) throw new InputError("spec needs replicas, limits, or a percentage of a scalableRef");
  const size = Math.min(wanted, allowed ?? Infinity);
  if (size > MOST_VIRTUAL_PODS)
    throw new InputError(`it comes to ${size} pods, and a buffer may have ${MOST_VIRTUAL_PODS}`);
  return size;
}
