/** A group's definition can change while its nodes stay as they were made. */
import { digest } from "../../../model/digest.ts";
import type { NodeTemplate } from "../../../model/group.ts";
import { labelOf } from "../../../model/labels.ts";
import { type LearnedTemplate, labelFact, SIZE_FACT, taintFact } from "../../../model/prediction.ts";
import { getOrCreate } from "../../../scheduling/memo.ts";
import type { PlanContext } from "../../context.ts";
import type { NodeGroupState } from "../cluster-state.ts";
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
export function declaredTemplate({ cluster, settings }: PlanContext, template: NodeTemplate): NodeTemplate {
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
export function noteDefinition(context: PlanContext, { reading, declared, stored }: NodeGroupState): void {
  if (!reading.template || !declared) return;
  const { whole, size } = getOrCreate(digests, reading.template, digestsOf);
  const before = stored.definition;
  if (before?.digest === whole && before.size === size) return;
  const changed = before !== undefined && before.digest !== whole;
  stored.definition = { digest: whole, size, changedMs: changed ? context.nowMs : (before?.changedMs ?? 0) };
  if (!changed) return;
  stored.learned = stored.learned && carryOver(stored.learned, declared, before.size === size);
  stored.mispredictions = undefined;
  stored.trials = undefined;
}
