import type { Cluster } from "../../model/cluster.ts";
import { HOSTNAME_LABEL } from "../../model/labels.ts";
import type { Pod, PodShape } from "../../model/pod.ts";
import { classify } from "../../scheduling/classes.ts";
import { EffectiveShapes } from "../../scheduling/effective-shapes.ts";
import { estimatePerHour } from "../state/price.ts";

/** Pods that schedule alike and have no place yet. */
export interface PodEquivalenceGroup {
  readonly sample: Pod;
  /** The sample's shape as the filters of its scheduler profile see it. */
  readonly shape: PodShape;
  /** Oldest last, since they are taken from the end. */
  readonly waiting: Pod[];
  /** The scheduler refuses the existing nodes that seem to fit. */
  readonly needsNewNode: boolean;
}

export const isWaiting = ({ waiting }: PodEquivalenceGroup): boolean => waiting.length > 0;

export const countWaiting = (demand: Demand): number =>
  demand.reduce((total, { waiting }) => total + waiting.length, 0);

/** How many pods wait, by the id of their shape. */
export function waitingByShape(demand: Demand): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { sample, waiting } of demand)
    counts.set(sample.shape.id, (counts.get(sample.shape.id) ?? 0) + waiting.length);
  return counts;
}

export const copyDemand = (demand: Demand): PodEquivalenceGroup[] =>
  demand.filter(isWaiting).map((alike) => ({ ...alike, waiting: [...alike.waiting] }));

/** Highest priority first, then largest first. */
export function equivalenceGroupsOf(
  cluster: Cluster,
  pods: Iterable<Pod>,
  needsNewNode = false,
): PodEquivalenceGroup[] {
  const shapes = new EffectiveShapes(cluster);
  return classify(cluster, pods)
    .map((alike) => {
      const waiting = alike.sort((a, b) => b.createdMs - a.createdMs || (a.key < b.key ? 1 : -1));
      const sample = waiting.at(-1) as Pod;
      return {
        alike: { sample, shape: shapes.of(sample), waiting, needsNewNode },
        size: estimatePerHour(sample.shape.requests),
      };
    })
    .sort(
      ({ alike: { sample: a }, size: sizeA }, { alike: { sample: b }, size: sizeB }) =>
        b.shape.priority - a.shape.priority || sizeB - sizeA || (a.key < b.key ? -1 : 1),
    )
    .map(({ alike }) => alike);
}

/** Whether a node suits such a pod depends on the pods of other nodes, so counts on kinds of node cannot describe it. */
export function hasCrossNodeConstraints({ affinity, antiAffinity, spread }: PodShape): boolean {
  return (
    affinity.length > 0 ||
    antiAffinity.some(({ topologyKey }) => topologyKey !== HOSTNAME_LABEL) ||
    spread.some(({ required, topologyKey }) => required && topologyKey !== HOSTNAME_LABEL)
  );
}

export type Demand = readonly PodEquivalenceGroup[];

export const samplesOf = (demand: Demand): Pod[] => demand.map(({ sample }) => sample);

/** What the waiting pods request, at the estimated prices. */
export const waitingPerHour = (demand: Demand): number =>
  demand.reduce((total, { shape, waiting }) => total + waiting.length * estimatePerHour(shape.requests), 0);
