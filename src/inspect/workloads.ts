/** Finds the pods and controllers of a workload by its name. */
import type { Cluster } from "../model/cluster.ts";
import { type Pod, REVISION_LABEL } from "../model/pod.ts";
import { topWorkloadOf, type WorkloadName } from "../model/pod-workload.ts";
import { type Controller, ownerResourceOf } from "../model/workloads.ts";

export interface Workload extends WorkloadName {
  readonly namespace: string;
}

export const workloadText = ({ kind, namespace, name }: Workload): string => `${kind} ${namespace}/${name}`;

/** A pod belongs to its controller, and to the Deployment or CronJob above that. */
export function workloadsOf(pod: Pod): Workload[] {
  const { owner, mirror } = pod.traits;
  const [top, { namespace }] = [topWorkloadOf(pod), pod.shape];
  const names = !owner || mirror ? [] : top === owner ? [owner] : [top, owner];
  return names.map(({ kind, name }) => ({ kind, namespace, name }));
}

/** Those that have not finished. */
export function podsOf(cluster: Cluster, { kind, namespace, name }: Workload): Pod[] {
  const isOwn = (pod: Pod): boolean =>
    kind === "Pod" ? pod.name === name : workloadsOf(pod).some((each) => each.kind === kind && each.name === name);
  return [...cluster.all("pods").values()].filter(
    (pod) => pod.shape.namespace === namespace && pod.phase !== "finished" && isOwn(pod),
  );
}

/** `namespace/name` of the Deployment that a ReplicaSet is a revision of. */
export function deploymentOf({ key, selector }: Controller): string | undefined {
  const revision = selector?.find((requirement) => requirement.key === REVISION_LABEL)?.values[0];
  return revision && key.endsWith(`-${revision}`) ? key.slice(0, -revision.length - 1) : undefined;
}

/** The workload's own controller, or the ReplicaSets of a Deployment. */
export function controllersOf(cluster: Cluster, { kind, namespace, name }: Workload): Controller[] {
  const key = `${namespace}/${name}`;
  if (kind === "Deployment") return cluster.sorted("replicasets").filter((each) => deploymentOf(each) === key);
  const resource = ownerResourceOf({ kind, name });
  const own = resource && resource !== "daemonsets" ? cluster.get(resource, key) : undefined;
  return own ? [own] : [];
}

/** How many pods its controllers want. Undefined when none of them was read. */
export function replicasOf(cluster: Cluster, workload: Workload): number | undefined {
  const controllers = controllersOf(cluster, workload);
  return controllers.length > 0 ? controllers.reduce((sum, { replicas }) => sum + replicas, 0) : undefined;
}
