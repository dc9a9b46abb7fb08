import type { DeclaredDevices } from "./devices.ts";
import type { Labels } from "./labels.ts";
import type { Resources } from "./resources.ts";
import type { Taint } from "./taints.ts";

/** What a group's definition says about its next node. The planner corrects it by the group's real nodes. */
export interface NodeTemplate {
  /** Without the hostname. */
  readonly labels: Labels;
  /** Keys that every node has, with values that differ. `labels` wins. */
  readonly varyingLabels?: readonly string[] | undefined;
  readonly taints: readonly Taint[];
  readonly capacity: Resources;
  readonly allocatable: Resources;
  /** Requests of the static pods, such as kube-proxy, that every node starts. */
  readonly staticRequests?: Resources | undefined;
  /** Requests of the daemons of other controllers than DaemonSet, for when no node is left to show their pods. */
  readonly daemonRequests?: Resources | undefined;
  /** Volumes that a node can attach, by CSI driver. */
  readonly attachLimits?: Readonly<Record<string, number>> | undefined;
  /** Of the CSI drivers that a pod's node must have, those that a node will have. Absent means all. */
  readonly csiDrivers?: readonly string[] | undefined;
  /** Absent means any that a pod requires. */
  readonly declaredFeatures?: readonly string[] | undefined;
  /** Devices that a node will publish for Dynamic Resource Allocation. */
  readonly devices?: readonly DeclaredDevices[] | undefined;
}

/** Why the cloud cannot deliver a machine. */
export interface LaunchFailure {
  readonly kind: "capacity" | "quota" | "other";
  readonly code: string;
  readonly message: string;
}

/** The cloud's announcement that it will end a machine. */
export interface Interruption {
  /** A noun phrase, such as "a spot interruption". */
  readonly cause: string;
  /** Spot capacity is being taken back, so the group's next machine may be lost too. */
  readonly reclaimed: boolean;
}

export interface Instance {
  /** The name that `Provider.remove` takes. It stays the same for the life of the machine. */
  readonly id: string;
  /** The node's `spec.providerID`, once known. It is matched without regard to letter case. */
  readonly providerId?: string | undefined;
  /** For providers that know the node by other means. It wins over `providerId`. */
  readonly nodeName?: string | undefined;
  /** What its node will probably be called. A wrong guess does no harm. */
  readonly likelyNodeName?: string | undefined;
  /** A `deleting` machine is no longer part of the target. */
  readonly state: "creating" | "running" | "deleting";
  /** Set when the machine will never become a node. */
  readonly failure?: LaunchFailure | undefined;
  /** It was made from another template than the group's present one. Absent when the provider cannot tell. */
  readonly outdated?: boolean | undefined;
  readonly interruption?: Interruption | undefined;
  /** Why this machine may not be removed now, though others of its group may. */
  readonly removalHold?: string | undefined;
}

/** The settings that a group may override. */
export interface GroupOptions {
  readonly utilizationThreshold: number;
  readonly gpuUtilizationThreshold: number;
  readonly unneededMs: number;
  readonly unreadyMs: number;
  readonly provisionMs: number;
  readonly startupMs: number;
  readonly ignoreDaemonSetsUtilization: boolean;
  /** The group may only be empty or at its maximum. */
  readonly zeroOrMax: boolean;
}

/** One reading of a node group. */
export interface Group {
  readonly id: string;
  readonly min: number;
  readonly max: number;
  /** The size asked for. What it exceeds the instances that are not deleting by is the shortfall. */
  readonly target: number;
  readonly instances: readonly Instance[];
  /**
   * Set when the cloud says that the latest increase cannot be filled and it lists no machine for it,
   * also when the cloud has lowered the target again by itself.
   */
  readonly shortfallFailure?: LaunchFailure | undefined;
  readonly template?: NodeTemplate | undefined;
  /** Every instance type that the cloud may launch, where it chooses among several. `template` shows one of them. */
  readonly instanceTypes?: readonly string[] | undefined;
  /** Every zone in which the cloud may launch, where it chooses among several. */
  readonly zones?: readonly string[] | undefined;
  /** The cloud's price of one node in dollars an hour, with any spot discount applied. */
  readonly pricePerHour?: number | undefined;
  readonly spot?: boolean | undefined;
  readonly options: Partial<GroupOptions>;
  /** Why no node may be removed now, such as a rollout. Growing still works. */
  readonly removalHold?: string | undefined;
  /** The cloud has yet to act on a removal, and an increase now would keep that machine instead of making one. */
  readonly removalPending?: boolean | undefined;
  /** Names the cloud's present template for the group's machines, and changes when that does. */
  readonly revision?: string | undefined;
  /** Why Bellows leaves outdated machines alone: the cloud replaces them by itself, as in an instance refresh. */
  readonly rollingItself?: string | undefined;
  /** Why the size or the members could not be read. The numbers are then void, and nothing is written. */
  readonly error?: string | undefined;
  /** Faults that cost accuracy only. Each names the key, the cause and the cure. */
  readonly warnings: readonly string[];
  /** Bellows created this group and marked it, so it may delete it. */
  readonly autoprovisioned?: boolean | undefined;
}

/** A kind of machine for which a group could be created. */
export interface MachineType {
  readonly name: string;
  readonly template: NodeTemplate;
  readonly pricePerHour?: number | undefined;
}

/** Facts about a cloud that never change while Bellows runs. */
export interface CloudTraits {
  readonly name: string;
  /** The node label whose value is the GPU type. */
  readonly gpuLabel?: string | undefined;
  /** Labels that differ between groups that are otherwise alike. */
  readonly balancingIgnoredLabels: readonly string[];
  /** A label whose equal value alone makes two groups similar. */
  readonly poolLabel?: string | undefined;
  /** Completes "to declare a resource, set ...": the tag or annotation for scaling from zero. */
  readonly resourceHint?: string | undefined;
}

export type Outcome =
  | { readonly kind: "accepted" }
  /** Nothing changed. `stale` means that the size was no longer the one that the call started from. */
  | {
      readonly kind: "refused";
      readonly why: "capacity" | "quota" | "stale" | "denied" | "invalid";
      readonly message: string;
    }
  | { readonly kind: "throttled"; readonly retryAfterMs: number }
  /** The call may have landed: observe before trying again. */
  | { readonly kind: "unknown"; readonly message: string };
