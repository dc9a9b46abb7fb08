// The API objects of batch clusters. The schemas prune and refuse what the published ones do, for the fields in use.
import { customResourceDefinition, podTemplate } from "./objects.ts";

const GROUP = "autoscaling.x-k8s.io";
const [TEXT, WHOLE] = [{ type: "string" }, { type: "integer", minimum: 0 }];
const record = (properties, required = []) => ({ type: "object", properties, required });
const mapOf = (additionalProperties) => ({ type: "object", additionalProperties });
const REFERENCE = record({ name: TEXT }, ["name"]);
const CONDITIONS = {
  type: "array",
  "x-kubernetes-list-type": "map",
  "x-kubernetes-list-map-keys": ["type"],
  items: record(
    {
      type: TEXT,
      status: { ...TEXT, enum: ["True", "False", "Unknown"] },
      reason: { ...TEXT, pattern: "^[A-Za-z][A-Za-z0-9_]*$" },
      message: TEXT,
      lastTransitionTime: { ...TEXT, format: "date-time" },
      observedGeneration: WHOLE,
    },
    ["type", "status", "reason", "message", "lastTransitionTime"],
  ),
};

const definition = (kind, version, spec, status) =>
  customResourceDefinition({
    group: GROUP,
    version,
    kind,
    subresources: { status: {} },
    schema: record({ spec: record(spec), status: record({ conditions: CONDITIONS, ...status }) }),
  });

export const BATCH_DEFINITIONS = [
  definition("ProvisioningRequest", "v1", {
    provisioningClassName: TEXT,
    parameters: mapOf(TEXT),
    podSets: { type: "array", items: record({ podTemplateRef: REFERENCE, count: WHOLE }) },
  }),
  definition(
    "CapacityBuffer",
    "v1beta1",
    {
      provisioningStrategy: TEXT,
      podTemplateRef: REFERENCE,
      scalableRef: record({ apiGroup: TEXT, kind: TEXT, name: TEXT }),
      replicas: WHOLE,
      percentage: WHOLE,
      limits: mapOf({ "x-kubernetes-int-or-string": true }),
    },
    { podTemplateRef: REFERENCE, podTemplateGeneration: WHOLE, replicas: WHOLE, provisioningStrategy: TEXT },
  ),
];

const named = (apiVersion, kind, name) => ({ apiVersion, kind, metadata: { name, namespace: "default" } });

export const podTemplateObject = (workload) => ({
  ...named("v1", "PodTemplate", workload.name),
  template: podTemplate(workload),
});

export const provisioningRequest = (name, className, template, count, parameters) => ({
  ...named(`${GROUP}/v1`, "ProvisioningRequest", name),
  spec: {
    provisioningClassName: `${className}.${GROUP}`,
    podSets: [{ podTemplateRef: { name: template }, count }],
    parameters,
  },
});

export const capacityBuffer = (name, spec) => ({ ...named(`${GROUP}/v1beta1`, "CapacityBuffer", name), spec });
