/** CapacityBuffers, as their status describes them, are headroom like any other. */
import {
  ACTIVE_CAPACITY,
  type BufferState,
  type CapacityBuffer,
  MOST_VIRTUAL_PODS,
  oldestFirst,
  trueCondition,
} from "../../../model/batch.ts";
import type { PlanContext } from "../../context.ts";
import { type SpareDemand, virtualPods } from "./headroom.ts";

/** The room that a buffer asks for. `idle` is why it asks for none. */
export interface BufferDemand extends SpareDemand {
  readonly buffer: CapacityBuffer;
  readonly idle?: BufferState;
}

function demandOf({ cluster }: PlanContext, buffer: CapacityBuffer): BufferDemand {
  const { template: name, replicas = 0 } = buffer.status;
  const none = { buffer, holder: `CapacityBuffer ${buffer.key}`, pods: [] };
  if (name === undefined || !trueCondition(buffer, "ReadyForProvisioning"))
    return { ...none, idle: { kind: "not-ready" } };
  if (replicas === 0) return { ...none, idle: { kind: "empty" } };
  const template = cluster.get("podtemplates", `${buffer.namespace}/${name}`);
  if (!template) return { ...none, idle: { kind: "no-template", template: name } };
  // The template's volumes are left out: they are those of a pod that exists, and the next will have its own.
  const spec = { ...template, volumes: [] };
  return { ...none, pods: virtualPods(`buffer-${buffer.uid}`, Math.min(replicas, MOST_VIRTUAL_PODS), spec) };
}

export function bufferDemands(context: PlanContext): BufferDemand[] {
  if (!context.settings.batch.buffers.injection) return [];
  return [...context.cluster.all("capacitybuffers").values()]
    .filter(({ spec, status, deleting }) => !deleting && (status.strategy ?? spec.strategy) === ACTIVE_CAPACITY)
    .sort(oldestFirst)
    .map((buffer) => demandOf(context, buffer));
}
