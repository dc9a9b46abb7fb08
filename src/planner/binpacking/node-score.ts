/** A profile's scores for CPU, memory and the default spread over nodes, as arithmetic on shares of a node. */
import { type ControlPlane, profileOf } from "../../model/control-plane.ts";
import { HOSTNAME_LABEL } from "../../model/labels.ts";
import { DEFAULT_PROFILE, type Profile, SYSTEM_CONSTRAINTS } from "../../model/profile.ts";
import { CPU, MEMORY } from "../../model/resources.ts";
import { allocationScore, MAX_SCORE, scoresChangeOfBalance } from "../../scheduling/resource-scores.ts";

/** Its unit is a plugin's highest score at a weight of 1. */
export interface NumericScoring {
  /** NodeResourcesFit's score of one resource, for each whole percentage of utilization. */
  readonly curve: readonly number[];
  /** RequestedToCapacityRatio leaves a resource that scores 0 out of the mean. */
  readonly omitsZero: boolean;
  readonly fitWeight: number;
  /** CPU's part in the weighted mean. Memory has the rest. */
  readonly cpuShare: number;
  /** What is subtracted for the gap between the shares of CPU and memory with the pod, and added for the gap without it. */
  readonly gapWithPod: number;
  readonly gapWithoutPod: number;
  readonly spreadWeight: number;
  readonly maxSkew: number;
}

function derive(profile: Profile, ofChange: boolean): NumericScoring {
  const { strategy, weights, balancedResources, defaultConstraints = SYSTEM_CONSTRAINTS } = profile;
  const [cpu = 0, memory = 0] = [CPU, MEMORY].map(
    (name) => strategy.resources.find((each) => each.name === name)?.weight,
  );
  const balances = [CPU, MEMORY].every((name) => balancedResources.includes(name));
  const balance = balances ? weights.NodeResourcesBalancedAllocation : 0;
  const overNodes = defaultConstraints.find(({ topologyKey, required }) => topologyKey === HOSTNAME_LABEL && !required);
  return {
    curve: Array.from({ length: 101 }, (_, percent) => allocationScore(strategy, percent, 100) / MAX_SCORE),
    omitsZero: strategy.type === "RequestedToCapacityRatio",
    fitWeight: cpu + memory > 0 ? weights.NodeResourcesFit : 0,
    cpuShare: cpu / (cpu + memory || 1),
    gapWithPod: balance / (ofChange ? 4 : 2),
    gapWithoutPod: ofChange ? balance / 4 : 0,
    spreadWeight: overNodes ? weights.PodTopologySpread : 0,
    maxSkew: overNodes?.maxSkew ?? 1,
  };
}

/** The default profile before Kubernetes 1.36. */
export const CLASSIC_SCORING = derive(DEFAULT_PROFILE, false);

export function numericScoringOf(controlPlane: ControlPlane, schedulerName: string): NumericScoring {
  const [profile, ofChange] = [profileOf(controlPlane, schedulerName), scoresChangeOfBalance(controlPlane)];
  return profile === DEFAULT_PROFILE && !ofChange ? CLASSIC_SCORING : derive(profile, ofChange);
}

/**
 * The node's score for resources, up to a constant. `cpuLeft` and `memoryLeft` are the shares that stay free with the
 * pod on it, and `gapBefore` is the difference between the two without the pod.
 */
export function resourceScore(scoring: NumericScoring, cpuLeft: number, memoryLeft: number, gapBefore: number): number {
  // The mean of two numbers, less half of their difference, is the smaller one.
  if (scoring.curve === CLASSIC_SCORING.curve) return Math.min(cpuLeft, memoryLeft);
  const { curve, cpuShare } = scoring;
  const cpu = curve[(100 - 100 * cpuLeft) | 0] as number;
  const memory = curve[(100 - 100 * memoryLeft) | 0] as number;
  const isLone = scoring.omitsZero && (cpu === 0 || memory === 0) && cpuShare > 0 && cpuShare < 1;
  const fit = isLone ? cpu + memory : cpuShare * cpu + (1 - cpuShare) * memory;
  return (
    scoring.fitWeight * fit -
    scoring.gapWithPod * Math.abs(cpuLeft - memoryLeft) +
    scoring.gapWithoutPod * Math.abs(gapBefore)
  );
}

const LOGS = Float64Array.from({ length: 128 }, (_, nodes) => Math.log(nodes + 2));

/**
 * The score for the default spread over nodes, up to a constant, of a node that has `held` pods of the workload.
 * `mostHeld` is the most on any of the `feasible` nodes.
 */
export function spreadScore(scoring: NumericScoring, held: number, mostHeld: number, feasible: number): number {
  if (held === 0) return 0;
  const perPod = LOGS[feasible] ?? Math.log(feasible + 2);
  return (-scoring.spreadWeight * Math.round(held * perPod)) / (Math.round(mostHeld * perPod) + scoring.maxSkew - 1);
}
