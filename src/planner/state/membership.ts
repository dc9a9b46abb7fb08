import type { Group, Instance } from "../../model/group.ts";
import type { Node } from "../../model/node.ts";
import { DELETION_TAINT, hasTaint } from "../../model/taints.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { type PlanContext, storedGroupOf } from "../context.ts";
import type { ClusterState, NodeGroupState, NodeWithGroup } from "./cluster-state.ts";
import { declaredTemplate } from "./prediction/definition.ts";
import { scheduledMinimumOf } from "./scheduled-minimums.ts";
import { reconcilePendingWrite } from "./writes.ts";

function groupOf(context: PlanContext, reading: Group): NodeGroupState {
  const overrides = Object.entries(reading.options).filter(([, value]) => value !== undefined);
  const group: NodeGroupState = {
    id: reading.id,
    reading,
    options: { ...context.settings.groupDefaults, ...Object.fromEntries(overrides) },
    scheduledMinimum: scheduledMinimumOf(context, reading.id),
    stored: storedGroupOf(context.stored, reading.id),
    target: reading.target,
    busy: false,
    members: [],
    unregistered: [],
    expected: 0,
    longUnregistered: 0,
    declared: reading.template && declaredTemplate(context, reading.template),
    template: undefined,
    variants: [],
    samples: [],
    price: undefined,
    allowance: undefined,
    healthy: true,
  };
  reconcilePendingWrite(context, group);
  return group;
}

/** Joins machines to nodes. Each node is `deleting` or, until it is judged, `ready`. */
export function joinNodesToGroups(context: PlanContext): Pick<ClusterState, "groups" | "members"> {
  const nodes = context.cluster.all("nodes");
  const byProviderId = new Map<string, Node[]>();
  for (const node of context.cluster.sorted("nodes"))
    if (node.providerId) getOrCreate(byProviderId, node.providerId.toLowerCase(), () => []).push(node);
  const nodesWith = (providerId = ""): Node[] => byProviderId.get(providerId.toLowerCase()) ?? [];
  // A machine that registered again under a new name leaves its old Node behind, and a restored backup may add one.
  for (const twins of byProviderId.values())
    if (twins.length > 1) twins.sort((a, b) => Number(b.ready) - Number(a.ready) || b.createdMs - a.createdMs);

  const groups = context.snapshot.groups
    .toSorted((a, b) => (a.id < b.id ? -1 : 1))
    .map((reading) => groupOf(context, reading));
  const machines = new Map<Node, { group: NodeGroupState; instance: Instance; going: boolean }>();
  for (const group of groups) {
    const removed = new Set(group.stored.removed?.map(({ id }) => id));
    for (const instance of group.reading.instances) {
      const going = instance.state === "deleting" || removed.has(instance.id);
      const node = nodes.get(instance.nodeName ?? "") ?? nodesWith(instance.providerId)[0];
      if (node && !machines.has(node)) machines.set(node, { group, instance, going });
      else if (!node && !going) group.unregistered.push(instance);
    }
  }
  const members = new Map<string, NodeWithGroup>();
  for (const node of context.cluster.sorted("nodes")) {
    const { group, instance, going = hasTaint(node.taints, DELETION_TAINT) } = machines.get(node) ?? {};
    const twins = nodesWith(node.providerId || instance?.providerId).filter((other) => other !== node);
    const state = going || node.deleting ? "deleting" : "ready";
    const member: NodeWithGroup = {
      node,
      group,
      instance,
      twins,
      state,
      lacksResource: false,
      isPrepaid: false,
      utilization: undefined,
    };
    members.set(node.key, member);
    group?.members.push(member);
  }
  return { groups, members };
}
