/** The one write that is made only where its right happens to be granted. */
import type { Pod } from "../model/pod.ts";
import { DELETION_COST_ANNOTATION } from "../model/steering.ts";
import type { WriteOutcome } from "../ports/cluster.ts";
import type { KubeClient } from "./client.ts";
import { objectPath, outcomeOf } from "./writes.ts";

/** Asking spares the audit log a refused write. */
export async function mayPatchPods(client: KubeClient, signal: AbortSignal): Promise<boolean> {
  const apiVersion = "authorization.k8s.io/v1";
  const spec = { resourceAttributes: { verb: "patch", group: "", resource: "pods" } };
  const response = await client.request<{ status?: { allowed?: boolean } }>(
    "POST",
    `/apis/${apiVersion}/selfsubjectaccessreviews`,
    {
      body: { apiVersion, kind: "SelfSubjectAccessReview", spec },
      signal,
      pace: "spare",
    },
  );
  return response.ok && response.body.status?.allowed === true;
}

export async function setDeletionCost(
  client: KubeClient,
  pod: Pod,
  cost: number | undefined,
  signal: AbortSignal,
): Promise<WriteOutcome> {
  // A UID cannot change, so the patch fails on a namesake.
  const body = { metadata: { uid: pod.key, annotations: { [DELETION_COST_ANNOTATION]: cost?.toString() ?? null } } };
  const path = objectPath("pods", pod.name, pod.shape.namespace);
  return outcomeOf(await client.request("PATCH", path, { body, signal, pace: "spare" }));
}
