import type { Pod } from "../model/pod.ts";
import type { Host, Placement } from "../scheduling/placement.ts";

export interface Preemption {
  readonly host: Host;
  /** The most important first. */
  readonly victims: readonly Pod[];
}

const outranks = (pod: Pod, other: Pod): boolean => other.shape.priority < pod.shape.priority;

/** Takes off all bound pods of lower priority, then gives back as many as still leave room. */
function victimsOn(placement: Placement, pod: Pod, host: Host): Pod[] {
  const lesser = [...placement.podsOn(host)].filter((other) => other.nodeName !== undefined && outranks(pod, other));
  if (lesser.length === 0) return [];
  const mark = placement.mark();
  const victims: Pod[] = [];
  for (const other of lesser) placement.lift(other, host);
  if (placement.fits(pod, host)) {
    for (const other of lesser.sort((a, b) => b.shape.priority - a.shape.priority)) {
      placement.place(other, host);
      if (placement.fits(pod, host)) continue;
      placement.lift(other, host);
      victims.push(other);
    }
  }
  placement.rollback(mark);
  return victims;
}

/** The host where the least important, and then the fewest, pods have to go. Disruption budgets are not weighed. */
export function findPreemption(placement: Placement, pod: Pod, hosts: readonly Host[]): Preemption | undefined {
  const topPriority = ({ victims }: Preemption): number => victims[0]?.shape.priority ?? 0;
  return hosts
    .map((host) => ({ host, victims: victimsOn(placement, pod, host) }))
    .filter(({ victims }) => victims.length > 0)
    .sort((a, b) => topPriority(a) - topPriority(b) || a.victims.length - b.victims.length)[0];
}

/** Whether the victims of the pod's last preemption are still stopping. */
export function awaitsVictims(placement: Placement, pod: Pod): boolean {
  const host = placement.host(pod.nominatedNodeName ?? "");
  return !!host && [...placement.podsOn(host)].some((other) => other.deletionMs !== undefined && outranks(pod, other));
}
