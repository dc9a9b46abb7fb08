import { HOUR_MS, MINUTE_MS } from "./duration.ts";
import { labelOf } from "./labels.ts";
import { type Pod, REVISION_LABEL } from "./pod.ts";

/** What people deploy, in the namespace of its pods. */
export interface WorkloadName {
  readonly kind: string;
  readonly name: string;
}

/** The kinds that name each of their ReplicaSets after themselves and the value of this label. */
const REVISION_LABELS = [
  ["Deployment", REVISION_LABEL],
  ["Rollout", "rollouts-pod-template-hash"],
] as const;

/** A Job may make a pod long after it was scheduled, as when it retries. */
const LONGEST_JOB_MS = 30 * 24 * HOUR_MS;

/** A CronJob names each Job after itself and the scheduled time, in minutes of Unix time. */
function cronJobOf(job: string, createdMs: number): string | undefined {
  const [, name, minutes] = /^(.+)-(\d{8})$/.exec(job) ?? [];
  return Math.abs(createdMs - Number(minutes) * MINUTE_MS) < LONGEST_JOB_MS ? name : undefined;
}

/** Deployments and CronJobs are not read, so they are told by the names that they give. A bare pod is its own workload. */
export function topWorkloadOf({ name, nodeName, labels, createdMs, traits: { owner, mirror } }: Pod): WorkloadName {
  // The kubelet appends the node's name to that of a static pod.
  if (mirror && name.endsWith(`-${nodeName}`)) return { kind: "Pod", name: name.slice(0, -`-${nodeName}`.length) };
  if (!owner || mirror) return { kind: "Pod", name };
  for (const [kind, label] of owner.kind === "ReplicaSet" ? REVISION_LABELS : []) {
    const revision = labelOf(labels, label);
    if (revision && owner.name.endsWith(`-${revision}`))
      return { kind, name: owner.name.slice(0, -revision.length - 1) };
  }
  const cronJob = owner.kind === "Job" ? cronJobOf(owner.name, createdMs) : undefined;
  return cronJob === undefined ? owner : { kind: "CronJob", name: cronJob };
}
