/** Nodes that must be replaced whatever their load, and the limits that the user sets on that. */
import type { TimeWindow } from "./policy.ts";

export const RETIRE_ANNOTATION = "kube-bellows/retire";

/** The causes for which Bellows chooses the moment and the replacements, most urgent first. */
export const REPLACING_CAUSES = ["repair", "retire", "outdated", "age"] as const;
export type ReplacingCause = (typeof REPLACING_CAUSES)[number];

/** Most urgent first. Each is also the name of its method. */
export const LIFECYCLE_CAUSES = ["interruption", ...REPLACING_CAUSES] as const;
export type LifecycleCause = (typeof LIFECYCLE_CAUSES)[number];

/** The methods that node budgets and opt-outs bind. An interrupted node goes whatever Bellows does. */
export const BUDGETED_CAUSES = [...REPLACING_CAUSES, "consolidation"] as const;
export type BudgetedCause = (typeof BUDGETED_CAUSES)[number];

export const isLifecycleCause = (name: string): name is LifecycleCause =>
  LIFECYCLE_CAUSES.some((cause) => cause === name);

export const isBudgetedCause = (name: string): name is BudgetedCause => BUDGETED_CAUSES.some((cause) => cause === name);

export interface LifecycleSettings {
  /** 0 sets no limit. */
  readonly maxNodeAgeMs: number;
  readonly replaceOutdated: boolean;
  readonly repair: boolean;
  readonly buyForInterruptions: boolean;
  readonly drainInterrupted: boolean;
}

/** How many nodes of each matching group may be disrupted at once, for these causes together. */
export interface NodeBudget {
  /** An unanchored RE2 pattern on the group's id. */
  readonly group: string;
  readonly causes: readonly BudgetedCause[];
  /** A percentage is of the group's size, rounded up. */
  readonly nodes: { readonly count: number } | { readonly percent: number };
  /** When it applies; none means always. */
  readonly windows: readonly TimeWindow[];
}

/** The nodes of matching groups stay, or with `namespace` those of them that run a pod of it. */
export interface OptOut {
  readonly group: string;
  readonly namespace?: string | undefined;
  readonly causes: readonly BudgetedCause[];
}

/** A node is repaired once it has had this condition for `afterMs`. Without that, it never is. */
export interface RepairRule {
  readonly type: string;
  readonly status: string;
  readonly afterMs?: number | undefined;
}

/** A policy that an earlier release stored has none of these. */
export interface LifecyclePolicy {
  readonly budgets?: readonly NodeBudget[] | undefined;
  readonly optOuts?: readonly OptOut[] | undefined;
  readonly repairConditions?: readonly RepairRule[] | undefined;
  /** Where a maximum allows no replacement, one node at a time is drained first, and its pods wait for the next. */
  readonly drainFirstAtMaximum?: boolean | undefined;
}

/** A node that a lifecycle cause wants gone. */
export interface DueNode {
  readonly cause: LifecycleCause;
  readonly sinceMs: number;
  /** No flag, policy or stop holds it back. It goes when its turn comes, so pods are steered away from it. */
  readonly mayGo: boolean;
  /** How many commands for it were aborted. */
  readonly aborts?: number | undefined;
}

/** Why a node is not replaced now. */
export type ReplacementHold =
  /** `nodes` is 0 for a budget that allows nothing. */
  | { readonly why: "node-budget"; readonly nodes: number }
  | { readonly why: "outside-window"; readonly untilMs: number }
  | { readonly why: "policy-opt-out"; readonly namespace?: string | undefined }
  | { readonly why: "in-line" }
  | { readonly why: "zero-or-max" }
  | { readonly why: "first-node" }
  | { readonly why: "roll-stopped"; readonly fault: string }
  | { readonly why: "cloud-rolls"; readonly how: string }
  | { readonly why: "false-alarm"; readonly faulty: number; readonly nodes: number }
  | { readonly why: "no-replacement"; readonly obstacle: "maximum" | "fixed-size" | "blocked" | "misfit" }
  | { readonly why: "awaits-replacement"; readonly groups: readonly string[] }
  | { readonly why: "awaits-room" }
  | { readonly why: "not-drained" }
  | { readonly why: "receiving"; readonly from: readonly string[] };

/** How far the replacement of a group's outdated nodes has come. */
export interface Roll {
  readonly outdated: number;
  readonly upToDate: number;
  /** Of the outdated nodes, those that are being replaced now. */
  readonly replacing: number;
  /** What is wrong with the new nodes. */
  readonly stopped?: string | undefined;
}
