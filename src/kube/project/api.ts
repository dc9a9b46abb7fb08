/** The parts of the API's pods and nodes that Bellows reads. What is not named here is never looked at. */
import type { Labels } from "../../model/labels.ts";
import type { ApiObject, ObjectMeta } from "../wire/format.ts";

/** Manifests may give a quantity as a number. */
export type Quantities = Readonly<Record<string, string | number>>;

export interface ApiRequirement {
  readonly key?: string;
  readonly operator?: string;
  readonly values?: readonly string[];
}

export interface ApiLabelSelector {
  readonly matchLabels?: Labels;
  readonly matchExpressions?: readonly ApiRequirement[];
}

export interface ApiNodeSelectorTerm {
  readonly matchExpressions?: readonly ApiRequirement[];
  readonly matchFields?: readonly ApiRequirement[];
}

export interface ApiNodeSelector {
  readonly nodeSelectorTerms?: readonly ApiNodeSelectorTerm[];
}

export interface ApiCondition {
  readonly type?: string;
  readonly status?: string;
  readonly reason?: string;
  /** Read of nodes only. */
  readonly lastTransitionTime?: string | null;
}

export interface ApiResources {
  readonly requests?: Quantities;
  readonly limits?: Quantities;
}

export interface ApiContainer {
  readonly name?: string;
  readonly restartPolicy?: string;
  readonly restartPolicyRules?: readonly { readonly action?: string }[];
  readonly volumeMounts?: readonly { readonly bindMountOptions?: readonly string[] }[];
  /** Protobuf only: the options of all of its mounts. */
  readonly bindMountOptions?: readonly string[];
  readonly resources?: ApiResources;
  readonly ports?: readonly {
    readonly hostPort?: number;
    readonly containerPort?: number;
    readonly protocol?: string;
    readonly hostIP?: string;
  }[];
}

export interface ApiAffinityTerm {
  readonly labelSelector?: ApiLabelSelector;
  readonly namespaces?: readonly string[];
  readonly namespaceSelector?: ApiLabelSelector;
  readonly topologyKey?: string;
  readonly matchLabelKeys?: readonly string[];
  readonly mismatchLabelKeys?: readonly string[];
}

export interface ApiPodAffinity {
  readonly requiredDuringSchedulingIgnoredDuringExecution?: readonly ApiAffinityTerm[];
  readonly preferredDuringSchedulingIgnoredDuringExecution?: readonly {
    readonly weight?: number;
    readonly podAffinityTerm?: ApiAffinityTerm;
  }[];
}

export interface ApiSpreadConstraint {
  readonly maxSkew?: number;
  readonly minDomains?: number;
  readonly topologyKey?: string;
  readonly whenUnsatisfiable?: string;
  readonly labelSelector?: ApiLabelSelector;
  readonly matchLabelKeys?: readonly string[];
  readonly nodeAffinityPolicy?: string;
  readonly nodeTaintsPolicy?: string;
}

export interface ApiToleration {
  readonly key?: string;
  readonly operator?: string;
  readonly value?: string;
  readonly effect?: string;
}

export interface ApiPodVolume {
  readonly name?: string;
  readonly hostPath?: object;
  readonly emptyDir?: { readonly medium?: string };
  readonly persistentVolumeClaim?: { readonly claimName?: string };
  readonly ephemeral?: object;
  readonly awsElasticBlockStore?: { readonly volumeID?: string; readonly readOnly?: boolean };
  readonly gcePersistentDisk?: { readonly pdName?: string; readonly readOnly?: boolean };
  readonly azureDisk?: { readonly diskURI?: string; readonly readOnly?: boolean };
  readonly iscsi?: { readonly iqn?: string; readonly readOnly?: boolean };
  readonly rbd?: { readonly pool?: string; readonly image?: string; readonly readOnly?: boolean };
}

export interface ApiPodSpec {
  readonly nodeName?: string;
  readonly schedulerName?: string;
  readonly priority?: number;
  readonly priorityClassName?: string;
  readonly preemptionPolicy?: string;
  readonly hostNetwork?: boolean;
  readonly hostUsers?: boolean;
  readonly terminationGracePeriodSeconds?: number;
  readonly containers?: readonly ApiContainer[];
  readonly initContainers?: readonly ApiContainer[];
  readonly resources?: ApiResources;
  readonly overhead?: Quantities;
  readonly nodeSelector?: Labels;
  readonly affinity?: {
    readonly nodeAffinity?: {
      readonly requiredDuringSchedulingIgnoredDuringExecution?: ApiNodeSelector;
      readonly preferredDuringSchedulingIgnoredDuringExecution?: readonly {
        readonly weight?: number;
        readonly preference?: ApiNodeSelectorTerm;
      }[];
    };
    readonly podAffinity?: ApiPodAffinity;
    readonly podAntiAffinity?: ApiPodAffinity;
  };
  readonly tolerations?: readonly ApiToleration[];
  readonly topologySpreadConstraints?: readonly ApiSpreadConstraint[];
  readonly schedulingGroup?: { readonly podGroupName?: string };
  readonly workloadRef?: { readonly name?: string; readonly podGroup?: string; readonly podGroupReplicaKey?: string };
  readonly schedulingGates?: readonly object[];
  readonly volumes?: readonly ApiPodVolume[];
  readonly resourceClaims?: readonly {
    readonly name?: string;
    readonly resourceClaimName?: string;
    readonly resourceClaimTemplateName?: string;
  }[];
}

export interface ApiContainerStatus {
  readonly name?: string;
  readonly resources?: ApiResources;
  readonly allocatedResources?: Quantities;
}

export interface ApiPodStatus {
  readonly phase?: string;
  readonly conditions?: readonly ApiCondition[];
  readonly startTime?: string;
  readonly nominatedNodeName?: string;
  readonly resources?: ApiResources;
  readonly allocatedResources?: Quantities;
  readonly nodeAllocatableResourceClaimStatuses?: readonly object[];
  readonly containerStatuses?: readonly ApiContainerStatus[];
  readonly initContainerStatuses?: readonly ApiContainerStatus[];
  readonly resourceClaimStatuses?: readonly { readonly name?: string; readonly resourceClaimName?: string }[];
}

export interface ApiPodTemplate {
  readonly metadata?: ObjectMeta;
  readonly spec?: ApiPodSpec;
}

export interface ApiPod extends ApiObject {
  readonly spec?: ApiPodSpec;
  readonly status?: ApiPodStatus;
}

export interface ApiTaint {
  readonly key?: string;
  readonly value?: string;
  readonly effect?: string;
}

export interface ApiNode extends ApiObject {
  readonly spec?: {
    readonly providerID?: string;
    readonly unschedulable?: boolean;
    readonly taints?: readonly ApiTaint[];
  };
  readonly status?: {
    readonly capacity?: Quantities;
    readonly allocatable?: Quantities;
    readonly declaredFeatures?: readonly string[];
    readonly nodeInfo?: { readonly kubeletVersion?: string };
    readonly addresses?: readonly { readonly address?: string }[];
    readonly conditions?: readonly ApiCondition[];
  };
}
