import type { NodeTemplate } from "../../model/group.ts";
import {
  ARCH_LABEL,
  HOSTNAME_LABEL,
  INSTANCE_TYPE_LABEL,
  type Labels,
  labelOf,
  OS_LABEL,
  REGION_LABEL,
  ZONE_LABEL,
} from "../../model/labels.ts";
import { amountOf, CPU, PODS, type Resources } from "../../model/resources.ts";
import type { Taint } from "../../model/taints.ts";

const KUBELET_DEFAULT_PODS = 110;
const KUBE_PROXY: Resources = { [CPU]: 100 };

export interface TemplateParts {
  /** `linux` by default. */
  readonly os?: string | undefined;
  /** `amd64` by default. */
  readonly arch?: string | undefined;
  readonly instanceType?: string | undefined;
  readonly region?: string | undefined;
  readonly zone?: string | undefined;
  /** Also sets the deprecated `beta` twin of each label above. */
  readonly betaLabels?: boolean | undefined;
  /** These win over the labels above, and over their twins. */
  readonly labels?: Labels | undefined;
  /** Of two with one key and effect, the later wins. */
  readonly taints?: readonly Taint[] | undefined;
  /** Zero amounts are left out, and `pods` is 110 by default. */
  readonly capacity: Readonly<Record<string, number | undefined>>;
  /** What allocatable falls short of capacity by. */
  readonly reserved?: Resources | undefined;
  /** kube-proxy's 100m by default. */
  readonly staticRequests?: Resources | undefined;
}

function wellKnownLabels({
  os,
  arch,
  instanceType,
  region,
  zone,
  betaLabels,
  labels: stated = {},
}: TemplateParts): Labels {
  const rows = [
    [OS_LABEL, "beta.kubernetes.io/os", os || "linux"],
    [ARCH_LABEL, "beta.kubernetes.io/arch", arch || "amd64"],
    [INSTANCE_TYPE_LABEL, "beta.kubernetes.io/instance-type", instanceType],
    [REGION_LABEL, "failure-domain.beta.kubernetes.io/region", region],
    [ZONE_LABEL, "failure-domain.beta.kubernetes.io/zone", zone],
  ] as const;
  const labels: Record<string, string> = {};
  for (const [key, betaKey, found] of rows) {
    // A node has one value for both, so stating either one states its twin.
    const value = labelOf(stated, key) ?? labelOf(stated, betaKey) ?? found;
    if (value) labels[key] = value;
    if (value && betaLabels) labels[betaKey] = value;
  }
  return labels;
}

export function buildTemplate(parts: TemplateParts): NodeTemplate {
  const { [HOSTNAME_LABEL]: _hostname, ...labels } = { ...wellKnownLabels(parts), ...parts.labels };
  const stated = { ...parts.capacity, [PODS]: parts.capacity[PODS] ?? KUBELET_DEFAULT_PODS };
  const amounts = Object.entries(stated).filter((entry): entry is [string, number] => (entry[1] ?? 0) > 0);
  const left = amounts.map(([name, amount]) => [name, Math.max(0, amount - amountOf(parts.reserved ?? {}, name))]);
  return {
    labels,
    taints: [...new Map(parts.taints?.map((taint) => [`${taint.key}:${taint.effect}`, taint])).values()],
    capacity: Object.fromEntries(amounts),
    allocatable: Object.fromEntries(left),
    staticRequests: parts.staticRequests ?? KUBE_PROXY,
  };
}
