import type { Cluster } from "../model/cluster.ts";
import type { NodeTemplate } from "../model/group.ts";
import { internShape } from "../model/intern.ts";
import { HOSTNAME_LABEL, selectorOf } from "../model/labels.ts";
import type { Node } from "../model/node.ts";
import type { Pod } from "../model/pod.ts";
import { amountOf } from "../model/resources.ts";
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

/** A DaemonSet's pods show what admission adds, through a LimitRange or a sidecar, and which devices they claim. */
function asAdmitted(cluster: Cluster, pod: Pod): Pod {
  for (const { shape, traits, devices } of cluster.boundPodsMatching(selectorOf(pod.labels))) {
    if (!traits.daemon || traits.owner?.name !== pod.traits.owner?.name || shape.namespace !== pod.shape.namespace)
      continue;
    const raised = Object.entries(shape.requests).filter(
      ([name, amount]) => amount > amountOf(pod.shape.requests, name),
    );
    if (raised.length === 0 && devices.length === 0) break;
    return {
      ...pod,
      devices,
      shape: internShape({ ...pod.shape, requests: { ...pod.shape.requests, ...Object.fromEntries(raised) } }),
    };
  }
  return pod;
}

/** Daemons of other controllers are known only from a node that runs them. */
function daemonsOf(cluster: Cluster, pool: Pool, template: NodeTemplate): Pod[] {
  const declared = daemonPodsFor(cluster, nodeFrom(template, `${pool.id}#next`)).map((pod) => asAdmitted(cluster, pod));
  const sample = pool.members.findLast(({ state }) => state === "ready")?.node.key ?? "";
  const isUndeclared = ({ traits, shape, deletionMs }: Pod): boolean =>
    traits.daemon &&
    deletionMs === undefined &&
    (traits.owner?.kind !== "DaemonSet" ||
      (cluster.unread.has("daemonsets") && !cluster.get("daemonsets", `${shape.namespace}/${traits.owner.name}`)));
  return [...declared, ...[...cluster.loadOf(sample).pods].filter(isUndeclared)];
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
