/** kube-scheduler's default scoring, without ImageLocality and without the selectors of Services. */
import type { Node } from "../model/node.ts";
import type { Pod } from "../model/pod.ts";
import { amountOf, CPU, MEMORY } from "../model/resources.ts";
import { tolerates } from "../model/taints.ts";
import type { HostState } from "./host.ts";
import { matchesTerm } from "./node-affinity.ts";
import type { Host, Placement } from "./placement.ts";

const TOP = 100;
const WEIGHTS = { taints: 3, nodeAffinity: 2, spread: 2, podAffinity: 2 };

/** The sum of the weights of the pod's preferred node affinity terms that the node matches. */
export function preferredNodeScore(pod: Pod, node: Node): number {
  let sum = 0;
  for (const { term, weight } of pod.shape.preferredNodeAffinity) {
    if (matchesTerm(term, node.labels, node.key)) sum += weight;
  }
  return sum;
}

const softTaintCount = (pod: Pod, node: Node): number =>
  node.taints.filter((taint) => taint.effect === "PreferNoSchedule" && !tolerates(pod.shape.tolerations, taint)).length;

function leastAllocated({ shape }: Pod, host: HostState): number {
  const freeShare = (resource: string, used: number): number => {
    const total = amountOf(host.node.allocatable, resource);
    const free = total - used - amountOf(shape.scoringRequests, resource);
    return free > 0 ? Math.floor((free * TOP) / total) : 0;
  };
  return Math.floor((freeShare(CPU, host.scoringCpu) + freeShare(MEMORY, host.scoringMemory)) / 2);
}

function balancedAllocation({ shape: { requests } }: Pod, host: HostState): number {
  if (amountOf(requests, CPU) + amountOf(requests, MEMORY) === 0) return 0;
  const usedShare = (resource: string): number => {
    const free = host.free(resource) - amountOf(requests, resource);
    return free > 0 ? 1 - free / amountOf(host.node.allocatable, resource) : 1;
  };
  return Math.floor(TOP * (1 - Math.abs(usedShare(CPU) - usedShare(MEMORY)) / 2));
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

const scaled = (part: number, whole: number): number => (whole > 0 ? Math.floor((TOP * part) / whole) : 0);

function shareOfMost(values: readonly number[]): number[] {
  const { most } = rangeOf(values);
  return values.map((value) => scaled(value, most));
}

function shareOfRange(values: readonly number[]): number[] {
  const { least, most } = rangeOf(values);
  return values.map((value) => scaled(value - least, most - least));
}

function emptiness(crowding: readonly (number | undefined)[]): number[] {
  const { least, most } = rangeOf(crowding);
  return crowding.map((value) => {
    if (value === undefined) return 0;
    return most === 0 ? TOP : scaled(most + least - value, most);
  });
}

function scores(placement: Placement, pod: Pod, hosts: readonly Host[]): number[] {
  const nodes = hosts.map(({ node }) => node);
  const taints = shareOfMost(nodes.map((node) => softTaintCount(pod, node)));
  const nodeAffinity = shareOfMost(nodes.map((node) => preferredNodeScore(pod, node)));
  const spread = emptiness(placement.preferences.crowding(pod, nodes));
  const podAffinity = shareOfRange(placement.preferences.attraction(pod, nodes));
  return hosts.map(
    (host, i) =>
      WEIGHTS.taints * (TOP - (taints[i] ?? 0)) +
      WEIGHTS.nodeAffinity * (nodeAffinity[i] ?? 0) +
      WEIGHTS.spread * (spread[i] ?? 0) +
      WEIGHTS.podAffinity * (podAffinity[i] ?? 0) +
      leastAllocated(pod, host as HostState) +
      balancedAllocation(pod, host as HostState),
  );
}

/** The best of the hosts that pass the filters. `random` gives a number from 0 up to 1, and breaks ties. */
export function pickHost(
  placement: Placement,
  pod: Pod,
  hosts: Iterable<Host>,
  random: () => number,
): Host | undefined {
  const feasible: Host[] = [];
  for (const host of hosts) if (placement.fits(pod, host)) feasible.push(host);
  if (feasible.length <= 1) return feasible[0];
  const totals = scores(placement, pod, feasible);
  const { most } = rangeOf(totals);
  const best = feasible.filter((_, i) => totals[i] === most);
  return best[Math.floor(random() * best.length)];
}
