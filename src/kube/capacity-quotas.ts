/** Keeps the status of each CapacityQuota up to date. The planner reads only the spec. */
import { isDeepStrictEqual } from "node:util";
import { type Condition, isShown } from "../model/batch.ts";
import { type CapacityQuota, isVirtual, quotaAmountOf } from "../model/capacity-quota.ts";
import type { Cluster } from "../model/cluster.ts";
import { SECOND_MS } from "../model/duration.ts";
import { type Labels, selects } from "../model/labels.ts";
import { MIB } from "../model/quantity.ts";
import { CPU } from "../model/resources.ts";
import type { BufferOptions } from "./buffers/controller.ts";
import { type StatusChange, updateStatus } from "./conditions.ts";
import { servedResource } from "./versions.ts";
import { failure } from "./writes.ts";

const VALID = "cluster-autoscaler.kubernetes.io/valid";
const RECONCILED = "Reconciled";
const TICK_MS = SECOND_MS;
const RETRY_MS = 30 * SECOND_MS;

function quantityOf(resource: string, amount: number): string {
  if (resource === CPU) return amount % 1000 === 0 ? String(amount / 1000) : `${amount}m`;
  const power = amount < MIB ? undefined : [4, 3, 2, 1].find((each) => amount % 1024 ** each === 0);
  return power ? `${amount / 1024 ** power}${"KMGT"[power - 1]}i` : String(amount);
}

function usedBy(cluster: Cluster, { selector, limits }: CapacityQuota): Labels {
  const nodes = [...cluster.all("nodes").values()].filter((node) => !isVirtual(node) && selects(selector, node.labels));
  const totalOf = (resource: string): number =>
    nodes.reduce((total, { capacity }) => total + quotaAmountOf(capacity, resource), 0);
  return Object.fromEntries(Object.keys(limits).map((name) => [name, quantityOf(name, totalOf(name))]));
}

const conditionsOf = ({ invalid }: CapacityQuota): Condition[] =>
  invalid === undefined
    ? [
        { type: VALID, holds: true, reason: "ValidationSucceeded", message: "it is enforced." },
        { type: RECONCILED, holds: true, reason: "ReconciliationSucceeded", message: "status.used is up to date." },
      ]
    : [
        { type: VALID, holds: false, reason: "ValidationFailed", message: `${invalid}.` },
        { type: RECONCILED, holds: false, reason: "ReconciliationFailed", message: "it is invalid, and not enforced." },
      ];

/** Undefined when the status is up to date. */
export function statusChangeOf(cluster: Cluster, quota: CapacityQuota): StatusChange | undefined {
  const conditions = conditionsOf(quota);
  const used = quota.invalid === undefined ? usedBy(cluster, quota) : undefined;
  const isCurrent =
    quota.status.observedGeneration === quota.generation &&
    isDeepStrictEqual(quota.status.used, used) &&
    conditions.every((condition) => isShown(quota, condition));
  const fields = { observedGeneration: quota.generation, used: used && { resources: used } };
  return isCurrent ? undefined : { conditions, fields };
}

/** Runs until the signal aborts. */
export async function runQuotaController(options: BufferOptions, signal: AbortSignal): Promise<never> {
  const { client, cluster, clock, log } = options;
  let isStale = true;
  let failures = new Set<string>();
  cluster.onChange(({ kind }) => {
    isStale ||= kind === "capacityquotas" || kind === "nodes";
  });
  for (; ; await clock.sleep(failures.size > 0 ? RETRY_MS : TICK_MS, signal)) {
    // Until all nodes are listed, the totals would be too low.
    if (!isStale || cluster.problem() !== undefined) continue;
    isStale = false;
    const logged = failures;
    failures = new Set();
    for (const quota of cluster.state.all("capacityquotas").values()) {
      const change = statusChangeOf(cluster.state, quota);
      if (!change) continue;
      const version = (await servedResource(client, "capacityquotas", signal))?.apiVersion;
      const write = updateStatus(client, "capacityquotas", quota, change, clock.now(), signal, version);
      const outcome = await write.catch(failure);
      signal.throwIfAborted();
      if (outcome.kind !== "failed") continue;
      const message = `Cannot update the status of CapacityQuota ${quota.name}: ${outcome.message}`;
      if (!logged.has(message)) log.warn(message);
      failures.add(message);
      isStale = true;
    }
  }
}
