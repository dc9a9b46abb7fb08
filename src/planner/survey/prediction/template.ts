/** A group's next node is predicted from its definition and corrected by its real nodes. */
import type { NodeTemplate } from "../../../model/group.ts";
import { labelOf } from "../../../model/labels.ts";
import type { Node } from "../../../model/node.ts";
import {
  type FactSource,
  type LearnedFact,
  type LearnedTemplate,
  labelFact,
  SIZE_FACT,
  taintFact,
} from "../../../model/prediction.ts";
import { amountOf, CPU } from "../../../model/resources.ts";
import type { Draft } from "../../draft.ts";
import type { Pool } from "../fleet.ts";
import { includesTaint, lastingTaints } from "../taints.ts";
import { learnCapabilities } from "./capabilities.ts";
import { carryOver, declaredTemplate } from "./definition.ts";
import { learnDevices, withDevices } from "./devices.ts";
import { learnLabels } from "./labels.ts";
import { isOfDefinition, type Samples, samplesOf, workingNodesOf } from "./samples.ts";
import { learnSize } from "./size.ts";
import { learnTaints } from "./taints.ts";
import { learnZones, variantsOf } from "./zones.ts";

/** The ids of the facts in which a template departs from the definition. */
function departuresOf({ group }: Pool, template: NodeTemplate, declared: NodeTemplate | undefined): string[] {
  const { labels = {}, taints = [], allocatable = {} } = declared ?? {};
  const keys = Object.keys({ ...template.labels, ...group.template?.labels });
  const isResized = Object.entries(template.allocatable).some(
    ([name, amount]) => !declared || (name in allocatable && amount !== allocatable[name]),
  );
  return [
    ...keys.filter((key) => labelOf(template.labels, key) !== labelOf(labels, key)).map(labelFact),
    ...template.taints.filter((taint) => !includesTaint(taints, taint)).map(taintFact),
    ...(isResized ? [SIZE_FACT] : []),
  ];
}

function learn(draft: Draft, pool: Pool, samples: Samples, declared: NodeTemplate | undefined): LearnedTemplate {
  const { all, born, previous } = samples;
  const devices = learnDevices(draft, pool, all);
  const template = {
    ...learnLabels(samples),
    taints: learnTaints(draft, pool, samples, declared),
    ...learnSize(draft.cluster, samples, declared, (pool.group.instanceTypes?.length ?? 0) > 1),
    ...learnCapabilities(draft.cluster, samples),
    ...(devices && { devices }),
  };
  // A young node at first sight may have been changed since its start, so only one that came later confirms a fact.
  const sinceMs = previous?.evidence.sinceMs ?? draft.nowMs;
  const witness = born.find(({ key, createdMs }) => createdMs >= sinceMs || draft.memory.arrivals.get(key)?.keptTaints);
  const sourceOf = (fact: string): FactSource =>
    witness ? "birth" : (previous?.evidence.sources[fact] ?? "old-nodes");
  return {
    template,
    evidence: {
      sources: Object.fromEntries(departuresOf(pool, template, declared).map((fact) => [fact, sourceOf(fact)])),
      sinceMs,
      nodes: Math.max(all.length, previous?.evidence.nodes ?? 0),
      newestMs: Math.max(all[0].createdMs, previous?.evidence.newestMs ?? 0),
      bornMs: witness?.createdMs ?? previous?.evidence.bornMs,
    },
  };
}

function relearn(draft: Draft, pool: Pool, declared: NodeTemplate | undefined): LearnedTemplate | undefined {
  const { learned } = pool.memory;
  const working = workingNodesOf(pool);
  const current = working.filter((node) => isOfDefinition(draft, pool, node));
  const samples = samplesOf(draft, current, learned);
  pool.samples = samples?.all ?? [];
  if (samples) return { ...learn(draft, pool, samples, declared), zones: learnZones(current, learned) };

  const outdated = learned?.evidence ? undefined : samplesOf(draft, working);
  if (outdated && declared) {
    return {
      ...carryOver(learn(draft, pool, outdated, declared), declared, false),
      zones: learnZones(working, learned),
    };
  }
  if (!learned || pool.members.length > 0) return learned;
  const orphanedMs = learned.orphanedMs ?? draft.nowMs;
  return draft.isBefore(orphanedMs + draft.settings.grow.templateLifeMs) ? { ...learned, orphanedMs } : undefined;
}

/** With nothing else to go by, even a cordoned or broken node shows the size of the next. */
function fromAnyNode(draft: Draft, pool: Pool): NodeTemplate | undefined {
  const nodes: Node[] = pool.members.map(({ node }) => node).filter((node) => amountOf(node.allocatable, CPU) > 0);
  const samples = samplesOf(draft, nodes);
  return samples && learn(draft, pool, samples, undefined).template;
}

/** Sets the pool's template and its variants, and remembers what its nodes show. */
export function predictTemplate(draft: Draft, pool: Pool): void {
  const declared = declaredTemplate(draft, pool);
  const learned = relearn(draft, pool, declared);
  pool.memory.learned = learned;
  if (learned) pool.memory.forgottenTaints = undefined;
  // A taint that was learned may have been named in --status-taint since.
  const lasting = learned && {
    ...learned.template,
    taints: lastingTaints(learned.template.taints, draft.settings.health),
  };
  const template = withDevices(draft, pool, lasting ?? declared ?? fromAnyNode(draft, pool));
  pool.variants = template ? variantsOf(pool, template) : [];
  pool.template = pool.variants[0];
}

/** Each fact about the pool's next node that its definition does not give. */
export function learnedFactsOf(draft: Draft, pool: Pool): LearnedFact[] {
  const { learned } = pool.memory;
  if (learned?.evidence) return Object.entries(learned.evidence.sources).map(([id, source]) => ({ id, source }));
  if (learned)
    return departuresOf(pool, learned.template, declaredTemplate(draft, pool)).map((id) => ({
      id,
      source: "old-nodes",
    }));
  const declared = declaredTemplate(draft, pool);
  return declared ? departuresOf(pool, declared, pool.group.template).map((id) => ({ id, source: "assumed" })) : [];
}
