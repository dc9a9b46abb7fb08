import type { NodeTemplate } from "../../model/group.ts";
import type { Labels } from "../../model/labels.ts";
import { CPU, EPHEMERAL_STORAGE, MEMORY, PODS } from "../../model/resources.ts";
import { parseLabelList, parseQuantity, parseTaint, parseTaintList } from "../shared/declared.ts";
import { parseCount } from "../shared/syntax.ts";
import { buildTemplate } from "../shared/template.ts";
import type { InfrastructureReading } from "./infrastructure.ts";
import type { ScalableObject } from "./scalables.ts";

export const CAPACITY_PREFIX = "capacity.cluster-autoscaler.kubernetes.io/";

/** The labels that Cluster API copies from a Machine to its node. */
const SYNCED_LABEL =
  /^(node-role\.kubernetes\.io|([^/]+\.)?(node-restriction\.kubernetes\.io|node\.cluster\.x-k8s\.io))(\/|$)/;

function attachLimitsOf(text: string, where: string, warnings: string[]): Record<string, number> {
  const limits = Object.entries(parseLabelList(text, where, warnings)).flatMap(([driver, value]) => {
    const limit = parseCount(value);
    if (limit === undefined) warnings.push(`${where}: the limit of ${driver} is ignored; expected a whole number`);
    return limit ? [[driver, limit] as const] : [];
  });
  return Object.fromEntries(limits);
}

/** The group's next node, from its annotations over its infrastructure template. It needs the CPU and the memory. */
export function templateOf(
  { metadata, spec }: ScalableObject,
  infrastructure: InfrastructureReading,
  defaultArch: string,
  warnings: string[],
): NodeTemplate | undefined {
  const where = (suffix: string): string => `annotation ${CAPACITY_PREFIX}${suffix}`;
  const text = (suffix: string): string => metadata?.annotations?.[CAPACITY_PREFIX + suffix]?.trim() ?? "";
  const amount = (resource: string, suffix: string): number | undefined =>
    text(suffix) ? parseQuantity(resource, text(suffix), where(suffix), warnings) : undefined;

  const [gpuType, driver, gpus] = [text("gpu-type"), text("dra-driver"), amount("gpu", "gpu-count")];
  if (gpus && !gpuType && !driver) warnings.push(`${where("gpu-count")}: it is ignored without gpu-type or dra-driver`);
  const published = Object.entries(infrastructure.capacity ?? {}).map(
    ([name, value]) => [name, parseQuantity(name, String(value), `status.capacity.${name}`, warnings)] as const,
  );
  const declared = [
    [CPU, amount(CPU, "cpu")],
    [MEMORY, amount(MEMORY, "memory")],
    [EPHEMERAL_STORAGE, amount(EPHEMERAL_STORAGE, "ephemeral-disk")],
    [PODS, amount(PODS, "maxPods")],
    [gpuType, gpuType ? gpus : undefined],
  ] as const;
  const capacity = Object.fromEntries([...published, ...declared].filter(([, value]) => value !== undefined));
  if (!capacity[CPU] || !capacity[MEMORY]) return undefined;

  const machineLabels: Labels = spec?.template?.metadata?.labels ?? {};
  const machineTaints = (spec?.template?.spec?.taints ?? []).flatMap(
    ({ key = "", value = "", effect = "" }) =>
      parseTaint(`${key}=${value}:${effect}`, "spec.template.spec.taints", warnings) ?? [],
  );
  const attachLimits = attachLimitsOf(text("csi-driver"), where("csi-driver"), warnings);
  return {
    ...buildTemplate({
      os: infrastructure.nodeInfo?.operatingSystem,
      arch: infrastructure.nodeInfo?.architecture || defaultArch,
      labels: {
        ...Object.fromEntries(Object.entries(machineLabels).filter(([key]) => SYNCED_LABEL.test(key))),
        ...parseLabelList(text("labels"), where("labels"), warnings),
      },
      taints: [...machineTaints, ...parseTaintList(text("taints"), where("taints"), warnings)],
      capacity,
      // Here kube-proxy is a DaemonSet, if there is one, and those are counted already.
      staticRequests: {},
    }),
    ...(Object.keys(attachLimits).length > 0 && { attachLimits }),
    ...(driver && gpus ? { devices: [{ driver, count: gpus, attributes: { type: "gpu" } }] } : {}),
  };
}
