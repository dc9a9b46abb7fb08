import type { Group, Instance } from "../../model/group.ts";
import type { Node } from "../../model/node.ts";
import { DELETION_TAINT, hasTaint } from "../../model/taints.ts";
import { obtain } from "../../scheduling/memo.ts";
import { type Draft, groupMemoryOf } from "../draft.ts";
import { settleWrite } from "../writes.ts";
import type { Member, Pool } from "./fleet.ts";

function poolOf(draft: Draft, group: Group): Pool {
  const overrides = Object.entries(group.options).filter(([, value]) => value !== undefined);
  const pool: Pool = {
    id: group.id,
    group,
    options: { ...draft.settings.groupDefaults, ...Object.fromEntries(overrides) },
    memory: groupMemoryOf(draft.memory, group.id),
    target: group.target,
    busy: false,
    members: [],
    unregistered: [],
    expected: 0,
    longUnregistered: 0,
    template: undefined,
    variants: [],
    samples: [],
    price: undefined,
    healthy: true,
  };
  settleWrite(draft, pool);
  return pool;
}

/** Joins machines to nodes. Each node is `deleting` or, until it is judged, `ready`. */
export function joinMembers(draft: Draft): { pools: Pool[]; members: Map<string, Member> } {
  const nodes = draft.cluster.all("nodes");
  const byProviderId = new Map<string, Node[]>();
  for (const node of nodes.values())
    if (node.providerId) obtain(byProviderId, node.providerId.toLowerCase(), () => []).push(node);
  const nodesWith = (providerId = ""): Node[] => byProviderId.get(providerId.toLowerCase()) ?? [];
  // A machine that registered again under a new name leaves its old Node behind, and a restored backup may add one.
  const nodeOf = ({ nodeName, providerId }: Instance): Node | undefined =>
    nodes.get(nodeName ?? "") ??
    nodesWith(providerId).sort((a, b) => Number(b.ready) - Number(a.ready) || b.createdMs - a.createdMs)[0];

  const members = new Map<string, Member>();
  const admit = (node: Node, going: boolean, pool?: Pool, instance?: Instance): void => {
    const sharing = nodesWith(node.providerId || instance?.providerId);
    const twins = sharing.some((other) => other !== node) ? sharing.filter((other) => other !== node) : undefined;
    const member: Member = { node, pool, instance, twins, state: going ? "deleting" : "ready", lacksResource: false };
    members.set(node.key, member);
    pool?.members.push(member);
  };

  const pools = draft.snapshot.groups.map((group) => poolOf(draft, group));
  for (const pool of pools) {
    const removed = new Set(pool.memory.removed?.map(({ id }) => id));
    for (const instance of pool.group.instances) {
      const going = instance.state === "deleting" || removed.has(instance.id);
      const node = nodeOf(instance);
      if (node && !members.has(node.key)) admit(node, going || node.deleting, pool, instance);
      else if (!node && !going) pool.unregistered.push(instance);
    }
  }
  for (const node of nodes.values()) {
    if (!members.has(node.key)) admit(node, node.deleting || hasTaint(node.taints, DELETION_TAINT));
  }
  return { pools, members };
}
