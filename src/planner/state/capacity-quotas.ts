import { type CapacityQuota, quotaAmountOf } from "../../model/capacity-quota.ts";
import { selects } from "../../model/labels.ts";
import { CPU } from "../../model/resources.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import type { PlanContext } from "../context.ts";
import type { NodeGroupState } from "./cluster-state.ts";
import { gpusOfType, type Limit, type Machine, UNKNOWN_MACHINE } from "./limit.ts";

const quotasOf = ({ settings, cluster }: PlanContext): CapacityQuota[] =>
  settings.limits.capacityQuotas
    ? [...cluster.all("capacityquotas").values()].sort((a, b) => (a.key < b.key ? -1 : 1))
    : [];

function limitOf({ snapshot }: PlanContext, quota: CapacityQuota, resource: string, max: number): Limit {
  const measure = (machine: Machine): number => {
    if (!selects(quota.selector, machine.labels)) return 0;
    const amount = quotaAmountOf(machine.capacity, resource) || gpusOfType(snapshot, resource, machine);
    return resource === CPU ? Math.ceil(amount / 1000) * 1000 : amount;
  };
  // The cloud chooses the zone, so a new node must fit the quotas of every zone that its group spans.
  const byGroup = new Map<NodeGroupState, number>();
  const ofNewNode = (group: NodeGroupState): number =>
    getOrCreate(byGroup, group, () => Math.max(...[group.template ?? UNKNOWN_MACHINE, ...group.variants].map(measure)));
  return {
    obstacle: { kind: "capacity-quota", name: quota.name, resource, max },
    min: 0,
    max,
    ofNewNode,
    // A node registers before it has its GPUs and all of its labels.
    ofNode: ({ node, group, state, lacksResource }) =>
      Math.max(measure(node), group && (state === "starting" || lacksResource) ? ofNewNode(group) : 0),
  };
}

/** One limit for each resource of each quota. */
export const quotaLimitsOf = (context: PlanContext): Limit[] =>
  quotasOf(context).flatMap((quota) =>
    Object.entries(quota.limits).map(([resource, max]) => limitOf(context, quota, resource, max)),
  );

export function warnOfUnenforcedQuotas(context: PlanContext): void {
  for (const { name, invalid } of quotasOf(context))
    if (invalid) context.warn("CapacityQuotaInvalid", `CapacityQuota/${name} is not enforced: ${invalid}`, name);
  if (context.settings.limits.capacityQuotas && context.cluster.unread.has("capacityquotas")) {
    const effect = "so only those that were read earlier are enforced";
    context.warn("CapacityQuotasUnread", `CapacityQuotas cannot be read, ${effect}. Check the rights to them.`);
  }
}
