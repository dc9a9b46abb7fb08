/** Reads `--from`: a snapshot, or what `kubectl get` printed. */
import type { ApiNode, ApiPod } from "../kube/project/api.ts";
import { KINDS, projectObject } from "../kube/project/resources.ts";
import type { ApiConfigMap } from "../kube/writes.ts";
import { Cluster } from "../model/cluster.ts";
import { minorOf } from "../model/control-plane.ts";
import { InputError } from "../model/errors.ts";
import type { Kind } from "../model/facts.ts";
import type { StatusDocument } from "../ports/cluster.ts";
import { LAST_UPDATED_ANNOTATION } from "../report/status/document.ts";
import { someOf } from "../report/wording/phrases.ts";
import { type AdmissionObject, isAdmissionKind, trimmed } from "./admission.ts";
import { faultNotes } from "./faults.ts";
import { type FileObject, readObjects } from "./files/objects.ts";
import type { Progress, Sighting } from "./situation.ts";
import { type SavedSituation, SNAPSHOT_KIND, SnapshotReader } from "./snapshot-file.ts";

const DUMP_COMMAND = "kubectl get nodes,pods,ds,rs,sts,jobs,pdb,pvc,pv,sc,csinodes,ns -A -o json";

/** kubectl lists no objects of a kind that has none, and most clusters have none of these. */
const NONE_IF_ABSENT = new Set<Kind>(["poddisruptionbudgets", "configmaps"]);

/**
 * Every cluster has default, kube-system, kube-public and kube-node-lease.
 * `kubectl cluster-info dump` prints a PodList for each namespace that it covers.
 */
const BUILT_IN_NAMESPACES = 4;

class DumpReader {
  readonly #cluster = new Cluster();
  readonly #faults: string[] = [];
  readonly #statusName: string;
  readonly #admission: AdmissionObject[] = [];
  /** The priority that pods have under the name of each class, for a dump that lacks the classes themselves. */
  readonly #priorities = new Map<string, number>();
  #status: StatusDocument | undefined;
  #statusNamespace: string | undefined;
  /** A dump bears no date, so the latest time in it stands for the present. */
  #latestMs = 0;

  constructor(statusName: string) {
    this.#statusName = statusName;
  }

  take(object: FileObject): void {
    const { kind, metadata, data = {}, status } = object as ApiConfigMap & ApiNode;
    if (kind === "ConfigMap" && metadata?.name === this.#statusName) {
      this.#status = { annotations: metadata.annotations ?? {}, data };
      this.#statusNamespace = metadata.namespace;
      this.#noteTime(metadata.annotations?.[LAST_UPDATED_ANNOTATION]?.replace(/ UTC$/, ""));
    }
    if (isAdmissionKind(kind)) this.#admission.push(trimmed(object));
    const { priorityClassName, priority } = (kind === "Pod" && (object as ApiPod).spec) || {};
    if (priorityClassName && priority !== undefined) this.#priorities.set(priorityClassName, priority);
    const projection = projectObject(object);
    if (!projection) return;
    if (projection.fault) this.#faults.push(projection.fault);
    if (!projection.fact) return;
    this.#cluster.put(projection.kind, projection.fact);
    this.#noteTime(metadata?.creationTimestamp);
    if (kind !== "Node") return;
    this.#noteTime((status?.conditions?.[0] as FileObject | undefined)?.lastHeartbeatTime);
    // A dump does not tell the server's release, but no kubelet may be newer than it.
    const minor = minorOf(status?.nodeInfo?.kubeletVersion) ?? 0;
    if (minor > (this.#cluster.controlPlane.minor ?? 0)) this.#cluster.controlPlane = { minor };
  }

  finish(source: string, podLists: number): Sighting {
    const cluster = this.#cluster;
    const absent = KINDS.filter((kind) => cluster.all(kind).size === 0);
    // Without pods every node would look empty, and the saving splendid.
    const essential = absent.find((kind) => kind === "nodes" || kind === "pods");
    if (essential) {
      const [fault] = faultNotes(this.#faults);
      throw new InputError(`--from ${source}: there are no ${essential} in it. ${fault ?? `Use: ${DUMP_COMMAND}`}`);
    }
    for (const kind of absent) if (!NONE_IF_ABSENT.has(kind)) cluster.unread.add(kind);
    const notes = [...faultNotes(this.#faults), ...gapsIn(cluster, podLists)];
    const classes = Array.from(this.#priorities, ([name, value]) => ({
      kind: "PriorityClass",
      metadata: { name },
      value,
    }));
    const [status, statusNamespace] = [this.#status, this.#statusNamespace];
    return {
      cluster,
      status,
      statusNamespace,
      admission: [...classes, ...this.#admission],
      nowMs: this.#latestMs,
      notes,
    };
  }

  #noteTime(text: unknown): void {
    if (typeof text === "string") this.#latestMs = Math.max(this.#latestMs, Date.parse(text) || 0);
  }
}

function* gapsIn(cluster: Cluster, podLists: number): Generator<string> {
  const pods = [...cluster.all("pods").values()];
  const [namespace, other] = new Set(pods.map(({ shape }) => shape.namespace));
  if (other === undefined) {
    yield `All the pods are of namespace ${namespace}. If kubectl ran without -A, the nodes look emptier than they are.`;
  } else if (podLists > 1 && podLists < BUILT_IN_NAMESPACES) {
    yield `The dump covers ${podLists} namespaces. If kubectl ran without -A, the nodes look emptier than they are.`;
  }
  const places = new Set(pods.flatMap(({ nodeName, phase }) => (phase !== "finished" && nodeName) || []));
  const lacking = [...places].filter((name) => !cluster.get("nodes", name));
  if (lacking.length > 0) yield `Pods run on ${someOf(lacking)}, which the dump lacks, and are left out of account.`;
  if (cluster.all("poddisruptionbudgets").size === 0) {
    yield "There is no PodDisruptionBudget in the dump, so none is taken to exist.";
  }
  const unread = cluster.unread.has("persistentvolumeclaims") || cluster.unread.has("persistentvolumes");
  if (unread && pods.some(({ volumes }) => volumes.length > 0)) {
    yield "Pods with volumes are taken to be immovable, as the dump lacks pvc or pv.";
  }
}

/** Several files of kubectl's output are read as one. */
export async function readFiles(
  paths: readonly string[],
  statusName: string,
  progress: Progress,
): Promise<Sighting | SavedSituation> {
  const dump = new DumpReader(statusName);
  let snapshot: SnapshotReader | undefined;
  let podLists = 0;
  for (const path of paths) {
    const read = await readObjects("--from", path, progress, (object) => {
      if (snapshot) snapshot.take(object);
      else if (object.kind !== SNAPSHOT_KIND) dump.take(object);
      else if (paths.length === 1) snapshot = new SnapshotReader(object);
      else throw new Error("a snapshot is whole, and cannot be combined with other files");
    });
    podLists += read.podLists;
  }
  if (!snapshot) return dump.finish(paths.join(", "), podLists);
  const { situation } = snapshot;
  if (!situation) throw new InputError(`--from ${paths[0]}: the snapshot has no end mark; it was cut short`);
  return situation;
}
