import type { CapacityBuffer, PodTemplate, ProvisioningRequest } from "./batch.ts";
import type { CapacityQuota } from "./capacity-quota.ts";
import type { DeviceClass, DeviceTaintRule, ResourceClaim, ResourceSlice } from "./devices.ts";
import type { Node } from "./node.ts";
import type { Pod } from "./pod.ts";
import type { PodGroup, Workload } from "./pod-group.ts";
import type { Claim, CsiDriver, CsiNode, StorageCapacity, StorageClass, Volume, VolumeAttachment } from "./storage.ts";
import type { Budget, ConfigMap, Controller, DaemonSet, Namespace, Service } from "./workloads.ts";

/**
 * All that Bellows keeps of Kubernetes, by the plural name of the API resource.
 * Each fact is immutable, survives JSON, and has a `key` that is unique in its kind.
 */
export interface Facts {
  nodes: Node;
  pods: Pod;
  namespaces: Namespace;
  services: Service;
  daemonsets: DaemonSet;
  replicasets: Controller;
  replicationcontrollers: Controller;
  statefulsets: Controller;
  jobs: Controller;
  poddisruptionbudgets: Budget;
  configmaps: ConfigMap;
  persistentvolumeclaims: Claim;
  persistentvolumes: Volume;
  storageclasses: StorageClass;
  csinodes: CsiNode;
  csidrivers: CsiDriver;
  csistoragecapacities: StorageCapacity;
  volumeattachments: VolumeAttachment;
  deviceclasses: DeviceClass;
  resourceslices: ResourceSlice;
  resourceclaims: ResourceClaim;
  devicetaintrules: DeviceTaintRule;
  podgroups: PodGroup;
  workloads: Workload;
  podtemplates: PodTemplate;
  provisioningrequests: ProvisioningRequest;
  capacitybuffers: CapacityBuffer;
  capacityquotas: CapacityQuota;
}

export type Kind = keyof Facts;
