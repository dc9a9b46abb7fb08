import type { Cluster } from "../model/cluster.ts";
import type { NodeTemplate } from "../model/group.ts";
import { HOSTNAME_LABEL } from "../model/labels.ts";
import type { Node } from "../model/node.ts";
import type { Pod } from "../model/pod.ts";
import { daemonPodsFor } from "../scheduling/daemons.ts";
import type { PlannedNode } from "../scheduling/placement.ts";
import type { Pool } from "./survey/fleet.ts";

function nodeFrom({ labels, taints, capacity, allocatable }: NodeTemplate, name: string): Node {
  return {
    key: name,
    providerId: "",
    createdMs: 0,
    deleting: false,
    labels: { ...labels, [HOSTNAME_LABEL]: name },
    annotations: {},
    taints,
    unschedulable: false,
    capacity,
    allocatable,
    ready: true,
    suspended: false,
  };
}

const daemonKey = ({ shape, traits }: Pod): string => `${shape.namespace}/${traits.owner?.name}`;

/** Admission may add to what a DaemonSet's template asks for, and some daemons have other controllers. */
function daemonsOf(cluster: Cluster, pool: Pool, template: NodeTemplate): Pod[] {
  const sample = pool.members.findLast(({ state }) => state === "ready")?.node.key ?? "";
  const running = [...cluster.loadOf(sample).pods].filter((pod) => pod.traits.daemon && pod.deletionMs === undefined);
  const byOwner = new Map(running.map((pod) => [daemonKey(pod), pod]));
  const declared = daemonPodsFor(cluster, nodeFrom(template, `${pool.id}#next`)).map((pod) => {
    const seen = Object.entries(byOwner.get(daemonKey(pod))?.shape.requests ?? {});
    const raised = seen.filter(([name, amount]) => amount > (pod.shape.requests[name] ?? 0));
    if (raised.length === 0) return pod;
    return { ...pod, shape: { ...pod.shape, requests: { ...pod.shape.requests, ...Object.fromEntries(raised) } } };
  });
  const undeclared = running.filter(
    ({ traits }) => traits.owner?.kind !== "DaemonSet" || cluster.unread.has("daemonsets"),
  );
  return [...declared, ...undeclared];
}

/** Makes the nodes that groups would deliver, each under a name that no real node can have. */
export class FutureNodes {
  readonly #cluster: Cluster;
  readonly #daemons = new Map<Pool, readonly Pod[]>();
  #serial = 0;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  next(pool: Pool, template: NodeTemplate): PlannedNode {
    const daemons = this.#daemons.get(pool) ?? daemonsOf(this.#cluster, pool, template);
    this.#daemons.set(pool, daemons);
    const name = `${pool.id}#${++this.#serial}`;
    return {
      node: nodeFrom(template, name),
      daemons: daemons.map((pod) => ({ ...pod, key: `${pod.key}@${name}`, nodeName: name })),
      staticRequests: template.staticRequests,
      attachLimits: template.attachLimits,
      devices: template.devices,
    };
  }
}
