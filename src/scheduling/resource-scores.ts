/** The scores of NodeResourcesFit and NodeResourcesBalancedAllocation. They round where kube-scheduler rounds. */
import type { ControlPlane } from "../model/control-plane.ts";
import type { PodShape } from "../model/pod.ts";
import type { ScoringStrategy } from "../model/profile.ts";
import { amountOf, CPU, EPHEMERAL_STORAGE, MEMORY, PODS } from "../model/resources.ts";
import type { MutableNodeInfo } from "./node-info.ts";

export const MAX_SCORE = 100;
/** A point of RequestedToCapacityRatio scores from 0 to 10. */
const SHAPE_SCALE = 10;

/** From 1.36, the balance score is of the change that the pod makes, and not of the node with the pod on it. */
export const scoresChangeOfBalance = ({ minor = 0 }: ControlPlane): boolean => minor >= 36;

/** What the node has of a resource, or 0 if it is left out of the score, as is any extended one that the pod does not ask for. */
function scoredCapacity(host: MutableNodeInfo, name: string, request: number): number {
  const isScored = name === CPU || name === MEMORY || name === EPHEMERAL_STORAGE || (request > 0 && name !== PODS);
  return isScored ? amountOf(host.node.allocatable, name) : 0;
}

function interpolate(points: NonNullable<ScoringStrategy["shape"]>, utilization: number): number {
  const next = points.findIndex((point) => utilization <= point.utilization);
  const [from, to] = [points[next - 1], points.at(next)];
  if (!from || !to) return SHAPE_SCALE * (to?.score ?? 0);
  const rise = SHAPE_SCALE * (to.score - from.score) * (utilization - from.utilization);
  return SHAPE_SCALE * from.score + Math.trunc(rise / (to.utilization - from.utilization));
}

/** The score of one resource, of which `requested` is taken once the pod is on the node. */
export function allocationScore({ type, shape = [] }: ScoringStrategy, requested: number, capacity: number): number {
  const used = Math.min(requested, capacity);
  if (type === "LeastAllocated") return Math.floor(((capacity - used) * MAX_SCORE) / capacity);
  const utilization = Math.floor((used * MAX_SCORE) / capacity);
  return type === "MostAllocated" ? utilization : interpolate(shape, utilization);
}

/** Scores hosts for one pod. */
type HostScorer = (host: MutableNodeInfo) => number;

export function fitScorer(strategy: ScoringStrategy, shape: PodShape): HostScorer {
  const isRatio = strategy.type === "RequestedToCapacityRatio";
  const withDefaults = shape.containerScoringRequests ?? shape.scoringRequests;
  const resources = strategy.resources.map(({ name, weight }) => ({
    name,
    weight,
    request: amountOf(name === CPU || name === MEMORY ? withDefaults : shape.requests, name),
  }));
  return (host) => {
    let sum = 0;
    let weights = 0;
    for (const { name, weight, request } of resources) {
      const capacity = scoredCapacity(host, name, request);
      if (capacity === 0) continue;
      const used = name === CPU ? host.scoringCpu : name === MEMORY ? host.scoringMemory : capacity - host.free(name);
      const score = allocationScore(strategy, used + request, capacity);
      if (isRatio && score === 0) continue;
      sum += score * weight;
      weights += weight;
    }
    if (weights === 0) return 0;
    return isRatio ? Math.round(sum / weights) : Math.floor(sum / weights);
  };
}

/** Of the first `count` values. */
function standardDeviation(all: Float64Array, count: number): number {
  if (count <= 2) return count === 2 ? Math.abs((all[0] as number) - (all[1] as number)) / 2 : 0;
  const values = all.subarray(0, count);
  const mean = values.reduce((sum, value) => sum + value, 0) / count;
  return Math.sqrt(values.reduce((sum, value) => sum + (value - mean) ** 2, 0) / count);
}

export function balanceScorer(names: readonly string[], { requests }: PodShape, ofChange: boolean): HostScorer {
  const resources = names.map((name) => ({ name, request: amountOf(requests, name) }));
  if (resources.every(({ request }) => request === 0)) return () => 0;
  const shares = new Float64Array(resources.length);
  const balance = (host: MutableNodeInfo, withPod: boolean): number => {
    let count = 0;
    for (const { name, request } of resources) {
      const capacity = scoredCapacity(host, name, request);
      if (capacity > 0)
        shares[count++] = Math.min(1, (capacity - host.free(name) + (withPod ? request : 0)) / capacity);
    }
    return Math.floor((1 - standardDeviation(shares, count)) * MAX_SCORE);
  };
  return ofChange
    ? (host) => MAX_SCORE / 2 + Math.trunc((MAX_SCORE / 2 + balance(host, true) - balance(host, false)) / 2)
    : (host) => balance(host, true);
}
