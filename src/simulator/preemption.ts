import type { Pod } from "../model/pod.ts";
import type { ClusterSimulation, NodeInfo } from "../scheduling/cluster-simulation.ts";

export interface Preemption {
  readonly host: NodeInfo;
  /** The most important first. */
  readonly victims: readonly Pod[];
}

const outranks = (pod: Pod, other: Pod): boolean => other.shape.priority < pod.shape.priority;

/** Takes off all bound pods of lower priority, then gives back as many as still leave room. */
function victimsOn(simulation: ClusterSimulation, pod: Pod, host: NodeInfo): Pod[] {
  const lesser = [...simulation.podsOn(host)].filter((other) => other.nodeName !== undefined && outranks(pod, other));
  if (lesser.length === 0) return [];
  const mark = simulation.mark();
  const victims: Pod[] = [];
  for (const other of lesser) simulation.removePod(other, host);
  if (simulation.fits(pod, host)) {
    for (const other of lesser.sort((a, b) => b.shape.priority - a.shape.priority)) {
      simulation.assumePod(other, host);
      if (simulation.fits(pod, host)) continue;
      simulation.removePod(other, host);
      victims.push(other);
    }
  }
  simulation.rollback(mark);
  return victims;
}

/** The host where the least important, and then the fewest, pods have to go. Disruption budgets are not weighed. */
export function findPreemption(
  simulation: ClusterSimulation,
  pod: Pod,
  hosts: readonly NodeInfo[],
): Preemption | undefined {
  const topPriority = ({ victims }: Preemption): number => victims[0]?.shape.priority ?? 0;
  return hosts
    .map((host) => ({ host, victims: victimsOn(simulation, pod, host) }))
    .filter(({ victims }) => victims.length > 0)
    .sort((a, b) => topPriority(a) - topPriority(b) || a.victims.length - b.victims.length)[0];
}

/** Whether the victims of the pod's last preemption are still stopping. */
export function awaitsVictims(simulation: ClusterSimulation, pod: Pod): boolean {
  const host = simulation.host(pod.nominatedNodeName ?? "");
  return !!host && [...simulation.podsOn(host)].some((other) => other.deletionMs !== undefined && outranks(pod, other));
}
