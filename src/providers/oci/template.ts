import type { NodeTemplate } from "../../model/group.ts";
import { labelOf } from "../../model/labels.ts";
import { GIB } from "../../model/quantity.ts";
import { CPU, EPHEMERAL_STORAGE, MEMORY, NVIDIA_GPU, PODS } from "../../model/resources.ts";
import type { Taint } from "../../model/taints.ts";
import { parseQuantity } from "../shared/declared.ts";
import { buildTemplate } from "../shared/template.ts";
import { parseKubeletArguments } from "./kubelet-arguments.ts";
import { type Blueprint, type Pool, parseOcid } from "./pool.ts";
import type { Hardware } from "./shapes.ts";

export const FAULT_DOMAIN_LABEL = "oci.oraclecloud.com/fault-domain";
const DISK_TAG = "cluster-autoscaler/node-ephemeral-storage";
// The boot volume of Oracle's Linux images, unless a size is asked for.
const DEFAULT_BOOT_VOLUME_GIB = 47;

/** The part of an availability domain's name before the colon is particular to the tenancy. */
export const zonesOf = ({ availabilityDomains = [] }: Blueprint): string[] =>
  availabilityDomains.map((name) => name.slice(name.indexOf(":") + 1));

export function templateOf(pool: Pool, blueprint: Blueprint, hardware: Hardware, warnings: string[]): NodeTemplate {
  const kubelet = parseKubeletArguments(blueprint.kubeletArguments ?? "", warnings);
  const diskTag = labelOf(pool.freeformTags, DISK_TAG);
  const taggedDisk = diskTag ? parseQuantity(EPHEMERAL_STORAGE, diskTag, `tag ${DISK_TAG}`, warnings) : undefined;
  const gpu = /\.GPU\.MI\d/.test(blueprint.shape) ? "amd.com/gpu" : NVIDIA_GPU;
  const gpuTaints: Taint[] = hardware.gpus > 0 ? [{ key: gpu, value: "", effect: "NoSchedule" }] : [];
  return buildTemplate({
    arch: hardware.arch,
    instanceType: blueprint.shape,
    region: parseOcid(pool.id)?.region,
    zone: zonesOf(blueprint)[0],
    betaLabels: true,
    labels: {
      ...(blueprint.faultDomain && { [FAULT_DOMAIN_LABEL]: blueprint.faultDomain }),
      ...blueprint.labels,
      ...kubelet.labels,
    },
    taints: [...gpuTaints, ...(blueprint.taints ?? []), ...kubelet.taints],
    capacity: {
      [CPU]: hardware.vcpus * 1000,
      [MEMORY]: Math.round(hardware.memoryGib * GIB),
      [EPHEMERAL_STORAGE]: taggedDisk ?? (blueprint.bootVolumeGib || DEFAULT_BOOT_VOLUME_GIB) * GIB,
      [PODS]: kubelet.maxPods ?? (blueprint.maxPods || undefined),
      [gpu]: hardware.gpus,
    },
    reserved: kubelet.reserved,
    // OKE runs kube-proxy, the CNI and proxymux as DaemonSets, which the planner counts by itself.
    staticRequests: pool.scope.kind === "nodepool" ? {} : undefined,
  });
}
