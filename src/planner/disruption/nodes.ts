/** What keeps a node whatever method wants it gone. */

import { isGated } from "../../model/gate.ts";
import { labelOf } from "../../model/labels.ts";
import { DO_NOT_DISRUPT_ANNOTATION, SCALE_DOWN_DISABLED_ANNOTATION } from "../../model/node.ts";
import type { NodeReason } from "../../model/reasons.ts";
import type { PlanContext } from "../context.ts";
import type { ClusterState, NodeGroupState, NodeWithGroup, StateContext } from "../state/cluster-state.ts";

/** A node of a group. */
export type ManagedNode = NodeWithGroup & { readonly group: NodeGroupState };

export const isManaged = (member: NodeWithGroup): member is ManagedNode => member.group !== undefined;

export const nameOf = ({ node }: NodeWithGroup): string => node.key;

/** The named nodes that are still in a group and are not being deleted. */
export const managedNodes = (context: ClusterState, names: Iterable<string>): ManagedNode[] =>
  [...names].flatMap((name) => {
    const member = context.members.get(name);
    return member && isManaged(member) && member.state !== "deleting" ? [member] : [];
  });

/** The latest write to its group deletes its machine, and has yet to show in a reading. */
export const isDeletionSent = ({ group, instance }: ManagedNode): boolean =>
  group.stored.write?.instances.includes(instance?.id ?? "") ?? false;

/** Why the provider would not delete its machine now. */
export const removalHoldOf = ({ group, instance }: NodeWithGroup): string | undefined =>
  group?.reading.removalHold ?? instance?.removalHold;

/** What the user has said against removing this node. It stops a command under way too. */
export function disabledReason({ settings }: PlanContext, { node }: NodeWithGroup): NodeReason | undefined {
  if (!settings.scaleDown.enabled) return { kind: "disabled", by: "flag" };
  if (settings.policy.disruption.paused) return { kind: "disabled", by: "pause" };
  const has = (annotation: string): boolean => labelOf(node.annotations, annotation)?.trim().toLowerCase() === "true";
  if (has(SCALE_DOWN_DISABLED_ANNOTATION)) return { kind: "disabled", by: "annotation" };
  return has(DO_NOT_DISRUPT_ANNOTATION) ? { kind: "disabled", by: "do-not-disrupt" } : undefined;
}

/** Why no command may start on a node, whatever runs on it. */
export function unremovableReason(context: StateContext, member: ManagedNode): NodeReason | undefined {
  const { node, group, state } = member;
  if (state === "starting") return { kind: "starting", ...(isGated(node) && { gated: true }) };
  const disabled = disabledReason(context, member);
  if (disabled) return disabled;
  if (!context.healthy) return { kind: "cluster-unhealthy" };
  if (state === "suspended") return { kind: "group-held", why: "the node is suspended" };
  if (state === "unready" && !context.settings.scaleDown.unreadyEnabled)
    return { kind: "disabled", by: "unready-flag" };

  const [{ error }, removalHold] = [group.reading, removalHoldOf(member)];
  if (error !== undefined) return { kind: "group-held", why: `the group cannot be read: ${error}` };
  if (removalHold !== undefined) return { kind: "group-held", why: removalHold };
  const refused = group.stored.removalRefused;
  if (refused && context.nowMs < refused.untilMs)
    return { kind: "group-held", why: `a removal was refused: ${refused.message}` };

  const failure = context.stored.drainFailures.get(node.key);
  return failure && context.nowMs < failure.untilMs
    ? { kind: "drain-failed", message: failure.message, untilMs: failure.untilMs }
    : undefined;
}

/** Why the other nodes of a zero-or-max group stay with this one. */
export const heldWith = (name: string): NodeReason => ({
  kind: "group-held",
  why: `it may only lose all of its nodes at once, and ${name} has to stay`,
});
