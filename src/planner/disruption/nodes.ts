/** What keeps a node whatever method wants it gone. */
import { labelOf } from "../../model/labels.ts";
import { SCALE_DOWN_DISABLED_ANNOTATION } from "../../model/node.ts";
import type { NodeReason } from "../../model/reasons.ts";
import type { Draft } from "../draft.ts";
import type { Fleet, Member, Pool } from "../survey/fleet.ts";

/** A node of a group. */
export type ManagedNode = Member & { readonly pool: Pool };

export const isManaged = (member: Member): member is ManagedNode => member.pool !== undefined;

export const nameOf = ({ node }: Member): string => node.key;

/** The named nodes that are still in a group and are not being deleted. */
export const managedNodes = (fleet: Fleet, names: Iterable<string>): ManagedNode[] =>
  [...names].flatMap((name) => {
    const member = fleet.members.get(name);
    return member && isManaged(member) && member.state !== "deleting" ? [member] : [];
  });

/** The latest write to its group deletes its machine, and has yet to show in a reading. */
export const isDeletionSent = ({ pool, instance }: ManagedNode): boolean =>
  pool.memory.write?.instances.includes(instance?.id ?? "") ?? false;

/** What the user has said against removing this node. It stops a command under way too. */
export function disabledReason({ settings }: Draft, { node }: Member): NodeReason | undefined {
  if (!settings.shrink.enabled) return { kind: "disabled", by: "flag" };
  if (settings.policy.disruption.paused) return { kind: "disabled", by: "pause" };
  const annotated = labelOf(node.annotations, SCALE_DOWN_DISABLED_ANNOTATION)?.trim().toLowerCase() === "true";
  return annotated ? { kind: "disabled", by: "annotation" } : undefined;
}

/** Why no command may start on a node, whatever runs on it. */
export function unremovableReason(draft: Draft, fleet: Fleet, member: ManagedNode): NodeReason | undefined {
  const { node, pool, state } = member;
  if (state === "starting") return { kind: "starting" };
  const disabled = disabledReason(draft, member);
  if (disabled) return disabled;
  if (!fleet.healthy) return { kind: "cluster-unhealthy" };
  if (state === "suspended") return { kind: "group-held", why: "the node is suspended" };
  if (state === "unready" && !draft.settings.shrink.unreadyEnabled) return { kind: "disabled", by: "unready-flag" };

  const { error, removalHold } = pool.group;
  if (error !== undefined) return { kind: "group-held", why: `the group cannot be read: ${error}` };
  if (removalHold !== undefined) return { kind: "group-held", why: removalHold };
  const refused = pool.memory.removalRefused;
  if (refused && draft.isBefore(refused.untilMs))
    return { kind: "group-held", why: `a removal was refused: ${refused.message}` };

  const failure = draft.memory.drainFailures.get(node.key);
  return failure && draft.isBefore(failure.untilMs)
    ? { kind: "drain-failed", message: failure.message, untilMs: failure.untilMs }
    : undefined;
}

/** Why the other nodes of a group that can only go whole stay with this one. */
export const heldWith = (name: string): NodeReason => ({
  kind: "group-held",
  why: `it may only lose all of its nodes at once, and ${name} has to stay`,
});
