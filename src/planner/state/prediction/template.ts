/** A group's next node is predicted from its definition and corrected by its real nodes. */
import type { NodeTemplate } from "../../../model/group.ts";
import { labelOf } from "../../../model/labels.ts";
import {
  type FactSource,
  type LearnedFact,
  type LearnedTemplate,
  labelFact,
  SIZE_FACT,
  taintFact,
} from "../../../model/prediction.ts";
import { amountOf, CPU } from "../../../model/resources.ts";
import type { PlanContext } from "../../context.ts";
import type { NodeGroupState } from "../cluster-state.ts";
import { includesTaint, lastingTaints } from "../taints.ts";
import { learnCapabilities } from "./capabilities.ts";
import { carryOver } from "./definition.ts";
import { learnDevices, withDevices } from "./devices.ts";
import { learnLabels } from "./labels.ts";
import { isOfDefinition, type Samples, samplesOf, workingNodesOf } from "./samples.ts";
import { learnSize } from "./size.ts";
import { learnTaints } from "./taints.ts";
import { learnZones, variantsOf } from "./zones.ts";

/** The ids of the facts in which a template departs from the definition. */
function departuresOf(group: NodeGroupState, template: NodeTemplate, declared = group.declared): string[] {
  const { labels = {}, taints = [], allocatable = {} } = declared ?? {};
  const keys = Object.keys({ ...template.labels, ...group.reading.template?.labels });
  const isResized = Object.entries(template.allocatable).some(
    ([name, amount]) => !declared || (name in allocatable && amount !== allocatable[name]),
  );
  return [
    ...keys.filter((key) => labelOf(template.labels, key) !== labelOf(labels, key)).map(labelFact),
    ...template.taints.filter((taint) => !includesTaint(taints, taint)).map(taintFact),
    ...(isResized ? [SIZE_FACT] : []),
  ];
}

function learn(context: PlanContext, group: NodeGroupState, samples: Samples): LearnedTemplate {
  const { all, born, previous } = samples;
  const devices = learnDevices(context, group, all);
  const template = {
    ...learnLabels(samples),
    taints: learnTaints(context, group, samples),
    ...learnSize(context.cluster, group, samples),
    ...learnCapabilities(context.cluster, samples),
    ...(devices && { devices }),
  };
  // Only a node that was watched from its start confirms a fact. Any other may have been edited by hand.
  const sinceMs = previous?.evidence.sinceMs ?? context.nowMs;
  const confirming = born.find(
    ({ key, createdMs }) => createdMs >= sinceMs || context.stored.startups.get(key)?.keptTaints,
  );
  const sourceOf = (fact: string): FactSource =>
    confirming ? "birth" : (previous?.evidence.sources[fact] ?? "old-nodes");
  return {
    template,
    evidence: {
      sources: Object.fromEntries(departuresOf(group, template).map((fact) => [fact, sourceOf(fact)])),
      sinceMs,
      nodes: Math.max(all.length, previous?.evidence.nodes ?? 0),
      newestMs: Math.max(all[0].createdMs, previous?.evidence.newestMs ?? 0),
      bornMs: confirming?.createdMs ?? previous?.evidence.bornMs,
    },
  };
}

function relearn(context: PlanContext, group: NodeGroupState): LearnedTemplate | undefined {
  const { declared } = group;
  const { learned } = group.stored;
  const working = workingNodesOf(group);
  const current = working.filter((node) => isOfDefinition(context, group, node));
  const samples = samplesOf(context, current, learned);
  group.samples = samples?.all ?? [];
  if (samples) return { ...learn(context, group, samples), zones: learnZones(current, learned) };

  const outdated = learned?.evidence ? undefined : samplesOf(context, working);
  if (outdated && declared)
    return { ...carryOver(learn(context, group, outdated), declared, false), zones: learnZones(working, learned) };
  if (!learned || group.members.length > 0) return learned;
  const orphanedMs = learned.orphanedMs ?? context.nowMs;
  return context.nowMs < orphanedMs + context.settings.scaleUp.templateLifeMs ? { ...learned, orphanedMs } : undefined;
}

/** With nothing else to go by, even a cordoned or broken node shows the size of the next. */
function fromAnyNode(context: PlanContext, group: NodeGroupState): NodeTemplate | undefined {
  const nodes = group.members.map(({ node }) => node).filter((node) => amountOf(node.allocatable, CPU) > 0);
  const samples = samplesOf(context, nodes);
  return samples && learn(context, group, samples).template;
}

/** Sets the group's template and its variants, and remembers what its nodes show. */
export function predictTemplate(context: PlanContext, group: NodeGroupState): void {
  const learned = relearn(context, group);
  group.stored.learned = learned;
  if (learned) group.stored.forgottenTaints = undefined;
  // A taint that was learned may have been named in --status-taint since.
  const lasting = learned && {
    ...learned.template,
    taints: lastingTaints(learned.template.taints, context.settings.health),
  };
  const template = lasting ?? group.declared ?? fromAnyNode(context, group);
  group.variants = template ? variantsOf(group, withDevices(context, group, template)) : [];
  group.template = group.variants[0];
}

/** Each fact about the group's next node that its definition does not give. */
export function learnedFactsOf(group: NodeGroupState): LearnedFact[] {
  const { declared, reading } = group;
  const { learned } = group.stored;
  if (learned?.evidence) return Object.entries(learned.evidence.sources).map(([id, source]) => ({ id, source }));
  if (learned) return departuresOf(group, learned.template).map((id) => ({ id, source: "old-nodes" }));
  return declared ? departuresOf(group, declared, reading.template).map((id) => ({ id, source: "assumed" })) : [];
}
