import type { Cluster } from "../../model/cluster.ts";
import type { NodeTemplate } from "../../model/group.ts";
import { internShape } from "../../model/intern.ts";
import { HOSTNAME_LABEL, selectorOf } from "../../model/labels.ts";
import type { Node } from "../../model/node.ts";
import type { Pod } from "../../model/pod.ts";
import { accumulate, amountOf, type Resources, sumResources } from "../../model/resources.ts";
import { ownerResourceOf } from "../../model/workloads.ts";
import type { PlannedNode } from "../../scheduling/cluster-simulation.ts";
import { daemonPodsFor } from "../../scheduling/daemons.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import type { NodeGroupState } from "../state/cluster-state.ts";
import { isForeignDaemon, OVERHEAD_SAMPLES } from "../state/prediction/size.ts";

function nodeFrom(template: NodeTemplate, name: string): Node {
  const { labels, varyingLabels = [], taints, capacity, allocatable, declaredFeatures } = template;
  // No pod can select a value that is the node's own, yet a spread over such a label needs it to exist.
  const own = Object.fromEntries(varyingLabels.map((key) => [key, name]));
  return {
    key: name,
    providerId: "",
    createdMs: 0,
    deleting: false,
    labels: { ...own, ...labels, [HOSTNAME_LABEL]: name },
    annotations: {},
    taints,
    unschedulable: false,
    capacity,
    allocatable,
    ready: true,
    suspended: false,
    declaredFeatures,
  };
}

const ownerKeyOf = ({ shape, traits: { owner } }: Pod): string =>
  `${shape.namespace}/${ownerResourceOf(owner) ?? `${owner?.apiGroup}/${owner?.kind}`}/${owner?.name}`;

/** A running daemon pod shows what admission adds, through a LimitRange or a sidecar, and which devices it claims. */
function asAdmitted(pod: Pod, running: Pod | undefined): Pod {
  if (!running) return pod;
  const raised = Object.entries(running.shape.requests).filter(
    ([name, amount]) => amount > amountOf(pod.shape.requests, name),
  );
  if (raised.length === 0 && running.devices.length === 0) return pod;
  const requests = { ...pod.shape.requests, ...Object.fromEntries(raised) };
  return { ...pod, devices: running.devices, shape: internShape({ ...pod.shape, requests }) };
}

/** A daemon that is too large for the node stays pending, and takes no room. */
function thoseThatFit(daemons: readonly Pod[], allocatable: Resources, taken: Resources): Pod[] {
  const used = { ...taken };
  const fits = ({ shape: { requests } }: Pod): boolean => {
    const hasRoom = Object.entries(requests).every(
      ([name, amount]) => !(name in allocatable) || amountOf(used, name) + amount <= amountOf(allocatable, name),
    );
    if (hasRoom) accumulate(used, requests);
    return hasRoom;
  };
  return daemons.toSorted((a, b) => b.shape.priority - a.shape.priority).filter(fits);
}

type Overhead = Pick<PlannedNode, "daemons" | "staticRequests">;

/** Makes the nodes that groups would deliver, each under a name that no real node can have. */
export class FutureNodes {
  readonly #cluster: Cluster;
  readonly #overheads = new Map<NodeGroupState, Map<NodeTemplate, Overhead>>();
  readonly #smallestPods = new Map<string, Pod | undefined>();
  #serial = 0;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  next(group: NodeGroupState, template: NodeTemplate): PlannedNode {
    const ofGroup = getOrCreate(this.#overheads, group, () => new Map());
    const { daemons, staticRequests } = getOrCreate(ofGroup, template, () => this.#overheadOf(group, template));
    const name = `${group.id}#${++this.#serial}`;
    return {
      node: nodeFrom(template, name),
      daemons: daemons.map((pod) => ({ ...pod, key: `${pod.key}@${name}`, nodeName: name })),
      staticRequests,
      attachLimits: template.attachLimits,
      csiDrivers: template.csiDrivers,
      devices: template.devices,
    };
  }

  #overheadOf(group: NodeGroupState, template: NodeTemplate): Overhead {
    const cluster = this.#cluster;
    const running = new Map<string, Pod>();
    for (const { key } of group.samples.slice(0, OVERHEAD_SAMPLES)) {
      for (const pod of cluster.loadOf(key).pods)
        if (pod.traits.daemon) getOrCreate(running, ownerKeyOf(pod), () => pod);
    }
    const declared = daemonPodsFor(cluster, nodeFrom(template, `${group.id}#next`)).map((pod) =>
      asAdmitted(pod, running.get(ownerKeyOf(pod)) ?? this.#smallestPodLike(pod)),
    );
    const declaredOwners = new Set(declared.map(ownerKeyOf));
    const foreign = [...running.values()].filter(
      (pod) => isForeignDaemon(cluster, pod) && !declaredOwners.has(ownerKeyOf(pod)),
    );
    const remembered = group.samples.length === 0 ? template.daemonRequests : undefined;
    const staticRequests = remembered
      ? sumResources([template.staticRequests ?? {}, remembered])
      : template.staticRequests;
    return {
      daemons: thoseThatFit([...declared, ...foreign], template.allocatable, staticRequests ?? {}),
      staticRequests,
    };
  }

  /** For a group that does not run the daemon yet. The smallest of its pods has only what admission adds everywhere. */
  #smallestPodLike(daemon: Pod): Pod | undefined {
    const owner = ownerKeyOf(daemon);
    return getOrCreate(this.#smallestPods, owner, () => {
      let smallest: Pod | undefined;
      for (const pod of this.#cluster.boundPodsMatching(selectorOf(daemon.labels))) {
        if (!pod.traits.daemon || pod.shape.requests === smallest?.shape.requests) continue;
        const isLarger = ([name, amount]: [string, number]): boolean => amount > amountOf(pod.shape.requests, name);
        if ((!smallest || Object.entries(smallest.shape.requests).some(isLarger)) && ownerKeyOf(pod) === owner)
          smallest = pod;
      }
      return smallest;
    });
  }
}
