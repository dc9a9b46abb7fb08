import { internShape } from "../../model/intern.ts";
import type { Pod, PodShape } from "../../model/pod.ts";
import { accumulate, PODS } from "../../model/resources.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { lowerBoundPerHour } from "../binpacking/optimize.ts";
import { resourceBound } from "../binpacking/rates.ts";
import type { AssumedPods, BoughtNodes, ScaleUpContext } from "./context.ts";
import { equivalenceGroupsOf } from "./equivalence-groups.ts";
import { FitMatrix, kindOf } from "./fit-matrix.ts";

/** With more shapes than this, only the sum of their requests is priced. */
const MOST_SHAPES = 40;

/** The least that new nodes for the pods on the bought ones could cost, in dollars an hour. */
export function boundOfPurchase(context: ScaleUpContext, bought: BoughtNodes, assumed: AssumedPods): number {
  const pods = [...assumed].filter(([, host]) => bought.has(host)).map(([pod]) => pod);
  if (pods.length === 0) return 0;
  if (new Set(pods.map(({ shape }) => shape)).size > MOST_SHAPES) return boundByResources(context, pods);

  const demand = equivalenceGroupsOf(context.cluster, withoutCrossNodeConstraints(pods));
  const matrix = new FitMatrix(context.projected, context.growable, demand);
  const kinds = matrix.options.map((option) => kindOf(option, Infinity));
  return lowerBoundPerHour(matrix.items(), kinds);
}

/** The pods without the rules that depend on where the others went, since another packing would put those elsewhere. */
function withoutCrossNodeConstraints(pods: readonly Pod[]): Pod[] {
  const shapes = new Map<PodShape, PodShape>();
  return pods.map((pod) => {
    const shape = getOrCreate(shapes, pod.shape, () => internShape({ ...pod.shape, spread: [], affinity: [] }));
    return { ...pod, shape, volumes: [], devices: [] };
  });
}

function boundByResources({ projected, growable }: ScaleUpContext, pods: readonly Pod[]): number {
  const requested: Record<string, number> = { [PODS]: pods.length };
  for (const { shape } of pods) accumulate(requested, shape.requests);
  const resources = Object.keys(requested);
  const kinds = growable.flatMap((group) => {
    const capacity = projected.probe(group, (host) => resources.map((name) => projected.simulation.free(host, name)));
    return capacity && group.price
      ? [{ capacity, perHour: group.price.perHour, maxPodsPerNode: [], available: Infinity }]
      : [];
  });
  return resourceBound(Object.values(requested), kinds);
}
