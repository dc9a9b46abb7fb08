import type { Cluster } from "../model/cluster.ts";
import type { Node } from "../model/node.ts";
import { type Pod, virtualPod } from "../model/pod.ts";
import type { DaemonSet } from "../model/workloads.ts";
import { selectsNode } from "./node-affinity.ts";
import { barringTaint } from "./taints.ts";

/** The pods that DaemonSets would put on this node. Like their controller, it does not ask whether they fit. */
export function daemonPodsFor(cluster: Cluster, node: Node): Pod[] {
  return cluster
    .sorted("daemonsets")
    .filter(({ shape }) => selectsNode(shape, node) && !barringTaint(shape, node))
    .map((daemonSet) => podOf(daemonSet, node));
}

function podOf({ key, shape, labels }: DaemonSet, node: Node): Pod {
  const name = key.slice(key.indexOf("/") + 1);
  const owner = { kind: "DaemonSet", name };
  const traits = { owner, mirror: false, daemon: true, localVolumes: [], graceSeconds: 30, scaleUpDelayMs: 0 };
  return virtualPod(`${key}@${node.key}`, `${name}-${node.key}`, { shape, traits, labels, createdMs: node.createdMs });
}
