/** Reads a cluster once. It needs `list` and `get`, and no other right. */
import { type KubeClient, KubeError } from "../kube/client.ts";
import { collectionOf } from "../kube/follow.ts";
import { KINDS, read } from "../kube/project/resources.ts";
import { checkRelease, servedResource } from "../kube/versions.ts";
import { ANY_VERSION, list } from "../kube/watch.ts";
import { type ApiConfigMap, objectPath } from "../kube/writes.ts";
import { Cluster } from "../model/cluster.ts";
import { InputError, messageOf } from "../model/errors.ts";
import type { Kind } from "../model/facts.ts";
import type { Clock } from "../ports/clock.ts";
import { counted, someOf } from "../report/wording/phrases.ts";
import { ADMISSION_PATHS, type AdmissionObject, trimmed } from "./admission.ts";
import { faultNotes } from "./faults.ts";
import type { Progress, Sighting } from "./situation.ts";

export interface LiveOptions {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly signal: AbortSignal;
  readonly progress: Progress;
  readonly statusName: string;
  readonly namespace: string;
  /** Whether the status ConfigMap is also looked for in other namespaces. */
  readonly searches: boolean;
  /** Whether what `--add` needs is read too. */
  readonly readsAdmission: boolean;
}

export type LiveSighting = Sighting & { /** Where the autoscaler runs. */ readonly namespace: string };

async function findStatus(options: LiveOptions, notes: string[]): Promise<ApiConfigMap | undefined> {
  const { client, signal, statusName, namespace, searches } = options;
  const own = await client.request<ApiConfigMap>("GET", objectPath("configmaps", statusName, namespace), { signal });
  if (own.ok) return own.body;
  const query = new URLSearchParams({ fieldSelector: `metadata.name=${statusName}` }).toString();
  const all =
    searches && (await client.request<{ items: ApiConfigMap[] }>("GET", `/api/v1/configmaps?${query}`, { signal }));
  const found = all && all.ok ? all.body.items : [];
  if (found.length === 1) return found[0];
  if (found.length > 1) {
    const places = someOf(found.map(({ metadata }) => metadata?.namespace ?? ""));
    notes.push(`There is a ConfigMap ${statusName} in each of ${places}. Choose one with --namespace.`);
  } else if (own.status !== 404) {
    notes.push(
      `ConfigMap ${namespace}/${statusName} cannot be read, so a running autoscaler goes unseen: ${own.message}`,
    );
  }
  return undefined;
}

async function readAdmission({ client, signal }: LiveOptions, notes: string[]): Promise<AdmissionObject[]> {
  const [objects, refused]: [AdmissionObject[], string[]] = [[], []];
  for (const [kind, path] of Object.entries(ADMISSION_PATHS)) {
    await list(client, { path }, (object) => objects.push(trimmed({ ...object, kind })), signal).catch((error) => {
      if (!(error instanceof KubeError)) throw error;
      if (error.status !== 404) refused.push(path.slice(path.lastIndexOf("/") + 1));
    });
  }
  if (refused.length > 0) notes.push(`You cannot list ${refused.join(", ")}, so --add leaves them out of account.`);
  return objects;
}

async function readAll(options: LiveOptions): Promise<LiveSighting> {
  const { client, clock, signal, progress } = options;
  const [cluster, notes, faults, refused] = [new Cluster(), [] as string[], [] as string[], [] as string[]];
  const first = await findStatus(options, notes);
  const namespace = first?.metadata?.namespace ?? options.namespace;

  async function readKind(kind: Kind): Promise<void> {
    const resource = await servedResource(client, kind, signal);
    if (!resource) return;
    const put = (object: object): void => {
      const { fact, fault } = read(resource, object);
      if (fault) faults.push(fault);
      if (fact) cluster.put(kind, fact);
      progress(() => `Reading the cluster: ${counted(cluster.all("pods").size, "pod")} so far`);
    };
    try {
      const collection = collectionOf(client, kind, namespace, resource.apiVersion);
      await list(client, collection, put, signal, collection.cached ? ANY_VERSION : undefined);
    } catch (error) {
      if (resource.essential || !(error instanceof KubeError)) throw error;
      if (error.status === 404) return;
      cluster.unread.add(kind);
      if (!resource.optional && !resource.mayBeAbsent && !resource.only) refused.push(kind);
    }
  }
  cluster.controlPlane = { minor: await checkRelease(client, signal) };
  await Promise.all(KINDS.map(readKind));
  if (refused.length > 0) {
    notes.push(`You cannot list ${refused.sort().join(", ")}, so the answer may differ from the autoscaler's.`);
  }

  const admission = options.readsAdmission ? await readAdmission(options, notes) : undefined;

  // A large cluster takes a while to list, and the timers should be no older than the pods.
  const latest = first && ((await findStatus({ ...options, namespace, searches: false }, [])) ?? first);
  const status = latest && { annotations: latest.metadata?.annotations ?? {}, data: latest.data ?? {} };
  notes.push(...faultNotes(faults));
  return { cluster, status, statusNamespace: status && namespace, admission, namespace, nowMs: clock.now(), notes };
}

export function readLive(options: LiveOptions): Promise<LiveSighting> {
  return readAll(options).catch((error: unknown) => {
    throw new InputError(`cannot read the cluster at ${options.client.server}: ${messageOf(error)}`);
  });
}
