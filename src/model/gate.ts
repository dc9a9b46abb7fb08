/** A gate keeps pods off the new nodes of one purchase until all are ready, so that the scheduler sees them together. */
import type { Node } from "./node.ts";
import { hasTaint, type Taint } from "./taints.ts";

/** By its prefix, Cluster Autoscaler too takes such a node for one that is still starting. */
export const GATE_TAINT: Taint = {
  key: "startup-taint.cluster-autoscaler.kubernetes.io/kube-bellows",
  value: "",
  effect: "NoSchedule",
};

export const isGated = ({ taints }: Node): boolean => hasTaint(taints, GATE_TAINT.key);

export const withoutGate = (node: Node): Node =>
  isGated(node) ? { ...node, taints: node.taints.filter(({ key }) => key !== GATE_TAINT.key) } : node;

export interface Gate {
  /** Those of its nodes that have registered, and are to stay shut. */
  readonly nodes: readonly string[];
  /** It opens then, whatever has become of the other nodes. Infinity until the first has registered. */
  readonly untilMs: number;
}
