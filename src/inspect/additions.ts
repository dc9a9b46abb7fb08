/** `--add`: the cluster as it would be just after `kubectl apply`. */
import type { ApiPodTemplate } from "../kube/project/api.ts";
import { nameOf, namespaceOf } from "../kube/project/metadata.ts";
import { projectPod } from "../kube/project/pod.ts";
import { projectObject } from "../kube/project/resources.ts";
import { projectTemplate } from "../kube/project/template.ts";
import type { ApiObject } from "../kube/wire/format.ts";
import type { Cluster } from "../model/cluster.ts";
import { InputError, messageOf } from "../model/errors.ts";
import { labelOf } from "../model/labels.ts";
import type { Pod } from "../model/pod.ts";
import { counted } from "../report/wording/phrases.ts";
import { daemonPodsFor } from "../scheduling/daemons.ts";
import { SnapshotSimulation } from "../simulator/from-snapshot.ts";
import { readObjects } from "./files/objects.ts";
import { type Progress, type Situation, withNotes } from "./situation.ts";

/** As many as Kubernetes supports in a cluster. */
const MOST_PODS = 150_000;

interface WorkloadSpec {
  readonly replicas?: unknown;
  readonly parallelism?: unknown;
  readonly completions?: unknown;
  readonly template?: ApiPodTemplate;
  readonly jobTemplate?: { readonly spec?: WorkloadSpec };
  readonly volumeClaimTemplates?: readonly unknown[];
}

type Manifest = ApiObject & { readonly spec?: WorkloadSpec };

/** For each kind that makes pods: the kind that owns them, and where its facts are kept. */
const OWNERS = new Map([
  ["Deployment", ["ReplicaSet", "replicasets"]],
  ["ReplicaSet", ["ReplicaSet", "replicasets"]],
  ["ReplicationController", ["ReplicationController", "replicationcontrollers"]],
  ["StatefulSet", ["StatefulSet", "statefulsets"]],
  ["Job", ["Job", "jobs"]],
  ["CronJob", ["Job", "jobs"]],
] as const);

export interface Addition {
  /** `Kind namespace/name`. */
  readonly workload: string;
  readonly pods: number;
  /** Pods of the workload's present version, which make way. */
  readonly replaced: number;
  readonly onExistingNodes: number;
}

function countOf({ replicas, parallelism, completions }: WorkloadSpec): number {
  const [field, stated] = parallelism == null ? ["replicas", replicas ?? 1] : ["parallelism", parallelism];
  if (typeof stated !== "number" || !Number.isInteger(stated) || stated < 0) {
    throw new Error(`spec.${field} is not a whole number of 0 or more`);
  }
  return Math.min(stated, typeof completions === "number" ? completions : Infinity);
}

function isPodOf({ kind }: Manifest, name: string, { traits: { owner }, labels, name: podName }: Pod): boolean {
  if (kind === "Pod") return podName === name;
  if (kind !== "Deployment") return owner?.kind === kind && owner?.name === name;
  return owner?.kind === "ReplicaSet" && owner.name === `${name}-${labelOf(labels, "pod-template-hash")}`;
}

class Applier {
  readonly cluster: Cluster;
  readonly notes: string[] = [];
  readonly passedOver = new Set<string>();
  readonly applied: (Omit<Addition, "pods" | "onExistingNodes"> & { readonly pods: readonly Pod[] })[] = [];
  readonly #nowMs: number;
  #room = MOST_PODS;

  constructor(cluster: Cluster, nowMs: number) {
    this.cluster = cluster;
    this.#nowMs = nowMs;
  }

  apply(manifest: Manifest): void {
    const { kind = "" } = manifest;
    if (kind === "") throw new Error("an object has no kind");
    if (kind !== "Pod" && kind !== "DaemonSet" && !OWNERS.has(kind as "Job")) return void this.passedOver.add(kind);
    const workload = `${kind} ${namespaceOf(manifest)}/${manifest.metadata?.name ?? "without a name"}`;
    try {
      const [name, namespace] = [nameOf(manifest), namespaceOf(manifest)];
      const all = [...this.cluster.all("pods").values()];
      const former = all.filter((pod) => pod.shape.namespace === namespace && isPodOf(manifest, name, pod));
      for (const { key } of former) this.cluster.delete("pods", key);
      const pods = kind === "DaemonSet" ? this.#daemonsOf(manifest) : this.#podsOf(manifest, workload);
      for (const pod of pods) this.cluster.put("pods", pod);
      this.applied.push({ workload, pods, replaced: former.length });
    } catch (cause) {
      throw new Error(`${workload}: ${messageOf(cause)}`, { cause });
    }
  }

  #daemonsOf(manifest: Manifest): Pod[] {
    const projection = projectObject(manifest);
    if (projection?.kind !== "daemonsets" || !projection.fact)
      throw new Error(projection?.fault ?? "it is not of apps/v1");
    const { fact } = projection;
    this.cluster.put("daemonsets", fact);
    return [...this.cluster.all("nodes").values()].flatMap((node) =>
      daemonPodsFor(this.cluster, node)
        .filter(({ key }) => key.startsWith(`${fact.key}@`))
        .map((pod) => ({ ...pod, nodeName: node.key })),
    );
  }

  #podsOf(manifest: Manifest, workload: string): Pod[] {
    const [name, namespace] = [nameOf(manifest), namespaceOf(manifest)];
    const [ownerKind, ownerFacts] = OWNERS.get(manifest.kind as "Job") ?? [];
    const spec = manifest.spec?.jobTemplate?.spec ?? manifest.spec ?? {};
    const template = ownerKind ? spec.template : (manifest as ApiPodTemplate);
    if (!template?.spec) throw new Error(`spec${ownerKind ? ".template.spec" : ""} is missing`);
    const count = countOf(spec);
    this.#room -= count;
    if (this.#room < 0) throw new Error(`the manifests ask for more than ${MOST_PODS} pods`);
    if (ownerFacts) this.cluster.put(ownerFacts, { key: `${namespace}/${name}`, replicas: count });

    const ownerReferences = ownerKind ? [{ kind: ownerKind, name, controller: true }] : [];
    const projected = projectTemplate(template, namespace);
    const sample = projectPod({
      metadata: { ...template.metadata, name, namespace, ownerReferences },
      spec: template.spec,
    });
    const volumes = sample.volumes.filter(({ claim }) =>
      this.cluster.get("persistentvolumeclaims", `${namespace}/${claim}`),
    );
    if (volumes.length < sample.volumes.length || spec.volumeClaimTemplates?.length) {
      this.notes.push(`Volumes of ${workload} that do not exist yet are taken to be available on any node.`);
    }
    if (Object.keys(projected.shape.requests).length === 0) {
      this.notes.push(`${workload} requests no resources, so its ${counted(count, "pod")} need next to no room.`);
    }
    return Array.from({ length: count }, (_, index) => ({
      ...sample,
      ...projected,
      key: `${workload} ${index}`,
      name: ownerKind ? `${name}-${index}` : name,
      volumes,
      createdMs: this.#nowMs,
    }));
  }
}

/** Pods that fit as things are get their nodes, as the scheduler would see to before any autoscaler heard of them. */
export async function withManifests(
  situation: Situation,
  paths: readonly string[],
  progress: Progress,
): Promise<{ situation: Situation; additions: Addition[] }> {
  const simulation = new SnapshotSimulation(situation.snapshot.cluster, situation.nowMs);
  const applier = new Applier(simulation.world.state, situation.nowMs);
  for (const path of paths) await readObjects("--add", path, progress, (object) => applier.apply(object));
  const { cluster, applied, notes, passedOver } = applier;
  if (applied.length === 0) {
    throw new InputError(
      `--add ${paths.join(", ")}: there is no Pod, DaemonSet, ${[...OWNERS.keys()].join(", ")} in it`,
    );
  }
  if (passedOver.size > 0)
    notes.push(`These kinds in the manifests are left out of account: ${[...passedOver].join(", ")}.`);
  const added = new Set(applied.flatMap(({ pods }) => pods));
  simulation.schedule([...cluster.unboundPods].filter((pod) => added.has(pod)));
  const additions = applied.map(({ pods, ...rest }) => {
    const onExistingNodes = pods.filter(({ key }) => cluster.get("pods", key)?.nodeName !== undefined).length;
    return { ...rest, pods: pods.length, onExistingNodes };
  });
  return { situation: withNotes({ ...situation, snapshot: { ...situation.snapshot, cluster } }, notes), additions };
}
