import type { Headroom, HeadroomAmount, Ladder } from "../../../model/policy.ts";
import { GIB } from "../../../model/quantity.ts";
import { amountOf, CPU, gpuResourceOf, MEMORY, type Resources } from "../../../model/resources.ts";

interface ClusterSize {
  readonly nodes: number;
  readonly cores: number;
}

/** The matching nodes that carry workload pods, and what those pods request. DaemonSet pods are no workload. */
export interface HeadroomBasis extends ClusterSize {
  readonly requested: Resources;
}

type Proportional = Extract<HeadroomAmount, { kind: "linear" | "ladder" }>;

// One rule never costs the planner more virtual pods than this.
const MOST_SLOTS = 10_000;
// A general-purpose machine has about 4 GiB to a core.
const BYTES_PER_MILLICORE = (4 * GIB) / 1000;

/** How many slots the rule keeps free. */
export function headroomSlots({ amount, slot }: Headroom, basis: HeadroomBasis): number {
  const resource = leadingResource(slot);
  const workloadSlots = amountOf(basis.requested, resource) / amountOf(slot, resource) || 0;
  return Math.min(MOST_SLOTS, wantedSlots(amount, basis, workloadSlots));
}

function wantedSlots(amount: HeadroomAmount, size: ClusterSize, workloadSlots: number): number {
  if (amount.kind === "fixed") return amount.slots;
  if (amount.kind === "percent") return roundUp((workloadSlots * amount.percent) / 100);
  // The scheduler spreads pods onto spare nodes, which then count as the workload's and raise the target again.
  // Requests do not grow with the cluster, so a ceiling drawn from them ends that loop.
  const ceiling = Math.max(roundUp(workloadSlots), leastSlots(amount, size));
  return Math.min(proportionalSlots(amount, size), ceiling);
}

/** What the rule keeps however small the workload is: its answer for a single node. */
function leastSlots(amount: Proportional, { nodes, cores }: ClusterSize): number {
  const forOneNode = proportionalSlots(amount, { nodes: 1, cores: cores / Math.max(1, nodes) });
  return amount.kind === "linear" && amount.preventSinglePointFailure ? Math.max(2, forOneNode) : forOneNode;
}

/** The arithmetic of cluster-proportional-autoscaler, so that its parameters carry over. */
function proportionalSlots(amount: Proportional, size: ClusterSize): number {
  const cores = roundUp(size.cores);
  if (amount.kind === "ladder") return Math.max(stepAt(amount.cores, cores), stepAt(amount.nodes, size.nodes));
  const term = (count: number, perSlot: number): number =>
    perSlot === 0 ? 1 : Math.max(1, amount.min, Math.min(roundUp(count / perSlot), amount.max || Infinity));
  const redundant = amount.preventSinglePointFailure && size.nodes > 1 ? 2 : 0;
  return Math.max(term(cores, amount.coresPerSlot), term(size.nodes, amount.nodesPerSlot), redundant);
}

function stepAt(ladder: Ladder, count: number): number {
  const steps = ladder.toSorted(([a], [b]) => a - b);
  return (steps.findLast(([threshold]) => threshold <= count) ?? steps[0])?.[1] ?? 0;
}

/** The resource in which a workload is measured against the slot: the one that the slot is mostly made of. */
function leadingResource(slot: Resources): string {
  const [cpu, memory] = [amountOf(slot, CPU), amountOf(slot, MEMORY)];
  const device = gpuResourceOf(slot) ?? Object.keys(slot).find((name) => name.includes("/"));
  if (device) return device;
  if (cpu + memory === 0) return Object.keys(slot)[0] ?? CPU;
  return memory > cpu * BYTES_PER_MILLICORE ? MEMORY : CPU;
}

/** Rounds up, but not for the error of a binary fraction: 21 / 0.7 is 30. */
const roundUp = (value: number): number => Math.max(0, Math.ceil(value - 1e-9));
