import type { Outcome } from "../model/group.ts";
import type { Action, GroupWrite, Plan, Snapshot } from "../model/plan.ts";
import type { Pod } from "../model/pod.ts";
import type { RemovalCause } from "../model/reasons.ts";
import type { Settings } from "../model/settings.ts";

export interface Pass {
  readonly snapshot: Snapshot;
  readonly settings: Settings;
  readonly plan: Plan;
  readonly nowMs: number;
  readonly planningMs: number;
  /** In a dry run: the actions that were taken out of the plan. */
  readonly withheld?: readonly Action[] | undefined;
}

/** Something that the controller did, or that stopped it. */
export type Activity =
  | {
      readonly kind: "wrote-group";
      readonly write: GroupWrite;
      readonly outcome: Outcome;
      /** For a scale-up: the time since the longest-waiting of its pods was seen to be unschedulable. */
      readonly reactionMs?: number | undefined;
    }
  | {
      readonly kind: "managed-group";
      readonly action: Extract<Action, { kind: "create-group" | "delete-group" }>;
      readonly outcome: Outcome;
    }
  | {
      readonly kind: "drain-started";
      readonly node: string;
      readonly group: string;
      readonly cause: RemovalCause;
      readonly pods: readonly Pod[];
    }
  | { readonly kind: "evicted"; readonly node: string; readonly pod: Pod }
  | { readonly kind: "eviction-failed"; readonly node: string; readonly pod: Pod; readonly message: string }
  | {
      readonly kind: "drain-failed";
      readonly node: string;
      readonly message: string;
      readonly calledOff?: boolean | undefined;
    }
  | {
      readonly kind: "node-removed";
      readonly node: string;
      readonly group: string;
      readonly cause: RemovalCause;
      readonly tookMs: number;
    }
  | { readonly kind: "released"; readonly node: string; readonly why: string }
  /** Something keeps failing. It stands until it is ended by its id, and is told if it lasts. `reason` is an event's. */
  | { readonly kind: "trouble"; readonly id: string; readonly reason: string; readonly message: string }
  | { readonly kind: "trouble-ended"; readonly id: string }
  | { readonly kind: "read-cloud"; readonly tookMs: number }
  /** `cloud`: no group could be read. `cluster`: the view cannot be trusted, so no plan is made. */
  | { readonly kind: "stalled"; readonly source: "cloud" | "cluster" | "internal"; readonly message: string };

/** Hears what the controller decides and does. There is a pass or a stall about once a scan interval. */
export interface Observer {
  /** Called after the plan's actions have been started. */
  passed(pass: Pass): void;
  happened(activity: Activity): void;
}
