/** The one write that is made only where its right happens to be granted. */
import type { Pod } from "../model/pod.ts";
import { DELETION_COST_ANNOTATION, deletionCostIn, hasForeignDeletionCost } from "../model/steering.ts";
import type { WriteOutcome } from "../ports/cluster.ts";
import type { KubeClient } from "./client.ts";
import type { ApiPod } from "./project/api.ts";
import { objectPath, update } from "./writes.ts";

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

/** The pod is read first, and the patch holds only for that version, since its owner may have just set a cost. */
export function setDeletionCost(
  client: KubeClient,
  pod: Pod,
  cost: number | undefined,
  signal: AbortSignal,
): Promise<WriteOutcome> {
  const change = (current: ApiPod): object | "gone" => {
    const { uid, resourceVersion, annotations } = current.metadata ?? {};
    if (uid !== pod.key) return "gone";
    if (hasForeignDeletionCost({ deletionCost: deletionCostIn(annotations) })) return current;
    return { metadata: { resourceVersion, annotations: { [DELETION_COST_ANNOTATION]: cost?.toString() ?? null } } };
  };
  const path = objectPath("pods", pod.name, pod.shape.namespace);
  return update(client, { path, method: "PATCH", pace: "spare" }, change, signal);
}
