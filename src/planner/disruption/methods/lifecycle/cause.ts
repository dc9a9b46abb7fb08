import type { DrainPolicy } from "../../../../model/command.ts";
import type { LifecycleCause, ReplacementHold } from "../../../../model/lifecycle.ts";
import type { NodeReason } from "../../../../model/reasons.ts";
import type { PlanContext } from "../../../context.ts";
import type { NodeGroupState, StateContext } from "../../../state/cluster-state.ts";
import type { DisruptionContext } from "../../method.ts";
import type { ManagedNode } from "../../nodes.ts";

/** Which nodes a cause wants gone in this pass. */
export interface Review {
  isDue(member: ManagedNode): boolean;
  /** What stops the cause in a whole group. Its commands that have not begun to drain are aborted. */
  stopOf?(group: NodeGroupState): ReplacementHold | undefined;
}

/** What sets one reason to replace nodes apart from the others. */
export interface Cause<Name extends LifecycleCause = LifecycleCause> {
  readonly name: Name;
  /** Called once a pass. Undefined while the cause is switched off. */
  review(context: StateContext): Review | undefined;
  /** What one more node of the group must wait for, besides the budgets. */
  waitOf?(context: DisruptionContext, group: NodeGroupState): ReplacementHold | undefined;
  /** `gracefulDrain` unless given. */
  policyOf?(context: PlanContext, member: ManagedNode): DrainPolicy;
}

/** The drain of a node that works, and could as well stay. */
export const gracefulDrain = ({ settings }: PlanContext): DrainPolicy => ({
  keepsServing: true,
  forceAfterMs: settings.drain.deadlineMs,
});

export const held = (hold: ReplacementHold): NodeReason => ({ kind: "replacement", hold });
