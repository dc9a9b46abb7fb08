/** What keeps a workload serving while its pods are evicted. */
import type { Cluster } from "../../model/cluster.ts";
import { HOSTNAME_LABEL, selects } from "../../model/labels.ts";
import { isSurged, type Pod, REVISION_LABEL } from "../../model/pod.ts";
import { controllerOf } from "../simulation/recreated-pod.ts";

const SHARED_ACCESS_MODES = ["ReadWriteMany", "ReadOnlyMany"];

const isPeer = (a: Pod, b: Pod): boolean =>
  a.key !== b.key &&
  a.shape.namespace === b.shape.namespace &&
  a.traits.owner?.kind === b.traits.owner?.kind &&
  a.traits.owner?.name === b.traits.owner?.name;

/** The other pods of its controller that have a node. */
function* peersOf(cluster: Cluster, pod: Pod): Generator<Pod> {
  for (const other of cluster.boundPodsMatching(controllerOf(cluster, pod)?.selector ?? []))
    if (isPeer(pod, other)) yield other;
}

/** Whether it serves, in a workload that is meant to have another pod. A Job serves no one. */
export function needsReadyPeer(cluster: Cluster, pod: Pod): boolean {
  const { owner } = pod.traits;
  if (!pod.ready || !owner || owner.kind === "Job") return false;
  const controller = controllerOf(cluster, pod);
  if (controller) return controller.replicas > 1;
  return !peersOf(cluster, pod).next().done || [...cluster.unboundPods].some((other) => isPeer(pod, other));
}

/** A pod on a dead node may still read as ready. `leaving` has the keys of pods that are being evicted. */
export function hasReadyPeer(cluster: Cluster, pod: Pod, leaving?: ReadonlySet<string>): boolean {
  for (const { key, ready, deletionMs, nodeName = "" } of peersOf(cluster, pod))
    if (ready && deletionMs === undefined && !leaving?.has(key) && cluster.get("nodes", nodeName)?.ready) return true;
  return false;
}

function canRunTwice(cluster: Cluster, { shape, labels, volumes, devices }: Pod): boolean {
  const isShared = (claim: string): boolean =>
    cluster
      .get("persistentvolumeclaims", `${shape.namespace}/${claim}`)
      ?.accessModes.some((mode) => SHARED_ACCESS_MODES.includes(mode)) ?? false;
  return (
    volumes.every(({ claim, ephemeral }) => ephemeral || isShared(claim)) &&
    shape.inlineDisks.every(({ readOnly }) => readOnly) &&
    devices.every(({ template }) => template !== undefined) &&
    !shape.antiAffinity.some(({ topologyKey, selector }) => topologyKey !== HOSTNAME_LABEL && selects(selector, labels))
  );
}

/** A surged pod loses its revision label, and with it the traffic of a Service that selects by that label. */
const isSelectedByRevision = (cluster: Cluster, { shape, labels }: Pod): boolean =>
  [...cluster.all("services").values()].some(
    ({ namespace, selector }) =>
      namespace === shape.namespace && selector.some(({ key }) => key === REVISION_LABEL) && selects(selector, labels),
  );

/** Whether it is a Deployment's only pod, and a second may run beside it. */
export function canSurge(cluster: Cluster, pod: Pod): boolean {
  if (isSurged(pod)) return true;
  const controller = controllerOf(cluster, pod);
  const isLone = pod.ready && controller?.replicas === 1 && controller.maySurge === true;
  return isLone && canRunTwice(cluster, pod) && !isSelectedByRevision(cluster, pod);
}
