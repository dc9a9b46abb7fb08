import type { DeclaredDevices } from "./devices.ts";
import type { Labels } from "./labels.ts";
import type { LifecyclePolicy } from "./lifecycle.ts";
import type { Resources } from "./resources.ts";
import type { Toleration } from "./taints.ts";

/** A weekly span of local time. One that ends at or before its start runs into the next day. */
export interface TimeWindow {
  /** The days on which it starts: 0 is Sunday. */
  readonly days: readonly number[];
  readonly startMinute: number;
  readonly endMinute: number;
  readonly timeZone: string;
}

export type Ladder = readonly (readonly [threshold: number, slots: number])[];

export type HeadroomAmount =
  | { readonly kind: "fixed"; readonly slots: number }
  /** A share of what the pods on the matching nodes ask for. */
  | { readonly kind: "percent"; readonly percent: number }
  | {
      readonly kind: "linear";
      readonly coresPerSlot: number;
      readonly nodesPerSlot: number;
      readonly min: number;
      readonly max: number;
      readonly preventSinglePointFailure: boolean;
    }
  | { readonly kind: "ladder"; readonly cores: Ladder; readonly nodes: Ladder };

export interface Headroom {
  readonly name: string;
  readonly slot: Resources;
  readonly amount: HeadroomAmount;
  readonly nodeSelector: Labels;
  readonly tolerations: readonly Toleration[];
  /** When it applies; none means always. */
  readonly windows: readonly TimeWindow[];
}

export interface PriceRule {
  /** An unanchored RE2 pattern on the group's id. The first rule that matches decides. */
  readonly group: string;
  readonly perHour?: number | undefined;
  /** The share, from 0 to 1, taken off the price that would apply otherwise. */
  readonly discount?: number | undefined;
}

/** Capacity that is paid for whether it is used or not. It has either `nodes` or `perHour`. */
export interface PrepaidRule {
  /** An unanchored RE2 pattern on the ids of the groups that share it. The first rule that matches decides. */
  readonly group: string;
  readonly nodes?: number | undefined;
  /** At the groups' usual prices. */
  readonly perHour?: number | undefined;
}

export interface DeviceRule {
  /** An unanchored RE2 pattern on the group's id. Every rule that matches adds its devices. */
  readonly group: string;
  readonly kind: DeclaredDevices;
}

export interface SpendingCap {
  readonly name: string;
  readonly perHour: number;
  /** An unanchored RE2 pattern on the ids of the groups that share the cap. Without one, all nodes count. */
  readonly group?: string | undefined;
}

export interface ScheduledMinimum {
  readonly name: string;
  /** An unanchored RE2 pattern on the group's id. Of the rules that match and apply, the highest decides. */
  readonly group: string;
  readonly nodes: number;
  /** When it applies; none means always. */
  readonly windows: readonly TimeWindow[];
}

/** The settings that outgrow a flag. They come from the policy file, and change while Bellows runs. */
export interface Policy {
  readonly headroom: readonly Headroom[];
  readonly prices: readonly PriceRule[];
  readonly prepaid?: readonly PrepaidRule[] | undefined;
  readonly devices: readonly DeviceRule[];
  readonly spendingCaps: readonly SpendingCap[];
  readonly minimums: readonly ScheduledMinimum[];
  readonly disruption: LifecyclePolicy & {
    /** No node is drained or removed. */
    readonly paused: boolean;
    /** When nodes may be consolidated, or replaced for age or template; none means always. */
    readonly windows: readonly TimeWindow[];
  };
}

export const EMPTY_POLICY: Policy = {
  headroom: [],
  prices: [],
  prepaid: [],
  devices: [],
  spendingCaps: [],
  minimums: [],
  disruption: {
    paused: false,
    windows: [],
    budgets: [],
    optOuts: [],
    repairConditions: [],
    drainFirstAtMaximum: false,
  },
};
