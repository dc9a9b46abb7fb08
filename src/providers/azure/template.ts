import type { NodeTemplate } from "../../model/group.ts";
import type { Labels } from "../../model/labels.ts";
import { GIB } from "../../model/quantity.ts";
import { CPU, EPHEMERAL_STORAGE, gpuResourceOf, MEMORY, NVIDIA_GPU } from "../../model/resources.ts";
import type { Taint } from "../../model/taints.ts";
import { parseTemplateTags, type TemplateTags } from "../shared/tags.ts";
import { buildTemplate } from "../shared/template.ts";
import type { ScaleSet } from "./api.ts";
import { tagOf } from "./selection.ts";
import type { Size } from "./size-names.ts";

export const TAG_PREFIX = "k8s.io_cluster-autoscaler_node-template_";
export const AZURE_LABEL_PREFIX = "kubernetes.azure.com/";
export const DISK_ZONE_LABEL = "topology.disk.csi.azure.com/zone";

const AKS_POOL_TAG = "aks-managed-poolName";
const AKS_SPOT: Taint = { key: `${AZURE_LABEL_PREFIX}scalesetpriority`, value: "spot", effect: "NoSchedule" };
const XILINX_FPGA = "xilinx.com/fpga-xilinx_u250_gen3x16_xdma_shell_2_1-0";
const AMD_GPU_SIZE = /^standard_(ng|nv\d+as_v4)|_(mi\d+x|v710)_/i;

/** A tag's name cannot hold a slash, so `_` stands for one, and `~2` for an underscore. */
const decodeKey = (key: string): string => key.replaceAll("_", "/").replaceAll("~2", "_");

/** In a resource's name Cluster Autoscaler reads `~2` as a slash. A valid name has exactly one, so both forms work. */
const resourceNameOf = (key: string): string => (key.includes("/") ? key : key.replace("_", "/"));

export function readTags({ tags = {} }: ScaleSet, warnings: string[]): TemplateTags {
  const declared = parseTemplateTags(tags, { prefix: TAG_PREFIX, separator: "_", decodeKey }, warnings);
  const resources = Object.entries(declared.resources).map(([key, amount]) => [resourceNameOf(key), amount]);
  return { ...declared, resources: Object.fromEntries(resources) };
}

export const poolNameOf = (tags: Labels): string | undefined => tagOf(tags, AKS_POOL_TAG) ?? tagOf(tags, "poolName");

export const isSpot = ({ virtualMachineProfile }: ScaleSet): boolean =>
  /^(Spot|Low)$/i.test(virtualMachineProfile?.priority ?? "");

export const isWindows = ({ virtualMachineProfile: profile }: ScaleSet): boolean =>
  Boolean(profile?.osProfile?.windowsConfiguration) || profile?.storageProfile?.osDisk?.osType === "Windows";

/** Such as `westus2`. Older replies say `West US 2`. */
export const locationOf = ({ location }: ScaleSet): string => location.replaceAll(" ", "").toLowerCase();

/** As nodes are labelled, such as `westus2-1`. */
export const zonesOf = (set: ScaleSet): string[] =>
  (set.zones ?? []).map((zone) => `${locationOf(set)}-${zone}`).sort();

function deviceResourceOf(set: ScaleSet, { name }: Size): string {
  if (/^standard_np/i.test(name)) return XILINX_FPGA;
  if (isWindows(set)) return "microsoft.com/directx";
  return AMD_GPU_SIZE.test(name) ? "amd.com/gpu" : NVIDIA_GPU;
}

/** The labels that AKS and AKS Engine give a pool's nodes, each bare and under Azure's prefix. */
function predictedLabels({ tags = {}, virtualMachineProfile }: ScaleSet, size: Size | undefined): Labels {
  const disk = virtualMachineProfile?.storageProfile?.osDisk;
  const nvidia = size?.gpus && !AMD_GPU_SIZE.test(size.name) && !/^standard_np/i.test(size.name);
  const labels = {
    agentpool: poolNameOf(tags),
    storageprofile: disk && (disk.diffDiskSettings?.option ? "ephemeral" : "managed"),
    storagetier: disk?.managedDisk?.storageAccountType,
    accelerator: nvidia ? "nvidia" : undefined,
  };
  const known = Object.entries(labels).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return Object.fromEntries([...known, ...known.map(([key, value]) => [AZURE_LABEL_PREFIX + key, value])]);
}

export interface TemplateSources {
  readonly set: ScaleSet;
  readonly declared: TemplateTags;
  readonly size: Size | undefined;
  readonly instanceType: string;
  readonly predictLabels: boolean;
}

/** Undefined when neither the size nor the tags tell the cores and the memory. */
export function nodeTemplateOf(
  { set, declared, size, instanceType, predictLabels }: TemplateSources,
  warnings: string[],
): NodeTemplate | undefined {
  if (!size && !(declared.resources[CPU] && declared.resources[MEMORY])) {
    warnings.push(`to scale from zero, set the tags ${TAG_PREFIX}resources_cpu and ${TAG_PREFIX}resources_memory`);
    return undefined;
  }
  const { tags = {}, virtualMachineProfile } = set;
  const [zone] = zonesOf(set);
  const aksSpot = isSpot(set) && tagOf(tags, AKS_POOL_TAG) !== undefined;
  const devices = size && !gpuResourceOf(declared.resources) ? { [deviceResourceOf(set, size)]: size.gpus } : {};
  return buildTemplate({
    os: isWindows(set) ? "windows" : "linux",
    arch: size?.arch,
    instanceType,
    region: locationOf(set),
    // Outside zones the label holds the fault domain.
    zone: zone ?? "0",
    betaLabels: true,
    labels: {
      ...Object.fromEntries(Object.entries(tags).filter(([name]) => !name.startsWith(TAG_PREFIX))),
      [DISK_ZONE_LABEL]: zone ?? "",
      ...(predictLabels && predictedLabels(set, size)),
      ...(aksSpot && { [AKS_SPOT.key]: AKS_SPOT.value }),
      ...declared.labels,
    },
    taints: [...(aksSpot ? [AKS_SPOT] : []), ...declared.taints],
    capacity: {
      [CPU]: size && size.cpus * 1000,
      [MEMORY]: size && Math.floor(size.memoryGib * GIB),
      [EPHEMERAL_STORAGE]: (virtualMachineProfile?.storageProfile?.osDisk?.diskSizeGB ?? 0) * GIB,
      ...devices,
      ...declared.resources,
    },
  });
}
