/** What differs between the releases of Kubernetes that Bellows supports. */
import type { Cluster } from "../model/cluster.ts";
import { minorOf, newerReleaseNotice } from "../model/control-plane.ts";
import { MINUTE_MS } from "../model/duration.ts";
import { InputError } from "../model/errors.ts";
import type { Facts, Kind } from "../model/facts.ts";
import type { Clock } from "../ports/clock.ts";
import type { Log } from "../ports/log.ts";
import type { KubeClient } from "./client.ts";
import { servedResources } from "./discovery.ts";
import { RESOURCES, type Resource, resourceAt } from "./project/resources.ts";

const OLDEST_MINOR = 20;
const VERSION_TIMEOUT_MS = 3000;
const RECHECK_RELEASE_MS = 5 * MINUTE_MS;

/** The server's minor release, if it tells it. Throws an `InputError` for a server that is too old. */
export async function checkRelease(client: KubeClient, signal: AbortSignal): Promise<number | undefined> {
  const response = await client
    .request<{ gitVersion?: string }>("GET", "/version", { signal, timeoutMs: VERSION_TIMEOUT_MS, retry: false })
    .catch(() => undefined);
  const release = response?.ok ? response.body.gitVersion : undefined;
  const minor = minorOf(release);
  if (minor !== undefined && minor < OLDEST_MINOR) {
    throw new InputError(`${client.server} runs Kubernetes ${release}, and Bellows needs 1.${OLDEST_MINOR} or later`);
  }
  return minor;
}

/** Records the release in the cluster, and says once of each release that it is newer than Bellows knows. */
export function recordRelease(cluster: Cluster, minor: number | undefined, log: Log): void {
  if (minor === undefined || minor === cluster.controlPlane.minor) return;
  cluster.controlPlane = { ...cluster.controlPlane, minor };
  const notice = newerReleaseNotice(cluster.controlPlane);
  if (notice) log.warn(notice);
}

/** A managed control plane is upgraded without a restart of Bellows. Resolves when the signal aborts. */
export async function followRelease(
  cluster: Cluster,
  { client, clock, log }: { readonly client: KubeClient; readonly clock: Clock; readonly log: Log },
  signal: AbortSignal,
): Promise<void> {
  for (;;) {
    await clock.sleep(RECHECK_RELEASE_MS, signal).catch(() => undefined);
    if (signal.aborted) return;
    recordRelease(cluster, await checkRelease(client, signal).catch(() => undefined), log);
  }
}

/** The kind in the newest version that is served, or undefined. When discovery fails, the answer is a guess. */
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
