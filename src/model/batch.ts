/** ProvisioningRequests and CapacityBuffers: room that is asked for before its pods exist. */
import type { Pod } from "./pod.ts";
import type { GroupMiss } from "./reasons.ts";
import type { Resources } from "./resources.ts";

export const BATCH_API_GROUP = "autoscaling.x-k8s.io";
export const CHECK_CAPACITY_CLASS = `check-capacity.${BATCH_API_GROUP}`;
export const ATOMIC_CLASS = `best-effort-atomic-scale-up.${BATCH_API_GROUP}`;
export const ACTIVE_CAPACITY = "buffer.x-k8s.io/active-capacity";

/** The most pods that one request or one buffer may stand for. */
export const MOST_VIRTUAL_PODS = 20_000;

export interface Condition {
  readonly type: string;
  readonly holds: boolean;
  readonly reason: string;
  readonly message: string;
}

export interface StoredCondition extends Condition {
  readonly sinceMs: number;
}

export interface PodTemplate extends Pick<Pod, "shape" | "labels" | "volumes" | "devices"> {
  /** `namespace/name`. */
  readonly key: string;
  readonly generation: number;
}

/** An object whose status Bellows writes. */
export interface Conditioned {
  /** `namespace/name`. */
  readonly key: string;
  readonly uid: string;
  readonly namespace: string;
  readonly name: string;
  readonly createdMs: number;
  readonly deleting: boolean;
  readonly conditions: readonly StoredCondition[];
}

export interface ProvisioningRequest extends Conditioned {
  readonly className: string;
  readonly podSets: readonly { readonly template: string; readonly count: number }[];
  readonly processorInstance: string;
  /** A capacity check that finds no room fails, and is not tried again. */
  readonly noRetry: boolean;
  readonly validForMs?: number | undefined;
}

export interface CapacityBuffer extends Conditioned {
  readonly spec: {
    readonly strategy: string;
    readonly template?: string | undefined;
    readonly scalable?: { readonly apiGroup: string; readonly kind: string; readonly name: string } | undefined;
    readonly replicas?: number | undefined;
    readonly percentage?: number | undefined;
    readonly limits?: Resources | undefined;
  };
  /** What a buffer controller has made of the spec. */
  readonly status: {
    readonly strategy?: string | undefined;
    readonly template?: string | undefined;
    readonly templateGeneration?: number | undefined;
    readonly replicas?: number | undefined;
  };
}

export type ConditionedKind = "provisioningrequests" | "capacitybuffers" | "capacityquotas";

/** How many of a set of pods got no room, and why no group helps the first of those. */
export interface Shortage {
  readonly pods: number;
  readonly short: number;
  /** Absent when only the existing nodes were asked. */
  readonly misses?: readonly GroupMiss[] | undefined;
  /** No group could grow, because the cluster is unhealthy. */
  readonly halted?: boolean | undefined;
}

export type RequestFailure =
  | { readonly why: "no-room"; readonly shortage: Shortage }
  | { readonly why: "no-template"; readonly template: string }
  | { readonly why: "too-large"; readonly pods: number }
  | { readonly why: "expired" };

/** Where a ProvisioningRequest stands. */
export type RequestState =
  | { readonly kind: "buying"; readonly groups: readonly string[] }
  /** `pods` have yet to arrive. */
  | { readonly kind: "booked"; readonly pods: number }
  | { readonly kind: "booking-over" }
  | { readonly kind: "no-room"; readonly shortage: Shortage; readonly triedMs: number; readonly retryMs: number }
  | { readonly kind: "no-template"; readonly template: string }
  | { readonly kind: "failing"; readonly failure: RequestFailure }
  /** Its status says that it failed, or that its capacity was revoked. */
  | { readonly kind: "ended"; readonly message: string }
  /** Its class, or its processor instance, is another controller's. */
  | { readonly kind: "foreign"; readonly className: string }
  | { readonly kind: "deferred" };

export type BufferState =
  | {
      readonly kind: "held";
      readonly slots: number;
      readonly buying: readonly string[];
      readonly shortage: Shortage | undefined;
    }
  | { readonly kind: "not-ready" }
  | { readonly kind: "empty" }
  | { readonly kind: "no-template"; readonly template: string };

export interface BatchVerdicts {
  readonly requests: readonly { readonly request: ProvisioningRequest; readonly state: RequestState }[];
  readonly buffers: readonly { readonly buffer: CapacityBuffer; readonly state: BufferState }[];
}

/** Since when nodes are on their way for a gang, and from which groups. */
export interface GangPurchase {
  readonly sinceMs: number;
  readonly groups: readonly string[];
}

export interface RequestProgress {
  readonly purchase?: GangPurchase | undefined;
  /** Its room was found, which its status may not show yet. */
  readonly booked?: boolean | undefined;
  /** The most of its pods that have had a node, by pod set: those that finish give no room back to the booking. */
  readonly arrived?: readonly number[] | undefined;
  readonly setback?: { readonly tries: number; readonly triedMs: number; readonly shortage: Shortage } | undefined;
  /** It failed, which its status may not show yet. */
  readonly failure?: RequestFailure | undefined;
}

/** An attempt to create a group of one machine type. */
export interface Creation {
  /** The shapes of the pods that wait for it. */
  readonly shapes: readonly string[];
  /** When it counts as failed, unless the group has appeared. */
  readonly deadlineMs: number;
  readonly earlierFailures: number;
  readonly message?: string | undefined;
}

export const trueCondition = ({ conditions }: Conditioned, type: string): StoredCondition | undefined =>
  conditions.find((condition) => condition.type === type && condition.holds);

export const isShown = ({ conditions }: Conditioned, { type, holds, reason, message }: Condition): boolean =>
  conditions.some((c) => c.type === type && c.holds === holds && c.reason === reason && c.message === message);

export const oldestFirst = (a: Conditioned, b: Conditioned): number =>
  a.createdMs - b.createdMs || (a.key < b.key ? -1 : 1);
