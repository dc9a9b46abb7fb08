/** What Bellows believes about a group's next node beyond its definition, and why. */
import type { NodeTemplate } from "./group.ts";
import type { Labels } from "./labels.ts";
import type { Misfit } from "./misfit.ts";
import type { Taint } from "./taints.ts";

/** On the status ConfigMap: the groups, with commas between or `*` for all, whose learned facts are to be dropped. */
export const FORGET_ANNOTATION = "kube-bellows/forget";

/** `birth`: a node was seen to arrive with it. `old-nodes`: nodes that were there already have it. */
export type FactSource = "birth" | "old-nodes";

export const labelFact = (key: string): string => `label:${key}`;
export const taintFact = ({ key, effect }: Taint): string => `taint:${key}:${effect}`;
export const SIZE_FACT = "size";

/** The fact about a node that would make it refuse a pod in this way. */
export function factBehind(misfit: Misfit): string | undefined {
  if (misfit.rule === "taint") return taintFact(misfit.taint);
  if (misfit.rule === "node-selector") return labelFact(misfit.key);
  return misfit.rule === "resource" ? SIZE_FACT : undefined;
}

/** How much is known of where a learned template came from. */
export interface Evidence {
  /** The source of each fact in which the template departs from the definition. */
  readonly sources: Readonly<Record<string, FactSource>>;
  /** When the first node was sampled. */
  readonly sinceMs: number;
  /** The most nodes that were sampled at once. */
  readonly nodes: number;
  /** When the newest sampled node was created. */
  readonly newestMs: number;
  /** When the latest node that was seen to arrive was created. */
  readonly bornMs?: number | undefined;
}

export interface LearnedTemplate {
  readonly template: NodeTemplate;
  /** Where nodes were seen in several zones: the labels that go with each. */
  readonly zones?: Readonly<Record<string, Labels>> | undefined;
  /** When the group's last node went. */
  readonly orphanedMs?: number | undefined;
  /** The first release stored none, and took whatever some node had for the group's. */
  readonly evidence?: Evidence | undefined;
}

/** A fact about the next node that its group's definition does not give, as it is shown to people. */
export interface LearnedFact {
  readonly id: string;
  /** `assumed`: most nodes have it, and none of this group was seen. */
  readonly source: FactSource | "assumed";
}
