import type { NodeTemplate } from "../../model/group.ts";
import { labelOf } from "../../model/labels.ts";
import type { Node } from "../../model/node.ts";
import { taintFact } from "../../model/prediction.ts";
import { amountOf, isAccelerator, isExtended } from "../../model/resources.ts";
import type { Taint } from "../../model/taints.ts";
import { hasCsiDriver } from "../../scheduling/attach-limits.ts";
import { localPools } from "../../scheduling/devices/inventory.ts";
import { failScaleUp } from "../backoff.ts";
import type { Draft } from "../draft.ts";
import type { Member, Pool } from "./fleet.ts";
import { devicesServe, lacksDevices } from "./prediction/devices.ts";
import { cameAfterPods, includesTaint, lastingTaints, meansUnready } from "./taints.ts";

const hasAccelerator = ({ allocatable }: Node): boolean =>
  Object.entries(allocatable).some(([name, amount]) => amount > 0 && isAccelerator(name));

/** The taints that have kept pods off the node from its start, and that its group was not expected to have. */
const unexpectedTaints = (draft: Draft, node: Node, expected: NodeTemplate | undefined): Taint[] =>
  lastingTaints(node.taints, draft.settings.health).filter(
    (taint) =>
      taint.effect !== "PreferNoSchedule" &&
      !includesTaint(expected?.taints ?? [], taint) &&
      !cameAfterPods(draft.cluster, node, taint),
  );

/** Whether a Ready node still lacks a device or a CSI driver, or bears a taint, that its group's other nodes lead one not to expect. */
function differsFromExpected(draft: Draft, node: Node, expected: NodeTemplate): boolean {
  const lacks = ([name, amount]: [string, number]): boolean =>
    isExtended(name) &&
    amount > 0 &&
    !(isAccelerator(name) ? hasAccelerator(node) : amountOf(node.allocatable, name) > 0) &&
    !devicesServe(draft.cluster, node, name);
  const lacksDriver = expected.csiDrivers?.some((driver) => !hasCsiDriver(draft.cluster, node.key, driver)) ?? false;
  return (
    lacksDriver ||
    Object.entries(expected.allocatable).some(lacks) ||
    unexpectedTaints(draft, node, expected).length > 0
  );
}

const expectedOf = (pool: Pool | undefined): NodeTemplate | undefined =>
  pool?.memory.learned?.template ?? pool?.group.template;

/** A GPU may be offered whole, in slices, shared, or as the devices of a driver. */
function lacksLabelledGpu({ snapshot: { cloud }, cluster }: Draft, node: Node): boolean {
  if (cloud.gpuLabel === undefined || labelOf(node.labels, cloud.gpuLabel) === undefined) return false;
  return !hasAccelerator(node) && localPools(cluster, node.key).length === 0;
}

/** Sets the state of a node that is not being deleted, and follows a young one until it has started. */
export function judgeNode(draft: Draft, member: Member): void {
  const { node, pool } = member;
  if (member.state === "deleting") return;
  if (node.suspended) {
    member.state = "suspended";
    return;
  }
  const up = node.ready && !node.taints.some((taint) => meansUnready(taint, draft.settings.health));
  member.lacksResource = up && lacksLabelledGpu(draft, node);
  member.state = up && !member.lacksResource ? "ready" : "unready";

  const deadlineMs = node.createdMs + (pool?.options ?? draft.settings.groupDefaults).startupMs;
  const arrival = draft.memory.arrivals.get(node.key);
  if (draft.nowMs >= deadlineMs) {
    if (arrival?.state === "starting" && pool) endStartup(draft, member, pool);
    else if (arrival?.state !== "late") draft.memory.arrivals.delete(node.key);
    return;
  }
  // A node that worked and then broke is no longer on its way, however young.
  if (arrival?.state === "started") return;

  const expected = expectedOf(pool);
  const starting =
    member.state !== "ready" ||
    (expected !== undefined && differsFromExpected(draft, node, expected)) ||
    (pool !== undefined && lacksDevices(draft, pool, node));
  if (starting && draft.isBefore(deadlineMs)) member.state = "starting";
  if (!pool || (starting && arrival)) return;
  draft.memory.arrivals.set(node.key, { state: starting ? "starting" : "started", sinceMs: draft.nowMs });
  if (!starting && pool.memory.requestedMs !== undefined) {
    pool.memory.grewMs = pool.memory.requestedMs;
    pool.memory.requestedMs = undefined;
  }
}

function endStartup(draft: Draft, { node, state }: Member, pool: Pool): void {
  const kept = unexpectedTaints(draft, node, expectedOf(pool)).map(taintFact);
  draft.memory.arrivals.set(node.key, {
    state: "late",
    sinceMs: draft.nowMs,
    ...(kept.length > 0 && { keptTaints: kept }),
  });
  if (state === "ready") return;
  failScaleUp(draft, pool, 1, {
    kind: "other",
    code: "timeout",
    message: `node ${node.key} joined but never became ready`,
  });
}
