import { isVirtual } from "../../model/capacity-quota.ts";
import type { LimitName, LimitObstacle } from "../../model/reasons.ts";
import { amountOf, CPU, MEMORY } from "../../model/resources.ts";
import type { Range } from "../../model/settings.ts";
import type { PlanContext } from "../context.ts";
import { quotaLimitsOf } from "./capacity-quotas.ts";
import { type NodeGroupState, type NodeWithGroup, type StateContext, targetWithoutNodesOf } from "./cluster-state.ts";
import { gpusOfType, type Limit, type Machine, UNKNOWN_MACHINE } from "./limit.ts";
import { spendingLimitsOf } from "./spending-caps.ts";

function flagLimitsOf({ settings: { limits }, snapshot }: PlanContext): Limit[] {
  const limitOf = (limit: LimitName, { min, max }: Range, measure: (machine: Machine) => number): Limit => ({
    obstacle: { kind: "limit", limit, max },
    min,
    max,
    ofNode: ({ node }) => measure(node),
    ofNewNode: ({ template }) => measure(template ?? UNKNOWN_MACHINE),
  });
  return [
    limitOf("nodes", { min: 0, max: limits.maxNodes }, () => 1),
    limitOf("cores", limits.cores, ({ capacity }) => Math.ceil(amountOf(capacity, CPU) / 1000)),
    limitOf("memory", limits.memoryBytes, ({ capacity }) => amountOf(capacity, MEMORY)),
    ...limits.gpus.map((gpus) => limitOf("gpus", gpus, (machine) => gpusOfType(snapshot, gpus.type, machine))),
  ];
}

/** The limits that also hold while a replacement runs beside the node that it replaces. */
export const capacityLimitsOf = (context: PlanContext): Limit[] => [
  ...flagLimitsOf(context),
  ...quotaLimitsOf(context),
];

const allLimitsOf = (context: StateContext): Limit[] => [...capacityLimitsOf(context), ...spendingLimitsOf(context)];

interface Usage {
  readonly limit: Limit;
  used: number;
}

/** What the cluster uses of each limit: those of the flags, CapacityQuotas and spending caps. */
export class ResourceLimits {
  readonly usages: readonly Usage[];

  private constructor(usages: readonly Usage[]) {
    this.usages = usages;
  }

  /** The nodes that exist and are not being deleted. By default against the flags, which alone set minimums. */
  static registered(context: StateContext, limitList = flagLimitsOf(context)): ResourceLimits {
    const limits = new ResourceLimits(limitList.map((limit) => ({ limit, used: 0 })));
    for (const member of context.members.values())
      if (member.state !== "deleting" && !isVirtual(member.node)) limits.addNode(member);
    return limits;
  }

  /** Those, and every machine that a target still calls for. By default against all limits. */
  static committed(context: StateContext, limitList = allLimitsOf(context)): ResourceLimits {
    const limits = ResourceLimits.registered(context, limitList);
    for (const group of context.groups) limits.addNewNodes(group, targetWithoutNodesOf(group));
    // A tainted node of an unreadable group looks like an unmanaged node that is being deleted, but it may stay.
    if (context.groups.some(({ reading }) => reading.error !== undefined)) {
      for (const member of context.members.values())
        if (!member.group && member.state === "deleting" && !member.node.deleting) limits.addNode(member);
    }
    return limits;
  }

  copy(): ResourceLimits {
    return new ResourceLimits(this.usages.map(({ limit, used }) => ({ limit, used })));
  }

  addNode(member: NodeWithGroup, count = 1): void {
    for (const usage of this.usages) usage.used += count * usage.limit.ofNode(member);
  }

  addNewNodes(group: NodeGroupState, count: number): void {
    for (const usage of this.usages) usage.used += count * usage.limit.ofNewNode(group);
  }

  /** How many more nodes of the group the limits allow, and the limit that allows the fewest. */
  roomFor(group: NodeGroupState): { readonly count: number; readonly obstacle?: LimitObstacle } {
    let tightest: ReturnType<ResourceLimits["roomFor"]> = { count: Infinity };
    for (const { limit, used } of this.usages) {
      const each = limit.ofNewNode(group);
      const count = each > 0 ? Math.max(0, Math.floor((limit.max - used) / each)) : Infinity;
      if (count < tightest.count) tightest = { count, obstacle: limit.obstacle };
    }
    return tightest;
  }

  /** The minimum that losing this node would break. */
  floorUnder(member: NodeWithGroup): { readonly limit: LimitName; readonly min: number } | undefined {
    for (const { limit, used } of this.usages) {
      const { min, obstacle } = limit;
      const each = min > 0 ? limit.ofNode(member) : 0;
      if (obstacle.kind === "limit" && each > 0 && used - each < min) return { limit: obstacle.limit, min };
    }
    return undefined;
  }
}
