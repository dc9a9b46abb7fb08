import { type NodeSelectorTerm, type Requirement, type Selector, selectorOf } from "../../model/labels.ts";
import type { ApiLabelSelector, ApiNodeSelector, ApiNodeSelectorTerm, ApiRequirement } from "./api.ts";
import { labelsIn, oneOf } from "./metadata.ts";
import { NONE, orNone, sorted } from "./share.ts";

const OPERATORS = ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"] as const;

function requirement({ key = "", operator: stated, values }: ApiRequirement): Requirement {
  const operator = oneOf(OPERATORS, stated);
  if (!operator) throw new Error(`the selector on ${key} has the unknown operator "${stated}"`);
  return { key, operator, values: orNone(values?.map(String)) };
}

export function labelSelector(selector: ApiLabelSelector | undefined): Selector | undefined {
  if (selector == null) return undefined;
  const labels = selectorOf(sorted(labelsIn("matchLabels", selector.matchLabels)));
  return orNone([...labels, ...(selector.matchExpressions ?? NONE).map(requirement)]);
}

function isValid({ operator, values }: ApiRequirement): boolean {
  const count = values?.length ?? 0;
  if (operator === "In" || operator === "NotIn") return count > 0;
  if (operator === "Gt" || operator === "Lt") return count === 1;
  return (operator === "Exists" || operator === "DoesNotExist") && count === 0;
}

/** The scheduler lets a term that it cannot parse match no node, and reads the others. */
export function nodeSelectorTerm(term: ApiNodeSelectorTerm | undefined): NodeSelectorTerm {
  const [labels, fields] = [term?.matchExpressions ?? NONE, term?.matchFields ?? NONE];
  if (!labels.every(isValid) || !fields.every(isValid)) return { labels: NONE, fields: NONE };
  return { labels: orNone(labels.map(requirement)), fields: orNone(fields.map(requirement)) };
}

export const nodeSelector = (selector: ApiNodeSelector | undefined): readonly NodeSelectorTerm[] | undefined =>
  selector == null ? undefined : orNone(selector.nodeSelectorTerms?.map(nodeSelectorTerm));
