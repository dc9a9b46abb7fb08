/** Holds what each group declares against its real nodes: a group at zero has only its declaration to go by. */

import type { NodeTemplate } from "../../model/group.ts";
import { labelOf } from "../../model/labels.ts";
import type { Node } from "../../model/node.ts";
import type { GroupStatus, Plan } from "../../model/plan.ts";
import { taintFact } from "../../model/prediction.ts";
import { formatAmount } from "../../model/quantity.ts";
import { amountOf, CPU, MEMORY, PODS } from "../../model/resources.ts";
import type { Taint } from "../../model/taints.ts";
import { withUsualLabels } from "../../planner/state/prediction/usual-labels.ts";
import { includesTaint, lastingTaints } from "../../planner/state/taints.ts";
import { FACT_SOURCES, forgetCure } from "../../report/wording/group.ts";
import { counted, failureText, someOf } from "../../report/wording/phrases.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import type { Situation } from "../situation.ts";
import type { Finding } from "./finding.ts";

/** The kubelet and the system keep a few percent of any machine. */
const TOLERATED_SHARE = 0.05;

type Complaint = readonly [message: string, fix: string | undefined, level?: Finding["level"]];

const taintText = ({ key, value, effect }: Taint): string => `${key}${value && `=${value}`}:${effect}`;

function* resourceGaps(declared: NodeTemplate, nodes: readonly Node[], hint: string): Generator<Complaint> {
  const all = [declared, ...nodes].flatMap(({ allocatable }) => Object.keys(allocatable));
  for (const name of new Set([CPU, MEMORY, PODS, ...all.filter((key) => key.includes("/"))])) {
    const promised = amountOf(declared.allocatable, name);
    const real = nodes.reduce((most, node) => Math.max(most, amountOf(node.allocatable, name)), 0);
    if (Math.abs(promised - real) <= TOLERATED_SHARE * Math.max(promised, real)) continue;
    const effect =
      promised > real ? "a node may be bought for a pod that does not fit it" : "a pod that would fit may get no node";
    const amounts = `declares ${formatAmount(name, promised)} and its nodes offer ${formatAmount(name, real)}`;
    yield [`${amounts}, so from zero ${effect}`, `declare ${formatAmount(name, real)}${hint}`];
  }
}

/** The label keys that some pod's node selector or required node affinity reads. */
function selectedLabels({ snapshot: { cluster } }: Situation): Set<string> {
  const shapes = new Set(Array.from(cluster.all("pods").values(), ({ shape }) => shape));
  return new Set(
    [...shapes].flatMap(({ nodeSelector, nodeAffinity = [] }) => [
      ...Object.keys(nodeSelector),
      ...nodeAffinity.flatMap(({ labels }) => labels.map(({ key }) => key)),
    ]),
  );
}

function* labelGaps(
  declared: NodeTemplate,
  nodes: readonly Node[],
  selected: ReadonlySet<string>,
): Generator<Complaint> {
  for (const key of new Set([...Object.keys(declared.labels), ...selected])) {
    const promised = labelOf(declared.labels, key);
    const [real, other] = new Set(nodes.map(({ labels }) => labelOf(labels, key)));
    if (nodes.some(({ labels }) => labelOf(labels, key) === promised)) continue;
    if (promised !== undefined && (real !== undefined || selected.has(key))) {
      const found = real === undefined ? "lack it" : `have ${key}=${real}`;
      yield [`declares the label ${key}=${promised} and its nodes ${found}`, "make the two agree"];
    } else if (promised === undefined && other === undefined && !key.endsWith("/hostname")) {
      yield [
        `does not declare ${key}=${real}, which its nodes have and pods select by, so from zero such pods get no node`,
        "declare the label on the group",
      ];
    }
  }
}

function* taintGaps(declared: readonly Taint[], real: readonly (readonly Taint[])[]): Generator<Complaint> {
  for (const taint of declared) {
    if (real.some((taints) => includesTaint(taints, taint))) continue;
    yield [
      `declares the taint ${taintText(taint)}, which its nodes lack`,
      "drop it from the group, or taint the nodes",
    ];
  }
}

/** A learned taint keeps pods from the group even when it has no node left to compare with. */
function* learnedTaints({ group, template, learned = [] }: GroupStatus): Generator<Complaint> {
  for (const taint of template?.taints ?? []) {
    const source = learned.find(({ id }) => id === taintFact(taint))?.source;
    if (!source) continue;
    yield [
      `does not declare the taint ${taintText(taint)}, which is expected on its next node (${FACT_SOURCES[source]})`,
      `declare the taint on the group; or, if new nodes would not have it, ${forgetCure(group.id)}`,
    ];
  }
}

/** The other facts that the definition does not give, by their source. */
function otherLearnedFacts({ group, learned = [] }: GroupStatus): Finding[] {
  return Object.entries(FACT_SOURCES).flatMap(([source, phrase]): Finding[] => {
    const facts = learned.filter((fact) => fact.source === source && !fact.id.startsWith("taint:"));
    const names = facts.map(({ id }) => id.replace(":", " ")).join(", ");
    return facts.length > 0
      ? [{ area: "Groups", level: "ok", message: `${group.id}, not declared but ${phrase}: ${names}` }]
      : [];
  });
}

function* stateFaults({ group, counts, backoff, healthy }: GroupStatus): Generator<Complaint> {
  const { error, warnings, target, min, max } = group;
  for (const warning of warnings) yield [`is misconfigured: ${warning}`, undefined];
  if (error !== undefined)
    return yield [`cannot be read: ${error}`, "check the group and the cloud's rights to it", "problem"];
  if (backoff) yield [`failed to grow: ${failureText(backoff.failure)}`, undefined];
  if (!healthy)
    yield [`has ${counted(counts.unready, "unready node")}, and does not grow`, "repair or delete them", "problem"];
  if (counts.longUnregistered > 0) {
    yield [
      `has ${counted(counts.longUnregistered, "machine")} that never joined`,
      "check their start-up logs and provider ids",
    ];
  }
  if (target < min || target > max)
    yield [`has ${target} nodes, outside its bounds of ${min} to ${max}`, "resize it or move the bounds"];
}

export function checkGroups(situation: Situation, plan: Plan): Finding[] {
  const {
    snapshot: { cluster, cloud },
    settings: { health },
    origin,
  } = situation;
  const declaresNothing = origin.groups === "labels" || origin.groups === "cluster-autoscaler";
  if (declaresNothing) {
    return [{ area: "Groups", level: "skipped", message: "Templates come from the cloud, so none was checked" }];
  }
  const ready = new Map<string | undefined, Node[]>();
  for (const [name, { group, state }] of plan.nodes) {
    const node = cluster.get("nodes", name);
    if (node && state === "ready") getOrCreate(ready, group, () => []).push(node);
  }
  const selected = selectedLabels(situation);
  const hint = cloud.resourceHint ? ` with ${cloud.resourceHint}` : "";

  function* complaintsAbout(status: GroupStatus, nodes: readonly Node[]): Generator<Complaint> {
    yield* stateFaults(status);
    yield* learnedTaints(status);
    const { template, min, error } = status.group;
    if (!template && min === 0 && error === undefined) {
      yield [
        "declares no node, so it cannot grow from zero",
        `declare its CPU and memory${hint}`,
        nodes.length > 0 ? "warning" : "problem",
      ];
    }
    if (!template || nodes.length === 0) return;
    yield* resourceGaps(template, nodes, hint);
    yield* labelGaps({ ...template, labels: withUsualLabels(cluster, template.labels) }, nodes, selected);
    yield* taintGaps(
      lastingTaints(template.taints, health),
      nodes.map(({ taints }) => lastingTaints(taints, health)),
    );
  }

  const verdictsOn = (status: GroupStatus): Finding[] => {
    const { id, template } = status.group;
    const nodes = ready.get(id) ?? [];
    const complaints = [...complaintsAbout(status, nodes)];
    if (complaints.length > 0) {
      return complaints.map(([message, fix, level = "warning"]) => ({
        area: "Groups",
        level,
        message: `${id} ${message}`,
        fix,
      }));
    }
    if (nodes.length === 0)
      return [{ area: "Groups", level: "skipped", message: `${id} has no ready node to compare with` }];
    const verdict = template ? "agrees with" : "is predicted from";
    return [{ area: "Groups", level: "ok", message: `${id} ${verdict} its ${counted(nodes.length, "node")}` }];
  };
  const findings = plan.groups.flatMap((status) => [...verdictsOn(status), ...otherLearnedFacts(status)]);
  const unmanaged = ready.get(undefined)?.map(({ key }) => key) ?? [];
  if (unmanaged.length === 0) return findings;
  return [
    ...findings,
    { area: "Groups", level: "skipped", message: `In no group, and never removed: ${someOf(unmanaged)}` },
  ];
}
