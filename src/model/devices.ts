/** Dynamic Resource Allocation: the devices that drivers publish, and the claims of pods on them. */
import type { NodeSelectorTerm } from "./labels.ts";
import type { Taint, Toleration } from "./taints.ts";

export type Attribute = string | number | boolean | { readonly version: string };

/** What a selector can see of a device. A name with no domain is in the driver's. */
export interface DeviceTraits {
  readonly driver: string;
  readonly attributes: Readonly<Record<string, Attribute>>;
  /** Quantities, as they were written. */
  readonly capacity?: Readonly<Record<string, string>> | undefined;
  /** The field that makes its allocation one that Bellows does not model. */
  readonly unmodelled?: string | undefined;
}

export interface Device extends DeviceTraits {
  /** `driver/pool/name`. */
  readonly id: string;
  readonly taints?: readonly Taint[] | undefined;
}

/** Devices of one kind that a node will publish. */
export interface DeclaredDevices extends DeviceTraits {
  readonly count: number;
  /** Attributes that differ among them, with a value for each device. */
  readonly varying?: Readonly<Record<string, readonly Attribute[]>> | undefined;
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
}

export interface DeviceClass {
  readonly key: string;
  /** CEL expressions, all of which must hold. */
  readonly selectors: readonly string[];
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

export interface Allocation {
  /** The ids of the devices that it keeps from others. */
  readonly devices: readonly string[];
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
}

/** One device for each that is declared. */
export const eachDeclared = ({ count, varying = {}, ...traits }: DeclaredDevices): DeviceTraits[] =>
  Array.from({ length: count }, (_, i) => {
    const own = Object.entries(varying).map(([name, values]) => [name, values[i] ?? ""] as const);
    return own.length === 0 ? traits : { ...traits, attributes: { ...traits.attributes, ...Object.fromEntries(own) } };
  });
