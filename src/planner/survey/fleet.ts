import type { Group, GroupOptions, Instance, NodeTemplate } from "../../model/group.ts";
import type { GroupMemory } from "../../model/memory.ts";
import type { Node } from "../../model/node.ts";
import type { NodeCounts, NodeState, Price } from "../../model/plan.ts";
import type { Mutable } from "../draft.ts";

/** A group as one pass understands it: its reading, joined with its nodes and its memory. */
export interface Pool {
  readonly id: string;
  readonly group: Group;
  readonly options: GroupOptions;
  readonly memory: Mutable<GroupMemory>;
  /** The target once the writes under way, those of this pass included, have landed. */
  target: number;
  /** Its size is in doubt, or it was written to in this pass, so no further write may go. */
  busy: boolean;
  readonly members: Member[];
  /** Machines that are not deleting and have no node. */
  readonly unregistered: Instance[];
  /** How many of the machines that have no node yet, listed or not, are still expected. */
  expected: number;
  longUnregistered: number;
  /** The prediction of its next node. */
  template: NodeTemplate | undefined;
  /** The same for each zone that the cloud may choose, the likeliest first. */
  variants: readonly NodeTemplate[];
  /** The nodes that the prediction was learned from, newest first. */
  samples: readonly Node[];
  price: Price | undefined;
  healthy: boolean;
}

/** A node, with its group if it has one. */
export interface Member {
  readonly node: Node;
  readonly pool: Pool | undefined;
  readonly instance: Instance | undefined;
  /** Other Nodes that have the same machine. */
  readonly twins?: readonly Node[] | undefined;
  state: NodeState;
  /** It lacks nothing but a GPU or a device. */
  lacksResource: boolean;
}

export interface Fleet {
  readonly pools: readonly Pool[];
  readonly members: ReadonlyMap<string, Member>;
  readonly counts: NodeCounts;
  readonly healthy: boolean;
}

export const countIn = (members: Iterable<Member>, state: NodeState): number => {
  let count = 0;
  for (const member of members) if (member.state === state) count++;
  return count;
};

/** Nodes that were asked for and cannot take pods yet. */
export const upcomingOf = (pool: Pool): number => pool.expected + countIn(pool.members, "starting");

/** It has not been read since Bellows started, so its nodes look unmanaged and its size is unknown. */
export const isUnknown = ({ group }: Pool): boolean => group.error !== undefined && group.max === 0;

/** The part of the target that has no node. Machines that are being given back count until a reading shows it. */
export function nodelessOf(pool: Pool): number {
  if (isUnknown(pool)) return pool.memory.nodeless ?? 0;
  const { target, group, members } = pool;
  return Math.max(0, Math.max(target, group.target) - members.length + countIn(members, "deleting"));
}

/** How many machines the group has that are not on their way out. */
export const machinesOf = (pool: Pool): number =>
  pool.unregistered.length + pool.members.length - countIn(pool.members, "deleting");
