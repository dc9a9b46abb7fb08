import type { NodeTemplate } from "../../model/group.ts";
import { labelOf } from "../../model/labels.ts";
import type { Node } from "../../model/node.ts";
import { taintFact } from "../../model/prediction.ts";
import { amountOf, isAccelerator, isExtended } from "../../model/resources.ts";
import type { Taint } from "../../model/taints.ts";
import { hasCsiDriver } from "../../scheduling/attach-limits.ts";
import { localPools } from "../../scheduling/devices/inventory.ts";
import type { PlanContext } from "../context.ts";
import { failScaleUp } from "./backoff.ts";
import type { NodeGroupState, NodeWithGroup } from "./cluster-state.ts";
import { devicesServe, lacksDevices } from "./prediction/devices.ts";
import { cameAfterPods, includesTaint, lastingTaints, meansUnready } from "./taints.ts";

const hasAccelerator = ({ allocatable }: Node): boolean =>
  Object.entries(allocatable).some(([name, amount]) => amount > 0 && isAccelerator(name));

/** The taints that have kept pods off the node from its start, and that its group was not expected to have. */
const unexpectedTaints = (context: PlanContext, node: Node, expected: NodeTemplate | undefined): Taint[] =>
  lastingTaints(node.taints, context.settings.health).filter(
    (taint) =>
      taint.effect !== "PreferNoSchedule" &&
      !includesTaint(expected?.taints ?? [], taint) &&
      !cameAfterPods(context.cluster, node, taint),
  );

/** Whether a Ready node still lacks a device or a CSI driver that is expected of it, or has a taint that is not. */
function differsFromExpected(context: PlanContext, node: Node, expected: NodeTemplate): boolean {
  const lacks = ([name, amount]: [string, number]): boolean =>
    isExtended(name) &&
    amount > 0 &&
    !(isAccelerator(name) ? hasAccelerator(node) : amountOf(node.allocatable, name) > 0) &&
    !devicesServe(context.cluster, node, name);
  const lacksDriver = expected.csiDrivers?.some((driver) => !hasCsiDriver(context.cluster, node.key, driver)) ?? false;
  return (
    lacksDriver ||
    Object.entries(expected.allocatable).some(lacks) ||
    unexpectedTaints(context, node, expected).length > 0
  );
}

const expectedOf = (group: NodeGroupState | undefined): NodeTemplate | undefined =>
  group?.stored.learned?.template ?? group?.reading.template;

/** A trial node counts as starting while it has a learned taint, so that it stays long enough to show whether that is lifted. */
function expectedAtStart(group: NodeGroupState, node: Node): NodeTemplate | undefined {
  const expected = expectedOf(group);
  const sinceTrialMs = node.createdMs - (group.stored.trials?.lastMs ?? Infinity);
  const isTrial = sinceTrialMs >= 0 && sinceTrialMs < group.options.provisionMs;
  return expected && isTrial ? { ...expected, taints: group.reading.template?.taints ?? [] } : expected;
}

/** A GPU may be offered whole, in slices, shared, or as the devices of a driver. */
function lacksLabelledGpu({ snapshot: { cloud }, cluster }: PlanContext, node: Node): boolean {
  if (cloud.gpuLabel === undefined || labelOf(node.labels, cloud.gpuLabel) === undefined) return false;
  return !hasAccelerator(node) && localPools(cluster, node.key).length === 0;
}

/** Sets the state of a node that is not being deleted, and follows a young one until it has started. */
export function judgeNode(context: PlanContext, member: NodeWithGroup): void {
  const { node, group } = member;
  if (member.state === "deleting") return;
  if (node.suspended) {
    member.state = "suspended";
    return;
  }
  const up = node.ready && !node.taints.some((taint) => meansUnready(taint, context.settings.health));
  member.lacksResource = up && lacksLabelledGpu(context, node);
  member.state = up && !member.lacksResource ? "ready" : "unready";

  const deadlineMs = node.createdMs + (group?.options ?? context.settings.groupDefaults).startupMs;
  const startup = context.stored.startups.get(node.key);
  if (context.nowMs >= deadlineMs) {
    if (startup?.state === "starting" && group) endStartup(context, member, group);
    else if (startup?.state !== "late") context.stored.startups.delete(node.key);
    return;
  }
  // A node that worked and then broke is no longer on its way, however young.
  if (startup?.state === "started") return;

  const expected = group && expectedAtStart(group, node);
  const starting =
    member.state !== "ready" ||
    (expected !== undefined && differsFromExpected(context, node, expected)) ||
    (group !== undefined && lacksDevices(context, group, node));
  context.requeueAt(deadlineMs);
  if (starting) member.state = "starting";
  if (!group || (starting && startup)) return;
  context.stored.startups.set(node.key, { state: starting ? "starting" : "started", sinceMs: context.nowMs });
  if (!starting && group.stored.requestedMs !== undefined) {
    group.stored.grewMs = group.stored.requestedMs;
    group.stored.requestedMs = undefined;
  }
}

function endStartup(context: PlanContext, { node, state }: NodeWithGroup, group: NodeGroupState): void {
  const kept = unexpectedTaints(context, node, expectedOf(group)).map(taintFact);
  const late = { state: "late", sinceMs: context.nowMs } as const;
  context.stored.startups.set(node.key, kept.length > 0 ? { ...late, keptTaints: kept } : late);
  const message = `node ${node.key} joined but never became ready`;
  if (state !== "ready") failScaleUp(context, group, 1, { kind: "other", code: "timeout", message });
}
