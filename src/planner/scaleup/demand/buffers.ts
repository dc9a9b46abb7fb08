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

/** A buffer with the room that it asks for, or with the reason why it asks for none. */
export type BufferDemand = { readonly buffer: CapacityBuffer } & (
  | { readonly spare: SpareDemand; readonly idle?: undefined }
  | { readonly spare?: undefined; readonly idle: BufferState }
);

function demandOf({ cluster }: PlanContext, buffer: CapacityBuffer): BufferDemand {
  const { template: name, replicas = 0 } = buffer.status;
  if (name === undefined || !trueCondition(buffer, "ReadyForProvisioning"))
    return { buffer, idle: { kind: "not-ready" } };
  if (replicas === 0) return { buffer, idle: { kind: "empty" } };
  const template = cluster.get("podtemplates", `${buffer.namespace}/${name}`);
  if (!template) return { buffer, idle: { kind: "no-template", template: name } };

  // The template's volumes are left out: they are those of a pod that exists, and the next will have its own.
  const { shape, labels, devices } = template;
  const pods = virtualPods(`buffer-${buffer.uid}`, shape, Math.min(replicas, MOST_VIRTUAL_PODS), labels);
  return {
    buffer,
    spare: { holder: `CapacityBuffer ${buffer.key}`, pods: pods.map((pod) => ({ ...pod, devices })) },
  };
}

export function bufferDemands(context: PlanContext): BufferDemand[] {
  if (!context.settings.batch.buffers.injection) return [];
  return [...context.cluster.all("capacitybuffers").values()]
    .filter(({ spec, status, deleting }) => !deleting && (status.strategy ?? spec.strategy) === ACTIVE_CAPACITY)
    .sort(oldestFirst)
    .map((buffer) => demandOf(context, buffer));
}
