import type { Labels, NodeSelectorTerm, Selector } from "./labels.ts";

/** A PersistentVolumeClaim. */
export interface Claim {
  /** `namespace/name`. */
  readonly key: string;
  readonly className: string;
  readonly volumeName?: string | undefined;
  /** The binding to `volumeName` is complete. */
  readonly bound: boolean;
  /** Lost, or being deleted. */
  readonly unusable: boolean;
  readonly selectedNode?: string | undefined;
  /** The UID of its controller. */
  readonly ownerUid?: string | undefined;
  readonly bytes: number;
  readonly accessModes: readonly string[];
  readonly volumeMode: string;
  readonly selector?: Selector | undefined;
}

/** A PersistentVolume. */
export interface Volume {
  readonly key: string;
  readonly labels: Labels;
  readonly className: string;
  readonly available: boolean;
  /** `namespace/name` of the claim that it is bound or reserved for. */
  readonly claim?: string | undefined;
  readonly bytes: number;
  readonly accessModes: readonly string[];
  readonly volumeMode: string;
  readonly nodeAffinity?: readonly NodeSelectorTerm[] | undefined;
  /** The CSI driver that attaches it, in-tree kinds under the driver that they migrated to. */
  readonly driver?: string | undefined;
  readonly handle?: string | undefined;
}

export interface StorageClass {
  readonly key: string;
  /** In-tree provisioners stand under the CSI driver that they migrated to. */
  readonly provisioner: string;
  readonly waitsForConsumer: boolean;
  /** Any one must match; none means anywhere. */
  readonly allowedTopologies: readonly Selector[];
}

export interface CsiNode {
  /** The node's name. */
  readonly key: string;
  readonly attachLimits: Readonly<Record<string, number>>;
  /** The drivers that are installed. */
  readonly drivers?: readonly string[] | undefined;
}

export interface CsiDriver {
  readonly key: string;
  readonly tracksCapacity: boolean;
  /** `preventPodSchedulingIfMissing`. */
  readonly requiredOnNode?: boolean | undefined;
}

export interface StorageCapacity {
  /** `namespace/name`. */
  readonly key: string;
  readonly className: string;
  readonly topology?: Selector | undefined;
  /** The largest volume that can be made there. */
  readonly largestBytes: number;
}

export interface VolumeAttachment {
  readonly key: string;
  readonly nodeName: string;
  readonly driver: string;
  readonly volumeName?: string | undefined;
}
