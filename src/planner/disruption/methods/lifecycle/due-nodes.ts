/** Which nodes must be replaced, and for which cause. It is settled before any method proposes. */
import {
  type DueNode,
  LIFECYCLE_CAUSES,
  type LifecycleCause,
  type ReplacementHold,
} from "../../../../model/lifecycle.ts";
import { type PlanContext, retain } from "../../../context.ts";
import type { NodeGroupState, StateContext } from "../../../state/cluster-state.ts";
import type { Candidate, MethodInput } from "../../method.ts";
import { policyHoldOf } from "../../node-budgets.ts";
import { disabledReason, isManaged, type ManagedNode, nameOf } from "../../nodes.ts";
import type { Cause } from "./cause.ts";

/** Updates `stored.dueNodes`, and returns what holds each of those that is not in line. `causes` are by urgency. */
export function reviewDueNodes(context: StateContext, causes: readonly Cause[]): Map<string, ReplacementHold> {
  const { dueNodes } = context.stored;
  const reviews = causes.flatMap((cause) => {
    const review = cause.review(context);
    return review ? [{ cause: cause.name, review, stops: new Map<NodeGroupState, ReplacementHold | undefined>() }] : [];
  });
  const [holds, seen] = [new Map<string, ReplacementHold>(), new Set<string>()];
  for (const member of context.members.values()) {
    if (!isManaged(member) || member.state === "deleting") continue;
    const wanted = reviews.filter(({ review }) => review.isDue(member));
    // A cause that the policy holds back does not stand in the way of one that it allows.
    const chosen = wanted.find(({ cause }) => !policyHoldOf(context, member, cause)) ?? wanted[0];
    if (!chosen) continue;
    const { cause, review, stops } = chosen;
    const [name, { group }] = [nameOf(member), member];
    if (!stops.has(group)) stops.set(group, group.options.zeroOrMax ? { why: "zero-or-max" } : review.stopOf?.(group));
    const hold = policyHoldOf(context, member, cause) ?? stops.get(group);
    const known = dueNodes.get(name);
    const sinceMs = known?.cause === cause ? known.sinceMs : context.nowMs;
    dueNodes.set(name, { ...known, cause, sinceMs, mayGo: !hold && !disabledReason(context, member) });
    seen.add(name);
    if (hold) holds.set(name, hold);
  }
  retain(dueNodes, (name) => seen.has(name));
  return holds;
}

export type DueCandidate = Candidate & { readonly due: DueNode };

/** The candidates that are in line for this cause. */
export const dueCandidates = ({ candidates, stored }: MethodInput, cause: LifecycleCause): DueCandidate[] =>
  (stored.dueNodes.size > 0 ? candidates : []).flatMap((candidate) => {
    const due = stored.dueNodes.get(nameOf(candidate.member));
    return due?.cause === cause && due.mayGo ? [{ ...candidate, due }] : [];
  });

/**
 * A command ends with its cause, even if the node is due for another: that one may not allow the same force.
 * A drain that has begun outlasts the end of a window, or of a budget.
 */
export const abortReasonFor =
  (cause: LifecycleCause) =>
  ({ stored }: PlanContext, member: ManagedNode): string | undefined => {
    const due = stored.dueNodes.get(nameOf(member));
    if (!due) return "it no longer needs to be replaced";
    const isOvertaken = LIFECYCLE_CAUSES.indexOf(due.cause) < LIFECYCLE_CAUSES.indexOf(cause);
    if (due.cause !== cause && (cause === "repair" || !isOvertaken)) return "it is now due for another cause";
    return due.mayGo || stored.removals.has(nameOf(member)) ? undefined : "its replacement is now held back";
  };
