import type {
  Claim,
  CsiDriver,
  CsiNode,
  StorageCapacity,
  StorageClass,
  Volume,
  VolumeAttachment,
} from "../../model/storage.ts";
import type { ApiObject } from "../wire/format.ts";
import type { ApiLabelSelector, ApiNodeSelector, ApiResources, Quantities } from "./api.ts";
import { controllerOf, labelsIn, nameOf, pathOf } from "./metadata.ts";
import { amountIn } from "./requests.ts";
import { labelSelector, nodeSelector } from "./selectors.ts";
import { orNone, share, shareList, shareText } from "./share.ts";

interface StorageSpec {
  readonly storageClassName?: string;
  readonly accessModes?: readonly string[];
  readonly volumeMode?: string;
}

interface ApiClaim extends ApiObject {
  readonly spec?: StorageSpec & {
    readonly volumeName?: string;
    readonly resources?: ApiResources;
    readonly selector?: ApiLabelSelector;
  };
  readonly status?: { readonly phase?: string };
}

/** In-tree kinds of volume, with the CSI driver that took each over and the field that names the disk. */
const MIGRATED = [
  ["awsElasticBlockStore", "volumeID", "kubernetes.io/aws-ebs", "ebs.csi.aws.com"],
  ["gcePersistentDisk", "pdName", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io"],
  ["azureDisk", "diskURI", "kubernetes.io/azure-disk", "disk.csi.azure.com"],
  ["azureFile", "shareName", "kubernetes.io/azure-file", "file.csi.azure.com"],
  ["cinder", "volumeID", "kubernetes.io/cinder", "cinder.csi.openstack.org"],
  ["vsphereVolume", "volumePath", "kubernetes.io/vsphere-volume", "csi.vsphere.vmware.com"],
  ["portworxVolume", "volumeID", "kubernetes.io/portworx-volume", "pxd.portworx.com"],
] as const;

type InTreeSources = Partial<Record<(typeof MIGRATED)[number][0], Readonly<Record<string, string>>>>;

interface ApiVolume extends ApiObject {
  readonly spec?: StorageSpec &
    InTreeSources & {
      readonly capacity?: Quantities;
      readonly claimRef?: { readonly namespace?: string; readonly name?: string };
      readonly nodeAffinity?: { readonly required?: ApiNodeSelector };
      readonly csi?: { readonly driver?: string; readonly volumeHandle?: string };
    };
  readonly status?: { readonly phase?: string };
}

interface ApiStorageClass extends ApiObject {
  readonly provisioner?: string;
  readonly volumeBindingMode?: string;
  readonly allowedTopologies?: readonly {
    readonly matchLabelExpressions?: readonly { readonly key: string; readonly values?: readonly string[] }[];
  }[];
}

interface ApiCsiNode extends ApiObject {
  readonly spec?: {
    readonly drivers?: readonly { readonly name: string; readonly allocatable?: { readonly count?: number } }[];
  };
}

interface ApiCsiDriver extends ApiObject {
  readonly spec?: { readonly storageCapacity?: boolean; readonly preventPodSchedulingIfMissing?: boolean };
}

interface ApiStorageCapacity extends ApiObject {
  readonly storageClassName?: string;
  readonly nodeTopology?: ApiLabelSelector;
  readonly capacity?: string;
  readonly maximumVolumeSize?: string;
}

interface ApiVolumeAttachment extends ApiObject {
  readonly spec?: {
    readonly attacher?: string;
    readonly nodeName?: string;
    readonly source?: { readonly persistentVolumeName?: string };
  };
}

function storageOf({ metadata, spec }: ApiClaim | ApiVolume): Pick<Claim, "className" | "accessModes" | "volumeMode"> {
  const formerClassName = metadata?.annotations?.["volume.beta.kubernetes.io/storage-class"];
  return {
    className: shareText(formerClassName ?? spec?.storageClassName ?? ""),
    accessModes: shareList(spec?.accessModes),
    volumeMode: shareText(spec?.volumeMode ?? "Filesystem"),
  };
}

export function projectClaim(claim: ApiClaim): Claim {
  const { metadata, spec, status } = claim;
  return {
    key: pathOf(claim),
    volumeName: spec?.volumeName || undefined,
    // The scheduler goes by this annotation, and not by the phase.
    bound: Boolean(spec?.volumeName) && metadata?.annotations?.["pv.kubernetes.io/bind-completed"] !== undefined,
    unusable: status?.phase === "Lost" || Boolean(metadata?.deletionTimestamp),
    selectedNode: metadata?.annotations?.["volume.kubernetes.io/selected-node"],
    ownerUid: controllerOf(claim)?.uid,
    bytes: amountIn("storage", spec?.resources?.requests?.storage),
    selector: labelSelector(spec?.selector),
    ...storageOf(claim),
  };
}

export function projectVolume(volume: ApiVolume): Volume {
  const { metadata, spec, status } = volume;
  const [source, diskField = "", , migratedDriver] = MIGRATED.find(([name]) => spec?.[name]) ?? [];
  const driver = spec?.csi?.driver ?? migratedDriver;
  const nodeAffinity = nodeSelector(spec?.nodeAffinity?.required);
  const spent = status?.phase === "Released" || status?.phase === "Failed" || Boolean(metadata?.deletionTimestamp);
  return {
    key: nameOf(volume),
    labels: share(labelsIn("labels", metadata?.labels)),
    available: status?.phase === "Available" && !spent,
    claim: spec?.claimRef && !spent ? `${spec.claimRef.namespace}/${spec.claimRef.name}` : undefined,
    bytes: amountIn("storage", spec?.capacity?.storage),
    nodeAffinity: nodeAffinity && shareList(nodeAffinity),
    driver: driver && shareText(driver),
    handle: spec?.csi?.volumeHandle ?? (source && spec?.[source]?.[diskField]),
    ...storageOf(volume),
  };
}

export function projectStorageClass(storageClass: ApiStorageClass): StorageClass {
  const { provisioner = "", volumeBindingMode, allowedTopologies } = storageClass;
  return {
    key: nameOf(storageClass),
    provisioner: MIGRATED.find(([, , inTree]) => inTree === provisioner)?.[3] ?? provisioner,
    waitsForConsumer: volumeBindingMode === "WaitForFirstConsumer",
    allowedTopologies: orNone(
      allowedTopologies?.map(({ matchLabelExpressions }) =>
        // A term without expressions matches no node, as does `In` without values.
        (matchLabelExpressions?.length ? matchLabelExpressions : [{ key: "" }]).map(({ key, values }) => ({
          key,
          operator: "In" as const,
          values: orNone(values),
        })),
      ),
    ),
  };
}

export function projectCsiNode(csiNode: ApiCsiNode): CsiNode {
  const attachLimits: Record<string, number> = {};
  for (const { name, allocatable } of csiNode.spec?.drivers ?? []) {
    if (allocatable?.count != null) attachLimits[name] = allocatable.count;
  }
  return {
    key: shareText(nameOf(csiNode)),
    attachLimits: share(attachLimits),
    drivers: shareList(csiNode.spec?.drivers?.map(({ name }) => name)),
  };
}

export const projectCsiDriver = (driver: ApiCsiDriver): CsiDriver => ({
  key: nameOf(driver),
  tracksCapacity: driver.spec?.storageCapacity ?? false,
  requiredOnNode: driver.spec?.preventPodSchedulingIfMissing || undefined,
});

export const projectStorageCapacity = (capacity: ApiStorageCapacity): StorageCapacity => ({
  key: pathOf(capacity),
  className: shareText(capacity.storageClassName ?? ""),
  topology: labelSelector(capacity.nodeTopology),
  largestBytes: amountIn("storage", capacity.maximumVolumeSize ?? capacity.capacity),
});

export const projectVolumeAttachment = (attachment: ApiVolumeAttachment): VolumeAttachment => ({
  key: nameOf(attachment),
  nodeName: shareText(attachment.spec?.nodeName ?? ""),
  driver: shareText(attachment.spec?.attacher ?? ""),
  volumeName: attachment.spec?.source?.persistentVolumeName,
});
