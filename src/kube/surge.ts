/**
 * Runs a Deployment's lone pod twice without a write to the Deployment, which an HPA or a GitOps tool would undo.
 * A pod without its revision label no longer counts for its ReplicaSet, which starts another. Services and budgets
 * still select it. The ReplicaSet stays its owner, so that it is deleted with the Deployment and is not pruned.
 */
import { type Pod, REVISION_LABEL, SURGED_LABEL } from "../model/pod.ts";
import type { WriteOutcome } from "../ports/cluster.ts";
import { bodyOf, type KubeClient } from "./client.ts";
import { collectionPath } from "./discovery.ts";
import type { ApiPod } from "./project/api.ts";
import { controllerOf } from "./project/metadata.ts";
import type { ApiObject } from "./wire/format.ts";
import { objectPath, update } from "./writes.ts";

/** Keeps the revision label's value while the pod is surged. */
const REVISION_ANNOTATION = `kube-bellows/${REVISION_LABEL}`;

interface ApiDeployment extends ApiObject {
  readonly spec?: { readonly strategy?: { readonly type?: string } };
}

function withSurge(pod: ApiPod, surged: boolean): ApiPod {
  const { [REVISION_LABEL]: labelled, [SURGED_LABEL]: mark, ...labels } = pod.metadata?.labels ?? {};
  const { [REVISION_ANNOTATION]: kept, ...annotations } = pod.metadata?.annotations ?? {};
  const revision = labelled ?? kept;
  if (surged === (mark !== undefined) || revision === undefined) return pod;
  const ownerReferences = pod.metadata?.ownerReferences?.map((owner) =>
    owner.kind === "ReplicaSet" ? { ...owner, controller: !surged } : owner,
  );
  const marks = surged
    ? {
        labels: { ...labels, [SURGED_LABEL]: "true" },
        annotations: { ...annotations, [REVISION_ANNOTATION]: revision },
      }
    : { labels: { ...labels, [REVISION_LABEL]: revision }, annotations };
  return { ...pod, metadata: { ...pod.metadata, ...marks, ...(ownerReferences && { ownerReferences }) } };
}

/** The ReplicaSet's annotations, by which the surge was planned, do not follow a change of the strategy alone. */
async function isRecreated(client: KubeClient, { shape, traits }: Pod, signal: AbortSignal): Promise<boolean> {
  const read = async (resource: string, name = ""): Promise<ApiDeployment> => {
    const path = `${collectionPath("apps/v1", resource, shape.namespace)}/${encodeURIComponent(name)}`;
    return bodyOf(await client.request<ApiDeployment>("GET", path, { signal }));
  };
  const deployment = await read("deployments", controllerOf(await read("replicasets", traits.owner?.name))?.name);
  return deployment.spec?.strategy?.type === "Recreate";
}

export async function setSurged(
  client: KubeClient,
  pod: Pod,
  surged: boolean,
  signal: AbortSignal,
): Promise<WriteOutcome> {
  if (surged && (await isRecreated(client, pod, signal)))
    return { kind: "failed", message: "its Deployment's strategy has changed to Recreate" };
  const change = (current: ApiPod): ApiPod | "gone" =>
    current.metadata?.uid === pod.key ? withSurge(current, surged) : "gone";
  return update(client, { path: objectPath("pods", pod.name, pod.shape.namespace) }, change, signal);
}
