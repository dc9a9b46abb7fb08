/** The demand as a list of pods with their times, for screening machine types without a replay. */
import { Cluster } from "../model/cluster.ts";
import { HOUR_MS } from "../model/duration.ts";
import type { Kind } from "../model/facts.ts";
import type { Pod } from "../model/pod.ts";
import { controllerKeyOf, isDemand, replicaKindOf } from "../replay/pods.ts";
import { lengthOf, type Recording, type Span, type Stretch, totalLengthOf } from "../replay/recording.ts";
import { getOrCreate } from "../scheduling/memo.ts";

export interface Stay extends Span {
  readonly pod: Pod;
}

/** Times count from 0, with no gaps. */
export interface Demand {
  readonly stays: readonly Stay[];
  readonly lengthMs: number;
  /** What the DaemonSets are read from. */
  readonly cluster: Cluster;
}

/** Whether a drain could move it, as far as the pod itself tells. */
export const isMovable = ({ traits: { owner, safeToEvict, doNotDisrupt } }: Pod): boolean =>
  safeToEvict === "true" || (!!owner && safeToEvict === undefined && doNotDisrupt !== true);

export const scalesIn = ({ stays, lengthMs }: Demand): boolean =>
  stays.some(({ pod, endMs }) => endMs < lengthMs && replicaKindOf(pod) === "replicasets");

export function demandOfCluster(cluster: Cluster): Demand {
  const pods = [...cluster.all("pods").values()].filter(isDemand);
  return { stays: pods.map((pod) => ({ pod, startMs: 0, endMs: HOUR_MS })), lengthMs: HOUR_MS, cluster };
}

function staysIn({ steps, startMs, endMs }: Stretch, offsetMs: number): Stay[] {
  const shifted = (atMs: number): number => Math.min(atMs, endMs) - startMs + offsetMs;
  const stays: Stay[] = [];
  const replicas = new Map<string, { endMs: number }[]>();
  const begin = (pod: Pod, fromMs: number, toMs: number): { endMs: number } => {
    const stay = { pod, startMs: shifted(fromMs), endMs: shifted(toMs) };
    stays.push(stay);
    return stay;
  };
  for (const step of steps) {
    if (step.kind === "task") begin(step.task.pod, step.atMs, Math.min(step.task.untilMs, step.atMs + step.task.runMs));
    if (step.kind !== "scale") continue;
    const live = getOrCreate(replicas, controllerKeyOf(step.pod), () => []);
    while (live.length < step.replicas) live.push(begin(step.pod, step.atMs, endMs));
    for (const stay of live.splice(step.replicas)) stay.endMs = shifted(step.atMs);
  }
  return stays;
}

export function demandOfRecording({ stretches }: Recording): Demand {
  const cluster = new Cluster();
  for (const [kind, fact] of stretches.at(-1)?.facts ?? []) if (kind === "daemonsets") cluster.put<Kind>(kind, fact);
  const stays = stretches.flatMap((stretch, i) => staysIn(stretch, totalLengthOf(stretches.slice(0, i))));
  return { stays: stays.filter((stay) => lengthOf(stay) > 0), lengthMs: totalLengthOf(stretches), cluster };
}
