import { customResourceDefinition } from "./objects.ts";

export const capacityQuota = (name, resources, selector, version = "v1beta1") => ({
  apiVersion: `autoscaling.x-k8s.io/${version}`,
  kind: "CapacityQuota",
  metadata: { name },
  spec: { selector, limits: { resources } },
});

const record = (properties, required = []) => ({ type: "object", properties, required });
const OPEN = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
const AMOUNTS = record(
  { resources: { type: "object", additionalProperties: { "x-kubernetes-int-or-string": true } } },
  ["resources"],
);

/** The schema prunes a misnamed field of the status. */
export function quotaDefinition(version) {
  const schema = record({
    spec: record({ selector: OPEN, limits: AMOUNTS }, ["limits"]),
    status: record({
      used: AMOUNTS,
      observedGeneration: { type: "integer" },
      conditions: { type: "array", items: OPEN },
    }),
  });
  const names = { group: "autoscaling.x-k8s.io", version, kind: "CapacityQuota" };
  const definition = customResourceDefinition({ ...names, subresources: { status: {} }, schema });
  definition.spec.scope = "Cluster";
  return definition;
}
