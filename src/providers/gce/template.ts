import type { NodeTemplate } from "../../model/group.ts";
import { ARCH_LABEL, INSTANCE_TYPE_LABEL, labelOf, OS_LABEL, REGION_LABEL, ZONE_LABEL } from "../../model/labels.ts";
import { GIB, MIB } from "../../model/quantity.ts";
import { CPU, EPHEMERAL_STORAGE, MEMORY, NVIDIA_GPU, type Resources, sumResources } from "../../model/resources.ts";
import { parseQuantity } from "../shared/declared.ts";
import { buildTemplate } from "../shared/template.ts";
import { type Blueprint, gpusOf, LOCAL_SSD_GIB } from "./blueprint.ts";
import type { KubeEnv } from "./kube-env.ts";
import type { Machine } from "./machines.ts";
import { regionOf } from "./names.ts";

export const DISK_ZONE_LABEL = "topology.gke.io/zone";
const DRA_LABEL = "cloud.google.com/gke-gpu-dra-driver";

/** The memory that the kubelet sees: the kernel keeps page tables, bounce buffers and a crash area. */
function memoryCapacity(physical: number, { os, distribution }: KubeEnv, arch: string): number {
  if (os === "windows") return physical;
  const fixedMib = 16 + (physical > 3 * GIB ? 64 : 0) + (physical <= 8 * GIB ? 8 : 0);
  const kept = physical / 64 + fixedMib * MIB + Math.min(0.00175 * physical, 248 * MIB);
  if (distribution.startsWith("ubuntu")) return Math.floor(physical - kept - 4 * MIB);
  return Math.floor(physical - kept * (arch === "arm64" ? 0.9971 : 1));
}

/** What is left of a boot disk beside the system's partitions and the file system's own data. */
function bootDiskCapacity(disk: number, { os, distribution }: KubeEnv, arch: string): number {
  if (os === "windows") return disk - 0.1233 * GIB;
  const usable = disk - Math.min(100 * MIB, 0.001 * disk);
  if (distribution.startsWith("ubuntu")) return usable - 0.03083 * disk - 0.171 * GIB;
  return usable - 0.015635 * disk - 4.148 * GIB - (arch === "arm64" ? 64 * MIB : 0);
}

function localSsdCapacity(count: number): number {
  const keptGib = count <= 8 ? 1 + 6 * count : count <= 16 ? 50 : 75;
  return (count * LOCAL_SSD_GIB - keptGib) * GIB;
}

function storageCapacity(blueprint: Blueprint, machine: Machine, arch: string, warnings: string[]): number {
  const { kubeEnv, bootDisk } = blueprint;
  const attached = Math.max(blueprint.localSsdCount, machine.bundledSsdCount);
  if (kubeEnv.storageSsdCount > attached) {
    const cause = `${kubeEnv.storageSsdCount} is ignored; the template has ${attached} local SSDs`;
    warnings.push(`AUTOSCALER_ENV_VARS ephemeral_storage_local_ssd_count: ${cause}`);
  } else if (kubeEnv.storageSsdCount > 0) {
    return localSsdCapacity(kubeEnv.storageSsdCount);
  }
  if (kubeEnv.ignoresBootDisk || !bootDisk.gib) return 0;
  return Math.floor(bootDiskCapacity(bootDisk.gib * GIB, kubeEnv, arch));
}

function evictionMargins({ evictionHard }: KubeEnv, memory: number, storage: number, warnings: string[]): Resources {
  function margin(signal: string, capacity: number, fallback: number): number {
    const text = labelOf(evictionHard, signal);
    if (text === undefined) return fallback;
    if (/^\d{1,2}(\.\d+)?%$/.test(text)) return Math.ceil((capacity * Number.parseFloat(text)) / 100);
    return parseQuantity(MEMORY, text, `AUTOSCALER_ENV_VARS evictionHard ${signal}`, warnings) ?? fallback;
  }
  return {
    [MEMORY]: margin("memory.available", memory, 100 * MIB),
    [EPHEMERAL_STORAGE]: margin("nodefs.available", storage, Math.ceil(storage / 10)),
  };
}

/** The node that a template gives on a machine type in a zone. */
export function nodeTemplateOf(blueprint: Blueprint, machine: Machine, zone: string, warnings: string[]): NodeTemplate {
  const { kubeEnv } = blueprint;
  const arch = kubeEnv.arch ?? machine.arch;
  const memory = memoryCapacity(machine.memoryBytes, kubeEnv, arch);
  const storage = storageCapacity(blueprint, machine, arch, warnings);
  const gpus = gpusOf(blueprint, machine).reduce((total, { count }) => total + count, 0);
  const usesDra = gpus > 0 && labelOf(kubeEnv.labels, DRA_LABEL) === "true";
  const template = buildTemplate({
    // The cloud sets these on the node, whatever kube-env says.
    labels: {
      ...kubeEnv.labels,
      [OS_LABEL]: kubeEnv.os,
      [ARCH_LABEL]: arch,
      [INSTANCE_TYPE_LABEL]: machine.name,
      [REGION_LABEL]: regionOf(zone),
      [ZONE_LABEL]: zone,
      [DISK_ZONE_LABEL]: zone,
    },
    taints: kubeEnv.taints,
    capacity: {
      [CPU]: machine.cpus * 1000,
      [MEMORY]: memory,
      [EPHEMERAL_STORAGE]: storage,
      [NVIDIA_GPU]: usesDra ? 0 : gpus,
      ...kubeEnv.extendedResources,
    },
    reserved:
      kubeEnv.kubeReserved && sumResources([kubeEnv.kubeReserved, evictionMargins(kubeEnv, memory, storage, warnings)]),
  });
  return usesDra ? { ...template, devices: [{ driver: "gpu.nvidia.com", count: gpus, attributes: {} }] } : template;
}
