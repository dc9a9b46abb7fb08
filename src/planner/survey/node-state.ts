import type { NodeTemplate } from "../../model/group.ts";
import { labelOf } from "../../model/labels.ts";
import type { Node } from "../../model/node.ts";
import { amountOf, gpuCountOf } from "../../model/resources.ts";
import { failScaleUp } from "../backoff.ts";
import type { Draft } from "../draft.ts";
import { lacksDevices } from "./devices.ts";
import type { Member, Pool } from "./fleet.ts";
import { includesTaint, lastingTaints, meansUnready } from "./taints.ts";

/** Whether a Ready node still lacks a device, or bears a taint, that its group's other nodes lead one not to expect. */
function differsFromPromise(draft: Draft, node: Node, promise: NodeTemplate): boolean {
  const lacks = ([name, amount]: [string, number]): boolean =>
    name.includes("/") && amount > 0 && amountOf(node.allocatable, name) === 0;
  return (
    Object.entries(promise.allocatable).some(lacks) ||
    lastingTaints(node.taints, draft.settings.health).some(
      (taint) => taint.effect !== "PreferNoSchedule" && !includesTaint(promise.taints, taint),
    )
  );
}

function lacksLabelledGpu(draft: Draft, node: Node): boolean {
  const { gpuLabel } = draft.snapshot.cloud;
  return gpuLabel !== undefined && labelOf(node.labels, gpuLabel) !== undefined && gpuCountOf(node.allocatable) === 0;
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

  const promise = pool?.memory.learned?.template ?? pool?.group.template;
  const starting =
    member.state !== "ready" ||
    (promise !== undefined && differsFromPromise(draft, node, promise)) ||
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
  draft.memory.arrivals.set(node.key, { state: "late", sinceMs: draft.nowMs });
  if (state === "ready") return;
  failScaleUp(draft, pool, 1, {
    kind: "other",
    code: "timeout",
    message: `node ${node.key} joined but never became ready`,
  });
}
