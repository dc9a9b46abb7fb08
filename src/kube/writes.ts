/** Writes that need no more than the rights of Cluster Autoscaler's chart, which grants `update` but no `patch`. */
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../model/errors.ts";
import { type NodeEdit, withEdits } from "../model/node.ts";
import type { Pod } from "../model/pod.ts";
import type { StatusDocument, WriteOutcome } from "../ports/cluster.ts";
import type { KubeClient, KubeResponse, RequestOptions } from "./client.ts";
import { collectionPath } from "./discovery.ts";
import type { ApiNode, ApiPod } from "./project/api.ts";
import type { ApiObject } from "./wire/format.ts";

export interface ApiConfigMap extends ApiObject {
  readonly data?: Readonly<Record<string, string>>;
}

export const DONE: WriteOutcome = { kind: "done" };
const GONE: WriteOutcome = { kind: "gone" };
const MOST_CONFLICTS = 8;

export const objectPath = (resource: string, name: string, namespace?: string): string =>
  `${collectionPath("v1", resource, namespace)}/${encodeURIComponent(name)}`;

function outcomeOf(response: KubeResponse<unknown>): WriteOutcome {
  if (response.ok) return DONE;
  return response.status === 404 ? GONE : { kind: "failed", message: response.message };
}

export const failure = (error: unknown): WriteOutcome => ({ kind: "failed", message: messageOf(error) });

interface Target extends Pick<RequestOptions, "pace"> {
  readonly path: string;
  readonly subresource?: string;
  readonly beforeWrite?: (() => Promise<void>) | undefined;
  /** With PATCH, the change is a merge patch, which must name the version that it was made from. */
  readonly method?: "PUT" | "PATCH";
}

/** Reads an object whole and writes back what `change` makes of it, again after a conflict. */
export async function update<Item>(
  client: KubeClient,
  { path, subresource = "", method = "PUT", pace, beforeWrite }: Target,
  change: (object: Item) => object | "gone",
  signal: AbortSignal,
): Promise<WriteOutcome> {
  for (let conflicts = 0; ; conflicts++) {
    const current = await client.request<Item>("GET", path, { signal, pace });
    if (!current.ok) return outcomeOf(current);
    const body = change(current.body);
    if (body === "gone") return GONE;
    if (isDeepStrictEqual(body, current.body)) return DONE;
    await beforeWrite?.();
    const written = await client.request(method, path + subresource, { body, signal, pace });
    if (written.status !== 409 || conflicts === MOST_CONFLICTS) return outcomeOf(written);
  }
}

/** Fields that Bellows does not know pass through. A part that the edit does not change stays exactly as it was. */
export function applyEdit(
  node: ApiNode,
  { addTaints = [], removeTaints = [], unschedulable, ...edits }: NodeEdit,
): ApiNode {
  let { metadata, spec } = node;
  const taints = [
    ...(spec?.taints ?? []).filter(
      ({ key = "", effect }) =>
        !removeTaints.includes(key) && !addTaints.some((added) => added.key === key && added.effect === effect),
    ),
    ...addTaints,
  ];
  if (!isDeepStrictEqual(taints, spec?.taints ?? [])) spec = { ...spec, taints };
  if (unschedulable !== undefined && unschedulable !== (spec?.unschedulable ?? false))
    spec = { ...spec, unschedulable };

  for (const field of ["labels", "annotations"] as const) {
    const merged = withEdits(metadata?.[field], edits[field]);
    if (!isDeepStrictEqual(merged, metadata?.[field] ?? {})) metadata = { ...metadata, [field]: merged };
  }
  return { ...node, ...(metadata && { metadata }), ...(spec && { spec }) };
}

export async function evict(
  client: KubeClient,
  pod: Pod,
  { graceSeconds, apiVersion }: { readonly graceSeconds: number; readonly apiVersion: string },
  signal: AbortSignal,
): Promise<WriteOutcome> {
  const { namespace } = pod.shape;
  const path = objectPath("pods", pod.name, namespace);
  const body = {
    apiVersion,
    kind: "Eviction",
    metadata: { name: pod.name, namespace },
    deleteOptions: { gracePeriodSeconds: Math.ceil(graceSeconds), preconditions: { uid: pod.key } },
  };
  const response = await client.request("POST", `${path}/eviction`, { body, signal, retry: false });
  if (response.status !== 409 && response.status !== 429) return outcomeOf(response);
  // The refusal may be about a namesake: budgets are consulted before the precondition is.
  const current = await client.request<ApiPod>("GET", path, { signal });
  const gone = current.ok ? current.body.metadata?.uid !== pod.key : current.status === 404;
  return gone ? GONE : outcomeOf(response);
}

export function nominate(client: KubeClient, pod: Pod, nodeName: string, signal: AbortSignal): Promise<WriteOutcome> {
  const change = (current: ApiPod): ApiPod | "gone" => {
    const { metadata, spec, status } = current;
    if (metadata?.uid !== pod.key) return "gone";
    const isOpen =
      !spec?.nodeName && (!status?.nominatedNodeName || status.nominatedNodeName === pod.nominatedNodeName);
    return isOpen ? { ...current, status: { ...status, nominatedNodeName: nodeName } } : current;
  };
  const path = objectPath("pods", pod.name, pod.shape.namespace);
  return update(client, { path, subresource: "/status", pace: "spare" }, change, signal);
}

/** Creates the ConfigMap, or merges the document into it. */
export async function mergeConfigMap(
  client: KubeClient,
  { name, namespace }: { readonly name: string; readonly namespace: string },
  { annotations, data }: StatusDocument,
  signal: AbortSignal,
): Promise<WriteOutcome> {
  const merge = (current: ApiConfigMap): ApiConfigMap => ({
    ...current,
    metadata: { ...current.metadata, annotations: { ...current.metadata?.annotations, ...annotations } },
    data: { ...current.data, ...data },
  });
  const target = { path: objectPath("configmaps", name, namespace) };
  const outcome = await update(client, target, merge, signal);
  if (outcome.kind !== "gone") return outcome;
  const body = merge({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace } });
  const created = await client.request("POST", collectionPath("v1", "configmaps", namespace), { body, signal });
  if (created.status === 409) return update(client, target, merge, signal);
  return created.ok ? DONE : { kind: "failed", message: created.message };
}
