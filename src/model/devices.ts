/** Dynamic Resource Allocation: the devices that drivers publish, and the claims of pods on them. */
import type { NodeSelectorTerm } from "./labels.ts";
import type { Taint, Toleration } from "./taints.ts";

export type Attribute = string | number | boolean | { readonly version: string };

/** Quantities by name, as they were written. */
export type Quantities = Readonly<Record<string, string>>;

/** Counters by the name of their set. */
export type CounterSets = Readonly<Record<string, Quantities>>;

/** How much of one capacity a share may have. */
export interface RequestPolicy {
  readonly default?: string | undefined;
  /** Rising. */
  readonly validValues?: readonly string[] | undefined;
  readonly min?: string | undefined;
  readonly max?: string | undefined;
  readonly step?: string | undefined;
}

/** What a device is, wherever it is. A name with no domain is in the driver's. */
export interface DeviceTraits {
  readonly driver: string;
  readonly attributes: Readonly<Record<string, Attribute>>;
  readonly capacity?: Quantities | undefined;
  /** Requests get shares of its capacity, and not the whole device. */
  readonly allowMultipleAllocations?: boolean | undefined;
  readonly requestPolicies?: Readonly<Record<string, RequestPolicy>> | undefined;
  /** The field that makes its allocation one that Bellows does not model. */
  readonly unmodelled?: string | undefined;
}

export interface Device extends DeviceTraits {
  /** `driver/pool/name`. */
  readonly id: string;
  readonly taints?: readonly Taint[] | undefined;
  /** What it takes of its pool's counters while it is allocated. Such a device is a partition. */
  readonly consumesCounters?: CounterSets | undefined;
  /** The nodes that reach it, in a slice that leaves this to each device. */
  readonly nodeSelector?: readonly NodeSelectorTerm[] | undefined;
  /** Once allocated, it serves only the node that it was allocated for. */
  readonly bindsToNode?: boolean | undefined;
  /** A pod must wait for it to be attached, so the scheduler tries its pool last. */
  readonly hasBindingConditions?: boolean | undefined;
}

/** What each of several partitions consumes. Most consume alike from different sets, so amounts are listed once. */
export interface Partitions {
  readonly amounts: readonly Quantities[];
  /** For each device: an index into `amounts`, by the name of the counter set. */
  readonly uses: readonly Readonly<Record<string, number>>[];
}

/** Devices of one kind that a node will publish. */
export interface DeclaredDevices extends DeviceTraits {
  readonly count: number;
  /** Attributes that differ among them, with a value for each device. */
  readonly varying?: Readonly<Record<string, readonly Attribute[]>> | undefined;
  readonly partitions?: Partitions | undefined;
  /** For the partitions of all of the driver's kinds. Only one kind lists them. */
  readonly counterSets?: CounterSets | undefined;
}

export interface ResourceSlice {
  readonly key: string;
  /** `driver/pool`. */
  readonly pool: string;
  readonly generation: number;
  /** How many slices the pool has in this generation. */
  readonly sliceCount: number;
  /** The node that the devices are part of. */
  readonly nodeName?: string | undefined;
  /** For devices on a network: the nodes that reach them. With neither field, all do. */
  readonly nodeSelector?: readonly NodeSelectorTerm[] | undefined;
  readonly devices: readonly Device[];
  readonly counterSets?: CounterSets | undefined;
}

export interface DeviceClass {
  readonly key: string;
  /** CEL expressions, all of which must hold. */
  readonly selectors: readonly string[];
  /** The extended resource that its devices serve on nodes with no device plugin for it. */
  readonly extendedResourceName?: string | undefined;
  /** Present with that name, since the newest class that has the name serves it. */
  readonly createdMs?: number | undefined;
}

/** It taints the devices that meet all of the criteria that it has. */
export interface DeviceTaintRule {
  readonly key: string;
  readonly driver?: string | undefined;
  readonly pool?: string | undefined;
  readonly device?: string | undefined;
  /** Only Kubernetes 1.34 has this and `selectors`. */
  readonly className?: string | undefined;
  readonly selectors: readonly string[];
  /** Absent when its effect bars nothing. */
  readonly taint?: Taint | undefined;
}

export interface DeviceRequest {
  /** `request`, or `request/alternative`. */
  readonly name: string;
  readonly className: string;
  readonly selectors: readonly string[];
  readonly count: number | "all";
  /** It may have devices that others use, and keeps them from nobody. */
  readonly adminAccess: boolean;
  readonly tolerations: readonly Toleration[];
  /** The least that each device must have, or give as a share. */
  readonly capacity?: Quantities | undefined;
}

export interface DeviceConstraint {
  readonly kind: "match" | "distinct";
  /** With its domain. */
  readonly attribute: string;
  /** None means all. */
  readonly requests: readonly string[];
}

/** What a claim asks for. The claims of one template share one object. */
export interface ClaimSpec {
  /** Each request is its alternatives, best first. */
  readonly requests: readonly (readonly DeviceRequest[])[];
  readonly constraints: readonly DeviceConstraint[];
  /** What it uses that Bellows does not model. */
  readonly unmodelled?: string | undefined;
}

/** A part of a device that allows multiple allocations. */
export interface DeviceShare {
  readonly id: string;
  readonly consumed: Quantities;
}

export interface Allocation {
  /** The ids of the devices that it keeps from others. */
  readonly devices: readonly string[];
  readonly shares?: readonly DeviceShare[] | undefined;
  /** The alternatives that were chosen, each as `request/alternative`. */
  readonly alternatives?: readonly string[] | undefined;
  /** The nodes that reach them; absent means all. */
  readonly nodeSelector?: readonly NodeSelectorTerm[] | undefined;
}

export interface ResourceClaim {
  /** `namespace/name`. */
  readonly key: string;
  readonly spec: ClaimSpec;
  readonly deleting: boolean;
  /** The UID of its controller. */
  readonly ownerUid?: string | undefined;
  readonly allocation?: Allocation | undefined;
  /** The UIDs of the pods that it is reserved for. */
  readonly users: readonly string[];
  /** It is reserved for something that is no pod, too. */
  readonly heldByOther?: boolean | undefined;
  /** The scheduler made it for the extended resources of the pod that owns it. */
  readonly forExtendedResources?: boolean | undefined;
}

/** The devices that an allocation has, whole or in part. */
export const idsOf = ({ devices, shares }: Allocation): readonly string[] =>
  shares ? [...new Set([...devices, ...shares.map(({ id }) => id)])] : devices;

export const onlyNode = (name: string): NodeSelectorTerm => ({
  labels: [],
  fields: [{ key: "metadata.name", operator: "In", values: [name] }],
});

export const mapValues = <From, To>(
  record: Readonly<Record<string, From>>,
  convert: (value: From, name: string) => To,
): Record<string, To> =>
  Object.fromEntries(Object.entries(record).map(([name, value]) => [name, convert(value, name)]));

/** One device for each that is declared. */
export function eachDeclared(kind: DeclaredDevices): Omit<Device, "id">[] {
  const { count, varying, partitions, counterSets: _, ...traits } = kind;
  return Array.from({ length: count }, (_device, i) => {
    if (!varying && !partitions) return traits;
    const attributes = { ...traits.attributes, ...mapValues(varying ?? {}, (values) => values[i] ?? "") };
    const consumesCounters = partitions && mapValues(partitions.uses[i] ?? {}, (at) => partitions.amounts[at] ?? {});
    return { ...traits, attributes, consumesCounters };
  });
}

export const counterSetsOf = (holders: readonly Pick<ResourceSlice, "counterSets">[]): CounterSets =>
  Object.fromEntries(holders.flatMap(({ counterSets = {} }) => Object.entries(counterSets)));

/** How many pieces of hardware a kind stands for. The partitions of one counter set are one piece. */
export const physicalCountOf = ({ count, partitions, counterSets = {} }: DeclaredDevices): number =>
  (partitions ? 0 : count) + Object.keys(counterSets).length;

/** What a node with these devices publishes: one slice for each driver. */
export function slicesOf(nodeName: string, kinds: readonly DeclaredDevices[]): ResourceSlice[] {
  return [...new Set(kinds.map(({ driver }) => driver))].map((driver) => {
    const pool = `${driver}/${nodeName}`;
    const own = kinds.filter((kind) => kind.driver === driver);
    const devices = own.flatMap(eachDeclared).map((traits, i) => ({ ...traits, id: `${pool}/${i}` }));
    return {
      key: `${nodeName}-${driver}`,
      pool,
      generation: 1,
      sliceCount: 1,
      nodeName,
      devices,
      counterSets: counterSetsOf(own),
    };
  });
}

export const reservedFor = (claim: ResourceClaim, allocation: Allocation, podUid: string): ResourceClaim => ({
  ...claim,
  allocation,
  users: [...claim.users, podUid],
});
