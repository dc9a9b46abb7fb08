/** Chooses between groups that would serve equally well. */
import type { Pod } from "../../model/pod.ts";
import type { NodeInfo } from "../../scheduling/cluster-simulation.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { preferredNodeScore } from "../../scheduling/scoring.ts";
import type { Estimation } from "./context.ts";
import type { NodeGroupOption } from "./fit-matrix.ts";
import { areSimilar } from "./similarity.ts";

export function hasPreferences({ projected }: Estimation, pod: Pod): boolean {
  const { addedPreferredNodeAffinity, weights } = projected.simulation.profileOf(pod);
  return weights.NodeAffinity > 0 && pod.shape.preferredNodeAffinity.length + addedPreferredNodeAffinity.length > 0;
}

/** The sum of the pods' scores for a node of the group, by their preferred node affinity. */
export function affinityScoreOf(estimation: Estimation, option: NodeGroupOption, pods: readonly Pod[]): number {
  const { projected } = estimation;
  const preferring = pods.filter((pod) => hasPreferences(estimation, pod));
  const score = ({ node }: NodeInfo): number =>
    preferring.reduce((sum, pod) => sum + preferredNodeScore(pod, node, projected.simulation.profileOf(pod)), 0);
  return (preferring.length > 0 && projected.probe(option.group, score, option.template)) || 0;
}

/** Preferred node affinity breaks ties, and then a group that can be written to at once. */
export const byPreference = (
  estimation: Estimation,
  options: readonly NodeGroupOption[],
  pods: readonly Pod[],
): NodeGroupOption[] =>
  options
    .map((option) => ({ option, score: affinityScoreOf(estimation, option, pods) }))
    .sort((a, b) => b.score - a.score || Number(a.option.group.busy) - Number(b.option.group.busy))
    .map(({ option }) => option);

/** The groups that may stand in for this one, smallest first. Balancing never crosses priorities. */
export function balanced(estimation: Estimation, option: NodeGroupOption): NodeGroupOption[] {
  const { settings, snapshot, priorityOf, plannedNodes, matrix, similar } = estimation;
  const { balancing } = settings.scaleUp;
  const isPeer = (other: NodeGroupOption): boolean =>
    other !== option &&
    (other.group.allowance === option.group.allowance || plannedNodes.prepaidRoomIn(option.group) === 0) &&
    priorityOf(other.group.id) === priorityOf(option.group.id) &&
    areSimilar(option, other, balancing, snapshot.cloud);
  const peers = balancing.enabled ? getOrCreate(similar, option, () => matrix.options.filter(isPeer)) : [];
  return [option, ...peers]
    .filter(({ group }) => plannedNodes.roomIn(group) > 0)
    .sort((a, b) => plannedNodes.sizeOf(a.group) - plannedNodes.sizeOf(b.group));
}
