import type { ControlPlane } from "./control-plane.ts";
import type { Kind } from "./facts.ts";
import type { Settings } from "./settings.ts";

/** The kinds that are watched only for a feature, and that this configuration needs. */
export function optionalKindsOf({ batch, limits, drain }: Settings, { profiles }: ControlPlane): Kind[] {
  const buffers = batch.buffers.controller || batch.buffers.injection;
  const needs: [Kind, boolean][] = [
    ["provisioningrequests", batch.provisioningRequests.enabled],
    ["capacitybuffers", buffers],
    ["podtemplates", batch.provisioningRequests.enabled || buffers],
    ["capacityquotas", limits.capacityQuotas],
    // A profile's default spread counts the pods of a Service, and a surged pod must stay in its Services.
    ["services", profiles !== undefined || drain.surgeLoneReplicas],
  ];
  return needs.flatMap(([kind, isNeeded]) => (isNeeded ? kind : []));
}
