import type { DrainPolicy } from "../../../../model/command.ts";
import type { ConsolidationHold, NodeReason } from "../../../../model/reasons.ts";
import { CPU, MEMORY } from "../../../../model/resources.ts";
import type { NodeInfo } from "../../../../scheduling/cluster-simulation.ts";
import type { NodeGroupState } from "../../../state/cluster-state.ts";
import { marginalPerHour } from "../../../state/prepaid.ts";
import { estimatePerHour } from "../../../state/price.ts";
import { usageOf } from "../../../state/usage.ts";
import type { DrainPlan } from "../../drain-plan.ts";
import { FAILURE_MEMORY_MS } from "../../drains.ts";
import type { DisruptionContext } from "../../method.ts";
import { type ManagedNode, nameOf } from "../../nodes.ts";
import { isUnderused, utilizationOf } from "../../utilization.ts";
import type { Topology } from "./topology.ts";

export const POLICY: DrainPolicy = { exclusive: true, keepsServing: true };

export interface SearchContext extends DisruptionContext {
  readonly topology: Topology;
  /** The groups that may be bought from now. */
  readonly replacementGroups: readonly NodeGroupState[];
}

/** A node that could be drained now. */
export interface PricedNode {
  readonly member: ManagedNode;
  readonly host: NodeInfo;
  readonly drain: DrainPlan;
  readonly perHour: number;
  /** What its pods request, at the estimated prices. */
  readonly requestedPerHour: number;
  readonly priority: number;
}

/** Nodes to remove, the group of each node to buy, and nodes that stay and take pods. */
export interface Option {
  readonly nodes: readonly PricedNode[];
  readonly replacements: readonly NodeGroupState[];
  readonly destinations: readonly string[];
}

/** One search weighs no more than this against each other, and reads the pods of no more nodes than this. */
const MOST = { nodes: 80, pods: 1500, read: 400 };

/** A threshold that differs from the flag's was set for this group on purpose. */
function ownThresholdHold(context: DisruptionContext, member: ManagedNode): NodeReason | undefined {
  const [own, general] = [member.group.options, context.settings.groupDefaults];
  const cpuDiffers = own.utilizationThreshold !== general.utilizationThreshold;
  const gpuDiffers = own.gpuUtilizationThreshold !== general.gpuUtilizationThreshold;
  if (!cpuDiffers && !gpuDiffers) return undefined;
  const use = utilizationOf(context, member);
  const isOwn = use.resource === CPU || use.resource === MEMORY ? cpuDiffers : gpuDiffers;
  return isOwn && !isUnderused(context, member)
    ? { kind: "consolidation", hold: { why: "own-threshold", threshold: use.threshold } }
    : undefined;
}

/** Why consolidation leaves a candidate alone, as far as that shows without reading its pods. */
export function exemptionOf(context: DisruptionContext, member: ManagedNode): NodeReason | undefined {
  const { ledger } = context;
  if (member.isPrepaid) return { kind: "consolidation", hold: { why: "prepaid" } };
  const standing = ledger.minimums.brokenBy([member]) ?? ownThresholdHold(context, member);
  if (standing) return standing;
  const untilMs = member.node.createdMs + context.settings.consolidation.minNodeAgeMs;
  context.requeueAt(untilMs);
  return context.nowMs < untilMs ? { kind: "consolidation", hold: { why: "too-young", untilMs } } : undefined;
}

/** Its next drain may well fail too, and nodes that were bought for it would be given back. */
export function failureHoldOf(
  { stored }: DisruptionContext,
  member: ManagedNode,
): Extract<ConsolidationHold, { why: "failed-lately" }> | undefined {
  const failure = stored.drainFailures.get(nameOf(member));
  if (!failure || failure.calledOff) return undefined;
  return { why: "failed-lately", untilMs: failure.untilMs + FAILURE_MEMORY_MS, message: failure.message };
}

const requestedPerHourOf = (context: DisruptionContext, member: ManagedNode): number =>
  estimatePerHour(usageOf(context, nameOf(member)).workload);

/** Empty when a pod holds the node. */
export function priced(
  context: DisruptionContext,
  member: ManagedNode,
  drain = context.ledger.planDrain(member, false, POLICY),
): PricedNode[] {
  const host = context.projected.simulation.host(nameOf(member));
  if (!host || drain.kind !== "drainable") return [];
  const [perHour, requestedPerHour] = [marginalPerHour(member), requestedPerHourOf(context, member)];
  return [{ member, host, drain, perHour, requestedPerHour, priority: context.scaleUp.priorityOf(member.group.id) }];
}

export interface Shortlist {
  /** Those that give least for their price come first. */
  readonly nodes: readonly PricedNode[];
  /** The nodes that were read and left out, each with the pod that holds it. */
  readonly held: ReadonlyMap<string, NodeReason>;
  /** Where the next list starts; 0 when this one reached the end. */
  readonly offset: number;
  /** When a pod that holds its node only for a time lets go, or a failed drain is forgotten. */
  readonly expiresMs: number | undefined;
}

/** The next candidates from `offset` on that no pod holds. */
export function shortlistOf(context: DisruptionContext, candidates: readonly ManagedNode[], offset: number): Shortlist {
  const ranked = candidates
    .map((member) => ({
      member,
      value: requestedPerHourOf(context, member) / (marginalPerHour(member) || Number.MIN_VALUE),
    }))
    .sort((a, b) => a.value - b.value || (nameOf(a.member) < nameOf(b.member) ? -1 : 1));
  const nodes: PricedNode[] = [];
  const held = new Map<string, NodeReason>();
  let [next, pods, expiresMs] = [offset, 0, Infinity];
  for (const { member } of ranked.slice(offset, offset + MOST.read)) {
    if (nodes.length >= MOST.nodes || pods >= MOST.pods) break;
    next++;
    const drain = context.ledger.planDrain(member, false, POLICY);
    if (drain.kind === "held-by-pod") {
      held.set(nameOf(member), drain);
      if ("untilMs" in drain.block) expiresMs = Math.min(expiresMs, drain.block.untilMs);
      continue;
    }
    nodes.push(...priced(context, member, drain));
    pods += drain.moved.length;
    expiresMs = Math.min(expiresMs, failureHoldOf(context, member)?.untilMs ?? Infinity);
  }
  return {
    nodes,
    held,
    offset: next < ranked.length ? next : 0,
    expiresMs: expiresMs < Infinity ? expiresMs : undefined,
  };
}
