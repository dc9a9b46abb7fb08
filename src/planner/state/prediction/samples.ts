import type { NodeTemplate } from "../../../model/group.ts";
import { INSTANCE_TYPE_LABEL, labelOf } from "../../../model/labels.ts";
import { hasOurLoadBalancerLabel, type Node } from "../../../model/node.ts";
import type { Evidence, LearnedTemplate } from "../../../model/prediction.ts";
import type { PlanContext } from "../../context.ts";
import type { NodeGroupState } from "../cluster-state.ts";

/** Enough nodes to tell what they share from what one was given by hand. */
const MOST_SAMPLES = 20;

/** The nodes that a template is learned from. Each list has the newest first. */
export interface Samples {
  readonly all: readonly [Node, ...Node[]];
  /** Those that Bellows watched from their start. */
  readonly born: readonly Node[];
  /** Those, and any that are newer than all earlier samples. They show what the group makes now, and overrule the rest. */
  readonly fresh: readonly Node[];
  /** What was believed before, if it rests on evidence. */
  readonly previous: { readonly template: NodeTemplate; readonly evidence: Evidence } | undefined;
}

/** The group's working nodes, newest first. */
export const workingNodesOf = ({ members }: NodeGroupState): Node[] =>
  members
    .filter(({ node, state }) => state === "ready" && !node.unschedulable && !hasOurLoadBalancerLabel(node))
    .map(({ node }) => node)
    .sort((a, b) => b.createdMs - a.createdMs);

/** Whether the present definition could have made this node. */
export function isOfDefinition(context: PlanContext, { reading, stored }: NodeGroupState, node: Node): boolean {
  if (node.createdMs < (stored.definition?.changedMs ?? 0)) return false;
  const declared = reading.template && labelOf(reading.template.labels, INSTANCE_TYPE_LABEL);
  const type = labelOf(node.labels, INSTANCE_TYPE_LABEL);
  if (declared === undefined || type === undefined || context.stored.startups.has(node.key)) return true;
  return type === declared || (reading.instanceTypes?.includes(type) ?? false);
}

export function samplesOf(
  context: PlanContext,
  nodes: readonly Node[],
  learned?: LearnedTemplate,
): Samples | undefined {
  const [newest, ...rest] = nodes.slice(0, MOST_SAMPLES);
  if (!newest) return undefined;
  const all = [newest, ...rest] as const;
  const previous = learned?.evidence && { template: learned.template, evidence: learned.evidence };
  // The record of a late node is kept for its life, but it speaks for the group only until a newer node comes.
  const born = all.filter((node) => {
    const state = context.stored.startups.get(node.key)?.state;
    return state === "started" || (state === "late" && node.createdMs >= newest.createdMs);
  });
  const fresh = all.filter((node) => born.includes(node) || node.createdMs > (previous?.evidence.newestMs ?? Infinity));
  return { all, born, fresh, previous };
}
