import type { GroupObstacle } from "../../model/reasons.ts";
import type { NodeInfo } from "../../scheduling/cluster-simulation.ts";
import type { PlanContext } from "../context.ts";
import { activeBackoff } from "../state/backoff.ts";
import type { NodeGroupState } from "../state/cluster-state.ts";
import type { Limit } from "../state/limit.ts";
import { prepaidRoomIn } from "../state/prepaid.ts";
import type { ResourceLimits } from "../state/resource-limits.ts";
import { awaitsUse } from "./unused-nodes.ts";

/** Why a group may not grow at all, whatever its size. */
export function scaleUpBlockerOf(context: PlanContext, group: NodeGroupState): GroupObstacle | undefined {
  if (group.reading.error !== undefined) return { kind: "unreadable", error: group.reading.error };
  if (context.nowMs < (group.stored.closedUntilMs ?? -Infinity)) return { kind: "busy" };
  const backoff = activeBackoff(context, group);
  if (backoff) return { kind: "backed-off", untilMs: backoff.untilMs, failure: backoff.failure };
  if (awaitsUse(group)) return { kind: "busy" };
  return group.healthy ? undefined : { kind: "unhealthy" };
}

/** The nodes that a pass means to buy. It holds every limit. */
export class PlannedNodes {
  /** A node whose group has no template is counted, but has no host: no pod can be planned on it. */
  readonly hosts: Map<NodeInfo, NodeGroupState>;
  readonly counts: Map<NodeGroupState, number>;
  /** The hosts that are to stay shut until the scheduler has filled the others. */
  readonly openingLast: Set<NodeInfo>;
  readonly #limits: ResourceLimits;

  constructor(limits: ResourceLimits, from?: PlannedNodes) {
    this.#limits = limits;
    this.hosts = new Map(from?.hosts);
    this.counts = new Map(from?.counts);
    this.openingLast = new Set(from?.openingLast);
  }

  copy(): PlannedNodes {
    return new PlannedNodes(this.#limits.copy(), this);
  }

  sizeOf(group: NodeGroupState): number {
    return group.target + (this.counts.get(group) ?? 0);
  }

  /** How many single nodes may be added. A zero-or-max group allows none. */
  roomIn(group: NodeGroupState): number {
    if (group.options.zeroOrMax) return 0;
    return Math.max(0, Math.min(group.reading.max - this.sizeOf(group), this.#limits.roomFor(group).count));
  }

  /** How many of those would be prepaid. */
  prepaidRoomIn(group: NodeGroupState): number {
    return group.allowance ? Math.min(this.roomIn(group), prepaidRoomIn(group, this.counts)) : 0;
  }

  /** The bound that leaves no room in the group, if one does. */
  boundOf(group: NodeGroupState): GroupObstacle | undefined {
    if (this.sizeOf(group) >= group.reading.max) return { kind: "at-max", max: group.reading.max };
    const { count, obstacle } = this.#limits.roomFor(group);
    const step = group.options.zeroOrMax ? group.reading.max - this.sizeOf(group) : 1;
    return count >= step ? undefined : obstacle;
  }

  /** The limit behind an obstacle that `boundOf` gave. */
  limitBehind(obstacle: GroupObstacle): Limit | undefined {
    return this.#limits.usages.find(({ limit }) => limit.obstacle === obstacle)?.limit;
  }

  add(group: NodeGroupState, host: NodeInfo | undefined): void {
    if (host) this.hosts.set(host, group);
    this.#count(group, 1);
  }

  remove(host: NodeInfo): void {
    const group = this.hosts.get(host);
    if (group && this.hosts.delete(host)) this.#count(group, -1);
  }

  #count(group: NodeGroupState, change: number): void {
    this.counts.set(group, (this.counts.get(group) ?? 0) + change);
    this.#limits.addNewNodes(group, change);
  }
}
