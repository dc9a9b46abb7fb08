/** `--add`: the cluster as it would be just after `kubectl apply`. */
import { namespaceOf } from "../kube/project/metadata.ts";
import { InputError, messageOf } from "../model/errors.ts";
import { SnapshotSimulation } from "../simulator/from-snapshot.ts";
import { Admission, type AdmissionObject, isAdmissionKind } from "./admission.ts";
import { Applier, type Manifest, WORKLOAD_KINDS } from "./applier.ts";
import { readObjects } from "./files/objects.ts";
import { type Progress, type Situation, withNotes } from "./situation.ts";

export interface Addition {
  /** `Kind namespace/name`. */
  readonly workload: string;
  readonly pods: number;
  /** Pods of the workload's present version, which make way. */
  readonly replaced: number;
  readonly onExistingNodes: number;
}

/** All are read before any is applied, since a chart may render a PriorityClass after the workload that names it. */
async function readManifests(paths: readonly string[], namespace: string | undefined, progress: Progress) {
  const workloads = new Map<string, { readonly path: string; readonly manifest: Manifest }>();
  const [rules, passedOver] = [[] as AdmissionObject[], new Set<string>()];
  for (const path of paths) {
    await readObjects(
      "--add",
      path,
      progress,
      (object: Manifest & AdmissionObject & { readonly metadata?: { readonly generateName?: string } }) => {
        const { kind, metadata } = object;
        if (!kind) throw new Error("an object has no kind");
        // `kubectl create` makes a new object of each that has only a prefix for its name.
        const generated = metadata?.generateName &&
          !metadata.name && { name: `${metadata.generateName}${workloads.size}` };
        const placed = {
          ...metadata,
          ...generated,
          namespace: metadata?.namespace || namespace || namespaceOf(object),
        };
        const manifest = { ...object, metadata: placed };
        if (WORKLOAD_KINDS.includes(kind))
          workloads.set(`${kind} ${placed.namespace}/${placed.name}`, { path, manifest });
        else if (isAdmissionKind(kind)) rules.push(manifest);
        else passedOver.add(kind);
      },
    );
  }
  if (workloads.size > 0) return { workloads: [...workloads.values()], rules, passedOver: [...passedOver] };
  throw new InputError(`--add ${paths.join(", ")}: there is no ${WORKLOAD_KINDS.join(", ")} in it`);
}

/**
 * Pods that fit as things are get their nodes, as the scheduler would see to before any autoscaler heard of them.
 * `namespace` is for the manifests that name none.
 */
export async function withManifests(
  situation: Situation,
  paths: readonly string[],
  progress: Progress,
  namespace?: string,
): Promise<{ situation: Situation; additions: Addition[] }> {
  const { workloads, rules, passedOver } = await readManifests(paths, namespace, progress);
  const simulation = new SnapshotSimulation(situation.snapshot.cluster, situation.nowMs);
  const cluster = simulation.world.state;
  const admission = new Admission([...(situation.admission ?? []), ...rules]);
  const applier = new Applier(cluster, admission, situation.nowMs);
  const applied = workloads.map(({ path, manifest }) => {
    try {
      return applier.apply(manifest);
    } catch (error) {
      throw new InputError(`--add ${path}: ${messageOf(error)}`);
    }
  });
  const { notes } = applier;
  if (passedOver.length > 0)
    notes.push(`These kinds in the manifests are left out of account: ${passedOver.join(", ")}.`);
  const added = new Set(applied.flatMap(({ pods }) => pods));
  simulation.schedule([...cluster.unboundPods].filter((pod) => added.has(pod)));
  const additions = applied.map(({ pods, ...rest }) => {
    const onExistingNodes = pods.filter(({ key }) => cluster.get("pods", key)?.nodeName !== undefined).length;
    return { ...rest, pods: pods.length, onExistingNodes };
  });
  return { situation: withNotes({ ...situation, snapshot: { ...situation.snapshot, cluster } }, notes), additions };
}
