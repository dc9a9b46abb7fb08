import { BATCH_API_GROUP } from "../../model/batch.ts";
import { messageOf } from "../../model/errors.ts";
import type { Facts, Kind } from "../../model/facts.ts";
import { PRIORITY_CONFIG_MAP } from "../../model/workloads.ts";
import type { ApiObject } from "../wire/format.ts";
import type { ApiLabelSelector, ApiPod } from "./api.ts";
import * as batch from "./batch.ts";
import { projectCapacityQuota } from "./capacity-quota.ts";
import { projectResourceClaim } from "./device-claims.ts";
import * as devices from "./devices.ts";
import { apiGroupOf, nameOf, pathOf } from "./metadata.ts";
import { projectNode } from "./node.ts";
import { podKey, projectPod, unreadablePod } from "./pod.ts";
import { projectPodGroup, projectWorkload } from "./pod-groups.ts";
import { labelSelector } from "./selectors.ts";
import * as storage from "./storage.ts";
import { withPodDefaults } from "./template.ts";
import * as workloads from "./workloads.ts";

/** How one kind of fact is read from the API. */
export interface Resource<Fact> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly keyOf: (object: ApiObject) => string;
  /** Throws when the object is malformed. */
  readonly project: (object: ApiObject) => Fact;
  /** What stands for a malformed object, where leaving it out would be unsafe. */
  readonly fallback?: (object: ApiObject) => Fact | undefined;
  /** Nothing may be decided without it. */
  readonly essential?: boolean;
  /** A cluster may not serve it. */
  readonly mayBeAbsent?: boolean;
  /** It is watched only when a feature that needs it is on. */
  readonly optional?: boolean;
  /** The versions that older clusters serve in its place, each with what makes an object of it a current one. */
  readonly older?: Readonly<Record<string, (object: ApiObject) => ApiObject>>;
  readonly fieldSelector?: string;
  /** Only the object of this name is read, from Bellows's own namespace. */
  readonly only?: string;
}

type Entry<Fact> = Omit<Resource<Fact>, "apiVersion" | "kind" | "keyOf" | "project">;

const scoped =
  (keyOf: Resource<unknown>["keyOf"]) =>
  <Fact>(
    apiVersion: string,
    kind: string,
    project: Resource<Fact>["project"],
    more: Entry<Fact> = {},
  ): Resource<Fact> => ({
    apiVersion,
    kind,
    keyOf,
    project,
    ...more,
  });
const [byName, byPath, byUid] = [scoped(nameOf), scoped(pathOf), scoped(podKey)];

const DEVICES = "resource.k8s.io/v1";
const ADD_ON = { optional: true, mayBeAbsent: true };
const SCHEDULING = "scheduling.k8s.io";
const STORAGE = "storage.k8s.io/v1";

const unchanged = (object: ApiObject): ApiObject => object;

/** An empty selector matches no pod in v1beta1, and every pod of the namespace in v1. */
function fromBetaBudget(budget: ApiObject & { readonly spec?: { readonly selector?: ApiLabelSelector } }): ApiObject {
  const isEmpty = labelSelector(budget.spec?.selector)?.length === 0;
  return isEmpty ? Object.assign({}, budget, { spec: { ...budget.spec, selector: undefined } }) : budget;
}

/** Every kind that is watched. A new kind needs its entry in `Facts` and here, and nothing else. */
export const RESOURCES: { readonly [K in Kind]: Resource<Facts[K]> } = {
  nodes: byName("v1", "Node", projectNode, { essential: true }),
  pods: byUid("v1", "Pod", projectPod, {
    essential: true,
    fallback: unreadablePod,
    // Finished pods hold nothing, and a batch cluster may keep more of them than of all others.
    fieldSelector: "status.phase!=Succeeded,status.phase!=Failed",
  }),
  namespaces: byName("v1", "Namespace", workloads.projectNamespace),
  services: byPath("v1", "Service", workloads.projectService, { optional: true }),
  daemonsets: byPath("apps/v1", "DaemonSet", workloads.projectDaemonSet),
  replicasets: byPath("apps/v1", "ReplicaSet", workloads.projectController),
  replicationcontrollers: byPath("v1", "ReplicationController", workloads.projectReplicationController),
  statefulsets: byPath("apps/v1", "StatefulSet", workloads.projectStatefulSet),
  jobs: byPath("batch/v1", "Job", workloads.projectJob),
  poddisruptionbudgets: byPath("policy/v1", "PodDisruptionBudget", workloads.projectBudget, {
    older: { "policy/v1beta1": fromBetaBudget },
  }),
  configmaps: byName("v1", "ConfigMap", workloads.projectConfigMap, { only: PRIORITY_CONFIG_MAP }),
  persistentvolumeclaims: byPath("v1", "PersistentVolumeClaim", storage.projectClaim),
  persistentvolumes: byName("v1", "PersistentVolume", storage.projectVolume),
  storageclasses: byName(STORAGE, "StorageClass", storage.projectStorageClass),
  csinodes: byName(STORAGE, "CSINode", storage.projectCsiNode),
  csidrivers: byName(STORAGE, "CSIDriver", storage.projectCsiDriver),
  csistoragecapacities: byPath(STORAGE, "CSIStorageCapacity", storage.projectStorageCapacity, {
    mayBeAbsent: true,
    older: { [`${STORAGE}beta1`]: unchanged },
  }),
  volumeattachments: byName(STORAGE, "VolumeAttachment", storage.projectVolumeAttachment),
  deviceclasses: byName(DEVICES, "DeviceClass", devices.projectDeviceClass, { mayBeAbsent: true }),
  resourceslices: byName(DEVICES, "ResourceSlice", devices.projectResourceSlice, { mayBeAbsent: true }),
  resourceclaims: byPath(DEVICES, "ResourceClaim", projectResourceClaim, { mayBeAbsent: true }),
  devicetaintrules: byName(DEVICES, "DeviceTaintRule", devices.projectDeviceTaintRule, {
    mayBeAbsent: true,
    older: { [`${DEVICES}beta2`]: unchanged, [`${DEVICES}alpha3`]: unchanged },
  }),
  podgroups: byPath(`${SCHEDULING}/v1beta1`, "PodGroup", projectPodGroup, {
    mayBeAbsent: true,
    older: { [`${SCHEDULING}/v1alpha3`]: unchanged, [`${SCHEDULING}/v1alpha2`]: unchanged },
  }),
  // In later versions a Workload holds only templates, which the scheduler does not read.
  workloads: byPath(`${SCHEDULING}/v1alpha1`, "Workload", projectWorkload, { mayBeAbsent: true }),
  podtemplates: byPath("v1", "PodTemplate", batch.projectPodTemplate, { optional: true }),
  provisioningrequests: byPath(`${BATCH_API_GROUP}/v1`, "ProvisioningRequest", batch.projectRequest, {
    ...ADD_ON,
    older: { [`${BATCH_API_GROUP}/v1beta1`]: unchanged },
  }),
  capacitybuffers: byPath(`${BATCH_API_GROUP}/v1beta1`, "CapacityBuffer", batch.projectBuffer, ADD_ON),
  capacityquotas: byName(`${BATCH_API_GROUP}/v1beta1`, "CapacityQuota", projectCapacityQuota, {
    ...ADD_ON,
    older: { [`${BATCH_API_GROUP}/v1alpha1`]: unchanged },
  }),
};

export const KINDS = Object.keys(RESOURCES) as readonly Kind[];

/** How a kind is read in one of its older versions. Any other version is read as the current one. */
export function resourceAt(kind: Kind, apiVersion: string | undefined): Resource<Facts[Kind]> {
  const resource: Resource<Facts[Kind]> = RESOURCES[kind];
  const [, upgrade] = Object.entries(resource.older ?? {}).find(([older]) => older === apiVersion) ?? [];
  if (!apiVersion || !upgrade) return resource;
  return { ...resource, apiVersion, project: (object) => resource.project(upgrade(object)) };
}

/** With a `fault`, the object is malformed, and `fact` is what must stand for it, if anything. */
export type Reading<Fact> =
  { readonly fact: Fact; readonly fault?: undefined } | { readonly fact: Fact | undefined; readonly fault: string };

export type Projection = { [K in Kind]: { readonly kind: K } & Reading<Facts[K]> }[Kind];

/** Never throws. */
export function read<Fact>(
  resource: Resource<Fact>,
  object: ApiObject,
  prepare = (same: ApiObject) => same,
): Reading<Fact> {
  try {
    return { fact: resource.project(prepare(object)) };
  } catch (error) {
    const { namespace, name } = object?.metadata ?? {};
    const fault = `${resource.kind} ${namespace ? `${namespace}/` : ""}${name ?? "without a name"}: ${messageOf(error)}`;
    return { fact: typeof name === "string" && name !== "" ? resource.fallback?.(object) : undefined, fault };
  }
}

// A manifest has not been through the API server's defaulting; on a stored pod, this changes nothing.
const asStored = (pod: ApiPod): ApiPod => ({ ...pod, spec: withPodDefaults(pod.spec ?? {}) });

/** The fact for an API object or a manifest, by its `kind`. Undefined when Bellows does not read such objects. */
export function projectObject(object: ApiObject): Projection | undefined {
  const kind = KINDS.find((candidate) => {
    const { kind: name, apiVersion, only } = RESOURCES[candidate];
    if (name !== object.kind || (only && only !== object.metadata?.name)) return false;
    return typeof object.apiVersion !== "string" || apiGroupOf(object.apiVersion) === apiGroupOf(apiVersion);
  });
  if (!kind) return undefined;
  return {
    kind,
    ...read(resourceAt(kind, object.apiVersion), object, kind === "pods" ? asStored : undefined),
  } as Projection;
}
