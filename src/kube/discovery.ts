import { bodyOf, type KubeClient } from "./client.ts";

export interface ApiResource {
  /** The plural, or `plural/subresource`. */
  readonly name: string;
  readonly kind: string;
  readonly namespaced: boolean;
  /** Of a subresource whose kind belongs to another API group. */
  readonly version?: string;
}

interface ApiGroup {
  readonly versions?: readonly { readonly version: string }[];
  readonly preferredVersion?: { readonly version: string };
}

/** `/api/v1` or `/apis/GROUP/VERSION`. */
const apiPath = (apiVersion: string): string => `${apiVersion.includes("/") ? "/apis" : "/api"}/${apiVersion}`;

/** The path of a collection, in one namespace or in all. */
export function collectionPath(apiVersion: string, resource: string, namespace?: string): string {
  return `${apiPath(apiVersion)}${namespace ? `/namespaces/${encodeURIComponent(namespace)}` : ""}/${resource}`;
}

/** The versions of an API group, the preferred one first; none when the group is not served. */
export async function servedVersions(client: KubeClient, group: string, signal: AbortSignal): Promise<string[]> {
  const response = await client.request<ApiGroup>("GET", `/apis/${group}`, { signal });
  if (response.status === 404) return [];
  const { preferredVersion, versions = [] } = bodyOf(response);
  return [...new Set([preferredVersion, ...versions].flatMap((entry) => entry?.version ?? []))];
}

/** The resources of an API version such as `apps/v1`; none when it is not served. */
export async function servedResources(
  client: KubeClient,
  apiVersion: string,
  signal: AbortSignal,
): Promise<readonly ApiResource[]> {
  const response = await client.request<{ resources?: ApiResource[] }>("GET", apiPath(apiVersion), { signal });
  return response.status === 404 ? [] : (bodyOf(response).resources ?? []);
}
