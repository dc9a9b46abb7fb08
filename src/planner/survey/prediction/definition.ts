/** A group's definition can change while its nodes stay as they were made. */
import { digest } from "../../../model/digest.ts";
import type { NodeTemplate } from "../../../model/group.ts";
import { labelOf } from "../../../model/labels.ts";
import { type LearnedTemplate, labelFact, SIZE_FACT, taintFact } from "../../../model/prediction.ts";
import { obtain } from "../../../scheduling/memo.ts";
import type { Draft } from "../../draft.ts";
import type { Pool } from "../fleet.ts";
import { includesTaint, lastingTaints } from "../taints.ts";
import { withUsualLabels } from "./usual-labels.ts";

const digests = new WeakMap<NodeTemplate, { readonly whole: string; readonly size: string }>();

const sortedEntries = (record: object): unknown => Object.entries(record).sort(([a], [b]) => (a < b ? -1 : 1));

function digestsOf({ labels, capacity, allocatable, taints, attachLimits = {}, devices }: NodeTemplate) {
  const sizes = [capacity, allocatable, attachLimits].map(sortedEntries);
  const taintTexts = taints.map((taint) => JSON.stringify(taint)).sort();
  return {
    whole: digest(JSON.stringify([[sortedEntries(labels), ...sizes], taintTexts, devices])),
    size: digest(JSON.stringify([sizes, devices])),
  };
}

/** The definition, without passing taints and with the labels that every node gets. */
export function declaredTemplate(
  { cluster, settings }: Draft,
  { group: { template } }: Pool,
): NodeTemplate | undefined {
  if (!template) return undefined;
  const taints = lastingTaints(template.taints, settings.health);
  return { ...template, taints, labels: withUsualLabels(cluster, template.labels) };
}

/**
 * What nodes of an earlier definition still tell: the labels and taints that no definition gave them, which come from
 * the image or the kubelet's arguments. In all else the present definition wins.
 */
export function carryOver(learned: LearnedTemplate, declared: NodeTemplate, keepsSize: boolean): LearnedTemplate {
  const { template, evidence } = learned;
  const wasUndeclared = (fact: string): boolean => !evidence || fact in evidence.sources;
  const labels = Object.entries(template.labels).filter(
    ([key]) => labelOf(declared.labels, key) === undefined && wasUndeclared(labelFact(key)),
  );
  const taints = template.taints.filter(
    (taint) => !includesTaint(declared.taints, taint) && wasUndeclared(taintFact(taint)),
  );
  const facts = [...labels.map(([key]) => labelFact(key)), ...taints.map(taintFact)];
  if (keepsSize && wasUndeclared(SIZE_FACT)) facts.push(SIZE_FACT);
  const sources = Object.fromEntries(facts.map((fact) => [fact, "old-nodes" as const]));
  return {
    orphanedMs: learned.orphanedMs,
    template: {
      ...(keepsSize ? template : declared),
      labels: { ...Object.fromEntries(labels), ...declared.labels },
      varyingLabels: template.varyingLabels?.filter((key) => labelOf(declared.labels, key) === undefined),
      taints: [...declared.taints, ...taints],
      // A new definition may bring a new kubelet, or labels that a driver selects.
      declaredFeatures: undefined,
      csiDrivers: undefined,
    },
    evidence: evidence && { ...evidence, sources, bornMs: undefined },
  };
}

/** On a change of definition, gives up what was learned of the parts that it covers. */
export function noteDefinition(draft: Draft, pool: Pool): void {
  const { group, memory } = pool;
  if (!group.template) return;
  const { whole, size } = obtain(digests, group.template, () => digestsOf(group.template as NodeTemplate));
  const before = memory.definition;
  if (before?.digest === whole && before.size === size) return;
  const changed = before !== undefined && before.digest !== whole;
  memory.definition = { digest: whole, size, changedMs: changed ? draft.nowMs : (before?.changedMs ?? 0) };
  const declared = changed && declaredTemplate(draft, pool);
  if (!declared) return;
  memory.learned = memory.learned && carryOver(memory.learned, declared, before.size === size);
  memory.mispredictions = undefined;
  memory.trials = undefined;
}
