/** The workload that a buffer's `scalableRef` names: how many replicas it has, and what its next pod looks like. */
import type { CapacityBuffer } from "../../model/batch.ts";
import { InputError } from "../../model/errors.ts";
import type { Labels } from "../../model/labels.ts";
import { bodyOf, type KubeClient } from "../client.ts";
import { collectionPath, servedResources, servedVersions } from "../discovery.ts";
import type { ApiLabelSelector, ApiPod, ApiPodTemplate } from "../project/api.ts";
import { list } from "../watch.ts";

type Reference = NonNullable<CapacityBuffer["spec"]["scalable"]>;

export interface Target {
  readonly replicas: number;
  readonly template: ApiPodTemplate;
}

interface ApiWorkload {
  readonly spec?: {
    readonly replicas?: number;
    readonly parallelism?: number;
    readonly selector?: ApiLabelSelector & Labels;
    readonly template?: ApiPodTemplate;
  };
  readonly status?: { readonly selector?: string };
}

/** Cluster Autoscaler's chart lets these be read whole. Any other kind is asked for its scale. */
const BUILT_IN = new Map([
  ["apps/Deployment", ["apps/v1", "deployments"]],
  ["apps/ReplicaSet", ["apps/v1", "replicasets"]],
  ["apps/StatefulSet", ["apps/v1", "statefulsets"]],
  ["batch/Job", ["batch/v1", "jobs"]],
  ["/ReplicationController", ["v1", "replicationcontrollers"]],
] as const);

/** Reads an object that a buffer names. What its owner can mend is an `InputError`. */
export async function readNamed<Body>(
  client: KubeClient,
  path: string,
  what: string,
  signal: AbortSignal,
): Promise<Body> {
  const response = await client.request<Body>("GET", path, { signal });
  if (response.status === 404) throw new InputError(`${what} does not exist`);
  if (!response.ok && response.status === 403) throw new InputError(`${what} may not be read: ${response.message}`);
  return bodyOf(response);
}

function selectorText({ matchLabels, matchExpressions = [] }: ApiLabelSelector): string {
  const expressions = matchExpressions.map(({ key, operator = "", values = [] }) => {
    if (operator === "Exists") return key;
    return operator === "DoesNotExist" ? `!${key}` : `${key} ${operator.toLowerCase()} (${values.join()})`;
  });
  return [...Object.entries(matchLabels ?? {}).map(([key, value]) => `${key}=${value}`), ...expressions].join();
}

async function readWorkload(client: KubeClient, namespace: string, ref: Reference, signal: AbortSignal) {
  const { apiGroup, kind, name } = ref;
  const read = (apiVersion: string, resource: string, subresource = ""): Promise<ApiWorkload> => {
    const path = `${collectionPath(apiVersion, resource, namespace)}/${encodeURIComponent(name)}${subresource}`;
    return readNamed(client, path, `${kind} ${name}`, signal);
  };
  const known = [...BUILT_IN].find(([id]) => id === `${apiGroup}/${kind}`)?.[1];
  if (known) {
    const { spec: { replicas, parallelism, selector = {}, template } = {} } = await read(known[0], known[1]);
    const labels = apiGroup === "" ? { matchLabels: selector } : selector;
    return { replicas: replicas ?? parallelism ?? 1, selector: selectorText(labels), template };
  }
  for (const version of /^[a-z0-9][a-z0-9.-]*$/.test(apiGroup) ? await servedVersions(client, apiGroup, signal) : []) {
    const resources = await servedResources(client, `${apiGroup}/${version}`, signal);
    const resource = resources.find((each) => each.kind === kind && !each.name.includes("/"));
    if (!resource) continue;
    const { spec, status } = await read(`${apiGroup}/${version}`, resource.name, "/scale");
    return { replicas: spec?.replicas ?? 0, selector: status?.selector ?? "", template: undefined };
  }
  throw new InputError(`the cluster serves no kind ${kind} in the API group "${apiGroup}"`);
}

async function newestPod(client: KubeClient, namespace: string, labelSelector: string, signal: AbortSignal) {
  let newest: ApiPod | undefined;
  const ageOf = (pod: ApiPod | undefined): string => pod?.metadata?.creationTimestamp ?? "";
  const consider = (pod: ApiPod): void => {
    if (!newest || ageOf(pod) > ageOf(newest)) newest = pod;
  };
  if (labelSelector)
    await list(client, { path: collectionPath("v1", "pods", namespace), labelSelector }, consider, signal);
  return newest;
}

/** A real pod shows what admission adds, so the newest comes before the workload's own template. */
export async function readTarget(
  client: KubeClient,
  namespace: string,
  ref: Reference,
  signal: AbortSignal,
): Promise<Target> {
  const { replicas, selector, template } = await readWorkload(client, namespace, ref, signal);
  const pod = await newestPod(client, namespace, selector, signal);
  if (pod) {
    const spec = Object.entries(pod.spec ?? {}).filter(
      ([field]) => !["nodeName", "ephemeralContainers"].includes(field),
    );
    return { replicas, template: { metadata: { labels: pod.metadata?.labels ?? {} }, spec: Object.fromEntries(spec) } };
  }
  if (!template) throw new InputError(`${ref.kind} ${ref.name} has no pod to take the shape from`);
  return { replicas, template };
}
