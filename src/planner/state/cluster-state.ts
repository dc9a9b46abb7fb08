import type { Group, GroupOptions, Instance, NodeTemplate } from "../../model/group.ts";
import type { Node } from "../../model/node.ts";
import type { NodeCounts, NodeState, Price } from "../../model/plan.ts";
import type { PrepaidRule, ScheduledMinimum } from "../../model/policy.ts";
import type { StoredGroupState } from "../../model/stored-state.ts";
import type { Mutable, PlanContext } from "../context.ts";

/** A group as one pass understands it: its reading, joined with its nodes and its stored state. */
export interface NodeGroupState {
  readonly id: string;
  readonly reading: Group;
  readonly options: GroupOptions;
  /** The rule of the policy file that sets its minimum now. */
  readonly scheduledMinimum: ScheduledMinimum | undefined;
  readonly stored: Mutable<StoredGroupState>;
  /** The target once the writes under way, those of this pass included, have landed. */
  target: number;
  /** Its size is in doubt, or it was written to in this pass, so no further write may go. */
  busy: boolean;
  readonly members: NodeWithGroup[];
  /** Machines that are not deleting and have no node. */
  readonly unregistered: Instance[];
  /** How many of the machines that have no node yet, listed or not, are still expected. */
  expected: number;
  longUnregistered: number;
  /** Its definition, without passing taints and with the labels that every node gets. */
  readonly declared: NodeTemplate | undefined;
  /** The prediction of its next node. */
  template: NodeTemplate | undefined;
  /** The same for each zone that the cloud may choose, the likeliest first. */
  variants: readonly NodeTemplate[];
  /** The nodes that the prediction was learned from, newest first. */
  samples: readonly Node[];
  price: Price | undefined;
  /** Of the prepaid rule that covers it. */
  allowance: Allowance | undefined;
  healthy: boolean;
}

/** What a prepaid rule has yet to cover, in nodes or in dollars an hour. Its groups share one object. */
export interface Allowance {
  readonly rule: PrepaidRule;
  left: number;
}

export interface Utilization {
  readonly resource: string;
  readonly utilization: number;
  readonly threshold: number;
}

/** A node, with its group if it has one. */
export interface NodeWithGroup {
  readonly node: Node;
  readonly group: NodeGroupState | undefined;
  readonly instance: Instance | undefined;
  /** Other Nodes that have the same machine. */
  readonly twins: readonly Node[];
  state: NodeState;
  /** It lacks nothing but a GPU or a device. */
  lacksResource: boolean;
  isPrepaid: boolean;
  /** Set on first use, by `utilizationOf`. */
  utilization: Utilization | undefined;
}

export interface ClusterState {
  readonly groups: readonly NodeGroupState[];
  readonly members: ReadonlyMap<string, NodeWithGroup>;
  readonly counts: NodeCounts;
  readonly healthy: boolean;
}

/** What every rule after the first stage of a pass works with. */
export interface StateContext extends PlanContext, ClusterState {}

export const countIn = (members: Iterable<NodeWithGroup>, state: NodeState): number => {
  let count = 0;
  for (const member of members) if (member.state === state) count++;
  return count;
};

/** Nodes that were asked for and cannot take pods yet. */
export const upcomingOf = (group: NodeGroupState): number => group.expected + countIn(group.members, "starting");

/** It has not been read since Bellows started, so its nodes look unmanaged and its size is unknown. */
export const isUnknown = ({ reading }: NodeGroupState): boolean => reading.error !== undefined && reading.max === 0;

/** The part of the target that has no node. Machines that are being given back count until a reading shows it. */
export function targetWithoutNodesOf(group: NodeGroupState): number {
  if (isUnknown(group)) return group.stored.targetWithoutNodes ?? 0;
  const { target, reading, members } = group;
  return Math.max(0, Math.max(target, reading.target) - members.length + countIn(members, "deleting"));
}

/** How many machines the group has that are not on their way out. */
export const machinesOf = (group: NodeGroupState): number =>
  group.unregistered.length + group.members.length - countIn(group.members, "deleting");
