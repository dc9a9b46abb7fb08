/** What the history and a replay both ask about a pod. */
import { belongsToNode, isSurged, type Pod, virtualPod } from "../model/pod.ts";
import { topWorkloadOf } from "../model/pod-workload.ts";
import { hasOurDeletionCost } from "../model/steering.ts";
import { ownerResourceOf } from "../model/workloads.ts";

/** It needs a node of any group, or has one. */
export const isDemand = (pod: Pod | undefined): pod is Pod =>
  pod !== undefined &&
  !belongsToNode(pod) &&
  pod.deletionMs === undefined &&
  pod.phase !== "finished" &&
  pod.scheduling !== "gated";

/** Its controller counts it. */
export const isReplica = (pod: Pod | undefined): pod is Pod => isDemand(pod) && !isSurged(pod);

/** The kind of its controller, if that keeps a number of pods that are all alike. */
export function replicaKindOf({ traits }: Pod): "replicasets" | "replicationcontrollers" | undefined {
  const kind = ownerResourceOf(traits.owner);
  return kind === "replicasets" || kind === "replicationcontrollers" ? kind : undefined;
}

/** The key of its controller among the facts of that kind. */
export const controllerKeyOf = ({ shape, traits }: Pod): string => `${shape.namespace}/${traits.owner?.name}`;

/** Such as "Deployment shop/web". */
export function workloadKeyOf(pod: Pod): string {
  const { kind, name } = topWorkloadOf(pod);
  return `${kind} ${pod.shape.namespace}/${name}`;
}

/** A new pod like this one. Claims that were the old pod's own do not pass to it, nor does a cost that Bellows set. */
export function podLike(pod: Pod, key: string, name: string, createdMs: number): Pod {
  const { shape, traits, labels, volumes, devices } = pod;
  const made = virtualPod(key, name, {
    shape,
    traits,
    labels,
    volumes: volumes.length > 0 ? volumes.filter(({ ephemeral }) => !ephemeral) : volumes,
    devices: devices.length > 0 ? devices.map((use) => (use.template ? { template: use.template } : use)) : devices,
    createdMs,
  });
  const { deletionCost } = pod;
  return deletionCost === undefined || hasOurDeletionCost(pod) ? made : { ...made, deletionCost };
}
