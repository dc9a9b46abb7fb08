/** Buying for pods that no pattern describes. */

import type { Pod, PodShape } from "../../model/pod.ts";
import { assumeFirstFit, whilePlacing } from "./assignments.ts";
import type { Estimation } from "./context.ts";
import { hasCrossNodeConstraints, isWaiting, type PodEquivalenceGroup } from "./equivalence-groups.ts";
import type { NodeGroupOption } from "./fit-matrix.ts";
import { balanced, byPreference } from "./tie-breaker.ts";

const USUAL_ZONES = 3;

/** Each pod takes a place that exists, or the best node that the filters pass. */
export function buyOneByOne(
  estimation: Estimation,
  tiers: readonly (readonly NodeGroupOption[])[],
  wanted: (alike: PodEquivalenceGroup) => boolean,
): void {
  const { matrix, assumed, oldNodes, newNodes } = estimation;
  whilePlacing(assumed, () => {
    matrix.demand.forEach((alike, item) => {
      if (!isWaiting(alike) || !wanted(alike)) return;
      const mayFitOldNodes = !alike.needsNewNode && hasCrossNodeConstraints(alike.shape);
      do {
        whilePlacing(assumed, () => {
          if (mayFitOldNodes) assumeFirstFit(oldNodes, alike, assumed);
          assumeFirstFit(newNodes, alike, assumed, newNodes.hosts.at(-1));
        });
      } while (isWaiting(alike) && tiers.some((tier) => openFor(estimation, item, tier)));
    });
  });
}

function openFor(estimation: Estimation, item: number, tier: readonly NodeGroupOption[]): boolean {
  const { projected, plannedNodes, matrix, assumed, newNodes, objective } = estimation;
  const { waiting, shape } = matrix.demand[item] as PodEquivalenceGroup;
  const pod = waiting.at(-1) as Pod;
  const share = expectedShare(shape, waiting.length);
  const held = ({ maxPodsPerNode }: NodeGroupOption): number => Math.min(maxPodsPerNode[item] ?? 0, share);
  const options = byPreference(estimation, tier.filter(held), [pod]).toSorted(
    (a, b) => roughly(objective.priceOf(a) / held(a) - objective.priceOf(b) / held(b)) || held(b) - held(a),
  );
  for (const { group, template } of new Set(options.flatMap((option) => balanced(estimation, option)).filter(held))) {
    const mark = projected.simulation.mark();
    const host = projected.open(group, template);
    if (host && projected.simulation.fits(pod, host)) {
      projected.simulation.assumePod(pod, host);
      assumed.set(pod, host);
      waiting.pop();
      plannedNodes.add(group, host);
      newNodes.add(host);
      return true;
    }
    projected.simulation.rollback(mark);
  }
  return false;
}

const roughly = (difference: number): number => (Math.abs(difference) < 1e-9 ? 0 : difference);

/** How many of the waiting pods one new node can hope to get. */
function expectedShare(shape: PodShape, waiting: number): number {
  if (!hasCrossNodeConstraints(shape)) return waiting;
  if (shape.antiAffinity.length > 0) return 1;
  return shape.affinity.length > 0 ? waiting : Math.ceil(waiting / USUAL_ZONES);
}
