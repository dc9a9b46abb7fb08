/** A group's next node is predicted from its definition and corrected by its real nodes. */
import { digest } from "../../model/digest.ts";
import type { NodeTemplate } from "../../model/group.ts";
import { HOSTNAME_LABEL, INSTANCE_TYPE_LABEL, type Labels, labelOf } from "../../model/labels.ts";
import type { Node } from "../../model/node.ts";
import { amountOf, type Resources, sumResources } from "../../model/resources.ts";
import type { Draft } from "../draft.ts";
import { learnDevices } from "./devices.ts";
import type { Pool } from "./fleet.ts";
import { includesTaint, lastingTaints } from "./taints.ts";
import { withUsualLabels } from "./usual-labels.ts";

/** Enough nodes to tell what they share from what one was given by hand. */
const MOST_SAMPLES = 20;

const digests = new WeakMap<NodeTemplate, string>();

function digestOf(template: NodeTemplate): string {
  let known = digests.get(template);
  if (known === undefined) {
    const { labels, capacity, allocatable, taints, attachLimits = {}, devices } = template;
    const sorted = [labels, capacity, allocatable, attachLimits].map((record) =>
      Object.entries(record).sort(([a], [b]) => (a < b ? -1 : 1)),
    );
    known = digest(JSON.stringify([sorted, taints.map((taint) => JSON.stringify(taint)).sort(), devices]));
    digests.set(template, known);
  }
  return known;
}

/** A changed definition voids all that was learned under the old one. */
export function noteDefinition(draft: Draft, { group, memory }: Pool): void {
  if (!group.template) return;
  const current = digestOf(group.template);
  if (memory.definition?.digest === current) return;
  const changed = memory.definition !== undefined;
  memory.definition = { digest: current, changedMs: changed ? draft.nowMs : 0 };
  if (!changed) return;
  memory.learned = undefined;
  memory.mispredictions = undefined;
}

/** The nodes that show what the definition makes, newest first. */
function samplesOf(draft: Draft, { group, memory, members }: Pool): Node[] {
  const type = group.template && labelOf(group.template.labels, INSTANCE_TYPE_LABEL);
  const isOfDefinition = (node: Node): boolean =>
    node.createdMs >= (memory.definition?.changedMs ?? 0) &&
    (type === undefined ||
      draft.memory.arrivals.has(node.key) ||
      (labelOf(node.labels, INSTANCE_TYPE_LABEL) ?? type) === type);
  return members
    .filter(({ node, state }) => state === "ready" && !node.unschedulable && isOfDefinition(node))
    .map(({ node }) => node)
    .sort((a, b) => b.createdMs - a.createdMs)
    .slice(0, MOST_SAMPLES);
}

/** The least that any node offers. A device that some nodes lack is taken as passing trouble with its plugin. */
function leastOf(offers: readonly Resources[], declared: Resources = {}): Resources {
  const least: Record<string, number> = {};
  for (const offer of new Set(offers)) {
    for (const [name, amount] of Object.entries(offer)) {
      if (amount > 0) least[name] = Math.min(least[name] ?? amount, amount);
    }
  }
  return { ...declared, ...least };
}

function sharedLabels(newest: Node, samples: readonly Node[]): Labels {
  const isShared = ([key]: [string, string]): boolean =>
    key !== HOSTNAME_LABEL && samples.every(({ labels }) => labelOf(labels, key) !== undefined);
  return Object.fromEntries(Object.entries(newest.labels).filter(isShared));
}

function learn(draft: Draft, newest: Node, samples: readonly Node[], declared: NodeTemplate | undefined): NodeTemplate {
  const { cluster, settings } = draft;
  const staticPods = [...cluster.loadOf(newest.key).pods].filter(({ traits }) => traits.mirror);
  const limits = samples.map(({ key }) => cluster.get("csinodes", key)?.attachLimits ?? {});
  const taints = lastingTaints(newest.taints, settings.health);
  return {
    labels: sharedLabels(newest, samples),
    taints: taints.filter((taint) => samples.every((node) => includesTaint(node.taints, taint))),
    capacity: leastOf(
      samples.map((node) => node.capacity),
      declared?.capacity,
    ),
    allocatable: leastOf(
      samples.map((node) => node.allocatable),
      declared?.allocatable,
    ),
    staticRequests: sumResources(staticPods.map(({ shape }) => shape.requests)),
    attachLimits: leastOf(limits, declared?.attachLimits),
  };
}

export function predictTemplate(draft: Draft, pool: Pool): NodeTemplate | undefined {
  const { memory } = pool;
  const declared = pool.group.template;
  const samples = samplesOf(draft, pool);
  if (samples[0]) {
    const devices = learnDevices(draft, pool, samples);
    memory.learned = { template: { ...learn(draft, samples[0], samples, declared), ...(devices && { devices }) } };
  } else if (memory.learned) {
    const orphanedMs = memory.learned.orphanedMs ?? draft.nowMs;
    const alive = draft.isBefore(orphanedMs + draft.settings.grow.templateLifeMs);
    memory.learned = alive ? { ...memory.learned, orphanedMs } : undefined;
  }
  if (memory.learned) return memory.learned.template;

  if (declared) {
    const taints = lastingTaints(declared.taints, draft.settings.health);
    return { ...declared, taints, labels: withUsualLabels(draft.cluster, declared.labels) };
  }
  // With nothing else to go by, even a cordoned or broken node shows the size of the next.
  const any = pool.members.find(({ node }) => amountOf(node.allocatable, "cpu") > 0)?.node;
  return any && learn(draft, any, [any], undefined);
}
