import type { NodeReason } from "../../model/reasons.ts";
import { countIn, type NodeGroupState, type StateContext } from "../state/cluster-state.ts";
import { ResourceLimits } from "../state/resource-limits.ts";
import { minSizeOf } from "../state/scheduled-minimums.ts";
import type { ManagedNode } from "./nodes.ts";

/** The nodes that get no replacement from their own group. */
function netLossOf(nodes: readonly ManagedNode[], replacements: readonly NodeGroupState[]): ManagedNode[] {
  const unused = [...replacements];
  return nodes.filter(({ group }) => {
    const index = unused.indexOf(group);
    if (index >= 0) unused.splice(index, 1);
    return index < 0;
  });
}

/** The groups' and the cluster's minimums, against what is left after the removals that a pass has recorded. */
export class MinimumSizes {
  readonly #limits: ResourceLimits;
  readonly #left = new Map<NodeGroupState, { all: number; ready: number }>();

  constructor(context: StateContext) {
    this.#limits = ResourceLimits.registered(context);
    for (const group of context.groups)
      this.#left.set(group, { all: group.target, ready: countIn(group.members, "ready") });
  }

  /** The minimum that losing all of these would break. */
  brokenBy(nodes: readonly ManagedNode[], replacements: readonly NodeGroupState[] = []): NodeReason | undefined {
    const lost = netLossOf(nodes, replacements);
    let reason: NodeReason | undefined;
    for (const member of lost) {
      reason ??= this.#minimumUnder(member);
      this.#count(member, -1);
    }
    for (const member of lost) this.#count(member, 1);
    return reason;
  }

  recordRemoval(nodes: readonly ManagedNode[], replacements: readonly NodeGroupState[] = []): void {
    for (const member of netLossOf(nodes, replacements)) this.#count(member, -1);
  }

  /** For a command whose `awaited` replacements are in their groups' targets already, and not Ready yet. */
  recordPending(nodes: readonly ManagedNode[], awaited: readonly NodeGroupState[]): void {
    const lost = netLossOf(nodes, awaited);
    for (const member of nodes) this.#count(member, -1, lost.includes(member));
  }

  /** A working node never goes so that a dead or absent one can make up the minimum. */
  #minimumUnder(member: ManagedNode): NodeReason | undefined {
    const { group, state } = member;
    const { all = 0, ready = 0 } = this.#left.get(group) ?? {};
    const min = minSizeOf(group);
    const rule = min > group.reading.min ? group.scheduledMinimum?.name : undefined;
    if (all <= min || (state === "ready" && ready <= min)) return { kind: "at-min", min, ...(rule && { rule }) };
    const floor = this.#limits.floorUnder(member);
    return floor && { kind: "cluster-min", limit: floor.limit, min: floor.min };
  }

  #count(member: ManagedNode, change: number, changesReady = true): void {
    const { group, state } = member;
    const left = this.#left.get(group);
    if (left) left.all += change;
    if (left && changesReady && state === "ready") left.ready += change;
    this.#limits.addNode(member, change);
  }
}
