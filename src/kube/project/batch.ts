import {
  ACTIVE_CAPACITY,
  type CapacityBuffer,
  type Conditioned,
  type PodTemplate,
  type ProvisioningRequest,
} from "../../model/batch.ts";
import { SECOND_MS } from "../../model/duration.ts";
import type { Labels } from "../../model/labels.ts";
import type { ApiObject } from "../wire/format.ts";
import type { ApiPodTemplate } from "./api.ts";
import { labelsIn, nameOf, namespaceOf, pathOf, timeOf } from "./metadata.ts";
import { projectPod } from "./pod.ts";
import { resourcesIn } from "./requests.ts";
import { projectTemplate } from "./template.ts";

export interface ApiStatusCondition {
  readonly type: string;
  readonly status: string;
  readonly reason?: string;
  readonly message?: string;
  readonly lastTransitionTime?: string;
  readonly observedGeneration?: number | undefined;
}

export interface ApiConditioned extends ApiObject {
  readonly status?: { readonly conditions?: readonly ApiStatusCondition[] };
}

export interface ApiPodTemplateObject extends ApiObject {
  readonly template?: ApiPodTemplate;
}

interface Reference {
  readonly name?: string;
}

interface ApiRequest extends ApiConditioned {
  readonly spec?: {
    readonly provisioningClassName?: string;
    readonly podSets?: readonly { readonly podTemplateRef?: Reference; readonly count?: number }[];
    readonly parameters?: Labels;
  };
}

interface ApiBuffer extends ApiConditioned {
  readonly spec?: {
    readonly provisioningStrategy?: string;
    readonly podTemplateRef?: Reference;
    readonly scalableRef?: Reference & { readonly apiGroup?: string; readonly kind?: string };
    readonly replicas?: number;
    readonly percentage?: number;
    readonly limits?: Labels;
  };
  readonly status?: ApiConditioned["status"] & {
    readonly provisioningStrategy?: string;
    readonly podTemplateRef?: Reference;
    readonly podTemplateGeneration?: number;
    readonly replicas?: number;
  };
}

function countIn(field: string, value: number | undefined): number | undefined {
  if (value == null) return undefined;
  if (!Number.isInteger(value) || value < 0) throw new Error(`${field} is not a whole number of 0 or more`);
  return value;
}

export const conditioned = (object: ApiConditioned): Conditioned => ({
  key: pathOf(object),
  uid: object.metadata?.uid || pathOf(object),
  namespace: namespaceOf(object),
  name: nameOf(object),
  createdMs: timeOf(object.metadata?.creationTimestamp) ?? 0,
  deleting: Boolean(object.metadata?.deletionTimestamp),
  conditions: (object.status?.conditions ?? []).map(({ type, status, reason = "", message = "", ...rest }) => ({
    type,
    holds: status === "True",
    reason,
    message,
    sinceMs: timeOf(rest.lastTransitionTime) ?? 0,
  })),
});

export function projectPodTemplate(object: ApiPodTemplateObject): PodTemplate {
  const template = object.template ?? {};
  const { volumes, devices } = projectPod({ metadata: { name: nameOf(object) }, spec: template.spec ?? {} });
  return {
    key: pathOf(object),
    generation: object.metadata?.generation ?? 0,
    ...projectTemplate(template, namespaceOf(object)),
    // The claim of an ephemeral volume is made only with its pod.
    volumes: volumes.filter(({ ephemeral }) => !ephemeral),
    devices,
  };
}

export function projectRequest(request: ApiRequest): ProvisioningRequest {
  const { provisioningClassName = "", podSets } = request.spec ?? {};
  if (!podSets?.length) throw new Error("spec.podSets is missing");
  const parameters = labelsIn("spec.parameters", request.spec?.parameters);
  const validForSeconds = Number(parameters.ValidUntilSeconds);
  return {
    ...conditioned(request),
    className: provisioningClassName,
    podSets: podSets.map(({ podTemplateRef, count }, i) => ({
      template: podTemplateRef?.name ?? "",
      count: countIn(`spec.podSets[${i}].count`, count) ?? 0,
    })),
    processorInstance: parameters.processorInstance ?? "",
    noRetry: parameters.noRetry?.trim().toLowerCase() === "true",
    validForMs: validForSeconds > 0 && Number.isFinite(validForSeconds) ? validForSeconds * SECOND_MS : undefined,
  };
}

export function projectBuffer(buffer: ApiBuffer): CapacityBuffer {
  const { spec = {}, status = {} } = buffer;
  const { scalableRef: target } = spec;
  return {
    ...conditioned(buffer),
    spec: {
      strategy: spec.provisioningStrategy || ACTIVE_CAPACITY,
      template: spec.podTemplateRef?.name,
      scalable: target && { apiGroup: target.apiGroup ?? "", kind: target.kind ?? "", name: target.name ?? "" },
      replicas: countIn("spec.replicas", spec.replicas),
      percentage: countIn("spec.percentage", spec.percentage),
      limits: spec.limits && resourcesIn(spec.limits),
    },
    status: {
      strategy: status.provisioningStrategy,
      template: status.podTemplateRef?.name,
      templateGeneration: status.podTemplateGeneration,
      replicas: countIn("status.replicas", status.replicas),
    },
  };
}
