/** Where the pods of a due node go: to nodes that stay if they fit there, and else to the fewest new ones. */
import type { ReplacementHold } from "../../../../model/lifecycle.ts";
import { scaleUpBlockerOf } from "../../../scaleup/planned-nodes.ts";
import { type NodeGroupState, upcomingOf } from "../../../state/cluster-state.ts";
import { keepsLosingNodes } from "../../../state/interruptions.ts";
import { isSpot } from "../../../state/price.ts";
import type { DrainPlan } from "../../drain-plan.ts";
import type { DisruptionContext } from "../../method.ts";
import { type ManagedNode, nameOf } from "../../nodes.ts";

/** A new template, or another group's, may be smaller than the old node. */
const MOST_REPLACEMENTS = 4;

export interface Room {
  readonly replacements: readonly NodeGroupState[];
  readonly destinations: readonly string[];
  /** There is none, and the node goes all the same. */
  readonly withoutRoom?: boolean;
}

/** The other groups that could stand in, best first. A node that is not spot is not replaced with one that is. */
function standInsFor(context: DisruptionContext, own: NodeGroupState): NodeGroupState[] {
  const { priorityOf } = context.scaleUp;
  const perHour = ({ price }: NodeGroupState): number => price?.perHour ?? Infinity;
  return context.groups
    .filter((group) => group !== own && !scaleUpBlockerOf(context, group) && !keepsLosingNodes(group))
    .filter(({ reading, template }) => isSpot(own.reading, own.template?.labels) || !isSpot(reading, template?.labels))
    .sort((a, b) => priorityOf(b.id) - priorityOf(a.id) || perHour(a) - perHour(b));
}

/** `dueNodes` are those in line. No pod is planned onto one of them, from where it would have to move again. */
export function findRoom(
  context: DisruptionContext,
  member: ManagedNode,
  drain: DrainPlan,
  dueNodes: ReadonlySet<string>,
): Room | ReplacementHold {
  const { ledger } = context;
  const { group } = member;
  const moved = new Map([[nameOf(member), drain.moved]]);

  const roomWith = (replacements: readonly NodeGroupState[]): Room | undefined => {
    if (ledger.minimums.brokenBy([member], replacements)) return undefined;
    let destinations: string[] = [];
    const fault = ledger.simulation.findFault({ moved, replacements, softTainted: dueNodes }, (result, order) => {
      if (result.kind === "no-room") return result.from;
      const names = result.relocations.flatMap(({ to }) => (typeof to === "string" ? to : []));
      if (order === 0) destinations = [...new Set(names)];
      return names.find((name) => dueNodes.has(name));
    });
    return fault === undefined ? { replacements, destinations } : undefined;
  };
  const roomIn = (source: NodeGroupState): Room | undefined => {
    let room: Room | undefined;
    for (let count = 1; !room && count <= Math.min(MOST_REPLACEMENTS, ledger.surgeRoomIn(source)); count++)
      room = roomWith(Array.from({ length: count }, () => source));
    return room;
  };

  const isBlocked = scaleUpBlockerOf(context, group) !== undefined;
  const own = roomWith([]) ?? (isBlocked ? undefined : roomIn(group));
  if (own) return own;
  // Nodes that are coming or going will change what the group has room for.
  const isChanging = group.busy || upcomingOf(group) > 0 || ledger.nodeBudgets.disruptedIn(group).methods.length > 0;
  if (isChanging && !isBlocked) return { why: "in-line" };
  // A back-off passes, and a working node can wait for that rather than move its pods to another group.
  const isFaulty = context.stored.dueNodes.get(nameOf(member))?.cause === "repair";
  if (isBlocked && !isFaulty) return { why: "no-replacement", obstacle: "blocked" };
  for (const standIn of standInsFor(context, group)) {
    const room = roomIn(standIn);
    if (room) return room;
  }

  if (isBlocked) return { why: "no-replacement", obstacle: "blocked" };
  if (ledger.surgeRoomIn(group) > 0) return { why: "no-replacement", obstacle: "misfit" };
  if (ledger.minimums.brokenBy([member])) return { why: "no-replacement", obstacle: "fixed-size" };
  // The pods of an unready node are down already.
  const mayDrainFirst = member.state === "unready" || context.settings.policy.disruption.drainFirstAtMaximum;
  if (!mayDrainFirst) return { why: "no-replacement", obstacle: "maximum" };
  const fitsNextNode = ledger.simulation.simulateDrain({ moved, replacements: [group], softTainted: dueNodes }, 0);
  if (fitsNextNode.kind === "no-room") return { why: "no-replacement", obstacle: "misfit" };
  return context.scaleUp.podsAwaitNodes
    ? { why: "in-line" }
    : { replacements: [], destinations: [], withoutRoom: true };
}
