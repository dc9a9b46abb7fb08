/** Pods that kube-scheduler places together: the PodGroups of 1.36 and later, and those inside a Workload in 1.35. */
import type { Shortage } from "./batch.ts";
import { byKey, type Cluster } from "./cluster.ts";
import { gateIsTurnedOff, newerReleaseNotice } from "./control-plane.ts";
import { labelOf } from "./labels.ts";
import type { Pod, PodGroupRef } from "./pod.ts";

export interface PodGroupPolicy {
  /** No pod is bound until this many can be; 0 under the `basic` policy. Absent when the policy is not known. */
  readonly minCount?: number | undefined;
  /** All of its pods must be on nodes with one value of this label. */
  readonly topologyKey?: string | undefined;
  /** Its `disruptionMode` is `all`. */
  readonly disruptedTogether?: boolean | undefined;
  readonly priority?: number | undefined;
  /** The fields that it sets and that Bellows has no rule for. Absent when none. */
  readonly unmodelled?: readonly string[] | undefined;
}

export interface PodGroup extends PodGroupPolicy {
  /** `namespace/name`. */
  readonly key: string;
}

export interface Workload {
  /** `namespace/name`. */
  readonly key: string;
  readonly podGroups: readonly (PodGroupPolicy & { readonly name: string })[];
}

/** Why the pods of a group get no node. */
export type PodGroupObstacle =
  | { readonly why: "missing" }
  /** Only `pods` of them are bound or can be scheduled. */
  | { readonly why: "too-few-pods"; readonly pods: number; readonly minCount: number }
  /** With `canStart`, the gang has room for its minimum, and only the pods beyond it have none. */
  | {
      readonly why: "no-room";
      readonly shortage: Shortage;
      readonly canStart: boolean;
      readonly topologyKey?: string | undefined;
    };

/** Such as "PodGroup ml/train". It is unique, so it also serves as a key. */
export function podGroupName(namespace: string, { name, workload, replicaKey }: PodGroupRef): string {
  if (workload === undefined) return `PodGroup ${namespace}/${name}`;
  return `pod group ${name}${replicaKey ? ` (replica ${replicaKey})` : ""} of Workload ${namespace}/${workload}`;
}

/** Undefined when the group does not exist. One that cannot be read has a policy of which nothing is known. */
function policyOf(cluster: Cluster, namespace: string, { name, workload }: PodGroupRef): PodGroupPolicy | undefined {
  const kind = workload === undefined ? "podgroups" : "workloads";
  const policy =
    workload === undefined
      ? cluster.get("podgroups", `${namespace}/${name}`)
      : cluster.get("workloads", `${namespace}/${workload}`)?.podGroups.find((group) => group.name === name);
  // A later release may serve the kind only in a version that Bellows does not know.
  const isUnread =
    cluster.unread.has(kind) || (cluster.all(kind).size === 0 && newerReleaseNotice(cluster.controlPlane));
  if (!policy) return isUnread ? {} : undefined;
  const ignoresTopology = gateIsTurnedOff(cluster.controlPlane, "TopologyAwareWorkloadScheduling");
  return ignoresTopology ? { ...policy, topologyKey: undefined } : policy;
}

export interface PodGroupMembership {
  readonly name: string;
  /** Absent when the group does not exist. */
  readonly policy: PodGroupPolicy | undefined;
}

export function podGroupOf(cluster: Cluster, { shape, traits }: Pod): PodGroupMembership | undefined {
  const ref = traits.podGroup;
  return ref && { name: podGroupName(shape.namespace, ref), policy: policyOf(cluster, shape.namespace, ref) };
}

/** Whether evicting one of the group's pods could stop the others, or leave a replacement that cannot be scheduled. */
export const staysTogether = ({ policy }: PodGroupMembership): boolean =>
  policy?.minCount !== 0 || policy.topologyKey !== undefined || policy.disruptedTogether === true;

export interface WaitingPodGroup extends PodGroupMembership {
  readonly unbound: Pod[];
  readonly bound: Pod[];
}

/** The groups that have a pod without a node. Pods that are being deleted do not count. */
export function waitingPodGroups(cluster: Cluster): WaitingPodGroup[] {
  const groups = new Map<string, WaitingPodGroup>();
  const groupOf = (pod: Pod): PodGroupMembership | undefined =>
    pod.deletionMs === undefined ? podGroupOf(cluster, pod) : undefined;
  for (const pod of [...cluster.unboundPods].filter(({ traits }) => traits.podGroup).sort(byKey)) {
    const group = groupOf(pod);
    if (!group) continue;
    if (!groups.has(group.name)) groups.set(group.name, { ...group, unbound: [], bound: [] });
    groups.get(group.name)?.unbound.push(pod);
  }
  for (const pod of groups.size > 0 ? cluster.all("pods").values() : []) {
    if (pod.nodeName !== undefined && pod.phase !== "finished") groups.get(groupOf(pod)?.name ?? "")?.bound.push(pod);
  }
  return [...groups.values()];
}

/** Where the policy is not known, the gang is taken to need all of its pods. */
export const minCountOf = ({ policy, unbound, bound }: WaitingPodGroup): number =>
  policy?.minCount ?? unbound.length + bound.length;

/** The topology domain to which pods that have their nodes have committed the group. */
export const domainOfPlaced = (cluster: Cluster, topologyKey: string, placed: readonly Pod[]): string | undefined =>
  placed
    .toSorted(byKey)
    .map((pod) => labelOf(cluster.get("nodes", pod.nodeName ?? pod.nominatedNodeName ?? "")?.labels ?? {}, topologyKey))
    .find((value) => value !== undefined);
