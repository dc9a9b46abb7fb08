/** What differs between the releases of Kubernetes that Bellows supports. */
import { InputError } from "../model/errors.ts";
import type { Facts, Kind } from "../model/facts.ts";
import type { KubeClient } from "./client.ts";
import { servedResources } from "./discovery.ts";
import { RESOURCES, type Resource, resourceAt } from "./project/resources.ts";

const OLDEST_MINOR = 20;
const VERSION_TIMEOUT_MS = 3000;

/** Throws an `InputError` for a server that is too old. False when the server did not tell its release. */
export async function checkRelease(client: KubeClient, signal: AbortSignal): Promise<boolean> {
  const response = await client
    .request<{ gitVersion?: string }>("GET", "/version", { signal, timeoutMs: VERSION_TIMEOUT_MS, retry: false })
    .catch(() => undefined);
  const [release, minor] = /^v1\.(\d+)\S*/.exec((response?.ok && response.body.gitVersion) || "") ?? [];
  if (Number(minor) < OLDEST_MINOR) {
    throw new InputError(`${client.server} runs Kubernetes ${release}, and Bellows needs 1.${OLDEST_MINOR} or later`);
  }
  return release !== undefined;
}

/** The kind in the newest version that is served, or undefined. When discovery fails, a list must tell. */
export async function servedResource(
  client: KubeClient,
  kind: Kind,
  signal: AbortSignal,
): Promise<Resource<Facts[Kind]> | undefined> {
  const { apiVersion, older, mayBeAbsent } = RESOURCES[kind];
  for (const version of older || mayBeAbsent ? [apiVersion, ...Object.keys(older ?? {})] : []) {
    const served = await servedResources(client, version, signal).catch(() => undefined);
    if (!served || served.some(({ name }) => name === kind)) return resourceAt(kind, version);
  }
  return mayBeAbsent ? undefined : RESOURCES[kind];
}

/** The version of Eviction that the server takes: `policy/v1beta1` before 1.22. Throws when it cannot be asked. */
export async function evictionVersion(client: KubeClient, signal: AbortSignal): Promise<string> {
  const resources = await servedResources(client, "v1", signal);
  return `policy/${resources.find(({ name }) => name === "pods/eviction")?.version ?? "v1"}`;
}
