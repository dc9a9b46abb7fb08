import type { Cluster } from "../../model/cluster.ts";
import { HOSTNAME_LABEL } from "../../model/labels.ts";
import type { Pod, PodShape } from "../../model/pod.ts";
import { classify } from "../../scheduling/classes.ts";
import { EffectiveShapes } from "../../scheduling/effective-shapes.ts";
import { estimatePerHour } from "../survey/price.ts";

/** Pods that schedule alike and have no place yet. */
export interface Demand {
  readonly sample: Pod;
  /** The sample's shape as the filters of its scheduler profile see it. */
  readonly shape: PodShape;
  /** Oldest last, since they are taken from the end. */
  readonly waiting: Pod[];
  /** The scheduler refuses the existing nodes that seem to fit. */
  readonly needsNewNode: boolean;
}

export const isWaiting = ({ waiting }: Demand): boolean => waiting.length > 0;

export const countWaiting = (demands: readonly Demand[]): number =>
  demands.reduce((total, { waiting }) => total + waiting.length, 0);

/** How many pods wait, by the id of their shape. */
export function waitingByShape(demands: readonly Demand[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { sample, waiting } of demands)
    counts.set(sample.shape.id, (counts.get(sample.shape.id) ?? 0) + waiting.length);
  return counts;
}

export const copyDemands = (demands: readonly Demand[]): Demand[] =>
  demands.filter(isWaiting).map((demand) => ({ ...demand, waiting: [...demand.waiting] }));

/** Highest priority first, then largest first. */
export function demandsOf(cluster: Cluster, pods: Iterable<Pod>, needsNewNode = false): Demand[] {
  const shapes = new EffectiveShapes(cluster);
  return classify(cluster, pods)
    .map((alike) => {
      const waiting = alike.sort((a, b) => b.createdMs - a.createdMs || (a.key < b.key ? 1 : -1));
      const sample = waiting.at(-1) as Pod;
      return {
        demand: { sample, shape: shapes.of(sample), waiting, needsNewNode },
        size: estimatePerHour(sample.shape.requests),
      };
    })
    .sort(
      ({ demand: { sample: a }, size: sizeA }, { demand: { sample: b }, size: sizeB }) =>
        b.shape.priority - a.shape.priority || sizeB - sizeA || (a.key < b.key ? -1 : 1),
    )
    .map(({ demand }) => demand);
}

/** Whether a node suits such a pod depends on the pods of other nodes, so counts on kinds of node cannot describe it. */
export function isEntangled({ affinity, antiAffinity, spread }: PodShape): boolean {
  return (
    affinity.length > 0 ||
    antiAffinity.some(({ topologyKey }) => topologyKey !== HOSTNAME_LABEL) ||
    spread.some(({ required, topologyKey }) => required && topologyKey !== HOSTNAME_LABEL)
  );
}
