/**
 * Predicts the pod that a controller makes after an eviction. Its template may have changed since the running pod
 * was made, and admission may add to it again, so where the two differ the harder one is assumed.
 */
import type { Cluster } from "../../model/cluster.ts";
import { internShape } from "../../model/intern.ts";
import type { NodeSelectorTerm, Selector } from "../../model/labels.ts";
import type { Owner, Pod, PodShape } from "../../model/pod.ts";
import { amountOf, type Resources } from "../../model/resources.ts";
import { type Toleration, toleratesValue } from "../../model/taints.ts";
import { type Controller, ownerResourceOf, type WorkloadTemplate } from "../../model/workloads.ts";
import { getOrCreate } from "../../scheduling/memo.ts";

/** The API server gives these to every pod. */
const DEFAULT_TOLERATIONS = /^node\.kubernetes\.io\/(not-ready|unreachable|memory-pressure)$/;

// A pass asks for every pod, and a key that is built anew must be hashed anew.
const controllerKeys = new WeakMap<Owner, { readonly namespace: string; readonly key: string }>();

export function controllerOf(
  cluster: Cluster,
  { shape: { namespace }, traits: { owner } }: Pod,
): Controller | undefined {
  const kind = ownerResourceOf(owner);
  if (!owner || !kind || kind === "daemonsets") return undefined;
  let known = controllerKeys.get(owner);
  if (known?.namespace !== namespace)
    controllerKeys.set(owner, (known = { namespace, key: `${namespace}/${owner.name}` }));
  return cluster.get(kind, known.key);
}

const larger = (a: Resources, b: Resources): Resources =>
  Object.fromEntries(Object.keys({ ...a, ...b }).map((name) => [name, Math.max(amountOf(a, name), amountOf(b, name))]));

const union = <Item>(a: readonly Item[], b: readonly Item[]): Item[] => [
  ...new Map([...a, ...b].map((item) => [JSON.stringify(item), item])).values(),
];

/** Whether `b` tolerates every value that `a` does. */
function isWithin(a: Toleration, b: Toleration): boolean {
  if (a.operator === "Equal" || b.operator === "Exists") return toleratesValue(b, a.value);
  return a.operator === b.operator && (a.value === b.value || toleratesValue(b, a.value));
}

/** A toleration of only such taints as both tolerate, if there is one. */
function overlapOf(a: Toleration, b: Toleration): Toleration[] {
  const differ = (field: "key" | "effect"): boolean => a[field] !== "" && b[field] !== "" && a[field] !== b[field];
  if (differ("key") || differ("effect")) return [];
  const narrower = isWithin(a, b) ? a : isWithin(b, a) ? b : undefined;
  if (!narrower) return [];
  const { operator, value } = narrower;
  return [{ key: a.key || b.key, operator, value, effect: a.effect || b.effect }];
}

/** Admission also adds a toleration for each extended resource that a pod requests. */
function commonTolerations(running: PodShape, next: PodShape): Toleration[] {
  const isAdmitted = ({ key }: Toleration): boolean =>
    DEFAULT_TOLERATIONS.test(key) || amountOf(next.requests, key) > 0;
  const common = running.tolerations.flatMap((own) =>
    isAdmitted(own) ? [own] : next.tolerations.flatMap((other) => overlapOf(own, other)),
  );
  return union(common, []);
}

/** The node must suit both. For a label that the template names, its word replaces the running pod's. */
function nodeRules(running: PodShape, { shape: next, nodeName }: WorkloadTemplate): Partial<PodShape> {
  const stated = next.nodeAffinity?.flatMap(({ labels }) => labels.map(({ key }) => key)) ?? [];
  const isOpen = (key: string): boolean => !stated.includes(key) && !Object.hasOwn(next.nodeSelector, key);
  const pin: Selector = nodeName === undefined ? [] : [{ key: "metadata.name", operator: "In", values: [nodeName] }];
  const anyNode: NodeSelectorTerm[] = [{ labels: [], fields: [] }];
  const terms = (next.nodeAffinity ?? anyNode).flatMap((term) =>
    (running.nodeAffinity ?? anyNode).map(({ labels, fields }) => ({
      labels: [...term.labels, ...labels.filter(({ key }) => isOpen(key))],
      fields: [...(term.fields.length + pin.length > 0 ? term.fields : fields), ...pin],
    })),
  );
  const isFree = !next.nodeAffinity && terms.some(({ labels, fields }) => labels.length + fields.length === 0);
  const selected = Object.entries(running.nodeSelector).filter(([key]) => isOpen(key));
  return {
    nodeSelector: { ...Object.fromEntries(selected), ...next.nodeSelector },
    nodeAffinity: isFree ? undefined : union(terms, []),
  };
}

/** In a pod that was made from this very template, what the template lacks came from admission and will come again. */
function harderShape(running: PodShape, template: WorkloadTemplate, isUpToDate: boolean): PodShape {
  const next = template.shape;
  const harder = internShape({
    ...running,
    requests: larger(running.requests, next.requests),
    scoringRequests: larger(running.scoringRequests, next.scoringRequests),
    ...nodeRules(running, template),
    ...(next.requiredFeatures && { requiredFeatures: union(running.requiredFeatures ?? [], next.requiredFeatures) }),
    ...(!isUpToDate && {
      tolerations: commonTolerations(running, next),
      hostPorts: union(running.hostPorts, next.hostPorts),
      affinity: union(running.affinity, next.affinity),
      antiAffinity: union(running.antiAffinity, next.antiAffinity),
      spread: union(running.spread, next.spread),
      inlineDisks: union(running.inlineDisks, next.inlineDisks),
    }),
  });
  return harder.id === running.id ? running : harder;
}

const shapes = new WeakMap<WorkloadTemplate, Map<string, PodShape>>();

/** It keeps the pod's key, name and node, by which its volumes and devices are found. */
export function recreatedPod(cluster: Cluster, pod: Pod): Pod {
  const template = controllerOf(cluster, pod)?.template;
  if (!template) return pod;
  const isUpToDate = template.revision !== undefined && Object.values(pod.labels).includes(template.revision);
  const known = getOrCreate(shapes, template, () => new Map());
  const shape = getOrCreate(known, `${pod.shape.id} ${isUpToDate}`, () => harderShape(pod.shape, template, isUpToDate));
  const added = (template.claims ?? []).filter((claim) => !pod.volumes.some((use) => use.claim === claim));
  const relabelled = Object.entries(template.labels).some(([key, value]) => pod.labels[key] !== value);
  if (shape === pod.shape && added.length === 0 && !relabelled) return pod;
  const labels = relabelled ? { ...pod.labels, ...template.labels } : pod.labels;
  return { ...pod, shape, labels, volumes: [...pod.volumes, ...added.map((claim) => ({ claim, ephemeral: false }))] };
}
