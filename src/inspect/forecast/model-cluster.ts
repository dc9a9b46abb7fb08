import { Cluster } from "../../model/cluster.ts";
import { PLAIN_SHAPE } from "../../model/intern.ts";
import type { Pod } from "../../model/pod.ts";
import { classify } from "../../scheduling/classes.ts";
import { ClusterSimulation } from "../../scheduling/cluster-simulation.ts";
import { schedule as scheduleOne } from "../../scheduling/schedule.ts";
import { allocateClaims } from "./claims.ts";

/** Facts are immutable, so the copy shares them. */
export function copyOf(cluster: Cluster): Cluster {
  const copy = new Cluster();
  copy.controlPlane = cluster.controlPlane;
  for (const kind of cluster.kinds()) for (const fact of cluster.all(kind).values()) copy.put(kind, fact);
  for (const kind of cluster.unread) copy.unread.add(kind);
  return copy;
}

const isQueued = ({ scheduling, deletionMs, shape }: Pod): boolean =>
  deletionMs === undefined &&
  scheduling !== "gated" &&
  (scheduling === "unschedulable" || shape.schedulerName === PLAIN_SHAPE.schedulerName);

/** Binds what kube-scheduler would, short of preempting, and marks the rest unschedulable. Returns how many it bound. */
export function schedule(cluster: Cluster, pods: Iterable<Pod>): number {
  const queue = [...pods].filter(isQueued).sort((a, b) => b.shape.priority - a.shape.priority);
  if (queue.length === 0) return 0;
  const simulation = new ClusterSimulation(cluster);
  const hosts = [...simulation.hosts()].filter(({ node }) => node.ready);
  const classOf = new Map(classify(cluster, queue).flatMap((alike) => alike.map((pod) => [pod, alike] as const)));
  const refused = new Set<unknown>();

  // A placement needs a cluster that stands still, so all is decided before anything is written.
  const decided = queue.map((pod): Pod => {
    const host = refused.has(classOf.get(pod)) ? undefined : scheduleOne(simulation, pod, hosts, { next: () => 0 });
    if (!host) {
      refused.add(classOf.get(pod));
      return { ...pod, scheduling: "unschedulable" };
    }
    return {
      ...pod,
      nodeName: host.name,
      nominatedNodeName: undefined,
      scheduling: "other",
      phase: "running",
      ready: true,
    };
  });
  allocateClaims(cluster, decided);
  for (const pod of decided) cluster.put("pods", pod);
  return decided.filter(({ nodeName }) => nodeName !== undefined).length;
}
