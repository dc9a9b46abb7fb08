/** Changes a copy of the cluster as `kubectl apply` of a workload would. */
import type { ApiPodTemplate } from "../kube/project/api.ts";
import { nameOf, namespaceOf } from "../kube/project/metadata.ts";
import { projectPod } from "../kube/project/pod.ts";
import { projectObject } from "../kube/project/resources.ts";
import { projectTemplate } from "../kube/project/template.ts";
import type { ApiObject } from "../kube/wire/format.ts";
import type { Cluster } from "../model/cluster.ts";
import { messageOf } from "../model/errors.ts";
import { internShape } from "../model/intern.ts";
import type { Pod, PodShape, VolumeUse } from "../model/pod.ts";
import { controllerOf } from "../planner/simulation/recreated-pod.ts";
import { counted } from "../report/wording/phrases.ts";
import { daemonPodsFor } from "../scheduling/daemons.ts";
import { textOf } from "../scheduling/memo.ts";
import type { Admission } from "./admission.ts";
import { controllersOf, podsOf, replicasOf, type Workload, workloadText } from "./workloads.ts";

/** As many as Kubernetes supports in a cluster. */
const MOST_PODS = 150_000;

interface WorkloadSpec {
  readonly replicas?: unknown;
  readonly parallelism?: unknown;
  readonly completions?: unknown;
  readonly suspend?: unknown;
  readonly template?: ApiPodTemplate;
  readonly jobTemplate?: { readonly spec?: WorkloadSpec };
  readonly volumeClaimTemplates?: readonly ApiObject[];
}

export type Manifest = ApiObject & { readonly spec?: WorkloadSpec };

/** For each kind that makes pods: the kind that owns them, and where its facts are kept. */
const OWNERS = new Map([
  ["Deployment", ["ReplicaSet", "replicasets"]],
  ["ReplicaSet", ["ReplicaSet", "replicasets"]],
  ["ReplicationController", ["ReplicationController", "replicationcontrollers"]],
  ["StatefulSet", ["StatefulSet", "statefulsets"]],
  ["Job", ["Job", "jobs"]],
  ["CronJob", ["Job", "jobs"]],
] as const);

export const WORKLOAD_KINDS: readonly string[] = ["Pod", "DaemonSet", ...OWNERS.keys()];

export interface Applied {
  /** `Kind namespace/name`. */
  readonly workload: string;
  readonly pods: readonly Pod[];
  /** Pods of the workload's present version, which make way. */
  readonly replaced: number;
}

function wholeNumber(field: string, value: unknown): number | undefined {
  if (value == null || (typeof value === "number" && Number.isInteger(value) && value >= 0)) return value ?? undefined;
  throw new Error(`spec.${field} is not a whole number of 0 or more`);
}

export class Applier {
  readonly notes: string[] = [];
  readonly #cluster: Cluster;
  readonly #admission: Admission;
  readonly #nowMs: number;
  #room = MOST_PODS;

  constructor(cluster: Cluster, admission: Admission, nowMs: number) {
    this.#cluster = cluster;
    this.#admission = admission;
    this.#nowMs = nowMs;
  }

  /** The new pods are pending, but for those of a DaemonSet. */
  apply(manifest: Manifest): Applied {
    const name = manifest.metadata?.name ?? "without a name";
    const workload = { kind: manifest.kind ?? "", namespace: namespaceOf(manifest), name };
    try {
      nameOf(manifest);
      const former = podsOf(this.#cluster, workload);
      const pods =
        workload.kind === "DaemonSet" ? this.#daemonsOf(manifest, workload) : this.#podsOf(manifest, workload, former);
      for (const { key } of former) this.#cluster.delete("pods", key);
      for (const pod of pods) this.#cluster.put("pods", pod);
      return { workload: workloadText(workload), pods, replaced: former.length };
    } catch (cause) {
      throw new Error(`${workloadText(workload)}: ${messageOf(cause)}`, { cause });
    }
  }

  #admitted(template: ApiPodTemplate | undefined, workload: Workload): Required<ApiPodTemplate> {
    if (!template?.spec) throw new Error(`spec${workload.kind === "Pod" ? "" : ".template.spec"} is missing`);
    const { spec, unknown } = this.#admission.admit(template.spec, workload.namespace);
    for (const name of unknown)
      this.notes.push(`${workloadText(workload)} names ${name}, which was not found, and is planned without it.`);
    return { metadata: template.metadata ?? {}, spec };
  }

  #daemonsOf(manifest: Manifest, workload: Workload): Pod[] {
    const template = this.#admitted(manifest.spec?.template, workload);
    const admitted: Manifest = { ...manifest, spec: { ...manifest.spec, template } };
    const projection = projectObject(admitted);
    if (projection?.kind !== "daemonsets" || !projection.fact)
      throw new Error(projection?.fault ?? "it is not of apps/v1");
    const { fact } = projection;
    this.#cluster.put("daemonsets", fact);
    return [...this.#cluster.all("nodes").values()].flatMap((node) =>
      daemonPodsFor(this.#cluster, node)
        .filter(({ key }) => key.startsWith(`${fact.key}@`))
        .map((pod) => ({ ...pod, nodeName: node.key })),
    );
  }

  #countOf({ spec }: Manifest, workload: Workload, former: readonly Pod[]): number {
    const { kind, namespace, name } = workload;
    if (kind === "Pod") return 1;
    if (kind.endsWith("Job")) {
      const job = spec?.jobTemplate?.spec ?? spec;
      const parallelism = wholeNumber("parallelism", job?.parallelism) ?? 1;
      const count = Math.min(parallelism, wholeNumber("completions", job?.completions) ?? Infinity);
      return spec?.suspend === true || job?.suspend === true ? 0 : count;
    }
    const stated = wholeNumber("replicas", spec?.replicas);
    const staying = former.filter(({ deletionMs }) => deletionMs === undefined).length;
    const live = replicasOf(this.#cluster, workload) ?? (staying || undefined);
    const count = stated ?? live ?? 1;
    const bounds = this.#admission.boundsOf(kind, namespace, name);
    // A HorizontalPodAutoscaler restores the count that the load needs, unless the workload is scaled to zero.
    return bounds && count > 0 ? Math.min(Math.max(count, live ?? 0, bounds.min), bounds.max) : count;
  }

  /** Webhooks add sidecars. A running pod shows the outcome, if its template asked for as much as the new one. */
  #withInjections(shape: PodShape, stated: PodShape, former: readonly Pod[]): PodShape {
    const asksAlike = (pod: Pod): boolean =>
      textOf(controllerOf(this.#cluster, pod)?.template?.shape.requests) === textOf(stated.requests);
    const { requests = {}, scoringRequests } = former.find(asksAlike)?.shape ?? {};
    const addsMore = Object.entries(requests).some(([name, amount]) => amount > (shape.requests[name] ?? 0));
    return addsMore && scoringRequests ? internShape({ ...shape, requests, scoringRequests }) : shape;
  }

  #podsOf(manifest: Manifest, workload: Workload, former: readonly Pod[]): Pod[] {
    const [{ name, namespace }, title] = [workload, workloadText(workload)];
    const [ownerKind, ownerFacts] = OWNERS.get(workload.kind as "Job") ?? [];
    const spec = manifest.spec?.jobTemplate?.spec ?? manifest.spec ?? {};
    const stated = ownerKind ? spec.template : (manifest as ApiPodTemplate);
    const template = this.#admitted(stated, workload);
    const count = this.#countOf(manifest, workload, former);
    this.#room -= count;
    if (this.#room < 0) throw new Error(`the manifests ask for more than ${MOST_PODS} pods`);

    const { labels, shape: admitted } = projectTemplate(template, namespace);
    const shape = this.#withInjections(admitted, projectTemplate(stated ?? {}, namespace).shape, former);
    if (Object.keys(shape.requests).length === 0 && count > 0)
      this.notes.push(`${title} requests no resources, so its ${counted(count, "pod")} need next to no room.`);
    if (ownerFacts) {
      for (const { key } of controllersOf(this.#cluster, workload)) this.#cluster.delete(ownerFacts, key);
      this.#cluster.put(ownerFacts, { key: `${namespace}/${name}`, replicas: count });
    }

    const ownerReferences = ownerKind ? [{ kind: ownerKind, name, controller: true }] : [];
    const metadata = { ...template.metadata, name, namespace, ownerReferences };
    const sample = projectPod({ metadata, spec: template.spec });
    const exists = ({ claim }: VolumeUse): boolean =>
      this.#cluster.get("persistentvolumeclaims", `${namespace}/${claim}`) !== undefined;
    const pods = Array.from({ length: count }, (_, index) => {
      const podName = ownerKind ? `${name}-${index}` : name;
      const own = spec.volumeClaimTemplates?.map((each) => ({ claim: `${nameOf(each)}-${podName}`, ephemeral: false }));
      const volumes = [...sample.volumes, ...(own ?? [])];
      return { ...sample, shape, labels, key: `${title} ${index}`, name: podName, volumes, createdMs: this.#nowMs };
    });
    if (pods.every(({ volumes }) => volumes.every(exists))) return pods;
    this.notes.push(`Volumes of ${title} that do not exist yet are taken to be available on any node.`);
    return pods.map((pod) => ({ ...pod, volumes: pod.volumes.filter(exists) }));
  }
}
