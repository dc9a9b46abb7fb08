import type { Condition, Conditioned, ConditionedKind } from "../model/batch.ts";
import type { WriteOutcome } from "../ports/cluster.ts";
import type { KubeClient } from "./client.ts";
import { collectionPath } from "./discovery.ts";
import type { ApiConditioned, ApiStatusCondition } from "./project/batch.ts";
import { RESOURCES } from "./project/resources.ts";
import { update } from "./writes.ts";

export interface StatusChange {
  readonly conditions: readonly Condition[];
  /** Other fields of the status, by their API names. Those that are undefined are removed. */
  readonly fields?: Readonly<Record<string, unknown>>;
}

function withConditions(object: ApiConditioned, wanted: readonly Condition[], nowMs: number): ApiStatusCondition[] {
  const byType = new Map(object.status?.conditions?.map((condition) => [condition.type, condition]));
  const now = new Date(nowMs).toISOString().replace(/\.\d+Z$/, "Z");
  for (const { type, holds, reason, message } of wanted) {
    const [before, status] = [byType.get(type), holds ? "True" : "False"];
    const lastTransitionTime = (before?.status === status && before.lastTransitionTime) || now;
    const observedGeneration = object.metadata?.generation;
    byType.set(type, { type, status, reason, message, lastTransitionTime, observedGeneration });
  }
  return [...byType.values()];
}

/** Changes the status of this very object, never of a namesake. What is not named stays. */
export function updateStatus(
  client: KubeClient,
  kind: ConditionedKind,
  { namespace, name, uid }: Conditioned,
  { conditions, fields }: StatusChange,
  nowMs: number,
  signal: AbortSignal,
  apiVersion = RESOURCES[kind].apiVersion,
): Promise<WriteOutcome> {
  const path = `${collectionPath(apiVersion, kind, namespace)}/${encodeURIComponent(name)}`;
  const change = (current: ApiConditioned): ApiConditioned | "gone" =>
    current.metadata?.uid === uid
      ? { ...current, status: { ...current.status, ...fields, conditions: withConditions(current, conditions, nowMs) } }
      : "gone";
  return update(client, { path, subresource: "/status" }, change, signal);
}
