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

export function fitScore(strategy: ScoringStrategy, shape: PodShape, host: MutableNodeInfo): number {
  const isRatio = strategy.type === "RequestedToCapacityRatio";
  let [sum, weights] = [0, 0];
  for (const { name, weight } of strategy.resources) {
    const hasDefault = name === CPU || name === MEMORY;
    const request = amountOf(
      hasDefault ? (shape.containerScoringRequests ?? shape.scoringRequests) : shape.requests,
      name,
    );
    const capacity = scoredCapacity(host, name, request);
    if (capacity === 0) continue;
    const used = hasDefault ? (name === CPU ? host.scoringCpu : host.scoringMemory) : capacity - host.free(name);
    const score = allocationScore(strategy, used + request, capacity);
    if (isRatio && score === 0) continue;
    sum += score * weight;
    weights += weight;
  }
  if (weights === 0) return 0;
  return isRatio ? Math.round(sum / weights) : Math.floor(sum / weights);
}

function standardDeviation(values: readonly number[]): number {
  if (values.length <= 2) return Math.abs((values[0] ?? 0) - (values.at(-1) ?? 0)) / 2;
  const mean = values.reduce((sum, value) => sum + value, 0) / values.length;
  return Math.sqrt(values.reduce((sum, value) => sum + (value - mean) ** 2, 0) / values.length);
}

function balance(
  resources: readonly string[],
  { requests }: PodShape,
  host: MutableNodeInfo,
  withPod: boolean,
): number {
  const shares: number[] = [];
  for (const name of resources) {
    const request = amountOf(requests, name);
    const capacity = scoredCapacity(host, name, request);
    if (capacity > 0) shares.push(Math.min(1, (capacity - host.free(name) + (withPod ? request : 0)) / capacity));
  }
  return Math.floor((1 - standardDeviation(shares)) * MAX_SCORE);
}

export function balanceScore(
  resources: readonly string[],
  shape: PodShape,
  host: MutableNodeInfo,
  ofChange: boolean,
): number {
  if (resources.every((name) => amountOf(shape.requests, name) === 0)) return 0;
  const after = balance(resources, shape, host, true);
  if (!ofChange) return after;
  return MAX_SCORE / 2 + Math.trunc((MAX_SCORE / 2 + after - balance(resources, shape, host, false)) / 2);
}
