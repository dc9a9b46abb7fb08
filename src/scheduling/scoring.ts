/** kube-scheduler's score plugins, but for ImageLocality and VolumeBinding. */
import type { NodeSelectorTerm } from "../model/labels.ts";
import type { Node } from "../model/node.ts";
import type { Pod, PodShape, Weighted } from "../model/pod.ts";
import type { Profile, ScorePlugin } from "../model/profile.ts";
import { tolerates } from "../model/taints.ts";
import type { ClusterSimulation, NodeInfo } from "./cluster-simulation.ts";
import { alternativesScore, scoresAlternatives } from "./devices/devices.ts";
import { matchesTerm } from "./node-affinity.ts";
import type { MutableNodeInfo } from "./node-info.ts";
import { balanceScorer, fitScorer, MAX_SCORE, scoresChangeOfBalance } from "./resource-scores.ts";

function matchedWeight(terms: readonly Weighted<NodeSelectorTerm>[], node: Node): number {
  let sum = 0;
  for (const { term, weight } of terms) if (matchesTerm(term, node.labels, node.key)) sum += weight;
  return sum;
}

/** The sum of the weights of the preferred node affinity terms that the node matches, the profile's included. */
export const preferredNodeScore = (pod: Pod, node: Node, profile: Profile): number =>
  matchedWeight(pod.shape.preferredNodeAffinity, node) + matchedWeight(profile.addedPreferredNodeAffinity, node);

export function softTaintCount({ tolerations }: PodShape, node: Node): number {
  let count = 0;
  for (const taint of node.taints) if (taint.effect === "PreferNoSchedule" && !tolerates(tolerations, taint)) count++;
  return count;
}

function rangeOf(values: readonly (number | undefined)[]): { least: number; most: number } {
  let [least, most] = [Infinity, -Infinity];
  for (const value of values) {
    if (value === undefined) continue;
    least = Math.min(least, value);
    most = Math.max(most, value);
  }
  return { least, most };
}

function normalizeByMaximum(values: readonly number[]): number[] {
  const { most } = rangeOf(values);
  return values.map((value) => (most > 0 ? Math.floor((MAX_SCORE * value) / most) : 0));
}

// The scheduler divides first, in floating point, so that 29 of 100 scores 28.
function normalizeByRange(values: readonly number[]): number[] {
  const { least, most } = rangeOf(values);
  return values.map((value) => (most > least ? Math.floor(MAX_SCORE * ((value - least) / (most - least))) : 0));
}

function normalizeSpread(counts: readonly (number | undefined)[]): number[] {
  const { least, most } = rangeOf(counts);
  return counts.map((count) => {
    if (count === undefined) return 0;
    return most === 0 ? MAX_SCORE : Math.floor((MAX_SCORE * (most + least - count)) / most);
  });
}

/** Gives each host a score from 0 to 100, or gives none where the scheduler would skip the plugin. */
type Scorer = (
  simulation: ClusterSimulation,
  pod: Pod,
  hosts: readonly MutableNodeInfo[],
  profile: Profile,
) => readonly number[];

const nodesOf = (hosts: readonly NodeInfo[]): Node[] => hosts.map(({ node }) => node);

const SCORERS: Readonly<Record<ScorePlugin, Scorer>> = {
  TaintToleration(simulation, pod, hosts) {
    const shape = simulation.shapes.of(pod);
    return normalizeByMaximum(hosts.map(({ node }) => softTaintCount(shape, node))).map((score) => MAX_SCORE - score);
  },
  NodeAffinity: (_, pod, hosts, profile) =>
    pod.shape.preferredNodeAffinity.length + profile.addedPreferredNodeAffinity.length > 0
      ? normalizeByMaximum(hosts.map(({ node }) => preferredNodeScore(pod, node, profile)))
      : [],
  PodTopologySpread: (simulation, pod, hosts, profile) =>
    normalizeSpread(simulation.preferences.topologySpreadScore(pod, nodesOf(hosts), profile)),
  InterPodAffinity: (simulation, pod, hosts, profile) =>
    normalizeByRange(simulation.preferences.attraction(pod, nodesOf(hosts), profile)),
  DynamicResources: (simulation, pod, hosts) =>
    pod.devices.length > 0 && scoresAlternatives(simulation.controlPlane)
      ? normalizeByMaximum(hosts.map((host) => alternativesScore(simulation.grantsFor(pod, host))))
      : [],
  NodeResourcesFit: (_, { shape }, hosts, { strategy }) => hosts.map(fitScorer(strategy, shape)),
  NodeResourcesBalancedAllocation({ controlPlane }, { shape }, hosts, { balancedResources }) {
    return hosts.map(balanceScorer(balancedResources, shape, scoresChangeOfBalance(controlPlane)));
  },
};

export const SCORE_PLUGINS = Object.keys(SCORERS) as readonly ScorePlugin[];

/** The weighted sum of the plugins' scores for each host. All hosts must have passed the filters. */
export function scoreHosts(
  simulation: ClusterSimulation,
  pod: Pod,
  hosts: readonly NodeInfo[],
  profile = simulation.profileOf(pod),
  plugins = SCORE_PLUGINS,
): number[] {
  const totals = hosts.map(() => 0);
  for (const plugin of plugins) {
    const weight = profile.weights[plugin];
    if (weight === 0) continue;
    const scores = SCORERS[plugin](simulation, pod, hosts as readonly MutableNodeInfo[], profile);
    for (let i = 0; i < scores.length; i++) (totals[i] as number) += weight * (scores[i] as number);
  }
  return totals;
}
