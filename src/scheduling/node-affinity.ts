import { type Labels, labelOf, meets, type NodeSelectorTerm, type Requirement, selectorOf } from "../model/labels.ts";
import type { Misfit } from "../model/misfit.ts";
import type { Node } from "../model/node.ts";
import type { PodShape } from "../model/pod.ts";
import type { Profile } from "../model/profile.ts";

/** Without a node name the term's fields are not read, which is how the scheduler matches a volume's terms. */
export function matchesTerm(term: NodeSelectorTerm, labels: Labels, nodeName?: string): boolean {
  for (const requirement of term.labels) if (!meets(requirement, labelOf(labels, requirement.key))) return false;
  if (nodeName !== undefined) for (const requirement of term.fields) if (!meets(requirement, nodeName)) return false;
  return term.labels.length + term.fields.length > 0;
}

/** Whether the node passes the pod's `nodeSelector` and required node affinity. */
export function selectsNode({ nodeSelector, nodeAffinity }: PodShape, node: Node): boolean {
  for (const key in nodeSelector) if (node.labels[key] !== nodeSelector[key]) return false;
  if (!nodeAffinity) return true;
  for (const term of nodeAffinity) if (matchesTerm(term, node.labels, node.key)) return true;
  return false;
}

function describe({ operator, values }: Requirement): string {
  switch (operator) {
    case "In":
      return values.join(" or ");
    case "NotIn":
      return `not ${values.join(" or ")}`;
    case "Exists":
      return "any value";
    case "DoesNotExist":
      return "no value";
    case "Gt":
      return `over ${values.join()}`;
    case "Lt":
      return `under ${values.join()}`;
  }
}

type SelectorMisfit = Extract<Misfit, { rule: "node-selector" }>;

function misses({ labels, fields }: NodeSelectorTerm, node: Node): SelectorMisfit[] {
  return [
    ...labels.map((requirement) => ({ requirement, found: labelOf(node.labels, requirement.key) })),
    ...fields.map((requirement) => ({ requirement, found: node.key })),
  ]
    .filter(({ requirement, found }) => !meets(requirement, found))
    .map(({ requirement, found }) => ({
      rule: "node-selector",
      key: requirement.key,
      wanted: describe(requirement),
      found,
    }));
}

const EMPTY_AFFINITY: SelectorMisfit = {
  rule: "node-selector",
  key: "nodeAffinity",
  wanted: "a term that is not empty",
};

/** A failed requirement of the term that has the fewest. */
function nearestMiss(terms: readonly NodeSelectorTerm[], node: Node): SelectorMisfit {
  const byTerm = terms.map((term) => misses(term, node)).filter((list) => list.length > 0);
  return byTerm.sort((a, b) => a.length - b.length)[0]?.[0] ?? EMPTY_AFFINITY;
}

export function selectorMisfit(shape: PodShape, node: Node): Misfit | undefined {
  if (selectsNode(shape, node)) return undefined;
  const [plain] = misses({ labels: selectorOf(shape.nodeSelector), fields: [] }, node);
  return plain ?? nearestMiss(shape.nodeAffinity ?? [], node);
}

export const profileAdmits = ({ addedNodeAffinity }: Profile, node: Node): boolean =>
  addedNodeAffinity?.some((term) => matchesTerm(term, node.labels, node.key)) ?? true;

export function addedAffinityMisfit(profile: Profile, node: Node): Misfit | undefined {
  if (profileAdmits(profile, node)) return undefined;
  return { ...nearestMiss(profile.addedNodeAffinity ?? [], node), profile: profile.schedulerName };
}
