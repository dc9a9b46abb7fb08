import type { CloudTraits, NodeTemplate } from "../../model/group.ts";
import { HOSTNAME_LABEL, type Labels, labelOf, REGION_LABEL, ZONE_LABEL } from "../../model/labels.ts";
import { amountOf, MEMORY, type Resources, sumResources } from "../../model/resources.ts";
import type { Balancing } from "../../model/settings.ts";
import type { NodeGroupOption } from "./fit-matrix.ts";

const ALWAYS_IGNORED = [
  HOSTNAME_LABEL,
  ZONE_LABEL,
  REGION_LABEL,
  "failure-domain.beta.kubernetes.io/zone",
  "failure-domain.beta.kubernetes.io/region",
  "beta.kubernetes.io/fluentd-ds-ready",
  "kops.k8s.io/instancegroup",
];

const isNear = (a: number, b: number, ratio: number): boolean => Math.abs(a - b) <= ratio * Math.max(a, b);

function areNear(a: Resources, b: Resources, ratioOf: (resource: string) => number): boolean {
  return Object.keys({ ...a, ...b }).every((name) => isNear(amountOf(a, name), amountOf(b, name), ratioOf(name)));
}

const shareLabel = (a: Labels, b: Labels, key: string): boolean =>
  labelOf(a, key) !== undefined && labelOf(a, key) === labelOf(b, key);

function deviceCounts({ devices = [] }: NodeTemplate): Resources {
  return sumResources(devices.map(({ driver, count }) => ({ [driver]: count })));
}

/** Whether a scale-up may be shared between two groups. */
export function areSimilar(
  first: NodeGroupOption,
  second: NodeGroupOption,
  balancing: Balancing,
  cloud: CloudTraits,
): boolean {
  // Real nodes report more than any definition does, so a group that has had none is compared by the definitions.
  const [declaredA, declaredB] = [first.group.reading.template, second.group.reading.template];
  const isLikeForLike = Boolean(first.group.stored.learned) === Boolean(second.group.stored.learned);
  const byDefinition = !isLikeForLike && declaredA !== undefined && declaredB !== undefined;
  const [a, b] = byDefinition ? [declaredA, declaredB] : [first.template, second.template];
  if (balancing.labels.length > 0)
    return balancing.labels.every((key) => shareLabel(first.template.labels, second.template.labels, key));
  if (cloud.poolLabel !== undefined && shareLabel(a.labels, b.labels, cloud.poolLabel)) return true;

  const ignored = new Set([...ALWAYS_IGNORED, ...cloud.balancingIgnoredLabels, ...balancing.ignoredLabels]);
  // CSI drivers repeat the zone under keys of their own.
  const isIgnored = (key: string): boolean =>
    ignored.has(key) || key.endsWith("/zone") || [a, b].some(({ varyingLabels }) => varyingLabels?.includes(key));
  return (
    areNear(a.capacity, b.capacity, (name) => (name === MEMORY ? balancing.memoryRatio : 0)) &&
    areNear(deviceCounts(a), deviceCounts(b), () => 0) &&
    areNear(a.allocatable, b.allocatable, () => balancing.allocatableRatio) &&
    (byDefinition || first.capacity.every((free, r) => isNear(free, second.capacity[r] ?? 0, balancing.freeRatio))) &&
    Object.keys({ ...a.labels, ...b.labels }).every((key) => isIgnored(key) || shareLabel(a.labels, b.labels, key))
  );
}
